"""Finding a table's header row, and the columns in it."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from ..runtime.errors import InputError, one_of
from .cells import Layout, could_be_flags

TITLE_ROWS = 50
"""How far down a header is looked for."""

SAMPLE_CELLS = 50
"""How much of a column is read to see whether it could hold flags."""

Names = Mapping[str, Sequence[str]]
"""For each column, the headers that it may go by, best first."""


def plain_name(name: object) -> str:
    return re.sub(r"[\W_]+", "", str(name).replace("'", "prime")).lower()


class Header:
    def __init__(
        self,
        required: Names,
        optional: Names,
        renamed: Mapping[str, str | None] | None = None,
        matters: Callable[[str, Iterable[str]], bool] = lambda title, found: False,
    ) -> None:
        """`renamed` gives the table's own headers for some columns, which are then required, or None for no column.

        `matters` says whether an unknown column could change the answer if it held flags, given the columns found.
        """
        names = {**required, **optional}
        own = {one_of("column", column, names): header for column, header in (renamed or {}).items()}
        for column in (column for column in required if own.get(column, column) is None):
            raise InputError(f"the column {column!r} is needed, so columns must give its header, and not None.")
        self.required = {**required, **{column: [header] for column, header in own.items() if header is not None}}
        self._names = {column: headers for column, headers in names.items() if column not in own} | self.required
        self._renamed, self._matters = own, matters

    def score(self, cells: Iterable[object]) -> int:
        """How many of the required columns a row names."""
        present = set(map(plain_name, cells))
        return sum(not present.isdisjoint(map(plain_name, names)) for names in self.required.values())

    def layout(self, cells: Sequence[object], source: str, first_cells: Callable[[int], Iterable[Any]]) -> Layout:
        """`first_cells` gives some of a column, so that few columns need to be read in case they are flags."""
        plain, places = list(map(plain_name, cells)), dict[str, int]()
        taken = set(map(plain_name, filter(None, self._renamed.values())))
        for column, names in self._names.items():
            free = (name for name in map(plain_name, names) if column in self._renamed or name not in taken)
            name = next((name for name in free if name in plain), None)
            if name is not None and plain.count(name) > 1:
                raise InputError(f"{source} has {plain.count(name)} columns named {names[0]!r}. Keep one.")
            if name is not None:
                places[column] = plain.index(name)
        if missing := [column for column in self.required if column not in places]:
            raise InputError(f"{source} {self._lack(missing, cells)}")
        titles = list(map(str, cells))
        others = [place for place, title in enumerate(titles) if self._matters(title, places)]
        others = [place for place in others if place not in places.values() and could_be_flags(first_cells(place))]
        return Layout(places, others, titles)

    def _lack(self, missing: list[str], cells: Sequence[object]) -> str:
        found = [str(cell)[:40] for cell in cells[:30] if str(cell).strip()]
        if re.search(r"[\0-\x08]", "".join(found)):
            return "is not a table in text. A workbook or a compressed file needs its own suffix, such as .xlsx or .gz."
        hint = f"If it has another header, give that as in --column {missing[0]}=HEADER (in Python, columns=)."
        if missing == ["probability"]:
            hint += " For a log of steps, use fit."
        wanted = " or ".join(repr(self.required[column][0]) for column in missing)
        return f"has no column {wanted}. Columns found: {', '.join(map(repr, found)) or 'none'}. {hint}"
