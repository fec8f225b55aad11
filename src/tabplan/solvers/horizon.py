"""Finite horizons, by backward induction."""

import numpy as np

from ..core.errors import InputError
from ..core.table import Table
from ..core.types import Floats, Indices
from .job import Budget, Job, magnitude
from .tables import first_pairs

MAX_DECISIONS = 2_000_000_000


def induct(table: Table, horizon: int, budget: Budget, reward_noise: float) -> tuple[Floats, Floats, Indices, float]:
    """The values with `horizon` steps to go, and with one fewer; the schedule of a `Solution`; and the bound."""
    job = Job(table, budget)
    if horizon * job.states > MAX_DECISIONS:
        raise InputError(f"horizon x states is {horizon * job.states:,}, and the limit is {MAX_DECISIONS:,}.")
    schedule = np.zeros((horizon, job.states), np.min_scalar_type(np.diff(table.first_pair).max()))
    values = later = np.zeros(job.states + 1)
    policy, bound = first_pairs(table), 0.0
    for step in reversed(range(horizon)):
        if budget.spent():
            return values[:-1], later[:-1], schedule, np.inf
        later, values = values, job.sweep(values, policy).after
        schedule[step] = np.maximum(policy - table.first_pair[:-1], 0)
        bound = table.gamma * bound + job.rounding(max(magnitude(values), magnitude(later)) + reward_noise)
    return values[:-1], later[:-1], schedule, bound
