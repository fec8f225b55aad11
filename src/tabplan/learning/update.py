"""Update rules: the value that a pair takes next."""

import math
from typing import NamedTuple, Self

from ..mdp.backup import sample_backup
from ..runtime.marks import inlined, part
from ..runtime.rng import Rng
from .agent import Agent
from .contents import Contents, Source, restored
from .schedules import Rate, StepSize
from .values import Values, any_equal


@inlined
def q_learning(agent: Agent, values: Values, step: StepSize, pair: int, successor: int, reward: float) -> float:
    return agent.moved(0, values.q[pair], step.of_pair(agent, pair), reward, values.best[successor])


@inlined
def staleness_bonus(agent: Agent, kappa: float, pair: int) -> float:
    """Dyna-Q+'s: kappa x sqrt(real steps since the pair was tried)."""
    return kappa * math.sqrt(agent.seen.steps() - agent.seen.last_tried[pair])


@part
class SampleUpdate(NamedTuple):
    """One-step Q-learning, on real and simulated transitions alike."""

    step: StepSize

    def direct(self, agent: Agent, pair: int, successor: int, reward: float) -> float:
        return q_learning(agent, agent.values, self.step, pair, successor, reward)

    def backup(self, agent: Agent, pair: int, rng: Rng) -> float:
        successor, reward = agent.sample(pair, rng)
        return self.direct(agent, pair, successor, reward)


@part
class ExpectedUpdate(NamedTuple):
    """A step towards the mean over every outcome in the model."""

    step: Rate

    def direct(self, agent: Agent, pair: int, successor: int, reward: float) -> float:
        target: float = agent.update.target(agent, pair)
        old, alpha = agent.values.q[pair], self.step.of_pair(agent, pair)
        agent.tracker.aimed(0, old, target, alpha)
        return target if alpha == 1 else sample_backup(old, alpha, target, 0.0, 0.0)

    def backup(self, agent: Agent, pair: int, rng: Rng) -> float:
        return self.direct(agent, pair, 0, 0.0)


@inlined
def full_backup(agent: Agent, pair: int, table: int) -> float:
    """The new value under a rule that goes all the way to its target, where a recording can see it."""
    target: float = agent.update.target(agent, pair)
    agent.tracker.aimed(table, agent.values.q[pair], target, 1.0)
    return target


@part
class DoubleUpdate(NamedTuple):
    """Double Q-learning (section 6.7): one table picks the next action, and the other says what it is worth.

    A coin decides which is updated. The agent's own values are the mean of the two.
    """

    step: StepSize
    first: Values
    second: Values
    coin: Rng

    def backup(self, agent: Agent, pair: int, rng: Rng) -> float:
        successor, reward = agent.sample(pair, rng)
        return self.direct(agent, pair, successor, reward)

    def direct(self, agent: Agent, pair: int, successor: int, reward: float) -> float:
        table = self.coin.below(2)
        picks, judges = (self.second, self.first) if table else (self.first, self.second)
        next_value = 0.0
        if successor != agent.end:
            begin, end = picks.first_pair[successor], picks.first_pair[successor + 1]
            next_value = judges.q[any_equal(picks.q, begin, end, picks.best[successor], self.coin)]
        picks.set(pair, agent.moved(table, picks.q[pair], self.step.of_pair(agent, pair), reward, next_value))
        return float(self.first.q[pair] + self.second.q[pair]) / 2

    def contents(self, agent: Agent) -> Contents:
        return {"first": self.first, "second": self.second, "coin": self.coin.state[0]}

    def restored(self, source: Source) -> Self:
        self.coin.state[0] = source.number("coin", 0, 2**64 - 1)
        first, second = restored(self.first, source, "first"), restored(self.second, source, "second")
        return self._replace(first=first, second=second)


@part
class BonusUpdate(NamedTuple):
    """Dyna-Q+: planning adds kappa x sqrt(real steps since the pair was tried) to the reward.

    The bonus spoils the values, so a second table gets the same updates without it, and is the one reported.
    """

    step: StepSize
    untried_step: Rate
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
        return agent.moved(0, values.q[pair], self.untried_step.of_pair(agent, pair), bonus, here)

    def reported_values(self) -> Values:
        return self.without_bonus

    def contents(self, agent: Agent) -> Contents:
        return {"without_bonus": self.without_bonus}

    def restored(self, source: Source) -> Self:
        return self._replace(without_bonus=restored(self.without_bonus, source, "without_bonus"))
