"""Where a problem's states lie on a map, for pictures and for naming cells."""

import functools
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from .errors import InputError
from .labels import Labels
from .types import NONE, Flags, Indices, Label


class Cell(NamedTuple):
    """A maze's state, counted from the top left. It equals the plain tuple `(row, column)`."""

    row: int
    column: int

    def __str__(self) -> str:
        return f"r{self.row}c{self.column}"


class Point(NamedTuple):
    """A state of a Moving AI map, whose x is the column. It equals the plain tuple `(x, y)`."""

    x: int
    y: int

    def __str__(self) -> str:
        return f"{self.x},{self.y}"


@dataclass(frozen=True, eq=False)
class Grid:
    """A map. Several states may share a cell, as a car's speeds do."""

    walls: Flags  # (rows, columns)
    goals: Flags  # (rows, columns)
    cells: Indices  # (states,) the flat index of each state's cell
    moves: Mapping[Label, tuple[int, int]] = field(default_factory=dict)  # action: rows down, columns right
    hazards: Flags | None = None  # (rows, columns) holes and cliffs
    axes: tuple[str, str] | None = None  # what rows and columns count, where that is not space

    @functools.cached_property
    def state_at(self) -> Indices:
        """(rows, columns): the first state in each cell, or NONE."""
        states = np.full(self.walls.size, NONE, np.int32)
        states[self.cells[::-1]] = np.arange(len(self.cells), dtype=np.int32)[::-1]
        return states.reshape(self.walls.shape)


class CellLabels(Labels):
    """The labels of a map's cells, made on demand: a million tuples would outweigh the MDP."""

    def __init__(self, grid: Grid, label: type[Cell] | type[Point]) -> None:
        super().__init__("state", range(len(grid.cells)))
        self._grid, self._label = grid, label

    def take(self, indices: Indices) -> list[Any]:
        rows, columns = np.divmod(self._grid.cells[indices], self._grid.walls.shape[1])
        coordinates = (rows, columns) if self._label is Cell else (columns, rows)
        return list(map(self._label, *(axis.tolist() for axis in coordinates)))

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return self.take(np.array(self.items[index], int))
        row, column = divmod(int(self._grid.cells[index]), self._grid.walls.shape[1])
        return Cell(row, column) if self._label is Cell else Point(column, row)

    def __iter__(self) -> Iterator[Any]:
        for begin in range(0, len(self), 65_536):
            yield from self.take(np.arange(begin, min(begin + 65_536, len(self))))

    def find(self, label: Any) -> int | None:
        is_pair = isinstance(label, tuple) and len(label) == 2
        if not is_pair or not all(isinstance(number, int | np.integer) for number in label):
            return None
        row, column = label if self._label is Cell else label[::-1]
        rows, columns = self._grid.walls.shape
        state = self._grid.state_at[row, column] if 0 <= row < rows and 0 <= column < columns else NONE
        return None if state == NONE else int(state)

    def find_text(self, text: str) -> int | None:
        return self.find(self._parse(text))

    def _parse(self, text: str) -> tuple[int, int] | None:
        if match := re.fullmatch(r"\s*r(\d{1,9})c(\d{1,9})\s*", text, re.IGNORECASE):
            row, column = map(int, match.groups())
        elif match := re.fullmatch(r"\s*(\d{1,9})\s*,\s*(\d{1,9})\s*", text):
            column, row = map(int, match.groups())
        else:
            return None
        return (row, column) if self._label is Cell else (column, row)

    def index(self, label: Any, start: int = 0, stop: int | None = None) -> int:
        position = self.find_text(label) if isinstance(label, str) else self.find(label)
        if position is None:
            rows, columns = self._grid.walls.shape
            raise InputError(
                f"{label!r} is not a free cell of the map, which has {rows} rows and {columns} columns. "
                "Write a cell as X,Y or as r<row>c<column>, counting from 0 at the top left."
            )
        return position
