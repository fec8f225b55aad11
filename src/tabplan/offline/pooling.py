"""Partial pooling: how far to believe each pair's own mean, by hierarchical Bayes.

In state s, a try of action a has a target with variance v[s], about a mean of

    level[s] + sqrt(v[s]) * (slope * log(tries[s, a]) + effect[a] + spread * z[s, a]),    z standard normal.

`spread` is how much actions differ, in units of the noise. `slope` is how well the logger knew which are better, and
`effect` is what an action gains in all states alike. All three are learned from the whole log, the first on a grid.
The variance is the state's and not the pair's, since ten successes in ten tries show none of their own.
"""

from typing import NamedTuple

import numpy as np

from ..runtime.types import Flags, Floats, Indices
from .model import Model, Moments

_SPREADS = np.append(np.geomspace(0.01, 10, 20), (100, 1e4))
# Log-normal about 0.3, with some room for a world that has next to no chance in it.
_PRIOR = np.exp(-(np.log(_SPREADS / 0.3) ** 2) / 2) + 1e-3 * (_SPREADS > 1)
_SLOPE_MEAN, _SLOPE_SD = 0.45, 0.33  # in spreads: loggers tend to be competent
_ODDS_OF_NO_EFFECTS, _EFFECT_SIZE = 9.0, 0.3
_MOST_ACTIONS_WITH_EFFECTS = 100
LOG_WIDE_TRIES = 2.0
"""How many rows the variance of the whole log weighs, beside a state's own."""


class Pooling(NamedTuple):
    own: Floats  # (pairs,) the weight of a pair's own mean. The rest goes to its state's level
    pool: Floats  # (pairs,) its weight in that level
    leak: Floats  # (states,) the weight of the whole log
    means: Floats  # (pairs,) posterior
    errors: Floats  # (pairs,) the posterior's standard deviation, given the level
    offsets: Floats  # (pairs,) the part of `means` that `own` and `pool` do not give
    scatter: Floats  # (pairs,) the sum of squares of targets about their mean
    variances: Floats  # (states,)
    plausible: Flags  # the spreads that are worth trying on most of the same rows


class _Given(NamedTuple):
    """The fit at each of some spreads, which are the first axis."""

    precision: Floats  # (spreads, pairs) of a pair's mean as a measure of the level, in units of 1 / v
    pool: Floats
    gaps: Floats  # of the pairs' means from the level
    habits: Floats  # the same, of the log of their tries
    variances: Floats  # (spreads, states)
    slope: Floats  # (spreads, 1) the posterior's mean, and its variance
    slope_variance: Floats
    without_slope: Floats  # (spreads,) log posteriors
    with_slope: Floats


def pool(model: Model, moments: Moments, plausible: Flags | None = None) -> Pooling:
    evidence, tries, state = model.evidence, model.tries, model.evidence.pair_state
    rows, levels = model.rows, model.levels(moments.means)
    centred, by_pair = moments.means - levels[state], model.scatter(moments, moments).clip(0)
    scatter = evidence.by_state(by_pair)

    tried = np.arange(len(_SPREADS)) if plausible is None else np.flatnonzero(plausible)
    logs = np.full((2, len(_SPREADS)), -np.inf)
    for some in np.array_split(tried, min(1 + len(tried) * len(tries) // 30_000, len(tried))):  # to stay in cache
        logs[:, some] = _given(model, centred, scatter, some)[-2:]
    shortfall = (logs.max(1, keepdims=True) - logs).min(0)
    kept = np.flatnonzero(shortfall < 8)
    fit, spreads = _given(model, centred, scatter, kept), _SPREADS[kept, None]
    overall, posterior = _normalised(fit.without_slope), _normalised(fit.with_slope)

    shrinkage, noise = fit.precision / tries, fit.variances[:, state]
    each = centred - shrinkage * (fit.gaps - fit.slope * fit.habits * np.sqrt(noise))
    means = posterior @ each
    doubt = noise * shrinkage * (spreads**2 + shrinkage * fit.habits**2 * fit.slope_variance) + (each - means) ** 2
    if len(rows) > 1 and len(evidence.mdp.actions) <= _MOST_ACTIONS_WITH_EFFECTS:
        best = int(posterior.argmax())
        means += shrinkage[best] * _action_effects(model, _Given(*(field[best] for field in fit)))

    # The weights leave the slope out, so that they hold all of the difference between actions.
    own, weights, variances = 1 - overall @ shrinkage, overall @ fit.pool, posterior @ fit.variances
    offsets = means - own * centred - (1 - own) * evidence.by_state(weights * centred)[state]
    # The whole log counts as up to one row of each state, and as none where noise is small beside how states differ.
    extra = variances / (variances + rows @ (levels - rows @ levels / rows.sum()) ** 2 / rows.sum())
    leak = np.minimum(extra / (rows + extra), 0.5)
    errors = np.sqrt(posterior @ doubt)
    return Pooling(own, weights, leak, levels[state] + means, errors, offsets, by_pair, variances, shortfall < 40)


def _given(model: Model, centred: Floats, scatter: Floats, which: Indices) -> _Given:
    """Levels and variances are integrated out, as in restricted maximum likelihood, and so is the slope."""
    evidence, tries, state, spreads = model.evidence, model.tries, model.evidence.pair_state, _SPREADS[which]
    precision = tries / (1 + tries * spreads[:, None] ** 2)
    total = evidence.by_state(precision)
    weights = precision / total[:, state]
    gaps, habits = (x - evidence.by_state(weights * x)[:, state] for x in (centred, np.log(np.maximum(tries, 1))))

    freedom = np.maximum(model.rows - 1, 0)
    squares = scatter + evidence.by_state(precision * gaps**2)
    log_wide = squares.sum(1, keepdims=True) / max(freedom.sum(), 1) + (1e-14 * evidence.scale) ** 2 + 1e-300
    variances = (squares + LOG_WIDE_TRIES * log_wide) / (freedom + LOG_WIDE_TRIES)
    misfit = np.log(variances) @ (freedom + LOG_WIDE_TRIES) - LOG_WIDE_TRIES * len(freedom) * np.log(log_wide[:, 0])
    without_slope = (np.log(precision).sum(1) - np.log(total).sum(1) - misfit) / 2 + np.log(_PRIOR[which])

    prior_mean, prior_variance = _SLOPE_MEAN * spreads, (_SLOPE_SD * spreads) ** 2
    weighted = precision * habits
    variance = 1 / ((weighted * habits).sum(1) + 1 / prior_variance)
    slope = variance * ((evidence.by_state(weighted * gaps) / np.sqrt(variances)).sum(1) + prior_mean / prior_variance)
    gained = (slope**2 / variance - prior_mean**2 / prior_variance + np.log(variance / prior_variance)) / 2
    slopes = slope[:, None], variance[:, None]
    return _Given(precision, weights, gaps, habits, variances, *slopes, without_slope, without_slope + gained)


def _action_effects(model: Model, fit: _Given) -> Floats:
    """(pairs,) by ridge regression of what the slope leaves, averaged over the ridge's size. Most logs have none."""
    evidence, state, action = model.evidence, model.evidence.pair_state, model.evidence.space.pair_action
    noise, width = np.sqrt(fit.variances)[state], len(evidence.mdp.actions)
    design = np.zeros((len(fit.variances), width))
    design[state, action] = np.sqrt(fit.precision * fit.pool)
    sizes, axes = np.linalg.eigh(np.diag(np.bincount(action, fit.precision, width)) - design.T @ design)
    scores = np.bincount(action, fit.precision * (fit.gaps / noise - fit.slope * fit.habits), width) @ axes

    priors = np.append(0, _EFFECT_SIZE * _SPREADS[_SPREADS <= 10])[:, None] ** 2
    odds = np.append(_ODDS_OF_NO_EFFECTS * _PRIOR.sum(), _PRIOR[_SPREADS <= 10])
    spent = priors * sizes.clip(0)
    posterior = _normalised((priors / (1 + spent) * scores**2 - np.log1p(spent)).sum(1) / 2 + np.log(odds))
    effects = (axes @ (posterior @ (priors / (1 + spent)) * scores))[action]
    return np.asarray(noise * (effects - evidence.by_state(fit.pool * effects)[state]))


def _normalised(logs: Floats) -> Floats:
    weights = np.exp(logs - logs.max())
    return np.asarray(weights / weights.sum())
