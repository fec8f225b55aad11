"""What a log says: how often each pair led to each outcome, with what rewards, and how noisy that leaves it."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from ..io.logs import Log
from ..mdp.policy import best_by_state
from ..mdp.problem import MDP
from ..mdp.space import Space, owners
from ..mdp.table import Table
from ..mdp.validation import from_rows
from ..runtime.types import Flags, Floats, Indices

_PRIOR_TRIES = 3  # how many tries a pooled variance weighs, beside a pair's own


@dataclass(frozen=True, eq=False)
class Evidence:
    """The plain fit. In `mdp`, entering a state that was never acted from ends the episode, with nothing more."""

    mdp: MDP
    tries: Floats  # (pairs,)
    reward_scatter: Floats  # (pairs,) the sum of squares of rewards about their outcomes' means
    into_unknown: Flags  # (outcomes,) it led to such a state, and the episode had not ended

    @classmethod
    def of(cls, log: Log, start: Floats, gamma: float | None) -> "Evidence":
        states, actions = len(log.states), len(log.actions)
        key = log.state.astype(np.int64)
        for size, digit in (actions, log.action), (states, log.next_state), (2, log.terminated):
            key *= size
            key += digit
        outcome, keys = _groups(key, 2 * actions * states**2)
        del key
        counts = np.bincount(outcome)
        # About one of the outcome's own rewards, so that a constant one stays exact.
        anchors = np.zeros(len(keys))
        anchors[outcome] = log.reward
        offsets = log.reward - anchors[outcome]
        shifts = np.bincount(outcome, offsets) / counts
        scatter = np.maximum(np.bincount(outcome, np.square(offsets, out=offsets)) - counts * shifts**2, 0)

        order = np.argsort(keys)
        keys, counts, rewards, scatter = keys[order], counts[order], (anchors + shifts)[order], scatter[order]
        (pair_key, next_state), ended = np.divmod(keys >> 1, states), (keys & 1).astype(bool)
        pair = np.cumsum(np.diff(pair_key, prepend=pair_key[0]) > 0)
        tries = np.bincount(pair, counts)
        columns = *np.divmod(pair_key, actions), counts / tries[pair], next_state, rewards, ended
        space, dynamics = from_rows(log.states, log.actions, *columns)
        mdp = MDP(space=space, dynamics=dynamics, start=start, own_gamma=gamma, name=log.name, minimize=log.minimize)
        into_unknown = ~ended & (space.action_counts == 0)[next_state]
        return cls(mdp, tries.astype(float), np.bincount(pair, scatter).astype(float), into_unknown)

    @property
    def space(self) -> Space:
        return self.mdp.space

    def table(self, unknown_value: float) -> Table:
        """The table in which entering an unknown state earns that much."""
        table = self.mdp.table
        return table._replace(reward=table.reward + table.gamma * unknown_value * self.by_pair(self.into_unknown))

    def model(self, unknown_value: float) -> MDP:
        """As `table`, as an MDP."""
        rewards = self.mdp.outcome_reward + self.mdp.gamma * unknown_value * self.into_unknown
        dynamics = self.mdp.dynamics._replace(reward=self.table(unknown_value).reward, outcome_reward=rewards)
        return dataclasses.replace(self.mdp, dynamics=dynamics)

    def by_pair(self, by_outcome: Any) -> Floats:
        """The mean, over each pair's outcomes."""
        return np.add.reduceat(self.mdp.table.probability * by_outcome, self.mdp.table.first_outcome[:-1])

    def moments(self, values: Floats, unknown_value: float) -> tuple[Floats, Floats, Floats]:
        """The mean of a try's reward plus discounted next value; its variance as observed; and a guarded variance.

        A pair may have shown little variety by chance, and those are just the pairs that look best. So the guarded
        one is raised towards the variance of its state's pairs, and that towards the variance of all pairs.
        """
        table, spare = self.mdp.table, self.tries - 1
        earned = self._earned(values, unknown_value)
        mean = self.by_pair(earned)
        between = self.tries * self.by_pair((earned - mean[owners(table.first_outcome)]) ** 2)
        scatter, state = between + self.reward_scatter, self.space.pair_state
        own = scatter / np.maximum(spare, 1)
        # Pairs are weighted about equally, or the well-tried ones would decide the pooled variance alone.
        votes = spare / (spare + 1)
        overall = votes @ own / max(votes.sum(), 0.5)
        here = (np.bincount(state, votes * own) + overall) / (np.bincount(state, votes) + 1)
        observed = np.where(spare > 0, own, self.reward_scatter.sum() / max(spare.sum(), 1))
        return mean, observed, np.maximum(own, (scatter + _PRIOR_TRIES * here[state]) / (spare + _PRIOR_TRIES))

    def unseen_outcome_variances(self, values: Floats, unknown_value: float, means: Floats) -> Floats:
        """The square of how far an outcome that a pair has not shown yet could be from its mean.

        That is judged by the worst outcome of its state, in so far as the log's pairs are random at all.
        """
        table, state = self.mdp.table, self.space.pair_state
        worst = -best_by_state(table.first_outcome[table.first_pair], -self._earned(values, unknown_value))
        is_random = np.diff(table.first_outcome) > 1
        return np.asarray((is_random @ (self.tries - 1)) / max((self.tries - 1).sum(), 1) * (means - worst[state]) ** 2)

    def _earned(self, values: Floats, unknown_value: float) -> Floats:
        later = np.where(self.into_unknown, unknown_value, np.append(values, 0)[self.mdp.table.successor])
        return self.mdp.outcome_reward + self.mdp.gamma * later


def _groups(keys: Indices, bound: int) -> tuple[Indices, Indices]:
    """Each key's group, and the groups' keys. Neither way sorts the rows."""
    if bound <= 4 * len(keys):
        present = np.zeros(bound, bool)
        present[keys] = True
        return (np.cumsum(present, dtype=np.int32) - 1)[keys].astype(np.intp), np.flatnonzero(present)
    encoded = pa.Array.from_buffers(pa.int64(), len(keys), [None, pa.py_buffer(keys)]).dictionary_encode()
    return np.from_dlpack(encoded.indices).astype(np.intp), np.from_dlpack(encoded.dictionary)
