"""Bringing values nearer to those of one policy after another, by the cheapest means that proves quick enough.

Sweeps serve a chain that mixes fast, BiCGSTAB one that mixes at a middling pace, and sparse factors a slow one.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..mdp.table import Table
from ..runtime.threads import in_slices
from ..runtime.types import Floats
from . import sweeps
from .graph import Graph
from .job import Job
from .linear import by_elimination, by_krylov, factors_of, system_of
from .tables import Folded

_PLAIN_STEPS, _MOST_STEPS = 8, 3_000  # of BiCGSTAB, before it gets a preconditioner and before it gives up
_FEW_SWEEPS = 1_001  # as a discount of 0.99 needs
_REUSING_STEPS = 5  # with an earlier policy's factors. Each costs about a tenth of making new ones


class Evaluator:
    def __init__(self, job: Job, may_factorise: bool) -> None:
        self._job, self._may_factorise = job, may_factorise
        self._sweeps_are_slow = False
        self._most_steps: int | None = None  # of BiCGSTAB with a preconditioner, once it needs one
        self._factors: Any = None
        self.is_stuck = False

    @property
    def uses_factors(self) -> bool:
        return self._factors is not None

    def follow(self, chain: Table, before: Floats, after: Floats) -> float:
        """One sweep, and the size of its changes. With no endings, a change that all values share does not count."""
        job, work = self._job, functools.partial(sweeps.follow, chain, before, after, 1)
        lows, highs = zip(*in_slices(work, job.states, len(chain.successor), job.budget.threads))
        job.budget.updates += job.states
        return float(max(-min(lows), max(highs)) if job.can_end else max(highs) - min(lows))

    def nearer(self, chain: Table, values: Floats, target: float, changed: float) -> Floats:
        """Values that a sweep changes by about `target`. A share of the states has `changed` its action."""
        job, after = self._job, np.zeros(len(values))
        spread = self.follow(chain, values, after)
        if spread <= target:
            return after
        step = by_elimination(chain._replace(reward=self._residual(values, after)), job.outcomes)
        if step is not None:
            return values + step
        slow = 0.65 if len(chain.successor) > 4 * job.states else 0.88  # beside short rows, BiCGSTAB costs more
        for count in range(60):
            if self._sweeps_are_slow or spread <= target or job.budget.spent():
                break
            values, after, last = after, values, spread
            spread = self.follow(chain, values, after)
            self._sweeps_are_slow = count > 1 and spread > slow * last and spread * (spread / last) ** 8 > target
        if spread <= target or job.budget.spent():
            return after
        step = self._correction(chain, self._residual(values, after), max(target / spread / 2, 1e-10), changed)
        return after if step is None else values + np.append(step, 0.0)

    def _residual(self, values: Floats, after: Floats) -> Floats:
        """Solving for what is left over keeps the numbers small, and so their rounding."""
        residual = (after - values)[:-1]
        return residual if self._job.can_end else residual - residual.mean()

    def _correction(self, chain: Table, residual: Floats, precision: float, changed: float) -> Floats | None:
        if self._factors is None:
            step, is_done = self._by_krylov(chain, residual, precision)
            if is_done or self._job.budget.spent():
                return step
            if not self._may_factorise:
                self.is_stuck = True
                return step
        system = system_of(chain)
        if self._factors is not None and changed < 0.02:
            step, left = by_krylov(system, residual, precision, _REUSING_STEPS, self._factors)
            if left <= max(precision, 1e-4):
                return step
        self._factors = None  # to free their memory first
        self._factors = factors_of(system)
        self._job.budget.updates += self._job.states
        return np.asarray(self._factors.solve(residual))

    def _by_krylov(self, chain: Table, residual: Floats, precision: float) -> tuple[Floats | None, bool]:
        """With whether it got there. Once it is slow, it may take as long for one policy as factors would."""
        job, step, left = self._job, np.zeros(self._job.states), 1.0
        if self._most_steps is None:
            step, left = self._steps(self._plain(chain), residual, precision, _PLAIN_STEPS)
            if left <= 3 * precision:
                return step, True
            # With a discount well under 1, ordered sweeps of a small table are soon done, however slowly it mixes.
            is_stored, sweeps_needed = isinstance(job.table, Table), 10 / (1 - chain.gamma)
            if is_stored and sweeps_needed <= _FEW_SWEEPS and job.outcomes <= 64 * job.states:
                self._may_factorise = False
                return step, left < 0.25
            self._most_steps = int(min(_steps_for_factors(chain), _MOST_STEPS))
            self._may_factorise &= not is_stored or sweeps_needed > 20 * self._most_steps
        system, residual = self._preconditioned(chain, residual)
        steps_left, rest = self._most_steps, residual - system @ step if step.any() else residual
        while (left := math.sqrt(np.square(rest).sum() / np.square(residual).sum())) > 3 * precision:
            if left < 1e-3 and steps_left < self._most_steps == _MOST_STEPS:  # factors might take all memory
                break
            if steps_left <= 0 or job.budget.spent():
                return step if left < 1 else None, False
            steps = min(steps_left, 10**9 // job.outcomes + 50)  # between two looks at the clock
            more, share = self._steps(system, rest, precision / left, steps)
            step, steps_left = step + more, steps_left - steps
            if left * share <= 3 * precision:
                break
            rest = residual - system @ step
        return step, True

    def _steps(self, system: Any, right: Floats, precision: float, steps: int) -> tuple[Floats, float]:
        step, left = by_krylov(system, right, precision, self._job.budget.sweeps_left(2 * len(right), steps))
        return (step, left) if left < 1 else (np.zeros(len(right)), 1.0)

    def _plain(self, chain: Table) -> Any:
        unrewarded = chain._replace(reward=np.zeros(self._job.states))

        def swept(values: Floats) -> Floats:
            self.follow(unrewarded, values, after := np.zeros(len(values)))
            return after

        return self._system(swept, 1.0)

    def _preconditioned(self, chain: Table, residual: Floats) -> tuple[Any, Floats]:
        """The same equations, for the fixed point of a sweep both ways. That carries values along any steady drift."""
        job, nothing = self._job, np.zeros(self._job.states)
        folded = Folded.of(chain._replace(reward=nothing + 1)).table

        def swept(values: Floats, reward: Floats = nothing) -> Floats:
            sweeps.follow_both_ways(folded._replace(reward=reward), values)
            job.budget.updates += 2 * job.states
            return values

        shared, right = (swept(np.zeros(job.states + 1), folded.reward * each)[:-1] for each in (1, residual))
        return self._system(swept, shared / shared.mean()), right

    def _system(self, swept: Callable[[Floats], Floats], shared: Floats | float) -> Any:
        """`shared` is the direction of what the system makes of equal values, which is tiny where nothing ends.

        Adding a multiple of it takes away that eigenvalue, and changes the solution only by a constant.
        """
        from scipy.sparse.linalg import LinearOperator

        def times(vector: Floats) -> Floats:
            (values := np.zeros(len(vector) + 1))[:-1] = vector
            product = vector - swept(values)[:-1]
            if not self._job.can_end:
                product += shared * (vector.sum() / len(vector))
            return product

        return LinearOperator((self._job.states,) * 2, times, dtype=float)


def _steps_for_factors(chain: Table) -> float:
    """Roughly what factors cost, in steps of BiCGSTAB. They fill in with the cube of the graph's width."""
    graph = Graph(chain)
    entered = np.bincount(chain.successor, chain.probability, graph.states + 1)[:-1]
    walk = graph.walk(graph.everything(), np.arange(graph.states) == entered.argmax())
    width = graph.states / (int(walk.distance.max()) + 1)
    # Both are in nanoseconds.
    return (700 * graph.states + 5 * width**3) / (6 * len(chain.successor) + 30 * graph.states + 150_000)
