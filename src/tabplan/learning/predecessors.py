"""For each state, the outcomes that lead to it."""

from typing import NamedTuple

import numpy as np

from ..mdp.space import Space
from ..runtime.kernels import kernel_with
from ..runtime.marks import part
from ..runtime.memory import sparse_zeros
from ..runtime.types import INDEX, Indices, Records

_LINK = np.dtype([(name, INDEX) for name in ("pair", "next", "previous")])


@part
class Predecessors(NamedTuple):
    """A doubly linked list for each state, newest first. A link has the number of its outcome, and 0 is none."""

    first: Indices  # (states + 1,)
    links: Records  # (capacity,)

    @classmethod
    def empty(cls, space: Space, capacity: int) -> "Predecessors":
        return cls(sparse_zeros(len(space.states) + 1, INDEX), sparse_zeros(capacity, _LINK))

    def add(self, link: int, pair: int, state: int) -> None:
        added, head = self.links[link], self.first[state]
        added["pair"], added["next"], added["previous"] = pair, head, 0
        self.links[head]["previous"] = self.first[state] = link

    def remove(self, link: int, state: int) -> None:
        after, before = self.links[link]["next"], self.links[link]["previous"]
        self.links[after]["previous"] = before
        if before:
            self.links[before]["next"] = after
        else:
            self.first[state] = after

    def ranks(self, links: Indices) -> Indices:
        """Each link's place in its list. The order decides ties in prioritized sweeping, so it is saved."""
        return ranks_in_lists(self.first, self.links["next"])[links]

    def add_all(self, links: Indices, pairs: Indices, states: Indices, ranks: Indices) -> None:
        order = np.argsort(ranks, kind="stable")[::-1]
        _add_all(self, *(column[order].astype(INDEX) for column in (links, pairs, states)))


@kernel_with(work=lambda predecessors, links, *_: 8 * len(links))
def _add_all(predecessors: Predecessors, links: Indices, pairs: Indices, states: Indices) -> None:
    for row in range(len(links)):
        predecessors.add(links[row], pairs[row], states[row])


def ranks_in_lists(heads: Indices, following: Indices) -> Indices:
    ranks = sparse_zeros(len(following), INDEX)
    _rank(heads[heads > 0], np.ascontiguousarray(following), ranks)
    return ranks


@kernel_with(work=lambda heads, *_: 16 * len(heads))
def _rank(heads: Indices, following: Indices, ranks: Indices) -> None:
    for head in heads:
        link, rank = head, 0
        while link and rank < len(ranks):  # a damaged file may have a circle
            ranks[link], link, rank = rank, following[link], rank + 1
