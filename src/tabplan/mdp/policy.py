"""Policies and action values, read by the user's labels and held as arrays."""

import contextlib
import functools
import itertools
from collections.abc import ItemsView, Iterable, Iterator, Mapping, Sequence, ValuesView
from typing import Any

import numpy as np

from ..runtime.errors import InputError
from ..runtime.kernels import kernel
from ..runtime.primitives import signed
from ..runtime.types import NONE, Floats, Indices, Label
from .costs import oriented
from .found_labels import FoundLabels
from .labels import plain
from .space import Space, members


class _ByState(Mapping[Any, Any]):
    """A read-only dict over some of the states of a space."""

    def __init__(self, space: Space, has_entry: Indices) -> None:
        self.space = space
        self.has_entry = has_entry

    def _entry(self, state: int) -> Any:
        raise NotImplementedError

    def _entries(self, states: Indices) -> Iterable[Any]:
        raise NotImplementedError

    def _unseen(self, observation: Any) -> Any:
        raise NotImplementedError

    def to_dict(self) -> dict[Any, Any]:
        """A plain dict, which can be changed."""
        states = np.flatnonzero(self.has_entry)
        return dict(zip(self.space.states.take(states), self._entries(states)))

    def items(self) -> ItemsView[Any, Any]:
        return self.to_dict().items()

    def values(self) -> ValuesView[Any]:
        return dict(enumerate(self._entries(np.flatnonzero(self.has_entry)))).values()

    def __getitem__(self, state: Label) -> Any:
        index = self.space.states.find(state)
        if index is not None and self.has_entry[index]:
            return self._entry(index)
        if not self.space.finding:
            raise KeyError(state)
        return self._unseen(state)

    def __contains__(self, state: object) -> bool:
        index = self.space.states.find(state)
        return index is not None and bool(self.has_entry[index])

    def get(self, state: Any, default: Any = None) -> Any:
        return self[state] if state in self else default  # noqa: SIM401

    def _actions_in(self, observation: Any) -> Sequence[Label]:
        """Of a state that has no entry."""
        if (index := self.space.states.find(observation)) is not None:
            return self.space.actions_of(index)
        if not (self.space.finding and self.space.finding.actions_of):
            return self.space.actions
        if not (actions := plain(self.space.finding.actions_of(observation))):
            raise KeyError(observation)
        return actions

    def __iter__(self) -> Iterator[Any]:
        return itertools.compress(self.space.states, self.has_entry)

    def __len__(self) -> int:
        return int(np.count_nonzero(self.has_entry))

    def __repr__(self) -> str:
        shown = ", ".join(f"{state!r}: {self[state]!r}" for state, _ in zip(self, range(12)))
        return f"{{{shown}, ... {len(self):,} in all}}" if len(self) > 12 else f"{{{shown}}}"


class Policy(_ByState):
    """`policy[state]` is an action. A state that ends the episode has no entry.

    Where states are found on the way, `state` is an observation. One whose state was never acted in is not `in` the
    policy, but gets an action all the same: with bins that of the nearest state that was, and otherwise its first.
    """

    def __init__(self, space: Space, pairs: Indices) -> None:
        super().__init__(space, (pairs != NONE) & space.decides)
        self.pairs = pairs  # (states,) the chosen pair, or NONE

    @property
    def action_indices(self) -> Indices:
        """(states,) each state's action, as a position in `actions`, or -1."""
        return np.where(self.has_entry, self.space.pair_action[self.pairs].astype(np.int64), NONE)

    def _entry(self, state: int) -> Any:
        return self.space.actions[self.space.pair_action[self.pairs[state]]]

    def _entries(self, states: Indices) -> Iterable[Any]:
        return self.space.actions.take(self.space.pair_action[self.pairs[states]])

    def _unseen(self, observation: Any) -> Any:
        actions, finding = self._actions_in(observation), self.space.finding
        if finding and self._coordinates.size:
            distances = np.square(self._coordinates - finding.labeller.coordinates([finding.labeller(observation)]))
            if (action := self._entry(np.flatnonzero(self.has_entry)[distances.sum(axis=1).argmin()])) in actions:
                return action
        return actions[0]

    @functools.cached_property
    def _coordinates(self) -> Floats:
        return self.space.finding.labeller.coordinates(self) if self.space.finding else np.zeros(0)

    def within(self, space: Space) -> "Policy":
        """As much of this policy as another space has the states and the actions for."""
        states = space.states.locate(self.space.states)
        actions = np.append(space.actions.locate(self.space.actions), NONE)[self.action_indices]
        pairs = np.full(len(space.states), NONE)
        pairs[states[states != NONE]] = space.locate(states, actions)[states != NONE]
        return Policy(space, pairs)


class ActionValues(_ByState):
    """`q[state][action]` is a value, and so is `q[state, action]`. `numpy.asarray(q)` is (states, actions).

    Where states are found on the way, every action of one that was never seen is worth 0.
    """

    def __init__(self, space: Space, by_pair: Floats, minimize: bool = False) -> None:
        """With `minimize`, `by_pair` holds negated costs, as the methods do, and is turned back here."""
        super().__init__(space, space.decides)
        self.minimize = minimize
        self.by_pair = oriented(self, by_pair)

    def best(self) -> Floats:
        """(states,) the value of each state's best action."""
        if np.isnan(self.by_pair[:1]).any() and np.isnan(self.by_pair).all():  # an agent that does not tell its values
            return np.where(self.space.action_counts > 0, np.nan, 0.0)
        return oriented(self, best_by_state(self.space.first_pair, oriented(self, self.by_pair)))

    def _entry(self, state: int) -> dict[Label, float]:
        return dict(zip(self.space.actions_of(state), self.by_pair[self.space.pairs_of(state)].tolist()))

    def _entries(self, states: Indices) -> Iterable[dict[Label, float]]:
        pairs, begins = members(self.space.first_pair, states)
        entries = zip(self.space.actions.take(self.space.pair_action[pairs]), self.by_pair[pairs].tolist())
        return (dict(itertools.islice(entries, count)) for count in np.diff(begins).tolist())

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, tuple) and len(key) == 2 and self._is_state_and_action(key):
            return super().__getitem__(key[0])[key[1]]
        return super().__getitem__(key)

    def _is_state_and_action(self, key: tuple[Any, ...]) -> bool:
        if isinstance(states := self.space.states, FoundLabels):
            return states.could_be_one(key[0]) and not states.could_be_one(key)
        with contextlib.suppress(InputError):  # an array and an action cannot be hashed
            return key not in states
        return True

    def _unseen(self, observation: Any) -> dict[Label, float]:
        return dict.fromkeys(self._actions_in(observation), 0.0)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        """An action that a state lacks is worth minus infinity, or costs infinity."""
        dense = np.full((len(self.space.states), len(self.space.actions)), oriented(self, -np.inf), dtype)
        dense[self.space.pair_state, self.space.pair_action] = self.by_pair
        return dense


@kernel
def _find_best(first_pair: Indices, by_pair: Floats, best: Floats, chosen: Indices) -> None:
    for state in range(len(best)):
        top, top_pair = -np.inf, signed(first_pair[state])
        for pair in range(first_pair[state], first_pair[state + 1]):
            top, top_pair = max(top, by_pair[pair]), signed(pair) if by_pair[pair] > top else top_pair
        if first_pair[state] < first_pair[state + 1]:
            best[state], chosen[state] = top, top_pair


def greedy(first_pair: Indices, by_pair: Floats, empty: float = 0.0) -> tuple[Floats, Indices]:
    """The largest entry among each state's pairs, and the first pair to have it. With no pairs: `empty`, NONE."""
    best, chosen = np.full(len(first_pair) - 1, empty), np.full(len(first_pair) - 1, NONE)
    _find_best(first_pair, np.ascontiguousarray(by_pair, float), best, chosen)
    return best, chosen


def best_by_state(first_pair: Indices, by_pair: Floats) -> Floats:
    return greedy(first_pair, by_pair)[0]


def first_by_state(first_pair: Indices, marked: Indices) -> Indices:
    """The first of each state's pairs that is marked, or NONE."""
    found, first = greedy(first_pair, marked)
    return np.where(found > 0, first, NONE)
