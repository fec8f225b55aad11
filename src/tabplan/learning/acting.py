"""Ways of acting: which pair to try in the real world."""

import math
from typing import NamedTuple

import numpy as np

from ..mdp.backup import largest
from ..runtime.marks import part
from ..runtime.primitives import signed
from ..runtime.rng import Rng
from ..runtime.types import NONE, Floats
from .agent import Agent
from .schedules import Rate
from .update import staleness_bonus
from .values import any_equal


@part
class EpsilonGreedy(NamedTuple):
    """Any open action with probability epsilon, and otherwise the best. Ties are broken at random."""

    epsilon: Rate

    def act(self, agent: Agent, state: int, rng: Rng) -> int:
        begin, end = agent.values.first_pair[state], agent.values.first_pair[state + 1]
        if rng.random() < self.epsilon.of_state(agent, state):
            return any_equal(agent.seen.closed, begin, end, False, rng)
        return any_equal(agent.values.q, begin, end, agent.values.best[state], rng)

    def mean_value(self, agent: Agent, state: int) -> float:
        total, count, best = 0.0, 0, agent.values.best[state]
        for pair in range(agent.values.first_pair[state], agent.values.first_pair[state + 1]):
            if not agent.seen.closed[pair]:
                total, count = total + agent.values.q[pair], count + 1
        return float(best + self.epsilon.of_state(agent, state) * (total / count - best))


@part
class GreedyWithBonus(NamedTuple):
    """As `EpsilonGreedy`, with Dyna-Q+'s bonus added to the values that it ranks: Exercise 8.4."""

    epsilon: Rate
    kappa: float
    scores: Floats  # scratch, for the actions of one state

    def act(self, agent: Agent, state: int, rng: Rng) -> int:
        begin, end = signed(agent.values.first_pair[state]), signed(agent.values.first_pair[state + 1])
        if rng.random() < self.epsilon.of_state(agent, state):
            return any_equal(agent.seen.closed, begin, end, False, rng)
        for pair in range(begin, end):
            self.scores[pair - begin] = agent.values.q[pair] + staleness_bonus(agent, self.kappa, pair)
        return begin + any_equal(self.scores, 0, end - begin, largest(self.scores, 0, end - begin), rng)


@part
class Softmax(NamedTuple):
    """Each action with a probability in proportion to exp(value / temperature)."""

    temperature: float

    def act(self, agent: Agent, state: int, rng: Rng) -> int:
        values = agent.values
        chosen, best = NONE, -np.inf
        for pair in range(values.first_pair[state], values.first_pair[state + 1]):
            # The largest of these has just that distribution, and nothing overflows: the Gumbel trick.
            score = values.q[pair] - self.temperature * math.log(-math.log(max(rng.random(), 2.0**-54)))
            if score >= best and not agent.seen.closed[pair]:
                chosen, best = signed(pair), score
        return chosen

    def mean_value(self, agent: Agent, state: int) -> float:
        values, total, weights = agent.values, 0.0, 0.0
        for pair in range(values.first_pair[state], values.first_pair[state + 1]):
            if not agent.seen.closed[pair]:
                weight = math.exp((values.q[pair] - values.best[state]) / self.temperature)
                total, weights = total + weight * values.q[pair], weights + weight
        return total / weights
