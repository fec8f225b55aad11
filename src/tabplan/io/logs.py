"""Logs of transitions: one row for each step that was taken."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import numpy as np

from ..mdp.costs import oriented
from ..mdp.labels import Labels, several
from ..mdp.limits import LARGEST_REWARD
from ..mdp.space import Space
from ..runtime.errors import InputError
from ..runtime.types import Flags, Floats, Indices, Label
from .episodes import Steps, first_states
from .spellings import as_spelt
from .transitions import read_rows, read_steps

_EPISODE = ["episode", "episode_id", "trajectory", "eps_id", "episode_index", "trajectory_id", "traj_id", "traj_ids"]


@dataclass(frozen=True, eq=False)
class Log:
    name: str
    states: Labels
    actions: Labels
    state: Indices  # (rows,), as are the next four
    action: Indices
    next_state: Indices
    reward: Floats  # costs are negated
    terminated: Flags
    starts: Indices  # the first state of each episode, or else of the log
    has_episodes: bool
    doubt: str  # about the starts, if there is any
    minimize: bool
    notes: tuple[str, ...]

    def numbered_as(self, space: Space) -> tuple[Indices, Indices, Indices]:
        """Each row's pair and successor, and the distinct starts, in the numbering of a problem."""
        try:
            states, actions = space.states.indices(self.states), space.actions.indices(self.actions)
            pairs = space.pairs_at(states[self.state], actions[self.action])
        except InputError as error:
            raise InputError(f"{self.name} does not fit the problem: {error}") from None
        ends = self.terminated | (space.action_counts[states] == 0)[self.next_state]
        return pairs, np.where(ends, len(space.states), states[self.next_state]), states[np.unique(self.starts)]


@runtime_checkable
class HasLog(Protocol):
    @property
    def log(self) -> Log: ...


def read_log(
    source: Any,
    columns: Mapping[str, str | None] | None = None,
    terminal: Iterable[Label] = (),
    sheet_name: str | None = None,
    minimize: bool | None = None,
) -> Log:
    """`columns` maps our names to the log's own. Entering a `terminal` state ends an episode."""
    terminal = several(terminal)
    rows = read_rows(source, {}, {"episode": _EPISODE}, columns, sheet_name, minimize, bool(terminal))
    sheet, terminated = rows.sheet, rows.terminated
    states, actions, state, action, next_state = read_steps(sheet, terminated)
    if len(ends := states.indices([as_spelt(label, states) for label in terminal])):
        terminated = terminated | np.isin(next_state, ends)
    reward = oriented(rows, sheet.numbers("reward"))
    if max(reward.max(), -reward.min()) > LARGEST_REWARD:
        raise InputError(f"{sheet.where(np.abs(reward).argmax())}the reward is more than {LARGEST_REWARD:g} in size.")

    episode = sheet.labels("episode", {}) if "episode" in sheet else None
    starts, doubt = first_states(Steps(state, next_state, terminated | rows.over), episode)
    name, has_episodes = os.path.basename(sheet.source), episode is not None or len(starts) > 1
    steps = state, action, next_state, reward, terminated
    return Log(name, states, actions, *steps, starts, has_episodes, doubt, rows.minimize, rows.notes)
