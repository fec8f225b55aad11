"""Where a problem's states lie on a map, for pictures and for naming cells."""

import functools
import itertools
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ..runtime.errors import InputError
from ..runtime.types import NONE, Flags, Indices, Label
from .labels import Labels


class Cell(NamedTuple):
    """A maze's state, counted from the top left. It equals the plain tuple `(row, column)`."""

    row: int
    column: int

    def __str__(self) -> str:
        return _TEXTS[Cell].format(*self)


class Point(NamedTuple):
    """A state of a Moving AI map, whose x is the column. It equals the plain tuple `(x, y)`."""

    x: int
    y: int

    def __str__(self) -> str:
        return _TEXTS[Point].format(*self)


_TEXTS = {Cell: "r{}c{}", Point: "{},{}"}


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

    def _coordinates(self, indices: Indices | slice = slice(None)) -> list[list[int]]:
        rows, columns = np.divmod(self._grid.cells[indices], self._grid.walls.shape[1])
        return [axis.tolist() for axis in ((rows, columns) if self._label is Cell else (columns, rows))]

    @functools.cached_property
    def positions(self) -> dict[Label, int]:
        return dict(zip(zip(*self._coordinates()), itertools.count()))

    def texts(self) -> list[str]:
        return list(map(_TEXTS[self._label].format, *self._coordinates()))

    def literals(self) -> list[str]:
        return list(map(repr, zip(*self._coordinates())))

    def take(self, indices: Indices) -> list[Any]:
        return list(map(self._label, *self._coordinates(indices)))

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

    def _unknown(self, label: Any) -> InputError:
        rows, columns = self._grid.walls.shape
        return InputError(
            f"{label!r} is not a free cell of the map, which has {rows} rows and {columns} columns. "
            "Write a cell as X,Y or as r<row>c<column>, counting from 0 at the top left."
        )
