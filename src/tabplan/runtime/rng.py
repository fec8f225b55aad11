"""Random numbers that cost a few instructions in compiled code: the SplitMix64 generator."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .errors import check_count
from .jit import part
from .types import signed, unsigned

_INCREMENT = np.uint64(0x9E3779B97F4A7C15)
_FIRST_MIX = np.uint64(0xBF58476D1CE4E5B9)
_SECOND_MIX = np.uint64(0x94D049BB133111EB)


@part
class Rng(NamedTuple):
    """One stream. Its methods are for compiled code."""

    state: NDArray[np.uint64]  # (1,)

    def bits(self) -> Any:
        z = self.state[0] = self.state[0] + _INCREMENT
        z = (z ^ (z >> np.uint64(30))) * _FIRST_MIX
        # SplitMix64's last step is left out: it stirs only the low bits, and we use the high ones.
        return (z ^ (z >> np.uint64(27))) * _SECOND_MIX

    def random(self) -> float:
        """A float from 0 up to, but not including, 1."""
        return signed(self.bits() >> np.uint64(11)) * 2.0**-53

    def below(self, bound: int) -> int:
        """An integer from 0 to `bound` - 1."""
        return unsigned(((self.bits() >> np.uint64(32)) * np.uint64(bound)) >> np.uint64(32))

    def contest(self, score: float, best: float, ties: int) -> tuple[bool, int]:
        """Whether `score` takes over from `best`, which `ties` have reached, so that each has an equal chance.

        Also gives the new number of ties.
        """
        if not score >= best:
            return False, ties
        ties = ties + 1 if score == best else 1
        return ties == 1 or self.below(ties) == 0, ties


def streams(seed: int | None, count: int) -> list[Rng]:
    """Independent streams, so that drawing from one never shifts another. No seed gives fresh ones."""
    entropy = None if seed is None else check_count("seed", seed, high=2**128)
    states = np.random.SeedSequence(entropy).generate_state(count, np.uint64)
    return [Rng(states[index : index + 1].astype(np.uint64)) for index in range(count)]
