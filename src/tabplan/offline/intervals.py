"""90% intervals for forecasts, and for the gain of one over another.

To first order, a forecast's error is a weighted sum of the noise in its rows' targets and in its starts. Two forecasts
from one log share that noise, so their difference is known better than either.
"""

import math
from typing import NamedTuple

import numpy as np

from ..mdp.problem import MDP
from ..runtime.types import Floats
from .forecast import Forecast
from .model import Model, Moments
from .pooling import LOG_WIDE_TRIES, Pooling

_Z_90 = 1.645
_STATE_WIDE_TRIES = 10  # how many rows a state's variance weighs, beside a pair's own
# The next two were set by simulation, on logs whose truth is known.
_WAVERING = 2.2  # a row that helps to choose in four folds and to score in the fifth counts more than once
_SKEW_BELOW, _SKEW_ABOVE = 3.0, 1.5  # over the root of the rows that count. What was not seen yet is more often bad
_UNSEEN = math.log(10)  # an outcome that n rows never showed has a chance of up to this over n
_MOST_UNSUPPORTED, _MOST_GUESSED = 0.25, 0.5
_ENDLESS = 20  # times the log's length, in steps, and times its largest reward


class Estimate(NamedTuple):
    value: float | None
    interval: tuple[float, float] | None
    why_none: str = ""

    def oriented(self, mdp: MDP) -> "Estimate":
        """In the user's terms."""
        if not mdp.minimize or self.value is None or self.interval is None:
            return self
        return Estimate(0.0 - self.value, (0.0 - self.interval[1], 0.0 - self.interval[0]))

    def excuses(self, whose: str) -> list[str]:
        hint = " If states are numbers, fewer and wider bins may help." * ("tried" in self.why_none)
        return [f"The log is too thin for an estimate of the {whose}: {self.why_none}.{hint}"] * bool(self.why_none)


class Unknown(NamedTuple):
    """What may follow a step of which the log says nothing."""

    worst: float
    likely: float
    best: float


class _Spread(NamedTuple):
    """Of a forecast's targets."""

    forecast: Forecast
    moments: Moments
    gaps: Floats  # (pairs,) of their means from their states'


class _Covariance(NamedTuple):
    by_pair: Floats  # of two forecasts' targets, in one row
    total: float  # of the forecasts


class Intervals:
    """`logged` is the forecast of the logged behaviour. `episodes` counts the starts that were sampled, if any were."""

    def __init__(self, model: Model, pooling: Pooling, logged: Forecast, unknown: Unknown, episodes: int) -> None:
        self._model, self._pooling, self._unknown, self._episodes = model, pooling, unknown, episodes
        self._earnable, self._logged = _earnable(model), self._spread(logged)
        # Where the usual action is safe, a state's variance says too little of the others. Other states show how much.
        action, state = model.evidence.space.pair_action, model.evidence.pair_state
        usual = np.bincount(action, (model.tries - 1) * pooling.variances[state])
        usual += _STATE_WIDE_TRIES * pooling.variances.mean()
        self._noisier = np.maximum(np.bincount(action, pooling.scatter) / usual, 1)[action]
        self._logged_variance = self._covariance(self._logged, self._logged)
        self.behaviour = self._estimate(logged, logged.visits, self._logged_variance)

    def unsupported(self, forecast: Forecast) -> float:
        """The discounted chance of coming to an action that was never tried, or a state that was never acted from."""
        beyond = self._model.gamma * forecast.visits @ self._model.into_unknown
        return float(min(beyond + forecast.untried.sum(), 1))

    def estimate_and_gain(self, forecast: Forecast, unpooled: Floats) -> tuple[Estimate, Estimate]:
        """`unpooled` are the policy's visits if each pair does just what its own rows did."""
        spread, evidence, theirs = self._spread(forecast), self._model.evidence, self.behaviour
        ours = self._estimate(forecast, unpooled, own := self._covariance(spread, spread))
        if ours.interval is None or theirs.interval is None or ours.value is None or theirs.value is None:
            return ours, Estimate(None, None, ours.why_none or theirs.why_none)
        as_logged = evidence.by_state(forecast.visits)[evidence.pair_state] * evidence.logged_shares
        if np.allclose(forecast.visits, as_logged, 1e-9, 1e-12) and not forecast.untried.any():
            return ours, Estimate(0.0, (0.0, 0.0))

        variance = own.total - 2 * self._covariance(spread, self._logged).total + self._logged_variance.total
        variance = max(variance, 0) + own.total / 50  # errors of the second order do not cancel
        low, high = self._ends(forecast, gain := ours.value - theirs.value, own.by_pair, variance)
        # In so far as both come to an unknown state, it is worth the same to both.
        below, above = np.subtract(self._beyond_the_log(forecast), self._beyond_the_log(self._logged.forecast))
        limits = ours.interval[0] - theirs.interval[1], ours.interval[1] - theirs.interval[0]
        return ours, _within(gain, low - max(below, -above, 0), high + max(above, -below, 0), *limits)

    def _estimate(self, forecast: Forecast, unpooled: Floats, variance: _Covariance) -> Estimate:
        if why_none := self._why_none(forecast, unpooled):
            return Estimate(None, None, why_none)
        (low, high), (below, above) = self._ends(forecast, forecast.value, *variance), self._beyond_the_log(forecast)
        return _within(forecast.value, low - below, high + above, *self._earnable)

    def _why_none(self, forecast: Forecast, unpooled: Floats) -> str:
        evidence = self._model.evidence
        if (share := self.unsupported(forecast)) > _MOST_UNSUPPORTED:
            return f"{share:.0%} of its future lies beyond states or actions that were never tried"
        goes_on = max(forecast.visits.sum(), unpooled.sum()) > _ENDLESS * len(evidence.outcome)
        if evidence.mdp.gamma == 1 and goes_on and not abs(forecast.value) < _ENDLESS * evidence.scale:
            return "with no discount, the log does not show that its episodes end"
        share = max(visits @ (evidence.tries < 3) / visits.sum() for visits in (forecast.visits, unpooled))
        if share > _MOST_GUESSED and not evidence.is_certain:
            return f"{share:.0%} of its steps rest on actions that were tried only once or twice"
        return ""

    def _spread(self, forecast: Forecast) -> _Spread:
        evidence, moments = self._model.evidence, self._model.moments(forecast.values)
        levels = evidence.by_state(evidence.logged_shares * moments.means)
        return _Spread(forecast, moments, moments.means - levels[evidence.pair_state])

    def _covariance(self, one: _Spread, other: _Spread) -> _Covariance:
        """A pair may have shown little variety by chance, so its covariance is drawn towards its state's."""
        evidence, first, second = self._model.evidence, one.forecast, other.forecast
        tries, state, freedom = evidence.tries, evidence.pair_state, self._model.rows - 1
        scatter, between = self._model.scatter(one.moments, other.moments), tries * one.gaps * other.gaps
        in_state = evidence.by_state(scatter + (1 - self._pooling.own) * between)
        in_state = (in_state + LOG_WIDE_TRIES * in_state.sum() / max(freedom.sum(), 1)) / (freedom + LOG_WIDE_TRIES)
        by_pair = (scatter + _STATE_WIDE_TRIES * self._noisier * in_state[state]) / (tries - 1 + _STATE_WIDE_TRIES)

        mixing = (first.follows_logger & second.follows_logger)[state] * between
        total = first.visits * second.visits / tries**2 @ (tries * by_pair + mixing)
        if self._episodes:
            apart = [each.values - evidence.start @ each.values for each in (first, second)]
            total += evidence.start @ (apart[0] * apart[1]) / max(self._episodes - 1, 1)
        return _Covariance(by_pair, float(total))

    def _ends(self, forecast: Forecast, value: float, by_pair: Floats, variance: float) -> tuple[float, float]:
        model, tries = self._model, self._model.evidence.tries
        of_means = by_pair.clip(0) / tries
        error = math.sqrt(max(variance, 0) + _WAVERING * forecast.wavering @ of_means) / forecast.presence
        # The rows that count, after Welch and Satterthwaite. With few of them, the error is skewed.
        parts = (forecast.visits**2 + forecast.wavering) * of_means
        few = math.sqrt((parts / parts.sum()) ** 2 @ (1 / tries)) if parts.any() else 0.0

        # Even a log with no variety in it may have missed a rare outcome.
        targets, in_states = model.targets(forecast.values), model.evidence.by_state(forecast.visits)
        lowest, highest = targets.min(), targets.max()
        if highest - lowest <= 1e-6 * model.evidence.scale:
            lowest, highest = min(lowest, 0), max(highest, 0)
        unseen = _UNSEEN / model.evidence.telling_tries.sum() * in_states
        below = math.hypot(_Z_90 * error * (1 + _SKEW_BELOW * few), unseen @ (forecast.values - lowest).clip(0))
        above = math.hypot(_Z_90 * error * (1 + _SKEW_ABOVE * few), unseen @ (highest - forecast.values).clip(0))
        rounding = 1e-9 * abs(forecast.value) * min(in_states.sum() + 1, 1e3)
        return value - below - rounding, value + above + forecast.upside + rounding

    def _beyond_the_log(self, forecast: Forecast) -> tuple[float, float]:
        (worst, likely, best), share = self._unknown, self.unsupported(forecast)
        if share == 0:
            return 0.0, 0.0
        evidence = self._model.evidence
        luck = evidence.reward_range[1] - evidence.mdp.outcome_reward.max()  # outcomes have their rewards' means
        best = max(best, self._model.targets(forecast.values).max() + luck)
        return share * max(likely - max(worst, self._earnable[0]), 0), share * (best - likely)


def _earnable(model: Model) -> tuple[float, float]:
    """The least and the most that any run of the log's rewards adds up to."""
    evidence, gamma, ends = model.evidence, model.evidence.mdp.gamma, []
    is_last = evidence.successor == len(evidence.acting)
    for sign, furthest in zip((-1, 1), evidence.reward_range):
        rewards = np.minimum(sign * evidence.mdp.outcome_reward + np.sqrt(evidence.tally.squares), sign * furthest)
        lasting = float(rewards.max(where=~is_last, initial=-math.inf))
        for_ever = lasting / (1 - gamma) if gamma < 1 else lasting and lasting * math.inf
        ends.append(sign * max(for_ever, float(rewards.max(where=is_last, initial=-math.inf))))
    low, high = ends
    return (low, high) if low < high and not evidence.into_unknown.any() else (min(low, 0), max(high, 0))


def _within(value: float, low: float, high: float, least: float, most: float) -> Estimate:
    """An estimate that falls outside takes its interval in with it."""
    shift = float(np.clip(value, least, most)) - value
    return Estimate(
        float(value + shift), (float(max(low + min(shift, 0), least)), float(min(high + max(shift, 0), most)))
    )
