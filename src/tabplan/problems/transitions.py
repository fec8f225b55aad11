"""Transition tables, and the columns that logs share with them."""

import dataclasses
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..core.errors import some_of
from ..core.files import protect
from ..core.labels import Labels
from ..core.mdp import MDP
from ..core.rows import from_rows, start_distribution
from ..core.types import Flags, Indices, Label
from .cells import Sheet
from .header import Header
from .sheet import read_sheet
from .spellings import match_columns, unify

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
    acted = len(states)
    next_state = sheet.labels("next_state", states, may_be_empty=terminated)
    columns_meet = bool((next_state.view(np.uint32) < acted).any())  # as unsigned, an empty cell is past them all
    np.copyto(next_state, state, where=next_state < 0)
    same = None if columns_meet else match_columns(list(states), acted)
    state_labels, moved = unify(list(states), same, sheet.source)
    if moved is not None:
        state, next_state = moved[state], moved[next_state]
    action_labels, moved = unify(list(actions), None, sheet.source)
    action = action if moved is None else moved[action]
    return Labels("state", state_labels), Labels("action", action_labels), state, action, next_state


def read_input(source: Any, header: Header, sheet: str | None) -> Sheet:
    """As `read_sheet`, for a file that no result may be written over."""
    found = read_sheet(source, header, sheet)
    if isinstance(source, str | os.PathLike):
        protect(source)
    return found


def read_table(source: Any, *, columns: Mapping[str, str] | None = None, sheet: str | None = None) -> MDP:
    """An MDP from one row per outcome. The start is the first row's state."""
    header = Header(COLUMNS | {"probability": ["probability", "prob", "p"]}, TERMINATED, columns)
    return _tabulate(read_input(source, header, sheet))


def _tabulate(sheet: Sheet) -> MDP:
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
