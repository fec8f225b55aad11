"""Policies and values saved as tables."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..runtime.errors import InputError
from .cells import Sheet
from .files import spare
from .guards import unguard
from .header import Header, Names
from .parts import join_parts
from .sheet import read_sheet


def read_policy(path: str | Path, headers: Mapping[str, Sequence[str]] = {}) -> dict[Any, Any]:
    """A policy from a table with the columns state and action, such as one that `save` wrote.

    `headers` gives others that those two may have, with several for a label in parts.
    """
    return read_by_state(path, "action", headers)


def read_by_state(path: str | Path, column: str, headers: Mapping[str, Sequence[str]]) -> dict[Any, Any]:
    """Each state's cell in another column."""
    names: Names = {name: [name, *filter(None, [headers.get(name)])] for name in ("state", column)}
    sheet = read_sheet(path, Header(names, {}), guarded=True)
    if isinstance(path, str | os.PathLike):
        spare(path)
    states, cells = (
        _labels(sheet, "state"),
        sheet.numbers(column).tolist() if column == "value" else _labels(sheet, column),
    )
    found = dict(zip(states, cells))
    for row, (state, cell) in enumerate(zip(states, cells)):
        if found[state] != cell:
            raise InputError(f"{sheet.where(row)}state {state!r} is given more than one {column}.")
    return found


def _labels(sheet: Sheet, column: str) -> list[Any]:
    known: dict[Any, int] = {}
    join_parts(sheet, column, {})
    positions = sheet.labels(column, known)
    labels = list(map(_unguarded, known))
    return [labels[position] for position in positions.tolist()]


def _unguarded(label: Any) -> Any:
    if type(label) is tuple:
        return tuple(map(_unguarded, label))
    return unguard(label) if isinstance(label, str) else label
