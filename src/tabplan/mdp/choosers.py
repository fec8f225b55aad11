"""A policy, in any of the forms that users give one in, as a choice at each step of an episode."""

import contextlib
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ..runtime.errors import InputError, cause, check_number
from ..runtime.types import NONE, Label
from .bins import BinnedLabels
from .choices import check_named, without_schedule
from .environment import Environment
from .found import saved_form
from .hashing import as_label
from .labels import Labels
from .playing import Chooser
from .policy import Policy
from .roles import policy_of
from .sampling import draw
from .validation import ROUNDING

_NO_ANSWER, _AT_RANDOM = object(), object()
_STATES_KEPT = 2**16  # whose entries need not be looked up again


def chooser(policy: Any, world: Environment, otherwise: Any, rng: np.random.Generator) -> Chooser:
    """A function gets the world's own observations. A dict has labels for its keys."""
    askers = [_asker(policy_of(without_schedule(each)), world) for each in (policy, otherwise) if each is not None]

    def choose(observation: Any, actions: Sequence[Label]) -> Any:
        for ask in askers:
            if (answer := ask(observation, actions, ask is askers[-1])) is not _NO_ANSWER:
                break
        else:
            if len(actions) > 1:
                label = world.labeller(observation)
                raise InputError(
                    f"the policy has no action for state {label!r:.200}. Pass otherwise=, such as 'random'."
                )
            return actions[0]
        if answer is _AT_RANDOM:
            return actions[int(rng.random() * len(actions))]
        if type(answer) not in (int, str) and isinstance(answer, Mapping):
            answer = _drawn(answer, observation, rng)
        return _legal(answer, actions, observation, world)

    return choose


def _asker(policy: Any, world: Environment) -> Callable[[Any, Sequence[Label], bool], Any]:
    if isinstance(policy, str):
        check_named(policy)
        return lambda *_: _AT_RANDOM
    if callable(policy):
        return functools.partial(_call, policy)
    if isinstance(policy, Policy) and policy.space.finding:
        return _learned_asker(policy)
    if not isinstance(policy, Mapping):
        raise InputError(f"the states of {world.name} are not listed, so a policy is a dict, a function or 'random'.")
    states = policy.space.states if isinstance(policy, Policy) else Labels("state", list(policy))

    @functools.lru_cache(_STATES_KEPT)
    def entry(label: Label) -> Any:
        position = states.locate([label])[0]
        return _NO_ANSWER if position == NONE else policy.get(states[position], _NO_ANSWER)

    is_binned = isinstance(states, BinnedLabels)  # as a fitted policy may be, which takes raw values
    return lambda observation, *_: entry((as_label if is_binned else world.labeller)(observation))


def _learned_asker(policy: Policy) -> Callable[[Any, Sequence[Label], bool], Any]:
    """Its own guess for a state that it never saw gives way to `otherwise`, and to an action mask."""
    assert policy.space.finding
    labeller, known = policy.space.finding.labeller, policy.to_dict()

    def ask(observation: Any, actions: Sequence[Label], is_last: bool) -> Any:
        if (answer := known.get(labeller(observation), _NO_ANSWER)) is not _NO_ANSWER and answer in actions:
            return answer
        if observation in policy:
            return policy[observation]
        if not is_last:
            return _NO_ANSWER
        return guess if (guess := policy[observation]) in actions else actions[0]

    return ask


def _call(policy: Callable[[Any], Any], observation: Any, *_: Any) -> Any:
    try:
        return policy(observation)
    except Exception as error:
        raise InputError(f"the policy failed in state {observation!r:.200}, with {cause(error)}") from error


def _drawn(chances: Mapping[Any, Any], observation: Any, rng: np.random.Generator) -> Any:
    weights = [check_number("a chance of the policy's", weight, 0) for weight in chances.values()]
    if abs(sum(weights) - 1) > ROUNDING:
        raise InputError(
            f"the policy's probabilities in state {observation!r:.200} add up to {sum(weights):.6g}, not 1."
        )
    return list(chances)[draw(weights, rng.random())]


def _legal(answer: Any, actions: Sequence[Label], observation: Any, world: Environment) -> Any:
    """The world's own object for the action. A file gives it as text, and a function may give an array."""
    answer = as_label(answer)
    with contextlib.suppress(ValueError):
        return actions[actions.index(answer)]
    if (position := Labels("action", actions).locate([saved_form(answer)])[0]) != NONE:
        return actions[position]
    for action in actions:
        if saved_form(action) == answer:
            return action
    if answer in world.actions:  # a mask has closed it, and the world may say what comes of that
        return answer
    raise InputError(
        f"the policy chose {answer!r} in state {observation!r:.200}, whose actions are {list(actions)!r:.200}."
    )
