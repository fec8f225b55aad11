"""Transition tables, and policies saved as tables."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np

from ..core.errors import InputError, some_of
from ..core.labels import Labels
from ..core.mdp import MDP
from ..core.rows import from_rows, start_distribution
from ..core.types import Flags, Indices, Label
from .cells import Sheet
from .sheet import read_sheet

COLUMNS = {
    "state": ["state", "s", "observation", "obs"],
    "action": ["action", "a"],
    "next_state": ["next_state", "s'", "next_observation", "next_obs"],
    "reward": ["reward", "r"],
}
TERMINATED = {"terminated": ["terminated", "terminal", "is_terminal", "is_terminated", "done", "is_done", "ended"]}


def read_steps(sheet: Sheet, terminated: Flags) -> tuple[Labels, Labels, Indices, Indices, Indices]:
    """The labels of states and actions, and each row's state, action and next state."""
    states: dict[Label, int] = {}
    actions: dict[Label, int] = {}
    state, action = sheet.labels("state", states), sheet.labels("action", actions)
    next_state = sheet.labels("next_state", states, may_be_empty=terminated)
    np.copyto(next_state, state, where=next_state < 0)
    return Labels("state", list(states)), Labels("action", list(actions)), state, action, next_state


def read_table(source: Any) -> MDP:
    """An MDP from one row per outcome. The start is the first row's state."""
    sheet = read_sheet(source, COLUMNS | {"probability": ["probability", "prob", "p"]}, TERMINATED)
    terminated = sheet.flags("terminated")
    states, actions, state, action, next_state = read_steps(sheet, terminated)
    probability, reward = sheet.numbers("probability"), sheet.numbers("reward")
    space, dynamics = from_rows(
        states, actions, state, action, probability, next_state, reward, terminated, sheet.where
    )
    mdp = MDP(space=space, dynamics=dynamics, start=start_distribution(space.states, None), name="the table")
    ends = np.flatnonzero(space.action_counts == 0)
    if len(ends) == 0:
        return mdp
    # Those that a row enters without saying that the episode ends are the likeliest slips.
    ends = ends[np.argsort(~np.isin(ends, next_state[~terminated]), kind="stable")]
    listed = some_of(states.take(ends), 20)
    return dataclasses.replace(mdp, notes=(f"States with no rows of their own end the episode: {listed}.",))


def read_policy(path: str | Path) -> dict[Any, Any]:
    """A policy from a table with the columns state and action, such as one that `save` wrote."""
    sheet = read_sheet(path, {"state": ["state"], "action": ["action"]}, {})
    guarded = Path(path).suffix.lower() != ".parquet"
    columns = []
    for column in "state", "action":
        known: dict[Any, int] = {}
        positions = sheet.labels(column, known)
        # A leading apostrophe is what keeps a label from running as a formula in a spreadsheet.
        labels = [label.removeprefix("'") if guarded else label for label in known]
        columns.append([labels[position] for position in positions.tolist()])
    policy = dict(zip(*columns))
    for row, (state, action) in enumerate(zip(*columns)):
        if policy[state] != action:
            raise InputError(f"{sheet.where(row)}state {state!r} is given more than one action.")
    return policy
