"""The columns that only logs have: a time, numbers to cut into bins, and perhaps no next state."""

import contextlib
import itertools
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ..mdp.bins import Bins, Cuts
from ..runtime.errors import InputError, unknown
from ..runtime.types import Flags, Floats
from .cells import Encoded, Layout, Sheet
from .header import SAMPLE_CELLS, FirstCells, Renamed, plain_name
from .numerals import Numerals
from .parts import cut
from .times import read_time

_TIMES = [
    *("step", "timestep", "stepindex", "stepid", "stepnumber", "frameindex"),
    *("timestamp", "datetime", "date", "time", "t", "period", "day", "week", "month", "year", "createdat"),
]
_LIKE_NEXT = re.compile(r"next|^new|after|successor|^to(state)?$|^result|prime$|^(s|state|obs)2$|^sp$|^dest")
_UNITS = (
    "env|env_?index|run|session|user|customer|client|account|patient|subject|player|unit|machine|device|vehicle|store"
)
_LIKE_EPISODE = re.compile(rf"(\b|_|(?<=[a-z])(?=I))[iI][dD]$|^(?i:{_UNITS})$")
_FEWEST_CONTINUOUS = 30


class Binned(NamedTuple):
    """By the name of each column that is cut."""

    cuts: dict[str, Cuts]
    numbers: dict[str, Floats]
    cells: dict[str, Encoded]


class LogColumns:
    """`bins` is a `Bins` or what makes one, for the state; a dict of those, by header; or False, to cut nothing."""

    def __init__(self, renamed: Renamed, bins: Any) -> None:
        self._renamed, self._bins = renamed, bins
        self._wanted: dict[str, int | Cuts | None] = {}  # by the name of a column of the state or the action

    def refine(self, layout: Layout, source: str, first_cells: FirstCells) -> Layout:
        unread = {place: title for place, title in enumerate(layout.titles) if place not in layout.places.values()}
        if "next_state" not in layout.parts:
            self._refuse_if_unread(layout, source, list(unread.values()))
        if "time" not in self._renamed:
            names = {plain_name(title): place for place, title in unread.items()}
            # A column of flags named t may mark endings.
            for place in (
                names[name] for name in _TIMES if name in names and (name != "t" or names[name] not in layout.others)
            ):
                if "next_state" not in layout.parts or _share_read(first_cells, place, is_time=True) == 1:
                    others = [other for other in layout.others if other != place]
                    layout = layout._replace(places=layout.places | {"time": place}, others=others)
                    layout.parts["time"] = ["time"]
                    break
        self._wanted = self._bins_by_name(layout, source, first_cells)
        numeric = {name for name, wanted in self._wanted.items() if wanted is not None}
        numeric |= {f"next_{name}" for name in numeric} | {"time"}
        return layout._replace(numeric=layout.numeric | numeric & layout.places.keys())

    def _refuse_if_unread(self, layout: Layout, source: str, titles: list[str]) -> None:
        """To take the next row for the next state would be wrong if one of these columns is what it seems."""
        for column, meaning, otherwise, suspects in [
            (
                "next_state",
                "the next state",
                "the next row has it",
                (t for t in titles if _LIKE_NEXT.search(plain_name(t))),
            ),
            ("episode", "the episode", "all rows are one run", filter(_LIKE_EPISODE.search, map(str.strip, titles))),
        ]:
            if column not in self._renamed and column not in layout.parts and (title := next(suspects, None)):
                raise InputError(
                    f"{source} has no column 'next_state', and {title!r} is not read. If that is {meaning}, pass "
                    f'columns={{"{column}": "{title}"}}. If {otherwise}, pass columns={{"{column}": None}}. On the '
                    f"command line, those are --column {column}={title} and --column {column}=none."
                )

    def _bins_by_name(self, layout: Layout, source: str, first_cells: FirstCells) -> dict[str, int | Cuts | None]:
        known = {layout.titles[layout.places[name]]: [name] for name in layout.parts["state"] + layout.parts["action"]}
        known |= {column: layout.parts[column] for column in ("state", "action") if column not in known}
        if self._bins is None or self._bins is False:
            return {name: None for names in known.values() for name in names if self._bins is False}
        wanted: dict[str, int | Cuts | None] = {}
        for title, bins in (self._bins if isinstance(self._bins, Mapping) else {"state": self._bins}).items():
            if not (names := next((names for own, names in known.items() if plain_name(own) == plain_name(title)), [])):
                raise unknown(f"column of the state or the action in {source}:", title, known)
            each = (
                [None] * len(names)
                if bins is None
                else (bins if isinstance(bins, Bins) else Bins(bins)).for_each(len(names))
            )
            # What is given for a whole state passes over its columns of words.
            has_numbers = [_share_read(first_cells, layout.places[name]) > 0 for name in names]
            wanted |= {name: own for name, own, fits in zip(names, each, has_numbers) if fits or not any(has_numbers)}
        return wanted

    def binned(self, sheet: Sheet, terminated: Flags) -> Binned:
        found = Binned({}, {}, {})
        for name in [*sheet.parts["state"], *sheet.parts["action"]]:
            if name not in self._wanted:
                _refuse_if_continuous(sheet, name)
            elif (wanted := self._wanted[name]) is not None:
                is_optional = name.startswith("action") and "next_state" not in sheet
                numbers = {name: sheet.numbers(name, np.ones(len(sheet), bool) if is_optional else None)}
                if f"next_{name}" in sheet.numeric:
                    numbers[f"next_{name}"] = sheet.numbers(f"next_{name}", terminated)
                cuts = wanted if isinstance(wanted, Cuts) else Cuts.evenly(wanted, *_usual_range(numbers[name]))
                found.cuts[name], found.numbers[name] = cuts, numbers[name]
                found.cells.update({column: cut(own, cuts) for column, own in numbers.items()})
        return found


def _share_read(first_cells: FirstCells, place: int, is_time: bool = False) -> float:
    """Of a column's first cells that are not empty, the share that are numbers, or times."""
    cells, read, numerals = itertools.islice(first_cells(place), SAMPLE_CELLS), 0, Numerals(",")
    numerals.notice_texts(["0.5"])
    filled = [cell for cell in cells if cell is not None and str(cell).strip()]
    for cell in filled:
        with contextlib.suppress(ValueError):
            read += (read_time(numerals, cell) if is_time else numerals.read(cell)) is not None
    return read / max(len(filled), 1)


def _usual_range(numbers: Floats) -> tuple[float, float]:
    """From the least to the greatest, but for far outliers, which would leave all else in one bin."""
    if np.isnan(numbers).all():
        return 0.0, 0.0
    least, low, high, most = np.nanquantile(numbers, [0, 0.01, 0.99, 1], method="nearest").tolist()
    if low == high:
        return least, most
    inliers = numbers[(numbers >= 2 * low - high) & (numbers <= 2 * high - low)]
    return float(inliers.min()), float(inliers.max())


def _refuse_if_continuous(sheet: Sheet, name: str) -> None:
    """That is where numbers hardly repeat, unless they fill much of an even grid, as counted states do."""
    cells = sheet.encoded(name).distinct
    if len(cells) < _FEWEST_CONTINUOUS or len(cells) <= len(sheet) / 2:
        return
    try:
        numbers = np.array([float(str(cell).replace(",", ".")) for cell in cells[:100_000] if cell != ""])
    except ValueError:
        return
    if np.isfinite(numbers).all() and np.ptp(numbers) > 3 * len(cells) * np.diff(np.unique(numbers)).min(
        initial=np.inf
    ):
        title = sheet.titles[name]
        raise InputError(
            f"{sheet.source}: the column {title!r} looks continuous, with {len(cells):,} different numbers in "
            f'{len(sheet):,} rows. Cut it into bins, as in bins={{"{title}": 10}} (--bins {title}=10). If each '
            f'number is a label, pass bins={{"{title}": None}} (--bins {title}=none).'
        )
