"""What an action mask does to an agent: a closed action is worth minus infinity, and so counts in no maximum."""

import numpy as np

from ..mdp.space import Space
from ..runtime.errors import InputError
from ..runtime.trees import branches
from ..runtime.types import Flags
from .agent import Agent
from .values import Values


class Masking:
    def __init__(self) -> None:
        self.closed_values: dict[
            int, list[float]
        ] = {}  # by closed pair: its value in each table, for when it opens again
        self._latest: dict[int, bytes] = {}  # by state

    def apply(self, space: Space, agent: Agent, state: int, mask: Flags) -> bool:
        """Close the actions that `mask` rules out, open the others, and say whether that is a change."""
        if self._latest.get(state) == (key := mask.tobytes()):
            return False
        pairs = space.pairs_of(state)
        if mask.shape == (len(space.actions),) != (len(pairs),):  # it has a flag for actions that this state lacks
            mask = mask[space.pair_action[pairs.start : pairs.stop]]
        if mask.shape != (len(pairs),) or not mask.any():
            raise InputError(
                f"the action mask of state {space.states[state]!r} is {mask.astype(int).tolist()}. "
                f"It needs {len(pairs)} entries, with at least one action open."
            )
        self._latest[state] = key
        if np.array_equal(agent.seen.closed[pairs.start : pairs.stop], ~mask):
            return False
        tables = tables_of(agent)
        for pair, is_open in zip(pairs, mask.tolist()):
            if is_open and agent.values.q[pair] == -np.inf:
                # One that has never been open starts as the best, so that it gets tried.
                for values, value in zip(tables, self.closed_values.pop(pair, [table.best[state] for table in tables])):
                    values.q[pair] = value
            elif not is_open and agent.values.q[pair] > -np.inf:
                if agent.seen.replayable[state]:
                    self.closed_values[pair] = [float(values.q[pair]) for values in tables]
                for values in tables:
                    values.q[pair] = -np.inf
        for values in tables:
            values.best[state] = values.q[pairs.start : pairs.stop].max()
        agent.seen.closed[pairs.start : pairs.stop] = ~mask
        return True


def tables_of(agent: Agent) -> list[Values]:
    return [part for part in branches(agent) if isinstance(part, Values)]
