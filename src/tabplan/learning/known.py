"""A model that is given, and learns nothing."""

from typing import NamedTuple

import numpy as np

from ..mdp.backup import expected_backup
from ..mdp.sampler import Sampler
from ..mdp.space import Space, members, offsets, owners
from ..mdp.table import Table
from ..runtime.marks import part
from ..runtime.primitives import signed
from ..runtime.rng import Rng
from ..runtime.types import INDEX, Floats, Indices
from .agent import Agent
from .contents import Contents, Source, outcome_columns, read_outcomes
from .predecessors import Predecessors
from .roles import Outcomes


@part
class KnownModel(NamedTuple):
    sampler: Sampler
    predecessors: Predecessors  # an outcome's link is one more than its number

    @classmethod
    def of(cls, space: Space, sampler: Sampler) -> "KnownModel":
        table = sampler.table
        numbers, predecessors = np.arange(len(table.successor)), Predecessors.empty(space, len(table.successor) + 1)
        predecessors.add_all(numbers + 1, owners(table.first_outcome), table.successor, numbers)
        return cls(sampler, predecessors)

    @classmethod
    def empty(cls, space: Space) -> "KnownModel":
        """To be restored into."""
        return cls._listed(space, np.zeros(0, int), np.zeros(0, int), np.zeros(0), np.zeros(0), np.zeros(space.pairs))

    @classmethod
    def _listed(
        cls, space: Space, pairs: Indices, successors: Indices, chances: Floats, rewards: Floats, means: Floats
    ) -> "KnownModel":
        first_outcome = offsets(np.bincount(pairs, minlength=space.pairs))
        table = Table(
            space.first_pair, first_outcome, chances.astype(float), successors.astype(INDEX), means.astype(float), 1.0
        )
        return cls.of(space, Sampler.of(table, rewards))

    def record(self, pair: int, successor: int, reward: float) -> None:
        pass

    def sample(self, pair: int, rng: Rng) -> tuple[int, float]:
        table, outcome = self.sampler.table, self.sampler.table.first_outcome[pair]
        if outcome + 1 == table.first_outcome[pair + 1]:
            return table.successor[outcome], self.sampler.rewards[outcome]
        return self.sampler.draw(pair, rng)

    def expected(self, pair: int, gamma: float, values: Floats) -> float:
        table = self.sampler.table
        begin, end = table.first_outcome[pair], table.first_outcome[pair + 1]
        return expected_backup(table.reward[pair], gamma, table.probability, table.successor, begin, end, values)

    def first_predecessor(self, state: int) -> int:
        return signed(self.predecessors.first[state])

    def predecessor(self, link: int) -> tuple[int, float, int]:
        linked = self.predecessors.links[link]
        return linked["pair"], self.sampler.table.probability[link - 1], linked["next"]

    def outcomes_of(self, pairs: Indices) -> Outcomes:
        table = self.sampler.table
        rows, begins = members(table.first_outcome, pairs)
        return Outcomes(
            pairs[owners(begins)], table.successor[rows], table.probability[rows], self.sampler.rewards[rows]
        )

    def contents(self, agent: Agent) -> Contents:
        rows = self.outcomes_of(np.arange(len(means := self.sampler.table.reward)))
        return outcome_columns(rows, agent) | {"probability": rows.probability, "mean_reward": means}

    def restored(self, source: Source) -> "KnownModel":
        space, (pairs, successors, rewards) = source.space, read_outcomes(source)
        source.require("pair", np.bincount(pairs, minlength=space.pairs) > 0)
        chances, means = source.column("probability", len(pairs), low=0), source.column("mean_reward", space.pairs)
        return self._listed(space, pairs, successors, chances, rewards, means)
