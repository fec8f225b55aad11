"""What a search is told beyond the simulator: a base policy for its rollouts, and values for its leaves."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ..core.backup import pick
from ..core.chunks import Clock
from ..core.errors import InputError
from ..core.jit import call_python, inlined, part
from ..core.rng import Rng
from ..core.types import INDEX, NONE, Floats, Indices
from ..solvers.evaluation import choices
from .contract import Binding, TableBinding


@part
class Advice(NamedTuple):
    """Each piece comes from an array (on a table), from a Python function, or from neither."""

    first_pair: Indices
    policy_weights: Floats  # (pairs,)
    ask_policy: int
    leaf_values: Floats  # (states,)
    ask_value: int
    answer: Floats  # (1,)

    def choose(self, state: int, count: int, rng: Rng) -> int:
        if len(self.policy_weights):
            begin = self.first_pair[state]
            return pick(self.policy_weights, begin, begin + count, rng.random()) - np.int64(begin)  # type: ignore[return-value]
        at_random = np.int64(rng.below(count))
        choice = call_python(self.ask_policy, state, rng.below(2**31)) if self.ask_policy else NONE
        return at_random if choice == NONE else choice  # type: ignore[return-value]

    def has_values(self) -> bool:
        return len(self.leaf_values) > 0 or self.ask_value != 0

    def value(self, state: int) -> float:
        if self.ask_value:
            call_python(self.ask_value, state, 0)
            return float(self.answer[0])
        return float(self.leaf_values[state]) if len(self.leaf_values) else 0.0


class Search(NamedTuple):
    """What every planner's kernel works with."""

    simulator: Any
    advice: Advice
    discount: float
    rng: Rng
    clock: Clock


@inlined
def roll_out(search: Search, state: int, count: int, steps: int) -> float:
    """The return of up to `steps` steps under the base policy, from a state with `count` actions."""
    total, weight = 0.0, 1.0
    while count and steps and search.clock.tick():
        choice = search.advice.choose(state, count, search.rng)
        state, reward, count = search.simulator.step(state, choice, search.rng.random())
        total, weight, steps = total + weight * reward, weight * search.discount, steps - 1
    return total


def advise(binding: Binding, policy: Any, values: Any) -> tuple[Advice, list[Any]]:
    """The advice, and the Python functions that must live as long as it does."""
    advice = Advice(np.zeros(0, INDEX), np.zeros(0), 0, np.zeros(0), 0, np.zeros(1))
    mdp, alive = binding.mdp if isinstance(binding, TableBinding) else None, []
    policy = None if isinstance(policy, str) and policy == "random" else getattr(policy, "policy", policy)
    if policy is not None and mdp and not callable(policy):
        space = mdp.space
        if getattr(policy, "space", space).pairs != space.pairs:  # such as an agent's, on its learned model
            policy = {
                s: a for s, a in policy.items() if s in space.states and a in space.actions_of(space.states.index(s))
            }
        pairs, chances = choices(space, policy)
        weights = 1 / space.action_counts[space.pair_state]
        weights[np.isin(space.pair_state, space.pair_state[pairs])], weights[pairs] = 0.0, chances
        advice = advice._replace(first_pair=space.first_pair, policy_weights=weights)
    elif policy is not None:
        alive.append(_policy_asker(binding, _function(policy, "base policy")))
        advice = advice._replace(ask_policy=id(alive[-1]))

    if not isinstance(values, Mapping) and hasattr(values, "values") and hasattr(values, "q"):
        states = values.q.space.states
        values = values.values if mdp and states == mdp.states else dict(zip(states, values.values))
    if values is not None and mdp and not (callable(values) or isinstance(values, Mapping)):
        array = np.array(values, float)
        if array.shape != (len(mdp.states),) or np.isnan(array).any():
            raise InputError(f"leaf values must be {len(mdp.states):,} numbers, one for each state.")
        advice = advice._replace(leaf_values=array.clip(-1e200, 1e200))
    elif values is not None:
        alive.append(_value_asker(binding, _function(values, "leaf value"), advice.answer))
        advice = advice._replace(ask_value=id(alive[-1]))
    return advice, alive


def _function(given: Any, role: str) -> Callable[[Any], Any]:
    if not (callable(given) or isinstance(given, Mapping)):
        raise InputError(f"the {role} must be a function of the state or a dict, not a {type(given).__name__}.")

    def checked(state: Any) -> Any:
        try:
            return given(state) if callable(given) else given.get(state)
        except Exception as error:
            raise InputError(f"the {role} failed in state {state!r} with {type(error).__name__}: {error}.") from error

    return checked


def _policy_asker(binding: Binding, policy: Callable[[Any], Any]) -> Callable[[int, int], int]:
    def ask(number: int, luck: int) -> int:
        action, legal = policy(state := binding.label(number)), binding.actions(number)
        if isinstance(action, Mapping):
            running_sum = np.cumsum(list(action.values()))
            action = list(action)[np.searchsorted(running_sum, luck / 2**31 * running_sum[-1], "right")]
        if action is not None and action not in legal:
            raise InputError(f"the base policy chose {action!r} in state {state!r}, whose actions are {list(legal)}.")
        return NONE if action is None else legal.index(action)

    return ask


def _value_asker(binding: Binding, values: Callable[[Any], Any], answer: Floats) -> Callable[[int, int], int]:
    def ask(number: int, _: int) -> int:
        value = values(state := binding.label(number))
        if not isinstance(value, int | float | np.number) or value != value:
            raise InputError(f"the leaf value of state {state!r} is {value!r}, which is not a number.")
        answer[0] = min(max(float(value), -1e200), 1e200)
        return 0

    return ask
