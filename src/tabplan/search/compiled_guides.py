"""A compiled base policy and a compiled leaf value, called from a search that is compiled too."""

import contextlib
import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ..runtime.compiler.copies import around_users_code, is_native
from ..runtime.compiler.intrinsics import fetch
from ..runtime.marks import is_compiled, part
from ..runtime.rng import Rng
from ..runtime.types import NONE
from ..simulators.compiled_parts import Pool, compiled_function
from ..simulators.compiled_steps import trial_call
from .guidance import LARGEST_VALUE, Guidance


def guided(binding: Any, guidance: Guidance, policy: Any, leaf: Any) -> Any:
    """`guidance`, or a part that gives the same answers faster."""
    simulator = binding.compiled
    policy = _if_compiled(policy, simulator.like, is_leaf=False)
    leaf = _if_compiled(leaf, simulator.like, is_leaf=True) if binding.players.number() <= 2 else None
    if not (policy or leaf):
        return guidance
    cls = _guidance_class(binding.given_actions, policy, leaf)
    return cls(simulator.like, simulator.pool, guidance, simulator.sign)


def _if_compiled(guide: Any, state: Any, is_leaf: bool) -> Any:
    """A trial call compiles it. One that gives chances, or a value for each player, is left to Python."""
    if not is_compiled(guide):
        return None
    with contextlib.suppress(Exception):  # the search will meet that again, and say where
        if isinstance(answer := trial_call(guide, state), Mapping) or (is_leaf and np.ndim(answer)):
            return None
    return guide if is_native(guide) else None


@functools.lru_cache(maxsize=64)
def _guidance_class(actions: Any, policy: Any, leaf: Any) -> Any:
    """A part around a compiled base policy, a compiled leaf value, or both.

    What they cannot settle goes to the ordinary guidance, which has the words for a bad answer.
    """
    actions_of, has_policy, has_leaf = compiled_function(actions), policy is not None, leaf is not None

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
