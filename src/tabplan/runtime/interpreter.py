"""Running a kernel as plain Python, with the results that its machine code would give.

The kernel is handed views of its arrays that read as Python's own numbers. NumPy's scalars would be several times
slower, and would wrap around at 32 bits where compiled code does not.
"""

import ctypes
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from .marks import SET_FIELDS, is_ours, is_part
from .primitives import word
from .trees import fields, leaves
from .user_methods import interpreted_class


class Array(np.ndarray[Any, Any]):
    """An array as a user's part sees it: NumPy's, but for its elements, which are Python's numbers."""

    def __getitem__(self, index: Any) -> Any:
        if type(index) is int and self.ndim == 1:
            return self.item(index)
        found = super().__getitem__(index)
        return found.item() if isinstance(found, np.generic) else found

    def __setitem__(self, index: Any, value: Any) -> None:
        try:
            super().__setitem__(index, value)
        except OverflowError:  # compiled code keeps the low bits
            super().__setitem__(index, np.array(word(value), np.uint64).astype(self.dtype))

    def __array_wrap__(self, array: Any, *_: Any) -> Any:
        return array.item() if array.ndim == 0 else array


class _Guarded(Array):
    """An array that is written to through a method of its part. Its slices have none, and can only be read."""

    write: Callable[[int, float], None] | None = None

    def __setitem__(self, index: Any, value: Any) -> None:
        if self.write is None or not isinstance(index, int | np.integer):
            raise TypeError("cannot modify readonly array")
        self.write(range(len(self))[index], float(value))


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
    return value.item() if isinstance(value, np.generic) else value


def for_users_code(value: Any, is_theirs: bool = False) -> Any:
    """As `for_our_code`, with arrays that can do all that NumPy's can."""
    if isinstance(value, np.ndarray) and value.dtype.names:
        return value.view(np.recarray) if is_theirs else for_our_code(value)
    if isinstance(value, np.ndarray):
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
    array = fields(owner)[field].view(_Guarded)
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
