"""A table in the form of Gymnasium's `P`: for each state and action, a list of (probability, next, reward, ended)."""

import contextlib
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ..mdp.labels import Labels, labelled
from ..mdp.limits import check_ending
from ..mdp.problem import MDP
from ..mdp.validation import from_rows, start_distribution
from ..runtime.errors import InputError
from ..runtime.types import python_scalar


def read_outcome_dict(
    table: Any, name: str, states: Labels | None = None, actions: Labels | None = None, rescale: bool = False
) -> MDP:
    """Its start is the first state. Labels that are not given are those that it has."""
    rows, place = [], "its states"
    try:
        by_state = dict(_entries(table))
        for state, by_action in by_state.items():
            place = f"state {state!r}"
            for action, outcomes in _entries(by_action):
                place = f"action {action!r} in state {state!r}"
                if not len(outcomes):
                    raise ValueError("it has no outcome")
                for outcome in outcomes:
                    probability, after, reward, ended = (*outcome, False) if len(outcome) == 3 else outcome
                    check_ending(reward, ended)
                    if not (ended or after in by_state):
                        raise ValueError(f"it leads to {after!r}, which the table lacks, and does not end the episode")
                    after = after if after in by_state else state
                    rows.append((state, action, after, float(probability), float(reward), bool(ended)))
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{name} cannot be read at {place}: {error}. P[state][action] is a list of "
            "(probability, next_state, reward, terminated)."
        ) from None
    if not rows:
        raise InputError(f"{name} has no outcome in it.")
    state, action, after, probability, reward, ended = zip(*rows)
    states = states or labelled("state", map(python_scalar, by_state))
    actions = actions or labelled("action", map(python_scalar, dict.fromkeys(action)))
    columns = states.indices(state), actions.indices(action), np.array(probability), states.indices(after)
    space, dynamics = from_rows(
        states, actions, *columns, np.array(reward), np.array(ended), lambda rows: f"{name}: ", rescale
    )
    return MDP(space=space, source=dynamics, start=start_distribution(states, None), name=name)


def is_outcome_dict(table: Any) -> bool:
    """Arrays of probabilities are also called P."""
    with contextlib.suppress(TypeError, StopIteration):
        for _ in range(3):  # the states, one's actions, and one's outcomes
            table = next(inner for _, inner in _entries(table) if len(inner))
        return isinstance(table, tuple | list)
    return False


def _entries(level: Any) -> Iterable[tuple[Any, Any]]:
    if not isinstance(level, Mapping | list | tuple):
        raise TypeError(f"{level!r:.60} is not a dict or a list")
    return level.items() if isinstance(level, Mapping) else enumerate(level)
