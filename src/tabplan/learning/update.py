"""Update rules: the value that a pair takes next."""

import math
from typing import NamedTuple

from ..mdp.backup import sample_backup
from ..runtime.jit import inlined, part
from ..runtime.rng import Rng
from .agent import Agent, Values

BY_COUNT = 0.0
"""As a step size: leave it to the model."""


@inlined
def q_learning(agent: Agent, values: Values, alpha: float, pair: int, successor: int, reward: float) -> float:
    step_size = alpha if alpha != BY_COUNT else agent.step_size(pair)
    return sample_backup(values.q[pair], step_size, reward, agent.gamma, values.best[successor])


@part
class SampleUpdate(NamedTuple):
    """One-step Q-learning, on real and simulated transitions alike."""

    alpha: float

    def direct(self, agent: Agent, pair: int, successor: int, reward: float) -> float:
        return q_learning(agent, agent.values, self.alpha, pair, successor, reward)

    def backup(self, agent: Agent, pair: int, rng: Rng) -> float:
        successor, reward = agent.sample(pair, rng)
        return self.direct(agent, pair, successor, reward)


@part
class ExpectedUpdate(NamedTuple):
    """A step towards the mean over every outcome in the model."""

    alpha: float

    def direct(self, agent: Agent, pair: int, successor: int, reward: float) -> float:
        target: float = agent.update.target(agent, pair)
        return target if self.alpha == 1 else sample_backup(agent.values.q[pair], self.alpha, target, 0.0, 0.0)

    def backup(self, agent: Agent, pair: int, rng: Rng) -> float:
        return self.direct(agent, pair, 0, 0.0)


@part
class BonusUpdate(NamedTuple):
    """Dyna-Q+: planning adds kappa x sqrt(real steps since the pair was tried) to the reward.

    The bonus spoils the values, so a second table gets the same updates without it, and is the one reported.
    """

    alpha: float
    kappa: float
    reported: Values

    def remember(self, agent: Agent, pair: int, state: int) -> None:
        """Planning may replay every action of a state that has been acted from, tried or not."""
        if agent.seen.replayable[state] == 0:
            begin = agent.values.first_pair[state]
            for sibling in range(begin, agent.values.first_pair[state + 1]):
                agent.seen.add(sibling, state, begin)

    def direct(self, agent: Agent, pair: int, successor: int, reward: float) -> float:
        self.reported.set(pair, q_learning(agent, self.reported, self.alpha, pair, successor, reward))
        return q_learning(agent, agent.values, self.alpha, pair, successor, reward)

    def backup(self, agent: Agent, pair: int, rng: Rng) -> float:
        values = agent.values
        bonus = self.kappa * math.sqrt(agent.seen.steps() - agent.seen.last_tried[pair])
        if agent.seen.visits[pair]:
            successor, reward = agent.sample(pair, rng)
            self.reported.set(pair, q_learning(agent, self.reported, self.alpha, pair, successor, reward))
            return q_learning(agent, values, self.alpha, pair, successor, reward + bonus)
        if agent.seen.closed[pair]:
            return float(values.q[pair])
        # An untried action is taken to stay put, with no reward.
        here = values.best[values.pair_state[pair]]
        return sample_backup(values.q[pair], self.alpha or 1.0, bonus, agent.gamma, here)
