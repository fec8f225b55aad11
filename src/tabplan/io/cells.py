"""What the cells of a table say: labels as typed, numbers as people write them, and yes or no.

Each distinct cell is read once, so ten million rows cost little more than their distinct values.
"""

import functools
import math
import re
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..mdp.labels import plain
from ..runtime.errors import InputError
from ..runtime.kernels import kernel
from ..runtime.types import Flags, Floats, Indices, Label
from .numerals import Numerals, as_floats
from .times import as_moments, from_the_first, parsed_moments, read_time

# With the words that Excel saves in German, French, Spanish, Italian, Portuguese and Dutch.
_YES = {"true", "yes", "y", "t", "1", "1.0", "wahr", "vrai", "verdadero", "vero", "verdadeiro", "waar"}
_NO = {"false", "no", "n", "f", "0", "0.0", "", "falsch", "faux", "falso", "onwaar"}
_FLAGS = _YES | _NO


class Encoded(NamedTuple):
    """A column, as a code for each cell and the distinct cells that the codes stand for."""

    codes: Indices
    distinct: Any


class Layout(NamedTuple):
    """Where a table's columns are."""

    places: dict[str, int]  # by our name for each
    others: list[int]  # the columns that have none of our names, and may hold flags that matter
    titles: list[str]  # every header, as the table has it
    parts: dict[str, list[str]]  # the names in `places` of each column. A label in parts has "state 0" and so on
    numeric: set[str]  # the names in `places` that hold numbers, or times

    @property
    def wanted(self) -> list[int]:
        return list(dict.fromkeys([*self.places.values(), *self.others]))


def _arrow_type(cells: Any) -> Any:
    return cells.type if isinstance(cells, pa.Array | pa.ChunkedArray) else pa.null()


def _clean(cell: Any) -> Any:
    """A cell without the space around it. An empty one is ""."""
    if isinstance(cell, str):
        if cell.startswith(" ") and (quoted := re.fullmatch(r' +"(.*)" *', cell)):  # Arrow saw no quotes after a space
            cell = quoted[1].replace('""', '"')
        return cell.strip()
    if isinstance(cell, float):  # a data frame turns whole numbers into floats where a column has gaps
        return "" if math.isnan(cell) else int(cell) if cell.is_integer() else cell
    if isinstance(cell, list | dict | np.ndarray):
        return tuple(map(_clean, cell.values() if isinstance(cell, dict) else plain(cell)))
    return "" if cell is None else cell


def could_be_flags(cells: Iterable[Any]) -> bool:
    return all(str(_clean(cell)).lower() in _FLAGS for cell in cells)


def _as_flags(cells: Any) -> Flags | None:
    """None, unless every cell is a flag and some are true. A column of nothing but 1 is a count or a weight."""
    codes, distinct = _encode(cells)
    words = [str(_clean(cell)).lower() for cell in (distinct if isinstance(distinct, list) else distinct.to_pylist())]
    if not _FLAGS.issuperset(words) or _YES.isdisjoint(words) or {"1", "1.0"}.issuperset(words):
        return None
    return np.array([word in _YES for word in words])[codes]


def _encode(cells: Any) -> Encoded:
    if isinstance(cells, Encoded):
        return cells
    if isinstance(cells, list) or cells.type.num_fields or len(cells) == 0:
        numbers: dict[Any, int] = {}
        listed = map(_clean, cells if isinstance(cells, list) else cells.to_pylist())
        return Encoded(np.array([numbers.setdefault(cell, len(numbers)) for cell in listed], np.int32), list(numbers))
    cells = cells if pa.types.is_dictionary(cells.type) else cells.dictionary_encode()
    cells = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
    indices, distinct = cells.indices.cast(pa.int32()), cells.dictionary
    if indices.null_count:
        indices, distinct = indices.fill_null(len(distinct)), pa.concat_arrays([distinct, pa.nulls(1, distinct.type)])
    cells.validate(full=True)  # its indices may be a user's, and a kernel will trust them
    return Encoded(np.from_dlpack(indices), distinct)


@kernel
def _find_first_rows(codes: Indices, first: Indices) -> None:
    for row in range(len(codes) - 1, -1, -1):
        first[codes[row]] = row


def _first_rows(codes: Indices, count: int) -> Indices:
    """Where each code first stands, or one past the end."""
    _find_first_rows(codes, first := np.full(count, len(codes)))
    return first


class Sheet:
    """Columns of cells, without the rows that are wholly empty."""

    def __init__(
        self, source: str, layout: Layout, cells: dict[int, Any], first_row: int, separator: str = ","
    ) -> None:
        """`cells` has the columns that `layout` wants, by place. It is emptied, so that their memory is let go."""
        columns = {name: cells[place] for name, place in layout.places.items()}
        others = {layout.titles[place]: _as_flags(cells[place]) for place in layout.others}
        cells.clear()
        self.all_titles = layout.titles
        self.titles = {name: layout.titles[place] for name, place in layout.places.items()}
        self.parts, self.numeric = layout.parts, layout.numeric
        self.source, self._first_row, self._numerals = source, first_row, Numerals(separator)
        # A column of numbers is NaN where a cell needs a second thought, and those cells are encoded.
        self._numbers: dict[str, Floats] = {}
        self._encoded: dict[str, Encoded] = {}
        for names in zip(layout.parts["state"], layout.parts.get("next_state", ())):
            if {_arrow_type(columns[name]) for name in names} == {pa.float32(), pa.float64()}:  # 0.1 differs in each
                columns |= {name: columns[name].cast(pa.float32(), safe=False) for name in names}
        for name in list(columns):
            self._take_in(name, columns.pop(name))
        self._rows = len(next(iter([*self._numbers.values(), *(codes for codes, _ in self._encoded.values())])))
        pa.default_memory_pool().release_unused()
        self._kept: Indices | None = None
        if all("" in distinct for _, distinct in self._encoded.values()):
            filled = [np.array([cell != "" for cell in distinct])[codes] for codes, distinct in self._encoded.values()]
            kept = self._kept = np.flatnonzero(np.any([*filled, *(~np.isnan(n) for n in self._numbers.values())], 0))
            self._encoded = {name: Encoded(codes[kept], distinct) for name, (codes, distinct) in self._encoded.items()}
            self._numbers = {name: numbers[kept] for name, numbers in self._numbers.items()}
        rows = slice(None) if self._kept is None else self._kept
        self.other_flags = {title: flags[rows] for title, flags in others.items() if flags is not None}
        if len(self) == 0:
            raise InputError(f"{source} has a header, but no rows.")

    def _take_in(self, name: str, cells: Any) -> None:
        kind = _arrow_type(cells)
        if name == "time" and pa.types.is_temporal(kind):
            cells, kind = as_moments(cells), pa.int64()
        elif name == "time" and pa.types.is_int64(kind):
            cells = from_the_first(cells)
        if name in self.numeric and len(cells) and (pa.types.is_floating(kind) or pa.types.is_integer(kind)):
            self._numbers[name] = as_floats(cells)
            return
        codes, distinct = _encode(cells)
        if name == "time" and (moments := parsed_moments(distinct)) is not None:
            self._numbers[name] = as_floats(moments)[codes]
            return
        if name in self.numeric and _arrow_type(distinct) in (pa.string(), pa.large_string()):
            numbers = self._numerals.plain(distinct)
            is_odd = np.isnan(numbers)
            self._numbers[name] = numbers[codes]
            codes = (np.cumsum(is_odd, dtype=np.int32) * is_odd)[codes]  # plain cells all become the empty one
            distinct = ["", *distinct.filter(pa.array(is_odd)).to_pylist()]
        listed = distinct if isinstance(distinct, list) else distinct.to_pylist()
        self._encoded[name] = Encoded(codes, list(map(_clean, listed)))

    def __len__(self) -> int:
        return self._rows if self._kept is None else len(self._kept)

    def __contains__(self, column: str) -> bool:
        return column in self.parts

    def where(self, rows: Any) -> str:
        """Such as "stock.csv, rows 14-16: ". A file's rows are numbered as a spreadsheet shows them."""
        numbers = np.sort(np.atleast_1d(rows if self._kept is None else self._kept[rows])) + self._first_row
        if len(numbers) > 1 and numbers[-1] - numbers[0] == len(numbers) - 1:
            return f"{self.source}, rows {numbers[0]}-{numbers[-1]}: "
        listed = ", ".join(map(str, numbers[:6])) + (", ..." if len(numbers) > 6 else "")
        return f"{self.source}, row{'s' if len(numbers) > 1 else ''} {listed}: "

    def encoded(self, name: str) -> Encoded:
        """Its distinct cells are a list, in which an empty one is ""."""
        return self._encoded[name]

    def forget_cells(self) -> None:
        """Let their memory go. The sheet can still say where a row is."""
        self._encoded.clear()
        self._numbers.clear()

    def recode(self, column: str, cells: Encoded) -> None:
        """Let these stand for a column from now on."""
        self._encoded[column] = cells

    def labels(self, column: str, known: dict[Label, int], may_be_empty: Flags | None = None) -> Indices:
        """Each row's label, as its position in `known`, which gains new ones as they come. An empty cell is -1."""
        codes, distinct = self._encoded[column]
        first_row = _first_rows(codes, len(distinct))
        positions = np.full(len(distinct), -1, np.int32)
        for code in np.argsort(first_row)[: np.count_nonzero(first_row < len(codes))].tolist():
            if distinct[code] != "":
                positions[code] = known.setdefault(distinct[code], len(known))
        found = positions[codes]
        if found.min() < 0 and (empty := (found < 0) & (True if may_be_empty is None else ~may_be_empty)).any():
            raise InputError(f"{self.where(empty.argmax())}the {column} is empty.")
        return found

    def flags(self, column: str) -> Flags:
        """False throughout, if there is no such column."""

        def read(cell: Any) -> bool:
            if str(cell).lower() not in _FLAGS:
                raise ValueError("is neither true nor false. Write true or false, yes or no, 1 or 0")
            return str(cell).lower() in _YES

        return self._read(column, read, bool) if column in self else np.zeros(len(self), bool)

    def numbers(self, column: str, unused: Flags | None = None) -> Floats:
        """The `unused` rows may hold anything, and are NaN where that is no number."""
        needed = True if unused is None else ~unused
        numbers = self._numbers[column] if column in self._numbers else np.full(len(self), np.nan)
        if column in self._encoded and (is_odd := np.isnan(numbers)).any():
            for name in self._numbers.keys() - self._encoded.keys() - {"time"}:
                self._numerals.notice(self._numbers[name])
            for name in self._encoded.keys() & self.numeric - {"time"}:
                self._numerals.notice_texts(self._encoded[name].distinct)
            read = functools.partial(read_time, self._numerals) if column == "time" else self._numerals.read
            numbers = np.where(is_odd, self._read(column, read, float, is_odd & needed), numbers)
        if not np.isfinite(numbers).all() and (bad := ~np.isfinite(numbers) & needed).any():
            row = int(bad.argmax())
            cause = "empty or not a number (NaN)" if np.isnan(numbers[row]) else "not finite"
            raise InputError(f"{self.where(row)}the {self._name(column)} is {cause}.")
        return numbers

    def _name(self, column: str) -> str:
        title = self.titles.get(column, column)
        return title if column in self.numeric - {"reward", "probability"} or "cost" in title.lower() else column

    def _read(self, column: str, read: Callable[[Any], Any], kind: type, rows: Flags | bool = True) -> Any:
        """Each row's cell, through `read`. One of `rows` that it refuses is an error."""
        codes, distinct = self._encoded[column]
        values: Indices = np.full(len(distinct), np.nan if kind is float else 0, kind)
        faults = {}
        for code, cell in enumerate(distinct):
            try:
                values[code] = read(cell)
            except ValueError as error:
                faults[code] = "is empty" if cell == "" else f"{cell!r} {error}"
        if faults and (bad := np.isin(codes, list(faults)) & rows).any():
            row = int(bad.argmax())
            raise InputError(f"{self.where(row)}the {self._name(column)} {faults[codes[row]]}.")
        return values[codes]
