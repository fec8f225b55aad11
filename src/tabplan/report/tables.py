"""Writing tables, by the user's labels."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..core.labels import Labels
from ..core.types import Indices

_NUMBER = re.compile(r"[-+]?\d+(\.\d+)?")


class Coded(NamedTuple):
    """A column of labels, as positions in them."""

    labels: Labels | Sequence[Any]
    positions: Indices


Columns: TypeAlias = Mapping[str, Coded | Sequence[Any] | Indices]


def inert(text: str) -> str:
    """Text that a spreadsheet will not run as a formula. `read_policy` takes the apostrophe off again."""
    return f"'{text}" if text[:1] in "=+-@'\t\r\n " and not _NUMBER.fullmatch(text) else text


def write_table(columns: Columns, path: Path) -> None:
    """As CSV or Parquet, by the path's suffix."""
    import pyarrow as pa
    from pyarrow import csv, parquet

    as_csv = path.suffix == ".csv"

    def array(column: Any) -> Any:
        if isinstance(column, Coded):
            texts = column.labels.texts() if isinstance(column.labels, Labels) else list(map(str, column.labels))
            return array(texts).take(column.positions)
        if as_csv and not isinstance(column, np.ndarray):
            column = [inert(cell) if isinstance(cell, str) else cell for cell in column]
        return pa.array(column)

    table = pa.table({name: array(column) for name, column in columns.items()})
    if as_csv:
        csv.write_csv(table, path, csv.WriteOptions(quoting_header="none"))
    else:
        parquet.write_table(table, path)


def rows_of(columns: Columns, most: int) -> list[list[Any]]:
    """The first rows, with labels in place."""
    cells = [
        [column.labels[position] for position in column.positions[:most]]
        if isinstance(column, Coded)
        else column[:most]
        for column in columns.values()
    ]
    return [list(row) for row in zip(*cells)]


def row_count(columns: Columns) -> int:
    first = next(iter(columns.values()))
    return len(first.positions if isinstance(first, Coded) else first)


def cell_text(cell: Any) -> str:
    if isinstance(cell, float | np.floating):
        return "" if np.isnan(cell) else f"{cell + 0.0:.6g}"
    return "" if cell is None else str(cell)
