"""The one contract that every planner searches through, and the two simulators that need no more than it.

A compiled simulator is a part whose states are integers, and whose actions count from 0 in each state:

- `step(state, choice, uniform)` gives the next state, the reward, and its number of actions: 0 if the episode ends.
  `uniform` is a random number in [0, 1). A table draws by it, which lets a search spread its draws evenly.
  The next state is good only until the next step, unless it is kept.
- `keep(state, add)` gives the one lasting number of a state. It is NONE for a new one, without `add` or room.
- `branches(state, choice, samples)` and `branch(state, choice, index, uniform)` list the outcomes of an action, each
  as a weight and a step. A simulator that cannot list them takes samples.
- `reseed(rng)` makes its own draws depend on `rng` alone.

A `Binding` is the Python side: it turns the user's labels into those numbers and back.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

from ..mdp.backup import first_past
from ..mdp.problem import MDP
from ..mdp.simulator import Simulator
from ..mdp.table import Table
from ..problems.games import Board, advance
from ..runtime.marks import part
from ..runtime.primitives import signed, unsigned, usually
from ..runtime.rng import Rng
from ..runtime.types import Floats, Label


class Binding(ABC):
    """`compiled` meets the contract. With two players the discount is negative: what comes next is the other's."""

    compiled: Any
    discount: float
    start: Label = None
    steps_between_clock_checks = 2**20
    has_compiled_step = False

    @abstractmethod
    def enter(self, state: Label) -> int:
        """The lasting number of a state of the user's."""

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

    def forget(self) -> None:  # noqa: B027
        """Let go of every state that was kept."""


class Sampled:
    """The methods of a simulator that cannot list its outcomes. A NamedTuple cannot inherit, so it copies these."""

    deterministic: bool
    step: Any

    def branches(self, state: int, choice: int, samples: int) -> int:
        return 1 if self.deterministic else samples

    def branch(self, state: int, choice: int, index: int, uniform: float) -> tuple[float, int, float, int]:
        after, reward, choices = self.step(state, choice, uniform)
        return 1.0, after, reward, choices


class Numbered:
    """The methods of a simulator whose states are their own numbers, and that draws only by `uniform`."""

    def keep(self, state: int, add: bool) -> int:
        return state

    def reseed(self, rng: Rng) -> None:
        pass


@part
class TableSimulator(NamedTuple):
    table: Table
    rewards: Floats  # (outcomes,)
    width: int  # the `even_width` of its space. Knowing it takes two look-ups out of every step of a rollout

    keep, reseed = Numbered.keep, Numbered.reseed  # type: ignore[misc]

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
        self.mdp, self.discount = mdp, mdp.gamma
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

    keep, reseed, branches, branch = Numbered.keep, Numbered.reseed, Sampled.branches, Sampled.branch  # type: ignore[misc]

    def step(self, state: int, choice: int, uniform: float) -> tuple[int, float, int]:
        return advance(self.rules, state, choice)


class GameBinding(Binding):
    def __init__(self, game: Simulator, board: Board) -> None:
        self._board, self.compiled = board, GameSimulator(board.rules)
        self.discount, self.start = game.discount, game.start

    def enter(self, state: Label) -> int:
        return self._board.bits(state)

    def label(self, state: int) -> Label:
        return self._board.text(state)

    def actions(self, state: int) -> Sequence[Label]:
        return self._board.moves(state)

    def all_actions(self) -> Sequence[Label]:
        return self._board.actions("")
