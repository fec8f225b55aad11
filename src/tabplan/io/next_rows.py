"""Logs with no column of next states: a row's next state is the state of the next row of its episode."""

import numpy as np

from ..runtime.errors import InputError, counted
from ..runtime.types import NONE, Flags, Floats, Indices
from .cells import Sheet
from .episodes import AS_GIVEN, Episodes, Moves, rows_at
from .recorded import Kept, Reading, Recorded
from .resets import refuse_plain_resets
from .row_order import find_order, refuse_unlikely_order
from .transitions import Steps, our_names

_UNRECORDED = "(not recorded)"


def with_next_rows(recorded: Recorded, reading: Reading) -> Kept:
    rows, steps, reward, ends, episode, time = recorded
    endings_are_stated = rows.states_endings or len(ends) > 0 or reading.complete is not None
    sheet, found = rows.sheet, find_order(rows.sheet, episode, time, rows.over)
    if not {"time", "step"} & our_names(reading.columns).keys():
        refuse_unlikely_order(sheet, steps, found, episode)
    order, same, skips = found.order, np.append(found.same_episode, False), np.append(found.skips, False)
    state, action, reward = steps.state[order], steps.action[order], reward[order]
    terminated, over = rows.terminated[order], rows.over[order]
    next_state, is_end = np.roll(state, -1), np.isin(state, ends)

    # A closing row only shows the state that an episode came to.
    is_closing = (action == NONE) | is_end
    if (stray := is_closing & same & ~(over | is_end | np.roll(over & same, 1))).any():
        raise InputError(
            f"{sheet.where(rows_at(order, stray.argmax(0, keepdims=True), len(sheet)))}the action is empty."
        )
    if reading.autoreset is None and over.any():
        moves, numbers = Moves(state, next_state, over), None if episode is None else episode[order]
        refuse_plain_resets(sheet, moves, reward, terminated, numbers, order)
    elif reading.autoreset:
        is_closing |= (reward == 0) & ~over & np.append(False, over[:-1])
    if reading.complete:
        terminated = terminated | ~same & ~over
    elif not endings_are_stated and (episode is not None or not same[:-1].all()):
        _refuse_rewarded_cuts(sheet, reward, ~same & ~is_closing, same & ~is_closing)

    joined = same & ~skips & ~over & ~is_closing
    terminated = terminated | joined & np.roll(is_closing & (terminated | is_end), -1)
    is_first = ~np.roll(joined | skips, 1)
    np.copyto(next_state, state, where=~joined)
    by = "" if time is None else f", in the order of {sheet.titles['time']!r}"
    notes = [f"A row's next state is that of the next row of its episode{by}."]
    if (pays := is_closing & np.roll(same & ~is_closing, 1) & ((reward > 0) | (reward < 0))).any():
        paying = np.flatnonzero(pays)
        recorded.reward[rows_at(order, paying - 1, len(sheet))] += reward[paying]
        notes.append("The reward in a row that closes an episode is added to that of the step before it.")

    is_open = ~(joined | terminated | is_closing)
    filled, drawn = _drawn_next_states(
        steps, state, action, next_state, joined & ~terminated, terminated & ~is_closing, is_open
    )
    next_state[filled] = drawn
    if len(filled):
        notes.append(f"For {counted(len(filled), 'row')} before a cut, it is drawn from other rows that went on.")
    if lost := int(np.count_nonzero(is_open)) - len(filled):
        notes.append(f"Left out for want of one: {counted(lost, 'row')}.")
    if lost > 1 and not endings_are_stated:
        notes.append("If each episode ran to its end, pass complete=True (--complete).")
    if episode is None and np.count_nonzero(is_first) == 1:
        notes.append(
            'All rows are taken as one episode. If they are of several, name their column in columns={"episode": ...}.'
        )

    is_step = ~is_open & ~is_closing
    is_step[filled] = True
    moves = Moves(state, next_state, over | terminated).rows(is_step)
    del next_state, is_open, is_closing, is_end, pays, stray  # a long log has no memory to spare
    starts = state[is_first & is_step] if (is_first & is_step).any() else moves.state[:1]
    episodes = Episodes(AS_GIVEN, (joined & np.roll(is_step, -1))[is_step][:-1], starts)
    states = steps.states.plus(_UNRECORDED) if (drawn == len(steps.states)).any() else steps.states
    kept = np.arange(len(sheet), dtype=np.int32)[order][is_step]
    return Kept(kept, states, moves, terminated[is_step], episodes, [" ".join(notes)])


def _drawn_next_states(
    steps: Steps, state: Indices, action: Indices, next_state: Indices, went_on: Flags, ended: Flags, is_open: Flags
) -> tuple[Indices, Indices]:
    """Some of the rows that have no next state, and one for each, from a row of the same pair that went on.

    To leave them all out would count a last row only when it ends its episode, and so make endings look likelier.
    Where no row of the pair went on, the next state is one past the last.
    """
    if not (ended.any() and is_open.any()):
        return np.zeros(0, int), np.zeros(0, int)
    pair = state.astype(np.int64) * len(steps.actions) + action
    rows = np.flatnonzero(is_open)[np.isin(pair[is_open], pair[ended])]
    donors = np.sort((pair * len(steps.states) + next_state)[went_on & np.isin(pair, pair[rows])])
    first, last = (np.searchsorted(donors, (pair[rows] + more) * len(steps.states)) for more in (0, 1))
    drawn = first + (np.random.default_rng(0).random(len(rows)) * (last - first)).astype(int)
    return rows, np.where(first < last, np.append(donors, 0)[drawn] % len(steps.states), len(steps.states))


def _refuse_rewarded_cuts(sheet: Sheet, reward: Floats, is_last: Flags, is_earlier: Flags) -> None:
    """The last row of an episode that was only cut is left out. That would be wrong if it holds the outcome."""
    if is_earlier.any():
        last, low, high = (
            reward[is_last],
            reward.min(where=is_earlier, initial=np.inf),
            reward.max(where=is_earlier, initial=-np.inf),
        )
        # If rewards were alike in all rows, about this many of the last would lie beyond the range of the rest.
        by_chance = 2 * len(last) / (np.count_nonzero(is_earlier) + 1)
        if np.count_nonzero((last < low) | (last > high)) <= (2 + 10 * by_chance) * (low < high):
            return
    raise InputError(
        f"{sheet.source} has no column of endings, but its episodes have other rewards in their last rows. If each "
        "episode ran to its end, pass complete=True (--complete). If they were only cut off, pass complete=False "
        "(--no-complete)."
    )
