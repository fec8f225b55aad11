"""Finding a table's header row, and the columns in it."""

import itertools
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from ..runtime.errors import InputError, MissingColumnError, one_of
from .cells import Layout, could_be_flags

TITLE_ROWS = 50
"""How far down a header is looked for."""

SAMPLE_CELLS = 50
"""How much of a column is read to see whether it could hold flags."""

Names = Mapping[str, Sequence[str | Sequence[str]]]
"""For each column, the headers that it may go by, best first. A list of headers is a label in several parts."""

Renamed = Mapping[str, str | Sequence[str] | None]
"""The user's `columns`. For some of ours: the table's own header, several for a label in parts, or None for none."""

FirstCells = Callable[[int], Iterable[Any]]

_LIKE_CHANCE = re.compile("^pr$|prob|chance|likelihood|weight|odds|share|percent|freq|count$")
_LABELS = "state", "action", "next_state", "episode"


def plain_name(name: object) -> str:
    return re.sub(r"[\W_]+", "", str(name).replace("'", "prime")).lower()


class Header:
    def __init__(
        self,
        required: Names,
        optional: Names,
        renamed: Renamed | None = None,
        matters: Callable[[str, Iterable[str]], bool] = lambda title, found: False,
        refine: Callable[[Layout, str, FirstCells], Layout] = lambda layout, source, first_cells: layout,
    ) -> None:
        """The columns that are `renamed` are required.

        `matters` says whether an unknown column could change the answer if it held flags, given the columns found.
        `refine` has the last word on the layout.
        """
        names = {**required, **optional}
        own = {one_of("column", column, names): header for column, header in (renamed or {}).items()}
        for column in (column for column in required if own.get(column, column) is None):
            raise InputError(f"the column {column!r} is needed, so columns must give its header, and not None.")
        given = {column: spellings(column, header) for column, header in own.items() if header is not None}
        self.required: Names = {**required, **given}
        self._names = {column: headers for column, headers in names.items() if column not in own} | self.required
        self._renamed, self._matters, self._refine = own, matters, refine
        self._taken = {name for headers in given.values() for header in headers for name in _plain_parts(header)}

    def score(self, cells: Iterable[object]) -> int:
        """How many of the required columns a row names."""
        present = set(map(plain_name, cells))
        return sum(any(present.issuperset(_plain_parts(name)) for name in names) for names in self.required.values())

    def layout(self, cells: Sequence[object], source: str, first_cells: FirstCells) -> Layout:
        """`first_cells` gives some of a column, so that few columns need to be read in case they are flags."""
        plain, places, parts = list(map(plain_name, cells)), dict[str, int](), dict[str, list[str]]()
        for column, names in self._names.items():
            free = set(plain) if column in self._renamed else set(plain) - self._taken
            found = next(filter(free.issuperset, map(_plain_parts, names)), [])
            if not found and column in ("state", "next_state") and "state" not in plain:
                found = [] if column in self._renamed else _in_parts(plain_name(column), plain)
            for name in (name for name in found if plain.count(name) > 1):
                shown = names[0] if len(found) == 1 else cells[plain.index(name)]
                raise InputError(f"{source} has {plain.count(name)} columns named {shown!r}. Keep one.")
            if found:
                parts[column] = [column] if len(found) == 1 else [f"{column} {part}" for part in range(len(found))]
                places |= zip(parts[column], map(plain.index, found))
        if missing := [column for column in self.required if column not in parts]:
            error = MissingColumnError(f"{source} {self._lack(missing, cells)}")
            unread = [place for place in range(len(cells)) if place not in places.values()]
            error.suits_a_log = "probability" in missing and not any(
                _LIKE_CHANCE.search(plain[place]) for place in unread
            )
            raise error
        titles = list(map(str, cells))
        others = [place for place, title in enumerate(titles) if self._matters(title, places)]
        others = [place for place in others if place not in places.values() and could_be_flags(first_cells(place))]
        numeric = places.keys() & {"probability", "reward", "value"}
        return self._refine(Layout(places, others, titles, parts, numeric), source, first_cells)

    def _lack(self, missing: list[str], cells: Sequence[object]) -> str:
        found = [str(cell)[:40] for cell in cells[:30] if str(cell).strip()]
        if re.search(r"[\0-\x08]", "".join(found)):
            return "is not a table in text. A workbook or a compressed file needs its own suffix, such as .xlsx or .gz."
        hint = f"If it has another header, give that as in --column {missing[0]}=HEADER (in Python, columns=)."
        if missing == ["probability"]:
            hint += " For a log of steps, use fit."
        wanted = " or ".join(repr(self.required[column][0]) for column in missing)
        return f"has no column {wanted}. Columns found: {', '.join(map(repr, found)) or 'none'}. {hint}"


def spellings(column: str, header: str | Sequence[str]) -> list[str | Sequence[str]]:
    """What the user's header for a column may stand for. On the command line, commas separate a label's parts."""
    if not isinstance(header, list | tuple):
        return [header, header.split(",")] if column in _LABELS and isinstance(header, str) else [header]
    if not header or (len(header) > 1 and column not in _LABELS):
        raise InputError(f"the {column} is one column, so columns must give one header for it, not {header!r}.")
    return [header]


def _in_parts(name: str, plain: list[str]) -> list[str]:
    """Such as state_0 and state_1, or state_stock. Each needs its next_state_ too, or they may be two steps' states."""
    places = itertools.takewhile(lambda place: {f"state{place}", f"nextstate{place}"} <= set(plain), itertools.count())
    named = (title.removeprefix("state") for title in plain if title.startswith("state") and f"next{title}" in plain)
    return [f"{name}{part}" for part in list(places) or named]


def _plain_parts(header: str | Sequence[str]) -> list[str]:
    return list(map(plain_name, header if isinstance(header, list | tuple) else [header]))
