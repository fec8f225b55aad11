"""What the cells of a table say: labels as typed, numbers as people write them, and yes or no.

Each distinct cell is read once, so ten million rows cost little more than their distinct values.
"""

import functools
import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from ..core.errors import InputError
from ..core.jit import kernel
from ..core.types import Flags, Floats, Indices, Label

NUMERIC = {"probability", "reward"}
_YES, _NO = {"true", "yes", "y", "t", "1", "1.0"}, {"false", "no", "n", "f", "0", "0.0", ""}
_PLAIN_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE | re.ASCII)
_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+") for mark in ".,"}


def _clean(cell: Any) -> Any:
    """A cell without the space around it. An empty one is ""."""
    if isinstance(cell, str):
        if cell.startswith(" ") and (quoted := re.fullmatch(r' +"(.*)" *', cell)):  # Arrow saw no quotes after a space
            cell = quoted[1].replace('""', '"')
        return cell.strip()
    if isinstance(cell, float):  # a data frame turns whole numbers into floats where a column has gaps
        return "" if math.isnan(cell) else int(cell) if cell.is_integer() else cell
    return "" if cell is None else tuple(map(_clean, cell)) if isinstance(cell, list) else cell


def _encode(cells: Any) -> tuple[Indices, Any]:
    """A code for each cell, and the distinct cells that the codes stand for."""
    if isinstance(cells, list) or pa.types.is_nested(cells.type) or len(cells) == 0:
        numbers: dict[Any, int] = {}
        listed = map(_clean, cells if isinstance(cells, list) else cells.to_pylist())
        return np.array([numbers.setdefault(cell, len(numbers)) for cell in listed], np.int32), list(numbers)
    cells = cells if pa.types.is_dictionary(cells.type) else cells.dictionary_encode()
    cells = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
    indices, distinct = cells.indices.cast(pa.int32()), cells.dictionary
    if indices.null_count:
        indices, distinct = (indices.fill_null(len(distinct)), pa.concat_arrays([distinct, pa.nulls(1, distinct.type)]))
    cells.validate(full=True)  # its indices may be a user's, and a kernel will trust them
    return np.from_dlpack(indices), distinct


@kernel
def _find_first_rows(codes: Indices, first: Indices) -> None:
    for row in range(len(codes) - 1, -1, -1):
        first[codes[row]] = row


def first_rows(codes: Indices, count: int) -> Indices:
    """Where each code first stands, or one past the end."""
    _find_first_rows(codes, first := np.full(count, len(codes)))
    return first


class Sheet:
    """Columns of cells, without the rows that are wholly empty."""

    def __init__(self, source: str, columns: dict[str, Any], first_row: int, separator: str = ",") -> None:
        self.source, self._first_row, self._separator = source, first_row, separator
        self._rows = len(next(iter(columns.values())))
        self._numbers: dict[str, Floats] = {}
        self._encoded: dict[str, tuple[Indices, list[Any]]] = {}
        for name in list(columns):
            cells = columns.pop(name)
            if name in NUMERIC and (numbers := self._plain_numbers(cells)) is not None:
                self._numbers[name] = numbers
            else:
                codes, distinct = _encode(cells)
                listed = distinct if isinstance(distinct, list) else distinct.to_pylist()
                self._encoded[name] = codes, list(map(_clean, listed))
        pa.default_memory_pool().release_unused()
        self._kept: Indices | None = None
        if all("" in distinct for _, distinct in self._encoded.values()):
            filled = [np.array([cell != "" for cell in distinct])[codes] for codes, distinct in self._encoded.values()]
            kept = self._kept = np.flatnonzero(np.any([*filled, *(~np.isnan(n) for n in self._numbers.values())], 0))
            self._encoded = {name: (codes[kept], distinct) for name, (codes, distinct) in self._encoded.items()}
            self._numbers = {name: numbers[kept] for name, numbers in self._numbers.items()}
        if len(self) == 0:
            raise InputError(f"{source} has a header, but no rows.")

    def __len__(self) -> int:
        return self._rows if self._kept is None else len(self._kept)

    def __contains__(self, column: str) -> bool:
        return column in self._encoded or column in self._numbers

    def where(self, rows: Any) -> str:
        """Such as "stock.csv, rows 14-16: ". A file's rows are numbered as a spreadsheet shows them."""
        numbers = np.sort(np.atleast_1d(rows if self._kept is None else self._kept[rows])) + self._first_row
        if len(numbers) > 1 and numbers[-1] - numbers[0] == len(numbers) - 1:
            return f"{self.source}, rows {numbers[0]}-{numbers[-1]}: "
        listed = ", ".join(map(str, numbers[:6])) + (", ..." if len(numbers) > 6 else "")
        return f"{self.source}, row{'s' if len(numbers) > 1 else ''} {listed}: "

    def labels(self, column: str, known: dict[Label, int], may_be_empty: Flags | None = None) -> Indices:
        """Each row's label, as its position in `known`, which gains new ones as they come. An empty cell is -1."""
        codes, distinct = self._encoded[column]
        first_row = first_rows(codes, len(distinct))
        positions = np.full(len(distinct), -1, np.int32)
        for code in np.argsort(first_row)[: np.count_nonzero(first_row < len(codes))].tolist():
            if distinct[code] != "":
                positions[code] = known.setdefault(distinct[code], len(known))
        found = positions[codes]
        if found.min() < 0 and (empty := (found < 0) & (True if may_be_empty is None else ~may_be_empty)).any():
            raise InputError(f"{self.where(empty.argmax())}the {column} is empty.")
        return found

    def beginnings(self, column: str) -> Indices:
        """The first row of each distinct cell of a column."""
        known: dict[Label, int] = {}
        return first_rows(self.labels(column, known), len(known))

    def flags(self, column: str) -> Flags:
        """False throughout, if there is no such column."""

        def read(cell: Any) -> bool:
            if str(cell).lower() not in _YES | _NO:
                raise ValueError("is neither true nor false. Write true or false, yes or no, 1 or 0")
            return str(cell).lower() in _YES

        return self._read(column, read, bool) if column in self else np.zeros(len(self), bool)

    def numbers(self, column: str) -> Floats:
        if column not in self._numbers:
            return np.asarray(self._read(column, self._number, float))
        numbers = self._numbers[column]
        if (bad := ~np.isfinite(numbers)).any():
            row = int(bad.argmax())
            cause = "empty or not a number (NaN)" if np.isnan(numbers[row]) else "not finite"
            raise InputError(f"{self.where(row)}the {column} is {cause}.")
        return numbers

    def _read(self, column: str, read: Callable[[Any], Any], kind: type) -> Any:
        codes, distinct = self._encoded[column]
        values: Indices = np.zeros(len(distinct), kind)
        faults = {}
        for code, cell in enumerate(distinct):
            try:
                values[code] = read(cell)
            except ValueError as error:
                faults[code] = error
        if faults and (bad := np.isin(codes, list(faults))).any():
            code = codes[row := int(bad.argmax())]
            raise InputError(f"{self.where(row)}the {column} {distinct[code]!r} {faults[code]}.")
        return values[codes]

    def _plain_numbers(self, cells: Any) -> Floats | None:
        """The column as numbers, if it was stored as numbers."""
        if (
            isinstance(cells, list)
            or not len(cells)
            or not (pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type))
        ):
            return None
        numbers = pa.chunked_array(getattr(cells, "chunks", [cells]))
        numbers = numbers if numbers.type == pa.float64() else numbers.cast(pa.float64(), safe=False)
        numbers = numbers.fill_null(math.nan) if numbers.null_count else numbers
        return np.concatenate([np.from_dlpack(chunk) for chunk in numbers.chunks])

    @functools.cached_property
    def _decimal_mark(self) -> str | None:
        """The mark that the table's own numbers show to be its decimal one, where they agree."""
        shown = {"."} if any((numbers % 1 > 0).any() for numbers in self._numbers.values()) else set()
        for column in self._encoded.keys() & NUMERIC:
            for cell in self._encoded[column][1]:
                marks = re.findall("[.,]", text := str(cell).rstrip("% "))
                if marks and not _GROUPED[marks[-1]].fullmatch(text):
                    shown.add(marks[-1])
        return shown.pop() if len(shown) == 1 else None

    def _number(self, cell: Any) -> float:
        text = re.sub(r"(?<=\d)[\s'\u2019](?=\d{3}\b)", "", str(cell)).replace("\u2212", "-").strip()
        if text.endswith("%"):
            return self._number(text[:-1].replace("%", "?")) / 100
        if text.count("/") == 1:
            above, below = map(self._number, text.split("/"))
            if below:
                return above / below
        if marks := re.findall("[.,]", text):
            decimal = marks[-1]
            if _GROUPED[decimal].fullmatch(text):
                usual = "." if decimal == "." and self._separator != ";" else None
                mark = {".": ",", ",": "."}[decimal] if len(marks) > 1 else self._decimal_mark or usual
                if mark is None:
                    raise ValueError(
                        f"is ambiguous: {decimal!r} may mark decimals or thousands. Add a digit, or drop it"
                    )
                decimal = mark
            whole, point, fraction = text.partition(decimal)
            if _GROUPED[group := "," if decimal == "." else "."].fullmatch(whole):
                whole = whole.replace(group, "")
            text = f"{whole}.{fraction}" if point else whole
        if not _PLAIN_NUMBER.fullmatch(text) or not math.isfinite(float(text)):
            raise ValueError("is not a number")
        return float(text)
