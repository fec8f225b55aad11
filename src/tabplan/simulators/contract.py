"""The one contract that every planner searches through, and the two simulators that need no more than it.

A compiled simulator is a part whose states are integers, and whose actions count from 0 in each state:

- `step(state, choice, uniform)` gives the next state, the reward, and its number of actions. That is 0 if the episode
  ends, and negative if it is cut there, so that no further step may be taken. What the step draws depends on `uniform`
  alone, a number in [0, 1), which lets a search spread its draws evenly and share them among actions.
  The next state is good only until the next step, unless it is kept. In a game, the step also fills in the `Players`.
- `keep(state, add)` gives the one lasting number of a state. It is NONE for a new one, without `add` or room.
- `branches(state, choice, samples)` and `branch(state, choice, index, uniform)` list the outcomes of an action, each
  as a weight and a step. A simulator that cannot list them takes samples.

A `Binding` is the Python side: it turns the user's labels into those numbers and back.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

import numpy as np

from ..mdp.backup import first_past
from ..mdp.problem import MDP
from ..mdp.simulator import Simulator
from ..mdp.table import Table
from ..problems.games import Board, advance
from ..runtime.marks import part
from ..runtime.primitives import signed, unsigned, usually
from ..runtime.types import Floats, Indices, Label
from .players import Players


class Binding(ABC):
    """`compiled` meets the contract."""

    compiled: Any
    players: Players
    discount: float
    start: Label = None
    is_deterministic = False  # as declared
    has_compiled_step = False
    calls_python = False
    states_may_repeat = True

    def _take_from(self, simulator: Simulator) -> None:
        self.players, self.discount, self.start = Players.of(simulator.players), float(simulator.gamma), simulator.start
        self.is_deterministic = bool(simulator.deterministic)

    @abstractmethod
    def enter(self, state: Label) -> int:
        """The lasting number of a state of the user's, or NONE if those that were kept must first be forgotten."""

    @abstractmethod
    def label(self, state: int) -> Label: ...

    @abstractmethod
    def actions(self, state: int) -> Sequence[Label]: ...

    def all_actions(self) -> Sequence[Label]:
        """The actions of the whole problem, where it lists them."""
        return ()

    def searching(self, root: int) -> AbstractContextManager[None]:
        """Around a search, to catch what the user's code does wrong."""
        return nullcontext()

    def forget(self) -> None:
        """Let go of every state that was kept."""
        self.retain(np.zeros(0, np.int64))

    def retain(self, states: Indices) -> Indices:
        """Let go of all but these, which are distinct, and give their new numbers."""
        return states

    def release(self) -> None:  # noqa: B027
        """After the last search, let another binding have its memory."""


class Sampled:
    """The methods of a simulator that cannot list its outcomes. A NamedTuple cannot inherit, so it copies these."""

    deterministic: bool
    step: Any

    def branches(self, state: int, choice: int, samples: int) -> int:
        return 1 if self.deterministic else samples

    def branch(self, state: int, choice: int, index: int, uniform: float) -> tuple[float, int, float, int]:
        after, reward, choices = self.step(state, choice, uniform)
        return 1.0, after, reward, choices


@part
class TableSimulator(NamedTuple):
    table: Table
    rewards: Floats  # (outcomes,)
    width: int  # the `even_width` of its space. Knowing it takes two look-ups out of every step of a rollout

    def keep(self, state: int, add: bool) -> int:
        return state

    def step(self, state: int, choice: int, uniform: float) -> tuple[int, float, int]:
        table = self.table
        pair = unsigned((state * self.width if self.width else signed(table.first_pair[state])) + choice)
        return self._follow(
            first_past(table.probability, table.first_outcome[pair], table.first_outcome[pair + 1], uniform)
        )

    def branches(self, state: int, choice: int, samples: int) -> int:
        pair = self.table.first_pair[state] + choice
        return signed(self.table.first_outcome[pair + 1] - self.table.first_outcome[pair])

    def branch(self, state: int, choice: int, index: int, uniform: float) -> tuple[float, int, float, int]:
        outcome = self.table.first_outcome[self.table.first_pair[state] + choice] + index
        after, reward, choices = self._follow(outcome)
        return self.table.probability[outcome], after, reward, choices

    def _follow(self, outcome: int) -> tuple[int, float, int]:
        first_pair, after = self.table.first_pair, signed(self.table.successor[outcome])
        if not usually(after < self.table.states()):
            return after, self.rewards[outcome], 0
        choices = self.width if self.width else signed(first_pair[after + 1] - first_pair[after])
        return after, self.rewards[outcome], choices


class TableBinding(Binding):
    def __init__(self, mdp: MDP) -> None:
        self.mdp, self.discount, self.players = mdp, float(mdp.gamma), Players.of(1)
        self.compiled = TableSimulator(mdp.table, mdp.outcome_reward, mdp.space.even_width)
        starts = mdp.live_starts[0]
        self.start = mdp.states[starts[mdp.start[starts].argmax()]]

    def enter(self, state: Label) -> int:
        return self.mdp.states.index(state)

    def label(self, state: int) -> Any:
        return self.mdp.states[state]

    def actions(self, state: int) -> Sequence[Label]:
        return self.mdp.space.actions_of(state)

    def all_actions(self) -> Sequence[Label]:
        return self.mdp.actions


@part
class GameSimulator(NamedTuple):
    rules: Any
    deterministic: bool = True

    keep, branches, branch = TableSimulator.keep, Sampled.branches, Sampled.branch  # type: ignore[misc]

    def step(self, state: int, choice: int, uniform: float) -> tuple[int, float, int]:
        return advance(self.rules, state, choice)


class GameBinding(Binding):
    def __init__(self, game: Simulator, board: Board) -> None:
        self._board, self.compiled = board, GameSimulator(board.rules)
        self._take_from(game)

    def enter(self, state: Label) -> int:
        return self._board.bits(state)

    def label(self, state: int) -> Label:
        return self._board.text(state)

    def actions(self, state: int) -> Sequence[Label]:
        return self._board.moves(state)

    def all_actions(self) -> Sequence[Label]:
        return self._board.actions("")
