"""Tables made from tables: a policy's chain, and a copy laid out for sweeping in order."""

import functools
from typing import NamedTuple

import numpy as np

from ..mdp.space import offsets, owners
from ..mdp.table import Table
from ..mdp.unstored import AnyTable
from ..runtime.memory import sparse_zeros
from ..runtime.threads import in_slices
from ..runtime.types import INDEX, NONE, Flags, Floats, Indices
from . import sweeps


def select(table: AnyTable, pairs: Indices, first_pair: Indices, threads: int = 1, room: Indices | int = 0) -> Table:
    """A table of just these pairs. NONE gives one with no reward and no outcome."""
    if not isinstance(table, Table):
        found = table.select(pairs[pairs != NONE], first_pair)
        begins = found.first_outcome[offsets(pairs != NONE)]
        return found._replace(first_outcome=begins, reward=np.where(pairs != NONE, table.reward[pairs], 0.0))
    sizes = table.first_outcome[pairs + 1] - table.first_outcome[pairs]
    sizes[pairs == NONE] = 0
    first_outcome = offsets(np.maximum(sizes, room, out=sizes))
    del sizes
    count = int(first_outcome[-1])
    into = Table(first_pair, first_outcome, np.empty(count), np.empty(count, INDEX), np.zeros(len(pairs)), table.gamma)
    _copy(table, pairs, np.full(len(pairs), NONE - 1, np.int32), into, threads)
    return into


def keep_pairs(table: AnyTable, kept: Flags) -> tuple[Table, Indices]:
    """The table of the marked pairs, with the same states; and the original of each of its pairs."""
    pairs = np.flatnonzero(kept)
    return select(table, pairs, np.searchsorted(pairs, table.first_pair).astype(INDEX)), pairs


def policy_chain(table: AnyTable, policy: Indices) -> Table:
    """The table of a policy's pairs. A state in which it is NONE ends the episode."""
    return select(table, policy[policy != NONE], offsets(policy != NONE))


def with_stops(table: Table, stops: Flags, end: int) -> Table:
    """The marked pairs, which have no outcome, each get one that leads to `end`."""
    places = table.first_outcome[:-1][stops].astype(np.int64)
    return table._replace(
        first_outcome=offsets(np.diff(table.first_outcome) + stops),
        probability=np.insert(table.probability, places, 1.0),
        successor=np.insert(table.successor, places, end),
    )


def jump_table(table: Table) -> Table:
    """The table in which a pair is repeated until it leaves its state. Its cycles gain and lose as the original's do.

    A state that is left once in 1e12 steps is then left at once, and a comparison of its actions is not lost in
    rounding. A pair that never leaves stays as it is.
    """
    pair = owners(table.first_outcome)
    moves = table.successor != owners(table.first_pair)[pair]
    kept = moves | ~np.logical_or.reduceat(moves, table.first_outcome[:-1])[pair]
    leaving = np.bincount(pair[kept], table.probability[kept]).clip(1e-150)
    return table._replace(
        first_outcome=offsets(np.bincount(pair[kept])),
        probability=np.maximum(table.probability[kept], 1e-150) / leaving[pair[kept]],
        successor=table.successor[kept],
        reward=table.reward / leaving,
    )


def _copy(table: Table, pairs: Indices, copied: Indices, into: Table, threads: int) -> bool:
    work = functools.partial(sweeps.copy_pairs, table, pairs, copied, into)
    return all(in_slices(work, len(pairs), len(into.successor), threads))


class Chains:
    """The Markov chains of one policy after another, in which pair `s` is that of state `s`.

    Each is a patch to the one before, which it overwrites.
    """

    def __init__(self, table: AnyTable, threads: int = 1) -> None:
        self._table, self._threads, self._room = table, threads, 0
        if isinstance(table, Table):
            widest = int(np.diff(table.first_outcome).max())
            self._room = widest if widest * len(table.reward) < 1.5 * len(table.successor) else 0  # if that is cheap
        self._latest: tuple[Indices, Table] | None = None

    def is_of(self, policy: Indices) -> bool:
        """Whether the latest chain is that of `policy`."""
        return self._latest is not None and np.array_equal(policy, self._latest[0])

    def of(self, policy: Indices) -> Table:
        if self._latest is None or not self._patch(policy, *self._latest):
            room = np.diff(self._latest[1].first_outcome) if self._latest else self._room
            self._latest = None
            first_pair = np.arange(len(policy) + 1, dtype=INDEX)
            self._latest = policy.astype(np.int32), select(self._table, policy, first_pair, self._threads, room)
        return self._latest[1]

    def _patch(self, policy: Indices, copied: Indices, chain: Table) -> bool:
        if isinstance(self._table, Table):
            return _copy(self._table, policy, copied, chain, self._threads)
        return self.is_of(policy)


def mixed_chain(table: AnyTable, pairs: Indices, weights: Floats) -> tuple[Table, float]:
    """One pair for each state that has a choice, mixed from those chosen; and how much their rewards cancel."""
    order = np.argsort(pairs, kind="stable")
    pairs, weights = pairs[order], weights[order]
    first_choice = np.searchsorted(pairs, table.first_pair)
    acts = np.diff(first_choice) > 0
    begins = first_choice[:-1][acts]
    chosen = select(table, pairs, offsets(acts))
    if len(begins) == len(pairs):
        return chosen, 0.0
    reward, size = (np.add.reduceat(weights * rewards, begins) for rewards in (chosen.reward, np.abs(chosen.reward)))
    reward[np.abs(reward) <= 4 * sweeps.EPSILON * size] = 0.0
    chain = chosen._replace(
        first_outcome=chosen.first_outcome[np.append(begins, len(pairs))].astype(INDEX),
        probability=chosen.probability * np.repeat(weights, np.diff(chosen.first_outcome)),
        reward=reward,
    )
    return chain, float((size - np.abs(reward)).max())


def first_pairs(table: AnyTable) -> Indices:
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
        layout = [sparse_zeros(len(array), array.dtype, filled_in_order=True) for array in table[:4]]
        into = Table._make([*layout, sparse_zeros(len(table.reward)), 1.0])
        count = sweeps.fold(table, order, rank, into)
        return cls(
            into._replace(probability=into.probability[:count], successor=into.successor[:count]), table, order, rank
        )

    def policy_in(self, policy: Indices) -> Indices:
        moved = (policy - self.original.first_pair[:-1])[self.order] + self.table.first_pair[:-1]
        return np.where(policy[self.order] == NONE, NONE, moved)

    def policy_out(self, policy: Indices) -> Indices:
        moved = (policy - self.table.first_pair[:-1])[self.rank[:-1]] + self.original.first_pair[:-1]
        return np.where(policy[self.rank[:-1]] == NONE, NONE, moved)

    def values_out(self, values: Floats) -> Floats:
        return values[self.rank]
