"""Ways of acting: which pair to try in the real world."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..mdp.backup import largest
from ..runtime.marks import inlined, part
from ..runtime.primitives import signed, usually, word
from ..runtime.rng import Rng
from ..runtime.types import NONE, Floats
from .agent import Agent
from .update import staleness_bonus

_BLOCK = 64  # entries that the processor can count in a few vector instructions


@inlined
def _count(entries: Any, begin: int, end: int, wanted: Any) -> int:
    count = 0
    for index in range(word(begin), word(end)):
        count += entries[index] == wanted
    return count


@inlined
def any_equal(entries: Any, begin: int, end: int, wanted: Any, rng: Rng) -> int:
    """At random, one of the places from `begin` to `end` that hold `wanted`.

    It takes two passes and one draw, since a branch on each tie could not be predicted.
    """
    skips = signed(rng.below(_count(entries, begin, end, wanted)))
    chosen = begin
    while not usually(end - chosen <= _BLOCK):
        passed = _count(entries, chosen, chosen + _BLOCK, wanted)
        if passed > skips:
            break
        chosen, skips = chosen + _BLOCK, skips - passed
    for index in range(word(chosen), word(min(end, chosen + _BLOCK))):
        skips -= entries[index] == wanted
        chosen += skips >= 0
    return chosen


@part
class EpsilonGreedy(NamedTuple):
    """Any open action with probability epsilon, and otherwise the best. Ties are broken at random."""

    epsilon: float

    def act(self, agent: Agent, state: int, rng: Rng) -> int:
        begin, end = agent.values.first_pair[state], agent.values.first_pair[state + 1]
        if rng.random() < self.epsilon:
            return any_equal(agent.seen.closed, begin, end, False, rng)
        return any_equal(agent.values.q, begin, end, agent.values.best[state], rng)


@part
class GreedyWithBonus(NamedTuple):
    """As `EpsilonGreedy`, with Dyna-Q+'s bonus added to the values that it ranks: Exercise 8.4."""

    epsilon: float
    kappa: float
    scores: Floats  # scratch, for the actions of one state

    def act(self, agent: Agent, state: int, rng: Rng) -> int:
        begin, end = signed(agent.values.first_pair[state]), signed(agent.values.first_pair[state + 1])
        if rng.random() < self.epsilon:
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
