"""Copies of users' compiled functions that check their indices."""

import functools
import inspect
import itertools
import zlib
from collections.abc import Hashable, Set
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core.ir import FreeVar, Global

from .jit import is_compiled


def index_checked(function: Any) -> Any:
    """A copy of a user's compiled function in which it, and all that it calls, check their indices.

    Numba checks none by default, and reads garbage or crashes. What has been compiled cannot be changed, and so
    it is copied. Anything else is returned as it is.
    """
    return _checked_copy(function, _fingerprint(function, set())) if is_compiled(function) else function


def with_checked_callees(function: Any) -> Any:
    """As `index_checked`, for a plain function that is about to be compiled."""
    return _relinked(function, {}) if inspect.isfunction(function) else function


@functools.lru_cache(maxsize=64)
def _checked_copy(function: Any, fingerprint: Hashable) -> Any:
    return _relinked(function, {})


def _names_in(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(_names_in(inner) for inner in code.co_consts if isinstance(inner, CodeType)))


def _surroundings(function: Any) -> dict[str, Any]:
    """The globals and the closure that a function reads. Numba froze them when it compiled it, and so do we."""
    plain = getattr(function, "py_func", function)
    found = {name: plain.__globals__[name] for name in _names_in(plain.__code__) & plain.__globals__.keys()}
    found |= {name: cell.cell_contents for name, cell in zip(plain.__code__.co_freevars, plain.__closure__ or ())}
    for overload in itertools.islice(getattr(function, "overloads", {}).values(), 1):
        for block in getattr(overload.type_annotation, "blocks", {}).values():
            reads = (getattr(statement, "value", None) for statement in block.body)
            found |= {
                read.name: read.value for read in reads if isinstance(read, Global | FreeVar) and read.name in found
            }
    return found


def _fingerprint(value: Any, met: set[int], names: Set[str] = frozenset()) -> Hashable:
    """It changes whenever a copy would."""
    if isinstance(value, np.ndarray):  # Numba freezes a small array, and refers to a large one
        return id(value), value.nbytes <= 10**6 and zlib.crc32(value.tobytes())
    if isinstance(value, tuple):
        return tuple(_fingerprint(item, met) for item in value)
    if isinstance(value, ModuleType):
        own = (vars(value)[name] for name in sorted(names & vars(value).keys()))
        return id(value), *(_fingerprint(item, met) for item in own if not isinstance(item, ModuleType))
    if is_compiled(value) and id(value) not in met:
        met.add(id(value))
        names = _names_in(value.py_func.__code__)
        return id(value), *(_fingerprint(item, met, names) for _, item in sorted(_surroundings(value).items()))
    return repr(value) if isinstance(value, int | float | str | np.generic) else id(value)


def _relinked(value: Any, copies: dict[int, Any], names: Set[str] | None = None) -> Any:
    """`names` are those that the caller uses, if `value` is something that it reads."""
    if id(value) in copies:
        return copies[id(value)]
    if isinstance(value, ModuleType) and names is not None:
        callees = {name: member for name in names if is_compiled(member := vars(value).get(name))}
        if not callees:
            return value
        module = ModuleType(value.__name__)
        vars(module).update(vars(value) | {name: _relinked(member, copies) for name, member in callees.items()})
        return module
    if not (is_compiled(value) or names is None):
        return value
    options, plain = getattr(value, "targetoptions", {}), getattr(value, "py_func", value)
    if options.get("boundscheck") is False or options.get("forceobj"):
        return value
    code, cells = plain.__code__, tuple(CellType() for _ in plain.__code__.co_freevars)
    copy = FunctionType(code, dict(plain.__globals__), plain.__name__, plain.__defaults__, cells)
    if is_compiled(value):
        copies[id(value)] = numba.jit(locals=value.locals, **options | {"boundscheck": True})(copy)
    surroundings = {name: _relinked(item, copies, _names_in(code)) for name, item in _surroundings(value).items()}
    copy.__globals__.update(surroundings)
    for name, cell in zip(code.co_freevars, cells):
        cell.cell_contents = surroundings[name]
    if is_compiled(value) and not value._can_compile:  # its signatures were given, and may convert its arguments
        for signature in value.nopython_signatures:
            copies[id(value)].compile(signature)
        copies[id(value)].disable_compile()
    return copies.get(id(value), copy)
