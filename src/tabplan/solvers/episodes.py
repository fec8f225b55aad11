"""What can become of an episode, whatever the agent does."""

import math

import numpy as np

from ..mdp.problem import MDP, Problem, remembered
from ..runtime.errors import InputError
from .graph import Graph


@remembered
def can_finish(mdp: MDP) -> bool:
    """Whether an ending can be reached from the start."""
    table = mdp.table
    endings = np.flatnonzero(table.successor == len(mdp.states)).astype(table.first_outcome.dtype)
    last_states = np.searchsorted(table.first_outcome[table.first_pair], endings, "right") - 1
    return bool(Graph(table).reachable(mdp.start > 0)[last_states].any())


@remembered
def has_traps(mdp: MDP) -> bool:
    """Whether an episode can get to where it neither ends nor comes back to a start."""
    graph, starts = Graph(mdp.table), mdp.start > 0
    # With several starts, coming back to just any of them would pass an absorbing one.
    free = graph.reaching(graph.everything(), np.arange(graph.states) == starts.argmax())
    return not free.all() and not free[graph.reachable(starts)].all()


def episode_cut(problem: Problem, by_episodes_alone: bool) -> int:
    """The step at which episodes are cut, or 0 for never."""
    if not isinstance(problem, MDP):
        return int(problem.max_episode_steps or 0)
    if problem.max_episode_steps:
        return int(problem.max_episode_steps)
    if (problem.max_episode_steps is None or by_episodes_alone) and has_traps(problem):
        return max(100, 4 * len(problem.states))  # an agent that fell in would learn nothing more
    if by_episodes_alone and not can_finish(problem.at(math.inf)):
        raise InputError(
            f"episodes of {problem.name} never end: no ending can be reached from the start. "
            "Give steps, or set max_episode_steps."
        )
    return 0
