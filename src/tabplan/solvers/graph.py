"""Questions about what can follow what, whatever the probabilities: reachability and end components."""

import functools
from typing import Literal, NamedTuple

import numpy as np

from ..mdp.space import members, owners
from ..mdp.table import Table
from ..runtime.kernels import kernel
from ..runtime.types import INDEX, NONE, Flags, Indices
from .tables import select


class Incoming(NamedTuple):
    """For each state, and for the end, the pairs that can lead to it."""

    first: Indices  # (states + 2,)
    pairs: Indices  # (outcomes,)
    pair_state: Indices  # (pairs,)


class Walk(NamedTuple):
    """A breadth-first walk backwards from some targets."""

    order: Indices  # the states that can reach a target, nearest first
    distance: Indices  # (states + 1,) in moves, or NONE


@kernel
def _transpose(table: Table, incoming: Incoming) -> None:
    for successor in table.successor:
        incoming.first[successor] += 1
    for state in range(1, len(incoming.first)):
        incoming.first[state] += incoming.first[state - 1]
    for pair in range(len(table.reward) - 1, -1, -1):
        for outcome in range(table.first_outcome[pair], table.first_outcome[pair + 1]):
            incoming.first[table.successor[outcome]] -= 1
            incoming.pairs[incoming.first[table.successor[outcome]]] = pair


@kernel
def _walk_back(incoming: Incoming, allowed: Flags, queue: Indices, count: int, distance: Indices) -> int:
    head = 0
    while head < count:
        state = queue[head]
        head += 1
        for link in range(incoming.first[state], incoming.first[state + 1]):
            pair = incoming.pairs[link]
            source = incoming.pair_state[pair]
            if distance[source] == NONE and allowed[pair]:
                distance[source] = distance[state] + 1
                queue[count] = source
                count += 1
    return count


@kernel
def _approach(table: Table, allowed: Flags, distance: Indices, policy: Indices) -> None:
    """Of the pairs that can come nearer, take the one that does so most: a bare chance could take for ever."""
    for state in range(table.states()):
        least = np.inf
        for pair in range(table.first_pair[state], table.first_pair[state + 1]):
            expected, nearer = 0.0, False
            for outcome in range(table.first_outcome[pair], table.first_outcome[pair + 1]):
                after = distance[table.successor[outcome]]
                expected += table.probability[outcome] * (len(distance) if after == NONE else after)
                nearer |= (after >= 0) & (after < distance[state])
            if allowed[pair] and nearer and expected < least:
                policy[state], least = pair, expected


@kernel
def _forbid_backwards(incoming: Incoming, allowed: Flags, exits: Indices, queue: Indices, count: int) -> None:
    """Forbid the pairs that lead to a queued state, and queue each state that so loses its last way on."""
    while count:
        count -= 1
        state = queue[count]
        for link in range(incoming.first[state], incoming.first[state + 1]):
            pair = incoming.pairs[link]
            source = incoming.pair_state[pair]
            if allowed[pair] and source != state:
                allowed[pair] = False
                exits[source] -= 1
                if exits[source] == 0:
                    queue[count] = source
                    count += 1


@kernel
def _follow(table: Table, policy: Indices, queue: Indices, count: int, place: Indices) -> int:
    head = 0
    while head < count:
        pair = policy[queue[head]]
        head += 1
        for outcome in range(table.first_outcome[pair], table.first_outcome[pair + 1]):
            if place[table.successor[outcome]] == NONE:
                queue[count], place[table.successor[outcome]] = table.successor[outcome], count
                count += 1
    return count


def reached_chain(table: Table, policy: Indices, starts: Indices) -> tuple[Table, Indices]:
    """The chain of a full policy, among only the states that it reaches from live `starts`; and those, starts first."""
    queue, place = np.empty(len(policy), INDEX), np.full(len(policy) + 1, NONE, np.int32)
    queue[: len(starts)], place[starts], place[-1] = starts, np.arange(len(starts)), 0
    states = queue[: _follow(table, policy, queue, len(starts), place)]
    chain, place[-1] = select(table, policy[states], np.arange(len(states) + 1, dtype=INDEX)), len(states)
    return chain._replace(successor=place[chain.successor].view(INDEX)), states


class Graph:
    """`allowed` marks the pairs that may be used. The end of the episode is always a target."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.states = len(table.first_pair) - 1

    @functools.cached_property
    def pair_state(self) -> Indices:
        return owners(self.table.first_pair)

    @functools.cached_property
    def incoming(self) -> Incoming:
        first, pairs = np.zeros(self.states + 2, INDEX), np.empty(len(self.table.successor), INDEX)
        incoming = Incoming(first, pairs, self.pair_state)
        _transpose(self.table, incoming)
        return incoming

    def everything(self) -> Flags:
        return np.ones(len(self.pair_state), bool)

    def chosen(self, policy: Indices) -> Flags:
        """The pairs of a policy."""
        marked = np.zeros(len(self.pair_state), bool)
        marked[policy[policy != NONE]] = True
        return marked

    def owning(self, pairs: Flags) -> Flags:
        """The states that have one of these pairs."""
        return np.bincount(self.pair_state[pairs], minlength=self.states) > 0

    def walk(self, allowed: Flags, targets: Flags | None = None, to_end: bool = True) -> Walk:
        is_target = np.zeros(self.states + 1, bool)
        if to_end:
            is_target[:-1], is_target[-1] = np.diff(self.table.first_pair) == 0, True
        if targets is not None:
            is_target[:-1] |= targets
        queue, count = self._queue(is_target)
        distance = is_target.astype(np.int32) - 1
        order = queue[: _walk_back(self.incoming, allowed, queue, count, distance)]
        return Walk(order[order < self.states], distance)

    def reaching(self, allowed: Flags, targets: Flags | None = None, to_end: bool = True) -> Flags:
        """The states that have some chance of reaching a target."""
        return np.asarray(self.walk(allowed, targets, to_end).distance[:-1] != NONE)

    def attract(self, allowed: Flags, targets: Flags | None = None, to_end: bool = True) -> Indices:
        """A policy that heads for the targets. It is NONE in them, and where they cannot be reached."""
        return self.approach(allowed, self.walk(allowed, targets, to_end))

    def approach(self, allowed: Flags, walk: Walk) -> Indices:
        policy = np.full(self.states, NONE)
        _approach(self.table, allowed, walk.distance, policy)
        return policy

    def ending(self, policy: Indices) -> Indices:
        """`policy`, turned towards the end wherever it would never get there."""
        ends = self.reaching(self.chosen(policy))
        return policy if ends.all() else np.where(ends, policy, self.attract(self.everything(), ends))

    def surely_reaching(self, targets: Flags, allowed: Flags | None = None) -> tuple[Flags, Flags]:
        """The states that can reach a target with probability 1, and the pairs that keep that so."""
        allowed = self.everything() if allowed is None else allowed.copy()
        reaching = self.reaching(allowed, targets)
        while not reaching.all():
            before = np.count_nonzero(allowed)
            allowed &= reaching[self.pair_state]
            self._avoid(allowed, np.append(~reaching, False), spared=targets)
            if np.count_nonzero(allowed) == before:
                break
            reaching = self.reaching(allowed, targets)
        return reaching, allowed

    def end_components(self, allowed: Flags) -> tuple[Flags, Indices]:
        """The pairs that can be repeated for ever, and for each state a number that its component shares."""
        allowed, component = allowed.copy(), np.arange(self.states)
        while allowed.any():
            self._avoid(allowed, np.append(~self.owning(allowed & self._moves), True))
            pairs = np.flatnonzero(allowed & self._moves)
            if len(pairs) == 0:
                return allowed, np.arange(self.states)
            outcomes, begins = members(self.table.first_outcome, pairs)
            source, target = self.pair_state[pairs][owners(begins)], self.table.successor[outcomes]
            component = components(source, target, self.states, "strong")
            leaves = np.logical_or.reduceat(component[source] != component[target], begins[:-1])
            if not leaves.any():
                break
            allowed[pairs[leaves]] = False
        return allowed, component

    def reachable(self, starts: Flags) -> Flags:
        """The states that can follow from `starts`."""
        table = self.table
        forwards = Incoming(
            table.first_outcome[table.first_pair], table.successor, np.arange(self.states + 1, dtype=INDEX)
        )
        distance = np.append(starts, True).astype(np.int32) - 1
        _walk_back(forwards, np.ones(self.states + 1, bool), *self._queue(starts), distance)
        return np.asarray(distance[:-1] != NONE)

    @functools.cached_property
    def _moves(self) -> Flags:
        """The pairs that can lead anywhere but their own state."""
        away = self.table.successor != np.repeat(self.pair_state, np.diff(self.table.first_outcome))
        return np.logical_or.reduceat(away, self.table.first_outcome[:-1])

    def _avoid(self, allowed: Flags, lost: Flags, spared: Flags | None = None) -> None:
        exits = np.bincount(self.pair_state[allowed & self._moves], minlength=self.states)
        _forbid_backwards(self.incoming, allowed, exits if spared is None else exits + spared, *self._queue(lost))

    def _queue(self, marked: Flags) -> tuple[Indices, int]:
        """The marked states, with room for all the others; and their count."""
        queue, count = np.empty(self.states + 1, INDEX), int(np.count_nonzero(marked))
        queue[:count] = np.flatnonzero(marked)
        return queue, count


def components(source: Indices, target: Indices, states: int, connection: Literal["strong", "weak"]) -> Indices:
    """A number for each state, which those that these edges connect share."""
    from scipy import sparse
    from scipy.sparse import csgraph

    edges = sparse.csr_array((np.ones(len(source), bool), (source, target)), (states, states))
    return np.asarray(csgraph.connected_components(edges, connection=connection)[1])
