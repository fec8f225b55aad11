"""The best average reward per step from each state, with a true bound, for periodic and multichain models too.

For any values h, let a sweep with no discount change them by `low` to `high`. No policy then gains more than `high`,
and the greedy one gains at least `low` (Odoni, 1969). An episode that ends gains 0 from then on.

Where that range does not close, the best gain differs between states. It is constant within each end component, where
the same bound holds. From any state it is then the most that can be expected of the component that a policy settles in,
which is a problem of total reward (Ashok and others, 2017).
"""

import math
from typing import NamedTuple

import numpy as np

from ..mdp.policy import best_by_state
from ..mdp.space import offsets, owners
from ..mdp.table import Table
from ..mdp.unstored import AnyTable
from ..runtime.types import NONE, Floats, Indices
from .bounds import settled
from .graph import Graph
from .job import Budget, Job, magnitude
from .methods import auto
from .sweeps import action_values
from .tables import first_pairs, jump_table, keep_pairs, select, with_stops
from .totals import solve_table

_HORIZONS = (1e8, 1e10, 1e12)
_PRECISION = 1e-11  # as a share of the rewards' size. The bias is less exact than the gain, and needs the digits


class Gains(NamedTuple):
    gains: Floats  # (states + 1,)
    values: Floats  # (states + 1,) relative values, for which the policy is greedy where the gain is constant
    policy: Indices
    error_bound: float


def relative_values(
    table: AnyTable,
    tol: float,
    budget: Budget,
    noise: float,
    values: Floats | None = None,
    component: Indices | None = None,
    horizons: tuple[float, ...] = _HORIZONS,
    floor: float = 0.0,
) -> Gains:
    """For a table whose best gain is the same in all states, or in all those of a `component`.

    Each round adds the optimal values of a discount just under 1, for the rewards that the values so far leave
    unexplained. That shrinks the range of changes by about the horizon over the mixing time, and is blind to periods.
    A `floor` is the error that the rewards already have.
    """
    job, policy = Job(table._replace(gamma=1.0), budget), first_pairs(table)
    is_pinned = job.can_end and component is None  # the end's value and gain are 0
    component = np.zeros(job.states, np.intp) if component is None else component
    values, counts = np.zeros(job.states + 1) if values is None else values, np.diff(table.first_pair)
    wanted = max(min(tol / 2, _PRECISION * magnitude(best_by_state(table.first_pair, table.reward))), floor)
    best = None
    while True:
        sweep = job.sweep(values, policy)
        low, high = _ranges((sweep.after - values)[:-1], component)
        gains = np.zeros(job.states) if is_pinned else (low + high) / 2
        gap = magnitude(np.maximum(high - gains, gains - low))
        rounding = job.rounding(max(magnitude(values), magnitude(sweep.after)) + noise)
        if best and gap + rounding > best.error_bound / 2:
            horizons = horizons[1:]
        if best is None or gap + rounding < best.error_bound:
            best = Gains(np.append(gains, 0.0), values, policy.copy(), gap + rounding)
        if gap <= max(wanted, rounding) or not horizons or budget.spent():
            return best
        unexplained = action_values(job.table, values, budget.threads) - np.repeat(values[:-1] + gains, counts)
        discounted = Job(table._replace(reward=unexplained, gamma=1 - 1 / horizons[0]), budget)
        discounted.residual = max(wanted / 2, gap / horizons[0] / 2, rounding / 2)
        values = values + settled(discounted, auto).after
        if not is_pinned:  # small values round less
            values[:-1] -= np.add(*_ranges(values[:-1], component)) / 2


def _ranges(numbers: Floats, component: Indices) -> tuple[Floats, Floats]:
    """For each state, the least and the greatest number in its component."""
    if not component.any():
        return np.full(len(numbers), numbers.min()), np.full(len(numbers), numbers.max())
    low, high = np.full(len(numbers), math.inf), np.full(len(numbers), -math.inf)
    np.minimum.at(low, component, numbers)
    np.maximum.at(high, component, numbers)
    return low[component], high[component]


def best_gains(table: AnyTable, tol: float, budget: Budget, noise: float, values: Floats | None = None) -> Gains:
    found = relative_values(table, tol, budget, noise, values, horizons=_HORIZONS[:1])
    size = magnitude(best_by_state(table.first_pair, table.reward))
    floor = 4 * Job(table, budget).rounding(magnitude(found.values) + size + noise)
    if found.error_bound <= max(min(tol, 2 * _PRECISION * size), floor) < 1e-3 * size or found.error_bound == 0:
        return found
    if not isinstance(table, Table) or budget.spent():
        return found
    return min(found, _by_components(table, tol, budget, noise), key=lambda gains: gains.error_bound)


def _by_components(table: Table, tol: float, budget: Budget, noise: float) -> Gains:
    graph = Graph(table)
    inside, component = graph.end_components(graph.everything())
    if not inside.any():
        return Gains(np.zeros(graph.states + 1), np.zeros(graph.states + 1), first_pairs(table), 0.0)
    part, own = keep_pairs(table, inside)
    within = relative_values(part, tol / 2, budget, noise, component=component)

    can_stop, is_over = graph.owning(inside), np.append(np.diff(table.first_pair) == 0, True)
    possible = np.append(within.gains[:-1][can_stop], [0.0] * Job(table, budget).can_end)
    if (spread := float(np.ptp(possible))) <= tol / 8 and spread <= 2 * within.error_bound:  # it matters not where
        policy = graph.attract(graph.everything(), can_stop)
        policy[can_stop] = own[within.policy[can_stop]]
        gains = np.where(is_over, 0.0, possible[-1])
        return Gains(gains, np.zeros(len(gains)), policy, within.error_bound + spread)

    # Each state of a component may stop, for that component's gain. A bonus makes that better than never stopping.
    bonus = 2 * magnitude(within.gains) or 1.0
    pairs = np.insert(np.arange(len(table.reward)), table.first_pair[1:][can_stop].astype(np.int64), NONE)
    ways = select(table, pairs, offsets(np.diff(table.first_pair) + can_stop))
    ways = jump_table(with_stops(ways, pairs == NONE, graph.states)._replace(reward=np.zeros(len(pairs)), gamma=1.0))
    reward = action_values(ways, bonus * is_over) + (pairs == NONE) * within.gains[owners(ways.first_pair)]
    reached = solve_table(ways._replace(reward=reward), auto, min(tol / 4, _PRECISION * bonus), budget, bonus)

    policy = np.where(reached.policy == NONE, NONE, pairs[reached.policy])
    stays = can_stop & np.isin(component, component[can_stop & (policy == NONE)])
    policy[stays] = own[within.policy[stays]]
    gains = np.where(is_over, 0.0, reached.values - bonus)
    if stays.any() and np.abs(gains - within.gains)[:-1][stays].max() <= reached.error_bound + 1e-15 * bonus:
        gains[:-1][stays] = within.gains[:-1][stays]  # the same, with no rounding from the bonus
    return Gains(gains, within.values, policy, within.error_bound + 2 * reached.error_bound + 2e-15 * bonus)
