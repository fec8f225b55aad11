"""Logs of transitions: one row for each step that was taken."""

import contextlib
import os
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import numpy as np

from ..mdp.costs import oriented
from ..mdp.labels import Labels, several
from ..mdp.limits import LARGEST_REWARD
from ..mdp.space import Space
from ..runtime.errors import InputError
from ..runtime.types import NONE, Flags, Floats, Indices
from .cells import Sheet
from .episodes import Timeline
from .log_columns import Binned, LogColumns
from .next_rows import with_next_rows
from .parts import in_order_of_bins, join_parts
from .recorded import Reading, Recorded, with_next_states
from .spellings import as_spelt
from .transitions import Steps, our_names, read_rows, read_steps

_EPISODE = ["episode", "episode_id", "trajectory", "eps_id", "episode_index", "trajectory_id", "traj_id", "traj_ids"]


@dataclass(frozen=True, eq=False, kw_only=True)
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
    timeline: Timeline
    headers: dict[str, list[str]]  # the log's own, for the state and the action
    raw_states: list[Floats | None]  # (rows,) for each of the state's columns that is cut into bins
    edges: dict[str, list[float]]  # of the bins, by header
    minimize: bool
    notes: tuple[str, ...]

    def numbered_as(self, space: Space, states: Indices | None, end: int) -> tuple[Indices, Indices, Indices]:
        """Each row's pair and successor, and the distinct starts, in the numbering of a problem.

        `states` has the number of each of the log's, unless they are to be looked up.
        """
        try:
            states = space.states.indices(self.states) if states is None else states
            pairs = space.pairs_at(states[self.state], space.actions.indices(self.actions)[self.action])
        except InputError as error:
            raise InputError(f"{self.name} does not fit the problem: {error}") from None
        ends = self.terminated | (space.action_counts[states] == 0)[self.next_state]
        return pairs, np.where(ends, end, states[self.next_state]), states[np.unique(self.starts)]


@runtime_checkable
class HasLog(Protocol):
    @property
    def log(self) -> Log: ...


def read_log(source: Any, reading: Reading) -> Log:
    renamed, terminal = our_names(reading.columns), several(reading.terminal)
    if "step" in renamed:
        renamed["time"] = renamed.pop("step")
    columns, optional = LogColumns(renamed, reading.bins), {"next_state": [], "episode": _EPISODE, "time": []}
    has_endings = bool(terminal or reading.complete)
    rows = read_rows(source, {}, optional, renamed, reading.sheet, reading.minimize, has_endings, columns.refine)
    sheet, binned = rows.sheet, columns.binned(rows.sheet, rows.terminated)
    steps = _in_bins(sheet, read_steps(sheet, rows.terminated, binned.cells), binned)
    ends = steps.states.indices([as_spelt(label, steps.states) for label in terminal])

    reward = oriented(rows, sheet.numbers("reward", None if "next_state" in sheet else steps.action == NONE))
    if max(np.fmax.reduce(reward), -np.fmin.reduce(reward)) > LARGEST_REWARD:
        row = np.nanargmax(np.abs(reward))
        raise InputError(f"{sheet.where(row)}the reward is more than {LARGEST_REWARD:g} in size.")
    episode = time = None
    if "episode" in sheet:
        join_parts(sheet, "episode", {})
        episode = sheet.labels("episode", {})
    # Beside next states, a time that the user has not named is only a hint.
    with contextlib.suppress(*[InputError] * ("next_state" in sheet and "time" not in renamed)):
        time = sheet.numbers("time") if "time" in sheet else None

    sheet.forget_cells()
    binned.cells.clear()
    keep = with_next_states if "next_state" in sheet else with_next_rows
    kept = keep(Recorded(rows, steps, reward, ends, episode, time), reading)
    if len(kept.terminated) == 0:
        raise InputError(f"{sheet.source} has no step left: no row of it has a next state, or ends an episode.")
    timeline, has_episodes = kept.episodes.timeline(kept.moves, time, kept.rows), episode is not None
    actions, action = steps.actions, steps.action[kept.rows]
    del steps, episode, time  # a long log has no memory to spare
    reward = reward[kept.rows]
    return Log(
        name=os.path.basename(sheet.source),
        states=kept.states,
        actions=actions,
        state=kept.moves.state,
        action=action,
        next_state=kept.moves.next_state,
        reward=reward,
        terminated=kept.terminated,
        starts=kept.episodes.starts,
        has_episodes=has_episodes or len(kept.episodes.starts) > 1,
        doubt=kept.episodes.doubt,
        timeline=timeline,
        headers={column: [sheet.titles[name] for name in sheet.parts[column]] for column in ("state", "action")},
        raw_states=[
            binned.numbers[name][kept.rows] if name in binned.numbers else None for name in sheet.parts["state"]
        ],
        edges={sheet.titles[name]: list(cuts.edges) for name, cuts in binned.cuts.items()},
        minimize=rows.minimize,
        notes=(*rows.notes, *kept.notes),
    )


def _in_bins(sheet: Sheet, steps: Steps, binned: Binned) -> Steps:
    if any(cuts := [binned.cuts.get(name) for name in sheet.parts["state"]]):
        states, moved = in_order_of_bins(steps.states, cuts)
        state = moved[steps.state]
        next_state = moved[steps.next_state] if "next_state" in sheet else state
        steps = steps._replace(states=states, state=state, next_state=next_state)
    if any(cuts := [binned.cuts.get(name) for name in sheet.parts["action"]]):
        actions, moved = in_order_of_bins(steps.actions, cuts)
        steps = steps._replace(actions=actions, action=moved[steps.action])
    return steps
