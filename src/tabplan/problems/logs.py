"""Logs of transitions: one row for each step that was taken."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.errors import LARGEST_REWARD, InputError, unknown
from ..core.labels import Labels
from ..core.space import Space
from ..core.types import Flags, Floats, Indices, Label
from .sheet import read_sheet
from .transitions import COLUMNS, TERMINATED, read_steps

_OPTIONAL = TERMINATED | {
    "truncated": ["truncated"],
    "done": ["done"],
    "episode": ["episode", "episode_id", "trajectory"],
}


@dataclass(frozen=True, eq=False)
class Log:
    name: str
    states: Labels
    actions: Labels
    state: Indices  # (rows,), as are the next four
    action: Indices
    next_state: Indices
    reward: Floats
    terminated: Flags
    starts: Indices  # the first state of each episode, or else of the log
    has_episodes: bool

    def numbered_as(self, space: Space) -> tuple[Indices, Indices, Indices]:
        """Each row's pair and successor, and the distinct starts, in the numbering of a problem."""
        try:
            states = np.array([space.states.index(label) for label in self.states])
            used, which = np.unique(self.state.astype(np.int64) * len(self.actions) + self.action, return_inverse=True)
            places = zip(*np.divmod(used, len(self.actions)))
            pairs = np.array([space.pair(self.states[state], self.actions[action]) for state, action in places])
        except InputError as error:
            raise InputError(f"{self.name} does not fit the problem: {error}") from None
        ends = self.terminated | (space.action_counts[states] == 0)[self.next_state]
        return pairs[which], np.where(ends, len(space.states), states[self.next_state]), states[np.unique(self.starts)]


def read_log(source: Any, columns: Mapping[str, str] | None = None, terminal: Iterable[Label] = ()) -> Log:
    """`columns` maps our names to the log's own. Entering a `terminal` state ends an episode."""
    required, optional = dict(COLUMNS), dict(_OPTIONAL)
    for column, header in (columns or {}).items():
        if (column := column.replace("-", "_")) not in COLUMNS | _OPTIONAL:
            raise unknown("column", column, COLUMNS | _OPTIONAL)
        required[column] = [header]
        optional.pop(column, None)
    optional["terminated"] = [name for name in optional.get("terminated", []) if name != "done"]
    sheet = read_sheet(
        source, required, {column: names for column, names in optional.items() if column not in required}
    )
    truncated = sheet.flags("truncated")
    terminated = sheet.flags("terminated") if "terminated" in sheet else sheet.flags("done") & ~truncated
    states, actions, state, action, next_state = read_steps(sheet, terminated)
    if ends := [states.index(label) for label in ([terminal] if isinstance(terminal, str | int) else terminal)]:
        terminated = terminated | np.isin(next_state, ends)
    reward = sheet.numbers("reward")
    if max(reward.max(), -reward.min()) > LARGEST_REWARD:
        raise InputError(f"{sheet.where(np.abs(reward).argmax())}the reward is more than {LARGEST_REWARD:g} in size.")

    beginnings, over = np.zeros(1, int), (terminated | truncated)[:-1]
    if "episode" in sheet:
        beginnings = sheet.beginnings("episode")
    # Rows that follow on from each other are episodes in order. Others are samples, and say nothing of starts.
    elif over.any() and np.count_nonzero((next_state[:-1] != state[1:]) & ~over) <= 0.1 * np.count_nonzero(~over):
        beginnings = np.append(0, np.flatnonzero(over) + 1)
    has_episodes = "episode" in sheet or len(beginnings) > 1
    name = os.path.basename(sheet.source)
    return Log(name, states, actions, state, action, next_state, reward, terminated, state[beginnings], has_episodes)
