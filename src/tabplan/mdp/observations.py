"""From what a world shows to the label of a state."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from ..runtime.errors import InputError, cause, counted
from ..runtime.types import Floats, Label
from .bins import Cuts
from .hashing import as_label, as_literal, stable_text
from .marked_labels import marked, unmarked

_FAR = 1e9  # between two labels that differ in a quantity which is not cut


def quantities(observation: Any) -> list[Any]:
    """The numbers and words of an observation, in order. Those of a dict go by their keys, sorted."""
    if isinstance(observation, np.ndarray):
        return list(observation.ravel().tolist())
    if isinstance(observation, Mapping) and observation:
        observation = [observation[key] for key in sorted(observation, key=str)]
    if isinstance(observation, tuple | list):
        return [quantity for part in observation for quantity in quantities(part)]
    return [observation]


class Labeller:
    """Gives the label of an observation. This one keeps all of it, and its subclasses merge some."""

    description = ""  # what `state=` was

    def __call__(self, observation: Any) -> Any:
        return as_label(observation)

    def kept(self, label: Any) -> Any:
        """A label, as it is kept and handed out."""
        return label

    @property
    def merges(self) -> bool:
        return bool(self.description)

    def stored(self) -> dict[str, Any]:
        """As JSON, for `stored_labeller`."""
        return {"description": self.description}

    def coordinates(self, labels: Iterable[Any]) -> Floats:
        """A row for each label. It is empty unless there is a distance between them."""
        return np.zeros(0)


class FunctionLabeller(Labeller):
    description = "a function"

    def __init__(self, function: Callable[[Any], Any] | None) -> None:
        """It is None for an agent from a file, which holds no code."""
        self.function = function

    def __call__(self, observation: Any) -> Any:
        if self.function is None:
            raise InputError("the agent's states came from a function, which is not saved. Pass it again as state=.")
        try:
            label = self.function(observation)
        except Exception as error:
            raise InputError(f"state= failed on the observation {observation!r:.200}, with {cause(error)}") from error
        if label is None:
            raise InputError(f"state= gave None for the observation {observation!r:.200}. It must return a label.")
        return as_label(label)

    def kept(self, label: Any) -> Any:
        return marked(label)


class BinLabeller(Labeller):
    """A label has the range of each quantity, such as "0.1 to 0.2". With one quantity, it is that range alone."""

    def __init__(self, description: str, cuts: Sequence[Cuts | None]) -> None:
        self.description, self.cuts = description, cuts
        self._others: dict[Any, float] = {}

    def __call__(self, observation: Any) -> Any:
        values = quantities(observation)
        if len(values) != len(self.cuts) or any(value != value for value in values):
            raise InputError(f"{self.description} cuts {counted(len(self.cuts), 'number')}, not {observation!r:.200}.")
        parts = [value if cuts is None else cuts.label(value) for cuts, value in zip(self.cuts, values)]
        return tuple(parts) if len(parts) > 1 else parts[0]

    def stored(self) -> dict[str, Any]:
        return super().stored() | {"edges": [cuts and list(cuts.edges) for cuts in self.cuts]}

    def coordinates(self, labels: Iterable[Any]) -> Floats:
        ranks = [{text: rank for rank, text in enumerate(cuts.labels if cuts else ())} for cuts in self.cuts]

        def coordinate(own: dict[str, int], part: Any) -> float:
            return own[part] if part in own else self._others.setdefault(part, _FAR * (len(self._others) + 1))

        return np.array([list(map(coordinate, ranks, quantities(label))) for label in labels], float)


def stored_labeller(stored: Mapping[str, Any]) -> Labeller:
    if "edges" in stored:
        cuts = [None if edges is None else Cuts(tuple(map(float, edges))) for edges in stored["edges"]]
        return BinLabeller(str(stored["description"]), cuts)
    return FunctionLabeller(None) if stored["description"] else Labeller()


def is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def has_fraction(label: Any) -> bool:
    if dataclasses.is_dataclass(label):
        label = tuple(getattr(label, field.name) for field in dataclasses.fields(label))
    return (
        any(map(has_fraction, label))
        if isinstance(label, tuple)
        else isinstance(label, float | np.floating) and bool(label % 1)
    )


def saved_form(label: Label) -> Any:
    """As a file keeps a state that was found, or one of its actions."""
    return as_literal(unmarked(label), stable_text)
