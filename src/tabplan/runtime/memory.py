"""Arrays that use memory only where they are written to."""

import contextlib
import ctypes
import mmap
import sys
import threading
from typing import Any

import numpy as np

from .types import Records

_CACHE_LINE, _HUGE_PAGE = 64, 2**21
_SMALL, _LARGE = 2**19, 2**24
_MOST_HANDED_BACK = 2**26  # bytes
_handed_back, _handed_back_lock = list[tuple[Records, int]](), threading.Lock()


def sparse_zeros(count: int, dtype: Any = float, filled_in_order: bool = False) -> Records:
    """As `numpy.zeros`. The array begins at a cache line, so that a record of that size lies in one.

    Huge pages are many times quicker to fill and to read at random, but a few scattered writes commit them all.
    So a large array gets them only if it is `filled_in_order`.
    """
    size = count * np.dtype(dtype).itemsize
    unit = _CACHE_LINE if size < _SMALL else _HUGE_PAGE
    padded = (-(-size // unit) + 1) * unit
    memory = bytearray(padded) if size < _SMALL else mmap.mmap(-1, padded, access=mmap.ACCESS_COPY)
    if sys.platform == "linux" and isinstance(memory, mmap.mmap) and (filled_in_order or size < _LARGE):
        with contextlib.suppress(OSError):  # a kernel may be built without them
            memory.madvise(mmap.MADV_HUGEPAGE)
    return np.frombuffer(memory, dtype, count, -ctypes.addressof(ctypes.c_char.from_buffer(memory)) % unit)


def doubled(array: Records, used: int) -> Records:
    """Twice as long, with the entries that are `used`."""
    larger = sparse_zeros(2 * len(array), array.dtype, filled_in_order=True)
    larger[:used].view(np.uint8)[:] = array[:used].view(np.uint8)  # records are copied far faster as bytes
    return larger


def sparse_copy(array: Records) -> Records:
    if array.nbytes < _LARGE:
        return array.copy()
    copy = sparse_zeros(len(array), array.dtype)
    np.copyto(copy, array, where=array != 0)
    return copy


def reused_zeros(count: int, dtype: Any) -> Records:
    """As `numpy.zeros`, in memory that was handed back if some fits. Fresh pages take ten times as long to clear."""
    with _handed_back_lock:
        fits = [place for place, (array, _) in enumerate(_handed_back) if (len(array), array.dtype) == (count, dtype)]
        if not fits:
            return np.zeros(count, dtype)
        array, used = _handed_back.pop(fits[0])
    array[:used].view(np.uint8)[:] = 0
    return array


def hand_back(array: Records, used: int) -> None:
    """Offer an array to `reused_zeros`. Only its first entries are `used`, and nothing else may refer to it."""
    if used * array.itemsize <= _MOST_HANDED_BACK:
        with _handed_back_lock:
            _handed_back.append((array, used))
            while sum(max(used * array.itemsize, _HUGE_PAGE) for array, used in _handed_back) > _MOST_HANDED_BACK:
                del _handed_back[0]
