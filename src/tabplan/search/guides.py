"""From a planner's `policy` and `leaf`, in the forms that users give them, to the `Guidance` of a search."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..mdp.choices import choices
from ..mdp.policy import Policy
from ..mdp.problem import MDP
from ..mdp.roles import policy_of, state_values
from ..mdp.sampling import draw
from ..runtime.errors import InputError, cause
from ..runtime.kernels import index_checked
from ..runtime.types import INDEX, NONE, Floats
from ..simulators.contract import Binding, TableBinding
from .guidance import LARGEST_VALUE, Guidance


class Guides:
    """It must live as long as its guidance does, which holds its functions only by their addresses."""

    def __init__(self, binding: Binding, sign: float, policy: Any, leaf: Any) -> None:
        """`sign` is -1 where leaf values are costs."""
        policy, leaf, self._sign = index_checked(policy), index_checked(leaf), sign
        self._binding, self._mdp = binding, binding.mdp if isinstance(binding, TableBinding) else None
        self._guidance = Guidance(np.zeros(0, INDEX), np.zeros(0), 0, np.zeros(0), 0, np.zeros(1))
        self._given = policy, leaf
        if policy is not None and not (isinstance(policy, str) and policy == "random"):
            self._take_policy(policy_of(policy))
        if leaf is not None:
            self._take_leaf(leaf)

    def guidance(self) -> Any:
        """For a binding that has entered a state."""
        if not self._binding.has_compiled_step:
            return self._guidance
        from .compiled_guides import guided  # it imports Numba, which is slow

        return guided(self._binding, self._guidance, *self._given)

    def _take_policy(self, policy: Any) -> None:
        if self._mdp and not callable(policy):
            weights = _weights(self._mdp, policy)
            self._guidance = self._guidance._replace(first_pair=self._mdp.space.first_pair, policy_weights=weights)
        else:
            self._ask_policy = _policy_asker(self._binding, _function(policy, "base policy"))
            self._guidance = self._guidance._replace(ask_policy=id(self._ask_policy))

    def _take_leaf(self, leaf: Any) -> None:
        leaf = state_values(leaf, self._mdp.states if self._mdp else None)
        if self._mdp and not (callable(leaf) or isinstance(leaf, Mapping)):
            values = self._sign * np.array(leaf, float)
            if values.shape != (len(self._mdp.states),) or np.isnan(values).any():
                raise InputError(f"leaf values must be {len(self._mdp.states):,} numbers, one for each state.")
            self._guidance = self._guidance._replace(leaf_values=values.clip(-LARGEST_VALUE, LARGEST_VALUE))
        else:
            self._ask_value = _value_asker(
                self._binding, _function(leaf, "leaf value"), self._sign, self._guidance.answer
            )
            self._guidance = self._guidance._replace(ask_value=id(self._ask_value))


def _weights(mdp: MDP, policy: Any) -> Floats:
    """(pairs,) the chance of each. Where the policy has no action, all are alike."""
    space = mdp.space
    if isinstance(policy, Policy) and not policy.space.matches(space):  # such as an agent's, on its learned model
        policy = policy.within(space)
    pairs, chances = choices(space, policy)
    weights = 1 / space.action_counts[space.pair_state]
    weights[np.isin(space.pair_state, space.pair_state[pairs])], weights[pairs] = 0.0, chances
    return weights


def _function(given: Any, role: str) -> Callable[[Any], Any]:
    if not (callable(given) or isinstance(given, Mapping)):
        raise InputError(f"the {role} must be a function of the state or a dict, not a {type(given).__name__}.")
    function = given if callable(given) else given.get

    def checked(state: Any) -> Any:
        try:
            return function(state)
        except Exception as error:
            raise InputError(f"the {role} failed in state {state!r} with {cause(error)}.") from error

    return checked


def _policy_asker(binding: Binding, policy: Callable[[Any], Any]) -> Callable[[int, int], int]:
    def ask(number: int, uniform: int) -> int:
        action, legal = policy(state := binding.label(number)), binding.actions(number)
        if action in legal:
            return legal.index(action)
        if isinstance(action, Mapping):
            action = list(action)[draw(list(action.values()), uniform / 2**31)]
        if action is not None and action not in legal:
            raise InputError(f"the base policy chose {action!r} in state {state!r}, whose actions are {list(legal)}.")
        return NONE if action is None else legal.index(action)

    return ask


def _value_asker(
    binding: Binding, values: Callable[[Any], Any], sign: float, answer: Floats
) -> Callable[[int, int], int]:
    def ask(number: int, _: int) -> int:
        value = values(state := binding.label(number))
        if value is None:
            raise InputError(f"the leaf has no value for state {state!r}. Give a function that values every state.")
        if not isinstance(value, int | float | np.number) or value != value:
            raise InputError(f"the leaf value of state {state!r} is {value!r}, which is not a number.")
        answer[0] = min(max(sign * float(value), -LARGEST_VALUE), LARGEST_VALUE)
        return 0

    return ask
