"""Search controls: which pair planning updates next."""

from typing import Any, NamedTuple, Self

import numpy as np

from ..mdp.backup import bisect
from ..mdp.space import Space
from ..runtime.heap import Heap
from ..runtime.marks import part
from ..runtime.memory import sparse_copy, sparse_zeros
from ..runtime.primitives import prefetch, usually
from ..runtime.rng import Rng
from ..runtime.types import NONE, Floats, Indices
from .agent import Agent
from .contents import Contents, Source, restored
from .experience import CACHED_PAIRS
from .schedules import Rate


@part
class RandomPairs(NamedTuple):
    """Any remembered pair, as in the book's prose and in most code."""

    def choose(self, agent: Agent, rng: Any) -> int:
        count = agent.seen.pair_count()
        if not usually(0 < count <= CACHED_PAIRS):
            if count == 0:
                return NONE
            # Draws do not depend on values, so the memory of later ones can be fetched now.
            later = agent.seen.recall(rng.foresee_below(count))
            agent.model.fetch_ahead(later)
            prefetch(agent.values.q, later)
        return agent.seen.recall(rng.below(count))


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

    def contents(self, agent: Agent) -> Contents:
        return {"position": self.position[0]}

    def restored(self, source: Source) -> Self:
        self.position[0] = source.number("position", 0)
        return self


@part
class Trajectories(NamedTuple):
    """The pairs that an epsilon-greedy walk through the model meets.

    A walk begins where real episodes did, and ends with its episode or where the model knows nothing.
    """

    epsilon: Rate
    longest: int  # a walk is cut at this length, or a loop would hold it for ever
    walk: Indices  # (2,) the latest pair, and the steps that the walk has left

    def choose(self, agent: Agent, rng: Rng) -> int:
        seen = agent.seen
        if seen.pair_count() == 0:
            return NONE
        state = agent.sample(self.walk[0], rng)[0] if self.walk[1] else agent.end
        if state == agent.end or seen.replayable[state] == 0:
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
        explore = rng.random() < self.epsilon.of_state(agent, state)
        begin = agent.values.first_pair[state]
        chosen, best, ties = NONE, -np.inf, 0
        for index in range(begin, begin + agent.seen.replayable[state]):
            pair = agent.seen.by_state[index]
            score = 0.0 if explore else agent.values.q[pair]
            wins, ties = rng.wins_at_random(score, best, ties)
            if wins:
                chosen, best = pair, score
        return chosen

    def contents(self, agent: Agent) -> Contents:
        return {"longest_walk": self.longest, "latest_pair": self.walk[0], "steps_left": self.walk[1]}

    def restored(self, source: Source) -> Self:
        self.walk[:] = source.number("latest_pair", 0, source.space.pairs - 1), source.number("steps_left", 0)
        return self._replace(longest=int(source.number("longest_walk", 1)))


@part
class Prioritized(NamedTuple):
    """The pair whose value is furthest from its expected target: prioritized sweeping.

    A change in a state's value shifts each predecessor's error by a known amount. So errors are kept, not
    recomputed, and an update costs one addition and one push for each predecessor.
    """

    threshold: float  # the smallest error worth queueing, as a share of the largest reward seen
    relative_threshold: float  # and on top of that, as a share of the value itself
    queue: Heap
    errors: Floats  # (pairs,) target minus value
    propagated: Floats  # (states + 1,) the values that `errors` take into account

    @classmethod
    def idle(cls, space: Space, values: Floats, threshold: float, relative_threshold: float) -> "Prioritized":
        return cls(
            threshold, relative_threshold, Heap.empty(space.pairs), sparse_zeros(space.pairs), sparse_copy(values)
        )

    def choose(self, agent: Agent, rng: Rng) -> int:
        return self.queue.pop()

    def observed(self, agent: Agent, pair: int) -> None:
        self.updated(agent, pair)

    def updated(self, agent: Agent, pair: int) -> None:
        self.propagate(agent, agent.values.pair_state[pair], pair)
        # A step size under 1 leaves part of the pair's own error, and then it must come round again.
        self.rescore(agent, pair)

    def rescore(self, agent: Agent, pair: int) -> None:
        self._score(agent, pair, agent.update.target(agent, pair) - agent.values.q[pair])

    def propagate(self, agent: Agent, state: int, but_for: int) -> None:
        """Tell the predecessors of `state` how much its value has changed."""
        change = agent.gamma * (agent.values.best[state] - self.propagated[state])
        # A state may have thousands of predecessors, so a change that none of them would act on can wait.
        if abs(change) <= self.relative_threshold * abs(agent.values.best[state]):
            return
        self.propagated[state] = agent.values.best[state]
        link = agent.model.first_predecessor(state)
        while link:
            predecessor, probability, link = agent.model.predecessor(link)
            if predecessor != but_for:
                self._score(agent, predecessor, self.errors[predecessor] + probability * change)

    def _score(self, agent: Agent, pair: int, error: float) -> None:
        if agent.values.q[pair] == -np.inf:  # a mask has closed it. Its error is found anew when it opens
            return
        self.errors[pair] = error
        if abs(error) > self.threshold * agent.seen.reward_scale() + self.relative_threshold * abs(
            agent.values.q[pair]
        ):
            self.queue.push(pair, abs(error))

    def contents(self, agent: Agent) -> Contents:
        propagated = {"propagated_values": self.propagated[:-1], "propagated_end_value": self.propagated[agent.end]}
        return {"queue": self.queue, "errors": self.errors} | propagated

    def restored(self, source: Source) -> Self:
        source.fill("errors", self.errors)
        source.fill("propagated_values", self.propagated[:-1])
        self.propagated[-1] = source.number("propagated_end_value")
        return self._replace(queue=restored(self.queue, source, "queue"))
