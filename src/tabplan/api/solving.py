"""`solve`: optimal values, with a true bound on their error."""

import dataclasses
import math
from typing import Any

import numpy as np

from ..mdp.costs import oriented
from ..mdp.given_values import given_values
from ..mdp.policy import Policy
from ..mdp.problem import MDP
from ..problems.loader import load, load_mdp
from ..runtime.errors import InputError, check_count, check_flag, check_number, one_of
from ..runtime.settings import given
from ..runtime.threads import cores
from ..runtime.types import Indices
from ..solvers.average import solve_average
from ..solvers.bounds import optimise
from ..solvers.history import History
from ..solvers.horizon import Stage, induct, worlds_within
from ..solvers.job import MAX_SECONDS, Budget
from ..solvers.methods import METHODS, auto
from ..solvers.rtdp import TRIAL_METHODS, TrialAnswer
from ..solvers.textbook import TEXTBOOK_METHODS
from ..solvers.undiscounted import solve_for_policy
from .criteria import average_verdict, is_average_criterion, verdict
from .policies import given_state_values
from .solutions import Evaluation, Solution

ALL_METHODS: dict[str, Any] = {"auto": auto} | TEXTBOOK_METHODS | METHODS | TRIAL_METHODS
_SHORT = {"vi": "value-iteration", "pi": "policy-iteration", "mpi": "modified-policy-iteration"}


def solve(
    problem: Any,
    method: str = "auto",
    *,
    tol: float = 1e-6,
    gamma: float | None = None,
    minimize: bool | None = None,
    criterion: str = "discounted",
    horizon: int | None = None,
    final_values: Any = None,
    max_updates: int | None = None,
    max_seconds: float = MAX_SECONDS,
    threads: int | None = None,
    history: bool = False,
    in_place: bool = False,
    evaluation_sweeps: int | None = None,
    initial_values: Any = None,
    heuristic: Any = None,
    seed: int | None = 0,
) -> Solution:
    """Solve a problem that has a table, to within `tol` in every value, as far as floating point allows.

    When `max_updates` (backups of a state) or `max_seconds` runs out first, the result has `converged` false, and its
    bound still holds. No result depends on `threads`. With `minimize`, rewards are taken as costs, and so are values.

    With `criterion="average"`, the reward per step in the long run counts, and the result has a `gain` and a `bias`.
    With a `horizon`, that many rewards count, and then the `final_values` of the state that is reached: a number, an
    array, a dict, a function of the state or a result. Each step sees a changing world as it is then. Without a
    horizon, it is solved as it ends up.

    "value-iteration", "modified-policy-iteration" and "policy-iteration" give the textbook's iterates, from
    `initial_values` or else from 0, and `history` keeps each sweep. Sweeps are synchronous unless `in_place`. The
    second makes `evaluation_sweeps` (10) between two improvements.

    "rtdp" and "lrtdp" update only what matters from the start, so their bound is on `start_value` alone. They take a
    `heuristic`, in the forms of `final_values`, that is never worse than a true value.
    """
    method = one_of("method", _SHORT.get(str(method), method), ALL_METHODS)
    tol, is_average = (
        check_number("tol", tol, 0, above=True),
        is_average_criterion(criterion, gamma, horizon, final_values),
    )
    budget = Budget(
        math.inf if max_updates is None else check_count("max_updates", max_updates, 1),
        max_seconds if max_seconds == math.inf else check_number("max_seconds", max_seconds, 0, above=True),
        cores() if threads is None else check_count("threads", threads, 1),
    )
    history, in_place = check_flag("history", history), check_flag("in_place", in_place)
    options = given(in_place=in_place or None, evaluation_sweeps=evaluation_sweeps, initial_values=initial_values)
    _check_method(method, is_average, horizon, [*options, *["history"] * history, *given(heuristic=heuristic)])
    if method in TRIAL_METHODS:
        problem = load(problem, gamma=gamma, minimize=minimize)
        if found := TRIAL_METHODS[method](problem, _optimistic(heuristic), tol, budget, seed):
            return _trial_solution(found, method)
        method = "auto"
    mdp = load_mdp(problem, 1 if is_average else gamma, minimize)
    mdp, record = mdp.at(math.inf) if horizon is None else mdp, History(mdp) if history else None
    if is_average:
        average = solve_average(mdp.any_table, tol, budget, mdp.reward_noise)
        pairs, fields = average.policy, average_verdict(mdp, average, tol, budget)
    elif horizon is not None:
        method, (pairs, fields) = "backward-induction", _by_induction(mdp, horizon, final_values, tol, budget, record)
    else:
        pairs, fields = _without_horizon(mdp, method, tol, budget, record, **options)
    iterates = record.iterates if record else None
    return Solution(policy=Policy(mdp.space, pairs), method=method, updates=budget.updates, history=iterates, **fields)


def _check_method(method: str, is_average: bool, horizon: int | None, options: list[str]) -> None:
    if is_average and method != "auto":
        raise InputError(f"the average criterion is solved by the method auto, not by {method}.")
    if horizon is not None and method not in ("auto", "value-iteration"):
        raise InputError(f"a horizon is solved by backward induction, not by {method}.")
    takers = {option: list(TEXTBOOK_METHODS) for option in ("history", "in_place", "initial_values")}
    takers |= {"evaluation_sweeps": ["modified-policy-iteration"], "heuristic": list(TRIAL_METHODS)}
    for option in options:
        if horizon is not None and option != "history":
            raise InputError(f"a horizon is solved by backward induction, which takes no {option}.")
        if horizon is None and method not in takers[option]:
            *others, last = takers[option]
            names = f"{', '.join(others)} and {last} take" if others else f"{last} takes"
            raise InputError(f"only {names} {'a ' * (option == 'heuristic')}{option}.")


def _without_horizon(
    mdp: MDP, method: str, tol: float, budget: Budget, history: History | None, **options: Any
) -> tuple[Indices, dict[str, Any]]:
    needs_all = mdp.gamma == 1 or options.get("in_place") or method == "prioritized-sweeping"
    table: Any = mdp.table if needs_all else mdp.any_table
    arguments, is_own = (tol, budget, mdp.reward_noise, mdp.states.__getitem__), True
    if method in TEXTBOOK_METHODS:
        values = given_values("initial_values", given_state_values(options.pop("initial_values", None), mdp), mdp)
        answer, is_own = TEXTBOOK_METHODS[method](values, history=history, **options).solve(table, *arguments)
    elif mdp.gamma < 1:
        answer = optimise(table, METHODS[method], tol, budget, mdp.reward_noise, mdp.can_end)
    else:
        answer = solve_for_policy(table, METHODS[method], *arguments)
    fields = verdict(mdp, answer, None, tol)
    if not is_own:
        fields["message"] += f" The iterates of {method} stalled, or were far too slow, so these values are auto's."
    if np.isinf(answer.values).any() and not answer.out_of_budget:
        fields["message"] += " Where values are infinite, the policy does best on average per step."
    return answer.policy, fields


def _by_induction(
    mdp: MDP, horizon: int, final_values: Any, tol: float, budget: Budget, history: History | None
) -> tuple[Indices, dict[str, Any]]:
    stages = (Stage(step, world.any_table, world.reward_noise) for step, world in worlds_within(mdp, horizon))
    final = given_values("final_values", given_state_values(final_values, mdp), mdp)
    schedule = np.zeros((int(horizon), len(mdp.states)), np.min_scalar_type(mdp.space.action_counts.max()))
    answer, next_values = induct(stages, len(schedule), budget, final, schedule, history)
    return answer.policy, verdict(mdp.at(0), answer, next_values, tol) | {"schedule": schedule}


def _optimistic(heuristic: Any) -> Any:
    """A solution may be too low by as much as its bound, so as a heuristic it is raised by that."""
    if isinstance(heuristic, Evaluation) and 0 < heuristic.error_bound < math.inf:
        return dataclasses.replace(heuristic, values=heuristic.values + oriented(heuristic.mdp, heuristic.error_bound))
    return heuristic


def _trial_solution(found: TrialAnswer, method: str) -> Solution:
    mdp, values, policy, updates, bound, converged = found
    within = f"the start's value is within {bound:.2g} of the truth" if bound < math.inf else "no bound is proved"
    outcome = f"Converged: {within}." if converged else f"Not converged: the budget ran out, and {within}."
    touched, side = np.flatnonzero(updates), "lower" if mdp.minimize else "upper"
    return Solution(
        mdp=mdp,
        values=oriented(mdp, values),
        policy=Policy(mdp.space, policy),
        error_bound=bound,
        converged=converged,
        message=f"{outcome} Other values are {side} bounds. {len(touched):,} states were updated.",
        method=method,
        updates=int(updates.sum()),
        state_updates=dict(zip(mdp.states.take(touched), updates[touched].tolist())),
    )
