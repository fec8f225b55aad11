"""Is a policy better than what the log did? The answer in numbers and in a sentence, for any policy."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..runtime.errors import counted, some_of
from ..runtime.threads import one_blas_thread
from ..runtime.types import Flags, Floats, Indices
from .forecast import CrossFitting, Forecast, for_fixed
from .intervals import Estimate, Intervals
from .model import Chain, Model
from .pooling import Pooling
from .rules import Rule

_MOST_CHANGES = 20
_NAMED_CHANGES = 3
_CLOSE_AGREEMENT = 0.8


class Change(NamedTuple):
    """A state in which a policy gains on the logged behaviour."""

    state: Any
    usual: Any  # the action that was logged most often
    action: Any
    gain: float


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Judgement:
    """An estimate is None where the log is too thin for one. A gain above 0 is good: with costs, it is a saving."""

    estimate: float | None
    interval: tuple[float, float] | None
    gain: float | None  # over the logged behaviour
    gain_interval: tuple[float, float] | None
    verdict: str
    changes: list[Change]  # where it gains most
    unsupported: float  # the share of its future that lies beyond states or actions that were never tried
    notes: list[str]


@dataclass(frozen=True, eq=False)
class Judge:
    """What a fit keeps, to judge other policies as it did its own."""

    model: Model
    pooling: Pooling
    intervals: Intervals
    logged: Forecast
    logged_q: Floats  # (pairs,) pooled action values under the logged behaviour
    pairs: Indices  # (states,) the fit's own policy
    forecast: Forecast  # of that
    crossing: CrossFitting
    folds: Indices  # (folds, states) the policy that each chose
    plain_values: Floats  # (states,) optimal, in the plain fit

    def judgement(self, forecast: Forecast, shares: Floats, whose: str = "policy") -> Judgement:
        evidence, mdp = self.model.evidence, self.model.evidence.mdp
        unpooled = shares * Chain(self.model, shares, self.pooling.leak).visits(evidence.start)[evidence.pair_state]
        found, gain = self.intervals.estimate_and_gain(forecast, unpooled)
        found, changes = found.oriented(mdp), [] if gain.value is None else self._changes(forecast, shares)
        return Judgement(
            estimate=found.value,
            interval=found.interval,
            gain=gain.value,
            gain_interval=gain.interval,
            verdict=_verdict(gain, changes, whose, mdp.minimize, 1e-10 * evidence.scale),
            changes=changes,
            unsupported=self.intervals.unsupported(forecast),
            notes=found.excuses(whose),
        )

    @one_blas_thread()
    def judge(self, rule: Rule) -> Judgement:
        model, evidence = self.model, self.model.evidence
        forecast, notes = for_fixed(model, self.pooling, rule.shares, rule.follows_logger, self.logged.values), []
        fixed, in_states = forecast, evidence.by_state(forecast.visits) + forecast.untried
        if in_states @ (1 - rule.shares[self.pairs]) <= 1e-9:
            forecast = self.forecast
        elif evidence.has_varied and (choose_again := self._drawn_from_the_log(rule, in_states)):
            forecast = self.crossing.forecast(rule.shares, choose_again, rule.follows_logger)
        found, luck = self.judgement(forecast, rule.shares, "rule"), fixed.value - forecast.value
        if found.interval and luck > (found.interval[1] - found.interval[0]) / 10:
            notes.append(
                f"The rule takes what looks best in this log, and its estimate takes {luck:.3g} of that for luck."
            )
        found.notes[:0] = [*rule.notes, *self._untried_notes(rule, forecast, found.unsupported), *notes]
        return found

    def _drawn_from_the_log(self, rule: Rule, visits: Floats) -> Callable[[Model, int], Floats] | None:
        """How a rule would have come out on other rows, if it seems to be the fit's policy or the plain one, edited.

        It seems so if it mostly agrees with one, or follows the fit more closely than the folds' policies, as only a
        rule that has seen the same rows can.
        """
        evidence, shares, state = self.model.evidence, rule.shares, self.model.evidence.pair_state
        backups, weights = self.model.backups(self.plain_values), visits * (np.diff(evidence.first_pair) > 1)
        looks_best = backups >= backups[evidence.best(backups)][state] - 1e-7 * evidence.scale
        as_fitted, as_plain = (
            evidence.by_state(shares * own) == 1 for own in (evidence.shares_of(self.pairs), looks_best)
        )
        excess = weights * (as_fitted - (shares[self.folds] == 1).mean(0))

        def edited(copied: Flags, pairs: Indices) -> Floats:
            return np.where(copied[state], evidence.shares_of(pairs), shares)

        if weights @ as_plain > max(weights @ as_fitted, _CLOSE_AGREEMENT * weights.sum()):
            return lambda rest, _: edited(
                as_plain,
                evidence.best_or_most_tried(np.where(rest.tries > 0.5, rest.backups(self.plain_values), -np.inf)),
            )
        if weights @ as_fitted > _CLOSE_AGREEMENT * weights.sum() or excess.sum() > 2.5 * np.linalg.norm(excess):
            return lambda _, fold: edited(as_fitted, self.folds[fold])
        return None

    def _untried_notes(self, rule: Rule, forecast: Forecast, unsupported: float) -> list[str]:
        evidence = self.model.evidence
        if unsupported < 1e-9:
            return ["The log has tried every step that the rule comes to."]
        note = f"The log cannot speak to {unsupported:.{0 if unsupported > 0.01 else 2}%} of the rule's future."
        met = np.flatnonzero(forecast.untried > 1e-12)
        met = met[np.argsort(-forecast.untried[met], kind="stable")]
        if pairs := [(evidence.mdp.states[evidence.acting[state]], rule.untried[state]) for state in met.tolist()]:
            note += f" It comes to {counted(len(pairs), 'pair')} of a state and an action that the log lacks: "
            note += f"{some_of(pairs, 5)}."
        return [note]

    def _changes(self, forecast: Forecast, shares: Floats) -> list[Change]:
        """A gain is the sum over states of the policy's visits times its advantage (Kakade and Langford, 2002)."""
        evidence, space = self.model.evidence, self.model.evidence.space
        advantages = self.logged_q - evidence.by_state(evidence.logged_shares * self.logged_q)[evidence.pair_state]
        gains = evidence.by_state(forecast.visits) * evidence.by_state(shares * advantages)
        top = np.argsort(-gains, kind="stable")[:_MOST_CHANGES]
        top = top[gains[top] > 1e-7 * evidence.scale]
        usual, ours = (
            space.actions.take(space.pair_action[evidence.best_or_most_tried(by)[top]]) for by in (0 * shares, shares)
        )
        return list(map(Change, space.states.take(evidence.acting[top]), usual, ours, gains[top].tolist()))


def _verdict(gain: Estimate, changes: list[Change], whose: str, minimize: bool, rounding: float) -> str:
    if gain.value is None or gain.interval is None:
        return f"The log cannot say whether a change would pay: {gain.why_none}."
    value, low, high = (number * (abs(number) > rounding) for number in (gain.value, *gain.interval))
    if low == high == 0:
        return f"The log does not support a change: the {whose} does what was done already."
    verb = "save" if minimize else "gain"
    amount = f"the {whose} should {verb} {_rounded(value)} over the logged behaviour"
    if value < 0:
        amount = f"the {whose} should do worse than the logged behaviour by {_rounded(-value)}"
    ends = (-high, -low) if value < 0 else (low, high)
    amount += f" (90% interval: {' to '.join(map(_rounded, ends))})"
    if low <= 0:
        return f"The log {'speaks against' if high < 0 else 'does not support'} a change: {amount}."
    places = [
        f"{'only ' * (action == usual)}{action!r} in {state!r}" for state, usual, action, _ in changes[:_NAMED_CHANGES]
    ]
    listed = " and ".join(filter(None, [", ".join(places[:-1]), *places[-1:]]))
    return f"The log supports a change: {amount}{f', most of all by taking {listed}' * bool(places)}."


def _rounded(number: float) -> str:
    """To three digits, with no exponent in an everyday size."""
    return f"{float(f'{number + 0.0:.3g}'):,.12g}"
