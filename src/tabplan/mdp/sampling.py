"""A model that lists its outcomes, as a simulator that draws from them."""

import bisect
import dataclasses
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..runtime.types import Label
from .functions import ImplicitMDP, action_function, start_weights
from .labels import labelled
from .problem import MDP
from .simulator import Simulator
from .validation import adds_up, start_distribution, sum_fault

_PAIRS_KEPT = 2**14  # whose outcomes need not be listed and checked again


def draw(weights: Sequence[float], uniform: float) -> int:
    """The position that `uniform`, from 0 up to 1, falls on."""
    return _fallen_on(list(itertools.accumulate(weights)), uniform)


def sampling(model: ImplicitMDP) -> Simulator:
    """Its start is a function of the generator, where the model has several."""
    actions_of = action_function(model.actions)

    kept: dict[
        tuple[Label, Label], tuple[list[float], list[Any]]
    ] = {}  # not an lru_cache, which workers cannot be sent

    def listed(state: Label, action: Label) -> tuple[list[float], list[Any]]:
        outcomes = list(model.outcomes(state, action))
        chances = [outcome[0] for outcome in outcomes]
        if not adds_up(chances, 0, len(chances), total := float(sum(chances)), model.rescale):
            raise ValueError(f"its probabilities {sum_fault(total).removesuffix('.')}")
        if min(chances) < 0:
            raise ValueError(f"its probabilities are {chances}")
        if len(kept) == _PAIRS_KEPT:
            kept.clear()
        return kept.setdefault((state, action), (list(itertools.accumulate(chances)), outcomes))

    def step(state: Label, action: Label, rng: np.random.Generator) -> tuple[Any, float, bool]:
        running_sum, outcomes = kept.get((state, action)) or listed(state, action)
        _, after, reward, *ends = outcomes[_fallen_on(running_sum, rng.random())]
        return after, reward, any(ends) or not list(actions_of(after))

    weights = start_weights(model.start)
    starts = labelled("state", weights)
    running_sum = start_distribution(starts, weights).cumsum().tolist()
    start = starts[0] if len(starts) == 1 else lambda rng: starts[_fallen_on(running_sum, rng.random())]
    return Simulator(step, model.actions, model.gamma, start=start, minimize=model.minimize, name=model.name)


def sampling_table(mdp: MDP) -> Simulator:
    starts, running_sum = mdp.live_starts
    start = dict(zip(mdp.states.take(starts), (np.diff(running_sum) / running_sum[-1]).tolist()))

    known: dict[Label, list[Label]] = {}

    def actions_of(state: Label) -> list[Label]:
        return known.get(state) or known.setdefault(state, mdp.space.actions_of(mdp.states.index(state)))

    model = ImplicitMDP(start, actions_of, mdp.outcomes, mdp.gamma, name=mdp.name, minimize=mdp.minimize)
    return dataclasses.replace(sampling(model), max_episode_steps=mdp.max_episode_steps)


def _fallen_on(running_sum: Sequence[float], uniform: float) -> int:
    return bisect.bisect_right(running_sum, uniform * running_sum[-1])
