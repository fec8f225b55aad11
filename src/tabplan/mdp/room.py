"""The space that an agent's arrays are sized by, where states are found on the way: those found, and room for more."""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

import numpy as np

from ..runtime.interpreter import for_our_code
from ..runtime.marks import part
from ..runtime.types import Indices
from .functions import DEFAULT_MAX_STATES
from .labels import Labels
from .limits import check_size
from .space import Finding, Space

MAX_ACTIONS = 10_000
"""Of one state, where a function gives them. Room is kept for two such states, since a step may find two."""

_FIRST_PAIRS, _MANY_PAIRS, _MOST_GROWTH = 4_096, 65_536, 16


@part
class PairLayout(NamedTuple):
    """Where the pairs of each state lie."""

    first_pair: Indices
    pair_state: Indices
    in_use: Indices  # as in `Space`
    most_actions: int

    def is_full(self) -> bool:
        """Whether the next step may find a state that there is no room for."""
        return bool(self.in_use[2])

    def add(self, actions: int) -> None:
        """A new state, with so many actions."""
        state, end = self.in_use[0], self.in_use[1] + actions
        self.first_pair[state + 1] = end
        for pair in range(self.in_use[1], end):
            self.pair_state[pair] = state
        self.in_use[0], self.in_use[1] = state + 1, end
        self.in_use[2] = state + 4 > len(self.first_pair) or end + 2 * self.most_actions > len(self.pair_state)


@dataclass(frozen=True, eq=False, kw_only=True)
class Room(Space):
    """Its arrays are filled in as states are found. The end of an episode is one past the last that has room."""

    layout: PairLayout
    width: int  # the number of actions, or 0 where that depends on the state

    @classmethod
    def around(cls, found: Space, states: int, pairs: int) -> "Room":
        """`found`, in room for so many."""
        check_size(states, pairs)
        width = 0 if found.finding and found.finding.actions_of else len(found.actions)
        if width:
            full = Space.full(Labels("state", range(states)), found.actions)
            first_pair, pair_action, pair_state = full.first_pair, full.pair_action, full.pair_state
        else:
            first_pair = np.pad(found.first_pair, (0, states - len(found.states)), "edge")
            pair_action, pair_state = (
                np.pad(old, (0, pairs - found.pairs)) for old in (found.pair_action, found.pair_state)
            )
        layout = PairLayout(first_pair, pair_state, found.in_use.copy(), width or MAX_ACTIONS)
        layout.in_use[2] = len(found.states) + 2 > states or found.pairs + 2 * layout.most_actions > len(pair_state)
        labels = Labels("state", range(states))
        return cls(labels, found.actions, first_pair, pair_action, finding=found.finding, layout=layout, width=width)

    @classmethod
    def larger_than(cls, found: Space, least_states: int = 0, least_pairs: int = 0) -> "Room":
        """Each move to a larger room copies all that was learned, so rooms double, and small ones grow faster."""
        assert found.finding
        factor = int(np.clip(round(_MANY_PAIRS / max(found.pairs, 1)), 2, _MOST_GROWTH))
        is_even = found.finding.actions_of is None
        first = max(_FIRST_PAIRS // max(len(found.actions) * is_even, 4), 8)
        states = max(factor * (len(found.states) + 1) if found.states else first, least_states)
        states = min(states, most_states(found.finding) + 2)
        spare = max(factor * found.pairs, _FIRST_PAIRS) + 2 * MAX_ACTIONS
        return cls.around(found, states, states * len(found.actions) if is_even else max(spare, least_pairs))

    @functools.cached_property
    def layout_in_python(self) -> PairLayout:
        """The same arrays, in the form that Python is quickest with."""
        return cast(PairLayout, for_our_code(self.layout))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "layout_in_python"}

    @property
    def in_use(self) -> Indices:
        return self.layout.in_use

    @property
    def pair_state(self) -> Indices:
        return self.layout.pair_state

    @property
    def even_width(self) -> int:
        return self.width

    @functools.cached_property
    def action_counts(self) -> Indices:
        """The most that each state can have."""
        return np.broadcast_to(self.layout.most_actions, len(self.states))


def most_states(finding: Finding) -> int:
    return finding.max_states or DEFAULT_MAX_STATES
