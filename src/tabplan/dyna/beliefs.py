"""Reading an agent's arrays: its greedy policy, its model as an MDP, and what action masks rule out."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..core.errors import InputError
from ..core.mdp import MDP, Problem
from ..core.policy import greedy as greedy_by_state
from ..core.rows import check
from ..core.space import Space, offsets
from ..core.types import INDEX, NONE, Floats, Indices
from ..solvers.graph import Graph
from .agent import Agent, Values
from .model import KNOWN, Counts

_UNTRIED = -1e300  # still above an action that a mask has ruled out


def greedy(problem: Problem, agent: Agent, q: Floats) -> Indices:
    """A best pair in each state. A tried action goes before an untried one, whose value is only a guess."""
    space = problem.space
    if not (isinstance(agent.model, Counts) and agent.model.memory == KNOWN):
        q = np.minimum(q, _UNTRIED, out=q.copy(), where=agent.seen.visits == 0)
    best, chosen = greedy_by_state(space.first_pair, q)
    if problem.gamma == 1 and isinstance(agent.model, Counts) and agent.seen.pair_count():
        # Without a discount, staying put ties with moving on, and earns nothing.
        model, pairs = learned_mdp(problem, agent)
        onward = Graph(model.table).attract((q == best[space.pair_state])[pairs])
        chosen = np.where(onward == NONE, chosen, pairs[onward])
    return chosen


def learned_mdp(problem: Problem, agent: Agent) -> tuple[MDP, Indices]:
    """The model as an MDP, and the problem's pair for each of its pairs. A state never acted from is an end."""
    model, space, seen = agent.model, problem.space, agent.seen
    if not isinstance(model, Counts):
        raise InputError(f"{type(model).__name__} is a model of your own, which cannot be listed.")
    pairs = np.sort(seen.memories["pair"][: seen.pair_count()])
    pairs = pairs[model.history["size"][pairs] > 0]
    if len(pairs) == 0:
        raise InputError("the agent has no model yet, since it has taken no step.")
    sizes = model.history["size"][pairs]
    first_outcome = offsets(sizes)
    outcomes = np.repeat(model.history["begin"][pairs] - first_outcome[:-1], sizes)
    outcomes += np.arange(first_outcome[-1], dtype=INDEX)
    tried = Space(
        space.states, space.actions, np.searchsorted(pairs, space.first_pair).astype(INDEX), space.pair_action[pairs]
    )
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
    return mdp, pairs.astype(np.int64)


def apply_mask(space: Space, agent: Agent, state: int, mask: Any) -> None:
    """Close the actions that `mask` rules out. Those that have never been open count in no maximum."""
    pairs = space.pairs_of(state)
    if mask.shape != (len(pairs),) or not mask.any():
        raise InputError(
            f"the action mask of state {space.states[state]!r} is {mask.tolist()}. "
            f"It needs {len(pairs)} entries, with at least one action open."
        )
    here = slice(pairs.start, pairs.stop)
    agent.seen.closed[here] = closed = mask == 0
    for values in _tables(agent):
        q = values.q[here]
        q[np.isneginf(q) & ~closed] = values.best[state]
        if agent.seen.replayable[state] == 0:
            q[closed] = -np.inf


def _tables(part: Any) -> Iterator[Values]:
    if isinstance(part, Values):
        yield part
    elif isinstance(part, tuple):
        for field in part:
            yield from _tables(field)
