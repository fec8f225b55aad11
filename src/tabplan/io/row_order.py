"""The order of a log's rows, where that is all that says which state came next."""

from typing import NamedTuple

import numpy as np

from ..runtime.errors import InputError
from ..runtime.types import Flags, Floats, Indices
from .cells import Sheet
from .episodes import AS_GIVEN, BACKWARDS, Order, rows_at, same_as_next, sorted_by
from .transitions import Steps

_FIRST_CALENDAR_CODE = 190_000  # 202412 and 202501 are not steps apart
_BY_CHANCE = 5  # standard errors
_ROWS_TO_TELL = 30_000
_NO_TIME = 'If the rows are in order as they are, pass columns={"time": None} (--column time=none).'


class RowOrder(NamedTuple):
    order: Order  # one episode after another, each oldest first
    same_episode: Flags  # (rows - 1,) in that order, of each row and the next
    skips: Flags  # (rows - 1,) steps are missing between the two


def find_order(sheet: Sheet, episode: Indices | None, time: Floats | None, over: Flags) -> RowOrder:
    if time is None or episode is not None:
        order = sorted_by(episode, time)
        if time is not None and episode is not None and order is not AS_GIVEN:
            _refuse_cycles(sheet, episode, time)
        same = np.ones(len(sheet) - 1, bool) if episode is None else same_as_next(episode[order])
    else:
        same = np.diff(time[order := _unnumbered_order(sheet, time, over)]) >= 0
    if time is None:
        return RowOrder(order, same, np.zeros_like(same))
    gaps, inside = np.diff(time[order]), same & ~over[order][:-1]
    # Rows with one time keep their order, which means something only if the others were in order too.
    if (tied := inside & (gaps == 0)).any() and (np.diff(np.arange(len(sheet))[order])[inside] < 0).any():
        rows = rows_at(order, tied.argmax() + np.arange(2), len(sheet))
        raise InputError(
            f"{sheet.where(rows)}they have the same {sheet.titles['time']!r}, so their order is not known. {_NO_TIME}"
        )
    counts_steps = np.count_nonzero(inside & (gaps == 1)) > 0.9 * np.count_nonzero(inside)
    return RowOrder(order, same, inside & (gaps > 1) & (counts_steps and time.max() < _FIRST_CALENDAR_CODE))


def _refuse_cycles(sheet: Sheet, episode: Indices, time: Floats) -> None:
    """Sorting by the month of the year would put January before the December that led to it."""
    order = np.arange(len(time))[sorted_by(episode, None)]
    gaps = np.diff(time[order])[same := same_as_next(episode[order])]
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


def refuse_unlikely_order(sheet: Sheet, steps: Steps, found: RowOrder, episode: Indices | None) -> None:
    """Actions bear on the next state, and not on the one before. So the wrong order shows, if actions matter at all."""
    head = np.arange(min(len(sheet), _ROWS_TO_TELL))
    order, same = rows_at(found.order, head, len(sheet)), found.same_episode[: _ROWS_TO_TELL - 1]
    bearing = _bearing(steps, order[:-1][same], order[1:][same])
    given = rows_at(sorted_by(episode, None), head, len(sheet))
    joined = np.ones(len(given) - 1, bool) if episode is None else same_as_next(episode[given])
    by = f"in the order of {sheet.titles['time']!r}" if "time" in sheet else "in the order given"
    # A logger's memory gives actions a bearing on the state before, so that counts only where they have none ahead.
    for rows, later, how, is_possible in [
        (given[:-1][joined], given[1:][joined], "the order of the file", not np.array_equal(given, order)),
        (order[1:][same], order[:-1][same], "the opposite order", bearing < _BY_CHANCE),
    ]:
        if is_possible and _bearing(steps, rows, later) > max(2 * _BY_CHANCE, 4 * bearing):
            raise InputError(
                f"{sheet.source} has no column of next states, and its rows seem to be in the wrong order: {by}, "
                f"actions bear far less on the next row's state than they do in {how}. Name the column to sort "
                f'by, as in columns={{"time": "created"}} (--column time=created). {_NO_TIME}'
            )


def _bearing(steps: Steps, rows: Indices, later: Indices) -> float:
    """In standard errors, how much better actions predict the `later` rows' states than a state's actions shuffled."""
    if len(rows) == 0:
        return 0.0
    order = np.argsort(steps.state[rows], kind="stable")
    state, action, after = (
        steps.state[rows[order]].astype(np.int64),
        steps.action[rows[order]] + 1,
        steps.state[later[order]],
    )
    move = np.unique(state * len(steps.states) + after, return_inverse=True)[1] * (len(steps.actions) + 1)

    def likelihood(action: Indices) -> float:
        counts = np.unique(move + action, return_counts=True)[1]
        return float(counts @ np.log(counts))

    rng = np.random.default_rng(0)
    shuffled = [likelihood(action[np.argsort(state + rng.random(len(state)))]) for _ in range(8)]
    return float((likelihood(action) - np.mean(shuffled)) / (np.std(shuffled) + 1))
