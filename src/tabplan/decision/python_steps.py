"""Simulators that Python steps: a plain function, a model given as functions, and copies of an environment."""

import ctypes
import io
import pickle
import random
import types
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..core.environment import Environment
from ..core.errors import InputError
from ..core.functions import ImplicitMDP, action_function
from ..core.jit import call_python, inlined, part
from ..core.rng import Rng
from ..core.rows import ROUNDING
from ..core.simulator import Simulator
from ..core.types import NONE, Floats, Indices, Label
from .contract import Binding, Sampled, failure

LATEST = 0
"""The number of the state that the latest step led to."""


def open_generator() -> tuple[np.random.Generator, Indices]:
    """A NumPy generator, and a view of its state through which compiled code can reseed it."""
    bits = np.random.SFC64(0)
    words = (ctypes.c_uint64 * 5).from_address(bits.ctypes.state_address)
    words.owner = bits  # type: ignore[attr-defined]
    return np.random.Generator(bits), np.ctypeslib.as_array(words)


@inlined
def reseed_generator(words: Indices, rng: Rng) -> None:
    words[0], words[1], words[2] = rng.bits(), rng.bits(), rng.bits()
    words[3], words[4] = 1, 0  # its counter, and its flag for a spare half word


@part
class PythonSimulator(NamedTuple):
    on_step: int
    on_keep: int
    reward: Floats  # (1,)
    generator_state: Indices
    deterministic: bool

    branches, branch = Sampled.branches, Sampled.branch  # type: ignore[misc]

    def step(self, state: int, choice: int, luck: float) -> tuple[int, float, int]:
        choices = call_python(self.on_step, state, choice)
        return LATEST, self.reward[0], choices

    def keep(self, state: int, add: bool) -> int:
        return call_python(self.on_keep, state, add)

    def reseed(self, rng: Rng) -> None:
        reseed_generator(self.generator_state, rng)


class PythonBinding(Binding):
    steps_between_looks = 8

    def __init__(self, simulator: Simulator, capacity: int) -> None:
        self.start, self._capacity = simulator.start, capacity
        self.discount = float(simulator.gamma) * (-1 if simulator.players == 2 else 1)
        self._actions_of = action_function(simulator.actions)
        self._states: list[Any] = [None]
        self._legal: list[Sequence[Label]] = [()]
        self._numbers: dict[Label, int] = {}
        self.generator, generator_state = open_generator()
        reward = np.zeros(1)
        self._callbacks = self._stepper(simulator.step, reward.data), self._keeper()
        on_step, on_keep = map(id, self._callbacks)
        self.compiled = PythonSimulator(on_step, on_keep, reward, generator_state, bool(simulator.deterministic))

    def _stepper(self, step: Any, reward_out: Any) -> Any:
        # A closure over locals: this runs for every step of every rollout.
        states, legal, actions_of, generator = self._states, self._legal, self._actions_of, self.generator

        def on_step(number: int, choice: int) -> int:
            state, action, result = states[number], legal[number][choice], None
            try:
                result = after, reward, terminated = step(state, action, generator)
                reward_out[0] = reward
                if not -1e100 <= reward <= 1e100:
                    raise ValueError("the reward is not finite")
                if terminated:
                    return 0
                if number:  # rollouts need no hash, and the rest is kept at once
                    hash(after)
            except Exception as error:
                raise failure(error, state, action, result) from error
            try:
                actions = actions_of(after)
                states[LATEST], legal[LATEST] = after, actions if isinstance(actions, (list, tuple)) else list(actions)
            except Exception as error:
                raise _no_actions(after, error) from error
            if not legal[LATEST]:
                raise InputError(
                    f"action {action!r} in state {state!r} leads to state {after!r}, which has no legal action, "
                    "and does not end the episode."
                )
            return len(legal[LATEST])

        return on_step

    def _keeper(self) -> Any:
        states, legal, numbers, capacity = self._states, self._legal, self._numbers, self._capacity

        def on_keep(number: int, add: int) -> int:
            try:
                known = numbers.get(state := states[number], NONE)
            except TypeError:
                raise InputError(f"the state {state!r} cannot be hashed. Use a tuple for a list.") from None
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
            raise _no_actions(state, error) from error
        return int(self._callbacks[1](LATEST, True))

    def label(self, state: int) -> Any:
        return self._states[state]

    def actions(self, state: int) -> Sequence[Label]:
        return self._legal[state]

    def forget(self) -> None:
        del self._states[1:], self._legal[1:]
        self._numbers.clear()


def _no_actions(state: Label, error: Exception) -> InputError:
    return InputError(f"listing the actions of state {state!r} failed with {type(error).__name__}: {error}.")


def sampling(model: ImplicitMDP) -> Simulator:
    """A simulator that draws from a model's outcomes."""
    actions_of = action_function(model.actions)

    def step(state: Label, action: Label, rng: np.random.Generator) -> tuple[Any, float, bool]:
        outcomes = list(model.outcomes(state, action))
        chances = [outcome[0] for outcome in outcomes]
        if not (abs(sum(chances) - 1) <= ROUNDING and min(chances) >= 0):
            raise ValueError(f"its probabilities are {chances}")
        _, after, reward, *ends = outcomes[np.searchsorted(np.cumsum(chances), rng.random() * sum(chances), "right")]
        return after, reward, any(ends) or not list(actions_of(after))

    start = max(model.start, key=model.start.__getitem__) if isinstance(model.start, Mapping) else model.start
    return Simulator(step, model.actions, model.gamma, start=start)


class _Situation:
    """A copy of an environment, which is told from others by its observation alone."""

    def __init__(self, observation: Label, mask: Any, stepper: Any = None, frozen: bytes = b"") -> None:
        self.observation, self.mask, self.stepper, self.frozen = observation, mask, stepper, frozen

    def __hash__(self) -> int:
        return hash(self.observation)

    def __eq__(self, other: Any) -> bool:
        return bool(self.observation == other.observation)

    def __repr__(self) -> str:
        return repr(self.observation)


class EnvironmentBinding(PythonBinding):
    """Steps copies, in which every random generator is replaced by ours. A copied one would show the real future."""

    action_mask: Any = None  # of the real environment, as it stands

    def __init__(self, environment: Environment, capacity: int) -> None:
        self._environment, self._stepper_of_real = environment, environment.stepper
        self._shared: dict[int, Any] = {}
        super().__init__(Simulator(self._step, self._open_actions, environment.gamma), capacity)
        bits = self.generator.bit_generator
        self._stand_ins = {np.random.Generator: self.generator, np.random.RandomState: np.random.RandomState(bits)}
        self._python_generator = random.Random()

    def enter(self, state: Label) -> int:
        """The search starts from the real environment as it stands, which `state` must be the observation of."""
        stepper: Any = self._stepper_of_real
        self.forget()
        if state is None:
            copy = self._thaw(self._freeze(stepper), hide=False)
            if (situation := copy.start_here()) is None:
                raise InputError(f"say which state {self._environment.name} is in: pass its observation as state=.")
            index, mask = situation
            return super().enter(_Situation(stepper.states[index], mask, frozen=self._freeze(copy)))
        return super().enter(_Situation(stepper.locate(state), self.action_mask, frozen=self._freeze(stepper)))

    def label(self, state: int) -> Any:
        return self._states[state].observation

    def _open_actions(self, situation: _Situation) -> list[Label]:
        actions = self._environment.actions
        return list(actions) if situation.mask is None else actions.take(np.flatnonzero(situation.mask))

    def _step(self, situation: _Situation, action: Label, rng: Any) -> tuple[Any, float, bool]:
        stepper = situation.stepper or self._thaw(situation.frozen)
        index, reward, terminated, _, mask = stepper.step(self._environment.actions.index(action))
        return _Situation(stepper.states[index], mask, stepper), reward, terminated

    def _keeper(self) -> Any:
        keep = super()._keeper()

        def on_keep(number: int, add: int) -> int:
            known: int = keep(number, add)
            if known != NONE and (kept := self._states[known]).stepper:  # the live copy goes on alone
                self._states[known] = _Situation(kept.observation, kept.mask, frozen=self._freeze(kept.stepper))
            return known

        return on_keep

    def _freeze(self, stepper: Any) -> bytes:
        constants = set(map(id, stepper.constants()))

        def by_reference(thing: Any) -> int | None:
            if isinstance(thing, random.Random):
                thing = self._python_generator
            elif type(thing) in self._stand_ins:
                thing = self._stand_ins[type(thing)]
            elif not (id(thing) in constants or isinstance(thing, types.FunctionType | types.ModuleType | type)):
                return None
            self._shared[id(thing)] = thing
            return id(thing)

        pickler = pickle.Pickler(buffer := io.BytesIO())
        pickler.persistent_id = by_reference  # type: ignore[method-assign]
        try:
            pickler.dump(stepper)
        except (pickle.PicklingError, TypeError) as error:
            raise InputError(f"{self._environment.name} cannot be copied, which a search needs: {error}.") from error
        return buffer.getvalue()

    def _thaw(self, frozen: bytes, hide: bool = True) -> Any:
        if id(self._python_generator) in self._shared:
            self._python_generator.seed(self.generator.random())
        unpickler = pickle.Unpickler(io.BytesIO(frozen))
        unpickler.persistent_load = self._shared.__getitem__  # type: ignore[method-assign]
        stepper = unpickler.load()
        stepper.become_imaginary(self.generator, hide)
        return stepper
