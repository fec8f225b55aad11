"""What a method is asked for, what it has spent, and the sweep by which it shows its work."""

import functools
import math
import time
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..mdp.table import Table
from ..mdp.unstored import AnyTable
from ..runtime.threads import in_slices
from ..runtime.types import INDEX, Floats, Indices
from . import sweeps

MAX_SECONDS = 600.0


class Sweep(NamedTuple):
    """One backup of every state, from the same values. All bounds come from its least and greatest change."""

    before: Floats  # (states + 1,)
    after: Floats  # (states + 1,)
    policy: Indices
    low: float
    high: float

    @property
    def residual(self) -> float:
        return max(-self.low, self.high, 0.0)


@dataclass
class Budget:
    max_updates: float = math.inf
    max_seconds: float = math.inf
    threads: int = 1
    updates: int = 0  # backups of one state, under all its actions or under one
    began: float = field(default_factory=time.perf_counter)

    def spent(self) -> bool:
        return self.updates >= self.max_updates or time.perf_counter() - self.began >= self.max_seconds

    def same_deadline(self) -> "Budget":
        """For side work, whose updates are not the method's."""
        return Budget(max_seconds=self.max_seconds, threads=self.threads, began=self.began)

    def sweeps_left(self, states: int, wanted: int) -> int:
        return int(max(1, min(wanted, (self.max_updates - self.updates) / states)))


class Job:
    """A table that is discounted, or in which ending is always possible and never ending is worth minus infinity."""

    def __init__(self, table: AnyTable, budget: Budget, residual: float = 0.0, may_end: bool = True) -> None:
        """Where it is known that no outcome ends the episode, `may_end` spares a pass over them all."""
        self.table, self.budget = table, budget
        self.states = len(table.first_pair) - 1
        self.residual = residual  # there is no use in showing a sweep that changes a value by more
        if isinstance(table, Table):
            self.outcomes, self.widest = len(table.successor), int(np.diff(table.first_outcome).max())
            has_endings = may_end and bool(table.successor.max() == self.states)
        else:
            self.outcomes, self.widest, has_endings = table.dynamics.outcomes, table.widest, table.dynamics.can_end
        self.can_end = has_endings or not np.diff(table.first_pair).all()

    @property
    def stored(self) -> Table:
        assert isinstance(self.table, Table), "this method needs the whole table"
        return self.table

    def rounding(self, size: float) -> float:
        """The most that floating point can put into one backup, among values of this size."""
        return (self.widest + 12) * sweeps.EPSILON * size

    def is_close(self, residual: float, values: Floats) -> bool:
        return residual <= self.residual or residual <= self.rounding(magnitude(values)) / 2

    def sweep(
        self,
        values: Floats,
        policy: Indices,
        upper_bounds: sweeps.UpperBounds = sweeps.NO_UPPER_BOUNDS,
        after: Floats | None = None,
    ) -> Sweep:
        """`sweeps.improve` over every state, which changes `policy` in place."""
        after = np.zeros(self.states + 1) if after is None else after
        table = self.table if isinstance(self.table, Table) else self._backed_up(values, upper_bounds, after)
        work = functools.partial(sweeps.improve, table, values, after, policy, upper_bounds)
        lows, highs = zip(*in_slices(work, self.states, self.outcomes, self.budget.threads))
        self.budget.updates += self.states
        return Sweep(values, after, policy, min(lows), max(highs))

    def sweep_in_place(self, values: Floats, policy: Indices) -> Sweep:
        after = values.copy()
        low, high = sweeps.improve(self.stored, after, after, policy, sweeps.NO_UPPER_BOUNDS, 0, self.states)
        self.budget.updates += self.states
        return Sweep(values, after, policy, low, high)

    def _backed_up(self, values: Floats, upper_bounds: sweeps.UpperBounds, own: Floats) -> Table:
        """In place of a table that is not stored: one with no outcomes, whose rewards are the backups to compare."""
        first_pair, (bounds, drift), pairs = self.table.first_pair, upper_bounds, None
        if len(bounds):
            pairs = np.flatnonzero(~(bounds + drift < np.repeat(own[:-1], np.diff(first_pair))))
        q = np.zeros(len(self.table.reward))
        q[slice(None) if pairs is None else pairs] = sweeps.action_values(
            self.table, values, self.budget.threads, pairs
        )
        return Table(first_pair, np.zeros(len(q) + 1, INDEX), np.empty(0), np.empty(0, INDEX), q, 1.0)


def magnitude(values: Floats) -> float:
    return float(max(values.max(), -values.min()))
