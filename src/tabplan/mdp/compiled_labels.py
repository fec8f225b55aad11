"""From positions to labels and back, in compiled code.

A label may be a tuple of several types, which no loop of Numba's can build. So each function is written out as text.
"""

import enum
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..runtime.faults import CompileError
from ..runtime.types import NONE
from .variables import Variable, VariableLabels, nearest

_MOST_TEXTS = 200


class Writer:
    """No text of the user's goes into the source. Their values are constants that it refers to."""

    def __init__(self) -> None:
        self._constants: dict[str, Any] = {"nearest": nearest, "NONE": NONE}

    def state_at(self, states: VariableLabels) -> Callable[..., Any]:
        values = [
            self._item(variable.items, f"(index // {math.prod(states.shape[place + 1 :])} % {len(variable)})")
            for place, variable in enumerate(states.variables)
        ]
        return self._function("index", [f"return {self._constant(states.state_class)}({', '.join(values)})"])

    def label_at(self, labels: Sequence[Any]) -> Callable[..., Any]:
        return self._function("index", [f"return {self._item(labels, 'index')}"])

    def outcome(self, states: VariableLabels, example: Any) -> Callable[..., Any]:
        """From what a transition returns, in the form of `example`, to (next state or NONE, reward, terminated)."""
        if not isinstance(example, tuple) or len(example) not in (2, 3):
            return self._function("value", ["return NONE, 0.0, False"])
        rest = f"value[1] * 1.0, {'bool(value[2])' if len(example) == 3 else 'False'}"
        after, count, unsound = example[0], len(states.names), "return NONE, 0.0, False"
        lines, unknown = ["index = 0"], f"return NONE, {rest}"
        is_no_state = after is None or (after == "" and states.variables[0].is_numeric)
        if len(example) == 3:
            lines.append(f"if value[2] != 0 and value[2] != 1: {unsound}")
        if isinstance(after, list | dict):
            lines.append(f"if len(value[0]) != {count}: {unknown}")
        elif after == 0 and count > 1:
            return self._function("value", [unsound])
        elif is_no_state or (len(after) if isinstance(after, tuple) else 1) != count:
            return self._function("value", [*lines, unknown])
        fields = getattr(after, "_fields", ())
        order = map(fields.index, states.names) if set(fields) == set(states.names) else range(count)
        for variable, place in zip(states.variables, map(self._constant, states.names) if after == {} else order):
            given = f"value[0][{place}]" if isinstance(after, tuple | list | dict) else "value[0]"
            lines += [*self._position(variable, given, unknown), f"index = index * {len(variable)} + place"]
        return self._function("value", [*lines, f"return index, {rest}"])

    def _position(self, variable: Variable, value: str, unknown: str) -> list[str]:
        if isinstance(steps := _as_range(variable.items), range) and steps.step == 1:
            return [
                f"place = int({value}) - {steps.start}",
                f"if place < 0 or place >= {len(steps)} or {value} != int({value}): {unknown}",
            ]
        if variable.is_numeric:
            search = ", ".join(map(self._constant, variable.search))
            return [f"place = nearest({search}, {value} * 1.0)", f"if place < 0: {unknown}"]
        tests = [f"{place} if {value} == {self._constant(item)} else" for place, item in enumerate(variable)]
        return [f"place = {' '.join(tests)} NONE", f"if place < 0: {unknown}"]

    def _item(self, labels: Sequence[Any], index: str) -> str:
        """An expression for `labels[index]`."""
        if isinstance(steps := _as_range(labels), range):
            return f"({steps.start} + {steps.step} * {index})"
        kinds, first = set(map(type, labels)), labels[0]
        if all(issubclass(kind, int | float | np.number | np.bool_) and not _is_enum(kind) for kind in kinds):
            return f"{self._constant(np.array(labels))}[{index}]"
        if len(kinds) == 1 and isinstance(first, tuple) and set(map(len, labels)) == {len(first)}:
            items = "".join(f"{self._item(column, index)}, " for column in zip(*labels))
            return f"({items})" if type(first) is tuple else f"{self._constant(type(first))}({items})"
        distinct = {label: place for place, label in enumerate(dict.fromkeys(labels))}
        if len(kinds) == 1 and isinstance(first, str | enum.Enum | None) and len(distinct) <= _MOST_TEXTS:
            places = self._constant(np.array([distinct[label] for label in labels]))
            return f"{self._constant(tuple(distinct))}[{places}[{index}]]"
        shown = ", ".join(map(repr, itertools.islice(distinct, 4)))
        raise CompileError(f"values such as {shown} are not all numbers, all short lists of text, or all like tuples")

    def _constant(self, value: Any) -> str:
        self._constants[name := f"constant_{len(self._constants)}"] = value
        return name

    def _function(self, parameter: str, lines: list[str]) -> Callable[..., Any]:
        names: dict[str, Any] = self._constants | {"__name__": __name__}
        exec("\n    ".join([f"def function({parameter}):", *lines]), names)
        return names["function"]  # type: ignore[no-any-return]


def _is_enum(kind: type) -> bool:
    return issubclass(kind, enum.Enum)


def _as_range(labels: Sequence[Any]) -> Sequence[Any]:
    if isinstance(labels, range) or set(map(type, labels)) != {int}:
        return labels
    steps = range(labels[0], labels[0] + len(labels))
    return steps if list(steps) == list(labels) else labels
