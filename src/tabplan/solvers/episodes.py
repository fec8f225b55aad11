"""What can become of an episode, whatever the agent does."""

import numpy as np

from ..core.mdp import MDP, remembered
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
