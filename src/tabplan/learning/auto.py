"""The default agent, which needs no tuning.

It keeps one count model and two tables of values, each current by prioritized sweeping with expected updates:

- the *optimistic* values are those of the rewards, plus one or two standard errors of each estimate;
- the *exploration* values have a count-based bonus in place of rewards, and lead to the least tried pairs nearby.

It explores for as long as that finds untried pairs at a good rate, and after that for a share of the time. Neither
table knows the rewards' scale. What it reports is neither: that is the exact solution of its model.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from ..mdp.policy import best_by_state, greedy
from ..mdp.problem import Problem
from ..mdp.space import members
from ..runtime.errors import check_number
from ..runtime.marks import part
from ..runtime.memory import sparse_zeros
from ..runtime.primitives import signed
from ..runtime.rng import Rng
from ..runtime.types import NONE, Floats, Indices, Records
from ..solvers.job import MAX_SECONDS, Budget
from ..solvers.sweeps import action_values
from ..solvers.undiscounted import solve_learned
from .acting import any_equal
from .agent import Agent
from .contents import Contents, Source, restored
from .counts import Counts
from .experience import Experience
from .learned import learned_mdp
from .loop import plan
from .parts import complete
from .search_control import Prioritized
from .settings import Settings
from .trackers import Tracker
from .update import ExpectedUpdate
from .values import Values

_NEARLY_ONE = 0.999
_EXPLORATION_GAMMA = 0.97
_WELL_TRIED = 30
_STEPS_PER_DISCOVERY = 3  # up to which exploration keeps its turn
# The errors worth an update, as shares of a value. These tables only steer, so they can be rough.
_OPTIMISTIC_THRESHOLD, _EXPLORATION_THRESHOLD = 2e-3, 3e-3


@part
class OptimisticUpdate(NamedTuple):
    """An upper confidence bound on the expected update."""

    direct, backup = ExpectedUpdate.direct, ExpectedUpdate.backup  # type: ignore[misc]
    alpha: float = 1.0

    def target(self, agent: Agent, pair: int) -> float:
        mean, variance, top = agent.model.spread(pair, agent.gamma, agent.values.best)
        tries = agent.model.history[pair]["count"]
        # Late on, one standard error would leave a close runner-up untried. Above the best outcome, values run away.
        errors = 1 if tries < _WELL_TRIED else 2
        return float(min(mean + errors * math.sqrt(variance / tries), top))


@part
class ExplorationUpdate(NamedTuple):
    """The larger of a pair's own bonus, 1 / (tries + 1), and the discounted bonus that it leads to."""

    direct, backup = ExpectedUpdate.direct, ExpectedUpdate.backup  # type: ignore[misc]
    alpha: float = 1.0

    def target(self, agent: Agent, pair: int) -> float:
        history = agent.model.history[pair]
        later = agent.model.expected(pair, agent.gamma, agent.values.best) - history["reward"]
        return float(max(1 / (history["count"] + 1), later))


_TURN = np.dtype([(name, np.int64) for name in ("is_exploring", "turn_ends_at", "end_valued_at")])


@part
class Turns(NamedTuple):
    """Acts greedily on the optimistic and the exploration values by turns. An untried action always goes first."""

    share: float  # of the steps, for exploration
    values: Values  # exploration's, as are the next two
    search: Prioritized
    update: ExplorationUpdate
    turn: Records  # (1,)

    def _explorer(self, agent: Agent) -> Agent:
        return Agent(
            _EXPLORATION_GAMMA, agent.end, self.values, agent.seen, agent.model, self.search, self.update, self
        )

    def spend_planning(self, agent: Agent, rng: Rng, budget: int, tracker: Tracker) -> int:
        if self.turn[0]["is_exploring"]:
            return plan(self._explorer(agent), rng, budget, tracker)
        return plan(agent, rng, budget, tracker)

    def act(self, agent: Agent, state: int, rng: Rng) -> int:
        seen, begin, end = agent.seen, agent.values.first_pair[state], agent.values.first_pair[state + 1]
        if seen.replayable[state] < end - begin:
            chosen, untried = NONE, 0
            for pair in range(begin, end):
                if seen.visits[pair] == 0 and not seen.closed[pair]:
                    untried += 1
                    chosen = signed(pair) if rng.below(untried) == 0 else chosen
            if untried:
                return chosen
        values = self.values if self.turn[0]["is_exploring"] else agent.values
        rng.bits()  # as an epsilon-greedy choice draws
        return any_equal(values.q, begin, end, values.best[state], rng)

    def observed(self, agent: Agent, pair: int) -> None:
        seen, explorer, turn = agent.seen, self._explorer(agent), self.turn[0]
        self.values.set(pair, self.update.target(explorer, pair))
        self.search.observed(explorer, pair)
        # An ending is worth the start that it leads to. Many pairs may end, so they are told of it seldom.
        steps, pairs = seen.steps(), seen.pair_count()
        if steps >= turn["end_valued_at"]:
            self.values.best[agent.end] = self.values.best[seen.starts[steps % seen.tally[0]["starts"]]]
            self.search.propagate(explorer, agent.end, NONE)
            turn["end_valued_at"] = steps + pairs // 16
        length = 10 + 3 * seen.tally[0]["states"]  # long enough to get anywhere
        if steps <= _STEPS_PER_DISCOVERY * pairs:
            turn["is_exploring"], turn["turn_ends_at"] = 1, steps + length
        elif steps >= turn["turn_ends_at"]:
            turn["is_exploring"] = 1 - turn["is_exploring"]
            turn["turn_ends_at"] = signed(
                steps + (length if turn["is_exploring"] else length * (1 - self.share) / self.share)
            )

    def contents(self, agent: Agent) -> Contents:
        table = {"values": self.values, "end_value": self.values.best[agent.end], "search": self.search}
        return table | {name: self.turn[0][name] for name in _TURN.names or ()}

    def restored(self, source: Source) -> Self:
        self.turn[0] = tuple(source.number(name) for name in _TURN.names or ())
        self.values.best[-1] = source.number("end_value")
        return self._replace(
            values=restored(self.values, source, "values"), search=restored(self.search, source, "search")
        )


@dataclass(frozen=True, kw_only=True, repr=False)
class Auto(Settings):
    """The default: explores on purpose, needs no tuning, and reports the exact solution of its model.

    curiosity: The share of steps that go on exploring, once nothing is left untried.
    """

    planning_steps: int = 20
    curiosity: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("curiosity", self.curiosity, 1e-6, 1)

    def assemble(self, problem: Problem) -> Agent:
        space = problem.space

        def table(initial_value: float, threshold: float, update: Any) -> tuple[Values, Prioritized, Any]:
            values = Values.initial(space, initial_value)
            search = Prioritized.idle(space, values.best, 0.0, threshold)
            return values, complete(search, "search"), complete(update, "update")

        values, search, update = table(0.0, _OPTIMISTIC_THRESHOLD, OptimisticUpdate())
        exploration = table(1.0, _EXPLORATION_THRESHOLD, ExplorationUpdate())
        turns = complete(Turns(float(self.curiosity), *exploration, np.zeros(1, _TURN)), "acting")
        model, gamma = complete(Counts.empty(space), "model"), min(problem.gamma, _NEARLY_ONE)
        return Agent(gamma, len(space.states), values, Experience.none(space), model, search, update, turns)

    def report(self, problem: Problem, agent: Agent) -> tuple[Floats, Indices]:
        """An action that was never tried counts as no better than the worst that was."""
        space = problem.space
        guesses = greedy(space.first_pair, agent.values.q)[1]
        if agent.seen.pair_count() == 0:
            return np.where(agent.seen.closed, -np.inf, 0.0), guesses
        model, pairs = learned_mdp(problem, agent)
        tol = 1e-9 * agent.seen.reward_scale() or 1e-9
        answer, table = solve_learned(model.table, tol, Budget(max_seconds=MAX_SECONDS), _NEARLY_ONE)
        tried = action_values(table, answer.values)
        q, acted = sparse_zeros(space.pairs), np.flatnonzero(model.space.action_counts)
        worst = 0.0 - best_by_state(model.space.first_pair, -tried)
        q[members(space.first_pair, acted)[0]] = np.repeat(worst[acted], space.action_counts[acted])
        q[pairs], q[agent.seen.closed] = tried, -np.inf
        chosen = pairs[answer.policy]
        return q, np.where((answer.policy == NONE) | agent.seen.closed[chosen], guesses, chosen)
