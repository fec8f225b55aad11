"""Finite horizons, by backward induction."""

from typing import NamedTuple

import numpy as np

from ..core.errors import InputError, check_count
from ..core.table import Table
from ..core.types import Floats, Indices
from .bounds import Answer
from .job import Budget, Job, magnitude
from .tables import first_pairs

MAX_DECISIONS = 2_000_000_000


class Induction(NamedTuple):
    answer: Answer  # for the first step
    next_values: Floats  # (states,) with one step fewer to go
    schedule: Indices  # as a `Solution` has it


def induct(table: Table, horizon: int, budget: Budget, reward_noise: float) -> Induction:
    job, horizon = Job(table, budget), check_count("horizon", horizon, 1)
    if horizon * job.states > MAX_DECISIONS:
        raise InputError(f"horizon x states is {horizon * job.states:,}, and the limit is {MAX_DECISIONS:,}.")
    schedule = np.zeros((horizon, job.states), np.min_scalar_type(np.diff(table.first_pair).max()))
    values = later = np.zeros(job.states + 1)
    policy, bound = first_pairs(table), 0.0
    for step in reversed(range(horizon)):
        if budget.spent():
            return Induction(Answer(values, first_pairs(table), np.inf, out_of_budget=True), later[:-1], schedule)
        later, values = values, job.sweep(values, policy).after
        schedule[step] = np.maximum(policy - table.first_pair[:-1], 0)
        rounding = job.rounding(max(magnitude(values), magnitude(later)) + reward_noise)
        bound = table.gamma * bound + rounding
        if step % 64 == 63 and np.array_equal(values, later):  # every earlier step would be this one again
            schedule[:step] = schedule[step]
            bound = bound + step * rounding if table.gamma == 1 else max(bound, rounding / (1 - table.gamma))
            break
    return Induction(Answer(values, policy, bound), later[:-1], schedule)
