"""Reading a policy in any of the forms that users give one in."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..runtime.errors import InputError, check_number
from ..runtime.types import NONE, ArrayLike, Floats, Indices
from .labels import Labels
from .policy import Policy
from .roles import HasSchedule, policy_of
from .space import Space
from .validation import ROUNDING
from .variables import VariableLabels


def choices(space: Space, policy: Any) -> tuple[Indices, Floats]:
    """The pairs that a policy may take, and the probability of each."""
    pairs, weights = _given_choices(space, policy)
    if space.rewarded_terminals is None:
        return pairs, weights
    own, paying = space.decides[space.pair_state[pairs]], space.first_pair[:-1][space.rewarded_terminals]
    return np.append(pairs[own], paying), np.append(weights[own], np.ones(len(paying)))


def without_schedule(policy: Any) -> Any:
    if isinstance(policy, HasSchedule) and policy.schedule is not None:
        raise InputError("with a horizon, the best action changes from step to step. Pass policy, or policy_at(step).")
    return policy


def check_named(policy: str) -> None:
    if policy not in ("random", "uniform"):
        raise InputError(f"the only policy with a name is 'random', not {policy!r}. A file needs its suffix.")


def by_its_index(given: Any, states: Labels) -> Any:
    """A pandas column as a dict, unless its index only counts its rows. Anything else stays as it is."""
    if not isinstance(given, ArrayLike) or not {"to_dict", "index"} <= set(dir(given)):
        return given
    counts_rows = type(given.index).__name__ == "RangeIndex" and list(given.index) == list(range(len(states)))  # type: ignore[attr-defined]
    is_a_count = isinstance(states, VariableLabels) and states.variables == [range(len(states))]
    return given if counts_rows and not is_a_count else given.to_dict()  # type: ignore[attr-defined]


def _given_choices(space: Space, policy: Any) -> tuple[Indices, Floats]:
    policy = by_its_index(policy_of(without_schedule(policy)), space.states)
    if isinstance(policy, Policy) and policy.space.matches(space):
        pairs = policy.pairs[policy.pairs != NONE]
        return pairs, np.ones(len(pairs))
    if isinstance(policy, str):
        check_named(policy)
        return np.arange(space.pairs), 1 / space.action_counts[space.pair_state]
    if isinstance(policy, Policy) and policy.space.finding:  # it has an answer for every state
        policy = policy.__getitem__
    if callable(policy):
        policy = {state: policy(state) for state in itertools.compress(space.states, space.decides)}
    pairs, weights = _from_mapping(space, policy) if isinstance(policy, Mapping) else _from_array(space, policy)
    if not (weights >= 0).all():
        bad = int(np.argmin(weights >= 0))
        raise InputError(f"the policy gives {space.describe(pairs[bad])} a probability of {weights[bad]:g}.")
    state = space.pair_state[pairs]
    totals = np.bincount(state, weights)[state]
    if (wrong := np.abs(totals - 1) > ROUNDING).any():
        bad = int(wrong.argmax())
        label = space.states[state[bad]]
        raise InputError(f"the policy's probabilities in state {label!r} add up to {totals[bad]:.6g}, not 1.")
    return pairs[weights > 0], (weights / totals)[weights > 0]


def _from_mapping(space: Space, policy: Mapping[Any, Any]) -> tuple[Indices, Floats]:
    states, actions = space.states.indices(list(policy)), list(policy.values())
    acts = space.decides[states]
    states, actions = states[acts], list(itertools.compress(actions, acts))
    weights = [1.0] * len(actions)
    if any(issubclass(kind, Mapping) for kind in set(map(type, actions))):
        mixed = [choice if isinstance(choice, Mapping) else {choice: 1.0} for choice in actions]
        states, actions = np.repeat(states, list(map(len, mixed))), list(itertools.chain(*mixed))
        weights = [weight for choice in mixed for weight in choice.values()]
        for place in (place for place, weight in enumerate(weights) if type(weight) is not float):
            check_number(f"a chance in {space.states[states[place]]!r}", weights[place])
    if ((positions := space.actions.locate(actions)) == NONE).any():
        raise space.lacking(states[positions.argmin()], actions[positions.argmin()])
    return space.pairs_at(states, positions), np.array(weights, float)


def regular(given: Any) -> Indices:
    """As an array, which is empty if `given` is ragged, so that the caller's check of its shape refuses it."""
    try:
        return np.asarray(given)
    except ValueError:
        return np.zeros((0, 0, 0))


def _from_array(space: Space, policy: Any) -> tuple[Indices, Floats]:
    array, shape = regular(policy), (len(space.states), len(space.actions))
    if array.shape == shape and array.dtype.kind in "fiub":
        pairs = np.flatnonzero(space.decides[space.pair_state])
        return pairs, array[space.pair_state[pairs], space.pair_action[pairs]].astype(float)
    if array.shape != shape[:1] or array.dtype.kind not in "iu":
        raise InputError(
            f"a policy is a dict, a function, 'random', {shape[0]:,} action indices, or probabilities of shape {shape}."
        )
    pairs = np.flatnonzero(space.pair_action == array[space.pair_state])
    if (lacking := (np.bincount(space.pair_state[pairs], minlength=shape[0]) == 0) & space.decides).any():
        state = int(lacking.argmax())
        raise InputError(f"state {space.states[state]!r} has no action of index {array[state]}.")
    return pairs, np.ones(len(pairs))


def as_mapping(space: Space, policy: Any) -> Any:
    """A policy that is an array, by labels. Any other stays as it is."""
    policy = by_its_index(policy, space.states)
    if not isinstance(policy, list | tuple | ArrayLike) or isinstance(policy, Mapping) or space.finding:
        return policy
    chances: dict[Any, dict[Any, float]] = {}
    for pair, weight in zip(*(column.tolist() for column in choices(space, policy))):
        chances.setdefault(space.states[space.pair_state[pair]], {})[space.actions[space.pair_action[pair]]] = weight
    return chances
