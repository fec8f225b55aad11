"""What `state=` does to a problem: it says which observations count as one state."""

import itertools
import math
from typing import Any

import numpy as np

from ..mdp.bins import Bins, Cuts
from ..mdp.choosers import PolicyChooser
from ..mdp.environment import Environment
from ..mdp.observations import BinLabeller, FunctionLabeller, Labeller, is_number, quantities
from ..mdp.playing import own_copy, transitions
from ..mdp.problem import Problem
from ..mdp.space import Space
from ..runtime.errors import InputError

LEARNING_OPTIONS = ("state", "listed", "max_states")
"""Those of `load` that say what the states of a problem are."""

_TRIAL_STEPS, _TRIAL_CUT = 5_000, 1_000
_TAIL = 0.005  # the share of a trial's numbers, on each side, that its range leaves out
_NO_BOUND = 1e30  # environments write the largest float32 for one that they lack


def labelled_by(problem: Problem, state: Any) -> Space:
    """The space of a problem whose states are found on the way, and are told apart by `state`."""
    labeller = state if isinstance(state, Labeller) else _labeller(problem, state)
    actions = problem.space.finding and problem.space.finding.actions_of
    return Space.unexplored(actions or problem.actions, labeller)


def _labeller(problem: Problem, state: Any) -> Labeller:
    if callable(state) and state is not Bins:
        return FunctionLabeller(state)
    if not isinstance(state, Bins):
        raise InputError(f"state must be a function of the observation, or tp.Bins(10), not {state!r:.80}.")
    if not isinstance(problem, Environment):
        return BinLabeller(repr(state), _given_cuts(state))
    declared = problem.stepper.bounds()
    seen = [] if declared else _trial(problem)
    bounds = declared or [(-math.inf, math.inf) if is_number(first) else None for first in seen[0]]
    cuts = []
    for place, (wanted, own) in enumerate(zip(state.for_each(len(bounds)), bounds)):
        if own is None or not isinstance(wanted, int):  # what is discrete is cut only at edges of its own
            cuts.append(wanted if isinstance(wanted, Cuts) and (own or state.has_a_list or len(bounds) == 1) else None)
            continue
        low, high = own
        if max(-low, high) >= _NO_BOUND:
            seen = seen or _trial(problem)
            least, most = _usual_range([values[place] for values in seen])
            low, high = low if low > -_NO_BOUND else least, high if high < _NO_BOUND else most
        cuts.append(Cuts.evenly(wanted, low, high))
    if not any(cuts):
        raise InputError(f"{problem.name} has nothing for {state!r} to cut. Leave state= out, or give a function.")
    return BinLabeller(repr(state), cuts)


def _given_cuts(bins: Bins) -> list[Cuts | None]:
    entries = bins.for_each(bins.quantities)
    if any(isinstance(entry, int) for entry in entries):
        raise InputError(
            f"{bins!r} needs a problem, for the range of each number. Give one, or give a list of edges for each, as "
            "in Bins([[-1, 0, 1], [10, 20]])."
        )
    return [entry if isinstance(entry, Cuts) else None for entry in entries]


def _trial(problem: Environment) -> list[list[Any]]:
    """What a copy shows under random actions. The seed is fixed, so that every run has the same bins."""
    at_random, seen = PolicyChooser("random", problem, None, np.random.default_rng(0)), list[list[Any]]()
    for step in itertools.islice(transitions(own_copy(problem), at_random, 0, _TRIAL_CUT, quantities), _TRIAL_STEPS):
        seen.append(step.observation)
        if len(seen[-1]) != len(seen[0]):
            raise InputError(
                f"{problem.name} gave {seen[0]} and then {seen[-1]}. Bins needs as many numbers each time."
            )
    return seen


def _usual_range(values: list[Any]) -> tuple[float, float]:
    numbers = np.array([value for value in values if is_number(value) and math.isfinite(value)] or [0.0], float)
    low, high = np.quantile(numbers, [_TAIL, 1 - _TAIL]).tolist()
    low, high = (low, high) if low < high else (numbers.min().item(), numbers.max().item())
    return (low, high) if low < high else (low - 1, high + 1)


def bin_notes(labeller: Labeller) -> tuple[str, ...]:
    if not isinstance(labeller, BinLabeller):
        return ()
    spans = [f"{cuts.edges[0]:g} to {cuts.edges[-1]:g}" for cuts in labeller.cuts if cuts and cuts.edges]
    return (f"The edges of the bins run from {', from '.join(spans[:8])}{', ...' * (len(spans) > 8)}.",) * bool(spans)
