"""What a policy will really earn: a doubly robust estimate, cross-fitted if the policy was chosen on the log.

A model gives the policy's values and its visits to each pair. Rows then correct it: their TD errors are summed, each
weighted by its pair's visits over its tries. The estimate is right if either the values or the visits are.

The rows that made an action look best also flatter it, which is maximisation bias. So the policy is chosen again on
four fifths of the rows, and corrected by the other fifth, for each fifth in turn.
"""

from typing import NamedTuple

import numpy as np

from ..runtime.threads import cores, in_slices
from ..runtime.types import Flags, Floats, Indices
from .choosing import Chosen, choose, pooled_chain
from .evidence import FOLDS, Tally
from .model import Chain, Model
from .pooling import Pooling, pool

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


def _correction(model: Model, chain: Chain, values: Floats, shares: Floats, rows: Tally, weight: int) -> _Correction:
    evidence, in_states = model.evidence, chain.visits(model.evidence.start)
    visits, untried = shares * in_states[evidence.pair_state], evidence.shortfall(shares) * in_states
    by_row = (weight * visits / evidence.tries)[evidence.outcome_pair]
    by_outcome = by_row * rows.counts
    errors = by_outcome @ (model.targets(values) - values[evidence.pair_state][evidence.outcome_pair])
    errors += by_row @ rows.deviations + untried @ (model.gamma * model.unknown_value - values)
    endings = by_outcome @ np.where(evidence.successor < len(values), 1 - model.gamma, 1) + untried.sum()
    presence = (by_outcome.sum() + untried.sum()) / in_states.sum()
    return _Correction(evidence.start @ values, errors, endings, presence, visits, untried)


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


def for_chosen(
    model: Model, pooling: Pooling, chosen: Chosen, worst: float, rng: np.random.Generator
) -> tuple[Forecast, Indices]:
    """For the cautious policy. Also (2, folds, states): the pairs that each fold chose, and those that looked best."""
    evidence = model.evidence
    work = len(evidence.successor) + len(evidence.outcome) // 100
    splits = list(evidence.splits(int(np.clip(_SPLITTING_WORK // work, 1, _MOST_SPLITS)), rng))

    def fold(number: int) -> tuple[_Correction, Indices, Indices]:
        held_out = evidence.held_out(splits[number // FOLDS], number % FOLDS)
        rest = Model(evidence, evidence.tally.without(held_out), model.unknown_value, model.solver.copy())
        moments = rest.moments(chosen.values)
        pairs = choose(rest, pool(rest, moments, pooling.plausible), worst, chosen.values).pairs
        # Values and visits come from all the rows. Without some, a thin state may seem to have no way out.
        chain = pooled_chain(model, pooling, shares := evidence.shares_of(pairs))
        found = _correction(model, chain, chain.values(chosen.values), shares, held_out, FOLDS)
        return found, pairs, evidence.greedy(moments.means)

    slices = in_slices(lambda *ends: [*map(fold, range(*ends))], FOLDS * len(splits), 2 * work, cores())
    corrections, cautious, greedy = zip(*(found for some in slices for found in some))
    forecast = _combined(list(corrections), chosen.values, np.zeros(len(chosen.pairs), bool))
    upside = forecast.visits @ (pooling.means[chosen.pairs][evidence.pair_state] - pooling.means)
    return forecast._replace(upside=max(float(upside), 0.0)), np.array([cautious, greedy], np.int32)
