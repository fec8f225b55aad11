"""The one reader of tables and logs: text in its dialects, workbooks, Parquet and data frames."""

import csv
import itertools
import os
from pathlib import Path
from typing import Any

import pyarrow as pa

from ..runtime.errors import InputError
from .cells import Sheet
from .compressed import DAMAGED
from .delimited import read_delimited
from .frames import read_frame
from .guards import guard
from .header import SAMPLE_CELLS, Header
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
        return read_frame(source, header)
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
            batches = itertools.islice(file.iter_batches(SAMPLE_CELLS, columns=[schema.names[place]]), 1)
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
