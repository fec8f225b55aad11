"""The states that one agent has found, numbered in the order that it met them."""

import dataclasses
import itertools
from collections.abc import Iterable
from typing import Any

from ..runtime.errors import InputError
from ..runtime.trees import rebuilt
from ..runtime.types import Label, python_scalar
from .found_labels import FoundLabels, StableLabels
from .labels import Labels, plain
from .observations import saved_form
from .room import MAX_ACTIONS, Room
from .simulator import actions_failure, dead_end
from .space import Space

_PLAIN = {int, float, str, bool}


class FoundStates:
    """It only grows, so a `Space` of the states found so far is a view of it, and stays as it was."""

    def __init__(self, unexplored: Space) -> None:
        assert unexplored.finding
        self.finding = unexplored.finding
        self.labels: list[Any] = []
        self.numbers: dict[Label, int] = {}
        self.actions: list[Label] = [] if self.finding.actions_of else list(unexplored.actions)
        self._action_labels = StableLabels("action", [])
        self.example: Any = None  # of an observation
        self._action_numbers: dict[Label, int] = {}
        # States from a file that have not been met since, by their literals. Meeting one gives it its own label back.
        self._saved: dict[Label, int] = {}
        self._saved_actions: dict[Label, int] = {}
        empty = Space.unexplored(self.finding.actions_of or self.actions)
        self.room = Room.larger_than(dataclasses.replace(empty, finding=self.finding))

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def version(self) -> int:
        """It rises whenever `space` would give another."""
        return len(self.labels) + len(self._action_numbers)

    def space(self) -> Space:
        room, states = self.room, len(self.labels)
        first_pair = room.first_pair[: states + 1]
        if len(self._action_labels) < len(self.actions):
            self._action_labels = StableLabels("action", self.actions.copy())
        pair_action = room.pair_action[: first_pair[-1]]
        return Space(FoundLabels(self, states), self._action_labels, first_pair, pair_action, finding=self.finding)

    def number(self, label: Label) -> int | None:
        number = self.numbers.get(label)
        return self._saved.get(saved_form(label)) if number is None and self._saved else number

    def meet(self, observation: Any) -> int:
        """The number of an observation's state, which is added if it is new. There must be room for it."""
        label = self.finding.labeller(observation)
        number = self.numbers.get(label)
        if number is not None and not (self.finding.actions_of and self.finding.labeller.merges):
            return number
        if self.example is None:
            self.example = observation
        label, actions = self.finding.labeller.kept(_with_plain_numbers(label)), self.action_numbers(observation)
        if number is None and (number := self.number(label)) is None:
            return self._add(label, actions)
        if actions and actions != self.room.pair_action[self.room.pairs_of(number)].tolist():
            raise InputError(
                f"state {label!r} had the actions {self.space().actions_of(number)}, and now has "
                f"{[self.actions[action] for action in actions]}. They must depend on the state's label alone."
            )
        self.labels[number], self.numbers[label] = label, number
        return number

    def _add(self, label: Label, actions: list[int]) -> int:
        number, room = len(self.labels), self.room
        try:
            if actions:
                room.pair_action[room.in_use[1] : room.in_use[1] + len(actions)] = actions
            room.layout_in_python.add(len(actions) or len(self.actions))
            self.labels.append(label)
            self.numbers[label] = number
        except BaseException:  # Ctrl-C must not leave a state half added
            del self.labels[number:]
            self.numbers.pop(label, None)
            room.in_use[:2] = number, room.first_pair[number]
            raise
        return number

    def take_in(self, labels: list[Label]) -> None:
        """The states that compiled code has added to the layout."""
        first = len(self.labels)
        if self.finding.actions_of:
            actions = list(itertools.chain.from_iterable(map(self.action_numbers, labels)))
            begin = self.room.first_pair.item(first)
            self.room.pair_action[begin : begin + len(actions)] = actions
        self.labels += labels
        self.numbers.update(zip(labels, itertools.count(first)))

    def action_numbers(self, observation: Any) -> list[int]:
        """Empty where every state has every action."""
        if (actions_of := self.finding.actions_of) is None or (
            actions_of is actions_not_saved and self._is_known(observation)
        ):
            return []
        try:
            legal = plain(actions_of(observation))
            numbers = list(map(self._action_number, legal))
        except InputError:
            raise
        except Exception as error:
            raise actions_failure(observation, error) from error
        if not legal:
            raise InputError(f"the agent has come to {dead_end(observation)}")
        if len(legal) > MAX_ACTIONS:
            raise InputError(f"state {observation!r} has {len(legal):,} actions, and the limit is {MAX_ACTIONS:,}.")
        if len(set(numbers)) < len(numbers):
            raise InputError(f"state {observation!r} lists an action twice: {legal}.")
        return numbers

    def _is_known(self, observation: Any) -> bool:
        return self.number(self.finding.labeller(observation)) is not None

    def _action_number(self, action: Label) -> int:
        if (number := self._action_numbers.get(action)) is None:
            number = self._saved_actions.get(saved_form(action), len(self.actions))
            self.actions[number : number + 1] = [python_scalar(action)]
            self._action_labels, self._action_numbers[action] = StableLabels("action", []), number
        return number

    def next_room(self) -> Room:
        """It is not yet in force, since the agent may fail to move into it."""
        return Room.larger_than(self.space(), len(self.room.states), self.room.pairs)

    def take_saved(self, saved: Space, states: int, pairs: int) -> None:
        """The states of a file, in room for so many."""
        self.labels, self.actions = list(map(self.finding.labeller.kept, saved.states)), list(saved.actions)
        listed = dataclasses.replace(saved, actions=Labels("action", self.actions.copy()), finding=self.finding)
        self.room = Room.around(listed, states, pairs)
        self._forget_objects()

    def adopt(self, unexplored: Space) -> None:
        """Go on in another problem, whose actions are written as these are."""
        assert unexplored.finding
        if self.finding.actions_of is actions_not_saved:
            self._forget_objects()
        if not unexplored.finding.actions_of:
            self.actions, self._action_labels = list(unexplored.actions), StableLabels("action", [])
        self.finding = unexplored.finding
        self.room = dataclasses.replace(self.room, actions=unexplored.actions, finding=self.finding)

    def _forget_objects(self) -> None:
        self._saved, self._saved_actions = (
            dict(zip(map(saved_form, labels), itertools.count())) for labels in (self.labels, self.actions)
        )
        self.numbers, self._action_numbers = {}, {}


def actions_not_saved(observation: Any) -> Iterable[Label]:
    """Stands for the function of an agent from a file, which holds no code."""
    raise InputError(
        f"the actions of {observation!r} come from a function, "
        "which is not saved. Give load_agent the problem, or actions=."
    )


def _with_plain_numbers(label: Any) -> Any:
    if not isinstance(label, tuple):
        return python_scalar(label)
    return label if _PLAIN.issuperset(map(type, label)) else rebuilt(label, map(_with_plain_numbers, label))
