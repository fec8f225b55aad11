"""What each sweep of a method gave."""

from typing import NamedTuple

import numpy as np

from ..mdp.costs import oriented
from ..mdp.policy import Policy
from ..mdp.problem import MDP
from ..runtime.errors import InputError
from ..runtime.types import Floats, Indices

MAX_HISTORY = 100_000_000  # sweeps times states


class Iterate(NamedTuple):
    """One entry of a solution's `history`."""

    values: Floats  # (states,) after the sweep
    policy: Policy  # the actions that gave those values
    residual: float  # the most that the sweep changed a value by
    kind: str  # "improvement" takes the best action in each state, and "evaluation" keeps to the policy


class History:
    def __init__(self, mdp: MDP) -> None:
        self._mdp, self.iterates = mdp, list[Iterate]()

    def add(self, kind: str, before: Floats, after: Floats, pairs: Indices) -> None:
        if (len(self.iterates) + 1) * max(len(pairs), 50) > MAX_HISTORY:
            raise InputError(
                f"the history has reached its limit of {len(self.iterates):,} sweeps for {len(pairs):,} states. "
                "Raise tol, or set max_updates to the number of states times the sweeps that you want."
            )
        is_same = self.iterates and np.array_equal(pairs, self.iterates[-1].policy.pairs)
        policy = self.iterates[-1].policy if is_same else Policy(self._mdp.space, pairs.copy())
        values = oriented(self._mdp, after[:-1].copy())
        self.iterates.append(Iterate(values, policy, float(np.abs(after - before).max()), kind))
