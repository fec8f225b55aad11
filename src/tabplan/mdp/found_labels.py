"""The labels of states that were found on the way."""

import contextlib
import functools
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..runtime.errors import InputError
from ..runtime.types import NONE, Indices, Label
from .hashing import is_hashable
from .labels import Labels
from .marked_labels import is_marked
from .observations import FunctionLabeller, is_number, saved_form

if TYPE_CHECKING:
    from .found import FoundStates


class StableLabels(Labels):
    """Labels that a file can find again, with no list of the problem's to match them against."""

    def literals(self) -> list[str]:
        return [repr(saved_form(label)) for label in self]


class FoundLabels(StableLabels):
    """The first `count` states that were found. They are looked up by observations, and by their labels."""

    def __init__(self, found: "FoundStates", count: int) -> None:
        self.kind, self._found, self._count, self.labeller = "state", found, count, found.finding.labeller

    @functools.cached_property
    def items(self) -> Sequence[Label]:  # type: ignore[override]
        return self._found.labels[: self._count]

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: Any) -> Any:
        return self.items[index] if isinstance(index, slice) else self._found.labels[range(self._count)[index]]

    def literals(self) -> list[str]:
        literals = [repr(saved_form(label)) for label in self.items]
        if len(set(literals)) < len(set(self.items)):
            twice = Counter(literals).most_common(1)[0][0]
            raise InputError(
                f"two states are both written as {twice}. Give their class a __repr__ that tells them apart."
            )
        return literals

    def find(self, label: Any) -> int | None:
        number = self._found.number(self.label_of(label))
        return number if number is not None and number < self._count else None

    def find_text(self, text: str) -> int | None:
        return None if self.labeller.merges and not text.startswith("(") else super().find_text(text)

    def locate(self, labels: Sequence[Any]) -> Indices:
        positions = range(len(self)) if labels is self else map(self._position, labels)
        return np.array([NONE if position is None else position for position in positions], np.int64)

    def in_shown_order(self, indices: Indices) -> Indices:
        """Sorted, if they can be, since the order in which they were found means nothing to a reader."""
        labels = self.take(indices)
        keys = self.labeller.coordinates(labels).tolist() or labels
        with contextlib.suppress(TypeError):
            return indices[sorted(range(len(keys)), key=keys.__getitem__)]
        return indices

    def label_of(self, given: Any) -> Any:
        """`given` is an observation, unless it is one of the labels and cannot be an observation."""
        if not isinstance(self.labeller, FunctionLabeller):
            return self.labeller(given)
        is_label, example = is_hashable(given) and self._found.number(given) is not None, self._found.example
        is_unlike = example is not None and _form(given, True) != _form(example, True)
        if is_label and (is_unlike or is_marked(given)):
            return given
        try:
            return self.labeller(given)
        except InputError:
            if is_label:
                return given
            raise

    def could_be_one(self, given: Any) -> bool:
        """Whether it has the shape of an observation or of a label."""
        examples = [example for example in (self._found.example, *self._found.labels[:1]) if example is not None]
        return _form(given) in map(_form, examples) or isinstance(given, np.ndarray | Mapping)


def _form(thing: Any, with_kinds: bool = False) -> Any:
    """How it is nested."""
    if isinstance(thing, tuple) or (not with_kinds and isinstance(thing, list | np.ndarray) and np.iterable(thing)):
        return tuple(_form(item, with_kinds) for item in thing)
    return with_kinds and ("number" if is_number(thing) else "text" if isinstance(thing, str) else type(thing))
