"""`evaluate`: what a given policy earns."""

import functools
import inspect
import math
from collections.abc import Callable
from typing import Any, overload

import numpy as np

from ..mdp.choices import choices
from ..mdp.given_values import given_values
from ..mdp.problem import MDP
from ..problems.loader import load, load_mdp
from ..runtime.errors import InputError, check_number, counted
from ..runtime.parameters import named_parameters
from ..runtime.settings import given
from ..runtime.threads import cores
from ..runtime.types import Floats, Indices
from ..solvers.average import solve_average
from ..solvers.evaluation import unknown_states
from ..solvers.horizon import chain_stage, induct, worlds_within
from ..solvers.job import MAX_SECONDS, Budget
from ..solvers.methods import auto
from ..solvers.simulation import check_episodes
from ..solvers.totals import solve_table
from .criteria import average_verdict, is_average_criterion, verdict
from .policies import given_policy, given_state_values, state_headers
from .simulating import SimulatedEvaluation, trial_of
from .solutions import Evaluation, Solution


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
    is_average = is_average_criterion(criterion, gamma, horizon, final_values)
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
        return evaluation(**average_verdict(mdp, found, tol, budget, unknown))
    if horizon is None:
        answer = solve_table(chain, auto, tol, budget, noise, mdp.states.__getitem__)
    else:
        final = given_values("final_values", given_state_values(final_values, mdp), mdp)
        answer, next_values = induct(stages, int(horizon), budget, final)
    answer.values[unknown] = np.nan
    return evaluation(**verdict(mdp, answer, next_values, tol))


def _by_step(policy: Any, horizon: int | None) -> Callable[[int], Any] | None:
    """The policy of each step, where it changes under a horizon."""
    if horizon is not None and isinstance(policy, Solution) and policy.schedule is not None:
        if horizon > len(policy.schedule):
            raise InputError(
                f"the horizon is {horizon:,}, but the plan has only {counted(len(policy.schedule), 'step')}."
            )
        return policy.policy_at
    parameters = named_parameters(policy) if inspect.isfunction(policy) else []
    if horizon is not None and sum(each.default is each.empty for each in parameters) == 2:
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
