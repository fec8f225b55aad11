"""A discount of 1: setting aside what is infinite, and merging what can be crossed for free.

What remains can always end, and never ending is worth minus infinity in it, so every method solves it.
A way of going on for ever is one of four kinds:

- a *pump* gains on average, and is worth plus infinity;
- a *rest* has no rewards, so to stay in it is to end with 0;
- a *plateau* has rewards that cancel: they are the differences of a potential. Every rest lies in one;
- any other loses on average, and is worth minus infinity.

The total is not defined where a pump can only be sought at the risk of an endless loss, or where circling a
plateau, whose sum never settles, could beat leaving it.
"""

from collections.abc import Callable

import numpy as np

from ..mdp.policy import first_by_state
from ..mdp.space import offsets
from ..mdp.table import Table
from ..runtime.errors import InputError
from ..runtime.types import INDEX, NONE, Flags, Floats, Indices
from .bounds import Answer, optimise
from .cycles import LEVEL, find_cycles
from .graph import Graph
from .job import Budget, magnitude
from .methods import Method
from .sweeps import action_values
from .tables import first_pairs, select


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

    return run(table, 0.0) if table.gamma < 1 else _solve_total(table, run, name)


def _solve_total(table: Table, solve: Callable[[Table, float], Answer], name: Callable[[int], object]) -> Answer:
    """`solve` takes what remains, given the extra noise in its rewards. `name` gives a state's label."""
    graph = Graph(table)
    pumping, potential, level, plateau, blurred = find_cycles(graph)
    resting = graph.end_components(level & (table.reward == 0))[0] if potential.any() else level
    pumps, rests, on_plateau = pumping != NONE, graph.owning(resting), graph.owning(level)
    safe, allowed = graph.surely_reaching(pumps | rests)
    if safe.all() and not (pumps.any() or on_plateau.any()):
        del graph, allowed, potential, plateau, pumping
        return solve(table, 0.0)

    def refuse(states: Flags, reason: str) -> None:
        if states.any():
            raise UndefinedValueError(
                f"the total reward from state {name(int(states.argmax()))!r} is not defined: {reason}. "
                "Use a discount below 1, or a horizon."
            )

    endless = graph.reaching(allowed, pumps, to_end=False)
    tempted = graph.reaching(graph.everything(), pumps, to_end=False) & ~endless
    refuse(tempted, "it can gain without end, but only at the risk of losing without end")
    refuse(blurred & ~endless, "floating point cannot tell whether its rewards gain or lose in the long run")
    swings = "its rewards can go up and down for ever without settling on a sum"
    refuse(on_plateau & ~safe, swings)

    finite = safe & ~endless
    values = np.append(np.where(endless, np.inf, -np.inf), 0.0)
    policy = np.where(endless, graph.attract(allowed, pumps, to_end=False), first_pairs(table))
    policy[pumps] = pumping[pumps]
    if not finite.any():
        return Answer(values, policy, 0.0)

    potential[:-1][~on_plateau] = 0.0
    group = np.where(on_plateau, graph.states + plateau, np.arange(graph.states))
    merged = np.zeros(graph.states + 1, INDEX)
    groups, merged[:-1][finite] = np.unique(group[finite], return_inverse=True)
    merged[-1] = len(groups)
    exits = np.flatnonzero(allowed & ~level & finite[graph.pair_state])
    # Each choice is a way out of its group: a pair, or (NONE) coming to rest in some state.
    pairs = np.append(exits, np.full(np.count_nonzero(rests & finite), NONE))
    source = np.append(graph.pair_state[exits], np.flatnonzero(rests & finite))
    order = np.argsort(merged[source], kind="stable")
    pairs, source = pairs[order], source[order]
    answer = solve(_merge(table, pairs, source, merged, potential), 4 * magnitude(potential))

    values[:-1][finite] = (answer.values[merged] + potential)[:-1][finite]
    below_zero = values[:-1] < -answer.error_bound - LEVEL * magnitude(potential)
    refuse(on_plateau & finite & below_zero, swings + ", and ending them could be worse")
    taken = answer.policy[answer.policy != NONE]
    decided = np.full(graph.states, NONE)
    decided[source[taken]] = pairs[taken]
    rest_chosen = np.zeros(graph.states, bool)
    rest_chosen[source[taken][pairs[taken] == NONE]] = True
    settles = graph.reaching(resting, rest_chosen, to_end=False)
    decided[settles] = first_by_state(table.first_pair, resting)[settles]
    onward = graph.attract(level, decided != NONE, to_end=False)
    policy[finite] = np.where(decided != NONE, decided, onward)[finite]
    return answer._replace(values=values, policy=policy)


def _merge(table: Table, pairs: Indices, source: Indices, merged: Indices, potential: Floats) -> Table:
    shaped = table._replace(reward=action_values(table, potential)) if potential.any() else table
    first_pair = offsets(np.bincount(merged[source], minlength=int(merged[-1])))
    ways = select(shaped, pairs, first_pair)
    rest_at = ways.first_outcome[:-1][pairs == NONE].astype(np.int64)
    return ways._replace(
        first_outcome=offsets(np.maximum(np.diff(ways.first_outcome), 1)),
        probability=np.insert(ways.probability, rest_at, 1.0),
        successor=np.insert(merged[ways.successor], rest_at, merged[-1]),
        reward=ways.reward - potential[source],
    )
