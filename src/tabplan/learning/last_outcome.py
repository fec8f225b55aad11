"""The book's model, which takes the world to be deterministic."""

from typing import NamedTuple, Self

import numpy as np

from ..mdp.space import Space
from ..runtime.marks import part
from ..runtime.memory import sparse_zeros
from ..runtime.primitives import prefetch, signed, unsigned
from ..runtime.rng import Rng
from ..runtime.types import INDEX, Floats, Indices, Records
from .agent import Agent
from .contents import Contents, Source, outcome_columns, read_outcomes
from .predecessors import Predecessors
from .roles import Outcomes

_OUTCOME = np.dtype([("successor", INDEX), ("is_known", INDEX), ("reward", float)])


@part
class LastOutcome(NamedTuple):
    """Each pair's latest outcome."""

    outcomes: Records  # (pairs,)
    predecessors: Predecessors  # a pair's link is one more than its number

    @classmethod
    def empty(cls, space: Space) -> "LastOutcome":
        return cls(sparse_zeros(space.pairs, _OUTCOME), Predecessors.empty(space, space.pairs + 1))

    def record(self, pair: int, successor: int, reward: float) -> None:
        outcome = self.outcomes[pair]
        if outcome["is_known"]:
            if outcome["successor"] == successor and outcome["reward"] == reward:
                return
            self.predecessors.remove(pair + 1, outcome["successor"])
        outcome["successor"], outcome["is_known"], outcome["reward"] = successor, 1, reward
        self.predecessors.add(pair + 1, pair, successor)

    def sample(self, pair: int, rng: Rng) -> tuple[int, float]:
        outcome = self.outcomes[unsigned(pair)]
        if not outcome["is_known"]:
            raise IndexError("a pair that was never tried cannot be replayed")
        return outcome["successor"], outcome["reward"]

    def fetch_ahead(self, pair: int) -> None:
        prefetch(self.outcomes, pair)

    def expected(self, pair: int, gamma: float, values: Floats) -> float:
        outcome = self.outcomes[pair]
        return float(outcome["reward"] + gamma * values[outcome["successor"]]) if outcome["is_known"] else 0.0

    def step_size(self, pair: int) -> float:
        return 1.0

    def first_predecessor(self, state: int) -> int:
        return signed(self.predecessors.first[state])

    def predecessor(self, link: int) -> tuple[int, float, int]:
        return self.predecessors.links[link]["pair"], 1.0, self.predecessors.links[link]["next"]

    def outcomes_of(self, pairs: Indices) -> Outcomes:
        pairs = pairs[self.outcomes["is_known"][pairs] > 0]
        return Outcomes(pairs, self.outcomes["successor"][pairs], np.ones(len(pairs)), self.outcomes["reward"][pairs])

    def contents(self, agent: Agent) -> Contents:
        rows = self.outcomes_of(np.flatnonzero(self.outcomes["is_known"]))
        return outcome_columns(rows, agent) | {"predecessor_rank": self.predecessors.ranks(rows.pair + 1)}

    def restored(self, source: Source) -> Self:
        pairs, successors, rewards = read_outcomes(source)
        source.require("pair", np.diff(pairs) > 0)
        for field, column in ("successor", successors), ("is_known", 1), ("reward", rewards):
            self.outcomes[field][pairs] = column
        self.predecessors.add_all(pairs + 1, pairs, successors, source.column("predecessor_rank", len(pairs)))
        return self
