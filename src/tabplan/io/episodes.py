"""Where the episodes of a log begin, whatever order its rows are in."""

from typing import NamedTuple

import numpy as np

from ..runtime.types import Flags, Indices

_GAPS = 0.1  # the share of rows that may fail to follow on, in a log that is in order
_BROKEN = 0.02  # the share of episodes that may lack rows, in one that is shuffled


class Steps(NamedTuple):
    state: Indices  # (rows,), as are the others
    next_state: Indices
    over: Flags  # the episode ended here, or was cut

    def rows(self, which: Indices | slice) -> "Steps":
        return Steps(self.state[which], self.next_state[which], self.over[which])

    def breaks(self, joined: Flags) -> float:
        """The share of the rows that are `joined` to the next one, and do not lead to it."""
        broken = ((self.next_state[:-1] != self.state[1:]) | self.over[:-1]) & joined
        return int(np.count_nonzero(broken)) / max(int(np.count_nonzero(joined)), 1)


def first_states(steps: Steps, episode: Indices | None) -> tuple[Indices, str]:
    """The first state of each episode, and any doubt about that. Episodes are numbered from 0, as they come."""
    if episode is None:
        return _unnumbered(steps), ""
    if (episode[1:] < episode[:-1]).any():
        order = np.argsort(episode, kind="stable")
        steps, episode = steps.rows(order), episode[order]
    joined = episode[1:] == episode[:-1]
    starts, forwards = steps.state[np.append(True, ~joined)], steps.breaks(joined)
    backwards = steps.rows(slice(None, None, -1)).breaks(joined[::-1]) if forwards else 1.0
    if min(forwards, backwards) <= _GAPS:
        return steps.state[np.append(~joined, True)] if backwards < forwards else starts, ""
    if len(shuffled := _by_surplus(steps, episode)):
        told = f"{len(shuffled):,} of {len(starts):,} episodes"
        return shuffled, f"Rows are out of order. The start could be told for {told}."
    return starts, "Rows do not follow on from each other, so each episode's first row is taken as its start."


def _unnumbered(steps: Steps) -> Indices:
    """Rows that follow on from each other are episodes in order. Others are samples, and say nothing of starts."""
    orders = steps, steps.rows(slice(None, None, -1))
    forwards, backwards = (order.breaks(~order.over[:-1]) for order in orders)
    if min(forwards, backwards) > _GAPS:
        return steps.state[:1]
    order = orders[backwards < forwards]
    return np.asarray(order.state[np.append(True, order.over[:-1])])


def _by_surplus(steps: Steps, episode: Indices) -> Indices:
    """In shuffled rows, the start is the one state that an episode leaves more often than it enters.

    One that was cut where it began has none. Where episodes have several, rows are missing, and nothing can be told.
    """
    width = int(max(steps.state.max(), steps.next_state.max())) + 1
    base = episode.astype(np.int64) * width
    left, times_left = np.unique(base + steps.state, return_counts=True)
    entered = np.sort((base + steps.next_state)[~steps.over])
    times_entered = np.searchsorted(entered, left, "right") - np.searchsorted(entered, left)
    episodes, states = np.divmod(left[times_left > times_entered], width)
    counts = np.bincount(episodes, minlength=episode[-1] + 1)
    return np.asarray(states[counts[episodes] == 1] if np.mean(counts > 1) <= _BROKEN else states[:0])
