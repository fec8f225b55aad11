"""A run's every real transition and planning update, as users get them."""

from typing import NamedTuple

import numpy as np

from ..mdp.costs import oriented
from ..mdp.problem import Problem
from ..runtime.types import NONE, Records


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
        by_kind = (np.concatenate([chunk[chunk["is_real"] == kind] for chunk in chunks]) for kind in (1, 0))
        return cls(*(_in_users_terms(problem, events, is_real) for events, is_real in zip(by_kind, (True, False))))


def _in_users_terms(problem: Problem, events: Records, is_real: bool) -> Records:
    space, ends = problem.space, events["successor"] == len(problem.states)
    columns = {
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
    return as_records(columns)


def as_records(columns: dict[str, Records]) -> Records:
    dtype = [(name, column.dtype) for name, column in columns.items()]
    return np.asarray(np.rec.fromarrays(list(columns.values()), dtype=dtype)).view(dtype)
