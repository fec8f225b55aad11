"""The parts that are built around a user's compiled functions, and the pool of states that they share."""

import functools
from typing import Any, NamedTuple

import numpy as np

from ..mdp.limits import LARGEST_REWARD
from ..runtime.compiler.copies import around_users_code, with_checked_callees
from ..runtime.compiler.intrinsics import fetch, store
from ..runtime.kernels import kernel_with
from ..runtime.marks import is_compiled, part
from ..runtime.memory import reused_zeros, sparse_zeros
from ..runtime.primitives import signed, word
from ..runtime.rng import Rng, has_drawn, reseed_generator, steer_generator
from ..runtime.types import NONE, Indices
from .contract import Sampled
from .players import Players
from .python_steps import LATEST


@part
class Pool(NamedTuple):
    """Distinct states, stored as words, and a hash table to find them by."""

    words: Indices  # ((capacity + 1) x width,) the latest state, and then those that are kept
    width: int
    slots: Indices  # a power of two, at least twice the capacity
    kept: Indices  # (1,)

    @classmethod
    def empty(cls, capacity: int, width: int) -> "Pool":
        slots = reused_zeros(2 << capacity.bit_length(), np.int32)
        return cls(reused_zeros((capacity + 1) * width, np.int64), width, slots, sparse_zeros(1, np.int64))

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


@kernel_with(work=lambda pool: 10 * pool.width)
def keep_latest(pool: Pool) -> int:
    return pool.keep(LATEST, True)


@kernel_with(work=lambda pool, words: 10 * len(words))
def keep_each(pool: Pool, words: Indices) -> None:
    for begin in range(0, len(words), pool.width):
        for offset in range(pool.width):
            pool.words[offset] = words[begin + offset]
        pool.keep(LATEST, True)


@functools.lru_cache(maxsize=64)
def compiled_function(given: Any) -> Any:
    """A function of the state, from a compiled one, a plain one, or the answer for every state."""
    if is_compiled(given):
        return given
    return around_users_code(with_checked_callees(given) if callable(given) else lambda state: given)


@functools.lru_cache(maxsize=64)
def simulator_class(step: Any, actions: Any, turn: Any, is_range: bool, is_by_player: bool) -> Any:
    """A part around one step function. Its code is compiled once in each process, and is never cached on disk."""
    actions_of, has_turn, turn_of = compiled_function(actions), turn is not None, compiled_function(turn or 0)

    @around_users_code
    def checked(earned: Any) -> float:
        if not abs(earned * 1.0) <= LARGEST_REWARD:
            raise ValueError("the reward is not finite")
        return earned * 1.0  # type: ignore[no-any-return]

    @around_users_code
    def advance(state: Any, choice: int, generator: Any, latest: Any, sign: float) -> tuple[Any, float, int]:
        legal = actions_of(state)
        action = legal.start + choice * legal.step if is_range else legal[choice]  # Numba cannot index a range
        after, earned, terminated = step(state, action, generator)
        reward, rewards = 0.0, latest["rewards"]
        if is_by_player:
            each = np.asarray(earned)
            if len(each) != len(rewards):
                raise ValueError("it must give a number for each player")
            latest["is_by_player"] = True
            for player in range(len(rewards)):
                rewards[player] = sign * checked(each[player])
        else:
            reward = sign * checked(earned)
            if len(rewards) > 2 and reward != 0:
                raise ValueError("it must give a number for each player")
        choices = 0 if terminated else len(actions_of(after))
        if not (terminated or choices):
            raise ValueError("the next state has no legal action, and does not end the episode")
        if has_turn and choices:
            latest["turn"] = turn_of(after)
            if not 0 <= latest["turn"] < len(rewards):
                raise ValueError("turn gives no player for the next state")
        return after, reward, choices

    @around_users_code
    def count_actions(state: Any) -> int:
        return len(actions_of(state))

    @part
    class CompiledSimulator(NamedTuple):
        like: Any  # a state, for its type
        pool: Pool
        generator: Any
        generator_state: Indices
        asked: Indices  # (2,) the latest step's state and choice, for the message if it fails
        players: Players
        deterministic: bool
        sign: float  # -1 where a step gives a cost

        branches, branch = Sampled.branches, Sampled.branch  # type: ignore[misc]

        def step(self, state: int, choice: int, uniform: float) -> tuple[int, float, int]:
            steer_generator(self.generator_state, uniform)
            result = self.step_as_seeded(state, choice)
            self.players.latest[0]["has_drawn"] = has_drawn(self.generator_state)
            return result

        def step_as_seeded(self, state: int, choice: int) -> tuple[int, float, int]:
            self.asked[0], self.asked[1] = state, choice
            before = fetch(self.pool.words, state * self.pool.width, self.like)
            after, reward, choices = advance(before, choice, self.generator, self.players.latest[0], self.sign)
            store(self.pool.words, LATEST, after, self.like)
            return LATEST, reward, choices

        def choices(self, state: int) -> int:
            return count_actions(fetch(self.pool.words, state * self.pool.width, self.like))

        def keep(self, state: int, add: bool) -> int:
            return self.pool.keep(state, add)

        def reseed(self, rng: Rng) -> None:
            reseed_generator(self.generator_state, rng)

    return CompiledSimulator
