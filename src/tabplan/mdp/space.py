"""States and their actions: all that an agent is told about a problem before it acts."""

import dataclasses
import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..runtime.errors import InputError
from ..runtime.types import INDEX, NONE, Flags, Indices, Label
from .labels import Labels, labelled
from .limits import check_size
from .observations import Labeller


class Finding(NamedTuple):
    """How states are told apart, and what can be done in them, in a problem that does not list them."""

    labeller: Labeller
    actions_of: Callable[[Any], Iterable[Label]] | None  # of an observation. None if every state has every action
    max_states: int | None = None
    is_continuous: bool = False  # the observations are known to be


@dataclass(frozen=True, eq=False)
class Space:
    """The pairs of state `s` are `first_pair[s]` up to `first_pair[s + 1]`. A state with none is an end."""

    states: Labels
    actions: Labels
    first_pair: Indices  # (states + 1,)
    pair_action: Indices  # (pairs,)
    # (states,) terminal states with a reward of their own. Each has one pair, which pays it and ends the episode.
    rewarded_terminals: Flags | None = None
    finding: Finding | None = None  # where `states` are only those that have been found so far

    @classmethod
    def unexplored(cls, actions: Any, labeller: Labeller | None = None) -> "Space":
        """Its states are yet to be found. `actions` are those of every state, or a function of the state."""
        if callable(actions):
            listed = Labels("action", [])
        else:
            listed = actions if isinstance(actions, Labels) else labelled("action", actions)
        finding = Finding(labeller or Labeller(), actions if callable(actions) else None)
        return cls(Labels("state", []), listed, np.zeros(1, INDEX), np.zeros(0, INDEX), finding=finding)

    def with_finding(self, **changes: Any) -> "Space":
        return dataclasses.replace(self, finding=self.finding and self.finding._replace(**changes))

    @classmethod
    def full(cls, states: Labels, actions: Labels) -> "Space":
        """Every action in every state."""
        check_size(len(states), len(states) * len(actions))
        first_pair = np.arange(len(states) + 1, dtype=INDEX) * INDEX(len(actions))
        return cls(states, actions, first_pair, np.tile(np.arange(len(actions), dtype=INDEX), len(states)))

    @property
    def pairs(self) -> int:
        return len(self.pair_action)

    @functools.cached_property
    def action_counts(self) -> Indices:
        return np.diff(self.first_pair)

    @functools.cached_property
    def has_ends(self) -> bool:
        return not self.action_counts.all()

    @functools.cached_property
    def in_use(self) -> Indices:
        """(3,) how many states and pairs there are, and whether room is needed for more. In a `Room`, they change."""
        return np.array([len(self.states), self.pairs, 0], np.int64)

    @functools.cached_property
    def decides(self) -> Flags:
        """The states in which a policy has something to say."""
        return (
            self.action_counts > 0
            if self.rewarded_terminals is None
            else (self.action_counts > 0) & ~self.rewarded_terminals
        )

    @functools.cached_property
    def even_width(self) -> int:
        """The number of actions, if all states have as many but for ends that come last. Otherwise 0."""
        width = int(self.action_counts[0])
        return width if width and (self.action_counts[: -(-self.pairs // width)] == width).all() else 0

    @functools.cached_property
    def pair_state(self) -> Indices:
        return owners(self.first_pair)

    def matches(self, other: "Space") -> bool:
        return self is other or (
            self._same_pairs(other) and (self.states, self.actions) == (other.states, other.actions)
        )

    def is_written_as(self, other: "Space") -> bool:
        """As `matches`, by the labels as a saved agent keeps them."""
        return self is other or (self._same_pairs(other) and self._literals() == other._literals())

    def _same_pairs(self, other: "Space") -> bool:
        return np.array_equal(self.first_pair, other.first_pair) and np.array_equal(self.pair_action, other.pair_action)

    def _literals(self) -> list[list[str]]:
        return [self.states.literals(), self.actions.literals()]

    def pairs_of(self, state: int) -> range:
        return range(self.first_pair.item(state), self.first_pair.item(state + 1))

    def actions_of(self, state: int) -> list[Label]:
        return self.actions.take(self.pair_action[self.first_pair[state] : self.first_pair[state + 1]])

    def pair(self, state: Label, action: Label) -> int:
        """The index of a pair, from its labels."""
        return self.pair_in(self.states.index(state), action)

    def pair_in(self, index: int, action: Label) -> int:
        """As `pair`, from the index of the state."""
        pairs = self.pairs_of(index)
        try:
            position = self.actions.index(action)
            if position < len(pairs) and self.pair_action.item(pairs[position]) == position:  # as where all are open
                return pairs[position]
            available: list[int] = self.pair_action[pairs.start : pairs.stop].tolist()
            return pairs[available.index(position)]
        except ValueError:
            raise self.lacking(index, action) from None

    def locate(self, states: Indices, actions: Indices) -> Indices:
        """The pair of each state and action, which are positions. It is NONE where there is none, or either is NONE."""
        keys = self.pair_state.astype(np.int64) * len(self.actions) + self.pair_action
        wanted, order = states.astype(np.int64) * len(self.actions) + actions, np.argsort(keys, kind="stable")
        pairs = order[np.searchsorted(keys[order], wanted).clip(max=self.pairs - 1)]
        return np.where((keys[pairs] == wanted) & (actions != NONE), pairs, NONE)

    def pairs_at(self, states: Indices, actions: Indices) -> Indices:
        """As `locate`, where every pair must exist."""
        if ((pairs := self.locate(states, actions)) == NONE).any():
            raise self.lacking(states[pairs.argmin()], self.actions[actions[pairs.argmin()]])
        return pairs

    def lacking(self, state: int, action: Label) -> InputError:
        return InputError(
            f"state {self.states[state]!r} has no action {action!r}. Its actions are {self.actions_of(state)}."
        )

    def describe(self, pair: int) -> str:
        """A pair, as errors name it."""
        state = int(np.searchsorted(self.first_pair, pair, side="right")) - 1
        return f"action {self.actions[self.pair_action[pair]]!r} in state {self.states[state]!r}"


def offsets(counts: Indices) -> Indices:
    """Where each group begins, and the last one ends, from the groups' sizes."""
    first = np.zeros(len(counts) + 1, INDEX)
    first[1:] = counts
    return np.cumsum(first, out=first, dtype=INDEX)


def owners(first: Indices) -> Indices:
    """The group of each item, from where the groups begin."""
    return np.repeat(np.arange(len(first) - 1, dtype=INDEX), np.diff(first))


def members(first: Indices, groups: Indices) -> tuple[Indices, Indices]:
    """The items of the given groups, in that order, and where each group begins among them."""
    return spans(first[groups], first[groups + 1] - first[groups])


def spans(firsts: Indices, counts: Indices) -> tuple[Indices, Indices]:
    """As `members`, for groups that are given by their first items and their sizes."""
    begins = offsets(counts)
    return np.repeat(firsts - begins[:-1], counts) + np.arange(begins[-1], dtype=INDEX), begins
