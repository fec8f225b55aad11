"""`solve` and `evaluate`: exact values, with a true bound on their error."""

import dataclasses
import functools
import inspect
import math
from collections.abc import Callable
from typing import Any, overload

import numpy as np

from ..mdp.choices import choices
from ..mdp.costs import oriented
from ..mdp.given_values import given_values
from ..mdp.policy import Policy
from ..mdp.problem import MDP
from ..problems.loader import load, load_mdp
from ..runtime.errors import InputError, check_count, check_flag, check_number, counted, one_of
from ..runtime.parameters import named_parameters
from ..runtime.settings import given
from ..runtime.threads import cores
from ..runtime.types import Floats, Indices
from ..solvers.average import Average, solve_average
from ..solvers.bounds import Answer, optimise
from ..solvers.evaluation import unknown_states
from ..solvers.history import History
from ..solvers.horizon import Stage, chain_stage, induct, worlds_within
from ..solvers.job import MAX_SECONDS, Budget
from ..solvers.methods import METHODS, auto
from ..solvers.rtdp import TRIAL_METHODS, TrialAnswer
from ..solvers.simulation import check_episodes
from ..solvers.textbook import TEXTBOOK_METHODS
from ..solvers.totals import solve_table
from ..solvers.undiscounted import solve_for_policy
from .policies import given_policy, given_state_values, state_headers
from .simulating import SimulatedEvaluation, trial_of
from .solutions import Evaluation, Solution

ALL_METHODS: dict[str, Any] = {"auto": auto} | TEXTBOOK_METHODS | METHODS | TRIAL_METHODS
_SHORT = {"vi": "value-iteration", "pi": "policy-iteration", "mpi": "modified-policy-iteration"}
_DIGITS_ENOUGH = 1e-7  # where rounding stops short of tol, this share of the largest value still converges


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
    tol, is_average = check_number("tol", tol, 0, above=True), _is_average(criterion, gamma, horizon, final_values)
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
        pairs, fields = average.policy, _average_verdict(mdp, average, tol, budget)
    elif horizon is not None:
        method, (pairs, fields) = "backward-induction", _by_induction(mdp, horizon, final_values, tol, budget, record)
    else:
        pairs, fields = _without_horizon(mdp, method, tol, budget, record, **options)
    iterates = record.iterates if record else None
    return Solution(policy=Policy(mdp.space, pairs), method=method, updates=budget.updates, history=iterates, **fields)


def _is_average(criterion: str, gamma: float | None, horizon: int | None, final_values: Any) -> bool:
    if final_values is not None and horizon is None:
        raise InputError("final_values are what states are worth at the horizon, so they need a horizon.")
    is_average = one_of("criterion", criterion, ["discounted", "average"]) == "average"
    if is_average and (horizon is not None or gamma not in (None, 1)):
        raise InputError("the average criterion weighs all steps alike, for ever. It takes no horizon and no discount.")
    return is_average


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
    fields = _verdict(mdp, answer, None, tol)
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
    return answer.policy, _verdict(mdp.at(0), answer, next_values, tol) | {"schedule": schedule}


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
    criterion: str = "discounted",
    horizon: int | None = None,
    final_values: Any = None,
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
    a result that has a policy, the path of a saved one, or "file.py:name". Under a horizon it may change from step to
    step: a solution that has a horizon, or a function of the state and the period.
    States that it leaves out follow the policy `otherwise`. Without one they must be out of the start's reach,
    and what depends on them is NaN. `criterion`, `final_values`, a changing world and `minimize` are as for `solve`.
    """
    is_average = _is_average(criterion, gamma, horizon, final_values)
    problem = load(problem, 1 if is_average else gamma, minimize, **given(state=state))
    if episodes is not None:
        if is_average or final_values is not None:
            raise InputError("the average criterion and final_values are worked out exactly, so they take no episodes.")
        trial = trial_of(problem, policy, otherwise, seed, "horizon", horizon)
        return SimulatedEvaluation.of(trial, check_episodes("episodes", episodes))
    mdp, tol = load_mdp(problem), check_number("tol", tol, 0, above=True)
    worlds = [(0, mdp.at(math.inf))] if horizon is None else worlds_within(mdp, horizon)
    stages, end = [], int(horizon or 1)
    by_step, same = _by_step(policy, horizon), functools.cache(lambda: _pairs_taken(mdp, policy, otherwise))
    for first, world in worlds:
        for step in reversed(range(first, end)) if by_step else [first]:
            pairs, weights = _pairs_taken(mdp, by_step(step), otherwise) if by_step else same()
            stages.append(chain_stage(step, world, pairs, weights))
        end = first
    mdp, (_, chain, noise) = mdp.at(math.inf if horizon is None else 0), stages[0]
    unknown = np.append(unknown_states(mdp, [stage.table for stage in reversed(stages)]), False)
    budget, next_values = Budget(max_seconds=MAX_SECONDS, threads=cores()), None
    evaluation = functools.partial(Evaluation, policy_pairs=(pairs, weights))
    if is_average:
        found = solve_average(chain, tol, budget, noise)
        return evaluation(**_average_verdict(mdp, found, tol, budget, unknown))
    if horizon is None:
        answer = solve_table(chain, auto, tol, budget, noise, mdp.states.__getitem__)
    else:
        final = given_values("final_values", given_state_values(final_values, mdp), mdp)
        answer, next_values = induct(stages, int(horizon), budget, final)
    answer.values[unknown] = np.nan
    return evaluation(**_verdict(mdp, answer, next_values, tol))


def _by_step(policy: Any, horizon: int | None) -> Callable[[int], Any] | None:
    """The policy of each step, where it changes under a horizon."""
    if horizon is not None and isinstance(policy, Solution) and policy.schedule is not None:
        if horizon > len(policy.schedule):
            raise InputError(
                f"the horizon is {horizon:,}, but the plan has only {counted(len(policy.schedule), 'step')}."
            )
        return policy.policy_at
    if (
        horizon is not None
        and inspect.isfunction(policy)
        and sum(each.default is each.empty for each in named_parameters(policy)) == 2
    ):
        return lambda step: lambda state: policy(state, step)
    return None


def _pairs_taken(mdp: MDP, policy: Any, otherwise: Any) -> tuple[Indices, Floats]:
    """With the probability of each."""
    space, headers = mdp.space, state_headers(mdp)
    pairs, weights = choices(space, given_policy(policy, headers))
    if otherwise is None:
        return pairs, weights
    more_pairs, more_weights = choices(space, given_policy(otherwise, headers))
    needed = ~np.isin(space.pair_state[more_pairs], space.pair_state[pairs])
    return np.append(pairs, more_pairs[needed]), np.append(weights, more_weights[needed])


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


def _average_verdict(mdp: MDP, found: Average, tol: float, budget: Budget, unknown: Any = False) -> dict[str, Any]:
    """The values are the gains."""
    answer = Answer(np.where(unknown, np.nan, found.gains), found.policy, found.error_bound, budget.spent())
    fields = _verdict(mdp, answer, None, tol)
    bias = oriented(mdp, np.where(unknown, np.nan, found.bias)[:-1])
    message = fields["message"].replace("every value", "every gain")
    if np.isnan(found.bias).any():
        message += (
            " The process can take so long to settle that floating point cannot find the bias. The gain may then say "
            "little about any real length of time, and a discount or a horizon would say more."
        )
    return fields | {"message": message, "average": found, "bias": bias}
