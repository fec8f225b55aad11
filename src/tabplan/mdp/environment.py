"""A problem whose table is not known, and that can only be stepped."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol, Self, TypeAlias

import numpy as np

from ..runtime.errors import InputError, cause
from ..runtime.types import Flags, Indices, Label
from .labels import plain
from .observations import Labeller
from .problem import MDP, Problem
from .simulator import actions_failure, dead_end

Bounds: TypeAlias = tuple[float, float] | None
"""Of one quantity of an observation, or None for one that is discrete."""


class Stepper(Protocol):
    """A live world. Each mask, if there is one, has a flag for each action."""

    generator_state: Indices  # of the generator that it draws from, if we may reseed that before each step

    def reset(self, seed: int | None) -> tuple[Any, Any]:
        """The first observation of an episode, and its mask."""

    def step(self, action: Label) -> tuple[Any, float, bool, bool, Any]:
        """The next observation, the reward, whether the episode ended, whether it was cut, and the mask."""

    def flat_mask(self, mask: Any) -> Flags:
        """A flag for each action, from a mask in any form that the world's action space has."""

    def bounds(self) -> list[Bounds] | None:
        """Of each of the `quantities` of an observation, if the world declares them."""

    def time_limit(self) -> int:
        """The step at which it cuts its own episodes, or 0 if it declares none."""

    def origin(self) -> Any:
        """How the world was made, whatever state it is in."""

    def for_one_agent(self) -> Self:
        """Itself, unless each agent can have one of its own for nothing."""

    def copied(self) -> Self:
        """A world of its own, which shows and records nothing."""


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Environment(Problem):
    """A world that is stepped. Nothing exact can be said about it."""

    stepper: Stepper
    why_no_table: str
    listed_labeller: Labeller = dataclasses.field(default_factory=Labeller)  # where the space lists the states

    @property
    def labeller(self) -> Labeller:
        return self.space.finding.labeller if self.space.finding else self.listed_labeller

    def actions_in(self, observation: Any, mask: Any) -> Sequence[Label]:
        """Those that are open."""
        if not (self.space.finding and self.space.finding.actions_of):
            return self.actions.items if mask is None else self.actions.take(np.flatnonzero(mask))
        try:
            actions = self.space.finding.actions_of(observation)
            actions = actions if isinstance(actions, list | tuple | range) else plain(actions)
        except Exception as error:
            raise actions_failure(observation, error) from error
        if not actions:
            raise InputError(f"{self.name} has come to {dead_end(observation)}")
        return actions

    def copied(self) -> Self:
        """A world of its own, so that no run sees the traces of another."""
        try:
            return dataclasses.replace(self, stepper=self.stepper.copied())
        except Exception as error:
            raise InputError(f"{self.name} cannot be copied, which this job needs: {cause(error)}") from error


def live_world(problem: Any) -> Environment | None:
    """What an agent that learns the problem steps, unless that is a table."""
    world = problem.live if isinstance(problem, MDP) else problem
    return world if isinstance(world, Environment) else None
