"""An agent's parts, with the problem that they were made for, and the making of more room in them."""

import dataclasses
from typing import TYPE_CHECKING

import numpy as np

from ..mdp.found import FoundStates
from ..mdp.problem import Problem
from ..mdp.room import Room
from ..mdp.space import Space
from ..runtime.types import NONE
from .agent import Agent
from .growth import check_can_grow, check_states_repeat, grown_agent
from .parts import users_parts
from .trackers import UpdateCounter

if TYPE_CHECKING:
    from .settings import Settings


class GrowingAgent:
    """Kernels cannot allocate, so its arrays grow here, between their calls."""

    def __init__(self, settings: "Settings", problem: Problem, track_updates: bool, found: FoundStates | None) -> None:
        self.settings, self._problem = settings, problem
        self.found = FoundStates(problem.space) if found is None and problem.space.finding else found
        self._listed_at = NONE  # the version of the found states that `_problem` has
        self.parts = self._assembled(self.room)
        if self.found is not None and users_parts(self.parts):  # one that cannot grow is refused before any step
            check_can_grow(settings.by_name(), self.parts, problem.name)
            self._grown(Room.around(self.found.space(), 2 * len(self.room.states), 3 * self.room.pairs))
        if track_updates:
            self.parts = self.parts._replace(tracker=UpdateCounter(np.zeros(self.room.pairs, np.int64)))

    @property
    def problem(self) -> Problem:
        """Where states are found on the way, its space has those found so far."""
        if self.found is not None and self._listed_at != self.found.version:
            self._problem = dataclasses.replace(self._problem, space=self.found.space())
            self._listed_at = self.found.version
        return self._problem

    @property
    def room(self) -> Space:
        """What the agent's arrays are sized by."""
        return self._problem.space if self.found is None else self.found.room

    def _assembled(self, room: Space) -> Agent:
        problem = self._problem
        return self.settings.assemble(problem if room is problem.space else dataclasses.replace(problem, space=room))

    def _grown(self, room: Space) -> Agent:
        return self.settings.fitted_to_model(grown_agent(self.parts, self._assembled(room), self.room, room))

    def _make_room_for_states(self) -> None:
        """That gives the end of an episode another number, so none may be held across it."""
        if (found := self.found) is not None and found.room.layout.is_full():
            check_states_repeat(found, self.parts.seen.visits, self._problem.name)
            room = found.next_room()
            self.parts, found.room = self._grown(room), room

    def _make_room_for_outcomes(self) -> None:
        while self.parts.model.is_full():
            self.parts = self.settings.fitted_to_model(self.parts._replace(model=self.parts.model.grown()))
