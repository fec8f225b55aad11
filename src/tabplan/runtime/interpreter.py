"""Running a kernel as plain Python, with the results that its machine code would give.

The kernel is handed views of its arrays that read as Python's own numbers. NumPy's scalars would be several times
slower, and would wrap around at 32 bits where compiled code does not.
"""

import ctypes
import functools
from typing import Any

import numpy as np

from .arrays import Array, GuardedArray
from .marks import SET_FIELDS, is_ours, is_part
from .trees import fields, leaves
from .types import python_scalar
from .user_methods import interpreted_class


@functools.cache
def _structure(dtype: np.dtype[Any]) -> Any:
    """The C structure of a record, with fields that are read by name."""
    members = [(name, np.ctypeslib.as_ctypes_type(dtype[name])) for name in dtype.names or ()]
    access = {"__getitem__": ctypes.Structure.__getattribute__, "__setitem__": ctypes.Structure.__setattr__}
    structure = type("Record", (ctypes.Structure,), {"_fields_": members} | access)
    assert ctypes.sizeof(structure) == dtype.itemsize, "a record's fields must be aligned"
    return structure


def for_our_code(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        if value.dtype.names:
            return (_structure(value.dtype) * len(value)).from_buffer(value)
        # Python reads only formats with no mark of byte order, which arrays from HDF5 or ctypes carry.
        view: Any = value.data
        return view if len(view.format) == 1 or value.size == 0 else view.cast("B").cast(value.dtype.char)
    if isinstance(value, tuple):
        return tuple.__new__(type(value), map(for_our_code, value))
    return python_scalar(value)


def for_users_code(value: Any, is_theirs: bool = False) -> Any:
    """As `for_our_code`, with arrays that can do all that NumPy's can."""
    if isinstance(value, np.ndarray) and (is_theirs or not value.dtype.names):
        return value.view(Array)
    if not isinstance(value, tuple):
        return for_our_code(value)
    if (cls := type(value)) in SET_FIELDS:
        return _guarded(value, SET_FIELDS[cls])
    is_theirs = is_theirs if cls is tuple else not is_ours(cls)
    items = [for_users_code(item, is_theirs) for item in value]
    return tuple.__new__(interpreted_class(cls) if is_theirs and is_part(cls) else cls, items)


def _guarded(owner: Any, field: str) -> Any:
    cls: type = type(owner)
    array = fields(owner)[field].view(GuardedArray)
    items = (array if name == field else for_users_code(item) for name, item in fields(owner).items())
    made = tuple.__new__(_with_attributes(cls), items)
    made.set = array.write = for_our_code(owner).set
    return made


@functools.cache
def _with_attributes(cls: type) -> Any:
    return type(cls.__name__, (cls,), {})


def can_interpret(arguments: tuple[Any, ...]) -> bool:
    """Anything but arrays and numbers, such as a generator for a user's compiled step, is for compiled code alone."""
    return all(isinstance(leaf, np.ndarray | np.generic | int | float) for _, leaf in leaves(arguments))
