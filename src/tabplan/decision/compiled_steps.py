"""A simulator whose step function is compiled with Numba, and whose states are numbers or tuples of them."""

import contextlib
import functools
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..core.errors import LARGEST_REWARD, InputError, check_ending
from ..core.functions import action_function
from ..core.jit import (
    CompileError,
    around_users_code,
    check_indices,
    compile_fault,
    fetch,
    is_compiled,
    kernel,
    machine_code,
    part,
    store,
)
from ..core.rng import Rng
from ..core.simulator import Simulator
from ..core.types import NONE, Indices, Label, signed
from .advice import LARGEST_VALUE, Advice
from .contract import Binding, Sampled, failure
from .python_steps import LATEST, open_generator, reseed_generator


@part
class Pool(NamedTuple):
    """Distinct states, stored as words, and a hash table to find them by."""

    words: Indices  # ((capacity + 1) x width,) the latest state, and then those that are kept
    width: int
    slots: Indices  # a power of two, at least twice the capacity
    kept: Indices  # (1,)

    def keep(self, state: int, add: bool) -> int:
        words, width, digest = self.words, self.width, 0
        for offset in range(width):
            digest = (digest ^ words[state * width + offset]) * 0x2545F4914F6CDD1D
            digest ^= digest >> 32
        while self.slots[digest & len(self.slots) - 1]:
            known, same = signed(self.slots[digest & len(self.slots) - 1]), True
            for offset in range(width):
                same &= words[known * width + offset] == words[state * width + offset]
            if same:
                return known
            digest += 1
        known = signed(self.kept[0] + 1)
        if not add or (known + 1) * width > len(words):
            return NONE
        for offset in range(width):
            words[known * width + offset] = words[state * width + offset]
        self.kept[0] = self.slots[digest & len(self.slots) - 1] = known
        return known


@kernel
def _keep_latest(pool: Pool) -> int:
    return pool.keep(LATEST, True)


@functools.lru_cache(maxsize=64)
def _compiled_actions(actions: Any) -> Any:
    if is_compiled(actions):
        return actions
    return around_users_code(actions if callable(actions) else lambda state: actions)


@functools.lru_cache(maxsize=64)
def _simulator_class(step: Any, actions: Any, is_range: bool, *codes: Hashable) -> Any:
    """A part around one step function. Its code is compiled once in each process, and is never cached on disk.

    `codes` tell a function from what it was before it was compiled again.
    """
    actions_of = _compiled_actions(actions)

    @around_users_code
    def advance(state: Any, choice: int, generator: Any) -> tuple[Any, float, int]:
        legal = actions_of(state)
        action = legal.start + choice * legal.step if is_range else legal[choice]  # Numba cannot index a range
        after, earned, terminated = step(state, action, generator)
        reward = earned * 1.0
        if not abs(reward) <= LARGEST_REWARD:
            raise ValueError("the reward is not finite")
        choices = 0 if terminated else len(actions_of(after))
        if not (terminated or choices):
            raise ValueError("the next state has no legal action, and does not end the episode")
        return after, reward, choices

    @part
    class CompiledSimulator(NamedTuple):
        like: Any  # a state, for its type
        pool: Pool
        generator: Any
        generator_state: Indices
        asked: Indices  # (2,) the latest step's state and choice, for the message if it fails
        deterministic: bool

        branches, branch = Sampled.branches, Sampled.branch  # type: ignore[misc]

        def step(self, state: int, choice: int, luck: float) -> tuple[int, float, int]:
            self.asked[0], self.asked[1] = state, choice
            before = fetch(self.pool.words, state * self.pool.width, self.like)
            after, reward, choices = advance(before, choice, self.generator)
            store(self.pool.words, LATEST, after, self.like)
            return LATEST, reward, choices

        def keep(self, state: int, add: bool) -> int:
            return self.pool.keep(state, add)

        def reseed(self, rng: Rng) -> None:
            reseed_generator(self.generator_state, rng)

    return CompiledSimulator


@functools.lru_cache(maxsize=64)
def _advice_class(actions: Any, policy: Any, leaf: Any, *codes: Hashable) -> Any:
    """A part around a compiled base policy, a compiled leaf value, or both.

    What they cannot settle goes to the ordinary advice, which has the words for a bad answer.
    """
    actions_of, has_policy, has_leaf = _compiled_actions(actions), policy is not None, leaf is not None

    @around_users_code
    def position(state: Any) -> int:
        if not has_policy:
            return NONE
        try:
            chosen = policy(state)
            for index, action in enumerate(actions_of(state)):
                if action == chosen:
                    return index
        except Exception:
            pass
        return NONE

    @around_users_code
    def worth(state: Any) -> float:
        try:
            return leaf(state) * 1.0 if has_leaf else np.nan
        except Exception:
            return np.nan

    @part
    class CompiledAdvice(NamedTuple):
        like: Any
        pool: Pool
        ordinary: Advice

        def choose(self, state: int, count: int, rng: Rng) -> int:
            choice = position(fetch(self.pool.words, state * self.pool.width, self.like))
            if not 0 <= choice < count:
                return self.ordinary.choose(state, count, rng)
            rng.bits(), rng.bits()  # as the ordinary advice draws, so that compiling a policy changes no result
            return choice

        def has_values(self) -> bool:
            return self.ordinary.has_values()

        def value(self, state: int) -> float:
            value = worth(fetch(self.pool.words, state * self.pool.width, self.like))
            return value if abs(value) <= LARGEST_VALUE else self.ordinary.value(state)

    return CompiledAdvice


def _numbers(state: Any) -> list[Any]:
    return [number for item in state for number in _numbers(item)] if isinstance(state, tuple) else [state]


def _shaped(like: Any, numbers: Any) -> Any:
    if not isinstance(like, tuple):
        return next(numbers)
    return getattr(type(like), "_make", tuple)([_shaped(item, numbers) for item in like])


class CompiledBinding(Binding):
    def __init__(self, simulator: Simulator, capacity: int) -> None:
        self._simulator, self._capacity, self.start = simulator, capacity, simulator.start
        self.discount = simulator.discount
        check_indices(simulator.step)
        check_indices(simulator.actions)
        self._actions_of = action_function(simulator.actions)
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
            pool.words.view(type(kind))[offset] = number
        return _keep_latest(pool)

    def _assemble(self, state: Any) -> Any:
        step = self._simulator.step
        generator, generator_state = open_generator()
        like = _shaped(state, (float(n) if isinstance(n, float | np.floating) else int(n) for n in _numbers(state)))
        # A start of 0 may become 0.5, so try steps until the types stand still.
        for _ in range(len(_numbers(like)) + 1):
            action, result = next(iter(self._actions_of(like))), None
            try:
                result = after, reward, terminated = step(like, action, generator)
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
        cls = _simulator_class(step, self._actions, is_range, machine_code(step))
        return cls(like, pool, generator, generator_state, np.full(2, NONE), bool(self._simulator.deterministic))

    def advised(self, advice: Advice, policy: Any, leaf: Any) -> Any:
        """`advice`, with a compiled base policy and leaf value called from compiled code."""
        policy, leaf = map(self._if_callable_compiled, (policy, leaf))
        if not (policy or leaf):
            return advice
        cls = _advice_class(self._actions, policy, leaf, machine_code(policy), machine_code(leaf))
        return cls(self.compiled.like, self.compiled.pool, advice)

    def _if_callable_compiled(self, guide: Any) -> Any:
        """A trial call compiles it. One that gives chances is left to Python, which draws from them."""
        if not is_compiled(guide):
            return None
        check_indices(guide)
        with contextlib.suppress(Exception):  # the search will meet that again, and say where
            if isinstance(guide(self.compiled.like), Mapping):
                return None
        return guide if machine_code(guide) else None

    def label(self, state: int) -> Any:
        like, pool = self.compiled.like, self.compiled.pool
        words = pool.words[state * pool.width : (state + 1) * pool.width]
        return _shaped(like, (words.view(type(kind))[offset].item() for offset, kind in enumerate(_numbers(like))))

    def actions(self, state: int) -> Sequence[Label]:
        actions = self._actions_of(self.label(state))
        return [action.item() if isinstance(action, np.generic) else action for action in actions]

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

    def _does_not_compile(self, error: Exception) -> InputError:
        place, fault = compile_fault(error)
        return InputError(f"{place}the step, actions, policy or leaf does not compile: {fault}.")
