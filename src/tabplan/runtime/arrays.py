"""Arrays as a user's part sees them in Python."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .primitives import word
from .types import python_scalar


class Array(np.ndarray[Any, Any]):
    """An array as a user's part sees it: NumPy's, but for its elements, which are Python's numbers."""

    def __getitem__(self, index: Any) -> Any:
        if type(index) is int and self.ndim == 1 and not self.dtype.names:
            return self.item(index)
        found = super().__getitem__(index)
        return _Record(found) if isinstance(found, np.void) else python_scalar(found)

    def __setitem__(self, index: Any, value: Any) -> None:
        try:
            super().__setitem__(index, value._record if isinstance(value, _Record) else value)
        except (OverflowError, ValueError):  # compiled code stores any number, if only its low bits
            with np.errstate(invalid="ignore"):
                super().__setitem__(
                    index, np.array(word(value) if isinstance(value, int) else value).astype(self.dtype)
                )

    def __getattr__(self, name: str) -> Any:
        return self[name] if name in (self.dtype.names or ()) else super().__getattribute__(name)

    def __array_wrap__(self, array: Any, *_: Any) -> Any:
        return array.item() if array.ndim == 0 else array


class GuardedArray(Array):
    """An array that is written to through a method of its part. Its slices have none, and can only be read."""

    write: Callable[[int, float], None] | None = None

    def __setitem__(self, index: Any, value: Any) -> None:
        if self.write is None or not isinstance(index, int | np.integer):
            raise TypeError("cannot modify readonly array")
        self.write(range(len(self))[index], float(value))


class _Record:
    """Its fields are items and attributes alike. NumPy's own record has attributes, such as `size`, that hide them."""

    _record: Any

    def __init__(self, record: Any) -> None:
        vars(self)["_record"] = record

    def __getitem__(self, name: str) -> Any:
        return python_scalar(self._record[name])

    def __setitem__(self, name: str, value: Any) -> None:
        self._record[name] = value

    __getattr__, __setattr__ = __getitem__, __setitem__
