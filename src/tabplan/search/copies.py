"""Searching an environment that can only be stepped, on copies of it."""

import io
import pickle
import random
import types
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..mdp.environment import Environment
from ..mdp.simulator import Simulator
from ..runtime.errors import InputError
from ..runtime.rng import seed_generator
from ..runtime.types import NONE, Label
from ..simulators.python_steps import PythonBinding


class _Snapshot:
    """A copy of an environment, which is told from others by its observation and its mask alone."""

    __slots__ = ("frozen", "mask", "observation", "stepper")

    def __init__(self, observation: Label, mask: Any, stepper: Any = None, frozen: bytes = b"") -> None:
        self.observation, self.mask, self.stepper, self.frozen = observation, mask, stepper, frozen

    def __hash__(self) -> int:
        return hash(self.observation)

    def __eq__(self, other: Any) -> bool:
        return bool(self.observation == other.observation) and np.array_equal(self.mask, other.mask)

    def __repr__(self) -> str:
        return repr(self.observation)


class EnvironmentBinding(PythonBinding):
    """Steps copies, in which every random generator is replaced by ours. A copied one would show the real future."""

    def __init__(self, environment: Environment, capacity: int) -> None:
        self._environment = environment
        self._shared: dict[int, Any] = {}
        super().__init__(
            Simulator(self._step, self._open_actions, environment.gamma, minimize=environment.minimize), capacity
        )
        bits = self.generator.bit_generator
        self._stand_ins = {np.random.Generator: self.generator, np.random.RandomState: np.random.RandomState(bits)}
        self._python_generator = random.Random()

    def seed(self, seed: int) -> None:
        """For what copies draw before a search begins."""
        seed_generator(self.compiled.generator_state, seed)

    def enter(self, state: Label) -> int:
        """The search starts from the real environment as it stands, which `state` must be the observation of."""
        stepper: Any = self._environment.stepper
        name, label_of = self._environment.name, self._environment.labeller
        self.forget()
        if state is None:
            copy = self._thaw(self._freeze(stepper), hide=False)
            if copy.has_begun():
                raise InputError(f"say which state {name} is in: pass its observation as state=.")
            observation, mask = copy.reset(None)
            return super().enter(_Snapshot(label_of(observation), mask, frozen=self._freeze(copy)))
        if not stepper.has_begun():
            raise InputError(f"{name} cannot be put in a state. Reset it, and pass its observation; or pass none.")
        return super().enter(_Snapshot(label_of(state), stepper.mask(state, {}), frozen=self._freeze(stepper)))

    def label(self, state: int) -> Any:
        return self._states[state].observation

    def all_actions(self) -> Sequence[Label]:
        return self._environment.actions

    def _open_actions(self, snapshot: _Snapshot) -> list[Label]:
        return list(self._environment.actions_in(snapshot.observation, snapshot.mask))

    def _step(self, snapshot: _Snapshot, action: Label, rng: Any) -> tuple[Any, float, bool]:
        stepper = snapshot.stepper or self._thaw(snapshot.frozen)
        observation, reward, terminated, _, mask = stepper.step(action)
        label = None if terminated else self._environment.labeller(observation)
        return _Snapshot(label, mask, stepper), reward, terminated

    def _keeper(self) -> Any:
        keep = super()._keeper()

        def on_keep(number: int, add: int) -> int:
            known: int = keep(number, add)
            if known != NONE and (kept := self._states[known]).stepper:  # the live copy goes on alone
                self._states[known] = _Snapshot(kept.observation, kept.mask, frozen=self._freeze(kept.stepper))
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
        stepper.prepare_copy(self.generator, hide)
        return stepper
