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

from ..runtime.errors import InputError
from .cells import Sheet
from .compressed import COMPRESSED
from .header import TITLE_ROWS, Header
from .text import MAX_FILE_BYTES, decode
from .times import TIMESTAMPS

_SEPARATORS = ",;\t|"
_BLOCK = 2**22


def read_delimited(path: Path, header: Header) -> Sheet:
    from pyarrow import csv as arrow_csv

    def opened() -> Any:
        return COMPRESSED.get(path.suffix.lower(), pa.input_stream)(path)

    def rows(separator: str) -> Iterator[list[str]]:
        with io.TextIOWrapper(opened(), encoding, newline="") as file:
            yield from csv.reader(file, delimiter=separator, skipinitialspace=True)

    def first_cells(place: int) -> list[str]:
        return [row[place] for row in heads[separator][top + 1 :] if place < len(row)]

    if path.suffix.lower() in COMPRESSED:
        with opened() as file:
            if all(file.read(2**24) for _ in range(MAX_FILE_BYTES // 2**24 + 1)):
                raise InputError(f"{path} holds more than {MAX_FILE_BYTES:,} bytes, which is the limit for a table.")
    with opened() as file:
        encoding = decode(data := file.read())[1]
    # Arrow splits a file faster if no cell near the end of a block can hold a line break.
    has_late_quotes = data.find(b'"', _BLOCK // 8) >= 0
    del data
    heads = {separator: list(itertools.islice(rows(separator), TITLE_ROWS)) for separator in _SEPARATORS}
    if not heads[","]:
        raise InputError(f"{path} is empty.")
    separator, top = max(
        ((separator, index) for separator, head in heads.items() for index in range(len(head))),
        key=lambda place: (header.score(cells := heads[place[0]][place[1]]), len(cells)),
    )
    titles = heads[separator][top]
    layout = header.layout([title.strip("\ufeff") for title in titles], str(path), first_cells)
    if not encoding.startswith("utf"):
        warnings.warn(f"{path} is read as Windows-1252. If its labels look wrong, save it as UTF-8.", stacklevel=2)

    reading = arrow_csv.ReadOptions(
        column_names=list(map(str, range(len(titles)))), skip_rows=top + 1, encoding=encoding, block_size=_BLOCK
    )
    parsing = arrow_csv.ParseOptions(delimiter=separator, newlines_in_values=has_late_quotes, ignore_empty_lines=False)
    words = {str(place): pa.dictionary(pa.int32(), pa.string()) for place in layout.wanted}
    numbers = words | {str(place): pa.float64() for column, place in layout.places.items() if column in layout.numeric}
    times = [str(layout.places["time"])] if "time" in layout.places else []
    timed = [
        numbers | {place: kind} for place in times for kind in (pa.int64(), pa.float64(), *TIMESTAMPS, words[place])
    ]
    # Beside semicolons, a point may mark thousands, so even plain numbers need a second thought.
    for types in [words] if separator == ";" else [*(timed or [numbers]), words]:
        converting = arrow_csv.ConvertOptions(column_types=types, include_columns=list(types), null_values=[""])
        with contextlib.suppress(pa.ArrowInvalid), opened() as file:
            table = arrow_csv.read_csv(file, reading, parsing, converting)
            columns = {place: table[str(place)] for place in layout.wanted}
            del table  # so that each column's memory is let go once it is read
            break
    else:  # Arrow takes only rows that are all as long as the header
        body = itertools.islice(enumerate(rows(separator), 1), top + 1, None)
        columns = _ragged(body, len(titles), layout.wanted, path)
    return Sheet(str(path), layout, columns, top + 2, separator)


def _ragged(rows: Iterator[tuple[int, list[str]]], width: int, places: list[int], path: Path) -> dict[int, Any]:
    chunks: dict[int, list[Any]] = {place: [] for place in places}
    while some := list(itertools.islice(rows, 500)):
        for number, row in some:
            if len(row) != width:
                if any(cell.strip() for cell in row[width:]):
                    raise InputError(
                        f"{path}, row {number}: it has {len(row)} cells, but the header has {width}. "
                        "Put quotes around a cell that holds the separator."
                    )
                row += [""] * width
        for place in places:
            chunks[place].append(pa.array([row[place].strip("\x1a") for _, row in some], pa.string()))
    return {place: pa.chunked_array(pieces, pa.string()) for place, pieces in chunks.items()}
