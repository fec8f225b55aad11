"""The user's names for states and actions, in the order of their indices."""

import functools
import operator
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from .errors import InputError, check_count, unhashable, unknown
from .types import Indices, Label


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
        return {label: index for index, label in enumerate(self)}

    @functools.cached_property
    def _positions_by_text(self) -> dict[str, int]:
        return {text: index for index, text in enumerate(self.texts())}

    def find(self, label: Any) -> int | None:
        if isinstance(self.items, range) and isinstance(label, int | np.integer):
            return self.items.index(int(label)) if int(label) in self.items else None
        try:
            return self.positions.get(label)
        except TypeError:
            raise unhashable(self.kind, label) from None

    def index(self, label: Any, start: int = 0, stop: int | None = None) -> int:
        """The position of `label`, or of the label that is written as it is."""
        position = self.find(label)
        if position is None and isinstance(label, str | int | np.integer):
            position = self.find_text(str(label))
        if position is None:
            raise unknown(self.kind, label, self)
        return position

    def find_text(self, text: str) -> int | None:
        written = self._positions_by_text
        return written.get(text, written.get(f"({text.replace(' ', '').strip('()').replace(',', ', ')})"))

    def texts(self) -> list[str]:
        """Each label as it is written in files and on the screen."""
        return [str(label) for label in self]

    def take(self, indices: Indices) -> list[Any]:
        return [self[index] for index in indices.tolist()]


def labelled(kind: str, items: int | Iterable[Label]) -> Labels:
    """The user's labels, checked, or that many numbers from 0."""
    if isinstance(items, int | np.integer):
        return Labels(kind, range(check_count(f"the number of {kind}s", items, 1)))
    labels = Labels(kind, plain(items))
    for position, label in enumerate(labels):
        if labels.find(label) != position:
            raise InputError(f"the {kind} label {label!r} is given twice.")
    return labels


def plain(items: Any) -> list[Any]:
    """A list of Python's own objects, also from an array."""
    return list(items.tolist() if hasattr(items, "tolist") else items)
