"""Copies of users' functions that read other globals and closures than the originals do."""

import contextlib
import copy
import functools
import pickle
import sys
import sysconfig
from collections.abc import Set
from types import CellType, FunctionType, ModuleType
from typing import Any

from .marks import is_compiled, names_in, surroundings

_LIBRARIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


def detached(function: FunctionType) -> FunctionType:
    """A copy with globals and empty cells of its own, for `surround` to fill. It may be among what it reads."""
    code, cells = function.__code__, tuple(CellType() for _ in function.__code__.co_freevars)
    made = FunctionType(code, dict(function.__globals__), function.__name__, function.__defaults__, cells)
    made.__kwdefaults__ = function.__kwdefaults__
    return made


def surround(function: FunctionType, read: dict[str, Any]) -> None:
    function.__globals__.update(read)
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
        cell.cell_contents = read[name]


def is_users_own(thing: Any) -> bool:
    """Whether a function, a class or a module is defined outside Python's own library and installed packages."""
    module = thing if isinstance(thing, ModuleType) else sys.modules.get(thing.__module__)
    if module is None or module.__name__ == "__main__":
        return True
    file = vars(module).get("__file__")
    return file is not None and not file.startswith(_LIBRARIES)


def snapshot(value: Any, copies: dict[int, Any] | None = None, names: Set[str] = frozenset()) -> Any:
    """A function that goes on seeing what it reads as that is now, as a compiled one would.

    `names` are those used by the function that reads `value`.
    """
    copies = {} if copies is None else copies
    if id(value) in copies:
        return copies[id(value)]
    if isinstance(value, functools.partial):
        arguments = [snapshot(item, copies) for item in value.args]
        keywords = {name: snapshot(item, copies) for name, item in value.keywords.items()}
        return functools.partial(snapshot(value.func, copies), *arguments, **keywords)
    if isinstance(value, FunctionType) and is_users_own(value):
        made = copies[id(value)] = detached(value)
        with contextlib.suppress(ValueError):  # a variable of its closure has not been set yet
            read = surroundings(value)
            surround(made, {name: snapshot(item, copies, names_in(value.__code__)) for name, item in read.items()})
            return made
        return value
    if isinstance(value, ModuleType | type):
        return _with_own_attributes(value, copies, names) if is_users_own(value) else value
    if not is_compiled(value):
        with contextlib.suppress(Exception):  # not all can be copied
            return copies.setdefault(id(value), copy.deepcopy(value))
    return value


def _with_own_attributes(holder: Any, copies: dict[int, Any], names: Set[str]) -> Any:
    """Of a module or a plain class, either of which may hold parameters."""
    used = {name: item for name, item in vars(holder).items() if name in names}
    if isinstance(holder, ModuleType):
        used = {name: snapshot(item, copies, names - {name}) for name, item in used.items()}
        vars(module := ModuleType(holder.__name__)).update(vars(holder) | used)
        return module
    data = {name: snapshot(item, copies) for name, item in used.items() if not hasattr(item, "__get__")}
    is_plain = type(holder) is type and holder.__init__ is object.__init__ and not issubclass(holder, tuple)  # type: ignore[misc]
    return type(holder.__name__, (holder,), data) if data and is_plain else holder


class ByValue:
    """Pickled, it comes back as the thing itself. Pickle alone would look a function up by name, and find another."""

    def __init__(self, thing: Any) -> None:
        self._thing = thing

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle

        return pickle.loads, (cloudpickle.dumps(self._thing),)
