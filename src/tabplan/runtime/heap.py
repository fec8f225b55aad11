"""A priority queue of integers, in which a queued item's priority can rise."""

from typing import NamedTuple

import numpy as np

from .marks import part
from .memory import sparse_zeros
from .primitives import signed
from .types import INDEX, NONE, Floats, Indices


@part
class Heap(NamedTuple):
    """A binary max-heap whose places count from 1."""

    items: Indices  # (capacity + 2,) by place; place 0 holds the size
    priorities: Floats  # (capacity + 2,) by place; 0 past the last, and infinity at place 0
    places: Indices  # (capacity,) by item; 0 where it is not queued

    @classmethod
    def empty(cls, capacity: int) -> "Heap":
        heap = cls(sparse_zeros(capacity + 2, INDEX), sparse_zeros(capacity + 2), sparse_zeros(capacity, INDEX))
        heap.priorities[0] = np.inf
        return heap

    def queued(self) -> tuple[Indices, Floats]:
        """The items and their priorities, in an order that decides ties. This and the next are for Python."""
        places = slice(1, int(self.items[0]) + 1)
        return self.items[places], self.priorities[places]

    def requeue(self, items: Indices, priorities: Floats) -> None:
        """Fill this heap with what `queued` gave."""
        self.places[self.queued()[0]] = self.queued()[1][:] = 0
        self.items[0] = len(items)
        self.queued()[0][:], self.queued()[1][:] = items, priorities
        self.places[items] = np.arange(1, len(items) + 1)

    def priority(self, item: int) -> float:
        """The priority of `item`, or 0 if it is not queued."""
        return float(self.priorities[self.places[item]]) if self.places[item] else 0.0

    def push(self, item: int, priority: float) -> None:
        """Queue `item` with a priority above 0. One that is queued already keeps the higher of the two."""
        place = self.places[item]
        if place == 0:
            self.items[0] += 1
            place = self.items[0]
        if priority > self.priorities[place]:
            self._rise(place, item, priority)

    def pop(self) -> int:
        """Take the item of highest priority, or NONE."""
        size = signed(self.items[0])
        if size == 0:
            return NONE
        top, last, priority = self.items[1], self.items[size], self.priorities[size]
        self.items[0] = size - 1
        self.priorities[size] = 0.0
        if size > 1:
            # The gap sinks to a leaf before the last item rises from there: fewer branches to mispredict.
            place = 1
            while 2 * place < size:
                child = 2 * place + (self.priorities[2 * place + 1] > self.priorities[2 * place])
                self._put(place, self.items[child], self.priorities[child])
                place = child
            self._rise(place, last, priority)
        self.places[top] = 0
        return int(top)

    def _rise(self, place: int, item: int, priority: float) -> None:
        while priority > self.priorities[place >> 1]:
            self._put(place, self.items[place >> 1], self.priorities[place >> 1])
            place >>= 1
        self._put(place, item, priority)

    def _put(self, place: int, item: int, priority: float) -> None:
        self.items[place] = item
        self.priorities[place] = priority
        self.places[item] = place
