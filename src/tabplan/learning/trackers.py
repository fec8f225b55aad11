"""What is kept of updates. Each choice is a class of its own, so that keeping nothing costs nothing."""

from typing import Any, NamedTuple, TypeAlias, cast

import numpy as np

from ..runtime.marks import part
from ..runtime.types import NONE, Indices, Records

EVENT = np.dtype(
    [(name, np.int64) for name in ("step", "pair", "successor", "is_real", "is_cut", "table")]
    + [(name, float) for name in ("reward", "old_value", "target", "step_size", "new_value")]
)
"""A real transition or a planning update. `table` is 1 for an agent's second table of values."""
ENDED = -2
"""As an event's successor: the end of the episode, whose own number changes as states are found."""


@part
class NoTracker(NamedTuple):
    def begin(self, agent: Any, pair: int) -> None:
        """A pair is about to be updated."""

    def sampled(self, successor: int, reward: float) -> None:
        """The outcome that the update learns from."""

    def aimed(self, table: int, old: float, target: float, step_size: float) -> None:
        """The move that the update rule makes."""

    def stepped(self, agent: Any, pair: int, is_cut: bool) -> None:
        """A real transition has been learned from."""

    def updated(self, agent: Any, pair: int) -> None:
        """A planning update has been made."""


@part
class UpdateCounter(NamedTuple):
    counts: Indices  # (pairs,)

    begin, sampled = NoTracker.begin, NoTracker.sampled  # type: ignore[misc]
    aimed, stepped = NoTracker.aimed, NoTracker.stepped  # type: ignore[misc]

    def updated(self, agent: Any, pair: int) -> None:
        self.counts[pair] += 1


@part
class Recorder(NamedTuple):
    """Fills in a row for each event. Whoever calls the loop empties the rows before they run out."""

    inner: NoTracker | UpdateCounter
    rows: Records  # EVENT
    filled: Indices  # (1,)

    def begin(self, agent: Any, pair: int) -> None:
        row = self.rows[self.filled[0]]
        row["step"], row["pair"], row["is_real"], row["is_cut"] = agent.seen.steps(), pair, 0, 0
        self.sampled(NONE, np.nan)
        self.aimed(0, agent.values.q[pair], np.nan, np.nan)

    def sampled(self, successor: int, reward: float) -> None:
        row = self.rows[self.filled[0]]
        row["successor"], row["reward"] = successor, reward

    def aimed(self, table: int, old: float, target: float, step_size: float) -> None:
        row = self.rows[self.filled[0]]
        row["table"], row["old_value"], row["target"], row["step_size"] = table, old, target, step_size
        row["new_value"] = target if step_size == 1 else old + step_size * (target - old)

    def stepped(self, agent: Any, pair: int, is_cut: bool) -> None:
        row = self.rows[self.filled[0]]
        row["is_real"], row["is_cut"] = 1, is_cut and row["successor"] != agent.end
        self._finish(agent, pair)

    def updated(self, agent: Any, pair: int) -> None:
        self.inner.updated(agent, pair)
        self._finish(agent, pair)

    def _finish(self, agent: Any, pair: int) -> None:
        row = self.rows[self.filled[0]]
        if row["table"] == 0 and row["target"] != row["target"]:  # the rule told us nothing
            row["new_value"] = agent.values.q[pair]
        if row["successor"] == agent.end:
            row["successor"] = ENDED
        self.filled[0] += 1

    def taken(self) -> Records:
        """The rows since this was last asked. It is for Python."""
        rows, self.filled[0] = self.rows[: self.filled[0]], 0
        return rows.view(np.uint8).copy().view(EVENT)  # records are copied far faster as bytes


Tracker: TypeAlias = NoTracker | UpdateCounter | Recorder


def update_counts(tracker: Tracker) -> Indices:
    """By pair, or empty where they are not kept."""
    inner = tracker.inner if isinstance(tracker, Recorder) else tracker
    return inner.counts if isinstance(inner, UpdateCounter) else np.zeros(0, np.int64)


def with_room(tracker: Tracker, pairs: int) -> Tracker:
    if isinstance(tracker, Recorder):
        return tracker._replace(inner=cast(Any, with_room(tracker.inner, pairs)))
    if isinstance(tracker, UpdateCounter):
        return UpdateCounter(np.pad(tracker.counts, (0, pairs - len(tracker.counts))))
    return tracker
