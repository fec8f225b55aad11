"""Reading an agent's arrays: its greedy policy, its model as an MDP, and that model's solution."""

import dataclasses
import functools

import numpy as np

from ..mdp.policy import best_by_state, greedy
from ..mdp.problem import MDP, Problem
from ..mdp.space import Space, members, offsets
from ..mdp.table import Table
from ..mdp.validation import check
from ..runtime.errors import InputError
from ..runtime.memory import sparse_zeros
from ..runtime.types import INDEX, NONE, Floats, Indices
from ..solvers.bounds import Answer
from ..solvers.cycles import find_cycles
from ..solvers.graph import Graph
from ..solvers.job import MAX_SECONDS, Budget
from ..solvers.methods import auto
from ..solvers.sweeps import action_values
from ..solvers.tables import keep_pairs
from ..solvers.totals import solve_table
from ..solvers.undiscounted import solve_learned
from .agent import Agent
from .known import KnownModel
from .roles import Outcomes, can_list

NEARLY_ONE = 0.999  # the discount to plan with where there is none, and estimates could make values infinite
_MANY_PAIRS, _ROUGH_SWEEPS = 50_000, 200
_UNTRIED = -1e300  # still above an action that a mask has ruled out


def greedy_policy(problem: Problem, agent: Agent, q: Floats) -> Indices:
    """A best pair in each state. A tried action goes before an untried one, whose value is only a guess."""
    space = problem.space
    if not isinstance(agent.model, KnownModel):
        q = np.minimum(q, _UNTRIED, out=q.copy(), where=agent.seen.visits[: space.pairs] == 0)
    best, chosen = greedy(space.first_pair, q)
    if problem.gamma == 1 and can_list(agent.model) and agent.seen.pair_count():
        # Without a discount, staying put ties with moving on, and earns nothing.
        model, pairs = learned_mdp(problem, agent)
        onward = _leaving_loops(Graph(model.table), q[pairs], best)
        chosen = np.where(onward == NONE, chosen, pairs[onward])
    return chosen


def _leaving_loops(graph: Graph, q: Floats, best: Floats) -> Indices:
    """A greedy policy that ends where it can, and is NONE elsewhere.

    Noise can put a loop that earns nothing just above the way out whose value it borrows. There, the policy takes
    the way out that gives up least.
    """
    regret = best[graph.pair_state] - q
    onward = graph.attract(regret == 0)
    if not (is_stuck := (onward == NONE) & (best > 0) & graph.owning(regret == 0)).any():
        return onward
    looping = Graph(keep_pairs(graph.table, (regret == 0) & is_stuck[graph.pair_state])[0])
    is_stuck &= ~looping.reaching(looping.everything(), find_cycles(looping).gaining_policy != NONE, to_end=False)
    part, pairs = keep_pairs(graph.table, is_stuck[graph.pair_state] & (q > 0))
    if len(pairs) == 0:
        return onward
    least = 1e-9 * best[is_stuck].max()  # for each step, so that no loop is free
    escape = solve_table(part._replace(reward=-regret[pairs] - least), auto, least, Budget(max_seconds=MAX_SECONDS))
    return np.where(is_stuck & np.isfinite(escape.values[:-1]), pairs[escape.policy], onward)


def solve_model(table: Table, agent: Agent) -> tuple[Answer, Table]:
    """A large random model with under three tries a pair is mostly noise, and gets only a rough solution."""
    seen, tol = agent.seen, 1e-9 * agent.seen.reward_scale() or 1e-9
    if agent.model.summaries.random_pairs[0] and 3 * seen.pair_count() > max(seen.visits.sum(), 3 * _MANY_PAIRS):
        table, budget = table._replace(gamma=min(table.gamma, NEARLY_ONE)), Budget(_ROUGH_SWEEPS * table.states())
        return solve_table(table, functools.partial(auto, may_solve_exactly=False), 1e5 * tol, budget), table
    return solve_learned(table, tol, Budget(max_seconds=MAX_SECONDS), NEARLY_ONE)


def solution_of_model(problem: Problem, agent: Agent) -> tuple[Floats, Indices]:
    """Its action values and its policy. An untried action counts as no better than the worst that was tried."""
    space, closed = problem.space, agent.seen.closed[: problem.space.pairs]
    if agent.seen.pair_count() == 0:
        return np.where(closed, -np.inf, 0.0), greedy(space.first_pair, agent.values.q)[1]
    table, pairs, acted = _among_acted_states(*learned_mdp(problem, agent))
    answer, table = solve_model(table, agent)
    tried, q = action_values(table, answer.values), sparse_zeros(space.pairs)
    worst = 0.0 - best_by_state(table.first_pair, -tried)
    q[members(space.first_pair, acted)[0]] = np.repeat(worst, space.action_counts[acted])
    q[pairs], q[closed] = tried, -np.inf
    chosen, solved = greedy(space.first_pair, agent.values.q)[1], pairs[answer.policy]
    chosen[acted] = np.where((answer.policy == NONE) | closed[solved], chosen[acted], solved)
    return q, chosen


def _among_acted_states(model: MDP, pairs: Indices) -> tuple[Table, Indices, Indices]:
    """The model's table without the states that have no pair, which in a large problem are most; and those left.

    Nothing is known beyond such a state. It counts as an end after a reward, and as staying put after a cost:
    otherwise the places where episodes were cut would look like ways out.
    """
    table, acted = model.table, np.flatnonzero(model.space.action_counts)
    place = np.full(table.states() + 1, len(acted), INDEX)
    place[acted] = np.arange(len(acted))
    first_pair, successor = offsets(model.space.action_counts[acted]), place[table.successor]
    unknown = np.flatnonzero(place[model.dynamics.landing] == len(acted))
    pair = np.searchsorted(table.first_outcome, unknown, "right") - 1
    successor[unknown] = np.where(table.reward[pair] < 0, place[model.space.pair_state[pair]], len(acted))
    return table._replace(first_pair=first_pair, successor=successor), pairs, acted


def learned_mdp(problem: Problem, agent: Agent) -> tuple[MDP, Indices]:
    """The model as an MDP, and the problem's pair for each of its pairs.

    A state never acted from is an end, and an action that its latest mask closed is left out.
    """
    model, space, seen = agent.model, problem.space, agent.seen
    if not can_list(model):
        raise InputError(f"{type(model).__name__} is a model of your own, which cannot be listed.")
    rows = model.outcomes_of(np.sort(seen.pairs[: seen.pair_count()]))
    if (closed := seen.closed[rows.pair]).any() and not closed.all():
        rows = Outcomes._make(column[~closed] for column in rows)
    if len(rows.pair) == 0:
        raise InputError("the agent has no model yet, since it has taken no step.")
    first_outcome = np.flatnonzero(np.concatenate([[True], rows.pair[1:] != rows.pair[:-1], [True]])).astype(INDEX)
    pairs = rows.pair[first_outcome[:-1]]
    first_pair = np.searchsorted(pairs, space.first_pair).astype(INDEX)
    rewarded_terminals = (
        None if space.rewarded_terminals is None else space.rewarded_terminals & (np.diff(first_pair) > 0)
    )
    tried = Space(space.states, space.actions, first_pair, space.pair_action[pairs], rewarded_terminals)
    terminated = rows.successor == agent.end
    # Where an episode ended is not kept, so such an outcome names the state that it left.
    landing = np.where(terminated, space.pair_state[rows.pair], rows.successor)
    dynamics = check(tried, first_outcome, rows.probability, landing, rows.reward, terminated)
    starts = seen.tally[0]["starts"]
    start = np.zeros(len(space.states))
    start[seen.starts[:starts]] = np.diff(seen.start_weights[: starts + 1]) / seen.start_weights[starts]
    name = f"the learned model of {problem.name}"
    mdp = MDP(space=tried, source=dynamics, start=start, own_gamma=problem.gamma, name=name, grid=problem.grid)
    return dataclasses.replace(mdp, minimize=problem.minimize), pairs.astype(np.int64)
