"""A run's every real transition and planning update, as users get them."""

from typing import NamedTuple

import numpy as np

from ..mdp.costs import oriented
from ..mdp.problem import Problem
from ..runtime.types import NONE, Records
from .trackers import ENDED


class Record(NamedTuple):
    """Two arrays of records, in the order of events. States and actions are positions in the problem's lists.

    Both have `step`, `pair`, `state`, `action`, `reward`, `next_state`, `terminated`, `old_value`, `target`,
    `step_size`, `new_value` and `table`. Transitions also have `truncated`. What an update did not use is NaN, or -1.
    """

    transitions: Records
    updates: Records

    @classmethod
    def of(cls, problem: Problem, chunks: list[Records]) -> "Record":
        """From the events of `Runner.recording`."""
        return cls(_gathered(problem, chunks, True), _gathered(problem, chunks, False))


def _gathered(problem: Problem, chunks: list[Records], is_real: bool) -> Records:
    """A chunk at a time, so that the work stays in the processor's cache."""
    rows = [np.flatnonzero(chunk["is_real"] == is_real) for chunk in chunks]
    dtype = as_records(_in_users_terms(problem, chunks[0][:0], is_real)).dtype
    gathered, done = np.empty(sum(map(len, rows)), dtype), 0
    for chunk, wanted in zip(chunks, rows):
        for name, column in _in_users_terms(problem, chunk.take(wanted), is_real).items():
            gathered[name][done : done + len(wanted)] = column
        done += len(wanted)
    return gathered


def _in_users_terms(problem: Problem, events: Records, is_real: bool) -> dict[str, Records]:
    space, ends = problem.space, events["successor"] == ENDED
    return {
        "step": events["step"],
        "pair": events["pair"].astype(np.int32),
        "state": space.pair_state[events["pair"]].astype(np.int32),
        "action": space.pair_action[events["pair"]].astype(np.int32),
        "reward": oriented(problem, events["reward"]),
        "next_state": np.where(ends, NONE, events["successor"]).astype(np.int32),
        "terminated": ends,
        **({"truncated": events["is_cut"] > 0} if is_real else {}),
        **{name: oriented(problem, events[name]) for name in ("old_value", "target")},
        "step_size": events["step_size"],
        "new_value": oriented(problem, events["new_value"]),
        "table": events["table"].astype(np.int8),
    }


def as_records(columns: dict[str, Records]) -> Records:
    dtype = [(name, column.dtype) for name, column in columns.items()]
    return np.asarray(np.rec.fromarrays(list(columns.values()), dtype=dtype)).view(dtype)
