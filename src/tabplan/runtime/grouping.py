"""Grouping many whole numbers without sorting them."""

import numpy as np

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

    cells = pa.Array.from_buffers(pa.from_numpy_dtype(keys.dtype), len(keys), [None, pa.py_buffer(keys)])
    encoded = cells.dictionary_encode()
    found: Indices = np.from_dlpack(encoded.dictionary)
    order = np.argsort(found)
    return inverse(order).astype(np.int32)[np.from_dlpack(encoded.indices).view(np.int32)], found[order].astype(
        np.int64
    )


def inverse(order: Indices) -> Indices:
    """Of a permutation: each item's place in it."""
    places = np.empty(len(order), np.int64)
    places[order] = np.arange(len(order))
    return places
