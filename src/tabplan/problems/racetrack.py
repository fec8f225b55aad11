"""The racetrack of Example 8.6, and ZMDP's file format for it.

A state is (row, column, speed down, speed right), and an action is an acceleration (down, right).
"""

import dataclasses
import functools
import itertools
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..io.text import check_cells
from ..mdp.grid import Grid
from ..mdp.problem import MDP
from ..runtime.errors import InputError, check_number

_ACCELERATIONS = list(itertools.product((-1, 0, 1), repeat=2))
_GUSTS = [gust for gust in _ACCELERATIONS if gust != (0, 0)]

_TRACK = """---
@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@
@@@@@@@@@@@                      f
@@@@@@@                          f
@@@@@                            f
@@@@                             f
@@@                              f
@@@            @@@@@@@@@@@@@@@@@@@
@@           @@@@@@@@@@@@@@@@@@@@@
@@          @@@@@@@@@@@@@@@@@@@@@@
@@         @@@@@@@@@@@@@@@@@@@@@@@
@@         @@@@@@@@@@@@@@@@@@@@@@@
@@         @@@@@@@@@@@@@@@@@@@@@@@
@@         @@@@@@@@@@@@@@@@@@@@@@@
@@@        @@@@@@@@@@@@@@@@@@@@@@@
@@@        @@@@@@@@@@@@@@@@@@@@@@@
@@@        @@@@@@@@@@@@@@@@@@@@@@@
@@@@       @@@@@@@@@@@@@@@@@@@@@@@
@@@@       @@@@@@@@@@@@@@@@@@@@@@@
@@@@@ssssss@@@@@@@@@@@@@@@@@@@@@@@
"""


def racetrack(slip: float = 0.1) -> MDP:
    """A right turn, to be driven in as few moves as possible (Example 8.6)."""
    return parse(_TRACK, "racetrack", slip=slip)


def parse(text: str, source: str, *, slip: float | None = None) -> MDP:
    """`key value` lines, `---`, and a grid: `s` start, `f` finish, space road, anything else wall."""
    check_cells(text, source)
    lines = text.lower().splitlines()
    divider = next((index for index, line in enumerate(lines) if line.strip().startswith("---")), None)
    if divider is None:
        raise InputError(f"{source}: a racetrack needs a line '---' above its grid.")
    settings = _settings(lines[:divider], source)
    slip = check_number(f"{source}: the slip", settings["errorprobability"] if slip is None else slip, 0, 1)
    rows = _rows(lines[divider + 1 :], divider + 2, source)
    track = {(row, column): cell for row, line in enumerate(rows) for column, cell in enumerate(line) if cell in " sf"}
    for mark, role in ("s", "start"), ("f", "finish"):
        if mark not in track.values():
            raise InputError(f"{source} has no {role}. Mark one with {mark}.")
    starts = [(*cell, 0, 0) for cell, mark in track.items() if mark == "s"]

    @functools.cache
    def drive(row: int, column: int, down: int, right: int) -> list[tuple[Any, bool]]:
        for rows_on, columns_on in _path(down, right):
            cell = row + rows_on, column + columns_on
            if cell not in track:
                return [(start, False) for start in starts]
            if track[cell] == "f":
                return [((*cell, 0, 0), True)]
        return [((row + down, column + right, down, right), False)]

    def outcomes(state: Any, push: Any) -> Iterator[tuple[float, Any, float, bool]]:
        row, column, down, right = state
        slips = [(push[0] + gust[0], push[1] + gust[1]) for gust in _GUSTS] if settings["useerroriswind"] else [(0, 0)]
        for index, actual in enumerate([push, *slips]):
            chance = slip / len(slips) if index else 1 - slip
            ends = drive(row, column, down + actual[0], right + actual[1])
            for next_state, finished in ends:
                yield chance / len(ends), next_state, -1.0, finished

    mdp = MDP.from_function(dict.fromkeys(starts, 1 / len(starts)), _ACCELERATIONS, outcomes, settings["discount"])
    marks = np.full((len(rows), max(map(len, rows))), "@")
    marks[tuple(np.transpose(list(track)))] = list(track.values())
    cells = np.array([row * marks.shape[1] + column for row, column, _, _ in mdp.states])
    return dataclasses.replace(mdp, grid=Grid(marks == "@", marks == "f", cells))


def _rows(lines: list[str], first_number: int, source: str) -> list[str]:
    """Spaces at the end of a row, and rows of nothing else, are road where all rows are as long as each other."""
    rows = []
    for number, line in enumerate(lines, first_number):
        is_comment = line.lstrip().startswith("#") and len(set(filter(str.isalpha, line)) - {"s", "f"}) > 1
        if line and not is_comment:
            if odd := re.search(r"[^\S ]", line.rstrip()):
                raise InputError(
                    f"{source}, line {number}, column {odd.end()}: {odd[0]!r} looks like road. Use spaces."
                )
            rows.append(line)
    drawn = [index for index, row in enumerate(rows) if row.strip()]
    rows = rows[drawn[0] : drawn[-1] + 1] if drawn else []
    return rows if len(set(map(len, rows))) == 1 else [row.rstrip() for row in rows if row.strip()]


def _settings(lines: list[str], source: str) -> dict[str, float]:
    # The two cost keys cap ZMDP's own bounds, and are no part of the model.
    settings = {"discount": 1.0, "errorprobability": 0.1, "useerroriswind": 0.0, "usemaxcost": 0.0, "maxcost": 0.0}
    for number, line in enumerate(lines, 1):
        if words := line.partition("#")[0].split():
            if len(words) != 2 or words[0] not in settings or not re.fullmatch(r"\d*\.?\d+(e[-+]?\d+)?", words[1]):
                raise InputError(
                    f"{source}, line {number}: {line.strip()!r} is not a setting. Write one of discount, "
                    "errorProbability, useErrorIsWind, useMaxCost or maxCost, and then a number."
                )
            settings[words[0]] = float(words[1])
    return settings


@functools.cache
def _path(down: int, right: int) -> list[tuple[int, int]]:
    """In order, the cells whose interior the segment from the centre of (0, 0) to that of (down, right) enters."""
    rows = columns = 0
    cells = []
    while (rows, columns) != (abs(down), abs(right)):
        # Which grid line comes next, in whole numbers. Through a corner, both do.
        lead = (2 * rows + 1) * abs(right) - (2 * columns + 1) * abs(down)
        rows, columns = rows + (lead <= 0), columns + (lead >= 0)
        cells.append((rows if down > 0 else -rows, columns if right > 0 else -columns))
    return cells
