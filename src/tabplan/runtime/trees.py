"""Walking the nested tuples that kernels take as arguments. Their leaves are arrays and numbers."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np


def _is_named(value: tuple[Any, ...]) -> bool:
    return hasattr(value, "_fields")


def fields(value: Any) -> dict[str, Any]:
    """The items of a tuple, by name or else by position."""
    return dict(zip(value._fields if _is_named(value) else map(str, range(len(value))), value))


def rebuilt(like: Any, items: Iterable[Any]) -> Any:
    """A tuple of the same class, with these items."""
    return like._make(items) if _is_named(like) else tuple(items)


def leaves(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Every leaf, with its dotted path."""
    if isinstance(value, tuple):
        for name, field in fields(value).items():
            yield from leaves(field, f"{path}.{name}")
    else:
        yield path, value


def branches(value: Any) -> Iterator[Any]:
    """Every tuple, from the outermost on."""
    if isinstance(value, tuple):
        yield value
        for field in value:
            yield from branches(field)


def shape_of(value: Any) -> Any:
    """Everything about `value` that decides its compiled type, found far faster than by `numba.typeof`."""
    if isinstance(value, np.ndarray):
        return value.dtype, value.ndim, value.flags.c_contiguous, value.flags.writeable
    if isinstance(value, tuple):
        return type(value), *map(shape_of, value)
    return type(value)
