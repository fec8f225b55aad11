"""`solve` and `evaluate`: exact values, with a true bound on their error."""

import dataclasses
import math
from typing import Any, overload

import numpy as np

from ..mdp.choices import choices
from ..mdp.costs import oriented
from ..mdp.policy import Policy
from ..mdp.problem import MDP
from ..problems.loader import load, load_mdp
from ..runtime.errors import InputError, check_count, check_number, one_of
from ..runtime.settings import given
from ..runtime.threads import cores
from ..runtime.types import Floats
from ..solvers.bounds import Answer
from ..solvers.evaluation import unknown_states
from ..solvers.horizon import Stage, chain_stage, induct, worlds_within
from ..solvers.job import MAX_SECONDS, Budget
from ..solvers.methods import METHODS, auto
from ..solvers.rtdp import TRIAL_METHODS, TrialAnswer
from ..solvers.simulation import check_episodes
from ..solvers.totals import solve_table
from ..solvers.undiscounted import solve_for_policy
from .policies import given_policy
from .simulating import SimulatedEvaluation, trial_of
from .solutions import Evaluation, Solution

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
        if found := TRIAL_METHODS[method](problem, _optimistic(heuristic), tol, budget, seed):
            return _trial_solution(found, method)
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
    fields = _verdict(mdp, answer, next_values, tol)
    if np.isinf(answer.values).any() and not answer.out_of_budget:
        fields["message"] += " Where values are infinite, the policy does best on average per step."
    return Solution(
        policy=Policy(mdp.space, answer.policy), method=method, updates=budget.updates, schedule=schedule, **fields
    )


@overload
def evaluate(problem: Any, policy: Any, *, episodes: int, **options: Any) -> SimulatedEvaluation: ...


@overload
def evaluate(problem: Any, policy: Any, *, episodes: None = None, **options: Any) -> Evaluation: ...


def evaluate(  # type: ignore[misc]
    problem: Any,
    policy: Any,
    *,
    gamma: float | None = None,
    minimize: bool | None = None,
    horizon: int | None = None,
    otherwise: Any = None,
    tol: float = 1e-10,
    episodes: int | None = None,
    seed: int | None = 0,
    state: Any = None,
) -> Any:
    """The exact values of a policy, with no limit on an episode's length unless there is a `horizon`.

    With `episodes`, it plays so many instead, which needs no table, and gives a `SimulatedEvaluation`: an estimate,
    with an interval. They are cut at the `horizon`, or as `simulate` cuts them. `state` is as for `learn`.

    `policy` maps each state to an action, or to a dict of actions and probabilities. It may also be a function
    of the state, an array of action indices (states,) or of probabilities (states, actions), "random",
    a result that has a policy, the path of a saved one, or "file.py:name".
    States that it leaves out follow the policy `otherwise`. Without one they must be out of the start's reach,
    and what depends on them is NaN. A changing world and `minimize` are as for `solve`.
    """
    problem = load(problem, gamma, minimize, **given(state=state))
    if episodes is not None:
        trial = trial_of(problem, policy, otherwise, seed, "horizon", horizon)
        return SimulatedEvaluation.of(trial, check_episodes("episodes", episodes))
    mdp, tol = load_mdp(problem), check_number("tol", tol, 0, above=True)
    worlds = [(0, mdp.at(math.inf))] if horizon is None else worlds_within(mdp, horizon)
    mdp, space = worlds[0][1], mdp.space
    pairs, weights = choices(space, given_policy(policy))
    if otherwise is not None:
        more_pairs, more_weights = choices(space, given_policy(otherwise))
        needed = ~np.isin(space.pair_state[more_pairs], space.pair_state[pairs])
        pairs, weights = np.append(pairs, more_pairs[needed]), np.append(weights, more_weights[needed])
    stages = [chain_stage(step, world, pairs, weights) for step, world in worlds]
    unknown = unknown_states(mdp, [stage.table for stage in stages])
    budget, next_values = Budget(max_seconds=MAX_SECONDS, threads=cores()), None
    if horizon is None:
        answer = solve_table(stages[0].table, auto, tol, budget, stages[0].reward_noise, mdp.states.__getitem__)
    else:
        answer, next_values = induct(stages, int(horizon), budget)
    answer.values[:-1][unknown] = np.nan
    return Evaluation(policy_pairs=(pairs, weights), **_verdict(mdp, answer, next_values, tol))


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


def _verdict(mdp: MDP, answer: Answer, next_values: Floats | None, tol: float) -> dict[str, Any]:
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
