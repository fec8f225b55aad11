"""Copies of users' functions that read other globals and closures than the originals do."""

import contextlib
import copy
import functools
from types import CellType, FunctionType, SimpleNamespace
from typing import Any

import numpy as np

from .marks import surroundings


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


def snapshot(value: Any, copies: dict[int, Any] | None = None) -> Any:
    """A function that goes on seeing its globals and its closure as they are now, as a compiled one would."""
    copies = {} if copies is None else copies
    if id(value) in copies:
        return copies[id(value)]
    if isinstance(value, functools.partial):
        keywords = {name: snapshot(item, copies) for name, item in value.keywords.items()}
        return functools.partial(
            snapshot(value.func, copies), *(snapshot(item, copies) for item in value.args), **keywords
        )
    if isinstance(value, FunctionType):
        made = copies[id(value)] = functools.update_wrapper(detached(value), value)
        is_library = "site-packages" in value.__code__.co_filename
        with contextlib.suppress(ValueError):  # a variable of its closure has not been set yet
            read = surroundings(value)
            surround(made, read if is_library else {name: snapshot(item, copies) for name, item in read.items()})  # type: ignore[arg-type]
            return made
    elif isinstance(value, list | dict | set | np.ndarray | SimpleNamespace) or _is_users_object(value):
        with contextlib.suppress(Exception):  # not all can be copied
            return copies.setdefault(id(value), copy.deepcopy(value))
    return value


def _is_users_object(value: Any) -> bool:
    """A record of parameters, or a method of one."""
    return hasattr(value, "__dataclass_fields__") or hasattr(value, "__func__")
