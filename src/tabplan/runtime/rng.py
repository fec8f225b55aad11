"""Random numbers that cost a few instructions in compiled code: the SplitMix64 generator."""

import ctypes
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .errors import check_count
from .marks import inlined, part
from .primitives import signed, unsigned, usually, word
from .types import Indices

_INCREMENT, _FIRST_MIX, _SECOND_MIX = 0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB
_CACHE_LINE_WORDS = 16

# Steps of the golden ratio in the high half, and of the square root of 2 in the low, which small integers come from.
_EVEN_STRIDE, _POINTS = 0x9E3779B9 << 21 | 0xD413D, 2**53


@inlined
def _mixed(state: int) -> int:
    z = word(state)
    z = word((z ^ z >> 30) * _FIRST_MIX)
    # SplitMix64's last step is left out: it stirs only the low bits, and we use the high ones.
    return word((z ^ z >> 27) * _SECOND_MIX)


@inlined
def scrambled(number: int) -> int:
    """A number of 53 bits that looks unrelated to this one."""
    return signed(_mixed(word(word(number) + _INCREMENT)) >> 11)


@inlined
def even_point(offset: int, index: int) -> int:
    """A number of 53 bits. From a random offset each is fair, and together they are evenly spread."""
    return signed(word(word(offset) + word(index) * word(_EVEN_STRIDE)) & word(_POINTS - 1))


@inlined
def as_uniform(point: int) -> float:
    return point / _POINTS


@part
class Rng(NamedTuple):
    """One stream."""

    state: NDArray[np.uint64]  # (1,)

    def bits(self) -> int:
        self.state[0] = z = word(word(self.state[0]) + _INCREMENT)
        return _mixed(z)

    def seek(self, seed: int, draws: int) -> None:
        """Go to where the stream of that seed is after so many draws."""
        self.state[0] = word(_mixed(seed) + word(draws) * _INCREMENT)

    def random(self) -> float:
        """A float from 0 up to, but not including, 1."""
        return signed(self.bits() >> 11) * 2.0**-53

    def below(self, bound: int) -> int:
        """An integer from 0 to `bound` - 1."""
        return unsigned((self.bits() >> 32) * word(bound) >> 32)

    def wins_at_random(self, score: float, best: float, ties: int) -> tuple[bool, int]:
        """Whether `score` takes over from `best`, which `ties` have reached, so that each has an equal chance.

        Also gives the new number of ties.
        """
        if not score >= best:
            return False, ties
        ties = ties + 1 if score == best else 1
        return ties == 1 or self.below(ties) == 0, ties


_BLOCK = 512
FORESIGHT = 12
"""How many draws ahead a `BufferedRng` can see."""


@part
class BufferedRng(NamedTuple):
    """The same stream, made a block at a time. That takes vector instructions, and lets us look ahead."""

    words: NDArray[np.uint64]  # the draws taken from this block, the state after it, and its draws with a few more

    random, below, wins_at_random = Rng.random, Rng.below, Rng.wins_at_random  # type: ignore[misc]

    @classmethod
    def at(cls, state: int) -> "BufferedRng":
        words = np.zeros(3 + _BLOCK + FORESIGHT, np.uint64)
        words[0], words[1] = _BLOCK, state
        return cls(words)

    def position(self) -> int:
        """The state of an `Rng` that would go on as this does. It is for Python."""
        return word(int(self.words[1]) - (_BLOCK - int(self.words[0])) * _INCREMENT)

    def bits(self) -> int:
        words, taken = self.words, word(self.words[0])
        if not usually(taken < _BLOCK):
            state, taken = word(words[1]), word(0)
            words[1] = word(state + word(_BLOCK) * _INCREMENT)
            for place in range(word(2), word(len(words))):
                state = word(state + _INCREMENT)
                words[place] = _mixed(state)
        words[0] = taken + word(1)
        return word(words[taken + word(2)])

    def foresee_below(self, bound: int) -> int:
        """What `below` will give `FORESIGHT` draws after the next one."""
        return unsigned((word(self.words[word(self.words[0]) + word(2 + FORESIGHT)]) >> 32) * word(bound) >> 32)


def streams(seed: int | None, count: int) -> list[Rng]:
    """Independent streams, so that drawing from one never shifts another. No seed gives fresh ones."""
    entropy = None if seed is None else check_count("seed", seed, high=2**128)
    states = np.random.SeedSequence(entropy).generate_state(count, np.uint64)
    return [Rng(np.full(_CACHE_LINE_WORDS, state)[:1]) for state in states]  # so that no two threads share a line


@inlined
def normal(rng: Rng) -> float:
    """A standard normal draw, by the Box-Muller transform."""
    radius = math.sqrt(-2 * math.log(1 - rng.random()))
    return radius * math.cos(2 * math.pi * rng.random())


@inlined
def gamma_variate(rng: Rng, shape: float) -> float:
    """A draw from the gamma distribution with a scale of 1, by Marsaglia and Tsang's method."""
    shrink = math.pow(1 - rng.random(), 1 / shape) if shape < 1 else 1.0
    d = (shape + 1 if shape < 1 else shape) - 1 / 3
    while True:
        x = normal(rng)
        root = 1 + x / math.sqrt(9 * d)
        v = root * root * root
        if v > 0 and math.log(1 - rng.random()) < x * x / 2 + d - d * v + d * math.log(v):
            return d * v * shrink


def open_generator() -> tuple[np.random.Generator, Indices]:
    """A NumPy generator, and a view of its state through which compiled code can reseed it."""
    bits = np.random.SFC64(0)
    words = (ctypes.c_uint64 * 5).from_address(bits.ctypes.state_address)
    words.owner = bits  # type: ignore[attr-defined]
    return np.random.Generator(bits), np.ctypeslib.as_array(words)


def seed_generator(words: Indices, seed: int) -> None:
    """As `reseed_generator`, from Python."""
    words[:4] = np.random.SeedSequence(seed).generate_state(4, np.uint64)
    words[4] = 0


@inlined
def reseed_generator(words: Indices, rng: Rng) -> None:
    words[0], words[1], words[2] = rng.bits(), rng.bits(), rng.bits()
    words[3], words[4] = 1, 0  # its counter, and its flag for a spare half word


@inlined
def steer_generator(words: Indices, uniform: float) -> None:
    """Make all its draws depend on `uniform` alone, and make the first `random()` equal to it.

    SFC64's next output is the sum of its first two words and its counter, so the first word can set that freely.
    """
    point = signed(uniform * _POINTS)
    second = scrambled(point)
    third = scrambled(second)
    words[1], words[2], words[3], words[4] = word(word(second) * _FIRST_MIX), word(word(third) * _SECOND_MIX), 1, 0
    words[0] = word(word(word(point) << 11 | word(third) >> 42) - word(words[1]) - word(1))


@inlined
def has_drawn(words: Indices) -> bool:
    """Since it was last reseeded or steered."""
    return signed(words[3]) != 1
