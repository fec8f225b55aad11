"""Writing tables, by the user's labels."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..io.guards import guard
from ..mdp.labels import Labels, distinct_texts
from ..mdp.variables import Variable, VariableLabels
from ..runtime.errors import InputError
from ..runtime.types import Indices


class Coded(NamedTuple):
    """A column of labels, as positions in them."""

    labels: Labels | Sequence[Any]
    positions: Indices


Columns: TypeAlias = Mapping[str, Coded | Sequence[Any] | Indices]


def by_variable(columns: Columns) -> Columns:
    """A state of named variables becomes a column for each."""
    spread: dict[str, Any] = {}
    for title, column in columns.items():
        if title == "state" and isinstance(column, Coded) and isinstance(states := column.labels, VariableLabels):
            spread |= zip(states.columns, map(Coded, states.variables, states.coordinates(column.positions)))
        else:
            spread[title] = column
    return spread


def to_frame(columns: Columns) -> Any:
    """Labels keep their own types."""
    try:
        import pandas as pd
    except ImportError:
        raise InputError(
            "to_frame needs pandas: pip install pandas. `save` writes the same tables without it."
        ) from None

    def series(column: Any) -> Any:
        if not isinstance(column, Coded):
            return pd.Series(column)
        return pd.Series(list(column.labels)).take(column.positions).reset_index(drop=True)

    return pd.DataFrame({title: series(column) for title, column in by_variable(columns).items()})


def write_tables(tables: Mapping[str, Callable[[], Columns]], folder: Path, suffix: str) -> None:
    """Each under its name, as ".csv" or ".parquet"."""
    import pyarrow as pa

    as_csv, written = suffix == ".csv", dict[int, tuple[Any, Any]]()

    def array(column: Any) -> Any:
        if isinstance(column, Coded):
            if id(labels := column.labels) not in written:  # most tables have the same states
                texts = labels.texts() if isinstance(labels, Labels) else distinct_texts(labels)
                is_numeric = isinstance(labels, Variable) and labels.is_numeric
                written[id(labels)] = labels, array(np.array(list(labels)) if is_numeric else texts)
            return written[id(labels)][1].take(column.positions)
        if as_csv and not isinstance(column, np.ndarray):
            column = [guard(cell) if isinstance(cell, str) else cell for cell in column]
        return pa.array(column)

    for name, columns in tables.items():
        table = pa.table({title: array(column) for title, column in by_variable(columns()).items()})
        if as_csv:
            from pyarrow import compute, csv

            texts = (column for column in table.columns if pa.types.is_string(column.type))
            is_ascii = "".join(table.column_names).isascii() and not any(
                compute.all(compute.string_is_ascii(column)).as_py() is False for column in texts
            )
            with (folder / f"{name}{suffix}").open("wb") as file:
                # Excel needs a byte-order mark to read accents. Other readers are spared it where there are none.
                file.write((",".join(table.column_names) + "\n").encode("utf-8" if is_ascii else "utf-8-sig"))
                csv.write_csv(table, file, csv.WriteOptions(include_header=False))
        else:
            from pyarrow import parquet

            parquet.write_table(table, folder / f"{name}{suffix}")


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
