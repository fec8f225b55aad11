"""What every kind of agent can do before it has learned anything."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..mdp.functions import Actions
from ..mdp.labels import labelled
from ..mdp.problem import Problem
from ..mdp.space import Space
from ..problems.loader import load_for_learning
from ..runtime.errors import InputError, check_count
from ..runtime.memory import sparse_copy
from ..runtime.settings import Frozen, given
from ..runtime.types import Floats, Indices, Label
from .agent import Agent
from .experience import Experience
from .growth import BINS_LINE
from .learned import greedy_policy
from .learner import Learner
from .parts import complete
from .roles import ReportingRule
from .trackers import NoTracker
from .values import Values


@dataclass(frozen=True, kw_only=True, repr=False)
class Settings(Frozen, ABC):
    """What every agent's settings can do. They hold nothing learned, so one serves any number of runs."""

    planning_steps: int = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "planning_steps", check_count("planning_steps", self.planning_steps))

    @property
    def learns_directly(self) -> bool:
        return True

    @abstractmethod
    def assemble(self, problem: Problem) -> Agent:
        """Fresh parts for one run."""

    def settled(self, problem: Problem) -> Self:
        """With the defaults that come from the problem's table filled in, since a saved agent has no table."""
        return self

    def new_learner(self, problem: Problem, seed: int | None, track_updates: bool) -> Learner:
        return Learner(self, problem, seed, track_updates)

    def prepare(self, learner: Learner) -> None:
        """Give a new agent what it knows from the start."""

    def fitted_to_model(self, agent: Agent) -> Agent:
        """Its model has been given more room, which another part may need as well."""
        return agent

    def planning_discount(self, problem: Problem, agent: Agent) -> float:
        """The discount to plan with from now on, on a problem that has none."""
        return agent.gamma

    def report(self, problem: Problem, agent: Agent) -> tuple[Floats, Indices]:
        """The action values that the agent stands by, and the pair that it would choose in each state."""
        values = agent.update.reported_values() if issubclass(type(agent.update), ReportingRule) else agent.values
        q = sparse_copy(values.q[: problem.space.pairs])
        return q, greedy_policy(problem, agent, q)

    def start(
        self,
        problem: Any = None,
        *,
        seed: int | None = 0,
        gamma: float | None = None,
        minimize: bool | None = None,
        states: int | Sequence[Label] | None = None,
        actions: int | Actions | None = None,
        state: Any = None,
        max_states: int | None = None,
        track_updates: bool = False,
    ) -> Learner:
        """A `Learner` that knows nothing yet, for a problem or for bare `actions`.

        With no list of `states`, it finds them on the way, and `actions` may be a function of the state.
        `state` and `max_states` are as for `learn`.
        With `minimize`, what it is told as rewards are costs, and so are its values.
        """
        if problem is None:
            problem = Problem(space=bare_space(states, actions, state))
        problem = load_for_learning(
            problem, gamma=gamma, minimize=minimize, **given(state=state, max_states=max_states)
        )
        if (finding := problem.space.finding) and finding.is_continuous:
            raise InputError(
                f"the observations of {problem.name} are continuous, and a table needs states that repeat. Say which "
                f"count as one: {BINS_LINE} cuts each number into ten bins. Any function of an observation will do."
            )
        learner = self.settled(problem).new_learner(problem, seed, track_updates)
        learner.settings.prepare(learner)
        return learner


def bare_space(states: Any, actions: Any, state: Any) -> Space:
    if actions is None:
        raise InputError("start needs a problem, or actions=.")
    if {"n", "start", "sample"} <= set(dir(actions)):  # Gymnasium's Discrete
        actions = range(actions.start, actions.start + actions.n)
    if not (callable(actions) or isinstance(actions, int | np.integer | Iterable)):
        raise InputError(f"actions must be a number, a list, or a function of the state, not {actions!r}.")
    if states is None:
        return Space.unexplored(actions)
    if callable(actions) or state is not None:
        raise InputError("with state=, or a function for actions=, states are found on the way. Leave states= out.")
    return Space.full(labelled("state", states), labelled("action", actions))


def new_agent(space: Space, gamma: float, values: Values, model: Any, search: Any, update: Any, acting: Any) -> Agent:
    """An agent that has met nothing yet, with each part fitted to its role."""
    parts = {"model": model, "search": search, "update": update, "acting": acting}
    fitted = {role: complete(part, role) for role, part in parts.items()}
    return Agent(gamma, len(space.states), values, Experience.none(space), tracker=NoTracker(), **fitted)
