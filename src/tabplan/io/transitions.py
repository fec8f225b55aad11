"""Transition tables, and the columns that logs share with them."""

import dataclasses
import os
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ..mdp.labels import Labels
from ..mdp.problem import MDP
from ..mdp.validation import from_rows, start_distribution
from ..runtime.errors import InputError, check_flag, some_of
from ..runtime.types import Flags, Indices, Label
from .cells import Sheet
from .endings import Endings
from .files import protect
from .header import Header, Names, plain_name
from .sheet import read_sheet
from .spellings import match_columns, unify

COLUMNS = {
    "state": ["state", "s", "observation", "obs", "states", "observations"],
    "action": ["action", "a", "actions", "act"],
    "next_state": ["next_state", "s'", "next_observation", "next_obs", "next_states", "next_observations", "new_obs"],
}
_REWARD, _COST = ["reward", "r", "rewards"], ["cost", "costs"]


class Rows(NamedTuple):
    """What tables and logs have in common."""

    sheet: Sheet
    terminated: Flags
    over: Flags  # the episode ended here, or was cut
    minimize: bool
    notes: tuple[str, ...]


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


def read_rows(
    source: Any,
    required: Names,
    optional: Names,
    columns: Mapping[str, str | None] | None,
    sheet_name: str | None,
    minimize: bool | None,
    has_terminal_states: bool = False,
) -> Rows:
    """From a table that no result may be written over. A column of costs is read as "reward", with its own sign."""
    if not isinstance(columns, Mapping | None):
        raise InputError(f'columns must be a dict, such as {{"state": "from"}}, not {columns!r}.')
    renamed = {str(column).lower().replace("-", "_"): header for column, header in (columns or {}).items()}
    minimize = None if minimize is None else check_flag("minimize", minimize)
    if (cost := renamed.pop("cost", None)) is not None:
        if renamed.get("reward") is not None:
            raise InputError("columns names both a reward and a cost. Name one of them.")
        renamed["reward"] = cost
    endings = Endings(renamed, has_terminal_states)
    numbers = {"reward": _COST + _REWARD if minimize else _REWARD + _COST}
    header = Header({**COLUMNS, **numbers, **required}, {**endings.columns, **optional}, renamed, endings.matters)
    sheet = read_sheet(source, header, sheet_name)
    if isinstance(source, str | os.PathLike):
        protect(source)

    title = sheet.titles["reward"]
    if minimize is None:
        minimize = cost is not None or plain_name(title) in _COST
    unread = [other for other in sheet.all_titles if plain_name(other) in _COST + _REWARD and other != title]
    notes = (
        [f"The column {title!r} is {'minimised' if minimize else 'maximised'}, and {unread[0]!r} is not read."]
        if unread
        else []
    )
    return Rows(sheet, *endings.read(sheet), minimize, tuple(notes))


def read_table(
    source: Any,
    *,
    columns: Mapping[str, str | None] | None = None,
    sheet: str | None = None,
    minimize: bool | None = None,
    rescale: bool = False,
) -> MDP:
    """An MDP from one row per outcome. The start is the first row's state."""
    rows = read_rows(source, {"probability": ["probability", "prob", "p"]}, {}, columns, sheet, minimize)
    return _tabulate(rows, check_flag("rescale", rescale)).with_minimize(rows.minimize)


def _tabulate(rows: Rows, rescale: bool) -> MDP:
    sheet, terminated = rows.sheet, rows.terminated
    states, actions, state, action, next_state = read_steps(sheet, terminated)
    probability, reward = sheet.numbers("probability"), sheet.numbers("reward")
    space, dynamics = from_rows(
        states, actions, state, action, probability, next_state, reward, terminated, sheet.where, rescale
    )
    start = start_distribution(space.states, None)
    mdp = MDP(space=space, dynamics=dynamics, start=start, name="the table", notes=rows.notes)
    ends = np.flatnonzero(space.action_counts == 0)
    if len(ends) == 0:
        return mdp
    # Those that a row enters without saying that the episode ends are the likeliest slips.
    ends = ends[np.argsort(~np.isin(ends, next_state[~terminated]), kind="stable")]
    listed = some_of(states.take(ends), 20)
    return dataclasses.replace(mdp, notes=(f"States with no rows of their own end the episode: {listed}.", *mdp.notes))
