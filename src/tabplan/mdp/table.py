"""An MDP's numbers, as compiled code sees them."""

from typing import NamedTuple

import numpy as np

from ..runtime.marks import part
from ..runtime.primitives import signed
from ..runtime.rng import Rng
from ..runtime.types import NONE, Floats, Indices
from .backup import expected_backup, first_past


@part
class Table(NamedTuple):
    """State, then its pairs, then each pair's outcomes.

    An outcome that ends the episode has the successor `states`, one past the last. Arrays of values have an
    entry there that stays 0, so that no backup needs a branch.
    """

    first_pair: Indices  # (states + 1,)
    first_outcome: Indices  # (pairs + 1,)
    probability: Floats  # (outcomes,)
    successor: Indices  # (outcomes,)
    reward: Floats  # (pairs,) expected
    gamma: float

    def states(self) -> int:
        return len(self.first_pair) - 1

    def backup(self, pair: int, values: Floats) -> float:
        begin, end = self.first_outcome[pair], self.first_outcome[pair + 1]
        return expected_backup(self.reward[pair], self.gamma, self.probability, self.successor, begin, end, values)

    def best(self, state: int, values: Floats) -> tuple[int, float]:
        """The first pair of `state` with the largest backup, and that backup. An end has NONE and 0."""
        begin, end = self.first_pair[state], self.first_pair[state + 1]
        best_pair, best_value = NONE, -np.inf if begin < end else 0.0
        for pair in range(begin, end):
            value = self.backup(pair, values)
            if value > best_value:
                best_pair, best_value = signed(pair), value
        return best_pair, best_value

    def draw(self, pair: int, rng: Rng) -> int:
        """One outcome of `pair`, by its probability."""
        return first_past(self.probability, self.first_outcome[pair], self.first_outcome[pair + 1], rng.random())
