"""The one reader of tables and logs: text in its dialects, workbooks, Parquet and data frames."""

import contextlib
import csv
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa

from ..core.errors import InputError
from ..core.guards import guard
from .cells import Encoded, Sheet
from .delimited import read_delimited
from .header import Header
from .text import WORKBOOKS, check_file
from .workbooks import read_workbook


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
    except (pa.ArrowException, csv.Error, UnicodeError, OSError) as error:
        raise InputError(f"{path} cannot be read: {error}") from None
    finally:
        csv.field_size_limit(longest_field)


def _parquet(path: Path, header: Header, guarded: bool) -> Sheet:
    from pyarrow import parquet

    with parquet.ParquetFile(path) as file:
        names = file.schema_arrow.names
    wanted = {column: names[place] for column, place in header.places(names, str(path)).items()}
    listed = list(dict.fromkeys(wanted.values()))
    with parquet.ParquetFile(path, read_dictionary=listed) as file:
        table = file.read(listed)
    columns = {column: table[name] for column, name in wanted.items()}
    for column, cells in columns.items() if guarded else ():
        columns[column] = [guard(cell) if isinstance(cell, str) else cell for cell in cells.to_pylist()]
    return Sheet(str(path), columns, 1)


def _frame(frame: Any, header: Header) -> Sheet:
    if hasattr(type(frame), "collect"):  # a lazy one
        frame = frame.collect()
    if not (hasattr(frame, "columns") or isinstance(frame, Mapping)):
        raise InputError(f"a {type(frame).__name__} is not a table. Give a path or a data frame.")
    if hasattr(type(frame), "reset_index") and header.score(frame.columns) < len(header.required):
        named = [level for level, name in enumerate(frame.index.names) if name is not None]
        frame = frame.reset_index(named, allow_duplicates=True) if named else frame
    names = list(frame if isinstance(frame, Mapping) else getattr(frame, "column_names", frame.columns))
    places = header.places(names, "the data frame")
    if len({len(frame[names[place]]) for place in places.values()}) > 1:
        raise InputError("the columns of the data frame differ in length.")
    return Sheet("the data frame", {column: _column(frame[names[place]]) for column, place in places.items()}, 0)


def _column(cells: Any) -> Any:
    """In Arrow's form, unless only Python can hold its cells as they are."""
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
