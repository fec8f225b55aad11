"""Drawing the outcomes of a table."""

from typing import NamedTuple

import numpy as np

from ..runtime.kernels import kernel
from ..runtime.marks import part
from ..runtime.rng import Rng
from ..runtime.types import Floats
from .backup import first_above
from .table import Table

_MANY_OUTCOMES = 8  # from which a binary search beats a scan


@part
class Sampler(NamedTuple):
    table: Table
    rewards: Floats  # (outcomes,)
    running_sums: Floats  # (outcomes,) of each pair's probabilities; empty where no pair has many

    @classmethod
    def of(cls, table: Table, rewards: Floats) -> "Sampler":
        has_many = np.diff(table.first_outcome).max(initial=0) >= _MANY_OUTCOMES
        sampler = cls(table, rewards, np.empty(len(rewards) if has_many else 0))
        if has_many:
            _accumulate(table, sampler.running_sums)
        return sampler

    def draw(self, pair: int, rng: Rng) -> tuple[int, float]:
        """A next state and a reward."""
        table = self.table
        if len(self.running_sums):
            outcome = first_above(
                self.running_sums, table.first_outcome[pair], table.first_outcome[pair + 1], rng.random()
            )
        else:
            outcome = table.draw(pair, rng)
        return table.successor[outcome], self.rewards[outcome]


@kernel
def _accumulate(table: Table, running_sums: Floats) -> None:
    for pair in range(len(table.reward)):
        total = 0.0
        for outcome in range(table.first_outcome[pair], table.first_outcome[pair + 1]):
            running_sums[outcome] = total = total + table.probability[outcome]
