"""How the rows of a log follow on from each other, whatever order they are in."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..runtime.types import NONE, Flags, Floats, Indices

_GAPS = 0.1  # the share of rows that may fail to follow on, in a log that is in order
_BROKEN = 0.02  # the share of episodes that may lack rows, in one that is shuffled
_MOST_IN_TIMELINE = 50_000

Order = Indices | slice
AS_GIVEN, BACKWARDS = slice(None), slice(None, None, -1)


class Moves(NamedTuple):
    state: Indices  # (rows,), as are the others
    next_state: Indices
    over: Flags  # the episode ended here, or was cut

    def rows(self, which: Order) -> "Moves":
        return Moves(self.state[which], self.next_state[which], self.over[which])

    def breaks(self, joined: Flags) -> float:
        """The share of the rows that are `joined` to the next one, and do not lead to it."""
        broken = ((self.next_state[:-1] != self.state[1:]) | self.over[:-1]) & joined
        return int(np.count_nonzero(broken)) / max(int(np.count_nonzero(joined)), 1)


class Timeline(NamedTuple):
    """A sample of a log's rows, oldest first."""

    rows: Indices
    previous: Indices  # the row before each in its episode, or NONE
    by_time: bool  # and not by their places in the log


class Episodes(NamedTuple):
    order: Order  # one episode after another, each oldest first
    joined: Flags | None  # (rows - 1,) in that order, the next row is of the same episode. None where that is not known
    starts: Indices  # the first state of each episode
    doubt: str = ""  # about those

    def timeline(self, moves: Moves, time: Floats | None, kept: Order) -> Timeline:
        """`time` is of all of a sheet's rows, and `moves` of those that are `kept`."""
        count = len(moves.state)
        many = count > _MOST_IN_TIMELINE
        places = (
            np.unique(np.random.default_rng(0).integers(count, size=_MOST_IN_TIMELINE)) if many else np.arange(count)
        )
        rows, before = (rows_at(self.order, own, count) for own in (places, np.maximum(places - 1, 0)))
        follows = (moves.next_state[before] == moves.state[rows]) & (places > 0)
        follows &= self.joined is not None and np.append(False, self.joined)[places]
        previous = np.where(follows, before, NONE)
        # A step that is counted from each episode's start says nothing of early and late.
        time = None if time is None else time[rows_at(kept, rows, count)]
        if time is None or (np.count_nonzero(~follows) > 1 and np.ptp(time[~follows]) == 0):
            return Timeline(rows, previous, False)
        order = np.argsort(time, kind="stable")
        return Timeline(rows[order], previous[order], True)


def rows_at(order: Order, places: Indices, count: int) -> Indices:
    """The rows at these places in an order of `count` rows."""
    return order[places] if isinstance(order, np.ndarray) else places if order == AS_GIVEN else count - 1 - places


def same_as_next(labels: Indices) -> Flags:
    return np.asarray(labels[:-1] == labels[1:])


def sorted_by(episode: Indices | None, time: Floats | None) -> Order:
    """Ties keep their order."""
    if episode is None:
        return AS_GIVEN if time is None or (time[1:] >= time[:-1]).all() else np.argsort(time, kind="stable")
    if (episode[1:] >= episode[:-1]).all() and (
        time is None or ((time[1:] >= time[:-1]) | ~same_as_next(episode)).all()
    ):
        return AS_GIVEN
    return np.argsort(episode, kind="stable") if time is None else np.lexsort((time, episode))


def find_episodes(moves: Moves, episode: Indices | None, time: Floats | None) -> Episodes:
    """The order in which most rows lead to the next is the right one. Episodes are numbered from 0, as they come."""
    best: tuple[float, Episodes] | None = None
    for order in _orders(episode, time):
        ordered = moves.rows(order)
        joined = ~ordered.over[:-1] if episode is None else same_as_next(episode[order])
        if (breaks := ordered.breaks(joined)) <= _GAPS and (best is None or breaks < best[0]):
            best = breaks, Episodes(order, joined, ordered.state[np.append(True, ~joined)])
        if breaks == 0:
            break
    if best is not None:
        return best[1]
    if episode is None:  # the rows are samples, and say nothing of starts
        return Episodes(AS_GIVEN, None, moves.state[:1])
    order = sorted_by(episode, None)
    moves, episode = moves.rows(order), episode[order]
    firsts = moves.state[np.append(True, ~same_as_next(episode))]
    if len(shuffled := _by_surplus(moves, episode)):
        told = f"{len(shuffled):,} of {len(firsts):,} episodes"
        return Episodes(AS_GIVEN, None, shuffled, f"Rows are out of order. The start could be told for {told}.")
    doubt = "Rows do not follow on from each other, so each episode's first row is taken as its start."
    return Episodes(AS_GIVEN, None, firsts, doubt)


def _orders(episode: Indices | None, time: Floats | None) -> Iterator[Order]:
    yield (order := sorted_by(episode, None))
    yield order[::-1] if isinstance(order, np.ndarray) else BACKWARDS
    if time is not None:
        yield sorted_by(episode, time)


def _by_surplus(moves: Moves, episode: Indices) -> Indices:
    """In shuffled rows, the start is the one state that an episode leaves more often than it enters.

    One that was cut where it began has none. Where episodes have several, rows are missing, and nothing can be told.
    """
    width = int(max(moves.state.max(), moves.next_state.max())) + 1
    base = episode.astype(np.int64) * width
    left, times_left = np.unique(base + moves.state, return_counts=True)
    entered = np.sort((base + moves.next_state)[~moves.over])
    times_entered = np.searchsorted(entered, left, "right") - np.searchsorted(entered, left)
    episodes, states = np.divmod(left[times_left > times_entered], width)
    counts = np.bincount(episodes, minlength=episode[-1] + 1)
    return np.asarray(states[counts[episodes] == 1] if np.mean(counts > 1) <= _BROKEN else states[:0])
