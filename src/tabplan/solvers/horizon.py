"""Finite horizons, by backward induction."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..mdp.costs import oriented
from ..mdp.problem import MDP
from ..mdp.table import Table
from ..runtime.errors import InputError, check_count
from ..runtime.types import Floats, Indices
from .bounds import Answer
from .job import Budget, Job, magnitude
from .tables import first_pairs, mixed_chain

MAX_DECISIONS = 2_000_000_000


class Stage(NamedTuple):
    """A table, which holds from `first_step` until that of the next stage."""

    first_step: int
    table: Table
    reward_noise: float


class Induction(NamedTuple):
    answer: Answer  # for the first step
    next_values: Floats  # (states,) with one step fewer to go


def worlds_within(mdp: MDP, horizon: int) -> list[tuple[int, MDP]]:
    """The worlds that a horizon sees, each with its first step."""
    horizon = check_count("horizon", horizon, 1)
    if horizon * len(mdp.states) > MAX_DECISIONS:
        raise InputError(f"horizon x states is {horizon * len(mdp.states):,}, and the limit is {MAX_DECISIONS:,}.")
    return [(step, world) for step, world in mdp.stages() if step < horizon]


def chain_stage(first_step: int, mdp: MDP, pairs: Indices, weights: Floats) -> Stage:
    """The stage of a policy that takes these pairs with these probabilities."""
    chain, noise = mixed_chain(mdp.table, pairs, weights)
    return Stage(first_step, chain, noise + mdp.dynamics.reward_noise)


def time_limited_value(mdp: MDP, pairs: Indices, weights: Floats) -> float | None:
    """What a policy earns from the start before the problem's time limit cuts the episode, in the user's terms.

    It is None where there is no such limit, or where it is too long to work through.
    """
    if not mdp.max_episode_steps or mdp.max_episode_steps * max(len(mdp.states), 1_000) > MAX_DECISIONS / 20:
        return None
    answer = induct([chain_stage(0, mdp, pairs, weights)], int(mdp.max_episode_steps), Budget()).answer
    return oriented(mdp, float(np.sum(mdp.start * answer.values[:-1])))


def induct(stages: Sequence[Stage], horizon: int, budget: Budget, schedule: Indices | None = None) -> Induction:
    """A `schedule`, (horizon, states), is filled in as a `Solution` has it."""
    policy, bound, step = first_pairs(stages[0].table), 0.0, horizon
    values = later = np.zeros(len(policy) + 1)
    for first_step, table, reward_noise in reversed(stages):
        job = Job(table, budget)
        while step > first_step:
            if budget.spent():
                return Induction(Answer(values, first_pairs(table), np.inf, out_of_budget=True), later[:-1])
            later, values, last_step = values, job.sweep(values, policy).after, step
            rounding = job.rounding(max(magnitude(values), magnitude(later)) + reward_noise)
            step, bound = step - 1, table.gamma * bound + rounding
            if step % 64 == 63 and np.array_equal(values, later):  # each earlier step of the stage would be this again
                repeats, step = step - first_step, first_step
                bound = bound + repeats * rounding if table.gamma == 1 else max(bound, rounding / (1 - table.gamma))
            if schedule is not None:
                schedule[step:last_step] = np.maximum(policy - table.first_pair[:-1], 0)
    return Induction(Answer(values, policy, bound), later[:-1])
