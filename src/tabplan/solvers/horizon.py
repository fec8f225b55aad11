"""Finite horizons, by backward induction."""

from collections.abc import Iterable, Iterator
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from ..mdp.costs import oriented
from ..mdp.problem import MDP
from ..mdp.table import Table
from ..mdp.unstored import AnyTable, ByPeriod
from ..runtime.errors import InputError, check_count, counted
from ..runtime.types import Floats, Indices
from .bounds import Answer
from .history import History
from .job import Budget, Job, magnitude
from .tables import first_pairs, mixed_chain

T = TypeVar("T", bound=AnyTable)

MAX_DECISIONS = 2_000_000_000


class Stage(NamedTuple, Generic[T]):
    """A table, which holds from `first_step` until that of the next stage."""

    first_step: int
    table: T
    reward_noise: float


class Induction(NamedTuple):
    answer: Answer  # for the first step
    next_values: Floats  # (states,) with one step fewer to go


def worlds_within(mdp: MDP, horizon: int) -> Iterator[tuple[int, MDP]]:
    """The worlds that a horizon sees, each with its first step, last first. Each is built when it is asked for."""
    horizon = check_count("horizon", horizon, 1)
    if horizon * len(mdp.states) > MAX_DECISIONS:
        raise InputError(f"horizon x states is {horizon * len(mdp.states):,}, and the limit is {MAX_DECISIONS:,}.")
    if not isinstance(mdp.source, ByPeriod):
        return reversed([(step, world) for step, world in mdp.stages() if step < horizon])
    if horizon > (mdp.source.periods or horizon):
        raise InputError(
            f"the horizon is {horizon:,}, but events lists only {counted(mdp.source.periods or 0, 'period')}."
        )
    return ((period, mdp.at(period)) for period in reversed(range(horizon)))


def chain_stage(first_step: int, mdp: MDP, pairs: Indices, weights: Floats) -> Stage[Table]:
    """The stage of a policy that takes these pairs with these probabilities."""
    chain, noise = mixed_chain(mdp.any_table, pairs, weights)
    return Stage(first_step, chain, noise + mdp.reward_noise)


def time_limited_value(mdp: MDP, pairs: Indices, weights: Floats) -> float | None:
    """What a policy earns from the start before the problem's time limit cuts the episode, in the user's terms.

    It is None where there is no such limit, or where it is too long to work through.
    """
    if not mdp.max_episode_steps or mdp.max_episode_steps * max(len(mdp.states), 1_000) > MAX_DECISIONS / 20:
        return None
    stage, nothing = chain_stage(0, mdp, pairs, weights), np.zeros(len(mdp.states) + 1)
    answer = induct([stage], int(mdp.max_episode_steps), Budget(), nothing).answer
    return oriented(mdp, float(np.sum(mdp.start * answer.values[:-1])))


def induct(
    stages: Iterable[Stage[Any]],
    horizon: int,
    budget: Budget,
    final_values: Floats,
    schedule: Indices | None = None,
    history: History | None = None,
) -> Induction:
    """The `stages` come last first. A `schedule`, (horizon, states), is filled in as a `Solution` has it."""
    policy, bound, step = np.zeros(0, np.int64), 0.0, horizon
    values = later = final_values
    for first_step, table, reward_noise in stages:
        job, policy = Job(table, budget), policy if len(policy) else first_pairs(table)
        while step > first_step:
            if budget.spent():
                return Induction(Answer(values, first_pairs(table), np.inf, out_of_budget=True), later[:-1])
            later, values, last_step = values, job.sweep(values, policy).after, step
            rounding = job.rounding(max(magnitude(values), magnitude(later)) + reward_noise)
            step, bound = step - 1, table.gamma * bound + rounding
            if history is not None:
                history.add("improvement", later, values, policy)
            elif step % 64 == 63 and np.array_equal(values, later):
                # Each earlier step of the stage would be this again.
                repeats, step = step - first_step, first_step
                bound = bound + repeats * rounding if table.gamma == 1 else max(bound, rounding / (1 - table.gamma))
            if schedule is not None:
                schedule[step:last_step] = np.maximum(policy - table.first_pair[:-1], 0)
    return Induction(Answer(values, policy, bound), later[:-1])
