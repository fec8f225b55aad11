"""The kernels of dynamic programming. Each sweep writes to `out`; where that is `values`, it is Gauss-Seidel."""

import functools
from typing import NamedTuple

import numpy as np

from ..mdp.table import Table
from ..mdp.unstored import AnyTable
from ..runtime.kernels import kernel, kernel_with
from ..runtime.primitives import unsigned
from ..runtime.threads import in_slices
from ..runtime.types import NONE, Floats, Indices

EPSILON = 2.0**-52


class UpperBounds(NamedTuple):
    """Upper bounds on the pairs' backups, so that a sweep can pass over those that cannot be best.

    This is action elimination, for one sweep at a time.
    """

    bounds: Floats  # (pairs,) a pair's latest backup, less the drift at that time; empty where none are kept
    drift: float  # the most that any backup can have risen, since the first sweep


NO_UPPER_BOUNDS = UpperBounds(np.empty(0), 0.0)


@kernel
def improve(
    table: Table, values: Floats, out: Floats, policy: Indices, upper_bounds: UpperBounds, begin: int, end: int
) -> tuple[float, float]:
    """Back up states `begin` to `end`, and return the least and the greatest change.

    A state keeps its pair unless another beats it by more than rounding. With upper bounds, `out` must hold the
    backups of the policy's own pairs already: its chain gives those far faster.
    """
    low, high = np.inf, -np.inf
    bounds, drift = upper_bounds
    for state in range(unsigned(begin), unsigned(end)):
        if policy[state] == NONE:
            continue
        current = best_pair = unsigned(policy[state])
        kept = best = out[state] if len(bounds) else table.backup(current, values)
        for pair in range(table.first_pair[state], table.first_pair[state + 1]):
            if pair != current and not (len(bounds) and bounds[pair] + drift < best):
                value = table.backup(pair, values)
                if len(bounds):
                    bounds[pair] = value - drift
                if value > best:
                    best_pair, best = unsigned(pair), value
        if len(bounds):
            bounds[current] = kept - drift
        if best - kept > 4 * EPSILON * abs(best):
            policy[state] = best_pair
        low, high = min(low, best - values[state]), max(high, best - values[state])
        out[state] = best
    return low, high


@kernel_with(work=lambda chain, values, out, sweeps, *_: sweeps * (len(chain.successor) + 4 * len(values)))
def follow(chain: Table, values: Floats, out: Floats, sweeps: int, begin: int, end: int) -> tuple[float, float]:
    """As `improve`, `sweeps` times over, for a table with one pair in each state."""
    low = high = 0.0
    for _ in range(sweeps):
        low, high = np.inf, -np.inf
        for state in range(unsigned(begin), unsigned(end)):
            value = chain.backup(state, values)
            low, high = min(low, value - values[state]), max(high, value - values[state])
            out[state] = value
    return low, high


@kernel
def follow_both_ways(chain: Table, values: Floats) -> None:
    """A sweep in place from the first state to the last, and one back: symmetric Gauss-Seidel."""
    states = chain.states()
    for step in range(2 * states):
        state = unsigned(min(step, 2 * states - 1 - step))
        values[state] = chain.backup(state, values)


@kernel
def back_up_pairs(table: Table, values: Floats, out: Floats, begin: int, end: int) -> None:
    for pair in range(begin, end):
        out[pair] = table.backup(pair, values)


def action_values(table: AnyTable, values: Floats, threads: int = 1, pairs: Indices | None = None) -> Floats:
    """(pairs,) from values that include the end's. Of a table that is not stored, only some `pairs` may be wanted."""
    q = np.empty(len(table.reward) if pairs is None else len(pairs))
    if isinstance(table, Table):
        in_slices(functools.partial(back_up_pairs, table, values, q), len(q), len(table.successor), threads)
    else:
        list(table.over(pairs, lambda span, block: back_up_pairs(block, values, q[span], 0, len(q[span])), threads))
    return q


@kernel
def copy_pairs(table: Table, pairs: Indices, copied: Indices, into: Table, begin: int, end: int) -> bool:
    """Fill pairs `begin` to `end` of `into`, unless they are `copied` already. Say whether they had room."""
    for index in range(unsigned(begin), unsigned(end)):
        if pairs[index] != copied[index]:
            pair, to, room_ends = unsigned(pairs[index]), into.first_outcome[index], into.first_outcome[index + 1]
            copied[index], into.reward[index] = pairs[index], 0.0
            if pairs[index] != NONE:
                if to + (table.first_outcome[pair + 1] - table.first_outcome[pair]) > room_ends:
                    return False
                into.reward[index] = table.reward[pair]
                for outcome in range(table.first_outcome[pair], table.first_outcome[pair + 1]):
                    into.probability[to], into.successor[to] = table.probability[outcome], table.successor[outcome]
                    to = unsigned(to + 1)
            for spare in range(to, room_ends):
                into.probability[spare], into.successor[spare] = 0.0, index
    return True


@kernel
def fold(table: Table, order: Indices, rank: Indices, into: Table) -> int:
    """Copy `table` with its states in `order`, and return the number of outcomes.

    The copy has the same values. Its weights hold the discount, endings are left out, and the chance of
    staying put is solved in closed form, which could otherwise cost millions of sweeps.
    """
    to_pair = to = unsigned(0)
    for place, state in enumerate(order):
        for pair in range(table.first_pair[state], table.first_pair[state + 1]):
            begin, leaving = to, 0.0
            for outcome in range(table.first_outcome[pair], table.first_outcome[pair + 1]):
                successor = table.successor[outcome]
                if successor != state:
                    leaving += table.probability[outcome]
                    into.probability[to], into.successor[to] = table.probability[outcome], rank[successor]
                    to = unsigned(to + (successor < len(order)))
            escape = 1 - table.gamma + table.gamma * leaving
            if table.reward[pair] or not escape:  # memory that is never written to is never used
                into.reward[to_pair] = table.reward[pair] / escape if escape else -np.inf
            for outcome in range(begin, to):
                into.probability[outcome] *= table.gamma / escape if escape else np.inf
            to_pair = unsigned(to_pair + 1)
            into.first_outcome[to_pair] = to
        into.first_pair[place + 1] = to_pair
    return int(to)


@kernel
def mark_absorbing(table: Table, absorbing: Indices) -> None:
    for state in range(table.states()):
        outcome, end = (table.first_outcome[table.first_pair[state]], table.first_outcome[table.first_pair[state + 1]])
        while outcome < end and table.successor[outcome] == state:
            outcome += 1
        absorbing[state] = outcome == end
