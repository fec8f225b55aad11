"""The one reader of tables and logs: text in its dialects, workbooks, Parquet and data frames."""

import contextlib
import csv
import itertools
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ..runtime.errors import InputError
from .cells import Encoded, Sheet
from .compressed import DAMAGED
from .delimited import read_delimited
from .guards import guard
from .header import Header
from .text import WORKBOOKS, check_file
from .workbooks import read_workbook

_SAMPLE = 50  # cells


def read_sheet(source: Any, header: Header, sheet: str | None = None, guarded: bool = False) -> Sheet:
    """The named columns of a file or a data frame. `sheet` picks one of a workbook's.

    With `guarded`, text from Parquet comes as it does from our own CSV: behind the apostrophes that keep it whole.
    """
    path = Path(source) if isinstance(source, str | os.PathLike) else None
    if sheet is not None and (path is None or path.suffix.lower() not in WORKBOOKS):
        raise InputError(f"{path or 'a data frame'} is not a workbook, so it has no sheet {sheet!r}.")
    if path is None:
        return _frame(source, header)
    check_file(path)
    longest_field = csv.field_size_limit(2**31 - 1)
    try:
        if path.suffix.lower() in WORKBOOKS:
            return read_workbook(path, header, sheet)
        return _parquet(path, header, guarded) if path.suffix.lower() == ".parquet" else read_delimited(path, header)
    except (pa.ArrowException, csv.Error, UnicodeError, OSError, *DAMAGED) as error:
        raise InputError(f"{path} cannot be read: {error}") from None
    finally:
        csv.field_size_limit(longest_field)


def _parquet(path: Path, header: Header, guarded: bool) -> Sheet:
    from pyarrow import parquet

    with parquet.ParquetFile(path) as file:
        schema = file.schema_arrow

        def first_cells(place: int) -> list[Any]:
            batches = itertools.islice(file.iter_batches(_SAMPLE, columns=[schema.names[place]]), 1)
            return [cell for batch in batches for cell in batch[0].to_pylist()]

        layout = header.layout(schema.names, str(path), first_cells)
    names = [schema.names[place] for place in layout.wanted]
    flat = [name for name in names if schema.field(name).type.num_fields == 0]
    with parquet.ParquetFile(path, read_dictionary=flat) as file:
        table = file.read(names)
    columns = {place: table[name] for place, name in zip(layout.wanted, names)}
    for place, cells in columns.items() if guarded else ():
        columns[place] = [guard(cell) if isinstance(cell, str) else cell for cell in cells.to_pylist()]
    return Sheet(str(path), layout, columns, 1)


def _frame(frame: Any, header: Header) -> Sheet:
    if hasattr(type(frame), "collect"):  # a lazy one
        frame = frame.collect()
    if not (hasattr(frame, "columns") or isinstance(frame, Mapping)):
        raise InputError(f"a {type(frame).__name__} is not a table. Give a path or a data frame.")
    names = list(frame if isinstance(frame, Mapping) else getattr(frame, "column_names", frame.columns))
    index = _index_columns(frame, names) if hasattr(type(frame), "reset_index") else {}

    def column(place: int) -> Any:
        return frame[names[place]] if place < len(names) else list(index.values())[place - len(names)]

    def first_cells(place: int) -> list[Any]:
        cells = column(place)
        first = _column(list(itertools.islice(cells, _SAMPLE))) if isinstance(cells, Iterable) else [cells]
        return first if isinstance(first, list) else first.to_pylist()

    layout = header.layout([*names, *index], "the data frame", first_cells)
    if len({len(column(place)) for place in layout.wanted}) > 1:
        raise InputError("the columns of the data frame differ in length.")
    return Sheet("the data frame", layout, {place: _column(column(place)) for place in layout.wanted}, 0)


def _index_columns(frame: Any, names: list[Any]) -> dict[Any, Any]:
    """The levels of a pandas index that have a name of their own, or hold truth values."""
    levels = (frame.index.get_level_values(level) for level in range(frame.index.nlevels))
    named = {"index" if level.name is None and level.dtype == bool else level.name: level for level in levels}
    return {name: level for name, level in named.items() if name is not None and name not in names}


def _column(cells: Any) -> Any:
    """In Arrow's form, unless only Python can hold its cells as they are."""
    if hasattr(cells, "to_arrow"):  # Polars, whose objects Arrow would see as their addresses
        cells = cells.to_list() if str(cells.dtype) == "Object" else pa.chunked_array([cells.to_arrow()])
    elif isinstance(cells, np.ndarray) and cells.ndim > 1:  # a row of numbers is a tuple, and a row of one that number
        cells = cells.ravel() if cells.size == len(cells) else cells.tolist()
    try:
        array = cells if isinstance(cells, pa.ChunkedArray) else pa.array(cells, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        array = None
    if array is not None and not isinstance(getattr(array.type, "value_type", array.type), pa.BaseExtensionType):
        return array
    if hasattr(cells, "factorize"):  # such as the intervals of `pandas.cut`. It codes a gap as -1
        with contextlib.suppress(TypeError):  # lists cannot be hashed
            codes, distinct = cells.factorize()
            return Encoded((codes + 1).astype("int32"), [None, *distinct])
    return list(cells) if array is None else array.to_pylist()
