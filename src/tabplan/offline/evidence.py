"""What a log says: how often each pair led to each outcome, and with what rewards."""

import dataclasses
import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..io.logs import Log
from ..mdp.labels import Labels
from ..mdp.policy import greedy
from ..mdp.problem import MDP
from ..mdp.space import Space, offsets, owners
from ..mdp.table import Table
from ..mdp.validation import from_rows
from ..runtime.grouping import groups, inverse
from ..runtime.kernels import kernel
from ..runtime.types import Flags, Floats, Indices
from ..solvers.graph import Graph

FOLDS = 5
_MOST_ROWS_TO_SORT = 250_000


class Tally(NamedTuple):
    """Sums over some of a log's rows, by outcome. A deviation is a reward less its outcome's mean in the whole log."""

    counts: Floats
    deviations: Floats
    squares: Floats  # of the deviations

    def without(self, part: "Tally") -> "Tally":
        counts, deviations, squares = (whole - some for whole, some in zip(self, part))
        deviations *= counts > 0  # elsewhere, only rounding would be left
        squares *= counts > 0
        return Tally(counts, deviations, squares)


class Pattern(NamedTuple):
    """Where the matrix of any policy's chain can have entries. It has one more state, which leads to all the others."""

    first_entry: Indices  # of each row
    column: Indices  # (entries,)
    place: Indices  # (entries,) in the matrix, if it were dense
    of_outcome: Indices  # the entry of each. One that leaves the states has that of the last column
    last_column: Indices  # its entries, and those of the next two
    last_row: Indices
    diagonal: Indices


@kernel
def _add_rows(outcome: Indices, reward: Floats, means: Floats, fold: Indices, chosen: int, sums: Floats) -> None:
    for row in range(len(outcome)):
        if fold[row] == chosen:
            deviation = reward[row] - means[outcome[row]]
            sums[outcome[row], 0] += 1.0
            sums[outcome[row], 1] += deviation
            sums[outcome[row], 2] += deviation * deviation


def _tally(outcome: Indices, reward: Floats, means: Floats, fold: Indices, chosen: int) -> Tally:
    _add_rows(outcome, reward, means, fold, chosen, sums := np.zeros((len(means), 3)))
    return Tally(*np.ascontiguousarray(sums.T))


@dataclass(frozen=True, eq=False)
class Evidence:
    """The plain fit. In `mdp`, entering an unknown state, which was never acted from, ends the episode.

    Here and in the modules that use this one, an array by state has only the states that were acted from.
    """

    log: Log
    mdp: MDP
    outcome: Indices  # (rows,)
    tally: Tally
    into_unknown: Flags  # (outcomes,) it led to such a state, and the episode had not ended

    @classmethod
    def of(cls, log: Log, start: Floats, gamma: float | None) -> "Evidence":
        states, actions = len(log.states), len(log.actions)
        bound = 2 * actions * states**2
        key: Indices = log.state.astype(np.int32 if bound < 2**31 else np.int64)
        for size, digit in (actions, log.action), (states, log.next_state), (2, log.terminated):
            key *= size
            key += digit
        outcome, keys = groups(key, bound)
        del key
        # About one of the outcome's own rewards, so that a constant one stays exact.
        anchors = np.zeros(len(keys))
        anchors[outcome] = log.reward
        counts, sums, squares = _tally(outcome, log.reward, anchors, np.zeros(len(outcome), np.uint8), 0)
        tally = Tally(counts, np.zeros(len(keys)), np.maximum(squares - sums**2 / counts, 0))

        (pair_key, next_state), ended = np.divmod(keys >> 1, states), (keys & 1).astype(bool)
        pair = np.cumsum(np.diff(pair_key, prepend=pair_key[0]) > 0)
        chances = counts / np.bincount(pair, counts)[pair]
        columns = *np.divmod(pair_key, actions), chances, next_state, anchors + sums / counts, ended
        space, dynamics = from_rows(log.states, log.actions, *columns)
        mdp = MDP(space=space, source=dynamics, start=start, own_gamma=gamma, name=log.name, minimize=log.minimize)
        return cls(log, mdp, outcome, tally, ~ended & (space.action_counts == 0)[next_state])

    @property
    def space(self) -> Space:
        return self.mdp.space

    @functools.cached_property
    def acting(self) -> Indices:
        """The states that were acted from, by their positions in `space`."""
        return np.flatnonzero(self.space.action_counts)

    @functools.cached_property
    def first_pair(self) -> Indices:
        return offsets(self.space.action_counts[self.acting])

    @functools.cached_property
    def pair_state(self) -> Indices:
        return owners(self.first_pair).astype(np.intp)

    @functools.cached_property
    def _first_outcomes(self) -> Indices:
        return self.mdp.table.first_outcome[:-1].astype(np.intp)

    @functools.cached_property
    def outcome_pair(self) -> Indices:
        return owners(self.mdp.table.first_outcome).astype(np.intp)

    @functools.cached_property
    def successor(self) -> Indices:
        """(outcomes,) a state; or one past the last for an ending, and two past it for an unknown state."""
        place = np.full(len(self.mdp.states) + 1, len(self.acting))
        place[self.acting] = np.arange(len(self.acting))
        return np.asarray(place[self.mdp.table.successor] + self.into_unknown)

    @functools.cached_property
    def pattern(self) -> Pattern:
        states = len(self.acting)
        size, everyone = states + 1, np.arange(states + 1)
        moves = self.pair_state[self.outcome_pair] * size + np.minimum(self.successor, states)
        keys = moves, everyone * size + states, states * size + everyone, everyone * (size + 1)
        entry, distinct = groups(np.concatenate(keys), size**2)
        rows, columns = np.divmod(distinct, size)
        entries = np.split(entry.astype(np.intp), np.cumsum(list(map(len, keys[:-1]))))
        return Pattern(offsets(np.bincount(rows)).astype(np.int32), columns.astype(np.int32), distinct, *entries)

    @functools.cached_property
    def graph(self) -> Graph:
        return Graph(self.mdp.table)

    @functools.cached_property
    def tries(self) -> Floats:
        return self.by_pair(self.tally.counts)

    @functools.cached_property
    def logged_shares(self) -> Floats:
        """(pairs,) the logged behaviour, as a policy."""
        return np.asarray(self.tries / self.by_state(self.tries)[self.pair_state])

    @functools.cached_property
    def has_varied(self) -> bool:
        """Whether any pair has shown two outcomes, or two rewards."""
        return len(self.successor) > self.space.pairs or bool(self.tally.squares.any())

    @functools.cached_property
    def telling_tries(self) -> Floats:
        """Of the pairs that could have shown chance at work. Where one result is usual, its repeats show little."""
        if self.has_varied:
            return self.tries
        result = np.unique([self.successor, self.mdp.outcome_reward], axis=1, return_inverse=True)[1].ravel()
        return self.tries[result != np.bincount(result, self.tries).argmax()] if result.any() else self.tries

    @property
    def is_certain(self) -> bool:
        """Whether there are enough repeats to show that the world has no chance in it."""
        return not self.has_varied and bool((self.telling_tries - 1).sum() >= 30)

    @functools.cached_property
    def reward_range(self) -> tuple[float, float]:
        return float(self.log.reward.min()), float(self.log.reward.max())

    @property
    def scale(self) -> float:
        return max(map(abs, self.reward_range)) or 1.0

    @functools.cached_property
    def start(self) -> Floats:
        return self.mdp.start[self.acting]

    @functools.cached_property
    def action_ranks(self) -> Indices:
        """(pairs,) a way to break ties that does not depend on the order of the rows."""
        return _ranks(self.mdp.actions)[self.space.pair_action]

    def by_pair(self, by_outcome: Any) -> Floats:
        """Sums."""
        return np.add.reduceat(by_outcome, self._first_outcomes)

    def by_state(self, by_pair: Any) -> Floats:
        """Sums, along the last axis."""
        return np.add.reduceat(by_pair, self.first_pair[:-1], -1)

    def best(self, by_pair: Floats) -> Indices:
        """The first of each state's pairs to have the largest entry."""
        return greedy(self.first_pair, by_pair)[1]

    def best_or_most_tried(self, means: Floats) -> Indices:
        """As `best`, where a tie goes to the pair with more tries."""
        is_top = means >= means[self.best(means)][self.pair_state] - 1e-9 * self.scale
        return self.best(is_top * (self.tries + 1 / (1 + self.action_ranks)))

    def shares_of(self, pairs: Indices) -> Floats:
        """(pairs,) the policy that takes just these."""
        return np.bincount(pairs, minlength=self.space.pairs).astype(float)

    def shortfall(self, shares: Floats) -> Floats:
        """(states,) the chance that a policy takes an action which was never tried there."""
        return np.where((missing := 1 - self.by_state(shares)) > 1e-9, missing, 0.0)

    def table(self, unknown_value: float) -> Table:
        """The table in which entering an unknown state earns that much."""
        table = self.mdp.table
        into_unknown = self.by_pair(table.probability * self.into_unknown)
        return table._replace(reward=table.reward + table.gamma * unknown_value * into_unknown)

    def model(self, unknown_value: float) -> MDP:
        """As `table`, as an MDP."""
        rewards = self.mdp.outcome_reward + self.mdp.gamma * unknown_value * self.into_unknown
        dynamics = self.mdp.dynamics._replace(reward=self.table(unknown_value).reward, outcome_reward=rewards)
        return dataclasses.replace(self.mdp, source=dynamics)

    def splits(self, count: int, rng: np.random.Generator) -> Iterator[Indices]:
        """Each row's fold, drawn afresh `count` times. Only in a long log does the order of the rows matter."""
        rows = len(self.outcome)
        place: Indices | slice = slice(None)
        if rows <= _MOST_ROWS_TO_SORT:
            states, pair = _ranks(self.mdp.states), self.outcome_pair
            keys = states[self.space.pair_state[pair]] * len(self.mdp.actions) + self.action_ranks[pair]
            keys = 2 * (keys * len(states) + states[self.mdp.dynamics.landing]) + (self.successor == len(self.acting))
            keys = inverse(np.argsort(keys))[self.outcome] * rows
            place = inverse(np.argsort(keys + inverse(np.argsort(self.log.reward))))
        for _ in range(count):
            yield rng.integers(FOLDS, size=rows, dtype=np.uint8)[place]

    def held_out(self, split: Indices, fold: int) -> Tally:
        return _tally(self.outcome, self.log.reward, self.mdp.outcome_reward, split, fold)


def _ranks(labels: Labels) -> Indices:
    texts = labels.texts()
    return inverse(np.array(sorted(range(len(texts)), key=texts.__getitem__)))
