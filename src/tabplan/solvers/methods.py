"""The ways to improve values. Each yields sweeps until it is dropped; `bounds.py` decides when that is."""

import itertools
import math
from collections.abc import Callable, Iterator

import numpy as np

from ..mdp.policy import best_by_state, greedy
from ..mdp.table import Table
from ..runtime.heap import Heap
from ..runtime.kernels import kernel, kernel_with
from ..runtime.types import INDEX, NONE, Floats, Indices
from . import sweeps
from .elimination import LONG_ROW, Eliminator
from .evaluator import Evaluator
from .graph import Graph, Incoming
from .job import Job, Sweep, magnitude
from .linear import LinearSolver
from .tables import Chains, Folded, first_pairs

Method = Callable[[Job], Iterator[Sweep]]

_CHUNK = 4_000_000  # outcomes between two looks at the clock
_FIRST_HORIZON = 1e5
_MOST_ROUNDS = 40
_ROUGH = 0.02  # the most of its residual that the evaluation of a policy may leave
_SWEEPS_AFTER_FACTORS = 12  # they carry an improvement further, at a tenth of the price of new factors


def auto(job: Job, may_solve_exactly: bool = True) -> Iterator[Sweep]:
    """Take the cheapest route that the table's structure allows, and leave it when it proves slow."""
    if not isinstance(job.table, Table):
        yield from _inexact_policy_iteration(job, may_solve_exactly=True)  # which then never gives up
    table, sinks = job.stored, np.empty(job.states, bool)
    sweeps.mark_absorbing(table, sinks)
    # Putting the states in order costs several sweeps, and pays where a step leads to only a few of them.
    is_ordered_first = (job.can_end or sinks.any()) and job.outcomes < LONG_ROW * len(table.reward)
    if table.gamma <= 0.6 or (table.gamma < 1 and not is_ordered_first):
        for sweep in itertools.islice(_inexact_policy_iteration(job, may_solve_exactly), _MOST_ROUNDS):
            yield sweep
        if not (job.can_end or sinks.any()):
            sinks[sweep.after[:-1].argmax()] = True
    yield from _gauss_seidel(job, sinks, may_solve_exactly)


def _inexact_policy_iteration(job: Job, may_solve_exactly: bool) -> Iterator[Sweep]:
    """Evaluate each policy only as closely as the next improvement needs.

    With no endings, all values soon share one error, which the span bounds remove, whatever the discount.
    """
    rewards, policy = greedy(job.table.first_pair, job.table.reward)
    values, spread, changed = np.append(rewards, 0.0), float(np.ptp(rewards)), 1.0
    # Where most states pay alike and a few pay more, policy iteration needs a round for each step of the way to those.
    sample = np.sort(rewards[:: job.states // 100 + 1])
    is_flat = isinstance(job.table, Table) and sample[len(sample) // 10] == sample[-len(sample) // 10] < rewards.max()
    chains, eliminator = Chains(job.table, job.budget.threads), Eliminator(job)
    evaluator = Evaluator(job, may_factorise=may_solve_exactly and not is_flat)
    while not evaluator.is_stuck:
        chain, before = chains.of(policy), policy.copy()
        # The fewer states change their action, the more it pays to evaluate.
        target = max(min(_ROUGH, changed) * spread, job.residual, job.rounding(magnitude(values)) / 2)
        values, own = evaluator.nearer(chain, values, target, changed), np.zeros(job.states + 1)
        if not job.can_end:  # small values round less, and a shift changes no bound
            values[:-1] -= (values[:-1].max() + values[:-1].min()) / 2
        evaluator.follow(chain, values, own)
        del chain
        yield (sweep := job.sweep(values, policy, eliminator.bounds_for(values), own))
        values, spread = sweep.after.copy(), sweep.residual if job.can_end else sweep.high - sweep.low
        if evaluator.uses_factors and not np.array_equal(policy, before):
            for _ in range(job.budget.sweeps_left(job.states, _SWEEPS_AFTER_FACTORS)):
                values = job.sweep(values, policy).after
        changed = np.count_nonzero(policy != before) / job.states


def _gauss_seidel(job: Job, sinks: Indices, may_solve_exactly: bool) -> Iterator[Sweep]:
    """Gauss-Seidel modified policy iteration, outwards from where episodes end, and from below.

    Each state then sees new values on its way to the goal, and old values, being too low, do not attract the policy.
    """
    graph = Graph(job.stored)
    walk = graph.walk(graph.everything(), sinks)
    policy = graph.approach(graph.everything(), walk)
    policy = np.where(policy == NONE, first_pairs(job.table), policy)
    order = np.append(walk.order, np.flatnonzero(walk.distance[:-1] == NONE).astype(INDEX))
    depth = int(walk.distance.max()) + 1
    width = job.states // depth + 1
    del graph, walk
    folded = Folded.of(job.stored, order)
    table, policy, values = folded.table, folded.policy_in(policy), _lower_bounds(job, order)

    chains, full_sweep = Chains(table), len(table.successor) + len(table.reward)
    # Solving exactly is costly only where the graph is both deep and wide.
    work_left = (10.0 + 4 * min(depth, width)) * full_sweep
    follows, residual, begin = 0, np.inf, 0
    while work_left > 0 or not may_solve_exactly:
        work, active = full_sweep, job.states - begin
        if follows:
            cost = len(table.successor) * job.states // len(table.reward) + job.states
            count = job.budget.sweeps_left(active, min(follows, _CHUNK // cost + 8))
            count = _follow_until(chains.of(policy), values, count, begin, max(job.residual / 8, residual / 1e4))
            job.budget.updates += count * active
            work += count * cost
        old_values = values[begin:].copy()
        low, high = sweeps.improve(table, values, values, policy, sweeps.NO_UPPER_BOUNDS, begin, job.states)
        job.budget.updates += active
        if max(-low, high) > residual / 10:  # it is not going well
            work_left -= work * max(active / job.states, 0.25)
        residual, settled = max(-low, high), chains.is_of(policy)
        follows = min(2 * follows, _CHUNK) if settled and follows else 2 * len(table.reward) // job.states + 4
        if job.is_close(residual, values) or job.budget.spent():
            chains, begin = Chains(table), 0  # this is likely the end, and the peak of memory
            del old_values
            yield job.sweep(folded.values_out(values), folded.policy_out(policy))
        else:  # values settle from the goal outwards, and those well behind the front can be skipped
            old_values -= values[begin:]
            front = begin + int(np.argmax(np.abs(old_values, out=old_values) > job.residual / 8))
            begin = max(front - 16 * width, 0)
            del old_values
    yield from _exact(job, folded, values, policy, LinearSolver(mixes_slowly=depth > 100))


def _follow_until(chain: Table, values: Floats, most: int, begin: int, enough: float) -> int:
    """Sweep in place from state `begin` on, until no value changes by more than `enough`. Return how many it took."""
    batch = max(4, most // 8)
    for done in range(0, most, batch):
        low, high = sweeps.follow(chain, values, values, min(batch, most - done), begin, len(values) - 1)
        if max(-low, high) <= enough:
            return min(done + batch, most)
    return most


def _lower_bounds(job: Job, order: Indices) -> Floats:
    table = job.table
    worst = min(float(best_by_state(table.first_pair, table.reward).min()), 0.0)
    values = np.full(job.states + 1, worst / (1 - table.gamma) if table.gamma < 1 else worst * job.states)
    values[:-1][np.diff(table.first_pair)[order] == 0] = values[-1] = 0.0
    return values


def _exact(job: Job, folded: Folded, values: Floats, policy: Indices, solver: LinearSolver) -> Iterator[Sweep]:
    """Policy iteration, with each policy's values solved for.

    Without a discount, a tiny improvement can lead to a policy that goes on for 1e16 steps, whose linear system has
    no correct digit. The residual then leaps. From the last good values on, each policy is followed only for a long
    but finite time, which is modified policy iteration again.
    """
    graph, chains = Graph(job.stored), Chains(folded.table)
    horizon, least, best = math.inf, math.inf, (values, policy)
    for rounds in itertools.count(1):
        if job.table.gamma == 1:
            policy = folded.policy_in(graph.ending(folded.policy_out(policy)))
        if chains.is_of(policy):  # the policy has not changed, so it truly takes that long
            horizon *= 10
        solved = _followed(chains.of(policy), values, horizon, solver)
        values = solved if np.isfinite(solved).all() else values
        low, high = sweeps.improve(folded.table, values, values, policy, sweeps.NO_UPPER_BOUNDS, 0, job.states)
        job.budget.updates += 2 * job.states
        if job.table.gamma == 1 and horizon == math.inf:
            if (residual := max(-low, high)) < least:
                least, best = residual, (values.copy(), policy.copy())
            elif residual > 1e3 * least and least < 1e-6 * magnitude(best[0]):
                horizon, (values, policy) = _FIRST_HORIZON, best
        if job.is_close(max(-low, high), values) or job.budget.spent() or rounds % 8 == 0:
            yield job.sweep(folded.values_out(values), folded.policy_out(policy))


def _followed(chain: Table, values: Floats, steps: float, solver: LinearSolver) -> Floats:
    """The values of following a chain for so many steps on average, and then being worth `values`."""
    if steps == math.inf:
        return solver.values(chain, values)
    change = chain._replace(reward=sweeps.action_values(chain, values) - values[:-1], gamma=1 - 1 / steps)
    return values + solver.values(change, np.zeros(len(values)))


def _doubling(most: int) -> Iterator[int]:
    """Sizes of chunks. They start small, so that a job which ends soon does not look worth compiling."""
    return itertools.chain((min(2**power, most) for power in range(4, most.bit_length())), itertools.repeat(most))


@kernel_with(work=lambda table, *others: others[-1] * (20 + 4 * len(table.successor) / table.states()))
def _by_priority(table: Table, incoming: Incoming, values: Floats, queue: Heap, residual: float, budget: int) -> int:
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
    folded = Folded.of(job.stored)
    incoming, queue = Graph(folded.table).incoming, Heap.empty(job.states)
    values, policy = _lower_bounds(job, folded.order), first_pairs(job.table)
    chunks = _doubling(_CHUNK * job.states // job.outcomes // 8 + 1)
    while True:
        sweep = job.sweep(values.copy(), policy)
        yield sweep
        # In stages, since settling small errors while large errors remain is wasted.
        residual = sweep.residual / 4
        _queue_all(queue, np.abs(sweep.after - sweep.before)[:-1])
        done = count = 1
        while done == count and not job.budget.spent():
            count = job.budget.sweeps_left(1, next(chunks))
            done = _by_priority(folded.table, incoming, values, queue, residual, count)
            job.budget.updates += done


METHODS: dict[str, Method] = {"auto": auto, "prioritized-sweeping": prioritized_sweeping}
