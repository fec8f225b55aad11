"""Ways of acting: which pair to try in the real world."""

import math
from typing import NamedTuple

import numpy as np

from ..runtime.jit import part
from ..runtime.rng import Rng
from ..runtime.types import NONE, signed
from .agent import Agent


@part
class EpsilonGreedy(NamedTuple):
    """Any action with probability epsilon, and otherwise the best. Ties are broken at random.

    With a kappa, actions are ranked with Dyna-Q+'s bonus added, as in Exercise 8.4.
    """

    epsilon: float
    kappa: float

    def act(self, agent: Agent, state: int, rng: Rng) -> int:
        begin, end = agent.values.first_pair[state], agent.values.first_pair[state + 1]
        explore = rng.random() < self.epsilon
        # Two passes and one draw, since a branch on each tie could not be predicted.
        best, ties = -np.inf, 0
        for pair in range(begin, end):
            score = self._score(agent, pair, explore)
            best, ties = max(best, score), 1 if score > best else ties + (score == best)
        chosen, skips = signed(begin), signed(rng.below(ties))
        for pair in range(begin, end):
            skips -= self._score(agent, pair, explore) == best
            chosen += skips >= 0
        return chosen

    def _score(self, agent: Agent, pair: int, explore: bool) -> float:
        score: float = agent.values.q[pair]
        if self.kappa:
            score += self.kappa * math.sqrt(agent.seen.steps() - agent.seen.last_tried[pair])
        return -np.inf if agent.seen.closed[pair] else 0.0 if explore else score


@part
class Softmax(NamedTuple):
    """Each action with a probability in proportion to exp(value / temperature)."""

    temperature: float

    def act(self, agent: Agent, state: int, rng: Rng) -> int:
        values = agent.values
        chosen, best = NONE, -np.inf
        for pair in range(values.first_pair[state], values.first_pair[state + 1]):
            # The largest of these has just that distribution, and nothing overflows: the Gumbel trick.
            score = values.q[pair] - self.temperature * math.log(-math.log(rng.random()))
            if score >= best and not agent.seen.closed[pair]:
                chosen, best = signed(pair), score
        return chosen
