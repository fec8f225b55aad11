"""Rules that look further than one step, or that follow the agent's own policy: Sutton and Barto, chapters 5, 7 and 12.

`MultiStep` decides when a step can be learned from, and what follows it is worth. Its `returns` keep the recent steps,
and turn them into updates.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from ..mdp.backup import sample_backup
from ..runtime.marks import part
from ..runtime.memory import sparse_zeros
from ..runtime.primitives import signed
from ..runtime.rng import Rng
from ..runtime.types import INDEX, NONE, Flags, Floats, Indices
from .agent import Agent
from .contents import Contents, Source, restored
from .schedules import StepSize

_LEAST_TRACE = 1e-9  # below which a pair is dropped, so that a step costs only what its trace reaches


@part
class GreedyTarget(NamedTuple):
    """Q-learning's. A return ends at an exploring action, as in Watkins's Q(lambda) and in tree backup."""

    waits_for_action: bool = False

    def value(self, agent: Agent, state: int) -> float:
        return float(agent.values.best[state])

    def goes_through(self, agent: Agent, pair: int) -> bool:
        return bool(agent.values.q[pair] == agent.values.best[agent.values.pair_state[pair]])


@part
class PolicyTarget(NamedTuple):
    """SARSA's is the value of the next action, which it waits for. Expected SARSA's is the mean over the policy."""

    waits_for_action: bool

    def value(self, agent: Agent, state: int) -> float:
        return 0.0 if state == agent.end else float(agent.acting.mean_value(agent, state))

    def goes_through(self, agent: Agent, pair: int) -> bool:
        return True


@part
class Recent(NamedTuple):
    """Pairs of the episode under way, oldest first, with two numbers for each."""

    size: Indices  # (1,)
    pairs: Indices
    rewards: Floats
    weights: Floats

    @classmethod
    def empty(cls, capacity: int) -> "Recent":
        return cls(np.zeros(1, np.int64), sparse_zeros(capacity, INDEX), sparse_zeros(capacity), sparse_zeros(capacity))

    def put(self, place: int, pair: int, reward: float, weight: float) -> None:
        self.pairs[place], self.rewards[place], self.weights[place] = pair, reward, weight

    def append(self, pair: int, reward: float, weight: float) -> None:
        if self.size[0] == len(self.pairs):
            raise IndexError("an episode's list of steps is full")
        self.put(self.size[0], pair, reward, weight)
        self.size[0] += 1

    def contents(self, agent: Agent) -> Contents:
        return {name: array[: self.size[0]] for name, array in zip(self._fields[1:], self[1:])}

    def restored(self, source: Source) -> Self:
        self.size[0] = size = len(pairs := source.indices("pairs", source.space.pairs))
        self.pairs[:size] = pairs
        self.rewards[:size], self.weights[:size] = source.column("rewards", size), source.column("weights", size)
        return self


@part
class NStepReturns(NamedTuple):
    """Sections 7.2 and 7.5. `recent` has room for the n steps that wait for their returns."""

    recent: Recent
    step: StepSize

    def on_action(self, agent: Agent, target: Any, pair: int) -> None:
        pass

    def add(self, agent: Agent, pair: int, reward: float) -> None:
        self.recent.append(pair, reward, 0.0)

    def learn(self, agent: Agent, target: Any, next_value: float) -> None:
        if self.recent.size[0] == len(self.recent.pairs):
            self._update_oldest(agent, target, next_value)

    def finish(self, agent: Agent, target: Any, arrival: int) -> None:
        while self.recent.size[0]:
            self._update_oldest(agent, target, target.value(agent, arrival))

    def _update_oldest(self, agent: Agent, target: Any, next_value: float) -> None:
        recent, values = self.recent, agent.values
        for place in range(recent.size[0] - 1, 0, -1):
            next_value = recent.rewards[place] + agent.gamma * next_value
            if not target.goes_through(agent, recent.pairs[place]):
                next_value = values.best[values.pair_state[recent.pairs[place]]]
        pair = recent.pairs[0]
        step = self.step.of_pair(agent, pair)
        values.set(pair, sample_backup(values.q[pair], step, recent.rewards[0], agent.gamma, next_value))
        recent.size[0] -= 1
        for place in range(recent.size[0]):
            recent.put(place, recent.pairs[place + 1], recent.rewards[place + 1], 0.0)

    def contents(self, agent: Agent) -> Contents:
        return {"recent": self.recent}

    def restored(self, source: Source) -> Self:
        return self._replace(recent=restored(self.recent, source, "recent"))


@part
class Traces(NamedTuple):
    """Sections 12.7 and 12.10. The weights of `recent` are the eligibility traces, and the latest pair is its last."""

    recent: Recent
    step: StepSize
    decay: float  # lambda
    accumulates: bool  # or else a visit replaces the trace with 1

    contents, restored = NStepReturns.contents, NStepReturns.restored  # type: ignore[misc]

    def on_action(self, agent: Agent, target: Any, pair: int) -> None:
        if not target.goes_through(agent, pair):
            self.recent.size[0] = 0

    def add(self, agent: Agent, pair: int, reward: float) -> None:
        recent, kept, trace = self.recent, 0, 1.0
        for place in range(recent.size[0]):
            decayed = agent.gamma * self.decay * recent.weights[place]
            if recent.pairs[place] == pair:
                trace += decayed * self.accumulates
            elif decayed > _LEAST_TRACE:
                recent.put(kept, recent.pairs[place], 0.0, decayed)
                kept += 1
        recent.size[0] = kept
        recent.append(pair, reward, trace)

    def learn(self, agent: Agent, target: Any, next_value: float) -> None:
        recent, values, last = self.recent, agent.values, self.recent.size[0] - 1
        if agent.seen.closed[recent.pairs[last]]:  # a mask has closed it since, so its error is not known
            return
        error = recent.rewards[last] + agent.gamma * next_value - values.q[recent.pairs[last]]
        for place in range(last + 1):
            pair = recent.pairs[place]
            values.set(pair, values.q[pair] + self.step.of_pair(agent, pair) * recent.weights[place] * error)

    def finish(self, agent: Agent, target: Any, arrival: int) -> None:
        if target.waits_for_action:
            self.learn(agent, target, target.value(agent, arrival))
        self.recent.size[0] = 0


@part
class FirstVisitReturns(NamedTuple):
    """Monte Carlo, section 5.4.

    `recent` has each pair's first visit, with the discounted rewards up to the next first visit, and their discount.
    So an episode of any length takes no more room than the table does.
    """

    recent: Recent
    step: StepSize
    averages: bool  # in place of that step size
    counts: Indices  # (pairs,) how many returns each has had
    is_listed: Flags  # (pairs,)

    def on_action(self, agent: Agent, target: Any, pair: int) -> None:
        pass

    def add(self, agent: Agent, pair: int, reward: float) -> None:
        recent = self.recent
        if not self.is_listed[pair]:
            self.is_listed[pair] = True
            recent.append(pair, 0.0, 1.0)
        last = recent.size[0] - 1
        recent.rewards[last] += recent.weights[last] * reward
        recent.weights[last] *= agent.gamma

    def learn(self, agent: Agent, target: Any, next_value: float) -> None:
        pass

    def finish(self, agent: Agent, target: Any, arrival: int) -> None:
        recent, values, next_value = self.recent, agent.values, target.value(agent, arrival)
        for place in range(recent.size[0] - 1, -1, -1):
            pair, next_value = recent.pairs[place], recent.rewards[place] + recent.weights[place] * next_value
            self.counts[pair] += 1
            self.is_listed[pair] = False
            step = 1 / self.counts[pair] if self.averages else self.step.of_pair(agent, pair)
            values.set(pair, sample_backup(values.q[pair], step, next_value, 0.0, 0.0))
        recent.size[0] = 0

    def contents(self, agent: Agent) -> Contents:
        return {"recent": self.recent, "counts": self.counts}

    def restored(self, source: Source) -> Self:
        recent = restored(self.recent, source, "recent")
        source.fill("counts", self.counts, low=0)
        self.is_listed[recent.pairs[: recent.size[0]]] = True
        return self._replace(recent=recent)


@part
class MultiStep(NamedTuple):
    """An update rule. In planning it makes one-step updates, since replayed pairs do not follow on from each other."""

    policy: GreedyTarget | PolicyTarget  # whose values are learned
    returns: NStepReturns | Traces | FirstVisitReturns
    arrival: Indices  # (1,) where the latest step led, or NONE between episodes

    def direct(self, agent: Agent, pair: int, successor: int, reward: float) -> float:
        self.returns.add(agent, pair, reward)
        self.arrival[0] = successor
        if not self.policy.waits_for_action:
            self.returns.learn(agent, self.policy, self.policy.value(agent, successor))
        return float(agent.values.q[pair])

    def on_action(self, agent: Agent, pair: int) -> None:
        if self.arrival[0] != agent.values.pair_state[pair]:  # in a user's own loop, a cut may go untold
            self.on_episode_end(agent, False)
        elif self.policy.waits_for_action:
            self.returns.learn(agent, self.policy, agent.values.q[pair])
        self.returns.on_action(agent, self.policy, pair)

    def on_episode_end(self, agent: Agent, terminated: bool) -> None:
        """After a cut there is no next action, so the return goes on with the mean over the policy."""
        if self.arrival[0] != NONE:
            self.returns.finish(agent, self.policy, signed(self.arrival[0]))
        self.arrival[0] = NONE

    def backup(self, agent: Agent, pair: int, rng: Rng) -> float:
        successor, reward = agent.sample(pair, rng)
        if self.policy.waits_for_action and successor != agent.end:
            next_value = agent.values.q[agent.acting.act(agent, successor, rng)]
        else:
            next_value = self.policy.value(agent, successor)
        return agent.moved(0, agent.values.q[pair], self.returns.step.of_pair(agent, pair), reward, next_value)

    def contents(self, agent: Agent) -> Contents:
        return {"returns": self.returns, "arrival": self.arrival[0]}

    def restored(self, source: Source) -> Self:
        returns, space = restored(self.returns, source, "returns"), source.space
        self.arrival[0] = state = source.number("arrival", NONE, len(space.states) - 1)
        source.require("arrival", state == NONE or space.action_counts[state] > 0)
        source.require("arrival", state == NONE or returns.recent.size[0] > 0 or not self.policy.waits_for_action)
        return self._replace(returns=returns)
