"""A simulator whose step function is compiled with Numba, and whose states are numbers or tuples of them."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from ..mdp.costs import oriented
from ..mdp.functions import action_function
from ..mdp.limits import check_ending
from ..mdp.simulator import Simulator, step_failure
from ..runtime.background import while_showing_progress
from ..runtime.compiler import compile_errors
from ..runtime.errors import InputError
from ..runtime.faults import CompileError
from ..runtime.kernels import index_checked
from ..runtime.memory import hand_back, sparse_zeros
from ..runtime.rng import open_generator
from ..runtime.trees import leaves, rebuilt
from ..runtime.types import NONE, Indices, Label, python_scalar
from .compiled_parts import Pool, keep_each, keep_latest, simulator_class
from .contract import Binding

_WORDS = {int: np.int64, float: np.float64}  # on Windows, NumPy 1 takes `int` for 32 bits


def _numbers(state: Any) -> list[Any]:
    return [number for _, number in leaves(state)]


def is_made_of_numbers(state: Any) -> bool:
    return all(isinstance(number, int | float | np.number) and number == number for number in _numbers(state))


def _shaped(like: Any, numbers: Iterable[Any]) -> Any:
    return _all_shaped(like, ([number] for number in numbers))[0]


def _all_shaped(like: Any, columns: Iterator[list[Any]]) -> list[Any]:
    """States of that form, from a column for each of their numbers."""
    if not isinstance(like, tuple):
        return next(columns)
    rows = zip(*[_all_shaped(item, columns) for item in like])
    return list(rows) if type(like) is tuple else [rebuilt(like, row) for row in rows]


def trial_call(function: Any, *arguments: Any) -> Any:
    """A call of a user's function, which compiles it if this is its first."""
    with compile_errors():
        return function(*arguments) if function.overloads else while_showing_progress(lambda: function(*arguments), 1.0)


class CompiledBinding(Binding):
    has_compiled_step = True

    def __init__(self, simulator: Simulator, capacity: int) -> None:
        self._take_from(simulator)
        self._simulator, self._capacity = simulator, capacity
        self._step = index_checked(simulator.step)
        self._actions_of = action_function(index_checked(simulator.actions))
        self.given_actions = self._actions_of if callable(simulator.actions) else tuple(self._actions_of(None))
        self.compiled = None

    def enter(self, state: Label) -> int:
        if not is_made_of_numbers(state):
            raise InputError(f"a compiled step needs a state that is a number or a tuple of numbers, not {state!r}.")
        if not list(self._actions_of(state)):
            raise InputError(f"state {state!r} ends the episode: it has no legal action.")
        self.compiled = self.compiled or self._assemble(state)
        self.put_latest(state)
        return keep_latest(self.compiled.pool)

    def put_latest(self, state: Label) -> None:
        pool, kinds = self.compiled.pool, _numbers(self.compiled.like)
        if len(kinds) != len(_numbers(state)) or any(type(k)(n) != n for k, n in zip(kinds, _numbers(state))):
            raise InputError(f"state {state!r} is not of the same form as {self.compiled.like!r}.")
        for offset, (kind, number) in enumerate(zip(kinds, _numbers(state))):
            pool.words.view(_WORDS[type(kind)])[offset] = number

    @property
    def kept(self) -> int:
        return int(self.compiled.pool.kept[0])

    def make_room(self, capacity: int) -> None:
        if capacity > self._capacity:
            old, self._capacity = self.compiled.pool, capacity
            keep_each(pool := Pool.empty(capacity, old.width), old.words[old.width : (self.kept + 1) * old.width])
            self.compiled = self.compiled._replace(pool=pool)

    def keep_all(self, states: Sequence[Label]) -> None:
        """Of states that are not kept yet, in order."""
        pool, before = self.compiled.pool, self.kept
        words = np.zeros((len(states), pool.width), np.int64)
        for row, state in zip(words, states):
            self.put_latest(state)
            row[:] = pool.words[: pool.width]
        if states:
            keep_each(pool, words.ravel())
        if self.kept != before + len(states):
            raise InputError("two of the agent's states are one and the same to the compiled step.")

    def labels(self, begin: int, end: int) -> list[Any]:
        """Of the kept states, counting from 0."""
        like, pool = self.compiled.like, self.compiled.pool
        words = pool.words.reshape(-1, pool.width)[begin + 1 : end + 1]
        columns = (words.view(_WORDS[type(kind)])[:, offset].tolist() for offset, kind in enumerate(_numbers(like)))
        return _all_shaped(like, columns)

    def _assemble(self, state: Any) -> Any:
        step = self._step
        generator, generator_state = open_generator()
        like = _shaped(state, (float(n) if isinstance(n, float | np.floating) else int(n) for n in _numbers(state)))
        # A start of 0 may become 0.5, so try steps until the types stand still.
        for _ in range(len(_numbers(like)) + 1):
            action, result = next(iter(self._actions_of(like))), None
            try:
                result = after, reward, terminated = trial_call(step, like, action, generator)
                check_ending(reward, terminated)
                pairs = list(zip(_numbers(like), _numbers(after), strict=True))
            except CompileError as error:
                raise self._does_not_compile(error) from error
            except Exception as error:
                raise step_failure(error, state, action, result) from error
            before, like = like, _shaped(like, (float(old) if isinstance(new, float) else old for old, new in pairs))
            if repr(before) == repr(like):
                break
        pool = Pool.empty(self._capacity, len(_numbers(like)))
        is_range = callable(self.given_actions) and isinstance(self.given_actions(like), range)
        is_by_player = self._simulator.players > 1 and np.ndim(reward) > 0
        self.players.latest["is_general_sum"] = is_by_player
        cls = simulator_class(step, self.given_actions, index_checked(self._simulator.turn), is_range, is_by_player)
        asked, sign = sparse_zeros(2, np.int64), oriented(self._simulator, 1.0)
        asked[:] = NONE
        return cls(like, pool, generator, generator_state, asked, self.players, self.is_deterministic, sign)

    def label(self, state: int) -> Any:
        return self.labels(state - 1, state)[0]

    def actions(self, state: int) -> Sequence[Label]:
        actions = self._actions_of(self.label(state))
        return [python_scalar(action) for action in actions]

    def retain(self, states: Indices) -> Indices:
        if self.compiled and self.kept:
            pool = self.compiled.pool
            words = pool.words.reshape(-1, pool.width)[states].ravel()
            pool.slots[:] = pool.kept[:] = 0
            if len(states):
                keep_each(pool, words)
        return np.arange(1, len(states) + 1)

    def release(self) -> None:
        if self.compiled:
            pool, kept, self.compiled = self.compiled.pool, self.kept, None
            hand_back(pool.words, (kept + 1) * pool.width)
            hand_back(pool.slots, len(pool.slots))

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
            raise step_failure(error, self.label(state), self.actions(state)[choice]) from error

    def _does_not_compile(self, error: CompileError) -> InputError:
        return InputError(
            f"{error.place}the step, actions, turn, start, policy or leaf does not compile: {error.cause}."
        )
