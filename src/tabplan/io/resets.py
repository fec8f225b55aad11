"""The reset rows of a vector environment.

After an episode is over, Gymnasium spends the next step on the reset: it ignores the action, pays 0, and leads from
where the episode ended to a start. Rows of several environments take turns, so a row's follower is some way down.
"""

import numpy as np

from ..runtime.errors import InputError
from ..runtime.types import Flags, Floats, Indices
from .cells import Sheet
from .episodes import AS_GIVEN, Moves, Order, rows_at

_MOST_ENVIRONMENTS = 4096
_ROWS_TO_TELL = 50_000
_PROBES = 32


def environments(moves: Moves) -> int:
    """How many rows on the row is that a row leads to, or 1 if there is no such number."""
    count = len(moves.state)
    strides = np.arange(1, min(_MOST_ENVIRONMENTS, count // 2) + 1)
    rows = np.flatnonzero(~moves.over[: min(count - len(strides), _ROWS_TO_TELL)])
    probes = rows[:: len(rows) // _PROBES + 1]
    misses = (moves.state[probes + strides[:, None]] != moves.next_state[probes]).sum(1)
    likely = strides[misses <= 1][:100].tolist() if len(rows) else []
    return next(
        (stride for stride in likely if np.mean(moves.state[rows + stride] != moves.next_state[rows]) < 0.01), 1
    )


def reset_rows(moves: Moves, reward: Floats, terminated: Flags, stride: int, has_some: bool = True) -> Flags:
    """The rows that are resets, if the log has any."""
    state, next_state, over = moves
    is_idle, follows = (reward == 0) & ~over, np.append(np.zeros(stride, bool), over[:-stride])
    resumes = np.roll(next_state, stride) == state
    if has_some:  # a row that ends an episode may have no next state, and then has its own
        resumes |= np.roll(terminated & (next_state == state), stride) & ~np.isin(state, next_state[~over])
    # In any order of rows, nothing but a reset leaves a state that is only ever entered by ending.
    only_ends = np.isin(state, next_state[terminated]) & ~np.isin(state, next_state[~terminated]) & (state != state[0])
    resets = is_idle & (follows & resumes | only_ends & is_idle[only_ends].all())
    starts = next_state[resets]
    return np.asarray(resets | is_idle & follows & np.isin(next_state, starts) & ~np.isin(state, starts))


def refuse_plain_resets(
    sheet: Sheet, moves: Moves, reward: Floats, terminated: Flags, episode: Indices | None, order: Order | None = None
) -> None:
    """`order` is that of these moves in the sheet, if next states were taken from the next rows."""
    head = slice(_ROWS_TO_TELL)
    moves, reward, terminated = moves.rows(head), reward[head], terminated[head]
    (state, next_state, over), stride = moves, environments(moves)
    resets = reset_rows(moves, reward, terminated, stride, has_some=False)
    if np.count_nonzero(resets) < max(np.count_nonzero(over[:-stride]) * 0.8, 1):
        return
    # The first steps of episodes can look the same. But they leave from starts, where resets lead to them, and the
    # first episode has one too.
    leaves, arrives = (state[0] in states[resets] for states in (state, next_state))
    if order is None:
        in_each = (
            episode is not None
            and np.count_nonzero(resets) == len(np.unique(episode[head][resets])) > episode[head].max()
        )
        is_likely = (arrives or not leaves) and not in_each
    else:
        firsts = [0] if episode is None else np.flatnonzero(np.diff(episode[head], prepend=-1))
        starts_otherwise = ((reward != 0) | over)[firsts].any() and len(np.unique(state[resets])) > 2
        is_likely = starts_otherwise or (
            arrives and state[0] not in (next_state[terminated] if terminated.any() else state[resets])
        )
    if not is_likely:
        return
    keys = state.astype(np.int64) * (int(max(state.max(), next_state.max())) + 1) + next_state
    others, counts = np.unique(keys[~resets], return_counts=True)
    novel = resets & ~np.isin(keys, others)
    by_chance = np.count_nonzero(resets) * np.count_nonzero(counts == 1) / max(counts.sum(), 1)  # after Good and Turing
    if np.count_nonzero(novel) > 1 + 4 * by_chance:
        row = rows_at(AS_GIVEN if order is None else order, novel.argmax(0, keepdims=True), len(sheet))
        raise InputError(
            f"{sheet.where(row)}it leads from where an episode ended to a start, with "
            "no reward, as a vector environment's reset rows do. Pass autoreset=True (--autoreset) to drop all such "
            "rows, or autoreset=False (--no-autoreset) if they are real steps."
        )


def episodes_of(over: Flags, stride: int) -> Indices:
    """Each row's episode, where so many environments take turns."""
    ended = np.zeros(-(-len(over) // stride) * stride + stride, np.int64)
    ended[stride : stride + len(over)] = over
    return np.asarray((ended.reshape(-1, stride).cumsum(0) * stride + np.arange(stride)).ravel()[: len(over)])
