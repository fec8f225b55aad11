"""`solve`: optimal values and a policy, with a true bound on their error."""

import math
from typing import Any

import numpy as np

from ..core.costs import oriented
from ..core.errors import InputError, check_count, check_number, one_of
from ..core.mdp import MDP
from ..core.policy import Policy
from ..core.threads import cores
from ..core.types import Floats
from ..problems.loader import load, load_mdp
from . import methods
from .bounds import Answer
from .horizon import Stage, induct, worlds_within
from .job import MAX_SECONDS, Budget
from .rtdp import TRIAL_METHODS
from .solution import Solution
from .undiscounted import solve_for_policy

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
    minimize: bool | None = None,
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
    With `minimize`, rewards are taken as costs. Values are then costs, and a heuristic is never above one.
    Under a horizon, each step sees a changing world as it is then. Without one, it is solved as it ends up.
    """
    method = one_of("method", _SHORT.get(str(method), method), [*METHODS, *TRIAL_METHODS])
    tol = check_number("tol", tol, 0, above=True)
    budget = Budget(
        math.inf if max_updates is None else check_count("max_updates", max_updates, 1),
        max_seconds if max_seconds == math.inf else check_number("max_seconds", max_seconds, 0, above=True),
        cores() if threads is None else check_count("threads", threads, 1),
    )
    if method in TRIAL_METHODS and horizon is None:
        problem = load(problem, gamma=gamma, minimize=minimize)
        if solution := TRIAL_METHODS[method](problem, heuristic, tol, budget, seed):
            return solution
        method, heuristic = "auto", None
    if heuristic is not None:
        raise InputError("only rtdp and lrtdp take a heuristic.")
    mdp = load_mdp(problem, gamma, minimize).at(math.inf if horizon is None else 0)
    next_values = schedule = None
    if horizon is None:
        noise = mdp.dynamics.reward_noise
        answer = solve_for_policy(mdp.table, METHODS[method], tol, budget, noise, mdp.states.__getitem__)
    elif method in ("auto", "value-iteration"):
        stages = [Stage(step, world.table, world.dynamics.reward_noise) for step, world in worlds_within(mdp, horizon)]
        schedule = np.zeros((int(horizon), len(mdp.states)), np.min_scalar_type(mdp.space.action_counts.max()))
        method, (answer, next_values) = "backward-induction", induct(stages, len(schedule), budget, schedule)
    else:
        raise InputError(f"a horizon is solved by backward induction, not by {method}.")
    fields = verdict(mdp, answer, next_values, tol)
    if np.isinf(answer.values).any() and not answer.out_of_budget:
        fields["message"] += " Where values are infinite, the policy does best on average per step."
    return Solution(
        policy=Policy(mdp.space, answer.policy), method=method, updates=budget.updates, schedule=schedule, **fields
    )


def verdict(mdp: MDP, answer: Answer, next_values: Floats | None, tol: float) -> dict[str, Any]:
    """The fields of an `Evaluation`: the values in the user's terms, and how good they are."""
    bound, values = float(answer.error_bound), answer.values[:-1]
    within = f"every value is within {bound:.2g} of the truth" if bound < math.inf else "no bound is proved"
    if bound <= tol:
        converged, message = True, f"Converged: {within}."
    elif answer.out_of_budget:
        converged, message = False, f"Not converged: the budget ran out, and {within}."
    else:
        converged = bool(bound <= _DIGITS_ENOUGH * np.abs(values[np.isfinite(values)]).max(initial=0.01))
        message = f"{'Converged' if converged else 'Not converged'}: floating point allows no better, and {within}."
    shown = {"mdp": mdp, "values": oriented(mdp, values), "next_values": oriented(mdp, next_values)}
    return shown | {"error_bound": bound, "converged": converged, "message": message}
