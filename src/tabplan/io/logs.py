"""Logs of transitions: one row for each step that was taken."""

import contextlib
import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, cast, runtime_checkable

import numpy as np

from ..mdp.costs import oriented
from ..mdp.labels import Labels, several
from ..mdp.limits import LARGEST_REWARD
from ..mdp.space import Space
from ..runtime.errors import InputError, check_flag, counted
from ..runtime.types import NONE, Flags, Floats, Indices, Label
from .cells import Sheet
from .episodes import AS_GIVEN, Episodes, Moves, Order, Timeline, find_episodes
from .header import Renamed
from .log_columns import Binned, LogColumns
from .next_rows import find_sequence, refuse_rewarded_cuts
from .parts import in_order_of_bins, join_parts
from .resets import environments, episodes_of, refuse_plain_resets, reset_rows
from .spellings import as_spelt
from .transitions import Rows, Steps, our_names, read_rows, read_steps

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


class Reading(NamedTuple):
    """The user's options, as `fit` describes them."""

    columns: Renamed | None = None
    sheet: str | None = None
    terminal: Iterable[Label] = ()
    minimize: bool | None = None
    bins: Any = None
    autoreset: bool | None = None
    complete: bool | None = None


class _Kept(NamedTuple):
    """The rows of a sheet that are steps."""

    rows: Order
    moves: Moves
    terminated: Flags
    episodes: Episodes
    notes: list[str]


def read_log(source: Any, reading: Reading) -> Log:
    renamed, terminal = our_names(reading.columns), several(reading.terminal)
    if "step" in renamed:
        renamed["time"] = renamed.pop("step")
    for option in ("autoreset", "complete"):
        if (value := reading._asdict()[option]) is not None:
            reading = reading._replace(**{option: check_flag(option, value)})  # type: ignore[arg-type]
    columns, optional = LogColumns(renamed, reading.bins), {"next_state": [], "episode": _EPISODE, "time": []}
    has_endings = bool(terminal or reading.complete)
    rows = read_rows(source, {}, optional, renamed, reading.sheet, reading.minimize, has_endings, columns.refine)
    sheet, binned = rows.sheet, columns.binned(rows.sheet, rows.terminated)
    steps = _in_bins(sheet, read_steps(sheet, rows.terminated, binned.cells), binned)
    ends = steps.states.indices([as_spelt(label, steps.states) for label in terminal])

    reward = oriented(rows, sheet.numbers("reward", None if "next_state" in sheet else steps.action == NONE))
    if max(np.nanmax(reward, initial=0), -np.nanmin(reward, initial=0)) > LARGEST_REWARD:
        row = np.nanargmax(np.abs(reward))
        raise InputError(f"{sheet.where(row)}the reward is more than {LARGEST_REWARD:g} in size.")
    episode = time = None
    if "episode" in sheet:
        join_parts(sheet, "episode", {})
        episode = sheet.labels("episode", {})
    # Beside next states, a time that the user has not named is only a hint.
    with contextlib.suppress(*[InputError] * ("next_state" in sheet and "time" not in renamed)):
        time = sheet.numbers("time") if "time" in sheet else None

    is_stated = has_endings or reading.complete is not None or rows.states_endings
    kept = (
        _with_next_states(rows, steps, reward, ends, episode, time, reading)
        if "next_state" in sheet
        else _with_next_rows(rows, steps, reward, ends, episode, time, reading, is_stated)
    )
    if len(kept.terminated) == 0:
        raise InputError(f"{sheet.source} has no step left: no row of it has a next state, or ends an episode.")
    return Log(
        name=os.path.basename(sheet.source),
        states=steps.states,
        actions=steps.actions,
        state=kept.moves.state,
        action=steps.action[kept.rows],
        next_state=kept.moves.next_state,
        reward=reward[kept.rows],
        terminated=kept.terminated,
        starts=kept.episodes.starts,
        has_episodes=episode is not None or len(kept.episodes.starts) > 1,
        doubt=kept.episodes.doubt,
        timeline=kept.episodes.timeline(kept.moves, None if time is None else time[kept.rows]),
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
        steps = steps._replace(states=states, state=moved[steps.state], next_state=moved[steps.next_state])
    if any(cuts := [binned.cuts.get(name) for name in sheet.parts["action"]]):
        actions, moved = in_order_of_bins(steps.actions, cuts)
        steps = steps._replace(actions=actions, action=moved[steps.action])
    return steps


def _with_next_states(
    rows: Rows,
    steps: Steps,
    reward: Floats,
    ends: Indices,
    episode: Indices | None,
    time: Floats | None,
    reading: Reading,
) -> _Kept:
    terminated, kept, notes = rows.terminated, cast(Order, AS_GIVEN), []
    if len(ends):
        terminated = terminated | np.isin(steps.next_state, ends)
    moves = Moves(steps.state, steps.next_state, terminated | rows.over)
    if reading.autoreset is None and moves.over.any():
        refuse_plain_resets(rows.sheet, None, moves, reward, terminated)
    elif reading.autoreset:
        stride = environments(moves)
        kept = np.flatnonzero(~reset_rows(moves, reward, terminated, stride))
        notes.append(f"Left out as resets: {counted(len(reward) - len(kept), 'row')}.")
        if episode is None and stride > 1:
            episode = episodes_of(moves.over, stride)
        moves, terminated = moves.rows(kept), terminated[kept]
    episodes = find_episodes(moves, *(None if column is None else column[kept] for column in (episode, time)))
    if reading.complete:
        if episode is None or episodes.joined is None:
            raise InputError(f"{rows.sheet.source}: complete needs a column of episodes, whose rows follow on.")
        (is_last := np.zeros_like(terminated))[episodes.order] = np.append(~episodes.joined, True)
        terminated = terminated | is_last & ~moves.over
    return _Kept(kept, moves, terminated, episodes, notes)


def _with_next_rows(
    rows: Rows,
    steps: Steps,
    reward: Floats,
    ends: Indices,
    episode: Indices | None,
    time: Floats | None,
    reading: Reading,
    endings_are_stated: bool,
) -> _Kept:
    sheet, (order, same, skips) = rows.sheet, find_sequence(rows.sheet, episode, time, rows.over)
    state, reward, terminated, over = steps.state[order], reward[order], rows.terminated[order], rows.over[order]
    moves, is_last = Moves(state, np.append(state[1:], state[-1]), over), np.append(~same, True)
    # Some rows only show the state that an episode came to.
    is_final = (steps.action[order] == NONE) | np.isin(state, ends)
    follows_end = np.append(False, over[:-1] & same)
    if (stray := is_final & ~(is_last | over | follows_end | np.isin(state, ends))).any():
        raise InputError(f"{sheet.where(order[stray.argmax()])}the action is empty.")
    if reading.autoreset is None and over.any():
        refuse_plain_resets(sheet, order, moves, reward, terminated)
    elif reading.autoreset:
        is_final |= (reward == 0) & ~over & np.append(False, over[:-1])
    if reading.complete:
        terminated = terminated | is_last & ~over
    elif not endings_are_stated and (episode is not None or not same.all()):
        refuse_rewarded_cuts(sheet, reward[~is_final], is_last[~is_final])

    joined = np.append(same & ~skips, False) & ~over & ~is_final
    terminated = terminated | joined & np.roll(is_final & (terminated | np.isin(state, ends)), -1)
    is_step = (joined | terminated) & ~is_final
    is_first = ~np.roll(joined | np.append(skips, False), 1)
    moves = Moves(state, np.where(joined, moves.next_state, state), over | terminated).rows(
        kept := np.flatnonzero(is_step)
    )
    starts = state[is_first & is_step] if (is_first & is_step).any() else moves.state[:1]
    episodes = Episodes(AS_GIVEN, joined[kept[:-1]] & (np.diff(kept) == 1), starts)

    by = "" if time is None else f", in the order of {sheet.titles['time']!r}"
    run = "of its episode" if episode is not None or len(starts) > 1 else "of the log"
    note = f"A row's next state is that of the next row {run}{by}."
    if lost := np.count_nonzero(~is_step & ~is_final):
        note += f" Left out for want of one: {counted(lost, 'row')}."
    if lost > 1 and not endings_are_stated:
        note += " If each episode ran to its end, pass complete=True (--complete)."
    return _Kept(order[kept], moves, terminated[kept], episodes, [note])
