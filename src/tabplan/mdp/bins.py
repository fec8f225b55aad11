"""Cutting numbers into bins, so that a continuous quantity can be a state or an action."""

import bisect
import contextlib
import functools
import itertools
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from ..runtime.errors import InputError, check_count, check_number
from ..runtime.types import ArrayLike, Floats, Indices, Label
from .labels import Labels, plain

MOST_BINS = 100_000
_NUMBER = r"([-+]?\d+\.?\d*(?:e[-+]?\d+)?)"


@dataclass(frozen=True)
class Cuts:
    """The bins of one quantity. Each holds its lower edge, and the two outer ones have no end."""

    edges: tuple[float, ...]

    @classmethod
    def evenly(cls, count: int, low: float, high: float) -> "Cuts":
        """Edges are rounded to a hundredth of a bin's width or finer, so that they can be read."""
        if not low < high:
            return cls(())
        digits = 2 - math.floor(math.log10((high - low) / count))
        return cls(tuple(sorted({round(edge, digits) for edge in np.linspace(low, high, count + 1)[1:-1].tolist()})))

    @functools.cached_property
    def labels(self) -> list[str]:
        if not (texts := [f"{edge + 0.0:.15g}" for edge in self.edges]):
            return ["any"]
        return [f"under {texts[0]}", *map(" to ".join, itertools.pairwise(texts)), f"{texts[-1]} and over"]

    def positions(self, numbers: Floats) -> Indices:
        return np.searchsorted(self.edges, numbers, "right")

    def label(self, value: Any) -> Any:
        """Of a number, or of text that spells one. Anything else stays as it is."""
        with contextlib.suppress(TypeError, ValueError):
            if not math.isnan(number := float(value)):
                return self.labels[bisect.bisect_right(self.edges, number)]
        return value


def range_of(text: Any) -> tuple[float, float] | None:
    """The least and the greatest number in a range such as "under 5", "5 to 10", "10 and over" or "> 10"."""
    if not isinstance(text, str):
        return None
    text = re.sub(r"(?<=\d),(?=\d{3}\b)", "", " ".join(text.lower().split()))
    for pattern, low, high in [
        (f"{_NUMBER} to {_NUMBER}", "at", "short"),
        (f"(?:under|below|<) ?{_NUMBER}", None, "short"),
        (f"(?:up to|at most|<=) ?{_NUMBER}", None, "at"),
        (f"(?:over|above|>) ?{_NUMBER}", "short", None),
        (f"(?:from|at least|>=) ?{_NUMBER}", "at", None),
        (f"{_NUMBER} (?:and over|and above|or more)", "at", None),
    ]:
        if found := re.fullmatch(pattern, text):
            first, last = float(found[1]), float(found.groups()[-1])
            least = {None: -math.inf, "at": first, "short": math.nextafter(first, math.inf)}[low]
            return least, {None: math.inf, "at": last, "short": math.nextafter(last, -math.inf)}[high]
    return None


class Bins:
    """How to cut numbers into bins: `Bins(10)` makes ten of equal width, and `Bins(edges=[100, 200])` cuts there.

    A list has an entry for each of several quantities: a count, a list of edges, or None to leave one as it is.
    For a single quantity, a list of numbers is its edges.
    """

    def __init__(self, bins: Any = None, *, edges: Iterable[float] | None = None) -> None:
        if (bins is None) == (edges is None):
            raise InputError("Bins takes a count or a list, or else edges=, as in Bins(10) or Bins(edges=[100, 200]).")
        self._for_each = plain(bins) if _is_list(bins) else None
        self._for_all = None if self._for_each is not None else _checked(bins) if edges is None else _edges(edges)

    @property
    def has_a_list(self) -> bool:
        return self._for_each is not None

    @property
    def quantities(self) -> int:
        """How many it is for, where nothing else says so."""
        return 1 if all(isinstance(entry, Real) for entry in self._for_each or ()) else len(self._for_each or ())

    def for_each(self, quantities: int) -> list[int | Cuts | None]:
        """A count, the cuts or nothing, for each of so many quantities."""
        if (given := self._for_each) is None:
            return [self._for_all] * quantities
        if quantities == 1 and all(isinstance(entry, Real) for entry in given):
            return [_edges(given)]
        if len(given) != quantities:
            raise InputError(
                f"{self!r} has {len(given)} entries, for {quantities} to cut. Give one for each, or edges=."
            )
        return list(map(_checked, given))

    def __repr__(self) -> str:
        given = self._for_all if self._for_each is None else self._for_each
        return f"Bins(edges={list(given.edges)})" if isinstance(given, Cuts) else f"Bins({given})"


def _is_list(given: Any) -> bool:
    return isinstance(given, list | tuple | range) or (isinstance(given, ArrayLike) and np.ndim(given) > 0)  # type: ignore[arg-type]


def _checked(entry: Any) -> int | Cuts | None:
    if entry is None or _is_list(entry):
        return None if entry is None else _edges(entry)
    return check_count("a number of bins", entry, 1, MOST_BINS)


def _edges(given: Any) -> Cuts:
    if not _is_list(given) or not 0 < len(given) <= MOST_BINS:
        raise InputError(f"the edges of bins are a list of 1 to {MOST_BINS:,} numbers, not {given!r:.80}.")
    edges = [check_number("an edge of a bin", edge) for edge in plain(given) if edge not in (-math.inf, math.inf)]
    for before, after in itertools.pairwise(edges):
        if after <= before:
            raise InputError(f"the edges of bins must rise, but {after:g} comes after {before:g}.")
    return Cuts(tuple(edges))


class BinnedLabels(Labels):
    """Labels that are also found by raw values. With several quantities, a label is a tuple."""

    def __init__(self, kind: str, items: Sequence[Label], cuts: Sequence[Cuts | None]) -> None:
        super().__init__(kind, items)
        self.cuts = cuts

    def binned(self, raw: Any) -> Any:
        parts = [raw] if len(self.cuts) == 1 else plain(raw) if _is_list(raw) else []
        if len(parts) != len(self.cuts):
            return raw
        labels = tuple(part if cuts is None else cuts.label(part) for cuts, part in zip(self.cuts, parts))
        return labels[0] if len(labels) == 1 else labels

    def plus(self, label: Label) -> "BinnedLabels":
        return BinnedLabels(self.kind, [*self, label], self.cuts)

    def find(self, label: Any) -> int | None:
        return super().find(self.binned(label))

    def find_text(self, text: str) -> int | None:
        if (position := super().find_text(text)) is not None or len(self.cuts) == 1:
            return position
        return super().find_text(str(self.binned([part.strip(" '") for part in text.strip("()").split(",")])))
