"""All that a sample update needs of a pair of the count model, in one cache line."""

from typing import Any, NamedTuple

import numpy as np

from ..runtime.marks import inlined, part
from ..runtime.memory import sparse_zeros
from ..runtime.primitives import signed, unsigned, word
from ..runtime.rng import Rng
from ..runtime.types import INDEX, Floats, Indices, Records

STEP_DECAY = 0.6
FEW = 3
"""How many outcomes a summary has room for."""

# The forms of a summary, which is 0 until its pair is tried: one outcome, a draw among a few, or too many to hold.
CERTAIN, DRAWN, TOO_MANY = 1, 2, 3
# Once more pairs than this have several outcomes, every sample takes a draw, even where there is only one outcome.
# No draw then has to wait for a pair's memory, and no branch depends on it.
_MANY_PAIRS = 2_048

# `bounds` are the last draws of the first two outcomes.
_LINE = np.dtype(
    [("successors", INDEX, FEW), ("form", INDEX), ("rewards", float, FEW), ("bounds", np.uint64, 2), ("step", float)]
)


_STEPS = np.zeros(2**16)  # all agents share it


@inlined
def _last_draw(probability: float) -> int:
    """The largest of the 64-bit draws that together have this probability."""
    return word((word(signed(probability * 2.0**53)) << 11) - word(1))


@inlined
def draw_from(line: Any, rng: Rng) -> tuple[int, float]:
    draw = rng.bits()
    slot = word(draw > line["bounds"][0]) + word(draw > line["bounds"][1])
    return line["successors"][slot], line["rewards"][slot]


@part
class Summaries(NamedTuple):
    lines: Records  # (pairs,)
    random_pairs: Indices  # (1,) how many have more than one outcome
    steps: Floats  # by count: the step size, or 0 until it is needed

    @classmethod
    def empty(cls, pairs: int) -> "Summaries":
        return cls(sparse_zeros(pairs, _LINE), np.zeros(1, np.int64), _STEPS)

    def find(self, pair: int, size: int, successor: int, reward: float) -> int:
        """Which of a pair's few outcomes this is, counting from 1; or 0."""
        line, place = self.lines[pair], 0
        for slot in range(FEW):
            place += ((line["successors"][slot] == successor) & (line["rewards"][slot] == reward) & (slot < size)) * (
                slot + 1
            )
        return place

    def relist(self, pair: int, outcomes: Records, begin: int, size: int) -> None:
        """Take in which outcomes a pair has."""
        line = self.lines[pair]
        line["form"] = self._form(size)
        for slot in range(min(size, FEW)):
            line["successors"][slot], line["rewards"][slot] = (
                outcomes[begin + slot]["successor"],
                outcomes[begin + slot]["reward"],
            )

    def weigh(self, pair: int, outcomes: Records, begin: int, size: int, count: float) -> None:
        """Take in how often it has had them."""
        line, bounds, first = self.lines[pair], self.lines[pair]["bounds"], outcomes[begin]["count"]
        if size == 1:
            line["step"], bounds[0], bounds[1] = 1.0, _last_draw(1.0), _last_draw(1.0)
        else:
            bounds[0], bounds[1] = _last_draw(first / count), _last_draw((first + outcomes[begin + 1]["count"]) / count)
            line["step"] = self._decayed_step(count)

    def count_random_pairs(self, change: int) -> None:
        before = self._form(1)
        self.random_pairs[0] += change
        for pair in range(len(self.lines) if self._form(1) != before else 0):
            if self.lines[pair]["bounds"][0] == _last_draw(1.0):
                self.lines[pair]["form"] = self._form(1)

    def _form(self, size: int) -> int:
        is_certain = size == 1 and self.random_pairs[0] <= _MANY_PAIRS
        return CERTAIN if is_certain else DRAWN if size <= FEW else TOO_MANY

    def _decayed_step(self, count: float) -> float:
        """A power takes as long as all else that a real step does to the model, so those of small counts are kept."""
        if count >= len(self.steps):
            return float(count**-STEP_DECAY)
        if self.steps[unsigned(count)] == 0:
            self.steps[unsigned(count)] = count**-STEP_DECAY
        return float(self.steps[unsigned(count)])
