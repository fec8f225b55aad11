"""From a planner's `policy`, `leaf` and `prior`, in the forms that users give them, to the `Guidance` of a search."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ..mdp.choices import choices, regular
from ..mdp.policy import Policy
from ..mdp.problem import MDP
from ..mdp.roles import policy_of, state_values
from ..mdp.sampling import draw
from ..runtime.errors import InputError, cause
from ..runtime.kernels import index_checked
from ..runtime.marks import is_compiled
from ..runtime.types import INDEX, NONE, Floats
from ..simulators.contract import Binding, GameBinding, TableBinding
from ..simulators.players import reward_reader
from .guidance import LARGEST_VALUE, DecisiveGuidance, Guidance, Prior
from .planner import Advice

_EVEN_PRIOR = 0.05  # the share of a prior that is spread evenly, so that a search can overrule bad advice


class Guides:
    """It must live as long as its guidance does, which holds its functions only by their addresses."""

    def __init__(self, binding: Binding, sign: float, advice: Advice) -> None:
        """`sign` is -1 where leaf values are costs."""
        policy, leaf, self._sign = index_checked(advice.policy), index_checked(advice.leaf), sign
        self._binding, self._mdp = binding, binding.mdp if isinstance(binding, TableBinding) else None
        self._guidance = Guidance(np.zeros(0, INDEX), np.zeros(0), 0, np.zeros(0), 0, np.zeros(1))
        self._given = policy, leaf
        self._is_decisive = isinstance(policy, str) and policy == "decisive" and isinstance(binding, GameBinding)
        answer = np.zeros(1)
        self._ask_prior = advice.prior and _prior_asker(binding, _function(advice.prior, "prior"), answer)
        self.prior = Prior(id(self._ask_prior), answer)
        if policy is not None and not (isinstance(policy, str) and policy in ("random", "decisive")):
            self._take_policy(policy_of(policy))
        if leaf is not None:
            self._take_leaf(leaf)

    def guidance(self) -> Any:
        """For a binding that has entered a state."""
        if self._is_decisive:
            return DecisiveGuidance(self._binding.compiled.rules, self._guidance)
        if not self._binding.has_compiled_step:
            return self._guidance
        from .compiled_guides import guided  # it imports Numba, which is slow

        return guided(self._binding, self._guidance, *self._given)

    def calls_python(self, guidance: Any) -> bool:
        is_asked = guidance is self._guidance or self._is_decisive
        asked = [guide for guide in self._given if not isinstance(guide, str) and (is_asked or not is_compiled(guide))]
        return bool(self._ask_prior) or any(map(callable, asked))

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
    read, players = reward_reader(binding.players, sign, np.inf), binding.players.number()

    def ask(number: int, _: int) -> int:
        value = values(state := binding.label(number))
        if value is None:
            raise InputError(f"the leaf has no value for state {state!r}. Give a function that values every state.")
        if isinstance(value, int | float | np.number) and value == value and players <= 2:
            answer[0] = sign * min(max(float(value), -LARGEST_VALUE), LARGEST_VALUE)
        elif players > 1 and (each := _numbers(value)).shape == (players,) and not np.isnan(each).any():
            answer[0] = read(each.clip(-LARGEST_VALUE, LARGEST_VALUE))
        else:
            wanted = "a number" + (f" for each of the {players} players" if players > 2 else "")
            raise InputError(f"the leaf value of state {state!r} is {value!r}, which is not {wanted}.")
        return 0

    return ask


def _numbers(given: Any) -> Floats:
    """NaN where they are not numbers."""
    array = regular(given)
    return array.astype(float) if array.dtype.kind in "biuf" else np.full(1, np.nan)


def _prior_asker(binding: Binding, prior: Callable[[Any], Any], answer: Floats) -> Callable[[int, int], int]:
    chances: list[float] = []

    def ask(number: int, choice: int) -> int:
        if choice == 0:
            state = binding.label(number)
            chances[:] = _chances(prior(state), state, list(binding.actions(number)), binding.all_actions()).tolist()
        answer[0] = chances[choice]
        return 0

    return ask


def _chances(given: Any, state: Any, legal: list[Any], every: Sequence[Any]) -> Floats:
    """From a dict by action, a weight for each legal action, or one for each of all, as a network gives them."""
    weights = _numbers([given.get(action, 0) for action in legal] if isinstance(given, Mapping) else given)
    weights = weights[0] if weights.ndim == 2 and len(weights) == 1 else weights  # a batch of one
    if weights.ndim == 1 and len(weights) != len(legal):
        if len(weights) == len(every):
            weights = weights[[every.index(action) for action in legal]]
        elif not len(every) and all(action in range(len(weights)) for action in legal):
            weights = weights[np.array(legal, int)]
    if weights.shape != (len(legal),) or not ((weights >= 0) & (weights < np.inf)).all():
        raise InputError(
            f"the prior of state {state!r:.200} is {given!r:.200}. It must give a weight of 0 or more to each of the "
            f"actions {legal!r:.200}: in that order, by their numbers, or in a dict."
        )
    shares: Floats = weights / weights.sum() if weights.any() else np.full(len(legal), 1 / len(legal))
    return (1 - _EVEN_PRIOR) * shares + _EVEN_PRIOR / len(legal)
