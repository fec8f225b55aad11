"""Tables in text: any separator, any title above the header, and rows of any length."""

import contextlib
import csv
import io
import itertools
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from ..core.errors import InputError
from .cells import NUMERIC, Sheet
from .header import TITLE_ROWS, Header
from .text import COMPRESSED, MAX_FILE_BYTES, decode

_SEPARATORS = ",;\t|"


def read_delimited(path: Path, header: Header) -> Sheet:
    from pyarrow import csv as arrow_csv

    def opened() -> Any:
        return pa.input_stream(path, compression=COMPRESSED.get(path.suffix.lower()))

    def rows(separator: str) -> Iterator[list[str]]:
        with io.TextIOWrapper(opened(), encoding, newline="") as file:
            yield from csv.reader(file, delimiter=separator, skipinitialspace=True)

    if path.suffix.lower() in COMPRESSED:
        with opened() as file:
            if all(file.read(2**24) for _ in range(MAX_FILE_BYTES // 2**24 + 1)):
                raise InputError(f"{path} holds more than {MAX_FILE_BYTES:,} bytes, which is the limit for a table.")
    with opened() as file:
        encoding = decode(file.read())[1]
    heads = {separator: list(itertools.islice(rows(separator), TITLE_ROWS)) for separator in _SEPARATORS}
    if not heads[","]:
        raise InputError(f"{path} is empty.")
    separator, top = max(
        ((separator, index) for separator, head in heads.items() for index in range(len(head))),
        key=lambda place: (header.score(cells := heads[place[0]][place[1]]), len(cells)),
    )
    titles = heads[separator][top]
    places = header.places([title.strip("\ufeff") for title in titles], str(path))
    if not encoding.startswith("utf"):
        warnings.warn(f"{path} is read as Windows-1252. If its labels look wrong, save it as UTF-8.", stacklevel=2)

    reading = arrow_csv.ReadOptions(
        column_names=list(map(str, range(len(titles)))), skip_rows=top + 1, encoding=encoding, block_size=2**22
    )
    parsing = arrow_csv.ParseOptions(delimiter=separator, newlines_in_values=True, ignore_empty_lines=False)
    words = {str(place): pa.dictionary(pa.int32(), pa.string()) for place in places.values()}
    numbers = words | {str(place): pa.float64() for column, place in places.items() if column in NUMERIC}
    # Beside semicolons, a point may mark thousands, so even plain numbers need a second thought.
    for types in [words] if separator == ";" else [numbers, words]:
        converting = arrow_csv.ConvertOptions(column_types=types, include_columns=list(types), null_values=[""])
        with contextlib.suppress(pa.ArrowInvalid), opened() as file:
            table = arrow_csv.read_csv(file, reading, parsing, converting)
            columns = {column: table[str(place)] for column, place in places.items()}
            del table  # so that each column's memory is let go once it is read
            break
    else:  # Arrow takes only rows that are all as long as the header
        columns = _ragged(itertools.islice(enumerate(rows(separator), 1), top + 1, None), len(titles), places, path)
    return Sheet(str(path), columns, top + 2, separator)


def _ragged(rows: Iterator[tuple[int, list[str]]], width: int, places: dict[str, int], path: Path) -> dict[str, Any]:
    chunks: dict[str, list[Any]] = {column: [] for column in places}
    while some := list(itertools.islice(rows, 500)):
        for number, row in some:
            if len(row) != width:
                if any(cell.strip() for cell in row[width:]):
                    raise InputError(
                        f"{path}, row {number}: it has {len(row)} cells, but the header has {width}. "
                        "Put quotes around a cell that holds the separator."
                    )
                row += [""] * width
        for column, place in places.items():
            chunks[column].append(pa.array([row[place].strip("\x1a") for _, row in some], pa.string()))
    return {column: pa.chunked_array(pieces, pa.string()) for column, pieces in chunks.items()}
