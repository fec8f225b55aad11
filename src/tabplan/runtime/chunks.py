"""Two ways for compiled code to heed Ctrl-C and the time: return often, or look at a clock."""

import math
import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .marks import part
from .primitives import call_python, usually
from .tiering import current_workload
from .types import Indices

CHUNK_SECONDS = 0.02


def budgets(first: int = 50_000, most: int = 4_000_000) -> Iterator[int]:
    """Endless budgets, each fitted to the time that the one before it took."""
    budget = first
    while True:
        began = time.perf_counter()
        yield budget
        growth = CHUNK_SECONDS / max(time.perf_counter() - began, CHUNK_SECONDS / 4)
        budget = min(max(int(budget * growth), 1), most)


@part
class Clock(NamedTuple):
    """Looks at a `Timer` now and then. That runs Python, which is when Ctrl-C is heard."""

    timer: int
    countdown: Indices  # (1,) steps until the next look; below 0 once time is up

    def tick(self) -> bool:
        """Count one step of work, and say whether there is time for it."""
        self.countdown[0] -= 1
        if usually(self.countdown[0] > 0):
            return True
        if self.countdown[0] == 0:
            self.countdown[0] = call_python(self.timer, 0, 0)
        return bool(self.countdown[0] > 0)

    def is_up(self) -> bool:
        return bool(self.countdown[0] < 0)


class Timer:
    """The Python side of a `Clock`. Keep it alive for as long as its clock runs."""

    def __init__(self, deadline: float = math.inf, most_steps: int = 2**20) -> None:
        self._workload = current_workload()
        self._deadline, self._most_steps = deadline, most_steps
        self._looked, self._steps = time.perf_counter(), 1
        self.clock = Clock(id(self), np.full(1, 2))

    def __call__(self, *_: int) -> int:
        now = time.perf_counter()
        if now >= self._deadline + self._workload.waited:  # the search starts once it has its machine code
            return -1
        self._steps = min(2 * self._steps, self._most_steps) if now - self._looked < 1e-4 else self._steps // 2 + 1
        self._looked = now
        return self._steps
