"""R-max and MBIE-EB: planning on a model in which what is little known looks good."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ..mdp.costs import oriented
from ..mdp.limits import LARGEST_REWARD
from ..mdp.problem import MDP, Problem
from ..mdp.space import Space
from ..runtime.errors import InputError, check_count, check_number
from ..runtime.marks import part
from ..runtime.rng import Rng
from ..runtime.types import ENDLESS, Floats, Indices
from .acting import EpsilonGreedy
from .agent import Agent
from .counts import Counts
from .learned import NEARLY_ONE, solution_of_model
from .learner import Learner
from .schedules import Constant
from .search_control import Prioritized
from .settings import Settings, new_agent
from .update import full_backup
from .values import Values


@dataclass(frozen=True, kw_only=True, repr=False)
class ModelSolving(Settings):
    """An agent that acts greedily on the solution of some model, and reports the solution of the plain one."""

    planning_steps: int = 10_000_000
    threshold: float = 1e-4

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("planning_steps", self.planning_steps, 1)
        check_number("threshold", self.threshold, 0, above=True)

    def kept_in_grids(self) -> list[str]:
        return ["planning_steps", "threshold"]

    def report(self, problem: Problem, agent: Agent) -> tuple[Floats, Indices]:
        return solution_of_model(problem, agent)


def outcome_rewards(problem: Problem) -> Floats | None:
    """All that a step can earn, where there is a table."""
    worlds = [world.outcome_reward for _, world in problem.stages()] if isinstance(problem, MDP) else []
    return np.concatenate(worlds) if worlds else None


@part
class UpperBoundUpdate(NamedTuple):
    """The expected update plus `bonus` / sqrt(tries). With under `least_tries`, a pair has the largest value."""

    largest_value: float
    least_tries: int
    bonus: float

    def backup(self, agent: Agent, pair: int, rng: Rng) -> float:
        return full_backup(agent, pair, 0)

    def target(self, agent: Agent, pair: int) -> float:
        tries = agent.model.history[pair]["count"]
        if tries < self.least_tries:
            return self.largest_value
        return float(agent.model.expected(pair, agent.gamma, agent.values.best) + self.bonus / math.sqrt(tries))


@dataclass(frozen=True, kw_only=True, repr=False)
class _Optimist(ModelSolving):
    max_reward: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.max_reward is not None:
            check_number("max_reward", self.max_reward, -LARGEST_REWARD, LARGEST_REWARD)

    @property
    def learns_directly(self) -> bool:
        return False

    @abstractmethod
    def _parts(self, space: Space, largest_value: float, scale: float) -> tuple[Counts, UpperBoundUpdate]: ...

    def assemble(self, problem: Problem) -> Agent:
        space, gamma, largest = problem.space, min(problem.gamma, NEARLY_ONE), self._largest_reward(problem)
        values = Values.initial(space, largest_value := max(largest, 0.0) / (1 - gamma))
        model, update = self._parts(space, largest_value, abs(largest) or 1.0)
        search = Prioritized.idle(space, values.best, float(self.threshold), 0.0)
        return new_agent(space, gamma, values, model, search, update, EpsilonGreedy(Constant(0.0)))

    def settled(self, problem: Problem) -> Self:
        return self.replace(max_reward=oriented(problem, self._largest_reward(problem)))

    def prepare(self, learner: Learner) -> None:
        learner.parts.seen.tally["scale"] = abs(self._largest_reward(learner.problem))

    def _largest_reward(self, problem: Problem) -> float:
        if self.max_reward is not None:
            return oriented(problem, float(self.max_reward))
        if (rewards := outcome_rewards(problem)) is None:
            bound = "least that a step can cost" if problem.minimize else "most that a step can earn"
            raise InputError(f"{type(self).__name__} needs max_reward, the {bound}, since {problem.name} has no table.")
        return float(rewards.max())


@dataclass(frozen=True, kw_only=True, repr=False)
class RMax(_Optimist):
    """R-max: a pair is taken to earn the most for ever, until it is known.

    After Brafman and Tennenholtz (2002), in the discounted form of Strehl, Li and Littman (2009).

    known_after: The paper's m. A pair is known after this many tries, and later ones do not change its model.
    max_reward: The most that a step can earn, or the least that it can cost. By default it is read from the table.
    threshold: Planning stops once no error is above this share of the largest reward, or after `planning_steps`.
    """

    known_after: int = 10

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "known_after", check_count("known_after", self.known_after, 1))

    def _parts(self, space: Space, largest_value: float, scale: float) -> tuple[Counts, UpperBoundUpdate]:
        return Counts.empty(space, most_tries=self.known_after), UpperBoundUpdate(largest_value, self.known_after, 0.0)


@dataclass(frozen=True, kw_only=True, repr=False)
class MBIE(_Optimist):
    """MBIE-EB: plan with a bonus of beta / sqrt(tries) on each reward.

    After Strehl and Littman (2008). `max_reward` and `threshold` are as for `RMax`.

    beta: The size of the bonus, as a share of the size of `max_reward`, or of 1 if that is 0.
    """

    beta: float = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("beta", self.beta, 0, LARGEST_REWARD)

    def _parts(self, space: Space, largest_value: float, scale: float) -> tuple[Counts, UpperBoundUpdate]:
        return Counts.empty(space, most_tries=ENDLESS), UpperBoundUpdate(largest_value, 1, float(self.beta) * scale)
