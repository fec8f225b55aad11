"""Tables made from tables: a policy's chain, and a copy laid out for sweeping in order."""

import functools
from typing import NamedTuple

import numpy as np

from ..core.space import offsets
from ..core.table import Table
from ..core.threads import in_slices
from ..core.types import INDEX, NONE, Floats, Indices
from . import sweeps


def select(table: Table, pairs: Indices, first_pair: Indices, threads: int = 1) -> Table:
    """A table of just these pairs. NONE gives one with no reward and no outcome."""
    sizes = table.first_outcome[pairs + 1] - table.first_outcome[pairs]
    sizes[pairs == NONE] = 0
    first_outcome = offsets(sizes)
    count = int(first_outcome[-1])
    into = Table(
        first_pair, first_outcome, np.empty(count), np.empty(count, INDEX), np.zeros(len(pairs)), table.gamma
    )
    in_slices(functools.partial(sweeps.copy_pairs, table, pairs, into), len(pairs), count, threads)
    return into


def chain_of(table: Table, policy: Indices, threads: int = 1) -> Table:
    """The Markov chain of a policy: pair `s` is that of state `s`."""
    return select(table, policy, np.arange(len(policy) + 1, dtype=INDEX), threads)


def first_pairs(table: Table) -> Indices:
    """Any policy."""
    return np.where(np.diff(table.first_pair) > 0, table.first_pair[:-1].astype(np.int64), NONE)


class Folded(NamedTuple):
    """The result of `sweeps.fold`, with the way to and from it."""

    table: Table
    original: Table
    order: Indices  # (states,) the original state at each place
    rank: Indices  # (states + 1,) the place of each original state, and of the end

    @classmethod
    def of(cls, table: Table, order: Indices | None = None) -> "Folded":
        states = len(table.first_pair) - 1
        order = np.arange(states, dtype=INDEX) if order is None else order
        rank = np.full(states + 1, states, INDEX)
        rank[order] = np.arange(states, dtype=INDEX)
        into = Table(*(np.zeros(len(array), array.dtype) for array in table[:5]), 1.0)  # type: ignore[call-arg, arg-type]
        count = sweeps.fold(table, order, rank, into)
        return cls(
            into._replace(probability=into.probability[:count], successor=into.successor[:count]),
            table,
            order,
            rank,
        )

    def policy_in(self, policy: Indices) -> Indices:
        moved = (policy - self.original.first_pair[:-1])[self.order] + self.table.first_pair[:-1]
        return np.where(policy[self.order] == NONE, NONE, moved)

    def policy_out(self, policy: Indices) -> Indices:
        moved = (policy - self.table.first_pair[:-1])[self.rank[:-1]] + self.original.first_pair[:-1]
        return np.where(policy[self.rank[:-1]] == NONE, NONE, moved)

    def values_out(self, values: Floats) -> Floats:
        return values[self.rank]
