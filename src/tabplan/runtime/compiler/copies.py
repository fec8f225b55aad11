"""Copies of users' compiled functions that check their indices.

Numba checks none by default, and reads garbage or crashes. What has been compiled cannot be changed, so it is copied.
"""

import contextlib
import functools
import inspect
import itertools
import zlib
from collections.abc import Hashable
from types import ModuleType
from typing import Any, cast

import numba
import numpy as np
from numba.core import ir
from numba.core.registry import cpu_target

from ..closures import detached, surround
from ..marks import Function, is_compiled, names_in, surroundings
from ..trees import rebuilt


def checked_copy(function: Any) -> Any:
    """A copy of a user's compiled function in which it, and all that it calls, check their indices."""
    return _checked_copy(function, _fingerprint(function, set(), set()))


def around_users_code(function: Function) -> Function:
    """Compile with Python's errors, reference counting and index checks, so that it may call the user's code."""
    return cast(Function, numba.njit(_nrt=True, boundscheck=True, error_model="python")(function))


def is_native(function: Any) -> bool:
    """Whether a user's function has been compiled so that compiled code can call it."""
    return any(not overload.objectmode for overload in function.overloads.values())


def with_checked_callees(function: Any) -> Any:
    """As `checked_copy`, for a plain function that is about to be compiled."""
    return _copied(function, {}, None) if inspect.isfunction(function) else function


@functools.lru_cache(maxsize=64)
def _checked_copy(function: Any, fingerprint: Hashable) -> Any:
    return _relinked(function, {}, set())


def _plain(function: Any) -> Any:
    return function.py_func if is_compiled(function) else function


def _surroundings(function: Any) -> dict[str, Any]:
    """Numba froze them when it compiled the function, and so do we."""
    found = surroundings(_plain(function))
    for overload in itertools.islice(function.overloads.values() if is_compiled(function) else (), 1):
        for block in getattr(overload.type_annotation, "blocks", {}).values():
            for read in (statement.value for statement in block.find_insts(ir.Assign)):
                if isinstance(read, ir.Global | ir.FreeVar) and read.name in found and read.value is not ir.UNDEFINED:
                    found[read.name] = read.value
    return found


def _is_jitable(value: Any) -> bool:
    """Whether it is a plain function under `numba.extending.register_jitable`."""
    if not inspect.isfunction(value):
        return False
    context = cpu_target.typing_context
    context.refresh()
    with contextlib.suppress(ValueError):  # Numba does not know it
        for template in getattr(context.resolve_value_type(value), "templates", ()):
            return "register_jitable" in getattr(getattr(template, "_overload_func", None), "__qualname__", "")
    return False


def _members(module: ModuleType, names: set[str]) -> dict[str, Any]:
    return {name: vars(module)[name] for name in sorted(names & vars(module).keys())}


def _fingerprint(value: Any, met: set[int], names: set[str]) -> Hashable:
    """It changes whenever a copy would. `names` are those that the function which reads `value` uses."""
    if isinstance(value, np.ndarray):  # Numba freezes a small array, and refers to a large one
        return id(value), value.nbytes <= 10**6 and zlib.crc32(value.tobytes())
    if isinstance(value, tuple):
        return tuple(_fingerprint(item, met, names) for item in value)
    if isinstance(value, ModuleType):
        return tuple(_fingerprint(item, met, names - {name}) for name, item in _members(value, names).items())
    if is_compiled(value) and id(value) not in met:
        met.add(id(value))
        names = names_in(value.py_func.__code__)
        return id(value), *(_fingerprint(item, met, names) for _, item in sorted(_surroundings(value).items()))
    return repr(value) if isinstance(value, int | float | str | np.generic) else id(value)


def _relinked(value: Any, copies: dict[int, Any], names: set[str]) -> Any:
    """`value`, with a copy in place of each compiled function that it is or holds."""
    if id(value) in copies:
        return copies[id(value)]
    if isinstance(value, tuple) and any(map(is_compiled, value)):
        return rebuilt(value, (_relinked(item, copies, names) for item in value))
    if isinstance(value, ModuleType):
        members = {name: _relinked(item, copies, names - {name}) for name, item in _members(value, names).items()}
        if all(item is vars(value)[name] for name, item in members.items()):
            return value
        vars(module := ModuleType(value.__name__)).update(vars(value) | members)
        return module
    options = value.targetoptions if is_compiled(value) else {"nopython": True} if _is_jitable(value) else None
    if options is None or options.get("boundscheck") is False or options.get("forceobj"):
        return value
    return _copied(value, copies, options)


def _copied(function: Any, copies: dict[int, Any], options: dict[str, Any] | None) -> Any:
    """The copy is compiled with `options`, or without them left plain."""
    plain = _plain(function)
    code, copy = plain.__code__, detached(plain)
    made: Any = copy
    if options is not None:  # before its surroundings, which it may be among
        options = options | {"boundscheck": True, "parallel": False}  # a parallel loop would lose the error
        made = copies[id(function)] = numba.jit(locals=function.locals if is_compiled(function) else {}, **options)(
            copy
        )
    surround(copy, {name: _relinked(item, copies, names_in(code)) for name, item in _surroundings(function).items()})
    if is_compiled(function) and not function._can_compile:  # its signatures were given, and may convert arguments
        for signature in function.nopython_signatures:
            made.compile(signature)
        made.disable_compile()
    return made
