"""Marks on the code that a kernel may call. They change nothing in Python, and the compiler reads them later."""

import inspect
import linecache
import re
import sys
from collections.abc import Callable
from types import CodeType, FunctionType
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])
Class = TypeVar("Class", bound=type)

PACKAGE = __name__.partition(".")[0]
INLINED: set[Callable[..., Any]] = set()
CALLING_PYTHON: set[type] = set()
SET_FIELDS: dict[type, str] = {}


def inlined(function: Function) -> Function:
    """Let compiled code call `function`, at no cost per call."""
    INLINED.add(function)
    return function


def part(cls: Class) -> Class:
    """Let kernels call the methods of a NamedTuple of arrays, numbers and other parts."""
    if not issubclass(cls, tuple) or "_fields" not in dir(cls):
        raise TypeError(f"a part must be a typing.NamedTuple, and {cls.__name__} is not")
    # Both are kept on the class, so that they travel with it to other processes.
    cls._is_part = True  # type: ignore[attr-defined]
    if not is_ours(cls):
        cls._sources = _sources(cls)  # type: ignore[attr-defined]
    return cls


def _sources(cls: type) -> dict[str, str]:
    """The text of each method that has one. It is read at once, since the file may be edited later."""
    sources = {}
    for name, method in methods_of(cls).items():
        code = method.__code__
        linecache.checkcache(code.co_filename)
        lines = linecache.getlines(code.co_filename)[code.co_firstlineno - 1 :]
        if lines and re.match(rf"\s*def {re.escape(code.co_name)}\(", lines[0]):
            sources[name] = "".join(inspect.getblock(lines))
    return sources


def written_by_set(field: str) -> Callable[[Class], Class]:
    """In users' code, `part.field[index] = value` then means `part.set(index, value)`."""

    def mark(cls: Class) -> Class:
        SET_FIELDS[cls] = field
        return cls

    return mark


def calls_python(cls: Class) -> Class:
    """Mark a part that does so at every step. Its kernels keep the GIL, since taking it each time is slow."""
    CALLING_PYTHON.add(cls)
    return cls


def is_part(cls: type) -> bool:
    return hasattr(cls, "_is_part")


def is_ours(thing: Any) -> bool:
    """Whether a function or a class is the same in every process that has this package."""
    return bool(str(thing.__module__).partition(".")[0] == PACKAGE and "<locals>" not in thing.__qualname__)


def methods_of(cls: type) -> dict[str, FunctionType]:
    members = {name: member for base in reversed(cls.__mro__) for name, member in vars(base).items()}
    written = {name: member for name, member in members.items() if isinstance(member, FunctionType)}
    return {name: method for name, method in written.items() if method.__module__ != "collections" and name[:2] != "__"}


def names_in(code: CodeType) -> set[str]:
    """The globals and the attributes that some code reads."""
    return set(code.co_names).union(*(names_in(inner) for inner in code.co_consts if isinstance(inner, CodeType)))


def surroundings(function: FunctionType) -> dict[str, Any]:
    """The globals and the closure that a function reads."""
    found = {name: function.__globals__[name] for name in names_in(function.__code__) & function.__globals__.keys()}
    cells = zip(function.__code__.co_freevars, function.__closure__ or ())
    return found | {name: cell.cell_contents for name, cell in cells}


def is_compiled(function: object) -> bool:
    """Whether a user's function is one of Numba's. Asking does not import Numba."""
    extending = sys.modules.get("numba.extending")
    return extending is not None and bool(extending.is_jitted(function))
