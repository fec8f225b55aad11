"""Choosing among policies whose totals are equal, as many are at a discount of 1.

Where totals are infinite, the policy has the best average reward. Where they tie, it ends soonest.
"""

import contextlib
import itertools
import math
from collections.abc import Callable

import numpy as np

from ..mdp.space import offsets, owners
from ..mdp.table import Table
from ..runtime.types import INDEX, NONE, Flags, Floats, Indices
from .bounds import Answer, optimise
from .cycles import find_cycles
from .graph import Graph, components
from .job import Budget, magnitude
from .methods import Method, auto
from .sweeps import action_values, mark_absorbing
from .tables import keep_pairs, policy_chain, select
from .totals import UndefinedValueError, solve_table

_AVERAGING_DISCOUNT = 1 - 1e-8
# As shares of the largest value: how close values must be to count as equal, in one attempt after another.
_CLOSENESS = (1e-12, 1e-14, 1e-10, 1e-8)


def solve_for_policy(
    table: Table,
    method: Method,
    tol: float,
    budget: Budget,
    reward_noise: float = 0.0,
    name: Callable[[int], object] = int,
) -> Answer:
    """As `solve_table`, where it matters which of the optimal policies is returned."""
    answer = solve_table(table, method, tol, budget, reward_noise, name)
    if table.gamma < 1 or answer.out_of_budget:
        return answer
    finite = np.isfinite(answer.values[:-1])
    if finite.all():
        return _soonest_within_bound(table, answer, tol, budget.same_deadline(), reward_noise)

    is_safe = action_values(table, answer.values) > -np.inf
    policy = _best_average(table, answer, is_safe, budget.same_deadline())
    part, pairs = keep_pairs(table, is_safe & finite[owners(table.first_pair)])
    if len(pairs) == 0:
        return answer._replace(policy=policy)
    decides = finite & (policy != NONE)
    values = np.where(np.isfinite(answer.values), answer.values, 0.0)
    in_part = answer._replace(values=values, policy=np.where(decides, np.searchsorted(pairs, policy), NONE))
    in_part = _soonest_within_bound(part, in_part, tol, budget.same_deadline(), reward_noise)
    values = np.where(np.isfinite(answer.values), in_part.values, answer.values)
    return in_part._replace(values=values, policy=np.where(decides, pairs[in_part.policy], policy))


def solve_learned(table: Table, tol: float, budget: Budget, nearly_one: float) -> tuple[Answer, Table]:
    """Solve a table that was estimated from data, and say which table that was in the end.

    Where its values are infinite or not defined, that is likely for want of data, and the discount is `nearly_one`.
    """
    with contextlib.suppress(UndefinedValueError):
        if np.isfinite((answer := solve_table(table, auto, tol, budget)).values).all():
            if table.gamma == 1 and not answer.out_of_budget:
                answer = _soonest_within_bound(table, answer, tol, budget.same_deadline(), 0.0)
            return answer, table
    table = table._replace(gamma=nearly_one)
    return solve_table(table, auto, tol, budget), table


def _best_average(table: Table, answer: Answer, is_safe: Flags, budget: Budget) -> Indices:
    """The policy of a discount just under 1, wherever totals are infinite. `is_safe` pairs risk no endless loss."""
    graph, values = Graph(table), answer.values[:-1]
    own = values[graph.pair_state]
    part, pairs = keep_pairs(table, np.where(np.isfinite(own), graph.chosen(answer.policy), is_safe | (own < 0)))
    tol = 1e-9 * np.abs(part.reward).min(where=part.reward != 0, initial=1) / (1 - _AVERAGING_DISCOUNT)
    best = optimise(part._replace(gamma=_AVERAGING_DISCOUNT), auto, tol, budget).policy
    policy = np.where(best == NONE, NONE, pairs[best])
    # Any discount overlooks a gain that takes long enough to reach. There, the first policy still earns infinity.
    chain = Graph(policy_chain(table, np.where(values == np.inf, policy, NONE)))
    if len(chain.pair_state) == 0:
        return policy
    gains = chain.reaching(chain.everything(), find_cycles(chain).gaining_policy != NONE, to_end=False)
    return np.where((values == np.inf) & ~gains, answer.policy, policy)


def _soonest_within_bound(table: Table, answer: Answer, tol: float, budget: Budget, reward_noise: float) -> Answer:
    """For finite values. A policy is taken only once what it earns has been proved close to an upper bound."""
    size = magnitude(answer.values)
    precision = 1e-13 * size or tol  # about the best that rounding allows
    enough, upper = max(tol, 1e3 * precision), answer
    if is_proved := answer.error_bound <= enough:
        is_step = _counted_steps(table)
        rewards = table.reward[is_step]
        if len(rewards) == 0 or rewards.min() == rewards.max() != 0:  # equal totals are equal times
            return answer
        near = _ties(table, answer.values, answer.policy, 2 * answer.error_bound + precision)
        if np.count_nonzero(near) == np.count_nonzero(answer.policy != NONE):
            return answer
        if _is_soonest(table._replace(reward=np.where(is_step, -1.0, 0.0)), near, answer.policy, budget):
            return answer
        if answer.error_bound > 10 * precision:  # too rough to tell a tie from a small loss
            closer = solve_table(keep_pairs(table, near)[0], auto, precision, budget, reward_noise)
            upper = closer if closer.error_bound < answer.error_bound else answer

    best = answer
    for closeness in itertools.takewhile(lambda _: not budget.spent(), _CLOSENESS):
        with contextlib.suppress(UndefinedValueError):
            if not is_proved:
                upper = _upper_bound(table, answer, closeness * size, tol / 10, budget, reward_noise)
            if not (upper.error_bound < math.inf and np.isfinite(upper.values).all()):
                continue
            policy = soonest(table, upper.values, answer.policy, 4 * closeness * size, budget)
            if is_proved and np.array_equal(policy, answer.policy):
                return answer
            chain = policy_chain(table, policy)
            earned = solve_table(chain, auto, min(tol / 10, 100 * precision), budget, reward_noise)
            bound = magnitude(upper.values - earned.values) + upper.error_bound + earned.error_bound
            if bound <= enough:
                return Answer(earned.values, policy, bound)
            if bound < best.error_bound:
                best = Answer(earned.values, policy, bound)
    return best


def _counted_steps(table: Table) -> Flags:
    """The pairs that take time. In a table with no endings, those of absorbing states stand for the end, and do not."""
    absorbing = np.zeros(len(table.first_pair) - 1, bool)
    if table.successor.max() < len(absorbing):
        mark_absorbing(table, absorbing)
    return np.repeat(~absorbing, np.diff(table.first_pair))


def _is_soonest(steps: Table, ties: Flags, policy: Indices, budget: Budget) -> bool:
    """Whether no tie improves on the time that `policy` takes. Finding that out is far cheaper than optimising."""
    chain = policy_chain(steps, np.where(steps.reward[policy] < 0, policy, NONE))
    graph = Graph(chain)
    if not graph.reaching(graph.everything()).all():
        return False
    times = optimise(chain, auto, 1e-4, budget).values
    return not (ties & (action_values(steps, times) > np.repeat(times[:-1], np.diff(steps.first_pair)) + 1e-3)).any()


def _ties(table: Table, values: Floats, policy: Indices, slack: float) -> Flags:
    """The policy's own pairs, and those whose backup is within `slack` of their state's value."""
    graph = Graph(table)
    return np.asarray((action_values(table, values) >= values[graph.pair_state] - slack) | graph.chosen(policy))


def soonest(table: Table, values: Floats, policy: Indices, slack: float, budget: Budget) -> Indices:
    """Among the pairs that tie with `policy`, those with the fewest expected steps to the end.

    Where no tie ends for sure, it will do to reach a state in which nothing more is earned, as in an absorbing one.
    """
    graph, ties = Graph(table), _ties(table, values, policy, slack)
    if not (ends := graph.reaching(ties)).all():
        own = graph.chosen(policy)
        is_over = ~ends & ~graph.reaching(own, graph.owning(own & (table.reward != 0)), to_end=False)
        surely_ends, keeps_that = graph.surely_reaching(np.zeros_like(ends), ties)
        otherwise = graph.surely_reaching(is_over, ties)[1] & ~is_over[graph.pair_state]
        ties = np.where(surely_ends[graph.pair_state], keeps_that, otherwise)
    steps, pairs = keep_pairs(table, ties)
    if len(pairs) == 0:
        return policy
    quickest = optimise(steps._replace(reward=np.full(len(pairs), -1.0)), auto, 1e-3, budget).policy
    return np.where(quickest == NONE, policy, pairs[quickest])


def _upper_bound(
    table: Table, answer: Answer, closeness: float, tol: float, budget: Budget, reward_noise: float
) -> Answer:
    """Values that the optimal ones do not exceed, but for their error bound.

    The usual bound fails where a policy can stay almost for ever among states of almost equal value, since the
    rounding of each step adds up. Merging such states lets a policy move among them at will, which can only raise
    values, and leaves no such set to stay in.
    """
    graph, values, pair = Graph(table), answer.values, owners(table.first_outcome)
    source, is_live = graph.pair_state[pair], np.append(np.diff(table.first_pair) > 0, False)
    is_near = (np.abs(values[table.successor] - values[source]) <= closeness) & is_live[table.successor]
    is_flat = np.logical_and.reduceat(is_near, table.first_outcome[:-1]) & (table.reward == 0)
    reward_free = graph.end_components(table.reward == 0)[0]
    links = (is_flat | reward_free)[pair]
    group = components(source[links], table.successor[links], graph.states, "weak")
    group = np.append(group, group.max() + 1).astype(INDEX)
    # Staying in a merged group for ever would escape a loss that is sure to come. So the staying that is truly
    # possible becomes an ending, and every ending gets a bonus that outweighs any loss.
    ends, bonus = reward_free[pair] | ~is_live[table.successor], -2 * float(values.min())
    table = table._replace(
        successor=np.where(ends, group[-1], group[table.successor]),
        reward=table.reward + bonus * np.bincount(pair, table.probability * ends),
    )
    pairs = np.argsort(group[graph.pair_state], kind="stable")
    merged = select(table, pairs, offsets(np.bincount(group[graph.pair_state], minlength=group[-1])))
    found = solve_table(merged, auto, tol, budget, reward_noise)
    return found._replace(values=np.where(is_live, found.values[group] - bonus, 0.0))
