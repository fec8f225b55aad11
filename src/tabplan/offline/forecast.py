"""What a policy will really earn: a doubly robust estimate, cross-fitted if the policy was chosen on the log.

A model gives the policy's values and its visits to each pair. Rows then correct it: their TD errors are summed, each
weighted by its pair's visits over its tries. The estimate is right if either the values or the visits are.

The rows that made an action look best also flatter it, which is maximisation bias. So the policy is chosen again on
four fifths of the rows, and corrected by the other fifth, for each fifth in turn.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..runtime.threads import cores, in_slices
from ..runtime.types import Flags, Floats, Indices
from .choosing import choose, pooled_chain
from .evidence import FOLDS, Tally
from .model import Chain, Model
from .pooling import Pooling, pool

_DECISIVE = 0.98  # as the weight of a pair's own rows
_LOST = 20  # times the usual length of an episode
_MOST_SPLITS = 4
_SPLITTING_WORK = 100_000  # outcomes, and a hundredth of the rows


class Forecast(NamedTuple):
    value: float
    values: Floats  # (states,)
    visits: Floats  # (pairs,) expected and discounted
    wavering: Floats  # (pairs,) the variance of those, over the folds
    untried: Floats  # (states,) the visits on which it takes an action that was never tried there
    follows_logger: Flags  # (states,) it mixes actions as the log did, in shares that are known only by their counts
    presence: float = 1.0  # the mean weight of a visit: under 1 where the chosen pairs have few rows to spare
    upside: float = 0.0  # what choosing on all the rows, and not on four fifths, may add


class _Correction(NamedTuple):
    value: float  # the model's
    errors: float  # the weighted sum of TD errors
    endings: float  # the same, of the chance to end or be discounted away. It is 1 if the visits are right
    presence: float
    visits: Floats
    untried: Floats


def _correction(
    model: Model, chain: Chain, values: Floats, shares: Floats, rows: Tally, weight: int, offsets: Floats | float = 0.0
) -> _Correction:
    """`offsets` are what each pair is expected to earn beyond the chain's values."""
    evidence, in_states = model.evidence, chain.visits(model.evidence.start)
    visits, untried = shares * in_states[evidence.pair_state], evidence.shortfall(shares) * in_states
    by_row, counts = weight * visits / evidence.tries, evidence.by_pair(rows.counts)
    targets = evidence.by_pair(rows.counts * model.targets(values) + rows.deviations)
    errors = by_row @ (targets - counts * (values[evidence.pair_state] + offsets))
    errors += untried @ (model.unknown_value - values)
    last_steps = evidence.by_pair(rows.counts * (evidence.successor >= len(values)))
    endings = by_row @ ((1 - model.gamma) * counts + model.gamma * last_steps) + untried.sum()
    presence = (by_row @ counts + untried.sum()) / in_states.sum()
    return _Correction(
        float(evidence.start @ values + np.sum(visits * offsets)), float(errors), endings, presence, visits, untried
    )


def _combined(corrections: list[_Correction], values: Floats, follows_logger: Flags) -> Forecast:
    """Weights are normalised, as in weighted importance sampling, so that each episode ends just once."""
    value, errors, endings, presence, visits, untried = (np.mean(field, 0) for field in zip(*corrections))
    if endings == 0:  # no pair had a row to spare
        return Forecast(value, values, visits, 0 * visits, untried, follows_logger)
    factor, wavering = presence / endings, np.var([correction.visits for correction in corrections], 0)
    scaled = factor * visits, factor**2 * wavering, factor * untried
    return Forecast(value + errors / endings, values, *scaled, follows_logger, min(presence, 1))


def for_fixed(model: Model, pooling: Pooling, shares: Floats, follows_logger: Flags, guess: Floats) -> Forecast:
    """For a policy that owes nothing to the log's luck."""
    chain = Chain(model, shares, pooling.leak)
    values = chain.values(guess)
    return _combined([_correction(model, chain, values, shares, model.tally, 1)], values, follows_logger)


class CrossFitting:
    """The rows of a log, split into folds a few times over."""

    def __init__(self, model: Model, pooling: Pooling, values: Floats, rng: np.random.Generator) -> None:
        """`values` are those that were pooled."""
        self._model, self._pooling, self._values, evidence = model, pooling, values, model.evidence
        self._work = len(evidence.successor) + len(evidence.outcome) // 100
        self._splits = list(evidence.splits(int(np.clip(_SPLITTING_WORK // self._work, 1, _MOST_SPLITS)), rng))

    def for_cautious(self, pairs: Indices, worst: float) -> tuple[Forecast, Indices]:
        """For the fit's own policy. Also (folds, states), the pairs that each fold chose."""
        evidence, chosen = self._model.evidence, np.zeros((FOLDS * len(self._splits), len(pairs)), np.int32)

        def choose_again(rest: Model, fold: int) -> Floats:
            pooling = pool(rest, rest.moments(self._values), self._pooling.plausible)
            chosen[fold] = choose(rest, pooling, worst, self._values).pairs
            return evidence.shares_of(chosen[fold])

        return self.forecast(evidence.shares_of(pairs), choose_again, np.zeros(len(pairs), bool)), chosen

    def forecast(self, shares: Floats, choose_again: Callable[[Model, int], Floats], follows_logger: Flags) -> Forecast:
        """For the policy `shares`. `choose_again` gives what it would be in the model of the rows outside a fold."""
        model, pooling, evidence = self._model, self._pooling, self._model.evidence

        # Where noise is next to nothing, no rows flatter a pair, and a fold without it may have no way to the goal.
        is_decisive = pooling.own > _DECISIVE

        def corrected(fold: int) -> _Correction:
            held_out = evidence.held_out(self._splits[fold // FOLDS], fold % FOLDS)
            if (is_needed := is_decisive & (evidence.by_pair(held_out.counts) == evidence.tries)).any():
                held_out = Tally(*(sums * ~is_needed[evidence.outcome_pair] for sums in held_out))
            rest = Model(evidence, evidence.tally.without(held_out), model.unknown_value, model.solver.copy())
            # Values and visits come from all the rows. Without some, a thin state may seem to have no way out.
            chain = pooled_chain(model, pooling, again := choose_again(rest, fold))
            return _correction(model, chain, chain.values(self._values), again, held_out, FOLDS, pooling.offsets)

        folds = FOLDS * len(self._splits)
        slices = in_slices(lambda *ends: list(map(corrected, range(*ends))), folds, 2 * self._work, cores())
        corrections = [correction for some in slices for correction in some]
        # A fold that has lost its way, and goes round for ever, says nothing of the policy.
        longest = _LOST * np.median([correction.visits.sum() for correction in corrections])
        found = _combined([own for own in corrections if own.visits.sum() <= longest], self._values, follows_logger)
        in_states = evidence.by_state(found.visits) + found.untried
        upside = (in_states[evidence.pair_state] * shares - found.visits) @ pooling.means
        return found._replace(upside=max(float(upside), 0.0))
