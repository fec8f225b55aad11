"""A simulator that Python steps."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..mdp.costs import oriented
from ..mdp.functions import action_function
from ..mdp.limits import LARGEST_REWARD, check_ending
from ..mdp.simulator import Simulator, actions_failure, dead_end, step_failure
from ..runtime.errors import InputError, unhashable
from ..runtime.kernels import index_checked
from ..runtime.marks import part
from ..runtime.primitives import call_python
from ..runtime.rng import Rng, open_generator, reseed_generator
from ..runtime.types import NONE, Floats, Indices, Label
from .contract import Binding, Sampled

LATEST = 0
"""The number of the state that the latest step led to."""


@part
class PythonSimulator(NamedTuple):
    on_step: int
    on_keep: int
    reward: Floats  # (1,)
    generator_state: Indices
    deterministic: bool

    branches, branch = Sampled.branches, Sampled.branch  # type: ignore[misc]

    def step(self, state: int, choice: int, uniform: float) -> tuple[int, float, int]:
        choices = call_python(self.on_step, state, choice)
        return LATEST, self.reward[0], choices

    def keep(self, state: int, add: bool) -> int:
        return call_python(self.on_keep, state, add)

    def reseed(self, rng: Rng) -> None:
        reseed_generator(self.generator_state, rng)


class PythonBinding(Binding):
    steps_between_clock_checks = 8

    def __init__(self, simulator: Simulator, capacity: int) -> None:
        self.start, self._capacity = simulator.start, capacity
        self.discount = simulator.discount
        self._actions_of = action_function(index_checked(simulator.actions))
        self._states: list[Any] = [None]
        self._legal: list[Sequence[Label]] = [()]
        self._numbers: dict[Label, int] = {}
        self.generator, generator_state = open_generator()
        reward = np.zeros(1)
        self._callbacks = self._stepper(simulator.step, reward.data, oriented(simulator, 1.0)), self._keeper()
        on_step, on_keep = map(id, self._callbacks)
        self.compiled = PythonSimulator(on_step, on_keep, reward, generator_state, bool(simulator.deterministic))

    def _stepper(self, step: Any, reward_out: Any, sign: float) -> Any:
        # A closure over locals: this runs for every step of every rollout.
        states, legal, actions_of, generator = self._states, self._legal, self._actions_of, self.generator

        def on_step(number: int, choice: int) -> int:
            state, action, result = states[number], legal[number][choice], None
            try:
                result = after, reward, terminated = step(state, action, generator)
                reward_out[0] = sign * reward
                if not -LARGEST_REWARD <= reward <= LARGEST_REWARD:
                    raise ValueError("the reward is not finite")
                if terminated:
                    check_ending(reward, terminated)
                    return 0
                if number:  # rollouts need no hash, and the rest is kept at once
                    hash(after)
            except Exception as error:
                raise step_failure(error, state, action, result) from error
            try:
                actions = actions_of(after)
                states[LATEST], legal[LATEST] = after, actions if isinstance(actions, (list, tuple)) else list(actions)
            except Exception as error:
                raise actions_failure(after, error) from error
            if not legal[LATEST]:
                raise InputError(f"action {action!r} in state {state!r} leads to {dead_end(after)}")
            return len(legal[LATEST])

        return on_step

    def _keeper(self) -> Any:
        states, legal, numbers, capacity = self._states, self._legal, self._numbers, self._capacity

        def on_keep(number: int, add: int) -> int:
            try:
                known = numbers.get(state := states[number], NONE)
            except TypeError:
                raise unhashable("state", state) from None
            if known == NONE and add and len(states) <= capacity:
                known = numbers[state] = len(states)
                states.append(state)
                legal.append(tuple(legal[number]))
            return known

        return on_keep

    def enter(self, state: Label) -> int:
        try:
            self._states[LATEST], self._legal[LATEST] = state, list(self._actions_of(state))
        except Exception as error:
            raise actions_failure(state, error) from error
        return int(self._callbacks[1](LATEST, True))

    def label(self, state: int) -> Any:
        return self._states[state]

    def actions(self, state: int) -> Sequence[Label]:
        return self._legal[state]

    @contextlib.contextmanager
    def searching(self, root: int) -> Iterator[None]:
        """An object that hashes by identity can be changed in place, which would make nonsense of the search."""
        state = self._states[root]
        fields = vars(state) if "__dict__" in dir(state) else {}
        before = {name: repr(value) for name, value in fields.items() if not name.startswith("_")}
        yield
        changed = [name for name in before if repr(fields.get(name)) != before[name]]
        if changed and self._states[LATEST] is state:
            raise InputError(f"the step changed the {changed[0]} of its state in place. It must return a new state.")

    def forget(self) -> None:
        del self._states[1:], self._legal[1:]
        self._numbers.clear()
