"""The Python side of a world that is stepped: it turns pairs into actions, and observations into states."""

import contextlib
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, cast

import numpy as np

from ..mdp.environment import Environment
from ..mdp.found import FoundStates
from ..mdp.playing import world_failure
from ..mdp.space import Space
from ..problems.steppers import SimulatorStepper
from ..runtime.errors import InputError
from .world import RESET, SteppedWorld


class Bridge(ABC):
    """It lasts for as long as its agent stays in one problem."""

    @abstractmethod
    def world(self, room: Space) -> Any:
        """The part that the loop steps, for an agent whose arrays are sized by `room`."""

    @abstractmethod
    def position(self, state: int) -> Any:
        """What a simulator holds in the episode under way, whose state has that number. It is None if unknown."""

    @abstractmethod
    def go_on_from(self, position: Any) -> None: ...

    def running(self) -> contextlib.AbstractContextManager[None]:
        """Around each call of the loop."""
        return contextlib.nullcontext()


class PythonBridge(Bridge):
    def __init__(
        self, world: Environment, sign: float, found: FoundStates | None, apply_mask: Callable[[int, Any], None]
    ) -> None:
        self._world, self._sign, self._found, self._apply_mask = world, sign, found, apply_mask
        self._stepper, self._is_seeded = world.stepper.for_one_agent(), False
        self._reward = np.zeros(1)
        self._room: Space | None = None

    def world(self, room: Space) -> SteppedWorld:
        if room is not self._room:
            self._room, self._answer = room, self._answerer(room)
        return SteppedWorld(
            id(self._answer), self._reward, self._sign, room.pair_action, room.in_use, self._stepper.generator_state
        )

    def position(self, state: int) -> Any:
        return self._stepper.state if isinstance(self._stepper, SimulatorStepper) else None

    def go_on_from(self, position: Any) -> None:
        assert isinstance(self._stepper, SimulatorStepper)
        self._stepper.state = position

    def _number(self, observation: Any) -> int:
        if self._found is not None:
            return self._found.meet(observation)
        return self._world.states.positions[self._world.listed_labeller(observation)]

    def _describe(self, pair: int) -> str:
        return (self._world.space if self._found is None else self._found.space()).describe(pair)

    def _reset(self, seed: int) -> int:
        try:  # seeding costs as much as several steps, so it happens once
            observation, mask = self._stepper.reset(None if self._is_seeded else seed)
        except Exception as error:
            raise world_failure(self._world, "its reset", error) from error
        self._is_seeded, state = True, self._number(observation)
        if mask is not None:
            self._apply_mask(state, mask)
        return state

    def _refuse_reward(self, pair: int) -> int:
        raise InputError(f"{self._world.name} gave a reward of {self._reward[0]} for {self._describe(pair)}.")

    def _answerer(self, room: Space) -> Callable[[int, int], int]:
        # A closure over locals: beside the user's own step, this is nearly all that a real step costs.
        found, step, reward = self._found, self._stepper.step, cast(Any, self._reward.data)
        actions = list(self._world.actions) if found is None else found.actions
        end = len(room.states)
        numbers = {} if found is None or found.finding.labeller.merges else found.numbers
        bridge: PythonBridge = weakref.proxy(self)

        def answer(request: int, argument: int) -> int:
            if request < 0:
                return bridge._reset(argument) if request == RESET else bridge._refuse_reward(argument)
            try:
                observation, reward[0], terminated, truncated, mask = step(actions[request])
            except Exception as error:
                raise world_failure(bridge._world, bridge._describe(argument), error) from error
            if terminated:
                return end
            try:
                state = numbers[observation] if numbers else bridge._number(observation)
            except (KeyError, TypeError):  # it is new, or cannot be hashed as it is
                state = bridge._number(observation)
            if mask is not None:
                bridge._apply_mask(state, mask)
            return ~state if truncated else state

        return answer
