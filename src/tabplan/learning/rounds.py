"""How the default agent acts: greedily on its optimistic values, but for rounds of exploration.

A round marks some pairs as due, and goes to each by the shortest way. The first round tries every pair that it finds.
Each later one begins when the agent's age has nearly doubled, so their share of the time falls.
Costs are measured as gaps: what a pair loses to the best of its state, as a share of the largest value.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from ..mdp.space import Space
from ..runtime.marks import part
from ..runtime.memory import sparse_zeros
from ..runtime.primitives import signed
from ..runtime.rng import Rng
from ..runtime.types import NONE, Flags, Records
from .agent import Agent
from .contents import Contents, Source, restored
from .loop import plan
from .parts import complete
from .search_control import Prioritized
from .update import full_backup
from .values import Values, any_equal

_GAMMA = 0.9  # of the exploration values
_THRESHOLD = 3e-3  # the error worth an update, as a share of a value. These values only steer, so they can be rough
_GROWTH = 1.92  # of the age, from round to round. Under 2, so that a change is found before the age has doubled
_GAP_FOR_EACH_ROUND, _LONGEST_WAIT = 0.1, 4.0  # a costly pair sits out some rounds
# How many tries a pair is owed in a random world, beside the logarithm or the root of the mean number.
_USUAL_TRIES, _IDLE_TRIES = 3.0, 10.0
_MOST_SQUARED_GAPS = 0.02  # summed over a pair's tries. Past this, a costly pair is owed only the logarithm
_ENOUGH_OUTCOMES = 4  # to show a pair's spread
# An ending that has never varied may hide a rare prize, which only tries can show. Such endings share this power of
# the episodes: a prize of one in 200 is then found within some 10,000.
_ENDING_POWER = 0.77

COUNTERS = ("is_on", "began", "next_begins", "pairs_due", "last_found", "end_valued_at", "steps_explored")
_PROGRESS = np.dtype([(name, np.int64) for name in COUNTERS] + [("largest_value", float), ("ending_tries", float)])


@part
class ExplorationUpdate(NamedTuple):
    """A pair that is due is worth 1, and any other the discounted worth of where it leads."""

    is_due: Flags  # (pairs,)

    def target(self, agent: Agent, pair: int) -> float:
        if self.is_due[pair]:
            return 1.0
        if agent.model.only_successor(pair) == agent.values.pair_state[pair]:
            return 0.0
        return float(agent.model.expected(pair, agent.gamma, agent.values.best) - agent.model.history[pair]["reward"])

    def backup(self, agent: Agent, pair: int, rng: Rng) -> float:
        return full_backup(agent, pair, 1)


@part
class Rounds(NamedTuple):
    curiosity: float  # the least share of the steps that rounds take
    values: Values  # exploration's, as are the next two. They are kept current only within a round
    search: Prioritized
    update: ExplorationUpdate
    progress: Records  # (1,)

    @classmethod
    def first(cls, space: Space, curiosity: float) -> "Rounds":
        values, progress = Values.initial(space), np.zeros(1, _PROGRESS)
        # A new state is due. Its pairs hear of that once it is met, and take no memory till then.
        values.best[:-1] = 1.0
        search = complete(Prioritized.idle(space, values.best, 0.0, _THRESHOLD), "search")
        progress["is_on"] = 1
        return cls(curiosity, values, search, ExplorationUpdate(sparse_zeros(space.pairs, bool)), progress)

    def _explorer(self, agent: Agent) -> Agent:
        return Agent(
            _GAMMA, agent.end, self.values, agent.seen, agent.model, self.search, self.update, self, agent.tracker
        )

    def act(self, agent: Agent, state: int, rng: Rng) -> int:
        """An untried action always goes first."""
        seen, begin, end = agent.seen, agent.values.first_pair[state], agent.values.first_pair[state + 1]
        if seen.replayable[state] < end - begin:
            chosen, untried = NONE, 0
            for pair in range(begin, end):
                if seen.visits[pair] == 0 and not seen.closed[pair]:
                    untried += 1
                    chosen = signed(pair) if rng.below(untried) == 0 else chosen
            if untried:
                return chosen
        values = self.values if self.progress[0]["is_on"] and self.progress[0]["pairs_due"] else agent.values
        return any_equal(values.q, begin, end, values.best[state], rng)

    def spend_planning(self, agent: Agent, rng: Rng, budget: int) -> int:
        made = plan(self._explorer(agent), rng, budget) if self.progress[0]["is_on"] else 0
        return made + plan(agent, rng, budget - made)

    def observed(self, agent: Agent, pair: int) -> None:
        seen, now = agent.seen, self.progress[0]
        if now["is_on"]:
            self._go_on(agent, pair)
        elif seen.steps() >= now["next_begins"] or now["steps_explored"] < self.curiosity * seen.steps():
            self._begin(agent)

    def _begin(self, agent: Agent) -> None:
        seen, now, explorer = agent.seen, self.progress[0], self._explorer(agent)
        self._take_stock(agent)
        # Until some reward has been seen, exploring costs nothing.
        takes_all = seen.reward_scale() == 0 or now["steps_explored"] < self.curiosity * seen.steps()
        for index in range(seen.tally[0]["states"]):
            state = seen.states[index]
            for pair in range(self.values.first_pair[state], self.values.first_pair[state + 1]):
                is_due = not seen.closed[pair] and (
                    takes_all or seen.visits[pair] == 0 or self._is_stale(agent, pair) or self._is_thin(agent, pair)
                )
                self._mark(pair, is_due)
                self.values.set(pair, 1.0 if is_due else 0.0)
            self.search.propagated[state] = self.values.best[state]
        self.values.best[agent.end] = self.search.propagated[agent.end] = 0.0
        for index in range(seen.pair_count()):
            self.search.rescore(explorer, seen.recall(index))
            agent.search.rescore(agent, seen.recall(index))  # its bound has widened with time
        now["is_on"], now["began"], now["last_found"], now["end_valued_at"] = 1, seen.steps(), seen.steps(), 0

    def _go_on(self, agent: Agent, pair: int) -> None:
        seen, now, explorer, state = agent.seen, self.progress[0], self._explorer(agent), agent.values.pair_state[pair]
        steps, pairs = seen.steps(), seen.pair_count()
        if seen.visits[pair] == 1 and seen.replayable[state] == 1:
            self.search.propagated[state] = self.values.best[state]  # a mask may have changed it
            for sibling in range(self.values.first_pair[state], self.values.first_pair[state + 1]):
                self._mark(sibling, not seen.closed[sibling])
                self.values.set(sibling, 1.0)
        if self.update.is_due[pair]:
            self._mark(pair, self._is_thin(agent, pair))
            now["last_found"] = steps
        self.values.set(pair, self.update.target(explorer, pair))
        self.search.observed(explorer, pair)
        # An ending is worth the start that it leads to. Many pairs may end, so they are told of it seldom.
        if steps >= now["end_valued_at"]:
            self.values.best[agent.end] = self.values.best[seen.starts[steps % max(seen.tally[0]["starts"], 1)]]
            self.search.propagate(explorer, agent.end, NONE)
            now["end_valued_at"] = steps + pairs // 16
        now["steps_explored"] += 1
        # Some pairs may be out of reach, or nearly so.
        patience = 10 + 2 * math.sqrt(steps) + pairs // 32 if now["pairs_due"] else 0.0
        if steps - now["last_found"] > patience:
            later = max(signed(_GROWTH * now["began"]), 2 * steps - now["began"])
            now["is_on"], now["next_begins"] = 0, later if seen.reward_scale() else steps

    def _mark(self, pair: int, is_due: bool) -> None:
        self.progress[0]["pairs_due"] += signed(is_due) - signed(self.update.is_due[pair])
        self.update.is_due[pair] = is_due

    def _take_stock(self, agent: Agent) -> None:
        largest, sure_endings, episodes = 0.0, 0, 0.0
        for index in range(agent.seen.pair_count()):
            pair = agent.seen.recall(index)
            largest = max(largest, abs(agent.values.best[agent.values.pair_state[pair]]))
            if agent.model.only_successor(pair) == agent.end:
                sure_endings, episodes = sure_endings + 1, episodes + agent.model.history[pair]["count"]
        self.progress[0]["largest_value"] = largest
        self.progress[0]["ending_tries"] = math.pow(episodes, _ENDING_POWER) / max(sure_endings - 1, 1)

    def _gap(self, agent: Agent, pair: int) -> float:
        best = agent.values.best[agent.values.pair_state[pair]]
        loss = best - max(agent.values.q[pair], agent.model.expected(pair, agent.gamma, agent.values.best))
        largest = max(self.progress[0]["largest_value"], abs(best))
        return float(loss / largest) if loss > 0 < largest else 1.0 if loss > 0 else 0.0

    def _is_stale(self, agent: Agent, pair: int) -> bool:
        """The world may have changed since it was tried. One that has varied has a standard error to go by too."""
        least = 1.0 if agent.model.history[pair]["size"] == 1 else 2.0
        slack = 0.75  # since it may have been tried late in its round
        rounds = min(max(self._gap(agent, pair) / _GAP_FOR_EACH_ROUND, least), _LONGEST_WAIT)
        return bool(agent.seen.last_tried[pair] * math.pow(_GROWTH, rounds - slack) < agent.seen.steps())

    def _is_thin(self, agent: Agent, pair: int) -> bool:
        """It has too few tries for its standard error to be believed, which knows of no outcome that is yet to come."""
        model, state, gap = agent.model, agent.values.pair_state[pair], self._gap(agent, pair)
        tries, only = model.history[pair]["count"] + 1, model.only_successor(pair)
        if only == agent.end and gap > 0 and tries * max(gap, 1.0) <= self.progress[0]["ending_tries"]:
            return True
        if model.summaries.random_pairs[0] == 0 or model.history[pair]["size"] >= _ENOUGH_OUTCOMES:
            return False
        mean_tries = max(agent.seen.steps() / agent.seen.pair_count(), 1.0)
        if tries > math.log(mean_tries) and tries * gap * gap > _MOST_SQUARED_GAPS:
            return False
        # An action that seems to do nothing may be one that seldom works, and a try of it takes only a step.
        if only == state and model.history[pair]["reward"] <= 0 and self._has_varied(agent, state):
            return bool(tries <= _IDLE_TRIES * math.sqrt(mean_tries))
        # The fewer pairs have varied, the likelier it is that one which has not is certain.
        randomness = 2 * model.summaries.random_pairs[0] / agent.seen.pair_count() if only != NONE else 1.0
        return bool(tries <= _USUAL_TRIES * math.log(mean_tries) * min(randomness, 1.0))

    def _has_varied(self, agent: Agent, state: int) -> bool:
        for pair in range(agent.values.first_pair[state], agent.values.first_pair[state + 1]):
            if agent.model.history[pair]["size"] > 1:
                return True
        return False

    def contents(self, agent: Agent) -> Contents:
        table = {"values": self.values, "state_values": self.values.best[:-1], "search": self.search}
        return (
            table
            | {"end_value": self.values.best[agent.end], "is_due": self.update.is_due}
            | {name: self.progress[0][name] for name in _PROGRESS.names or ()}
        )

    def restored(self, source: Source) -> Self:
        self.progress[0] = tuple(source.number(name) for name in _PROGRESS.names or ())
        self.values.best[-1] = source.number("end_value")
        source.fill("is_due", self.update.is_due)
        source.within("values").fill("q", self.values.q)
        source.fill("state_values", self.values.best[:-1])
        return self._replace(search=restored(self.search, source, "search"))
