"""Grouping many whole numbers without sorting them."""

from typing import Any

import numpy as np

from .threads import cores, in_slices
from .types import Indices

_MOST_TO_SORT = 20_000


def groups(keys: Indices, bound: int) -> tuple[Indices, Indices]:
    """Each key's group, and the groups' keys in order. Keys are from 0 up to `bound`."""
    if bound <= 4 * len(keys):
        present = np.zeros(bound, bool)
        present[keys] = True
        number, distinct = np.empty(bound, np.int32), np.flatnonzero(present)
        number[distinct] = np.arange(len(distinct))
        return number[keys], distinct
    if len(keys) <= _MOST_TO_SORT:
        distinct, group = np.unique(keys, return_inverse=True)
        return group.astype(np.int32), distinct.astype(np.int64)
    import pyarrow as pa

    def hashed(begin: int, end: int) -> tuple[Any, Any]:
        cells = pa.Array.from_buffers(
            pa.from_numpy_dtype(keys.dtype), end - begin, [None, pa.py_buffer(keys[begin:end])]
        )
        encoded = cells.dictionary_encode()
        return np.from_dlpack(encoded.indices), np.from_dlpack(encoded.dictionary)

    codes, found = zip(*in_slices(hashed, len(keys), len(keys) // 10, min(cores(), 2)))
    distinct, numbers = np.unique(np.concatenate(found), return_inverse=True)
    by_slice = np.split(numbers.astype(np.int32), np.cumsum(list(map(len, found[:-1])), dtype=int))
    return np.concatenate([number[own] for number, own in zip(by_slice, codes)]), distinct.astype(np.int64)


def inverse(order: Indices) -> Indices:
    """Of a permutation: each item's place in it."""
    places = np.empty(len(order), np.int64)
    places[order] = np.arange(len(order))
    return places
