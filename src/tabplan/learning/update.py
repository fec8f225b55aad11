"""Update rules: the value that a pair takes next."""

import math
from typing import Any, NamedTuple, Self

from ..mdp.backup import sample_backup
from ..runtime.marks import inlined, part
from ..runtime.rng import Rng
from .agent import Agent
from .contents import Contents, Source, restored
from .values import Values


@part
class FixedStep(NamedTuple):
    alpha: float

    def size(self, agent: Agent, pair: int) -> float:
        return self.alpha


@part
class StepByCount(NamedTuple):
    def size(self, agent: Agent, pair: int) -> float:
        return agent.step_size(pair)


@inlined
def q_learning(agent: Agent, values: Values, step: Any, pair: int, successor: int, reward: float) -> float:
    return sample_backup(values.q[pair], step.size(agent, pair), reward, agent.gamma, values.best[successor])


@inlined
def staleness_bonus(agent: Agent, kappa: float, pair: int) -> float:
    """Dyna-Q+'s: kappa x sqrt(real steps since the pair was tried)."""
    return kappa * math.sqrt(agent.seen.steps() - agent.seen.last_tried[pair])


@part
class SampleUpdate(NamedTuple):
    """One-step Q-learning, on real and simulated transitions alike."""

    step: FixedStep | StepByCount

    def direct(self, agent: Agent, pair: int, successor: int, reward: float) -> float:
        return q_learning(agent, agent.values, self.step, pair, successor, reward)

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

    step: FixedStep | StepByCount
    untried_step: float
    kappa: float
    without_bonus: Values

    def remember(self, agent: Agent, pair: int, state: int) -> None:
        """Planning may replay every action of a state that has been acted from, tried or not."""
        if agent.seen.replayable[state] == 0:
            begin = agent.values.first_pair[state]
            for sibling in range(begin, agent.values.first_pair[state + 1]):
                agent.seen.add(sibling, state, begin)

    def direct(self, agent: Agent, pair: int, successor: int, reward: float) -> float:
        self.without_bonus.set(pair, q_learning(agent, self.without_bonus, self.step, pair, successor, reward))
        return q_learning(agent, agent.values, self.step, pair, successor, reward)

    def backup(self, agent: Agent, pair: int, rng: Rng) -> float:
        values = agent.values
        bonus = staleness_bonus(agent, self.kappa, pair)
        if agent.seen.visits[pair]:
            successor, reward = agent.sample(pair, rng)
            self.without_bonus.set(pair, q_learning(agent, self.without_bonus, self.step, pair, successor, reward))
            return q_learning(agent, values, self.step, pair, successor, reward + bonus)
        if agent.seen.closed[pair]:
            return float(values.q[pair])
        # An untried action is taken to stay put, with no reward.
        here = values.best[values.pair_state[pair]]
        return sample_backup(values.q[pair], self.untried_step, bonus, agent.gamma, here)

    def reported_values(self) -> Values:
        return self.without_bonus

    def contents(self, agent: Agent) -> Contents:
        return {"without_bonus": self.without_bonus}

    def restored(self, source: Source) -> Self:
        return self._replace(without_bonus=restored(self.without_bonus, source, "without_bonus"))
