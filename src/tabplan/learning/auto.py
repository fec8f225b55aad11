"""The default agent, which needs no tuning.

It keeps one count model and two tables, each current by prioritized sweeping with expected updates:

- *hope* is the value of the rewards, plus one or two standard errors of each estimate;
- *curiosity* ignores rewards, and leads to the nearest of the least tried pairs.

It follows curiosity for as long as that finds untried pairs at a good rate, and after that for a share of the
time. Neither table knows the rewards' scale. What it reports is neither: that is the exact solution of its model.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..mdp.policy import best_by_state, greedy
from ..mdp.problem import Problem
from ..mdp.space import members
from ..runtime.errors import check_number
from ..runtime.jit import part
from ..runtime.memory import sparse_zeros
from ..runtime.rng import Rng
from ..runtime.types import NONE, Floats, Indices, signed
from ..solvers.job import MAX_SECONDS, Budget
from ..solvers.sweeps import action_values
from ..solvers.undiscounted import solve_learned
from . import learned
from .acting import EpsilonGreedy
from .agent import Agent, Experience, Values
from .learner import Learner, Settings
from .model import Counts
from .parts import complete
from .search import Prioritized

_NEARLY_ONE = 0.999
_CURIOSITY_GAMMA = 0.97
_WELL_TRIED = 30
_FRUITFUL = 3  # steps for each pair found, up to which curiosity keeps its turn
# The errors worth an update, as shares of a value. These tables only steer, so they can be rough.
_HOPE_THRESHOLD, _CURIOSITY_THRESHOLD = 2e-3, 3e-3


@part
class Outlook(NamedTuple):
    """The update rule of both tables. One class, so that the loop is compiled once for the two."""

    is_curiosity: bool

    def target(self, agent: Agent, pair: int) -> float:
        model, best = agent.model, agent.values.best
        mean, tries = model.expected(pair, agent.gamma, best), model.history[pair]["count"]
        if self.is_curiosity:
            return float(max(1 / (tries + 1), mean - model.history[pair]["reward"]))
        variance, top = model.scatter(pair, agent.gamma, best, mean)
        # Late on, one standard error would leave a close runner-up untried. Above the best outcome, values run away.
        errors = 1 if tries < _WELL_TRIED else 2
        return float(min(mean + errors * math.sqrt(variance / tries), top))

    def direct(self, agent: Agent, pair: int, successor: int, reward: float) -> float:
        return self.target(agent, pair)

    def backup(self, agent: Agent, pair: int, rng: Rng) -> float:
        return self.target(agent, pair)


@part
class Turns(NamedTuple):
    """Acts greedily on hope and on curiosity by turns. An untried action always goes first."""

    share: float  # of the steps, for curiosity
    values: Values  # curiosity's, as are the next two
    search: Prioritized
    update: Outlook
    greedy: EpsilonGreedy
    turn: Indices  # (3,) whether it is curiosity's, the step at which it ends, and the next step to value endings at

    def planner(self, agent: Agent) -> Agent:
        return self._curious(agent) if self.turn[0] else agent

    def _curious(self, agent: Agent) -> Agent:
        return Agent(_CURIOSITY_GAMMA, self.values, agent.seen, agent.model, self.search, self.update, self)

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
        return self.greedy.act(self.planner(agent), state, rng)

    def observed(self, agent: Agent, pair: int) -> None:
        seen, curious = agent.seen, self._curious(agent)
        self.values.set(pair, self.update.target(curious, pair))
        self.search.observed(curious, pair)
        # An ending is as interesting as the start that it leads to. Many pairs may end, so they hear of it seldom.
        end, pairs = len(self.values.best) - 1, seen.pair_count()
        if seen.steps() >= self.turn[2]:
            self.values.best[end] = self.values.best[seen.starts[seen.steps() % seen.tally[0]["starts"]]]
            self.search.spread(curious, end, NONE)
            self.turn[2] = seen.steps() + pairs // 16
        length = 10 + 3 * seen.tally[0]["states"]  # long enough to get anywhere
        if seen.steps() <= _FRUITFUL * pairs:
            self.turn[0], self.turn[1] = 1, seen.steps() + length
        elif seen.steps() >= self.turn[1]:
            self.turn[0] = 1 - self.turn[0]
            self.turn[1] = seen.steps() + (length if self.turn[0] else length * (1 - self.share) / self.share)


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

        def table(initial_value: float, threshold: float, is_curiosity: bool) -> tuple[Values, Prioritized, Outlook]:
            values = Values.initial(space, initial_value)
            search = Prioritized.idle(space, threshold, values.best, by_value=True)
            return values, complete(search, "search"), complete(Outlook(is_curiosity), "update")

        hope, search, update = table(0.0, _HOPE_THRESHOLD, False)
        curious = table(1.0, _CURIOSITY_THRESHOLD, True)
        turns = Turns(float(self.curiosity), *curious, EpsilonGreedy(0.0, 0.0), np.zeros(3, np.int64))
        model, gamma = complete(Counts.empty(space), "model"), min(problem.gamma, _NEARLY_ONE)
        return Agent(gamma, hope, Experience.none(space), model, search, update, complete(turns, "acting"))

    def report(self, learner: Learner) -> tuple[Floats, Indices]:
        """An action that was never tried counts as no better than the worst that was."""
        space, agent = learner.problem.space, learner.parts
        guesses = greedy(space.first_pair, agent.values.q)[1]
        if agent.seen.pair_count() == 0:
            return np.where(agent.seen.closed, -np.inf, 0.0), guesses
        model, pairs = learned.learned_mdp(learner.problem, agent)
        tol = 1e-9 * agent.seen.reward_scale() or 1e-9
        answer, table = solve_learned(model.table, tol, Budget(max_seconds=MAX_SECONDS), _NEARLY_ONE)
        tried = action_values(table, answer.values)
        q, acted = sparse_zeros(space.pairs), np.flatnonzero(model.space.action_counts)
        worst = 0.0 - best_by_state(model.space.first_pair, -tried)
        q[members(space.first_pair, acted)[0]] = np.repeat(worst[acted], space.action_counts[acted])
        q[pairs], q[agent.seen.closed] = tried, -np.inf
        chosen = pairs[answer.policy]
        return q, np.where((answer.policy == NONE) | agent.seen.closed[chosen], guesses, chosen)
