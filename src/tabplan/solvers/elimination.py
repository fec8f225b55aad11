"""Action elimination: upper bounds on the pairs' backups, kept true as the values change."""

import functools

import numpy as np

from ..mdp.table import Table
from ..runtime.kernels import kernel_with
from ..runtime.primitives import unsigned
from ..runtime.threads import in_slices
from ..runtime.types import INDEX, Floats, Indices
from .job import Job, magnitude
from .sweeps import UpperBounds

_BLOCKS = 5  # in a window
LONG_ROW = 16  # outcomes. A shorter backup costs little more than its bound


@kernel_with(work=lambda table, *others: len(table.successor) * (others[-1] - others[-2]) / len(table.reward))
def _find_windows(table: Table, shift: int, anywhere: int, window: Indices, begin: int, end: int) -> None:
    for pair in range(begin, end):
        low = high = table.successor[table.first_outcome[pair]]
        for outcome in range(table.first_outcome[pair], table.first_outcome[pair + 1]):
            low, high = min(low, table.successor[outcome]), max(high, table.successor[outcome])
        window[pair] = unsigned(low >> shift if (high >> shift) < (low >> shift) + _BLOCKS else anywhere)


class Eliminator:
    """A backup rises by no more than the values of its successors do.

    Where a pair's successors have nearby numbers, as with a stock or a queue, only a window of the states counts.
    """

    def __init__(self, job: Job) -> None:
        self._job, self._values = job, np.zeros(job.states + 1)
        self._bounds = UpperBounds(job.table.reward.copy(), 0.0)  # the backups of zero values are the rewards
        self._window, self._shift = np.zeros(0, INDEX), 0
        if isinstance(table := job.table, Table) and job.outcomes >= LONG_ROW * len(table.reward):
            pairs = np.linspace(0, len(table.reward) - 1, 25).astype(int)
            rows = [table.successor[table.first_outcome[pair] : table.first_outcome[pair + 1]] for pair in pairs]
            width = sorted(int(row.max() - row.min()) for row in rows)[-3]
            if 16 * width < job.states:
                self._shift, self._window = (width // (_BLOCKS - 1)).bit_length(), np.empty(len(table.reward), INDEX)
                work = functools.partial(_find_windows, table, self._shift, self._blocks, self._window)
                in_slices(work, len(table.reward), job.outcomes, job.budget.threads)

    @property
    def _blocks(self) -> int:
        return (self._job.states >> self._shift) + 1

    def bounds_for(self, values: Floats) -> UpperBounds:
        job, (bounds, drift) = self._job, self._bounds
        rise, size = values - self._values, max(magnitude(values), magnitude(self._values))
        rounding, highest = job.rounding(size + abs(drift)), float(rise[: None if job.can_end else -1].max())
        if len(self._window):
            padded = np.full((self._blocks + _BLOCKS - 1) << self._shift, -np.inf)
            padded[: job.states + job.can_end] = rise[: job.states + job.can_end]
            by_block = padded.reshape(-1, 1 << self._shift).max(axis=1)
            by_window = np.max([by_block[first : first + self._blocks] for first in range(_BLOCKS)], axis=0)
            bounds += (job.table.gamma * np.append(by_window.clip(-2 * size), highest) + rounding).take(self._window)
        else:
            self._bounds = UpperBounds(bounds, drift + job.table.gamma * highest + rounding)
        self._values = values
        return self._bounds
