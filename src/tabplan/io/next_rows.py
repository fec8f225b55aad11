"""Logs with no column of next states: a row's next state is the state of the next row of its episode."""

from typing import NamedTuple

import numpy as np

from ..runtime.errors import InputError, counted
from ..runtime.types import NONE, Flags, Floats, Indices
from .cells import Sheet
from .episodes import AS_GIVEN, BACKWARDS, Episodes, Moves, Order, sorted_by
from .recorded import Kept, Reading, Recorded
from .resets import refuse_plain_resets

_NO_TIME = 'If the rows are in order as they are, pass columns={"time": None} (--column time=none).'


class _Sequence(NamedTuple):
    order: Indices  # one episode after another, each oldest first
    same_episode: Flags  # (rows - 1,) in that order, of each row and the next
    skips: Flags  # (rows - 1,) steps are missing between the two


def with_next_rows(recorded: Recorded, reading: Reading) -> Kept:
    rows, steps, reward, ends, episode, time = recorded
    endings_are_stated = rows.states_endings or len(ends) > 0 or reading.complete is not None
    sheet, (order, same, skips) = rows.sheet, _find_sequence(rows.sheet, episode, time, rows.over)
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
        _refuse_rewarded_cuts(sheet, reward[~is_final], is_last[~is_final])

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
    if lost := int(np.count_nonzero(~is_step & ~is_final)):
        note += f" Left out for want of one: {counted(lost, 'row')}."
    if lost > 1 and not endings_are_stated:
        note += " If each episode ran to its end, pass complete=True (--complete)."
    return Kept(order[kept], moves, terminated[kept], episodes, [note])


def _find_sequence(sheet: Sheet, episode: Indices | None, time: Floats | None, over: Flags) -> _Sequence:
    if time is not None and episode is not None:
        _refuse_cycles(sheet, episode, time)
    if time is None or episode is not None:
        order = np.arange(len(sheet))[sorted_by(episode, time)]
        same = np.ones(len(order) - 1, bool) if episode is None else np.diff(episode[order]) == 0
    else:
        order = np.arange(len(sheet))[_unnumbered_order(sheet, time, over)]
        same = np.diff(time[order]) >= 0
    if time is None:
        return _Sequence(order, same, np.zeros_like(same))
    gaps, inside = np.diff(time[order]), same & ~over[order][:-1]
    # Rows with one time keep their order, which means something only if the others were in order too.
    if (tied := inside & (gaps == 0)).any() and (np.diff(order)[inside] < 0).any():
        rows = order[tied.argmax() :][:2]
        raise InputError(
            f"{sheet.where(rows)}they have the same {sheet.titles['time']!r}, so their order is not known. {_NO_TIME}"
        )
    counts_steps = np.count_nonzero(gaps[inside] == 1) > 0.9 * np.count_nonzero(inside)
    return _Sequence(order, same, inside & (gaps > 1) & counts_steps)


def _refuse_cycles(sheet: Sheet, episode: Indices, time: Floats) -> None:
    """Sorting by the month of the year would put January before the December that led to it."""
    order = np.arange(len(time))[sorted_by(episode, None)]
    gaps = np.diff(time[order])[same := np.diff(episode[order]) == 0]
    if (drops := gaps < 0).any() and drops.mean() < 0.4 and (gaps[drops] == -np.ptp(time)).all():
        row = order[1:][same][drops.argmax()]
        raise InputError(f"{sheet.where(row)}{sheet.titles['time']!r} starts again within an episode. {_NO_TIME}")


def _unnumbered_order(sheet: Sheet, time: Floats, over: Flags) -> Order:
    """A time that never repeats is one clock for all rows. One that does must start again with each episode."""
    if len(np.unique(time)) == len(time):
        return sorted_by(None, time)
    for order in AS_GIVEN, BACKWARDS:
        gaps, ended = np.diff(time[order]), over[order][:-1]
        restarts = (time[order][1:] == time.min()) & (gaps < 0)
        if np.mean((gaps > 0) | ended | restarts) >= 0.8:
            return order
    raise InputError(
        f"{sheet.source} has no column of next states or of episodes, and its times repeat. "
        f'Name the column that tells its runs apart, as in columns={{"episode": "bus"}} (--column episode=bus). '
        + _NO_TIME
    )


def _refuse_rewarded_cuts(sheet: Sheet, reward: Floats, is_last: Flags) -> None:
    """The last row of an episode that was only cut is left out. That would be wrong if it holds the outcome."""
    last, others = reward[is_last & ~np.isnan(reward)], reward[~is_last & ~np.isnan(reward)]
    if len(others):
        # If rewards were alike in all rows, about this many of the last would lie beyond the range of the rest.
        by_chance = 2 * len(last) / (len(others) + 1)
        beyond = np.count_nonzero((last < others.min()) | (last > others.max()))
        if beyond <= (2 + 10 * by_chance) * (np.ptp(others) > 0):
            return
    raise InputError(
        f"{sheet.source} has no column of endings, but its episodes have other rewards in their last rows. If each "
        "episode ran to its end, pass complete=True (--complete). If they were only cut off, pass complete=False "
        "(--no-complete)."
    )
