"""A world whose step function is compiled with Numba. The loop steps it, and numbers its states, with no Python."""

import contextlib
import functools
import weakref
from collections.abc import Iterator
from typing import Any, NamedTuple, cast

import numpy as np

from ..mdp.found import FoundStates
from ..mdp.room import PairLayout, Room
from ..mdp.simulator import Simulator
from ..mdp.space import Space
from ..runtime.compiler.copies import around_users_code
from ..runtime.compiler.intrinsics import store
from ..runtime.errors import InputError
from ..runtime.faults import CompileError
from ..runtime.kernels import index_checked
from ..runtime.marks import is_compiled, part
from ..runtime.primitives import call_python, signed, usually
from ..runtime.rng import Rng
from ..runtime.signals import interrupts_deferred
from ..runtime.types import NONE, Indices
from ..simulators.compiled_steps import CompiledBinding, is_made_of_numbers
from ..simulators.python_steps import LATEST
from .agent import Agent
from .bridge import Bridge
from .parts import users_parts


@functools.lru_cache(maxsize=64)
def _world_class(start: Any) -> Any:
    """`start` is a compiled function of the generator, or None."""
    is_drawn_here = start is not None

    @around_users_code
    def draw_start(like: Any, generator: Any) -> Any:
        return start(generator) if is_drawn_here else like

    @part
    class CompiledWorld(NamedTuple):
        """The simulator keeps each state under a number that is one more than the agent's."""

        simulator: Any
        layout: PairLayout
        start: Indices  # (1,) the state, once it is known that all episodes begin there; or NONE
        ask_for_start: int

        def reset(self, rng: Rng) -> int:
            simulator = self.simulator
            rng.bits()  # as a `SteppedWorld` draws, so that compiling a step changes no result
            simulator.reseed(rng)
            if is_drawn_here:
                store(simulator.pool.words, LATEST, draw_start(simulator.like, simulator.generator), simulator.like)
            elif self.start[0] != NONE:
                return signed(self.start[0])
            else:
                call_python(self.ask_for_start, 0, 0)
            return self._number(simulator.choices(LATEST))

        def step(self, pair: int, rng: Rng) -> tuple[int, float, bool]:
            layout, state = self.layout, signed(self.layout.pair_state[pair])
            self.simulator.reseed(rng)
            _, reward, choices = self.simulator.step_as_seeded(
                state + 1, signed(pair) - signed(layout.first_pair[state])
            )
            self.simulator.asked[0] = NONE
            return self._number(choices) if choices else len(layout.first_pair) - 1, reward, False

        def _number(self, choices: int) -> int:
            state = self.simulator.keep(LATEST, True) - 1
            if not usually(state < self.layout.in_use[0]):
                if not 0 < choices <= self.layout.most_actions:
                    raise ValueError("a state has no action, or too many")
                self.layout.add(choices)
            return signed(state)

        def fetch_ahead(self, pair: int) -> None:
            pass

        def is_full(self) -> bool:
            return self.layout.is_full()

    return CompiledWorld


class CompiledBridge(Bridge):
    """The simulator's pool and the found states each take in what the other has met."""

    def __init__(self, simulator: Simulator, found: FoundStates, first: Any, has_users_parts: bool) -> None:
        """`first` is some start, which shows what form the states have."""
        self._simulator, self._found, self._has_users_parts = simulator, found, has_users_parts
        self._binding = CompiledBinding(simulator, 1)
        self._binding.enter(first)
        self._binding.forget()
        self._start, bridge = np.full(1, NONE), weakref.proxy(self)
        self._ask_for_start = lambda *_: bridge._put_start()
        self._class = _world_class(index_checked(simulator.start) if is_compiled(simulator.start) else None)

    def world(self, room: Space) -> Any:
        assert isinstance(room, Room)
        self._binding.make_room(len(room.states))
        self._binding.keep_all(self._found.labels[self._binding.kept :])
        return self._class(self._binding.compiled, room.layout, self._start, id(self._ask_for_start))

    def position(self, state: int) -> Any:
        return self._found.labels[state]

    def go_on_from(self, position: Any) -> None:
        """The state's number is all that it needs."""

    def _put_start(self) -> int:
        first = self._simulator.first_state(self._binding.compiled.generator)
        if not callable(self._simulator.start):
            self._start[0] = NONE if (number := self._found.number(first)) is None else number
        self._binding.put_latest(first)
        return 0

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._blame_simulator(error.__cause__ if isinstance(error, InputError) else error)
            raise
        finally:
            with interrupts_deferred():  # every state that the loop has found must get its label
                self._found.take_in(self._binding.labels(len(self._found), int(self._found.room.in_use[0])))

    def _blame_simulator(self, error: BaseException | None) -> None:
        """If the error is its own, and not that of one of the agent's parts."""
        binding = self._binding
        if binding.compiled.asked[0] != NONE or (isinstance(error, CompileError) and not self._has_users_parts):
            try:
                with binding.searching(NONE):
                    raise cast(BaseException, error)
            finally:
                binding.compiled.asked[0] = NONE
        if binding.kept > self._found.room.in_use[0]:  # the latest has no action, or too many
            self._found.action_numbers(binding.label(binding.kept))


def compiled_bridge(simulator: Simulator, found: FoundStates, agent: Agent) -> CompiledBridge | None:
    """None where the states are not numbers. Python then calls the step."""
    first = simulator.first_state(np.random.default_rng(0))
    return CompiledBridge(simulator, found, first, bool(users_parts(agent))) if is_made_of_numbers(first) else None
