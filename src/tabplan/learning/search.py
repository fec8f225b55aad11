"""Search controls: which pair planning updates next."""

from typing import NamedTuple

import numpy as np

from ..mdp.backup import bisect
from ..mdp.space import Space
from ..runtime.heap import Heap
from ..runtime.jit import part
from ..runtime.memory import sparse_copy, sparse_zeros
from ..runtime.rng import Rng
from ..runtime.types import NONE, Floats, Indices
from .agent import Agent


@part
class RandomPairs(NamedTuple):
    """Any remembered pair, as in the book's prose and in most code."""

    def choose(self, agent: Agent, rng: Rng) -> int:
        count = agent.seen.pair_count()
        return agent.seen.recall(rng.below(count)) if count else NONE


@part
class RandomStates(NamedTuple):
    """Any remembered state, and then an action that was tried there, as in the book's pseudocode."""

    def choose(self, agent: Agent, rng: Rng) -> int:
        seen = agent.seen
        if seen.pair_count() == 0:
            return NONE
        state = seen.states[rng.below(seen.tally[0]["states"])]
        return int(seen.by_state[agent.values.first_pair[state] + rng.below(seen.replayable[state])])


@part
class Sweeps(NamedTuple):
    """Every remembered pair in turn."""

    position: Indices  # (1,)

    def choose(self, agent: Agent, rng: Rng) -> int:
        position = self.position[0] if self.position[0] < agent.seen.pair_count() else 0
        self.position[0] = position + 1
        return agent.seen.recall(position) if agent.seen.pair_count() else NONE


@part
class Trajectories(NamedTuple):
    """The pairs that an epsilon-greedy walk through the model meets.

    A walk begins where real episodes did, and ends with its episode or where the model knows nothing.
    """

    epsilon: float
    longest: int  # a walk is cut at this length, or a loop would hold it for ever
    walk: Indices  # (2,) the latest pair, and the steps that the walk has left

    def choose(self, agent: Agent, rng: Rng) -> int:
        seen = agent.seen
        if seen.pair_count() == 0:
            return NONE
        state = agent.sample(self.walk[0], rng)[0] if self.walk[1] else len(seen.replayable)
        if state == len(seen.replayable) or seen.replayable[state] == 0:
            state = self._start(agent, rng)
            self.walk[1] = self.longest
        self.walk[0] = self._epsilon_greedy(agent, state, rng)
        self.walk[1] -= 1
        return int(self.walk[0])

    def _start(self, agent: Agent, rng: Rng) -> int:
        seen = agent.seen
        start = seen.starts[bisect(seen.start_weights, seen.tally[0]["starts"], rng.random())]
        return int(start if seen.replayable[start] else seen.states[0])

    def _epsilon_greedy(self, agent: Agent, state: int, rng: Rng) -> int:
        explore = rng.random() < self.epsilon
        begin = agent.values.first_pair[state]
        chosen, best, ties = NONE, -np.inf, 0
        for index in range(begin, begin + agent.seen.replayable[state]):
            pair = agent.seen.by_state[index]
            score = 0.0 if explore else agent.values.q[pair]
            wins, ties = rng.contest(score, best, ties)
            if wins:
                chosen, best = pair, score
        return chosen


@part
class Prioritized(NamedTuple):
    """The pair whose value is furthest from its expected target: prioritized sweeping.

    A change in a state's value shifts each predecessor's error by a known amount. So errors are kept, not
    recomputed, and an update costs one addition and one push for each predecessor.
    """

    threshold: float  # as a share of the largest reward seen
    by_value: bool  # or of the pair's own value
    queue: Heap
    errors: Floats  # (pairs,) target minus value
    announced: Floats  # (states + 1,) the values that `errors` take into account

    @classmethod
    def idle(cls, space: Space, threshold: float, values: Floats, by_value: bool = False) -> "Prioritized":
        return cls(threshold, by_value, Heap.empty(space.pairs), sparse_zeros(space.pairs), sparse_copy(values))

    def choose(self, agent: Agent, rng: Rng) -> int:
        return self.queue.pop()

    def observed(self, agent: Agent, pair: int) -> None:
        self.updated(agent, pair)

    def updated(self, agent: Agent, pair: int) -> None:
        self.spread(agent, agent.values.pair_state[pair], pair)
        # A step size under 1 leaves part of the pair's own error, and then it must come round again.
        self._score(agent, pair, agent.update.target(agent, pair) - agent.values.q[pair])

    def spread(self, agent: Agent, state: int, but_for: int) -> None:
        """Tell the predecessors of `state` how much its value has changed."""
        change = agent.gamma * (agent.values.best[state] - self.announced[state])
        # A state may have thousands of predecessors, so a change that none of them would act on can wait.
        if abs(change) <= self.by_value * self.threshold * abs(agent.values.best[state]):
            return
        self.announced[state] = agent.values.best[state]
        link = agent.model.first_predecessor(state)
        while link:
            predecessor, probability, link = agent.model.predecessor(link)
            if predecessor != but_for:
                self._score(agent, predecessor, self.errors[predecessor] + probability * change)

    def _score(self, agent: Agent, pair: int, error: float) -> None:
        if agent.values.q[pair] == -np.inf:  # a mask has closed it. Its error is found anew when it opens
            return
        self.errors[pair] = error
        if abs(error) > self.threshold * (abs(agent.values.q[pair]) if self.by_value else agent.seen.reward_scale()):
            self.queue.push(pair, abs(error))
