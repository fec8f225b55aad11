"""What a policy will really earn, and how far that can be trusted.

To first order, all that is wrong with a fitted pair is noise in its backup, whose variance the log shows. So a
resample of the model is the same table with noise added to its rewards.

A policy that was chosen on the model is overestimated by the covariance of its choices with that noise
(maximisation bias, or Efron's optimism). We measure it by choosing again under a little more noise, and scaling up
what that noise seems to earn. The interval is the estimate's standard error, with each pair weighted by how often
the policy visits it.
"""

import math
from typing import NamedTuple

import numpy as np

from ..mdp.problem import MDP
from ..mdp.space import offsets, owners
from ..mdp.table import Table
from ..runtime.tiering import Workload
from ..runtime.types import INDEX, Floats, Indices
from ..solvers.bounds import Answer
from ..solvers.job import Budget
from ..solvers.linear import LinearSolver
from ..solvers.methods import auto
from ..solvers.tables import mixed_chain, policy_chain
from ..solvers.totals import UndefinedValueError, solve_table
from .evidence import Evidence

_Z_90 = 1.8  # not the normal 1.645: rare outcomes skew the error, and then that covers too seldom
_PERTURBATION = 0.4  # of a standard error
_MOST_UNSUPPORTED = 0.25  # the share of a policy's future that may rest on no evidence, or on a try or two


class Estimate(NamedTuple):
    value: float | None
    interval: tuple[float, float] | None
    why_none: str = ""

    def oriented(self, mdp: MDP) -> "Estimate":
        """In the user's terms."""
        if not mdp.minimize or self.value is None or self.interval is None:
            return self
        return Estimate(0.0 - self.value, (0.0 - self.interval[1], 0.0 - self.interval[0]))


class Visits(NamedTuple):
    """How a policy fares in the plain fit."""

    counts: Floats  # (pairs,) expected discounted visits
    values: Floats  # (states,)


class Unknown(NamedTuple):
    """What a state that was never acted from may be worth."""

    worst: float
    likely: float
    best: float


def optimal(table: Table, tol: float) -> Answer:
    return solve_table(table, auto, tol, Budget())


def visits_of(evidence: Evidence, pairs: Indices, weights: Floats, unknown: Unknown, tol: float) -> Visits:
    """For the policy that takes these pairs with these probabilities."""
    mdp = evidence.mdp
    counts = occupancy(mdp.table._replace(gamma=min(mdp.gamma, 1 - 1e-9)), mdp.start, pairs, weights)
    try:
        return Visits(counts, optimal(mixed_chain(evidence.table(unknown.likely), pairs, weights)[0], tol).values[:-1])
    except UndefinedValueError:
        return Visits(counts, np.full(len(mdp.states), np.nan))


def occupancy(table: Table, start: Floats, pairs: Indices, weights: Floats) -> Floats:
    """(pairs,) the expected discounted visits of a policy: the values of its chain, run backwards."""
    chain, states = mixed_chain(table, pairs, weights)[0], len(start)
    source = owners(chain.first_pair)[owners(chain.first_outcome)]
    inner = np.flatnonzero(chain.successor < states)
    inner = inner[np.argsort(chain.successor[inner], kind="stable")]
    first_outcome = offsets(np.bincount(chain.successor[inner], minlength=states))
    backwards = Table(
        np.arange(states + 1, dtype=INDEX), first_outcome, chain.probability[inner], source[inner], start, table.gamma
    )
    counts = np.zeros(len(table.reward))
    counts[pairs] = weights * LinearSolver().values(backwards, np.append(start, 0))[owners(table.first_pair)[pairs]]
    return np.maximum(counts, 0)


def resample(
    table: Table, start: Floats, errors: Floats, policy: Indices, count: int, tol: float, seed: int | None
) -> tuple[float, Floats]:
    """The optimism of solving `table`, whose pairs have these standard errors; and how often each choice stands."""
    rng, biases, agreed = np.random.default_rng(seed), [], np.zeros(len(policy))
    if not errors.any():
        return 0.0, np.ones(len(policy))
    with Workload() as workload:
        for _ in range(count // 2):
            draw = errors * rng.standard_normal(len(errors))
            for noise in draw, -draw:  # in opposite pairs, so that what any fixed policy earns of it cancels
                agreed += optimal(table._replace(reward=table.reward + noise), tol).policy == policy
                chosen = optimal(table._replace(reward=table.reward + _PERTURBATION * noise), tol).policy
                chain = policy_chain(table._replace(reward=noise), chosen)
                biases.append(np.sum(start * optimal(chain, tol).values[:-1]) / _PERTURBATION)
                workload.share = len(biases) / count
    return max(float(np.mean(biases)), 0.0), agreed / len(biases)


def estimate(evidence: Evidence, visits: Visits, episodes: int, optimism: float, unknown: Unknown) -> Estimate:
    """The value takes unknown states as they likely are, and the interval's ends at their worst and their best."""
    mdp, (counts, values), (worst, likely, best) = evidence.mdp, visits, unknown
    starts = np.flatnonzero(mdp.start)
    if not np.isfinite(values[starts]).all():
        return Estimate(None, None, "with no discount, the log does not show that its episodes end")
    lost = mdp.gamma * float(counts @ evidence.by_pair(evidence.into_unknown))
    if lost > _MOST_UNSUPPORTED:
        return Estimate(None, None, f"{lost:.0%} of its future lies beyond states that were never acted from")
    values = np.where(np.isfinite(values), values, worst)
    means, _, variances = evidence.moments(values, likely)
    # Single tries are enough where many repeats show that the world has no chance in it.
    is_certain = not variances.any() and (evidence.tries - 1).sum() >= 30
    if not is_certain and (guessed := counts @ (evidence.tries < 3) / counts.sum()) > _MOST_UNSUPPORTED:
        return Estimate(None, None, f"{guessed:.0%} of its steps rest on actions that were tried only once or twice")

    value = float(mdp.start[starts] @ values[starts])
    variance = float(counts**2 @ (variances / evidence.tries))
    variance += float((counts / (evidence.tries + 1)) ** 2 @ evidence.unseen_outcome_variances(values, likely, means))
    # A policy that mixes its actions is known only by their counts.
    state = mdp.space.pair_state
    per_try = np.bincount(state, counts) / np.bincount(state, evidence.tries).clip(1)
    variance += float((counts * per_try[state]) @ (means - values[state]) ** 2)
    variance += float(mdp.start[starts] @ (values[starts] - value) ** 2) / max(episodes - 1, 1) if episodes else 0.0
    # The correction is itself uncertain.
    reach = _Z_90 * math.sqrt(variance + optimism**2 / 4) + 1e-9 * abs(value)
    value -= optimism
    return Estimate(value, (value - reach - lost * (likely - worst), value + reach + lost * (best - likely)))
