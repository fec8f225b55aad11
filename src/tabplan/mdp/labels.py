"""The user's names for states and actions, in the order of their indices."""

import contextlib
import functools
import itertools
import operator
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ..runtime.errors import InputError, check_count, unhashable, unknown
from ..runtime.types import NONE, ArrayLike, Indices, Label
from .hashing import as_label, as_literal
from .limits import MAX_STATES

_WHOLE = int, np.integer
_WORTH_A_DICT = 1 / 8  # with fewer than this share of the labels to find, each is looked up by itself


class Labels(Sequence[Any]):
    """A sequence of distinct labels that can find each of them."""

    def __init__(self, kind: str, items: Sequence[Label]) -> None:
        self.kind = kind
        self.items = items

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, index: Any) -> Any:
        return self.items[index]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.items)

    def __contains__(self, label: object) -> bool:
        return self.find(label) is not None

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Sequence):
            return NotImplemented
        return self is other or (len(self) == len(other) and all(map(operator.eq, self, other)))

    def __repr__(self) -> str:
        shown = ", ".join(repr(self[index]) for index in range(min(len(self), 8)))
        return f"[{shown}, ... {len(self):,} in all]" if len(self) > 8 else f"[{shown}]"

    @functools.cached_property
    def positions(self) -> dict[Label, int]:
        return dict(zip(self, itertools.count()))

    @functools.cached_property
    def _positions_by_text(self) -> dict[str | None, int]:
        return dict(zip(self.texts(), itertools.count()))

    def find(self, label: Any) -> int | None:
        if isinstance(items := self.items, range) and isinstance(label, _WHOLE):
            return items.index(int(label)) if int(label) in items else None
        try:
            return self.positions.get(label)
        except TypeError:
            if isinstance(label, np.ndarray):  # as an environment gives its observations
                return self.find(as_label(label))
            raise unhashable(self.kind, label) from None

    def is_one(self, mapping: Mapping[Any, Any]) -> bool:
        """Whether a dict stands for one label, and not for several with a number for each."""
        return False

    def index(self, label: Any, start: int = 0, stop: int | None = None) -> int:
        """The position of `label`, or of the label that is written as it is."""
        if (position := self._position(label)) is None:
            raise self._unknown(label)
        return position

    def _position(self, label: Any) -> int | None:
        position = self.find(label)
        return self.find_text(str(label)) if position is None and label is not None else position

    def _unknown(self, label: Any) -> InputError:
        return unknown(self.kind, label, self)

    def locate(self, labels: Sequence[Any]) -> Indices:
        """As `index`, for many labels at once. One that is unknown is NONE."""
        if labels is self:
            return np.arange(len(self))
        found = np.full(len(labels), NONE)
        if len(labels) > _WORTH_A_DICT * len(self):
            with contextlib.suppress(TypeError):  # one that cannot be hashed is named below
                found[:] = list(map(self.positions.get, labels, itertools.repeat(NONE)))
        if len(missed := np.flatnonzero(found == NONE)) > _WORTH_A_DICT * len(self):  # they may be written as text
            texts = (label if isinstance(label := labels[place], str) else None for place in missed.tolist())
            found[missed] = [self._positions_by_text.get(text, NONE) for text in texts]
        for place in np.flatnonzero(found == NONE).tolist():
            found[place] = NONE if (position := self._position(labels[place])) is None else position
        return found

    def indices(self, labels: Sequence[Any]) -> Indices:
        """As `index`, for many labels at once."""
        found = self.locate(labels)
        if (found == NONE).any():
            raise self._unknown(labels[int(found.argmin())])
        return found

    def find_text(self, text: str) -> int | None:
        written = self._positions_by_text
        parts = [part.strip() for part in text.strip(" ()").split(",")]  # of a tuple, as it is typed
        spellings = text, f"({', '.join(parts)})", str(tuple(part.strip("'") for part in parts))
        return next((written[spelling] for spelling in spellings if spelling in written), None)

    def texts(self) -> list[str]:
        """Each label as it is written in files and on the screen."""
        return distinct_texts(self)

    def literals(self) -> list[str]:
        """Each label as Python source."""
        return [repr(as_literal(label)) for label in self]

    def in_shown_order(self, indices: Indices) -> Indices:
        """As a table or a picture lists them."""
        return indices

    def plus(self, label: Label) -> "Labels":
        return Labels(self.kind, [*self, label])

    def take(self, indices: Indices) -> list[Any]:
        return list(map(self.items.__getitem__, indices.tolist()))


def distinct_texts(labels: Collection[Any]) -> list[str]:
    """Where labels would be written alike, as 1 and "1" would, those that are not text get their type added."""
    texts = list(map(str, labels))
    if len(set(texts)) < len(texts):
        counts = Counter(texts)
        for place, label in enumerate(labels):
            if counts[texts[place]] > 1 and not isinstance(label, str):
                counts[named := f"{label} ({type(label).__name__})"] += 1
                texts[place] = named if counts[named] == 1 else f"{named} {counts[named]}"
    return texts


def labelled(kind: str, items: int | Iterable[Label]) -> Labels:
    """The user's labels, checked, or that many numbers from 0."""
    if isinstance(items, int | np.integer):
        return Labels(kind, range(check_count(f"the number of {kind}s", items, 1)))
    labels = Labels(kind, plain(items))
    check_count(f"the number of {kind}s", len(labels), 1)
    for position, label in enumerate(labels):
        if labels.find(label) != position:
            raise InputError(f"the {kind} label {label!r} is given twice.")
    return labels


def several(labels: Any) -> list[Any]:
    """From some labels, one of them, or None."""
    return [] if labels is None else [labels] if isinstance(labels, str | int | np.integer) else plain(labels)


def plain(items: Any) -> list[Any]:
    """A list of Python's own objects, also from an array."""
    if operator.length_hint(items) > MAX_STATES:
        raise InputError(f"a list of {len(items):,} labels or values is past the limit of {MAX_STATES:,}.")
    return list(items.tolist() if isinstance(items, ArrayLike) else items)
