"""How firm each choice is, and where more data would help."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..mdp.policy import best_by_state
from ..runtime.types import Floats, Indices
from .choosing import Chosen
from .evidence import Evidence
from .pooling import Pooling

_MOST_NEEDS = 20


class Need(NamedTuple):
    """A pair where more data would help, and the reward that doubt about it puts at stake."""

    state: Any
    action: Any
    tries: int
    at_stake: float


def _leads(evidence: Evidence, scores: Floats, pairs: Indices) -> Floats:
    """(states,) of the chosen pair over the best of the others. It is infinite where there are none."""
    others = scores.copy()
    others[pairs] = -np.inf
    return np.asarray(scores[pairs] - best_by_state(evidence.first_pair, others))


def margins(evidence: Evidence, chosen: Chosen) -> Floats:
    leads = _leads(evidence, chosen.scores, chosen.pairs)
    return np.where(np.isfinite(leads), leads.clip(0), np.nan)


def stability(evidence: Evidence, pooling: Pooling, pairs: Indices, count: int, rng: np.random.Generator) -> Floats:
    """(states,) the share of draws from the posterior in which the chosen action is the best."""
    if evidence.is_certain:
        return np.ones(len(pairs))
    draws = (pooling.means + pooling.errors * rng.standard_normal(len(pooling.means)) for _ in range(count))
    return np.asarray(sum(_leads(evidence, draw, pairs) >= 0 for draw in draws) / count)


def needs(evidence: Evidence, pooling: Pooling, pairs: Indices, visits: Floats) -> list[Need]:
    """A state's visits, times the expected gain from knowing one of its pairs exactly."""
    if evidence.is_certain:
        return []
    space, state, errors = evidence.space, evidence.pair_state, pooling.errors
    gaps = pooling.means[pairs][state] - pooling.means
    gaps[pairs] = _leads(evidence, pooling.means, pairs)
    with np.errstate(all="ignore"):
        distance = np.nan_to_num(np.abs(gaps) / errors, nan=40).clip(0, 40)
    grid = np.linspace(0, 8, 161)  # the normal's expected excess over each, which needs no import of SciPy
    excess = [math.exp(-z * z / 2) / math.sqrt(2 * math.pi) - z * math.erfc(z / math.sqrt(2)) / 2 for z in grid]
    stakes = evidence.by_state(visits)[state] * errors * np.interp(distance, grid, excess, right=0)
    top = np.argsort(-stakes, kind="stable")[:_MOST_NEEDS]
    top = top[stakes[top] > 1e-9 * evidence.scale]
    states, actions = space.states.take(space.pair_state[top]), space.actions.take(space.pair_action[top])
    return list(map(Need, states, actions, evidence.tries[top].astype(int).tolist(), stakes[top].tolist()))
