"""Arrays that use memory only where they are written to."""

import mmap
from typing import Any

import numpy as np

from .types import Records

_LARGE = 2**22


def sparse_zeros(count: int, dtype: Any = float) -> Records:
    """As `numpy.zeros`, which from 4 MB on asks for 2 MB pages. A few scattered writes would then commit it all."""
    size = count * np.dtype(dtype).itemsize
    if size < _LARGE:
        return np.zeros(count, dtype)
    return np.frombuffer(mmap.mmap(-1, size, access=mmap.ACCESS_COPY), dtype)


def sparse_copy(array: Records) -> Records:
    if array.nbytes < _LARGE:
        return array.copy()
    copy = sparse_zeros(len(array), array.dtype)
    np.copyto(copy, array, where=array != 0)
    return copy
