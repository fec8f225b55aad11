"""Compiling a plain Python function of a user's, with the helpers that it calls.

Numba refuses much that users write as a matter of course. What can be made to work is, without changing its meaning:
a helper with no decorator, a list, dict or record of parameters, a method, `_replace`, and returns of different forms.
"""

import collections
import enum
import functools
import inspect
from collections.abc import Callable
from types import FunctionType, SimpleNamespace
from typing import Any

import numba
import numpy as np
from numba.core import types
from numba.core.typing.typeof import Purpose, _TypeofContext, typeof_impl
from numba.extending import overload

from ..closures import detached, is_users_own, surround
from ..faults import CompileError
from ..marks import INLINED, is_compiled, surroundings
from .calls import register_marks
from .copies import checked_copy
from .rewriting import CHECKED, INNER, RESULT, Rewriting, inner

_LONGEST_TUPLE = 100
_CONSTANT = _TypeofContext(Purpose.constant)


def outer(function: Callable[..., Any]) -> Any:
    """Compiled so that Python can call it, from several threads at once."""
    register_marks()
    return numba.njit(nogil=True, **CHECKED)(function)


def by_form(choose: Callable[[Any], Callable[..., Any]]) -> Callable[[Any], Any]:
    """A function of one argument, whose code `choose` gives for an example with the form of that argument."""

    def function(value: Any) -> Any:
        raise NotImplementedError

    overload(function, jit_options=INNER)(lambda value: choose(_example(value)))
    return function


def _example(kind: Any) -> Any:
    if isinstance(kind, types.BaseNamedTuple):
        return tuple.__new__(kind.instance_class, map(_example, kind))
    if isinstance(kind, types.BaseTuple):
        return tuple(map(_example, kind))
    examples = [
        (types.NoneType, None),
        (types.UnicodeType | types.StringLiteral, ""),
        (types.List | types.Array, list[Any]()),
        (types.DictType | types.LiteralStrKeyDict, dict[Any, Any]()),
    ]
    return next((example for kinds, example in examples if isinstance(kind, kinds)), 0)


def compiled_with_helpers(function: Any, given: int, result: Callable[[Any], Any]) -> Any:
    """To be called with so many arguments. What it returns goes through `result`, which gives it all one type."""
    before, keywords, copies = list[Any](), dict[str, Any](), dict[int, Any]()
    if isinstance(function, functools.partial):
        function, before, keywords = function.func, list(function.args), function.keywords
    if inspect.ismethod(function):
        function, before = function.__func__, [_frozen_record(function.__self__, copies), *before]
    if not isinstance(function := function.py_func if is_compiled(function) else function, FunctionType):
        raise CompileError(f"it is a {type(function).__name__}, and not a plain function")
    (bound := inspect.signature(function).bind(*before, *range(given), **keywords)).apply_defaults()
    fixed = tuple(_converted(argument, copies) for argument in bound.arguments.values())
    first, last = fixed[: len(before)], fixed[len(before) + given :]
    surround(made := detached(function), _converted_surroundings(function, copies) | {RESULT: result})
    code, made.__defaults__, made.__kwdefaults__ = made.__code__, None, None
    # Every argument is now given, by position. Older versions of Numba mix up those that are keyword-only.
    made.__code__ = code.replace(co_argcount=code.co_argcount + code.co_kwonlyargcount, co_kwonlyargcount=0)
    compiled = numba.njit(pipeline_class=Rewriting, **INNER)(made)
    return inner(lambda *arguments: compiled(*(first + arguments + last))) if fixed[given:] else compiled


def _converted_surroundings(function: FunctionType, copies: dict[int, Any]) -> dict[str, Any]:
    return {name: _converted(value, copies) for name, value in surroundings(function).items()}


def _converted(value: Any, copies: dict[int, Any]) -> Any:
    """Compiled code can only read what it is given, so a function that changes one of these does not compile."""
    if id(value) in copies:
        return copies[id(value)]
    if is_compiled(value):
        return checked_copy(value)
    if isinstance(value, FunctionType) and value not in INLINED and value.__module__.split(".")[0] != "numpy":
        made = copies[id(value)] = numba.njit(pipeline_class=Rewriting, **CHECKED)(copy := detached(value))
        surround(copy, _converted_surroundings(value, copies))
        return made
    if isinstance(value, dict) and 0 < len(value) <= _LONGEST_TUPLE:
        return _frozen_dict({key: _converted(item, copies) for key, item in value.items()})
    if isinstance(value, list) and value:
        return _frozen_list(value)
    if isinstance(value, SimpleNamespace) or (is_users_own(type(value)) and not isinstance(value, tuple | enum.Enum)):
        return _frozen_record(value, copies)
    return value


def _frozen_list(items: list[Any]) -> Any:
    """A tuple adds and repeats as a list does, which an array does not. But only an array can be long."""
    if len(items) > _LONGEST_TUPLE:
        return items if any(isinstance(item, str) for item in items) else np.array(items)
    if all(type(item) in (int, float) for item in items) and float in map(type, items):
        return tuple(map(float, items))
    return tuple(_frozen_list(item) if isinstance(item, list) and item else item for item in items)


def _frozen_dict(entries: dict[Any, Any]) -> Any:
    """A function of the key. `Rewriting` turns a subscript into a call of it, or into the entry itself."""
    keys, items = tuple(entries), _frozen_list(list(entries.values()))

    def look_up(key: Any) -> Any:
        for place in range(len(keys)):
            if keys[place] == key:
                return items[place]
        raise KeyError

    (compiled := inner(look_up)).entries = entries
    return compiled


def _frozen_record(record: Any, copies: dict[int, Any]) -> Any:
    """Numba passes over a field that it cannot type only if it is left out."""
    names = [name for name in dir(record) if name[0] != "_" and not callable(getattr(record, name))]
    fields = {name: _converted(getattr(record, name), copies) for name in names}
    fields = {name: item for name, item in fields.items() if typeof_impl(item, _CONSTANT) is not None}
    return collections.namedtuple("Record", fields)(**fields)
