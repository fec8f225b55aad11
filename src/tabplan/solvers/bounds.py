"""From a sweep to a true bound on the error of every value, rounding included.

Let a sweep change each value V by d, from `low` to `high`, and let its greedy policy be pi.

With a discount g < 1, both V* and pi's values lie within V + d + [low, high] g / (1 - g) (MacQueen, 1966).
Where episodes can end, that range must also hold 0.

With g = 1, let d(s, a) be a pair's backup less V(s), and |d| on pi's own pairs. If some W has
W(s) > d(s, a) + E W(next) for every pair, then pi ends, and V* and pi's values lie within V +- W.
Where every step costs at least c, once a cost K is charged for ending, a multiple of K - V is such a W.
Otherwise W is found by solving, roughly, the table whose rewards are d.
"""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..mdp.unstored import AnyTable
from ..runtime.types import NONE, Floats, Indices
from . import sweeps
from .graph import Graph
from .job import Budget, Job, Sweep, magnitude
from .methods import Method, auto

_STALLED_SWEEPS = 30


class Answer(NamedTuple):
    values: Floats  # (states + 1,)
    policy: Indices
    error_bound: float
    out_of_budget: bool = False


def _judged(job: Job, method: Method, reward_noise: float) -> Iterator[tuple[Sweep, float, float, bool]]:
    """Each sweep, with the size of its changes, the rounding in them, and whether they can get no smaller."""
    least, stalled = math.inf, 0
    for sweep in method(job):
        rounding = job.rounding(max(magnitude(sweep.before), magnitude(sweep.after)) + reward_noise)
        gap = sweep.residual if job.can_end else (sweep.high - sweep.low) / 2
        stalled = stalled + 1 if least <= gap <= 1e4 * rounding else 0
        least = min(least, gap)
        yield sweep, gap, rounding, gap <= rounding or stalled > _STALLED_SWEEPS


def settled(job: Job, method: Method) -> Sweep:
    """The first sweep whose changes are within the job's residual, or as small as rounding and the budget allow."""
    judged = _judged(job, method, 0.0)
    return next(sweep for sweep, gap, _, is_final in judged if gap <= job.residual or is_final or job.budget.spent())


def optimise(
    table: AnyTable, method: Method, tol: float, budget: Budget, reward_noise: float = 0.0, may_end: bool = True
) -> Answer:
    """Run `method` until the bound is `tol`, or rounding or the budget stops it. `table` must suit a `Job`."""
    if len(table.reward) == 0:
        states = len(table.first_pair) - 1
        return Answer(np.zeros(states + 1), np.full(states, NONE), 0.0)
    job = Job(table, budget, tol * ((1 - table.gamma) or 0.01) * 0.9, may_end)
    for sweep, gap, rounding, is_final in _judged(job, method, reward_noise):
        if table.gamma < 1:
            answer = _discounted(job, sweep, rounding, tol)
        elif gap <= job.residual or is_final or budget.spent():
            answer = _undiscounted(job, sweep, rounding, tol)
        else:
            continue
        if answer.error_bound <= tol or is_final:
            return answer
        if budget.spent():
            policy = Graph(job.stored).ending(answer.policy) if table.gamma == 1 else answer.policy
            return answer._replace(policy=policy, out_of_budget=True)
        if gap <= job.residual:
            job.residual = gap * max(tol / answer.error_bound / 2, 1e-4)
    raise AssertionError("methods never stop by themselves")


def _discounted(job: Job, sweep: Sweep, rounding: float, tol: float) -> Answer:
    gamma = job.table.gamma
    values, half_width = sweep.after, sweep.residual
    if not job.can_end and half_width * gamma / (1 - gamma) > tol / 2:
        values, half_width = values.copy(), (sweep.high - sweep.low) / 2
        values[:-1] += (sweep.high + sweep.low) / 2 * gamma / (1 - gamma)
    # The discount as typed, such as 0.9999, is itself rounded.
    slack = sweeps.EPSILON * magnitude(values) * (4 * (1 - gamma) + 0.25)
    return Answer(values, sweep.policy, (gamma * half_width + rounding + slack) / (1 - gamma))


def _undiscounted(job: Job, sweep: Sweep, rounding: float, tol: float) -> Answer:
    table, error = job.stored, sweep.residual + rounding
    endings = np.flatnonzero(table.successor == job.states).astype(table.first_outcome.dtype)
    ending = np.bincount(
        table.first_outcome.searchsorted(endings, "right") - 1, table.probability[endings], len(table.reward)
    )
    least_cost = -float(table.reward.max(where=ending == 0, initial=-max(magnitude(sweep.before), 1.0)))
    if error < least_cost / 2:
        end_cost = ((least_cost + table.reward[ending > 0]) / ending[ending > 0]).max(initial=0)
        if (bound := (end_cost + magnitude(sweep.before)) * error / (least_cost - error)) <= tol or end_cost == 0:
            return Answer(sweep.before, sweep.policy, bound)
    if error == 0:  # every value is 0, and nothing was rounded
        return Answer(sweep.before, Graph(table).ending(sweep.policy), 0.0)

    change = sweeps.action_values(table, sweep.before) - np.repeat(sweep.before[:-1], np.diff(table.first_pair))
    own = sweep.policy[sweep.policy != NONE]
    change[own] = np.abs(change[own])
    # In units of the error, with a margin of 1 that a rough solution may use up. Raising a reward is safe.
    weights = table._replace(reward=np.maximum((change + rounding) / error + 1, -1e30))
    allowance = Budget(job.budget.updates + 3_000 * job.states + 10**7, threads=job.budget.threads)
    rough = Job(weights, allowance, 0.25)
    for check in itertools.islice(auto(rough), 100):
        size = magnitude(check.before)
        if check.high + rough.rounding(size) < 1:
            return Answer(sweep.before, sweep.policy, size * error)
        if allowance.spent() or job.budget.spent() or not size * error < magnitude(sweep.before) + tol:
            break
    return Answer(sweep.before, sweep.policy, math.inf)
