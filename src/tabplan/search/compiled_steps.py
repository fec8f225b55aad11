"""A simulator whose step function is compiled with Numba, and whose states are numbers or tuples of them."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ..mdp.costs import oriented
from ..mdp.functions import action_function
from ..mdp.limits import check_ending
from ..mdp.simulator import Simulator
from ..runtime.background import while_showing_progress
from ..runtime.compiler import compile_errors
from ..runtime.compiler.copies import is_native
from ..runtime.errors import InputError
from ..runtime.faults import CompileError
from ..runtime.kernels import index_checked
from ..runtime.marks import is_compiled
from ..runtime.trees import leaves, rebuilt
from ..runtime.types import NONE, Label, python_scalar
from .compiled_parts import Pool, guidance_class, keep_latest, simulator_class
from .contract import Binding, failure
from .guidance import Guidance
from .python_steps import open_generator

_WORDS = {int: np.int64, float: np.float64}  # on Windows, NumPy 1 takes `int` for 32 bits


def _numbers(state: Any) -> list[Any]:
    return [number for _, number in leaves(state)]


def _shaped(like: Any, numbers: Any) -> Any:
    if not isinstance(like, tuple):
        return next(numbers)
    return rebuilt(like, [_shaped(item, numbers) for item in like])


def _trial(function: Any, *arguments: Any) -> Any:
    """A call of a user's function, which compiles it if this is its first."""
    with compile_errors():
        return function(*arguments) if function.overloads else while_showing_progress(lambda: function(*arguments), 1.0)


class CompiledBinding(Binding):
    def __init__(self, simulator: Simulator, capacity: int) -> None:
        self._simulator, self._capacity, self.start = simulator, capacity, simulator.start
        self.discount = simulator.discount
        self._step = index_checked(simulator.step)
        self._actions_of = action_function(index_checked(simulator.actions))
        self._actions = self._actions_of if callable(simulator.actions) else tuple(self._actions_of(None))
        self.compiled = None

    def enter(self, state: Label) -> int:
        if not all(isinstance(number, int | float | np.number) and number == number for number in _numbers(state)):
            raise InputError(f"a compiled step needs a state that is a number or a tuple of numbers, not {state!r}.")
        if not list(self._actions_of(state)):
            raise InputError(f"state {state!r} ends the episode: it has no legal action.")
        self.compiled = self.compiled or self._assemble(state)
        pool, kinds = self.compiled.pool, _numbers(self.compiled.like)
        if len(kinds) != len(_numbers(state)) or any(type(k)(n) != n for k, n in zip(kinds, _numbers(state))):
            raise InputError(f"state {state!r} is not of the same form as {self.compiled.like!r}.")
        for offset, (kind, number) in enumerate(zip(kinds, _numbers(state))):
            pool.words.view(_WORDS[type(kind)])[offset] = number
        return keep_latest(pool)

    def _assemble(self, state: Any) -> Any:
        step = self._step
        generator, generator_state = open_generator()
        like = _shaped(state, (float(n) if isinstance(n, float | np.floating) else int(n) for n in _numbers(state)))
        # A start of 0 may become 0.5, so try steps until the types stand still.
        for _ in range(len(_numbers(like)) + 1):
            action, result = next(iter(self._actions_of(like))), None
            try:
                result = after, reward, terminated = _trial(step, like, action, generator)
                check_ending(reward, terminated)
                pairs = list(zip(_numbers(like), _numbers(after), strict=True))
            except CompileError as error:
                raise self._does_not_compile(error) from error
            except Exception as error:
                raise failure(error, state, action, result) from error
            before, like = like, _shaped(like, (float(old) if isinstance(new, float) else old for old, new in pairs))
            if repr(before) == repr(like):
                break
        width = len(_numbers(like))
        slots = np.zeros(2 << self._capacity.bit_length(), np.int32)
        pool = Pool(np.zeros((self._capacity + 1) * width, np.int64), width, slots, np.zeros(1, np.int64))
        is_range = callable(self._actions) and isinstance(self._actions(like), range)
        cls = simulator_class(step, self._actions, is_range)
        is_deterministic, sign = bool(self._simulator.deterministic), oriented(self._simulator, 1.0)
        return cls(like, pool, generator, generator_state, np.full(2, NONE), is_deterministic, sign)

    def guided(self, guidance: Guidance, policy: Any, leaf: Any) -> Any:
        """`guidance`, with a compiled base policy and leaf value called from compiled code."""
        policy, leaf = map(self._if_compiled, (policy, leaf))
        if not (policy or leaf):
            return guidance
        cls = guidance_class(self._actions, policy, leaf)
        return cls(self.compiled.like, self.compiled.pool, guidance, self.compiled.sign)

    def _if_compiled(self, guide: Any) -> Any:
        """A trial call compiles it. One that gives chances is left to Python, which draws from them."""
        if not is_compiled(guide):
            return None
        with contextlib.suppress(Exception):  # the search will meet that again, and say where
            if isinstance(_trial(guide, self.compiled.like), Mapping):
                return None
        return guide if is_native(guide) else None

    def label(self, state: int) -> Any:
        like, pool = self.compiled.like, self.compiled.pool
        words = pool.words[state * pool.width : (state + 1) * pool.width]
        numbers = (words.view(_WORDS[type(kind)])[offset].item() for offset, kind in enumerate(_numbers(like)))
        return _shaped(like, numbers)

    def actions(self, state: int) -> Sequence[Label]:
        actions = self._actions_of(self.label(state))
        return [python_scalar(action) for action in actions]

    def forget(self) -> None:
        if self.compiled and self.compiled.pool.kept[0]:
            self.compiled.pool.slots[:] = self.compiled.pool.kept[:] = 0

    @contextlib.contextmanager
    def searching(self, root: int) -> Iterator[None]:
        """Compiled code cannot say where it failed, but the latest step has left its state and its action."""
        try:
            yield
        except InputError:
            raise
        except CompileError as error:
            raise self._does_not_compile(error) from error
        except Exception as error:
            state, choice = self.compiled.asked.tolist()
            if state == NONE:
                raise
            raise failure(error, self.label(state), self.actions(state)[choice]) from error

    def _does_not_compile(self, error: CompileError) -> InputError:
        return InputError(f"{error.place}the step, actions, policy or leaf does not compile: {error.cause}.")
