"""Is a policy better than what the log did? The answer in numbers and in a sentence, for any policy."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..runtime.errors import counted, some_of
from ..runtime.threads import one_blas_thread
from ..runtime.types import Floats, Indices
from .choosing import pooled_chain
from .forecast import Forecast, for_fixed
from .intervals import Estimate, Intervals
from .model import Model
from .pooling import Pooling
from .rules import Rule

_MOST_CHANGES = 20
_NAMED_CHANGES = 3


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
    folds: Indices  # as `for_chosen` gives them

    def judgement(self, forecast: Forecast, shares: Floats, whose: str = "policy") -> Judgement:
        mdp = self.model.evidence.mdp
        found, gain = self.intervals.estimate_and_gain(forecast)
        found, changes = found.oriented(mdp), self._changes(forecast, shares)
        return Judgement(
            estimate=found.value,
            interval=found.interval,
            gain=gain.value,
            gain_interval=gain.interval,
            verdict=_verdict(gain, changes, whose, mdp.minimize),
            changes=changes,
            unsupported=self.intervals.unsupported(forecast),
            notes=found.excuses(whose),
        )

    @one_blas_thread()
    def judge(self, rule: Rule) -> Judgement:
        model, evidence = self.model, self.model.evidence
        forecast, notes = for_fixed(model, self.pooling, rule.shares, rule.follows_logger, self.logged.values), []
        in_states = evidence.by_state(forecast.visits) + forecast.untried
        if in_states @ (1 - rule.shares[self.pairs]) <= 1e-9:
            forecast = self.forecast
        elif (optimism := self._optimism(forecast, rule.shares)) > 0:
            wavering = forecast.wavering + self.forecast.wavering
            forecast = forecast._replace(value=forecast.value - optimism, wavering=wavering, upside=optimism / 3)
            notes.append(
                "The rule follows this log's luck more closely than one from elsewhere would, "
                f"so its estimate has been made less favourable by {optimism:.3g}."
            )
        found = self.judgement(forecast, rule.shares, "rule")
        found.notes[:0] = [*rule.notes, *self._untried_notes(rule, forecast, found.unsupported), *notes]
        return found

    def _optimism(self, forecast: Forecast, shares: Floats) -> float:
        """The maximisation bias of a rule that was drawn from this log, such as the fit's own with a few changes.

        Such a rule agrees with what looks best on all the rows more often than with what looks best on most of them.
        """
        model, evidence = self.model, self.model.evidence
        in_states, drawn = evidence.by_state(forecast.visits), 0.0
        for whole, folds in zip((self.pairs, evidence.greedy(model.backups(self.forecast.values))), self.folds):
            excess = in_states * (shares[whole] - shares[folds].mean(0))
            most = in_states @ (folds != whole).mean(0)
            if most > 0 and excess.sum() > 2 * np.linalg.norm(excess):
                drawn = max(drawn, min(excess.sum() / most, 1))
        if drawn == 0:
            return 0.0
        plain = for_fixed(model, self.pooling, evidence.shares_of(self.pairs), in_states < 0, self.forecast.values)
        pooled = evidence.start @ pooled_chain(model, self.pooling, shares).values(self.forecast.values)
        return float(drawn * max(plain.value - self.forecast.value, forecast.value - pooled, 0))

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
        usual, ours = (space.actions.take(space.pair_action[evidence.greedy(by)[top]]) for by in (0 * shares, shares))
        return list(map(Change, space.states.take(evidence.acting[top]), usual, ours, gains[top].tolist()))


def _verdict(gain: Estimate, changes: list[Change], whose: str, minimize: bool) -> str:
    if gain.value is None or gain.interval is None:
        return f"The log cannot say whether a change would pay: {gain.why_none}."
    (low, high), verb = gain.interval, "save" if minimize else "gain"
    if low == high == 0:
        return f"The log does not support a change: the {whose} does what was done already."
    amount = (
        f"the {whose} should {verb} {gain.value:.3g} over the logged behaviour (90% interval: {low:.3g} to {high:.3g})"
    )
    if low <= 0:
        return f"The log {'speaks against' if high < 0 else 'does not support'} a change: {amount}."
    places = [f"{change.action!r} in {change.state!r}" for change in changes[:_NAMED_CHANGES]]
    listed = " and ".join(filter(None, [", ".join(places[:-1]), *places[-1:]]))
    return f"The log supports a change: {amount}{f', most of all by taking {listed}' * bool(places)}."
