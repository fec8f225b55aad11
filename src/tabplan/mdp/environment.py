"""A problem whose table is not known, and that can only be stepped."""

import copy
import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol, Self

from ..runtime.types import Flags, Label
from .labels import Labels
from .problem import Problem


class Stepper(Protocol):
    """A live world that speaks in indices. Each mask, if there is one, has a flag for each action."""

    states: Labels

    def reset(self, seed: int | None) -> tuple[int, Any]:
        """The first state of an episode, and its mask."""

    def step(self, action: int) -> tuple[int, float, bool, bool, Any]:
        """The next state, the reward, whether the episode ended, whether it was cut, and the mask."""

    def mask(self, observation: Any, info: Mapping[str, Any]) -> Flags | None:
        """The mask of where the world stands, from all the places that it may be given in."""

    def flat_mask(self, mask: Any) -> Flags:
        """A flag for each action, from a mask in any form that the world's action space has."""

    def observation(self, state: int) -> Any:
        """A state, as the world itself writes it."""

    def locate(self, observation: Any) -> Label:
        """The label of the observation that the world stands in."""

    def origin(self) -> Any:
        """How the world was made, whatever state it is in."""

    def constants(self) -> list[Any]:
        """What copies may share, since stepping does not change it."""


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Environment(Problem):
    """A world with every action in every state. Nothing exact can be said about it."""

    stepper: Stepper
    why_no_table: str

    def copied(self) -> Self:
        """A world of its own, so that no run sees the traces of another."""
        shared = {id(thing): thing for thing in self.stepper.constants()}
        return dataclasses.replace(self, stepper=copy.deepcopy(self.stepper, shared))
