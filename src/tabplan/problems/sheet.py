"""Tables as people save them: CSV in its dialects, spreadsheets, Parquet and data frames.

This module finds the header and the columns. `cells.py` reads what is in them.
"""

import contextlib
import csv
import itertools
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from ..core.errors import InputError
from .cells import NUMERIC, Sheet
from .text import SHEETS, check_file, decode

_SEPARATORS = ",;\t|"
_TITLE_ROWS = 50

Names = Mapping[str, Sequence[str]]
"""For each column, the headers that it may go by, best first."""


def read_sheet(source: Any, required: Names, optional: Names) -> Sheet:
    """The named columns of a file or a data frame."""
    header = _Header(required, optional)
    if not isinstance(source, str | os.PathLike):
        return _frame(source, header)
    path = Path(source)
    check_file(path)
    try:
        if path.suffix.lower() in SHEETS:
            return _workbook(path, header)
        if path.suffix.lower() == ".parquet":
            from pyarrow import parquet

            with parquet.ParquetFile(path) as file:
                names = file.schema_arrow.names
            places = header.places(names, str(path))
            wanted = [names[place] for place in places.values()]
            table = parquet.read_table(path, columns=wanted, read_dictionary=wanted, partitioning=None)
            return Sheet(str(path), {column: table[names[place]] for column, place in places.items()}, 1)
        return _delimited(path, header)
    except (pa.ArrowException, csv.Error, UnicodeError, OSError) as error:
        raise InputError(f"{path} cannot be read: {error}") from None


def _plain(name: object) -> str:
    return re.sub(r"[\W_]+", "", str(name).replace("'", "prime")).lower()


class _Header:
    def __init__(self, required: Names, optional: Names) -> None:
        self.required, self.names = required, {**required, **optional}

    def score(self, cells: Iterable[object]) -> int:
        present = set(map(_plain, cells))
        return sum(not present.isdisjoint(map(_plain, names)) for names in self.required.values())

    def places(self, cells: Sequence[object], source: str) -> dict[str, int]:
        plain, places = list(map(_plain, cells)), {}
        for column, names in self.names.items():
            name = next((name for name in map(_plain, names) if name in plain), None)
            if name is not None and plain.count(name) > 1:
                raise InputError(f"{source} has {plain.count(name)} columns named {names[0]!r}. Keep one.")
            if name is not None:
                places[column] = plain.index(name)
        if missing := [names[0] for column, names in self.required.items() if column not in places]:
            found = ", ".join(repr(str(cell)[:40]) for cell in cells[:30] if str(cell).strip()) or "none"
            raise InputError(f"{source} has no column {' or '.join(map(repr, missing))}. Columns found: {found}.")
        return places


def _frame(frame: Any, header: _Header) -> Sheet:
    if not hasattr(frame, "columns") and not isinstance(frame, Mapping):
        raise InputError(f"a {type(frame).__name__} is not a table. Give a path or a data frame.")
    names = list(frame if isinstance(frame, Mapping) else getattr(frame, "column_names", frame.columns))
    columns = {}
    for column, place in header.places(names, "the data frame").items():
        cells = frame[names[place]]
        try:
            columns[column] = cells if isinstance(cells, pa.ChunkedArray) else pa.array(cells, from_pandas=True)
        except pa.ArrowException:  # mixed types, which only Python can hold
            columns[column] = list(cells)
    if len(set(map(len, columns.values()))) > 1:
        raise InputError("the columns of the data frame differ in length.")
    return Sheet("the data frame", columns, 0)


def _workbook(path: Path, header: _Header) -> Sheet:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(path) as book:
            sheets = {
                name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
                for name in book.sheet_names
            }
    except CalamineError as error:
        raise InputError(f"{path} cannot be read as a workbook: {error}") from None
    scores = {name: max(map(header.score, rows[:_TITLE_ROWS]), default=0) for name, rows in sheets.items()}
    fitting = [name for name in sheets if scores[name] == len(header.required)]
    if len(fitting) > 1:
        raise InputError(f"{path}: the sheets {fitting} all have the columns. Keep one of them.")
    rows = sheets[max(sheets, key=scores.__getitem__)] or [[]]
    top = max(range(min(len(rows), _TITLE_ROWS)), key=lambda index: header.score(rows[index]))
    places = header.places(rows[top], str(path))

    def text(cell: Any) -> str:
        return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)

    columns = {column: [text(row[place]) for row in rows[top + 1 :]] for column, place in places.items()}
    return Sheet(str(path), columns, top + 2)


def _delimited(path: Path, header: _Header) -> Sheet:
    from pyarrow import csv as arrow_csv

    with path.open("rb") as file:
        blocks = iter(lambda: file.read(2**20) + file.readline(), b"")
        telling = next((block for block in blocks if not block.isascii()), b"ascii")
    encoding = decode(telling[: len(telling) & ~1] if b"\0" in telling else telling)[1]

    def rows(separator: str) -> Iterator[list[str]]:
        with path.open(encoding=encoding, newline="") as file:
            yield from csv.reader(file, delimiter=separator, skipinitialspace=True)

    heads = {separator: list(itertools.islice(rows(separator), _TITLE_ROWS)) for separator in _SEPARATORS}
    if not heads[","]:
        raise InputError(f"{path} is empty.")
    separator, top = max(
        ((separator, index) for separator, head in heads.items() for index in range(len(head))),
        key=lambda place: (header.score(cells := heads[place[0]][place[1]]), len(cells)),
    )
    titles = heads[separator][top]
    places = header.places([title.strip("\ufeff") for title in titles], str(path))
    reading = arrow_csv.ReadOptions(
        column_names=list(map(str, range(len(titles)))), skip_rows=top + 1, encoding=encoding, block_size=2**22
    )
    parsing = arrow_csv.ParseOptions(delimiter=separator, newlines_in_values=True, ignore_empty_lines=False)
    words = pa.dictionary(pa.int32(), pa.string())
    # Beside semicolons, a point may mark thousands, so even plain numbers need a second thought.
    kinds = {
        str(at): pa.float64() if column in NUMERIC and separator != ";" else words for column, at in places.items()
    }
    for types in kinds, dict.fromkeys(kinds, words):
        converting = arrow_csv.ConvertOptions(column_types=types, include_columns=list(types), null_values=[""])
        with contextlib.suppress(pa.ArrowInvalid):
            columns = dict(zip(places, arrow_csv.read_csv(path, reading, parsing, converting).columns))
            break
    else:  # Arrow takes only rows that are all as long as the header
        columns = _ragged(itertools.islice(enumerate(rows(separator), 1), top + 1, None), len(titles), places, path)
    return Sheet(str(path), columns, top + 2, separator)


def _ragged(rows: Iterable[tuple[int, list[str]]], width: int, places: dict[str, int], path: Path) -> dict[str, Any]:
    columns: dict[str, list[str]] = {column: [] for column in places}
    for number, row in rows:
        if any(cell.strip() for cell in row[width:]):
            raise InputError(
                f"{path}, row {number}: it has {len(row)} cells, but the header has {width}. "
                "Put quotes around a cell that holds the separator."
            )
        for column, place in places.items():
            columns[column].append(row[place].strip("\x1a") if place < len(row) else "")
    return columns
