"""A value for each state, in any of the forms that users give those in."""

import contextlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..runtime.errors import InputError, cause
from ..runtime.types import Floats
from .choices import by_its_index
from .costs import oriented
from .limits import LARGEST_REWARD
from .problem import MDP
from .roles import state_values
from .variables import VariableLabels


def given_values(name: str, given: Any, mdp: MDP) -> Floats:
    """(states + 1,) as the methods hold them. Where nothing can be done, the episode has ended, and the value is 0."""
    given, states, acts = (
        state_values(0.0 if given is None else given, mdp.states),
        mdp.states,
        mdp.space.action_counts > 0,
    )
    given = by_its_index(given, states)
    if isinstance(given, Mapping):
        given = _from_mapping(name, given, mdp)
    elif callable(given):
        given = [_called(name, given, state) if has_actions else 0 for state, has_actions in zip(states, acts)]
    values = np.zeros(0)
    with contextlib.suppress(TypeError, ValueError):
        values = np.array(given, float)
    if isinstance(states, VariableLabels) and values.shape == states.shape:
        values = values.ravel()
    if values.shape not in ((), (len(states),)):
        raise InputError(
            f"{name} must be a number, {len(states):,} numbers in the order of the states, a dict, a function of the "
            f"state, or a result, not {given!r:.100}."
        )
    values = np.where(acts, values, 0.0)
    if not (is_sound := np.abs(values) <= LARGEST_REWARD).all():
        bad = int(is_sound.argmin())
        raise InputError(f"{name} gives state {states[bad]!r} the value {values[bad]:g}. Values must be finite.")
    return np.append(oriented(mdp, values), 0.0)


def _from_mapping(name: str, given: Mapping[Any, Any], mdp: MDP) -> list[Any]:
    """States that it leaves out are worth 0."""
    values = [0] * len(mdp.states)
    try:
        for state, value in zip(mdp.states.indices(list(given)).tolist(), given.values()):
            values[state] = value
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    return values


def _called(name: str, function: Any, state: Any) -> float:
    try:
        return float(function(state))
    except Exception as error:
        raise InputError(f"{name} failed in state {state!r} with {cause(error)}.") from error
