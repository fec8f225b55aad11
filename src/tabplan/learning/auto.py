"""The default agent, which needs no tuning.

It keeps a count model, and optimistic values that prioritized sweeping keeps current. It acts greedily on those, but
for the rounds of exploration in `rounds.py`. Nothing in it depends on the scale of the rewards.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

from ..mdp.problem import Problem
from ..runtime.errors import check_number
from ..runtime.marks import part
from ..runtime.rng import Rng
from ..runtime.types import Floats, Indices
from .agent import Agent
from .caution import cautious_policy
from .counts import Counts
from .learned import NEARLY_ONE, solution_of_model
from .neighbours import smoothed_policy
from .rounds import Rounds
from .search_control import Prioritized
from .settings import Settings, new_agent
from .update import full_backup
from .values import Values

_THRESHOLD = 2e-3  # the error worth an update, as a share of a value
_SHORTEST_HORIZON = 20


@part
class OptimisticUpdate(NamedTuple):
    """An upper confidence bound on the expected update."""

    def backup(self, agent: Agent, pair: int, rng: Rng) -> float:
        return full_backup(agent, pair, 0)

    def target(self, agent: Agent, pair: int) -> float:
        history = agent.model.history[pair]
        # Staying put is valued as if for ever. Otherwise it would hold up the state's value when that should fall.
        if agent.model.only_successor(pair) == agent.values.pair_state[pair]:
            return float(history["reward"] / (1 - agent.gamma))
        mean, variance, top = agent.model.spread(pair, agent.gamma, agent.values.best)
        if variance == 0:
            return float(mean)
        # As in MOSS (Audibert and Bubeck, 2009), the bound widens as a pair's share of its state's tries falls.
        share = history["count"] / agent.visits_to(agent.values.pair_state[pair])
        bonus = math.sqrt((1 - 1.5 * math.log(share)) * variance / history["count"])
        return float(min(mean + bonus, top))  # above the best outcome, values would run away

    def direct(self, agent: Agent, pair: int, successor: int, reward: float) -> float:
        return full_backup(agent, pair, 0)


@dataclass(frozen=True, kw_only=True, repr=False)
class Auto(Settings):
    """The default: earns while it learns, needs no tuning, and reports the solution of its model.

    curiosity: The share of steps that go on pure exploration, at the least. Raise it if only the final policy counts.
    """

    planning_steps: int = 20
    curiosity: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("curiosity", self.curiosity, 0, 1)

    def assemble(self, problem: Problem) -> Agent:
        space, values = problem.space, Values.initial(problem.space)
        search, acting = (
            Prioritized.idle(space, values.best, 0.0, _THRESHOLD),
            Rounds.first(space, float(self.curiosity)),
        )
        gamma = min(problem.gamma, NEARLY_ONE)
        return new_agent(space, gamma, values, Counts.empty(space), search, OptimisticUpdate(), acting)

    def planning_discount(self, problem: Problem, agent: Agent) -> float:
        """Where steps cost nothing, optimism would gather bonuses for ever. So the horizon grows with the data."""
        pairs = agent.seen.pairs[: agent.seen.pair_count()]
        if len(pairs) == 0 or (agent.model.history["reward"][pairs] < 0).any():
            return NEARLY_ONE
        return min(1 - 1 / max(agent.seen.steps() / len(pairs) / 3, _SHORTEST_HORIZON), NEARLY_ONE)

    def report(self, problem: Problem, agent: Agent) -> tuple[Floats, Indices]:
        q, chosen = solution_of_model(problem, agent)
        return q, cautious_policy(problem, agent, q, smoothed_policy(problem, agent, q, chosen), among_ties=False)
