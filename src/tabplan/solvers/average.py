"""The average criterion: a policy with the best gain, and its bias.

The bias is what a policy earns in all beyond its gain. It solves h = r - g + P h, and its own long-run average is 0.
"""

import math
from typing import NamedTuple

import numpy as np

from ..mdp.policy import best_by_state
from ..mdp.space import owners
from ..mdp.table import Table
from ..mdp.unstored import AnyTable
from ..runtime.kernels import kernel_with
from ..runtime.rng import Rng, streams
from ..runtime.types import NONE, Floats, Indices
from .bounds import settled
from .gains import Gains, best_gains, relative_values
from .graph import Graph
from .job import Budget, Job, magnitude
from .methods import auto
from .sweeps import action_values
from .tables import jump_table, keep_pairs, policy_chain

_MOST_ROUNDS = 30
_RESOLVED = 1e-4  # as a share of the rewards' size: the most that the equations of a bias may be off by


class Average(NamedTuple):
    gains: Floats  # (states + 1,)
    bias: Floats  # (states + 1,)
    policy: Indices
    error_bound: float  # of the gains, and of what the policy gains
    centring_bound: float  # the most that the long-run average of `bias` is off 0


def solve_average(table: AnyTable, tol: float, budget: Budget, noise: float) -> Average:
    table = table._replace(gamma=1.0)
    if len(table.reward) == 0:
        return Average(
            np.zeros(len(table.first_pair)),
            np.zeros(len(table.first_pair)),
            np.full(len(table.first_pair) - 1, NONE),
            0.0,
            0.0,
        )
    optimal = best_gains(table, tol, budget, noise)
    found = _with_best_bias(table, optimal, tol, budget, noise)
    if np.array_equal(found.policy, optimal.policy):
        return found
    # A pair that seemed to tie may lose a little, again and again.
    earned = best_gains(policy_chain(table, found.policy), tol, budget, noise, np.nan_to_num(found.bias))
    if (bound := magnitude(earned.gains - optimal.gains) + earned.error_bound) <= max(tol, 4 * optimal.error_bound):
        return found._replace(error_bound=max(bound, optimal.error_bound))
    chain = policy_chain(table, optimal.policy)
    own = optimal._replace(policy=np.where(optimal.policy == NONE, NONE, chain.first_pair[:-1].astype(np.int64)))
    return _with_best_bias(chain, own, tol, budget, noise)._replace(policy=optimal.policy)


def _with_best_bias(table: AnyTable, optimal: Gains, tol: float, budget: Budget, noise: float) -> Average:
    """Among the pairs that keep the gain, those that tie on h are told apart by the average of -h (Veinott, 1966).

    That average also centres h, which makes it the bias.
    """
    gains, values, policy, bound = optimal
    counts, job = np.diff(table.first_pair), Job(table, budget)
    table, kept = table._replace(reward=table.reward - np.repeat(gains[:-1], counts)), None
    noise += magnitude(gains)
    if np.ptp(gains if job.can_end else gains[:-1]) > 0:
        assert isinstance(table, Table)
        after = action_values(jump_table(table._replace(reward=np.zeros(len(table.reward)))), gains, budget.threads)
        keeps = after >= np.repeat(gains[:-1], counts) - 2 * bound - job.rounding(magnitude(gains))
        keeps[policy[policy != NONE]] = True
        (table, kept), values = keep_pairs(table, keeps), np.zeros(len(values))
    centring = math.inf
    for _ in range(_MOST_ROUNDS):
        if budget.spent():
            break
        found = relative_values(table, tol, budget, noise, values, floor=2 * bound)
        slack, size = 100 * found.error_bound, magnitude(best_by_state(table.first_pair, table.reward)) + noise
        if found.error_bound > _RESOLVED * size + 4 * bound:  # floating point cannot find the bias
            pairs = found.policy if kept is None else np.where(found.policy == NONE, NONE, kept[found.policy])
            return Average(gains, np.full(len(gains), np.nan), pairs, bound, math.inf)
        ties = action_values(table, found.values, budget.threads) >= np.repeat(
            found.values[:-1] - slack, np.diff(table.first_pair)
        )
        ties[found.policy[found.policy != NONE]] = True
        tied, pairs = keep_pairs(table, ties)
        centre = best_gains(tied._replace(reward=-found.values[owners(tied.first_pair)]), math.inf, budget, 0.0)
        values, centring = found.values + centre.gains, 2 * centre.error_bound
        policy = np.where(centre.policy == NONE, NONE, (pairs if kept is None else kept[pairs])[centre.policy])
        if np.ptp(centre.gains if job.can_end else centre.gains[:-1]) <= slack + centring:
            break
    return Average(gains, values, policy, bound, centring)


def bias_bound(chain: Table, found: Average, budget: Budget, noise: float) -> float:
    """The most that a chain's bias is off by.

    Errors in its equations add up only until the chain reaches a chosen state of its recurrent class.
    """
    if len(chain.reward) == 0 or found.centring_bound == math.inf:
        return found.centring_bound
    job, acts = Job(chain._replace(gamma=1.0), budget), np.diff(chain.first_pair) > 0
    residual = action_values(job.table, found.bias) - (found.bias + found.gains)[:-1][acts]
    rounding = job.rounding(magnitude(found.bias) + magnitude(found.gains) + noise)
    is_chosen = np.zeros(job.states, bool)
    is_chosen[_often_visited(chain)] = True
    steps = keep_pairs(job.table._replace(reward=np.full(len(chain.reward), -1.0)), ~is_chosen[acts])[0]
    longest = 0.0
    if len(steps.reward):
        times = settled(rough := Job(steps, budget, 0.1), auto)
        if not (shortfall := times.residual + rough.rounding(magnitude(times.before) + 1)) < 1:
            return math.inf
        longest = magnitude(times.before) / (1 - shortfall)
    return found.centring_bound + 2 * longest * (magnitude(residual) + rounding + found.error_bound) + rounding


@kernel_with(work=lambda chain, starts, steps, *_: 10 * int(steps.sum()))
def _count_visits(chain: Table, starts: Indices, steps: Indices, visits: Indices, rng: Rng) -> None:
    for walk in range(len(starts)):
        state = int(starts[walk])
        for _ in range(steps[walk]):
            state = int(chain.successor[chain.draw(chain.first_pair[state], rng)])
            visits[state] += 1


def _often_visited(chain: Table) -> Indices:
    """One state of each recurrent class. Any would do, but a rare one gives a poor bound."""
    graph = Graph(chain)
    inside, component = graph.end_components(graph.everything())
    recurrent = np.flatnonzero(graph.owning(inside))
    _, first, sizes = np.unique(component[recurrent], return_index=True, return_counts=True)
    visits = np.zeros(graph.states, np.int64)
    _count_visits(chain, recurrent[first], 50 * (sizes - 1), visits, streams(0, 1)[0])
    by_visits = recurrent[np.argsort(-visits[recurrent], kind="stable")]
    return np.asarray(by_visits[np.unique(component[by_visits], return_index=True)[1]])
