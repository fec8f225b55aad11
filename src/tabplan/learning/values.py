"""A table of action values."""

from typing import Any, NamedTuple, Self

import numpy as np

from ..mdp.backup import largest
from ..mdp.policy import best_by_state
from ..mdp.space import Space
from ..runtime.marks import inlined, part, written_by_set
from ..runtime.memory import sparse_copy, sparse_zeros
from ..runtime.primitives import signed, unsigned, usually, word
from ..runtime.rng import Rng
from ..runtime.types import Floats, Indices
from .contents import Contents, Source

_FEW_ACTIONS = 8  # up to which looking at all of them is cheaper than a branch that cannot be predicted
_BLOCK = 64  # entries that the processor can count in a few vector instructions


@inlined
def _largest_of_many(numbers: Floats, begin: int, end: int) -> float:
    """Four at a time, so that the comparisons do not all wait for each other."""
    best = largest(numbers, end - 4, end)
    for index in range(begin, end - 4, 4):
        at = word(index)
        best = max(
            best, max(max(numbers[at], numbers[at + word(1)]), max(numbers[at + word(2)], numbers[at + word(3)]))
        )
    return best


@inlined
def _count(entries: Any, begin: int, end: int, wanted: Any) -> int:
    count = 0
    for index in range(word(begin), word(end)):
        count += entries[index] == wanted
    return count


@inlined
def any_equal(entries: Any, begin: int, end: int, wanted: Any, rng: Rng) -> int:
    """At random, one of the places from `begin` to `end` that hold `wanted`.

    It takes two passes and one draw, since a branch on each tie could not be predicted.
    """
    skips = signed(rng.below(_count(entries, begin, end, wanted)))
    chosen = begin
    while not usually(end - chosen <= _BLOCK):
        passed = _count(entries, chosen, chosen + _BLOCK, wanted)
        if passed > skips:
            break
        chosen, skips = chosen + _BLOCK, skips - passed
    for index in range(word(chosen), word(min(end, chosen + _BLOCK))):
        skips -= entries[index] == wanted
        chosen += skips >= 0
    return chosen


@written_by_set("q")
@part
class Values(NamedTuple):
    """Action values, with the largest of each state kept current."""

    q: Floats  # (pairs,)
    best: Floats  # (states + 1,) by state, with 0 for the end of an episode
    first_pair: Indices  # (states + 1,)
    pair_state: Indices  # (pairs,)
    width: int  # the `even_width` of the space

    @classmethod
    def initial(cls, space: Space, value: float = 0.0) -> "Values":
        q, best = sparse_zeros(space.pairs), sparse_zeros(len(space.states) + 1)
        if value:
            q[:] = best[:-1][space.action_counts > 0] = value
        return cls(q, best, space.first_pair, space.pair_state, space.even_width)

    def set(self, pair: int, value: float) -> None:
        """Change an action value, and its state's best. A pair that a mask has closed stays at minus infinity."""
        q, pair = self.q, unsigned(pair)
        old = q[pair]
        if not usually(old != -np.inf):
            return
        q[pair] = value
        if usually(self.width == 4):  # mazes are common enough to deserve a maximum with no loop and no look-up
            self.best[pair >> 2] = max(value, max(max(q[pair ^ 1], q[pair ^ 2]), q[pair ^ 3]))
            return
        if self.width:  # a division is quicker than two look-ups in memory
            state = unsigned(word(pair) // word(self.width))
            begin, end = state * self.width, (state + 1) * self.width
        else:
            state = self.pair_state[pair]
            begin, end = signed(self.first_pair[state]), signed(self.first_pair[state + 1])
        if end - begin <= _FEW_ACTIONS:
            self.best[state] = largest(q, begin, end)
        elif value < self.best[state] == old:
            self.best[state] = _largest_of_many(q, begin, end)
        else:
            self.best[state] = max(self.best[state], value)

    def copy(self) -> Self:
        """For Python."""
        return self._replace(q=sparse_copy(self.q), best=sparse_copy(self.best))

    def contents(self, agent: Any) -> Contents:
        return {"q": self.q}

    def restored(self, source: Source) -> Self:
        source.fill("q", self.q)
        found = source.space.in_use[0]
        old, best = self.best[:found], best_by_state(self.first_pair[: found + 1], self.q)
        np.copyto(old, best, where=old != best)
        return self
