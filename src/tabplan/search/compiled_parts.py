"""The parts that are built around a user's compiled functions, and the pool of states that they share."""

import functools
from typing import Any, NamedTuple

import numpy as np

from ..mdp.limits import LARGEST_REWARD
from ..runtime.compiler.copies import around_users_code, with_checked_callees
from ..runtime.compiler.intrinsics import fetch, store
from ..runtime.kernels import kernel
from ..runtime.marks import is_compiled, part
from ..runtime.primitives import signed, word
from ..runtime.rng import Rng
from ..runtime.types import NONE, Indices
from .contract import Sampled
from .guidance import LARGEST_VALUE, Guidance
from .python_steps import LATEST, reseed_generator


@part
class Pool(NamedTuple):
    """Distinct states, stored as words, and a hash table to find them by."""

    words: Indices  # ((capacity + 1) x width,) the latest state, and then those that are kept
    width: int
    slots: Indices  # a power of two, at least twice the capacity
    kept: Indices  # (1,)

    def keep(self, state: int, add: bool) -> int:
        words, width, mixed = self.words, self.width, word(0)
        for offset in range(width):
            mixed = word((mixed ^ word(words[state * width + offset])) * word(0x2545F4914F6CDD1D))
            mixed ^= mixed >> 32
        digest = signed(mixed >> 1)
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
def keep_latest(pool: Pool) -> int:
    return pool.keep(LATEST, True)


@functools.lru_cache(maxsize=64)
def _compiled_actions(actions: Any) -> Any:
    if is_compiled(actions):
        return actions
    return around_users_code(with_checked_callees(actions) if callable(actions) else lambda state: actions)


@functools.lru_cache(maxsize=64)
def simulator_class(step: Any, actions: Any, is_range: bool) -> Any:
    """A part around one step function. Its code is compiled once in each process, and is never cached on disk."""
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
        sign: float  # -1 where a step gives a cost

        branches, branch = Sampled.branches, Sampled.branch  # type: ignore[misc]

        def step(self, state: int, choice: int, uniform: float) -> tuple[int, float, int]:
            self.asked[0], self.asked[1] = state, choice
            before = fetch(self.pool.words, state * self.pool.width, self.like)
            after, reward, choices = advance(before, choice, self.generator)
            store(self.pool.words, LATEST, after, self.like)
            return LATEST, self.sign * reward, choices

        def keep(self, state: int, add: bool) -> int:
            return self.pool.keep(state, add)

        def reseed(self, rng: Rng) -> None:
            reseed_generator(self.generator_state, rng)

    return CompiledSimulator


@functools.lru_cache(maxsize=64)
def guidance_class(actions: Any, policy: Any, leaf: Any) -> Any:
    """A part around a compiled base policy, a compiled leaf value, or both.

    What they cannot settle goes to the ordinary guidance, which has the words for a bad answer.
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
    def leaf_value(state: Any) -> float:
        try:
            return leaf(state) * 1.0 if has_leaf else np.nan
        except Exception:
            return np.nan

    @part
    class CompiledGuidance(NamedTuple):
        like: Any
        pool: Pool
        ordinary: Guidance
        sign: float

        def choose(self, state: int, count: int, rng: Rng) -> int:
            choice = position(fetch(self.pool.words, state * self.pool.width, self.like))
            if not 0 <= choice < count:
                return self.ordinary.choose(state, count, rng)
            rng.bits(), rng.bits()  # as the ordinary guidance draws, so that compiling a policy changes no result
            return choice

        def has_values(self) -> bool:
            return self.ordinary.has_values()

        def value(self, state: int) -> float:
            value = leaf_value(fetch(self.pool.words, state * self.pool.width, self.like))
            return self.sign * value if abs(value) <= LARGEST_VALUE else self.ordinary.value(state)

    return CompiledGuidance
