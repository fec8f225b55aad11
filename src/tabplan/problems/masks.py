"""Action masks, as Gymnasium's spaces and sb3-contrib define them, turned into one flag for each action."""

import functools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from ..mdp.choices import regular
from ..runtime.types import Flags
from .gym_spaces import parts_of


def flatten(space: Any, mask: Any, by_dimension: bool) -> Flags:
    """A flag for each member of `space`, in the order of its labels. A `ValueError` says what is wrong.

    A flat mask may have a flag for each member, or as in sb3-contrib for each choice of each dimension. Where there
    are as many of both, `by_dimension` says which it is.
    """
    sizes = _dimensions(space)
    members = math.prod(sizes)
    if (flags := _flat(mask)) is not None and not _is_binary_mask(space, mask):
        if len(flags) == members and not (by_dimension and len(flags) == sum(sizes)):
            return flags
        if len(flags) == sum(sizes):
            return _joint(np.split(flags, np.cumsum(sizes)[:-1]))
    return _joint(_by_dimension(space, mask))


def _dimensions(space: Any) -> list[int]:
    """The number of choices in each."""
    if isinstance(space, spaces.Discrete):
        return [int(space.n)]
    if isinstance(space, spaces.MultiDiscrete):
        return list(space.nvec.ravel().tolist())
    if isinstance(space, spaces.MultiBinary):
        return [2] * math.prod(space.shape)
    return [size for part in parts_of(space) for size in _dimensions(part)]


def _flat(mask: Any) -> Flags | None:
    array = regular(mask)
    return array != 0 if array.ndim == 1 and array.dtype.kind in "biuf" else None


def _is_binary_mask(space: Any, mask: Any) -> bool:
    return isinstance(space, spaces.MultiBinary) and np.shape(mask) == space.shape


def _by_dimension(space: Any, mask: Any) -> list[Flags]:
    """From the forms that `space.sample` takes."""
    sizes = _dimensions(space)
    if mask is None:
        return [np.ones(size, bool) for size in sizes]
    if isinstance(space, spaces.MultiBinary):
        if _is_binary_mask(space, mask):  # 0 and 1 fix a bit, and 2 leaves it free
            return [np.array([bit != 1, bit != 0]) for bit in np.ravel(mask)]
        if np.shape(mask) == (*space.shape, 2):
            return list(np.reshape(mask, (-1, 2)) != 0)
    elif isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        if list(map(len, rows := _rows(mask))) == sizes:
            return rows
    elif isinstance(space, spaces.Dict) and isinstance(mask, Mapping):
        if set(mask) == set(space.keys()):
            return [flags for key, part in space.items() for flags in _by_dimension(part, mask[key])]
    elif isinstance(mask, tuple | list | np.ndarray) and len(mask) == len(space):
        return [flags for part, own in zip(parts_of(space), mask) for flags in _by_dimension(part, own)]
    raise ValueError(f"{mask!r} does not fit {space}")


def _rows(mask: Any) -> list[Flags]:
    """The flat arrays in nested tuples of them."""
    if (flags := _flat(mask)) is not None:
        return [flags]
    is_nested = isinstance(mask, tuple | list) or np.ndim(mask) > 1
    return [row for part in mask for row in _rows(part)] if is_nested else []


def _joint(dimensions: list[Flags]) -> Flags:
    if len(dimensions) > 1 and any(flags.any() for flags in dimensions):
        # As in Gymnasium, a dimension with no open choice takes its first.
        dimensions = [flags if flags.any() else np.arange(len(flags)) == 0 for flags in dimensions]
    return np.ravel(functools.reduce(np.logical_and.outer, dimensions))
