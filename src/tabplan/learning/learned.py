"""Reading an agent's arrays: its greedy policy, and its model as an MDP."""

import dataclasses

import numpy as np

from ..mdp.policy import greedy
from ..mdp.problem import MDP, Problem
from ..mdp.space import Space, offsets
from ..mdp.validation import check
from ..runtime.errors import InputError
from ..runtime.types import INDEX, NONE, Floats, Indices
from ..solvers.cycles import find_cycles
from ..solvers.graph import Graph
from ..solvers.job import MAX_SECONDS, Budget
from ..solvers.methods import auto
from ..solvers.tables import keep_pairs
from ..solvers.totals import solve_table
from .agent import Agent
from .model import KNOWN, Counts

_UNTRIED = -1e300  # still above an action that a mask has ruled out


def greedy_policy(problem: Problem, agent: Agent, q: Floats) -> Indices:
    """A best pair in each state. A tried action goes before an untried one, whose value is only a guess."""
    space = problem.space
    if not (isinstance(agent.model, Counts) and agent.model.memory == KNOWN):
        q = np.minimum(q, _UNTRIED, out=q.copy(), where=agent.seen.visits == 0)
    best, chosen = greedy(space.first_pair, q)
    if problem.gamma == 1 and isinstance(agent.model, Counts) and agent.seen.pair_count():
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
    is_stuck &= ~looping.reaching(looping.everything(), find_cycles(looping).pumping != NONE, to_end=False)
    part, pairs = keep_pairs(graph.table, is_stuck[graph.pair_state] & (q > 0))
    if len(pairs) == 0:
        return onward
    least = 1e-9 * best[is_stuck].max()  # for each step, so that no loop is free
    escape = solve_table(part._replace(reward=-regret[pairs] - least), auto, least, Budget(max_seconds=MAX_SECONDS))
    return np.where(is_stuck & np.isfinite(escape.values[:-1]), pairs[escape.policy], onward)


def learned_mdp(problem: Problem, agent: Agent) -> tuple[MDP, Indices]:
    """The model as an MDP, and the problem's pair for each of its pairs.

    A state never acted from is an end, and an action that its latest mask closed is left out.
    """
    model, space, seen = agent.model, problem.space, agent.seen
    if not isinstance(model, Counts):
        raise InputError(f"{type(model).__name__} is a model of your own, which cannot be listed.")
    pairs = np.sort(seen.memories["pair"][: seen.pair_count()])
    pairs = pairs[model.history["size"][pairs] > 0]
    if not (closed := seen.closed[pairs]).all():
        pairs = pairs[~closed]
    if len(pairs) == 0:
        raise InputError("the agent has no model yet, since it has taken no step.")
    sizes = model.history["size"][pairs]
    first_outcome = offsets(sizes)
    outcomes = np.repeat(model.history["begin"][pairs] - first_outcome[:-1], sizes)
    outcomes += np.arange(first_outcome[-1], dtype=INDEX)
    first_pair = np.searchsorted(pairs, space.first_pair).astype(INDEX)
    paying_ends = None if space.paying_ends is None else space.paying_ends & (np.diff(first_pair) > 0)
    tried = Space(space.states, space.actions, first_pair, space.pair_action[pairs], paying_ends)
    successor = model.successor[outcomes]
    terminated = successor == len(space.states)
    # Where an episode ended is not kept, so such an outcome names the state that it left.
    landing = np.where(terminated, np.repeat(space.pair_state[pairs], sizes), successor)
    rewards = model.outcomes["reward"][outcomes]
    dynamics = check(tried, first_outcome, model.probability[outcomes], landing, rewards, terminated)
    starts = seen.tally[0]["starts"]
    start = np.zeros(len(space.states))
    start[seen.starts[:starts]] = np.diff(seen.start_weights[: starts + 1]) / seen.start_weights[starts]
    name = f"the learned model of {problem.name}"
    mdp = MDP(space=tried, dynamics=dynamics, start=start, own_gamma=problem.gamma, name=name, grid=problem.grid)
    return dataclasses.replace(mdp, minimize=problem.minimize), pairs.astype(np.int64)
