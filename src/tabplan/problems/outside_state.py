"""What an environment may keep outside itself: in its class, or in the globals and closures of its methods.

No copy of the environment has its own, so stepping a copy changes them for the real one too.
"""

import contextlib
import copy
import types
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..mdp.keys import is_same_state
from ..runtime.marks import names_in

_CONTAINERS = (list, dict, set, np.ndarray)
_VALUES = (int, float, str, tuple, type(None), *_CONTAINERS)
_LARGEST = 1000  # entries. A larger one is a table of constants


def _places(layer: Any) -> Iterator[tuple[Any, str]]:
    """Each is a holder, with a name that it has as an attribute or else as a key."""
    for kind in type(layer).__mro__:
        if kind.__module__.partition(".")[0] not in ("gymnasium", "builtins", "typing"):
            yield from ((kind, name) for name in vars(kind) if not name.startswith("__"))
            for method in (member for member in vars(kind).values() if isinstance(member, types.FunctionType)):
                yield from (
                    (method.__globals__, name) for name in names_in(method.__code__) & method.__globals__.keys()
                )
                yield from ((cell, "cell_contents") for cell in method.__closure__ or ())


def _read(holder: Any, name: str) -> Any:
    return holder[name] if isinstance(holder, dict) else getattr(holder, name)


def _write(holder: Any, name: str, value: Any) -> None:
    if isinstance(holder, dict):
        holder[name] = value
    else:
        setattr(holder, name, value)


def _size(value: Any) -> int:
    return value.size if isinstance(value, np.ndarray) else len(value) if isinstance(value, _CONTAINERS) else 0


class OutsideState:
    """What those places hold at one time."""

    def __init__(self, layers: list[Any]) -> None:
        self._saved: list[tuple[Any, str, Any, Any]] = []
        for holder, name in (place for layer in layers for place in _places(layer)):
            with contextlib.suppress(Exception):  # an empty cell, or something that cannot be copied
                value = _read(holder, name)
                if isinstance(value, _VALUES) and _size(value) <= _LARGEST:
                    self._saved.append((holder, name, value, copy.copy(value)))

    def changed(self) -> list[str]:
        return [name for holder, name, _, contents in self._saved if not is_same_state(_read(holder, name), contents)]

    def restore(self) -> None:
        for holder, name, value, contents in self._saved:
            if _read(holder, name) is not value:
                _write(holder, name, value)
            if is_same_state(value, contents):
                continue
            if isinstance(value, dict | set):
                value.clear()
                value.update(contents)
            elif isinstance(value, list | np.ndarray):
                value[:] = contents
