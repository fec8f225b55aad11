"""What an agent has learned, as named arrays that do not depend on how its parts hold it.

Saving an agent and making room in it for more states both go this way. States and pairs are positions in the
problem's lists, and the end of an episode is the state -1.
"""

import math
from typing import Any, Protocol, Self, TypeAlias, runtime_checkable

import numpy as np

from ..mdp.space import Space
from ..runtime.errors import InputError
from ..runtime.heap import Heap
from ..runtime.marks import is_ours
from ..runtime.trees import fields, rebuilt
from ..runtime.types import INDEX, NONE, Floats, Indices, Records

Contents: TypeAlias = dict[str, Any]


class Source:
    """Contents that are being taken in. Compiled code trusts its indices, so everything is checked on the way."""

    def __init__(self, contents: Contents, space: Space, prefix: str = "") -> None:
        self._contents, self.space, self._prefix = contents, space, prefix

    def within(self, name: str) -> "Source":
        return Source(self._contents, self.space, f"{self._prefix}{name}.")

    def require(self, name: str, holds: Any) -> None:
        if not np.all(holds):
            raise ValueError(f"{self._prefix}{name} is out of range")

    def array(self, name: str) -> Records:
        return np.asarray(self._contents[self._prefix + name])

    def number(self, name: str, low: float = -math.inf, high: float = math.inf) -> Any:
        self.require(name, low <= (number := self.array(name).item()) <= high)
        return number

    def column(self, name: str, length: int | None = None, low: float = -math.inf, high: float = math.inf) -> Records:
        column = self.array(name)
        self.require(name, column.ndim == 1 and length in (None, len(column)))
        self.require(name, not ((column < low) | (column > high)).any())
        return column

    def indices(
        self, name: str, count: int, length: int | None = None, low: int = 0, distinct: bool = False
    ) -> Indices:
        """Positions below `count`."""
        column = self.column(name, length, low, count - 1).astype(np.int64, casting="same_kind")
        self.require(name, not distinct or np.bincount(column).max(initial=0) <= 1)
        return column

    def fill(self, name: str, fresh: Records, low: float = -math.inf) -> None:
        """Into an array by state or by pair. Any that were added since keep their fresh entries."""
        self.require(name, len(column := self.column(name, low=low)) <= len(fresh))
        np.copyto(old := fresh[: len(column)], column, where=old != column)  # what is never written takes no memory


@runtime_checkable
class Storable(Protocol):
    """A built-in part that learns, or that keeps its place in some work."""

    def contents(self, agent: Any) -> Contents: ...

    def restored(self, source: Source) -> Self:
        """This part, which is fresh, with those contents in it."""


def contents_of(part: Any, agent: Any, path: str) -> Contents:
    """A user's part is taken field by field. A built-in one that is not `Storable` holds only its settings."""
    if not isinstance(part, tuple):
        return {path: part}
    if isinstance(part, Heap):
        inner: Contents = dict(zip(("items", "priorities"), part.queued()))
    elif is_ours(type(part)):
        inner = part.contents(agent) if isinstance(part, Storable) else {}
    else:
        inner = fields(part)
    return {
        key: value for name, item in inner.items() for key, value in contents_of(item, agent, f"{path}.{name}").items()
    }


def restored(fresh: Any, source: Source, name: str) -> Any:
    if isinstance(fresh, np.ndarray):
        saved = source.array(name)
        was, is_now = (f"{array.dtype} of shape {array.shape}" for array in (saved, fresh))
        if was != is_now:
            raise InputError(f"the field {name!r} of a part of your own was {was}, and is now {is_now}.")
        return saved.copy()
    if not isinstance(fresh, tuple):
        return type(fresh)(source.array(name).item())
    source = source.within(name)
    if isinstance(fresh, Heap):
        items = source.indices("items", len(fresh.places), distinct=True)
        fresh.requeue(items, source.column("priorities", len(items), low=0))
        return fresh
    if is_ours(type(fresh)):
        return fresh.restored(source) if isinstance(fresh, Storable) else fresh
    return rebuilt(fresh, [restored(item, source, field) for field, item in fields(fresh).items()])


def stored_states(successors: Indices, agent: Any) -> Indices:
    return np.where(successors == agent.end, NONE, successors.astype(np.int32))


def read_successors(source: Source, count: int) -> Indices:
    """The way back from `stored_states`."""
    states = source.indices("next_state", end := len(source.space.states), count, low=NONE)
    return np.where(states == NONE, end, states)


def outcome_columns(rows: Any, agent: Any) -> Contents:
    """What every built-in model has of each outcome."""
    return {"pair": rows.pair.astype(INDEX), "next_state": stored_states(rows.successor, agent), "reward": rows.reward}


def read_outcomes(source: Source) -> tuple[Indices, Indices, Floats]:
    """The pair, the successor and the reward of each."""
    pairs = source.indices("pair", source.space.pairs)
    source.require("pair", np.diff(pairs) >= 0)
    return pairs, read_successors(source, len(pairs)), source.column("reward", len(pairs)).astype(float)
