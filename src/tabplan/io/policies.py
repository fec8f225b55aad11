"""Policies saved as tables."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..runtime.errors import InputError
from .files import spare
from .guards import unguard
from .header import Header, Names
from .parts import join_parts
from .sheet import read_sheet


def read_policy(path: str | Path, headers: Mapping[str, Sequence[str]] = {}) -> dict[Any, Any]:
    """A policy from a table with the columns state and action, such as one that `save` wrote.

    `headers` gives others that those two may have, with several for a label in parts.
    """
    names: Names = {column: [column, *filter(None, [headers.get(column)])] for column in ("state", "action")}
    sheet = read_sheet(path, Header(names, {}), guarded=True)
    if isinstance(path, str | os.PathLike):
        spare(path)
    columns = []
    for column in "state", "action":
        known: dict[Any, int] = {}
        join_parts(sheet, column, {})
        positions = sheet.labels(column, known)
        labels = [unguard(label) if isinstance(label, str) else label for label in known]
        columns.append([labels[position] for position in positions.tolist()])
    policy = dict(zip(*columns))
    for row, (state, action) in enumerate(zip(*columns)):
        if policy[state] != action:
            raise InputError(f"{sheet.where(row)}state {state!r} is given more than one action.")
    return policy
