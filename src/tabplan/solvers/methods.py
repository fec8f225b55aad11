"""The ways to improve values. Each yields sweeps until it is dropped; `bounds.py` decides when that is."""

import functools
from collections.abc import Callable, Iterator

import numpy as np

from ..core.heap import Heap
from ..core.jit import kernel
from ..core.policy import best_by_state, first_by_state
from ..core.table import Table
from ..core.threads import in_slices
from ..core.types import INDEX, NONE, Floats, Indices
from . import sweeps
from .graph import Graph, Incoming
from .job import Job, Sweep, magnitude
from .linear import LinearSolver
from .tables import Folded, chain_of, first_pairs

Method = Callable[[Job], Iterator[Sweep]]

_CHUNK = 4_000_000  # outcomes between two looks at the clock


def auto(job: Job, may_solve_exactly: bool = True) -> Iterator[Sweep]:
    """Take the cheapest route that the table's structure allows, and leave it when it proves slow."""
    sinks = np.empty(job.states, bool)
    sweeps.mark_absorbing(job.table, sinks)
    if job.table.gamma <= 0.6 or not (job.can_end or sinks.any()):
        for sweep in _mixing(job):
            yield sweep
        sinks[sweep.after[:-1].argmax()] = True
    yield from _flowing(job, sinks, may_solve_exactly)


def _mixing(job: Job) -> Iterator[Sweep]:
    """Modified policy iteration, for as long as the chain mixes fast.

    Then all values soon share one error, which the bounds remove at a stroke, whatever the discount.
    """
    table, threads = job.table, job.budget.threads
    values, spare = np.zeros(job.states + 1), np.zeros(job.states + 1)
    values[:-1] = best_by_state(table.first_pair, table.reward)
    policy = first_by_state(
        table.first_pair, table.reward == np.repeat(values[:-1], np.diff(table.first_pair))
    )
    # The backups of zero values are the rewards.
    ceilings, swept = sweeps.Ceilings(table.reward.copy(), 0.0), np.zeros(job.states + 1)
    spread = float(np.ptp(values[:-1]))
    share = 0.1
    for _ in range(40):
        chain = chain_of(table, policy, threads)
        cost = len(chain.successor)
        allowance = 6 * len(table.successor) // cost + 20
        first_spread = spread
        while spread > max(share * first_spread, job.residual) and allowance and not job.budget.spent():
            work = functools.partial(sweeps.follow, chain, values, spare, 1)
            lows, highs = zip(*in_slices(work, job.states, cost, threads))
            values, spare, allowance = spare, values, allowance - 1
            spread = max(-min(lows), max(highs)) if job.can_end else max(highs) - min(lows)
            job.budget.updates += job.states
        del chain
        is_slow = allowance == 0 and spread > first_spread / 4
        if not job.can_end:  # small values round less, and a shift changes no bound
            values[:-1] -= (values[:-1].max() + values[:-1].min()) / 2
        rise = table.gamma * float((values - swept)[: None if job.can_end else -1].max())
        ceilings = ceilings._replace(
            drift=ceilings.drift + rise + job.rounding(magnitude(values) + abs(ceilings.drift))
        )
        before = policy.copy()
        sweep = job.sweep(values, policy, ceilings)
        yield sweep
        if is_slow:
            return
        # The fewer states change their minds, the more it pays to evaluate.
        share = min(0.1, np.count_nonzero(policy != before) / job.states) / 2
        swept, values, spread = (
            values,
            sweep.after.copy(),
            sweep.high - sweep.low if not job.can_end else sweep.residual,
        )


def _flowing(job: Job, sinks: Indices, may_solve_exactly: bool) -> Iterator[Sweep]:
    """Gauss-Seidel modified policy iteration, outwards from where episodes end, and from below.

    Each state then sees new values on its way to the goal, and old ones cannot lure it elsewhere.
    """
    graph = Graph(job.table)
    walk = graph.walk(graph.everything(), sinks)
    policy = graph.inwards(graph.everything(), walk)
    policy = np.where(policy == NONE, first_pairs(job.table), policy)
    order = np.append(walk.order, np.flatnonzero(walk.distance[:-1] == NONE).astype(INDEX))
    depth = int(walk.distance.max()) + 1
    del graph, walk
    folded = Folded.of(job.table, order)
    table, policy, values = folded.table, folded.policy_in(policy), _pessimistic(job, order)

    # Elimination is dear only where the graph is both deep and wide.
    full_sweep = len(table.successor) + len(table.reward)
    patience = (25 + min(depth, job.states // depth)) * full_sweep
    follows, residual = 0, np.inf
    while patience > 0 or not may_solve_exactly:
        if follows:
            chain = chain_of(table, policy)
            cost = len(chain.successor) + job.states
            count = job.budget.sweeps_left(job.states, min(follows, _CHUNK // cost + 8))
            sweeps.follow(chain, values, values, count, 0, job.states)
            job.budget.updates += count * job.states
            patience -= count * cost
            del chain
        before = policy.copy()
        low, high = sweeps.improve(table, values, values, policy, sweeps.NO_CEILINGS, 0, job.states)
        job.budget.updates += job.states
        patience -= full_sweep
        if max(-low, high) < residual / 10 and follows:  # it is going well
            patience += full_sweep + count * cost
        residual = max(-low, high)
        if job.is_close(residual, values) or job.budget.spent():
            yield job.sweep(folded.values_out(values), folded.policy_out(policy))
        settled = (policy == before).all()
        follows = min(2 * follows, _CHUNK) if settled and follows else 2 * len(table.reward) // job.states + 4
    yield from _exact(job, folded, values, policy)


def _pessimistic(job: Job, order: Indices) -> Floats:
    table = job.table
    worst = min(float(best_by_state(table.first_pair, table.reward).min()), 0.0)
    values = np.full(job.states + 1, worst / (1 - table.gamma) if table.gamma < 1 else worst * job.states)
    values[:-1][np.diff(table.first_pair)[order] == 0] = values[-1] = 0.0
    return values


def _exact(job: Job, folded: Folded, values: Floats, policy: Indices) -> Iterator[Sweep]:
    """Policy iteration, with each policy's values solved for."""
    solver, graph = LinearSolver(), Graph(job.table)
    while True:
        if job.table.gamma == 1:
            policy = folded.policy_in(graph.ending(folded.policy_out(policy)))
        solved = solver.values(chain_of(folded.table, policy), values)
        values = solved if np.isfinite(solved).all() else values
        yield job.sweep(folded.values_out(values), folded.policy_out(policy))
        sweeps.improve(folded.table, values, values, policy, sweeps.NO_CEILINGS, 0, job.states)
        job.budget.updates += job.states


def policy_iteration(job: Job) -> Iterator[Sweep]:
    """Solve for a policy's values, improve it, and repeat."""
    graph = Graph(job.table)
    policy = graph.attract(graph.everything())
    policy = np.where(policy == NONE, first_pairs(job.table), policy)
    return _exact(job, Folded.of(job.table), np.zeros(job.states + 1), policy)


def modified_policy_iteration(job: Job) -> Iterator[Sweep]:
    """As policy iteration, with some sweeps in place of each exact solution."""
    return auto(job, may_solve_exactly=False)


@kernel
def _iterate(table: Table, values: Floats, count: int, residual: float) -> tuple[int, float]:
    change = 0.0
    for done in range(count):
        change = 0.0
        for state in range(table.states()):
            best = table.best(state, values)[1]
            change = max(change, abs(best - values[state]))
            values[state] = best
        if change <= residual:
            return done + 1, change
    return count, change


def value_iteration(job: Job) -> Iterator[Sweep]:
    """Back up every state in place and in order, starting from zero."""
    table, values, policy = Folded.of(job.table).table, np.zeros(job.states + 1), first_pairs(job.table)
    while True:
        count = job.budget.sweeps_left(job.states, _CHUNK // len(job.table.successor) + 1)
        count, change = _iterate(table, values, count, job.residual)
        job.budget.updates += count * job.states
        if job.is_close(change, values) or job.budget.spent():
            yield job.sweep(values.copy(), policy)


@kernel
def _by_priority(
    table: Table, incoming: Incoming, values: Floats, queue: Heap, residual: float, budget: int
) -> int:
    for done in range(budget):
        state = queue.pop()
        if state == NONE:
            return done
        best = table.best(state, values)[1]
        change, values[state] = abs(best - values[state]), best
        if change > residual:
            for link in range(incoming.first[state], incoming.first[state + 1]):
                queue.push(incoming.pair_state[incoming.pairs[link]], change)
    return budget


@kernel
def _queue_all(queue: Heap, errors: Floats) -> None:
    for state in range(len(errors)):
        if errors[state] > 0:
            queue.push(state, errors[state])


def prioritized_sweeping(job: Job) -> Iterator[Sweep]:
    """Always back up a state whose successor has changed most, starting from below."""
    folded = Folded.of(job.table)
    incoming, queue = Graph(folded.table).incoming, Heap.empty(job.states)
    values, policy = _pessimistic(job, folded.order), first_pairs(job.table)
    chunk = _CHUNK * job.states // len(job.table.successor) // 8 + 1
    while True:
        sweep = job.sweep(values.copy(), policy)
        yield sweep
        # In stages, since settling every speck while large errors remain is wasted.
        residual = sweep.residual / 4
        _queue_all(queue, np.abs(sweep.after - sweep.before)[:-1])
        done = count = 1
        while done == count and not job.budget.spent():
            count = job.budget.sweeps_left(1, chunk)
            done = _by_priority(folded.table, incoming, values, queue, residual, count)
            job.budget.updates += done
