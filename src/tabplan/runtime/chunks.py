"""Two ways for compiled code to heed Ctrl-C and the time: return often, or look at a clock."""

import math
import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .marks import part
from .memory import sparse_zeros
from .primitives import call_python, signed, usually
from .tiering import current_workload
from .types import ENDLESS, Indices

CHUNK_SECONDS = 0.02
_TIMED_LOOKS = 8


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
    steps: Indices  # (2,) those until the next look, or below 0 once time is up; and those that all the time allows

    def tick(self) -> None:
        """Count a step of work that has been done."""
        self.steps[0] -= 1
        if not usually(self.steps[0] != 0):
            self.steps[0] = call_python(self.timer, 0, 0)

    def is_up(self) -> bool:
        return bool(self.steps[0] < 0)

    def affordable(self) -> int:
        return signed(self.steps[1])


class Timer:
    """The Python side of a `Clock`. Keep it alive for as long as its clock runs.

    It is looked at every tenth of a millisecond. Where the steps `may_stall`, their pace so far says too little about
    the next, so a deadline is looked at after each.
    """

    def __init__(self, deadline: float = math.inf, may_stall: bool = False) -> None:
        self._workload, self._deadline = current_workload(), deadline
        self._most_steps = 1 if may_stall and deadline < math.inf else 2**20
        self._began = self._looked = time.perf_counter()
        self._waited, self._steps, self._looks = self._workload.waited, 1, 0
        self.clock = Clock(id(self), sparse_zeros(2, np.int64))  # in a cache line of its own, for threads
        self.clock.steps[:] = 1, 0 if deadline < math.inf else ENDLESS

    def stop(self) -> None:
        self._deadline = -math.inf

    def __call__(self, _: int, __: int) -> int:
        now = time.perf_counter()
        if now >= self._deadline + self._workload.waited:  # the search starts once it has its machine code
            return -1
        if self._looks < _TIMED_LOOKS or self._most_steps > 1:
            self._set_pace(max(now - self._looked, 1e-9) / self._steps)
            self._looked, self._looks = now, self._looks + 1
        return self._steps

    def _set_pace(self, seconds: float) -> None:
        """The quickest of the first few says how many steps there is time for, since any one may be held up."""
        if self._looks < _TIMED_LOOKS:
            allowed = (self._deadline + self._waited - self._began) / seconds
            self.clock.steps[1] = max(self.clock.steps[1], min(allowed, ENDLESS))
        self._steps = max(min(2 * self._steps, self._most_steps, int(1e-4 / seconds)), 1)
