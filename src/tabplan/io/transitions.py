"""Transition tables, and the columns that logs share with them."""

import dataclasses
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..mdp.labels import Labels
from ..mdp.problem import MDP
from ..mdp.validation import from_rows, start_distribution
from ..runtime.errors import InputError, check_flag, counted, some_of
from ..runtime.types import Flags, Indices, Label
from .cells import Encoded, Layout, Sheet
from .endings import Endings
from .files import protect
from .header import FirstCells, Header, Names, Renamed, plain_name, spellings
from .parts import join_parts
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
    states_endings: bool  # the table has a column of them, or the user says that it has none
    minimize: bool
    notes: tuple[str, ...]


class Steps(NamedTuple):
    states: Labels
    actions: Labels
    state: Indices  # (rows,), as are the next two
    action: Indices
    next_state: Indices  # a row's own state, where there is none


def read_steps(sheet: Sheet, terminated: Flags, binned: Mapping[str, Encoded] = {}) -> Steps:
    """`binned` stands for some of the columns. In a table with no next states, an action may be empty, and is -1."""
    for column in sheet.parts.keys() & COLUMNS.keys():
        join_parts(sheet, column, binned)
    states: dict[Label, int] = {}
    actions: dict[Label, int] = {}
    state = next_state = sheet.labels("state", states)
    action, same = sheet.labels("action", actions, None if "next_state" in sheet else np.ones(len(sheet), bool)), None
    if "next_state" in sheet:
        acted = len(states)
        next_state = sheet.labels("next_state", states, may_be_empty=terminated)
        if next_state.view(np.uint32).min() >= acted:  # as unsigned, an empty cell is past them all
            same = match_columns(list(states), acted)
        if terminated.any():
            np.copyto(next_state, state, where=next_state < 0)
    state_labels, moved = unify(list(states), same, sheet.source)
    if moved is not None:
        state, next_state = moved[state], moved[next_state]
    action_labels, moved = unify(list(actions), None, sheet.source)
    action = action if moved is None else np.append(moved, np.int32(-1))[action]
    return Steps(Labels("state", state_labels), Labels("action", action_labels), state, action, next_state)


def next_state_names(state: str | Sequence[str] | None) -> list[str | Sequence[str]]:
    """The headers that the next state may go by, given the user's for the state."""
    names: list[str | Sequence[str]] = []
    for headers in [] if state is None else spellings("state", state):
        parts = headers if isinstance(headers, list | tuple) else [headers]
        names += [[form.format(part) for part in parts] for form in ("next {}", "{} next", "new {}", "{} after")]
    return [*COLUMNS["next_state"], *names]


def our_names(columns: Renamed | None) -> dict[str, Any]:
    """The user's `columns`, by our names as we spell them."""
    if not isinstance(columns, Mapping | None):
        raise InputError(f'columns must be a dict, such as {{"state": "from"}}, not {columns!r}.')
    return {str(column).lower().replace("-", "_"): header for column, header in (columns or {}).items()}


def read_rows(
    source: Any,
    required: Names,
    optional: Names,
    columns: Renamed | None,
    sheet_name: str | None,
    minimize: bool | None,
    has_terminal_states: bool = False,
    refine: Callable[[Layout, str, FirstCells], Layout] = lambda layout, source, first_cells: layout,
) -> Rows:
    """From a table that no result may be written over. A column of costs is read as "reward", with its own sign.

    The next state is required, unless it is among the `optional` columns.
    """
    renamed = our_names(columns)
    minimize = None if minimize is None else check_flag("minimize", minimize)
    if (cost := renamed.pop("cost", None)) is not None:
        if renamed.get("reward") is not None:
            raise InputError("columns names both a reward and a cost. Name one of them.")
        renamed["reward"] = cost
    endings = Endings(renamed, has_terminal_states)
    numbers = {"reward": _COST + _REWARD if minimize else _REWARD + _COST}
    names: Names = {**COLUMNS, "next_state": next_state_names(renamed.get("state")), **numbers, **required}
    optional = {**endings.columns, **{column: names.get(column, own) for column, own in optional.items()}}
    required = {column: own for column, own in names.items() if column not in optional}
    sheet = read_sheet(source, Header(required, optional, renamed, endings.matters, refine), sheet_name)
    if (parts := len(sheet.parts["state"])) != len(later := sheet.parts.get("next_state", range(parts))):
        raise InputError(
            f"{sheet.source}: the state has {counted(parts, 'column')}, but the next state has {len(later)}. "
            'Name as many for each, as in columns={"state": ["a", "b"], "next_state": ["next_a", "next_b"]}.'
        )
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
    return Rows(sheet, *endings.read(sheet), endings.are_stated(sheet), minimize, tuple(notes))


def read_table(
    source: Any,
    *,
    columns: Renamed | None = None,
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
    mdp = MDP(space=space, source=dynamics, start=start, name="the table", notes=rows.notes)
    ends = np.flatnonzero(space.action_counts == 0)
    if len(ends) == 0:
        return mdp
    # Those that a row enters without saying that the episode ends are the likeliest slips.
    ends = ends[np.argsort(~np.isin(ends, next_state[~terminated]), kind="stable")]
    listed = some_of(states.take(ends), 20)
    return dataclasses.replace(mdp, notes=(f"States with no rows of their own end the episode: {listed}.", *mdp.notes))
