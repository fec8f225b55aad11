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
from .found_labels import FoundLabels
from .hashing import as_label
from .labels import Labels
from .marked_labels import is_marked
from .observations import saved_form
from .policy import Policy
from .roles import policy_of
from .sampling import draw
from .validation import ROUNDING

_NO_ANSWER, _AT_RANDOM = object(), object()
_STATES_KEPT = 2**16  # whose entries need not be looked up again


SAME_STATE = "If it was learned with state= (--bins or --state), pass the same."


class PolicyChooser:
    """A function gets the world's own observations. A dict has labels for its keys."""

    def __init__(self, policy: Any, world: Environment, otherwise: Any, rng: np.random.Generator) -> None:
        self._policy, self._world, self._rng = policy_of(without_schedule(policy)), world, rng
        self._ask = _asker(self._policy, world)
        self._ask_otherwise = None if otherwise is None else _asker(policy_of(without_schedule(otherwise)), world)
        self.is_a_dict = isinstance(self._policy, Mapping) and not isinstance(self._policy, Policy)
        self.unanswered = 0  # steps in a state that the policy has no entry for

    def __call__(self, observation: Any, actions: Sequence[Label]) -> Any:
        if (answer := self._ask(observation)) is _NO_ANSWER:
            self.unanswered += 1
            answer = self._fall_back(observation, actions)
        if answer is _AT_RANDOM:
            return actions[int(self._rng.random() * len(actions))]
        if type(answer) not in (int, str) and isinstance(answer, Mapping):
            answer = _drawn(answer, observation, self._rng)
        return _legal(answer, actions, observation, self._world)

    def _fall_back(self, observation: Any, actions: Sequence[Label]) -> Any:
        """A learned policy's own guess comes after `otherwise`, and gives way to an action mask."""
        if self._ask_otherwise and (answer := self._ask_otherwise(observation)) is not _NO_ANSWER:
            return answer
        if isinstance(self._policy, Policy) and self._policy.space.finding:
            return guess if (guess := self._policy[observation]) in actions else actions[0]
        if len(actions) == 1:
            return actions[0]
        raise InputError(
            f"the policy has no action for state {self._world.labeller(observation)!r:.200}. Pass otherwise=, such as "
            f"'random', for states that it leaves out. {SAME_STATE}"
        )


def _asker(policy: Any, world: Environment) -> Callable[[Any], Any]:
    if isinstance(policy, str):
        check_named(policy)
        return lambda observation: _AT_RANDOM
    if callable(policy):
        return functools.partial(_call, policy)
    if not isinstance(policy, Mapping):
        raise InputError(f"the states of {world.name} are not listed, so a policy is a dict, a function or 'random'.")
    states = policy.space.states if isinstance(policy, Policy) else Labels("state", list(policy))
    if isinstance(states, FoundLabels):
        labeller, entries = states.labeller, dict(policy.items())
        return lambda observation: (
            entries[label] if (label := labeller(observation)) in entries else policy.get(observation, _NO_ANSWER)
        )
    if any(map(is_marked, states[:1])) and not world.labeller.merges:
        raise InputError(f"the keys of the policy are labels, and not observations. {SAME_STATE}")

    @functools.lru_cache(_STATES_KEPT)
    def entry(label: Label) -> Any:
        position = states.locate([label])[0]
        return _NO_ANSWER if position == NONE else policy.get(states[position], _NO_ANSWER)

    label_of = as_label if isinstance(states, BinnedLabels) else world.labeller  # a fitted policy takes raw values
    return lambda observation: entry(label_of(observation))


def _call(policy: Callable[[Any], Any], observation: Any) -> Any:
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
