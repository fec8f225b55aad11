"""Finding a table's header row, and the columns in it."""

import difflib
import re
import warnings
from collections.abc import Iterable, Mapping, Sequence

from ..core.errors import InputError, one_of

TITLE_ROWS = 50
"""How far down a header is looked for."""

Names = Mapping[str, Sequence[str]]
"""For each column, the headers that it may go by, best first."""

_ENDINGS = {"terminated", "done"}


def _plain(name: object) -> str:
    return re.sub(r"[\W_]+", "", str(name).replace("'", "prime")).lower()


class Header:
    def __init__(self, required: Names, optional: Names, renamed: Mapping[str, str] | None = None) -> None:
        """`renamed` gives the table's own headers for some columns, which are then required."""
        if not isinstance(renamed, Mapping | None):
            raise InputError(f'columns must be a dict, such as {{"state": "from"}}, not {renamed!r}.')
        names = {**required, **optional}
        own = {one_of("column", column, names): [header] for column, header in (renamed or {}).items()}
        self.required, self._names = {**required, **own}, names | own

    def score(self, cells: Iterable[object]) -> int:
        """How many of the required columns a row names."""
        present = set(map(_plain, cells))
        return sum(not present.isdisjoint(map(_plain, names)) for names in self.required.values())

    def places(self, cells: Sequence[object], source: str) -> dict[str, int]:
        plain, places = list(map(_plain, cells)), {}
        for column, names in self._names.items():
            name = next((name for name in map(_plain, names) if name in plain), None)
            if name is not None and plain.count(name) > 1:
                raise InputError(f"{source} has {plain.count(name)} columns named {names[0]!r}. Keep one.")
            if name is not None:
                places[column] = plain.index(name)
        if missing := [column for column in self.required if column not in places]:
            raise InputError(f"{source} {self._lack(missing, cells)}")
        if _ENDINGS & self._names.keys() and not _ENDINGS & places.keys():
            for unread in (cell for place, cell in enumerate(cells) if place not in places.values()):
                if difflib.get_close_matches(_plain(unread), ["terminated", "ended", "ends", "done"], cutoff=0.8):
                    message = f"{source}: the column {unread!r} is not read. If it marks endings, name it 'terminated'."
                    warnings.warn(message, stacklevel=2)
        return places

    def _lack(self, missing: list[str], cells: Sequence[object]) -> str:
        found = [str(cell)[:40] for cell in cells[:30] if str(cell).strip()]
        if re.search(r"[\0-\x08]", "".join(found)):
            return "is not a table in text. A workbook or a compressed file needs its own suffix, such as .xlsx or .gz."
        hint = f"If it has another header, give that as in --column {missing[0]}=HEADER (in Python, columns=)."
        if missing == ["probability"]:
            hint += " For a log of steps, use fit."
        wanted = " or ".join(repr(self.required[column][0]) for column in missing)
        return f"has no column {wanted}. Columns found: {', '.join(map(repr, found)) or 'none'}. {hint}"
