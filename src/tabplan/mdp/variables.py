"""States that are made of named variables: every combination of their values, with the last varying fastest."""

import collections
import contextlib
import functools
import itertools
import keyword
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from ..runtime.errors import InputError, as_flag, some_of
from ..runtime.marks import inlined
from ..runtime.types import NONE, Floats, Indices
from .labels import Labels, labelled
from .limits import check_size

_RESULT_COLUMNS = {"action", "value", "gain", "bias", "step", "sweep", "kind", "residual", "reward", "cost"}


@functools.cache
def named_tuple(kind: str, names: tuple[str, ...]) -> Any:
    """A class that can be pickled, though no module defines it."""
    for name in names:
        if not (isinstance(name, str) and name.isidentifier()) or keyword.iskeyword(name) or name[0] == "_":
            raise InputError(
                f"{name!r} cannot be a name, since it is read as {kind.lower()}.name. Use letters, digits and "
                "underscores, begin with a letter, and avoid Python's keywords."
            )
    methods = {
        "__slots__": (),
        "__str__": lambda self: ", ".join(f"{name}={value}" for name, value in zip(names, self)),
        "__reduce__": lambda self: (_remade, (kind, names, tuple(self))),
    }
    return type(kind, (collections.namedtuple(kind, names),), methods)


def _remade(kind: str, names: tuple[str, ...], values: tuple[Any, ...]) -> Any:
    return named_tuple(kind, names)._make(values)


@inlined
def nearest(ascending: Floats, positions: Indices, slack: float, value: float) -> int:
    """The position of the number that is within `slack` of `value`, or NONE."""
    low, high = 0, len(ascending) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if ascending[middle] < value - slack else (low, middle)
    return int(positions[low]) if ascending[low] == value or abs(ascending[low] - value) <= slack else NONE


class Variable(Labels):
    """The values of one variable. Fractions are found up to rounding, so that 0.1 + 0.2 is 0.3."""

    def __init__(self, name: str, values: Any) -> None:
        if isinstance(values, str | set | frozenset) or not isinstance(values, Iterable):
            raise InputError(f"the variable {name} needs its values in order, such as range(10), not {values!r}.")
        if isinstance(values, range) and values:
            check_size(len(values))
        else:
            values = labelled(f"{name} value", values).items
        super().__init__(name, values)
        self.is_numeric = isinstance(values, range) or all(isinstance(value, int | float) for value in values)

    @functools.cached_property
    def search(self) -> tuple[Floats, Indices, float]:
        """What `nearest` needs."""
        order = np.argsort(numbers := np.array(self.items, float))
        finite = numbers[order][np.isfinite(numbers[order])]
        return numbers[order], order, 1e-9 * float(np.diff(finite).min(initial=np.abs(finite).max(initial=0) or 1))

    def find(self, label: Any) -> int | None:
        if isinstance(self.items, range) and isinstance(label, int | np.integer):
            return super().find(label)
        if self.is_numeric and isinstance(label, Real | np.bool_):
            return None if (position := nearest(*self.search, float(label))) == NONE else position
        return super().find(label)

    def find_text(self, text: str) -> int | None:
        """A spreadsheet writes 1.0 as 1, and True as TRUE."""
        if self.is_numeric:
            with contextlib.suppress(ValueError):
                return self.find(float(as_flag(text.strip())))
        return self._positions_by_text.get(text)

    def described(self) -> str:
        if isinstance(self.items, range) and self.items.step == 1:
            return f"{self.kind} runs from {self[0]} to {self[-1]}"
        return f"the values of {self.kind} are {some_of(self, 8)}"


class VariableLabels(Labels):
    """States as named tuples, made on demand. A plain tuple, a dict or a lone variable's value also finds one."""

    def __init__(self, variables: Mapping[str, Any]) -> None:
        if not isinstance(variables, Mapping) or not variables:
            raise InputError("variables must be a dict of names and values, such as {'stock': range(50)}.")
        self.names = tuple(variables)
        named_tuple("State", self.names)
        self.variables = [Variable(name, values) for name, values in variables.items()]
        self.shape = tuple(map(len, self.variables))
        check_size(math.prod(self.shape))
        super().__init__("state", range(math.prod(self.shape)))

    @property
    def state_class(self) -> Any:
        return named_tuple("State", self.names)

    @property
    def columns(self) -> list[str]:
        """The variables' titles in a table, which differ from those of its other columns."""
        taken = _RESULT_COLUMNS | ({"state"} if len(self.names) > 1 else set())
        return [f"state_{name}" if name.lower() in taken else name for name in self.names]

    def coordinates(self, indices: Indices) -> tuple[Indices, ...]:
        """For each variable, the positions of its values in these states."""
        return tuple(np.unravel_index(indices, self.shape))

    def take(self, indices: Indices) -> list[Any]:
        columns = (variable.take(places) for variable, places in zip(self.variables, self.coordinates(indices)))
        return list(map(self.state_class, *columns))

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return self.take(np.array(self.items[index], int))
        rest, values = self.items[index], list[Any]()
        for variable in reversed(self.variables):
            rest, place = divmod(rest, len(variable))
            values.append(variable[place])
        return self.state_class._make(reversed(values))

    def __iter__(self) -> Iterator[Any]:
        return map(self.state_class._make, itertools.product(*self.variables))

    def texts(self) -> list[str]:
        parts = [[f"{variable.kind}={text}" for text in variable.texts()] for variable in self.variables]
        return list(map(", ".join, itertools.product(*parts)))

    def _values(self, label: Any) -> Sequence[Any] | None:
        """One for each variable, if the label has that form."""
        if set(getattr(label, "_fields", ())) == set(self.names):
            label = label._asdict()
        if isinstance(label, Mapping):
            return [label[name] for name in self.names] if label.keys() == set(self.names) else None
        label = label.tolist() if isinstance(label, np.ndarray) else label
        if isinstance(label, tuple | list) and len(label) == len(self.names):
            return label
        return [label] if len(self.names) == 1 else None

    def is_one(self, mapping: Mapping[Any, Any]) -> bool:
        return mapping.keys() == set(self.names)

    def _combined(self, places: Iterable[int | None]) -> int | None:
        index = 0
        for count, place in zip(self.shape, places):
            if place is None:
                return None
            index = index * count + place
        return index

    def find(self, label: Any) -> int | None:
        values = self._values(label)
        return None if values is None else self._combined(map(Variable.find, self.variables, values))

    def _position(self, label: Any) -> int | None:
        """A file may hold some of the values as text."""
        values = self._values(label)
        position = None if values is None else self._combined(map(Variable._position, self.variables, values))
        return self.find_text(label) if position is None and isinstance(label, str) else position

    def find_text(self, text: str) -> int | None:
        parts = [part.strip(" '") for part in re.sub(r"^(State)?\((.*)\)$", r"\2", text.strip()).rstrip(",").split(",")]
        named = {name.strip(): value.strip(" '") for name, _, value in (part.partition("=") for part in parts)}
        values = self._values(named if all("=" in part for part in parts) else parts)
        return None if values is None else self._combined(map(Variable.find_text, self.variables, values))

    def why_unknown(self, label: Any, as_text: bool = False) -> str:
        if ((values := self._values(label)) is not None and not isinstance(label, str)) or len(self.names) == 1:
            for variable, value in zip(self.variables, values or ()):
                if (variable._position if as_text else variable.find)(value) is None:
                    return f"{variable.kind} is {value!r}, but {variable.described()}"
        return f"a state has one value for each of {', '.join(self.names)}"

    def _unknown(self, label: Any) -> InputError:
        return InputError(f"unknown state {label!r}: {self.why_unknown(label, as_text=True)}.")
