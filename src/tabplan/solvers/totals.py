"""A discount of 1: setting aside what is infinite, and merging what can be crossed for free.

What remains is a stochastic shortest path problem: it can always end, and never ending is worth minus infinity in it.
An end component is a set of states and actions that a policy can stay in for ever. By its gain, or average reward:

- one with a positive gain is worth plus infinity;
- one with no rewards at all is as good as an ending, since to stay in it earns 0;
- one with a gain of zero has rewards that cancel, as the differences of a potential. This includes the kind before;
- one with a negative gain is worth minus infinity.

The total is not defined where a positive gain can only be sought at the risk of an endless loss, or where staying
in a zero-gain component, whose partial sums oscillate, could beat leaving it.
"""

from collections.abc import Callable

import numpy as np

from ..mdp.policy import first_by_state
from ..mdp.space import members, offsets, owners
from ..mdp.table import Table
from ..runtime.errors import InputError
from ..runtime.types import INDEX, NONE, Flags, Floats, Indices
from .bounds import Answer, optimise
from .cycles import ZERO_GAIN, find_cycles
from .graph import Graph
from .job import Budget, magnitude
from .methods import Method
from .sweeps import action_values, mark_absorbing
from .tables import first_pairs, select, with_stops


class UndefinedValueError(InputError):
    """At a discount of 1, the total reward from some state has no value, finite or infinite."""


def solve_table(
    table: Table,
    method: Method,
    tol: float,
    budget: Budget,
    reward_noise: float = 0.0,
    name: Callable[[int], object] = int,
) -> Answer:
    """Solve any table, at any discount."""

    def run(table: Table, more_noise: float) -> Answer:
        return optimise(table, method, tol, budget, reward_noise + more_noise)

    return run(table, 0.0) if table.gamma < 1 else _solve_total(_with_endings(table), run, name)


def _with_endings(table: Table) -> Table:
    """An absorbing state with no rewards ends the episode. Saying so spares most shortest paths the analysis."""
    is_absorbing = np.zeros(len(table.first_pair) - 1, bool)
    mark_absorbing(table, is_absorbing)
    pairs, begins = members(table.first_pair, np.flatnonzero(is_absorbing))
    pairs = pairs[np.bincount(owners(begins), table.reward[pairs] != 0)[owners(begins)] == 0]
    if len(pairs) == 0:
        return table
    successor = table.successor.copy()
    successor[members(table.first_outcome, pairs)[0]] = len(is_absorbing)
    return table._replace(successor=successor)


def _solve_total(table: Table, solve: Callable[[Table, float], Answer], name: Callable[[int], object]) -> Answer:
    """`solve` takes what remains, given the extra noise in its rewards. `name` gives a state's label."""
    graph = Graph(table)
    gaining_policy, potential, zero_gain, zero_gain_component, is_unresolved = find_cycles(graph)
    reward_free = graph.end_components(zero_gain & (table.reward == 0))[0] if potential.any() else zero_gain
    gains_for_ever, can_stay_free, has_zero_gain = (
        gaining_policy != NONE,
        graph.owning(reward_free),
        graph.owning(zero_gain),
    )
    safe, allowed = graph.surely_reaching(gains_for_ever | can_stay_free)
    if safe.all() and not (gains_for_ever.any() or has_zero_gain.any()):
        del graph, allowed, potential, zero_gain_component, gaining_policy
        return solve(table, 0.0)

    def refuse(states: Flags, reason: str) -> None:
        if states.any():
            raise UndefinedValueError(
                f"the total reward from state {name(int(states.argmax()))!r} is not defined: {reason}. "
                "Use a discount below 1, or a horizon."
            )

    endless = graph.reaching(allowed, gains_for_ever, to_end=False)
    risks_loss = graph.reaching(graph.everything(), gains_for_ever, to_end=False) & ~endless
    refuse(risks_loss, "it can gain without end, but only at the risk of losing without end")
    refuse(is_unresolved & ~endless, "floating point cannot tell whether its rewards gain or lose in the long run")
    oscillates = "its rewards can go up and down for ever without settling on a sum"
    refuse(has_zero_gain & ~safe, oscillates)

    finite = safe & ~endless
    values = np.append(np.where(endless, np.inf, -np.inf), 0.0)
    policy = np.where(endless, graph.attract(allowed, gains_for_ever, to_end=False), first_pairs(table))
    policy[gains_for_ever] = gaining_policy[gains_for_ever]
    if not finite.any():
        return Answer(values, policy, 0.0)

    potential[:-1][~has_zero_gain] = 0.0
    group = np.where(has_zero_gain, graph.states + zero_gain_component, np.arange(graph.states))
    merged = np.zeros(graph.states + 1, INDEX)
    groups, merged[:-1][finite] = np.unique(group[finite], return_inverse=True)
    merged[-1] = len(groups)
    exits = np.flatnonzero(allowed & ~zero_gain & finite[graph.pair_state])
    # Each choice is a way out of its group: a pair, or (NONE) staying for ever, with no rewards, from some state.
    pairs = np.append(exits, np.full(np.count_nonzero(can_stay_free & finite), NONE))
    source = np.append(graph.pair_state[exits], np.flatnonzero(can_stay_free & finite))
    order = np.argsort(merged[source], kind="stable")
    pairs, source = pairs[order], source[order]
    answer = solve(_merge(table, pairs, source, merged, potential), 4 * magnitude(potential))

    values[:-1][finite] = (answer.values[merged] + potential)[:-1][finite]
    below_zero = values[:-1] < -answer.error_bound - ZERO_GAIN * magnitude(potential)
    refuse(has_zero_gain & finite & below_zero, oscillates + ", and ending them could be worse")
    taken = answer.policy[answer.policy != NONE]
    decided = np.full(graph.states, NONE)
    decided[source[taken]] = pairs[taken]
    chooses_to_stay = np.zeros(graph.states, bool)
    chooses_to_stay[source[taken][pairs[taken] == NONE]] = True
    settles = graph.reaching(reward_free, chooses_to_stay, to_end=False)
    decided[settles] = first_by_state(table.first_pair, reward_free)[settles]
    onward = graph.attract(zero_gain, decided != NONE, to_end=False)
    policy[finite] = np.where(decided != NONE, decided, onward)[finite]
    return answer._replace(values=values, policy=policy)


def _merge(table: Table, pairs: Indices, source: Indices, merged: Indices, potential: Floats) -> Table:
    shaped = table._replace(reward=action_values(table, potential)) if potential.any() else table
    first_pair = offsets(np.bincount(merged[source], minlength=int(merged[-1])))
    ways = select(shaped, pairs, first_pair)
    ways = ways._replace(successor=merged[ways.successor], reward=ways.reward - potential[source])
    return with_stops(ways, pairs == NONE, int(merged[-1]))
