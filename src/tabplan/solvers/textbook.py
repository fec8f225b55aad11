"""Value iteration, modified policy iteration and policy iteration, with the iterates that a textbook gives.

All three repeat one sweep that improves the policy, and then evaluate that policy: not at all, by some sweeps, or
exactly (Puterman, 1994, chapter 6). Nothing is reordered, skipped or extrapolated.
"""

import contextlib
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..mdp.table import Table
from ..mdp.unstored import AnyTable
from ..runtime.errors import check_count
from ..runtime.types import Floats, Indices
from . import sweeps
from .bounds import Answer, optimise
from .graph import Graph
from .history import History
from .job import Budget, Job, Sweep, magnitude
from .methods import auto
from .tables import Chains, first_pairs, policy_chain
from .totals import UndefinedValueError, solve_table
from .undiscounted import solve_for_policy

MOST_IMPROVEMENTS = 1_000_000  # still to come, at the pace so far


@dataclass(frozen=True)
class Textbook:
    initial_values: Floats  # (states + 1,)
    evaluation_sweeps: float  # between two improvements. Infinity is an exact solution
    in_place: bool = False  # each state sees the new values of those before it
    history: History | None = None

    def improvements(self, job: Job) -> Iterator[Sweep]:
        values, policy, chains = self.initial_values, first_pairs(job.table), Chains(job.table, job.budget.threads)
        while True:
            sweep = job.sweep_in_place(values, policy) if self.in_place else job.sweep(values, policy)
            values = self._recorded("improvement", values, sweep.after, policy)
            yield sweep
            if self.evaluation_sweeps == math.inf:
                values = self._recorded("evaluation", values, _exact_values(job, policy, values), policy)
            elif self.evaluation_sweeps:
                values = self._evaluated(job, chains.of(policy), values, policy)

    def _evaluated(self, job: Job, chain: Table, values: Floats, policy: Indices) -> Floats:
        for _ in range(int(self.evaluation_sweeps)):
            if job.budget.spent():
                break
            after = values.copy()
            sweeps.follow(chain, after if self.in_place else values, after, 1, 0, job.states)
            job.budget.updates += job.states
            values = self._recorded("evaluation", values, after, policy)
        return values

    def _recorded(self, kind: str, before: Floats, after: Floats, policy: Indices) -> Floats:
        if self.history is not None:
            self.history.add(kind, before, after, policy)
        return after

    def solve(
        self, table: AnyTable, tol: float, budget: Budget, reward_noise: float, name: Callable[[int], object]
    ) -> tuple[Answer, bool]:
        """The answer, and whether its values are the last iterate. Where the iterates stall, `auto` stands in."""
        if table.gamma == 1:
            assert isinstance(table, Table)
            exact = solve_for_policy(table, auto, tol / 100, budget.same_deadline(), reward_noise, name)
            answer = self._towards(exact, Job(table, budget), tol)
            return (answer, True) if answer else (exact, False)
        with contextlib.suppress(_StalledError):
            return optimise(table, self._discounted, tol, budget, reward_noise), True
        return optimise(table, auto, tol, budget, reward_noise), False

    def _discounted(self, job: Job) -> Iterator[Sweep]:
        """With an even range of changes, the bound is the textbook's, and the values are not shifted.

        That bound holds in place too: a sweep leaves a Bellman residual of at most the discount times its own.
        """
        pace = _Pace(job)
        for sweep in self.improvements(job):
            if job.is_close(sweep.residual, sweep.after) or job.budget.spent():
                yield sweep._replace(low=-sweep.residual, high=sweep.residual)
            if pace.is_hopeless(sweep.residual / job.residual):
                raise _StalledError

    def _towards(self, exact: Answer, job: Job, tol: float) -> Answer | None:
        """With no discount, a small residual proves nothing, so the iterates are measured against a proved solution.

        They may settle on other values than the optimal ones, or on none.
        """
        finite, pace = np.isfinite(exact.values), _Pace(job)
        for sweep in self.improvements(job):
            distance = magnitude((sweep.after - exact.values)[finite])
            bound = (distance + exact.error_bound) * (1 + 4 * sweeps.EPSILON)
            is_close = bound <= tol or distance <= exact.error_bound
            if is_close or job.budget.spent():
                return Answer(np.where(finite, sweep.after, exact.values), exact.policy, bound, not is_close)
            if pace.is_hopeless(distance / tol) or sweep.residual <= job.rounding(magnitude(sweep.after)) / 2:
                break
        return None


class _StalledError(Exception):
    pass


class _Pace:
    """Looks at how fast the error falls, each time that the number of improvements has doubled."""

    def __init__(self, job: Job) -> None:
        self._count, self._next_look = 0, max(512, job.states) if job.budget.max_updates == math.inf else math.inf
        self._least = self._least_before = math.inf

    def is_hopeless(self, excess: float) -> bool:
        """`excess` is the error over the one that is wanted."""
        self._count, self._least = self._count + 1, min(self._least, excess)
        if self._count < self._next_look or self._least <= 1:
            return False
        fall = math.log(self._least_before / self._least) / (self._count / 2)
        self._next_look, self._least_before = 2 * self._count, self._least
        return fall * MOST_IMPROVEMENTS < math.log(self._least)


def _exact_values(job: Job, policy: Indices, values: Floats) -> Floats:
    """With no discount, the policy is first turned towards the end. States that still have no total keep `values`."""
    if job.table.gamma == 1:
        ending = Graph(job.stored).ending(policy)
        np.copyto(policy, ending, where=ending >= 0)
    job.budget.updates += job.states
    with contextlib.suppress(UndefinedValueError):
        precision = 1e-13 * magnitude(values) or 1e-13
        solved = solve_table(policy_chain(job.table, policy), auto, precision, job.budget.same_deadline()).values
        return np.where(np.isfinite(solved), solved, values)
    return values


def value_iteration(values: Floats, **options: Any) -> Textbook:
    """Back up every state, sweep after sweep."""
    return Textbook(values, 0, **options)


def policy_iteration(values: Floats, **options: Any) -> Textbook:
    """Improve the policy, solve for its values, and repeat."""
    return Textbook(values, math.inf, **options)


def modified_policy_iteration(values: Floats, evaluation_sweeps: int = 10, **options: Any) -> Textbook:
    """As policy iteration, with some sweeps in place of each exact solution."""
    return Textbook(values, check_count("evaluation_sweeps", evaluation_sweeps), **options)


TEXTBOOK_METHODS: dict[str, Callable[..., Textbook]] = {
    "value-iteration": value_iteration,
    "policy-iteration": policy_iteration,
    "modified-policy-iteration": modified_policy_iteration,
}
