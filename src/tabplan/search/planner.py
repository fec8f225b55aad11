"""What the planners have in common: their settings, and what they return."""

import dataclasses
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

from ..runtime.errors import check_count
from ..runtime.kernels import Kernel
from ..runtime.settings import Frozen
from ..runtime.types import NONE, Floats, Indices, Label
from ..simulators.contract import Binding
from .guidance import Search


class Branch(NamedTuple):
    """A piece of a search tree: an action with the states that followed it, or a state with its actions."""

    label: Label
    visits: int
    value: float
    branches: list["Branch"]


@dataclass(frozen=True, eq=False, kw_only=True)
class SearchResult:
    """What one search found, by the user's labels."""

    state: Any
    action: Any
    values: dict[Any, float]
    visits: dict[Any, int]
    simulations: int
    seconds: float
    standard_errors: dict[Any, float] | None = None  # the rollout planner's
    depth: int | None = None  # the deepest heuristic search that was completed, or a horizon that the deadline cut
    untried: list[Any] = dataclasses.field(default_factory=list)  # the actions that there was no time to try
    proven: str | None = None  # "win", "loss" or "draw", where MCTS has proved that of a game
    proofs: dict[Any, str] = dataclasses.field(default_factory=dict, repr=False)  # the same, for each action
    minimize: bool = dataclasses.field(default=False, repr=False)  # whether values are costs
    tree: Branch = dataclasses.field(repr=False)  # the most visited part


class RootStatistics(NamedTuple):
    """By the root's actions."""

    choice: int
    values: Floats
    visits: Indices
    simulations: int
    standard_errors: Floats | None = None
    depth: int | None = None
    proofs: list[str | None] | None = None
    proven: str | None = None


class Root(NamedTuple):
    state: int
    player: int  # or NONE where either of two may be taken for the mover
    actions: int  # how many it has, open or not
    open_choices: Indices
    offset: int  # a random number of 53 bits


class Advice(NamedTuple):
    """What a planner is told beyond the simulator, as the user gave it."""

    policy: Any = None
    leaf: Any = None
    prior: Any = None


def simulation_work(search: Search, work: Any, done: int, until: int) -> float:
    return 100.0 * (until - done)


class Searcher(ABC):
    """A planner's working memory, which lasts from one decision to the next.

    `kernel(search, work, done, until)` goes on from `done` simulations to `until`, and returns how many are done
    then. It stops short when time is up, or when nothing is left to search. How a search is cut up changes no result.
    """

    kernel: ClassVar[Kernel[..., int]]

    @abstractmethod
    def begin(self, root: Root, simulations: int, seconds: float) -> Any:
        """The `work` of a search."""

    @abstractmethod
    def statistics(self, searches: Sequence[tuple[Self, Any, int]], open_choices: Indices) -> RootStatistics:
        """From each thread's searcher, work and number of simulations. This one is the first."""

    def carry_over(self, state: int, player: int) -> int:
        """Keep what is of use for a search from `state`, and give its number. NONE says that nothing was kept."""
        return NONE

    def forget(self) -> None:  # noqa: B027
        """Keep nothing."""

    def compile(self, work: Any) -> None:  # noqa: B027
        """Get the machine code of any other kernels that it has."""

    def below(self, choices: list[int]) -> list[list[Branch]]:
        """What follows each of these actions of the root."""
        return [[] for _ in choices]


@dataclass(frozen=True, kw_only=True, repr=False)
class Planner(Frozen):
    """`horizon` is how many rewards count: by default, until the discount has fallen to 1%, and at most 1,000."""

    horizon: int | None = None
    simulations: int | None = None  # for each decision, unless the call says otherwise
    max_nodes: int = 1_000_000

    def __post_init__(self) -> None:
        if self.horizon is not None:
            check_count("horizon", self.horizon, 1)
        if self.simulations is not None:
            check_count("simulations", self.simulations, 1)
        check_count("max_nodes", self.max_nodes, 2, 200_000_000)

    def steps(self, discount: float) -> int:
        if self.horizon is not None:
            return int(self.horizon)
        return math.ceil(math.log(0.01) / math.log(min(max(discount, 0.001), 0.01**0.001)) - 1e-9)

    def default_simulations(self) -> int:
        return 10_000

    def advice(self) -> Advice:
        return Advice()

    def thread_count(self) -> int:
        return 1

    def searcher(self, binding: Binding) -> Searcher:
        raise NotImplementedError
