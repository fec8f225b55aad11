"""What can become of an episode, whatever the agent does. It is remembered for each MDP, since many runs ask."""

import weakref
from typing import NamedTuple

import numpy as np

from ..core.mdp import MDP
from .graph import Graph


class Fates(NamedTuple):
    can_end: bool
    has_traps: bool  # it can get to where it neither ends nor comes back to a start


_fates: weakref.WeakKeyDictionary[MDP, Fates] = weakref.WeakKeyDictionary()


def fates(mdp: MDP) -> Fates:
    if mdp not in _fates:
        graph, starts = Graph(mdp.table), mdp.start > 0
        ending = graph.reaching(graph.everything())
        # With several starts, coming back to just any of them would pass an absorbing one.
        free = (
            ending if ending.all() else graph.reaching(graph.everything(), np.arange(graph.states) == starts.argmax())
        )
        has_traps = not free.all() and not free[graph.reachable(starts)].all()
        _fates[mdp] = Fates(bool(ending[starts].any()), has_traps)
    return _fates[mdp]
