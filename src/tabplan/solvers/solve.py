"""`solve`: optimal values and a policy, with a true bound on their error."""

import math
from typing import Any

import numpy as np

from ..core.errors import InputError, check_count, check_number, one_of
from ..core.policy import Policy
from ..core.threads import cores
from ..problems.loader import load, load_mdp
from . import methods
from .bounds import Answer
from .horizon import induct
from .job import MAX_SECONDS, Budget
from .rtdp import TRIAL_METHODS
from .solution import Solution
from .totals import solve_table

METHODS: dict[str, methods.Method] = {
    "auto": methods.auto,
    "value-iteration": methods.value_iteration,
    "policy-iteration": methods.policy_iteration,
    "modified-policy-iteration": methods.modified_policy_iteration,
    "prioritized-sweeping": methods.prioritized_sweeping,
}
_SHORT = {"vi": "value-iteration", "pi": "policy-iteration", "mpi": "modified-policy-iteration"}
_DIGITS_ENOUGH = 1e-7  # where rounding stops short of tol, this share of the largest value still converges


def solve(
    problem: Any,
    method: str = "auto",
    *,
    tol: float = 1e-6,
    gamma: float | None = None,
    horizon: int | None = None,
    max_updates: int | None = None,
    max_seconds: float = MAX_SECONDS,
    threads: int | None = None,
    heuristic: Any = None,
    seed: int | None = 0,
) -> Solution:
    """Solve a problem that has a table, to within `tol` in every value, as far as floating point allows.

    With a `horizon`, that many rewards count. When `max_updates` (backups of a state) or `max_seconds` runs
    out first, the result has `converged` false, and its bound still holds. No result depends on `threads`.
    "rtdp" and "lrtdp" update only what matters from the start, so their bound is on `start_value` alone. They
    take a `heuristic` (a number, an array, a function of the state or a result) that is never below a true value.
    A world that changes is solved as it ends up; `problem.at(step).still()` is an earlier one.
    """
    method = one_of("method", _SHORT.get(str(method), method), [*METHODS, *TRIAL_METHODS])
    tol = check_number("tol", tol, 0, above=True)
    budget = Budget(
        math.inf if max_updates is None else check_count("max_updates", max_updates, 1),
        max_seconds if max_seconds == math.inf else check_number("max_seconds", max_seconds, 0, above=True),
        cores() if threads is None else check_count("threads", threads, 1),
    )
    if method in TRIAL_METHODS and horizon is None:
        problem = load(problem, gamma=gamma)
        if solution := TRIAL_METHODS[method](problem, heuristic, tol, budget, seed):
            return solution
        method, heuristic = "auto", None
    if heuristic is not None:
        raise InputError("only rtdp and lrtdp take a heuristic.")
    mdp = load_mdp(problem, gamma).at(math.inf)
    noise, next_values, schedule = mdp.dynamics.reward_noise, None, None
    if horizon is None:
        answer = solve_table(mdp.table, METHODS[method], tol, budget, noise, mdp.states.__getitem__)
    elif method in ("auto", "value-iteration"):
        method, (answer, next_values, schedule) = "backward-induction", induct(mdp.table, horizon, budget, noise)
    else:
        raise InputError(f"a horizon is solved by backward induction, not by {method}.")
    return Solution(
        mdp=mdp,
        policy=Policy(mdp.space, answer.policy),
        method=method,
        updates=budget.updates,
        schedule=schedule,
        next_values=next_values,
        **verdict(answer, tol),
    )


def verdict(answer: Answer, tol: float) -> dict[str, Any]:
    """The fields of an `Evaluation` that say how good an answer is."""
    bound, values = float(answer.error_bound), answer.values[:-1]
    within = f"every value is within {bound:.2g} of the truth" if bound < math.inf else "no bound is proved"
    if bound <= tol:
        converged, message = True, f"Converged: {within}."
    elif answer.out_of_budget:
        converged, message = False, f"Not converged: the budget ran out, and {within}."
    else:
        converged = bool(bound <= _DIGITS_ENOUGH * np.abs(values[np.isfinite(values)]).max(initial=0.01))
        message = f"{'Converged' if converged else 'Not converged'}: floating point allows no better, and {within}."
    return {"values": values, "error_bound": bound, "converged": converged, "message": message}
