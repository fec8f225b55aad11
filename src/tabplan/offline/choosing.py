"""A cautious policy: policy iteration on the pooled model, with each pair marked down by what is not known of it."""

from typing import NamedTuple

import numpy as np

from ..runtime.types import Flags, Floats, Indices
from .model import Chain, Model
from .pooling import Pooling

_CAUTION = 0.9  # standard errors of an action
_CAUTION_IN_STATES = 0.5  # standard errors of a state's level
_CAUTION_IN_LOOPS, _FEW_TRIES = 4.0, 5  # standard errors: there are many loops that could have been lucky
_MOST_ITERATIONS = 100
_PLAINLY_WORSE = 2.0  # standard errors


class Chosen(NamedTuple):
    pairs: Indices  # (states,)
    scores: Floats  # (pairs,) action values, after caution
    values: Floats  # (states,) in the pooled model, with no caution


def choose(model: Model, pooling: Pooling, worst: float, values: Floats, pairs: Indices | None = None) -> Chosen:
    """Start from `pairs`, or else from what is best under `values`. An unknown state is avoided as if worth `worst`."""
    evidence, state = model.evidence, model.evidence.pair_state
    penalties = _penalties(model, pooling) + model.gamma * (model.unknown_value - worst) * model.into_unknown

    def scored(backups: Floats) -> Floats:
        levels = evidence.by_state(pooling.pool * backups)[state]
        return np.asarray(levels + pooling.own * (backups - levels) - penalties)

    pairs = evidence.best(pooling.means - penalties - pooling.offsets) if pairs is None else pairs
    negligible, cautious = 0.01 * np.linalg.norm(pooling.errors[pairs]) + 1e-10 * evidence.scale, values
    for left in reversed(range(_MOST_ITERATIONS)):
        chain = pooled_chain(model, pooling, evidence.shares_of(pairs))
        scores = scored(model.backups(cautious := chain.values(cautious, (1 - pooling.leak) * penalties[pairs])))
        if (scores[better := evidence.best(scores)] - scores[pairs]).sum() <= negligible or not left:
            break
        pairs = better
    values = chain.values(values)
    if (mended := _without_plain_losses(model, pooling, pairs, values)) is not pairs:
        values = pooled_chain(model, pooling, evidence.shares_of(mended)).values(values)
    return Chosen(mended, scores, values)


def pooled_chain(model: Model, pooling: Pooling, shares: Floats) -> Chain:
    """Each pair does what its own rows did with the chance `own`, and otherwise what its state's did."""
    pooled = model.evidence.by_state(shares * (1 - pooling.own))[model.evidence.pair_state]
    return Chain(model, shares * pooling.own + pooled * pooling.pool, pooling.leak)


def _penalties(model: Model, pooling: Pooling) -> Floats:
    """These are relative to a state's safest pair and to the usual state, or they would favour ending early."""
    evidence, state, rows = model.evidence, model.evidence.pair_state, model.rows
    noise = np.sqrt(pooling.variances)
    penalties = _CAUTION * pooling.errors - pooling.offsets + 1e3 * noise.max() * (model.tries < 0.5)
    penalties += (1e-9 * noise + 1e-13 * evidence.scale)[state] * evidence.action_ranks
    errors = noise / np.sqrt(np.maximum(rows, 1))
    excess = np.maximum(errors - rows @ errors / rows.sum(), 0)
    return np.asarray(penalties + (_CAUTION_IN_STATES * excess - penalties[evidence.best(-penalties)])[state])


def _without_plain_losses(model: Model, pooling: Pooling, pairs: Indices, pooled: Floats) -> Indices:
    """Overrule the pooling wherever the policy's own rows show it to be worse than the logged behaviour.

    Pooling misses the one state in a thousand where actions differ. It also takes waiting for as good as acting, since
    one step of it costs little, though a policy that always waits earns nothing.
    """
    evidence, state, tries = model.evidence, model.evidence.pair_state, model.tries
    rows, no_leak, is_open = model.rows, np.zeros(len(pairs)), tries > 0.5
    for _ in range(_MOST_ITERATIONS):
        # The plain values count only where they are lower, since luck is what makes them higher.
        chain = Chain(model, evidence.shares_of(pairs), no_leak)
        values = np.minimum(chain.values(pooled, _for_leaning(model, pooling, chain, pairs)), pooled)
        backups = model.backups(values)
        gaps = backups - model.levels(backups)[state]
        never_ends, squares = _never_ends(model, pairs), evidence.by_state(tries * gaps**2)
        # The scatter within pairs costs more to find, and can only excuse a loss.
        if (-gaps[pairs] <= np.where(never_ends, 0, _PLAINLY_WORSE * np.sqrt(squares / rows / tries[pairs]))).all():
            break
        moments = model.moments(values)
        squares += evidence.by_state(model.scatter(moments, moments)).clip(0)
        errors = np.sqrt((squares / rows)[state] / tries)
        allowed = np.where(never_ends, 0, _PLAINLY_WORSE * errors[pairs])
        rounding = 1e-9 * (evidence.scale + np.abs(values))[state]
        loses = -gaps[pairs] > allowed + 100 * rounding[pairs]
        others = evidence.best(
            np.where(is_open & (gaps >= -rounding), gaps - errors - rounding * evidence.action_ranks, -np.inf)
        )
        if not (loses := loses & is_open[others] & (gaps >= -rounding)[others]).any():
            break
        is_open[pairs[loses]] = False
        pairs = np.where(loses, others, pairs)
    return pairs


def _for_leaning(model: Model, pooling: Pooling, chain: Chain, pairs: Indices) -> Floats | float:
    """(states,) a penalty on a thin pair that the policy would repeat far more often than it was tried."""
    tries, most = model.tries[pairs].clip(1), model.tries[model.evidence.best(model.tries)].clip(1)
    if not (is_thin := (tries <= _FEW_TRIES) & (most > tries)).any():
        return 0.0
    leans = is_thin & (chain.visits(model.evidence.start) > 3 * tries)
    return np.asarray(leans * _CAUTION_IN_LOOPS * np.sqrt(pooling.variances) * (tries**-0.5 - most**-0.5))


def _never_ends(model: Model, pairs: Indices) -> Flags | bool:
    """Where a policy goes round for ever with no discount, so that any loss is without limit."""
    evidence = model.evidence
    if evidence.mdp.gamma < 1 or not model.any_successor[-2]:
        return False
    return ~evidence.graph.reaching(evidence.graph.chosen(pairs))[evidence.acting]
