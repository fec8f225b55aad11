"""What is recorded of planning updates. Each is a class of its own, so that recording nothing costs nothing."""

from typing import NamedTuple, TypeAlias

from ..runtime.marks import part
from ..runtime.types import Indices


@part
class NoTracker(NamedTuple):
    counts: Indices  # empty

    def updated(self, pair: int) -> None:
        pass


@part
class UpdateCounter(NamedTuple):
    counts: Indices  # (pairs,)

    def updated(self, pair: int) -> None:
        self.counts[pair] += 1


Tracker: TypeAlias = NoTracker | UpdateCounter
