"""Data frames of pandas, Polars and Arrow, and dicts of columns. None of the first two is imported."""

import contextlib
import itertools
from collections.abc import Iterable, Mapping
from typing import Any, Protocol, runtime_checkable

import numpy as np
import pyarrow as pa

from ..runtime.errors import InputError
from .cells import Encoded, Sheet
from .header import SAMPLE_CELLS, Header


@runtime_checkable
class _LazyFrame(Protocol):
    def collect(self) -> Any: ...


@runtime_checkable
class _IndexedFrame(Protocol):
    def reset_index(self) -> Any: ...


@runtime_checkable
class _PolarsColumn(Protocol):
    dtype: Any

    def to_arrow(self) -> Any: ...

    def to_list(self) -> list[Any]: ...


@runtime_checkable
class _PandasColumn(Protocol):
    def factorize(self) -> tuple[Any, Any]: ...


def read_frame(frame: Any, header: Header) -> Sheet:
    if issubclass(type(frame), _LazyFrame):  # by its class, since a column may have that name
        frame = frame.collect()
    if not ("columns" in dir(frame) or isinstance(frame, Mapping)):
        raise InputError(f"a {type(frame).__name__} is not a table. Give a path or a data frame.")
    names = list(
        frame
        if isinstance(frame, Mapping)
        else frame.column_names
        if isinstance(frame, pa.Table | pa.RecordBatch)
        else frame.columns
    )
    index = _index_columns(frame, names) if issubclass(type(frame), _IndexedFrame) else {}

    def column(place: int) -> Any:
        return frame[names[place]] if place < len(names) else list(index.values())[place - len(names)]

    def first_cells(place: int) -> list[Any]:
        cells = column(place)
        first = _column(list(itertools.islice(cells, SAMPLE_CELLS))) if isinstance(cells, Iterable) else [cells]
        return first if isinstance(first, list) else first.to_pylist()

    layout = header.layout([*names, *index], "the data frame", first_cells)
    if len({len(column(place)) for place in layout.wanted}) > 1:
        raise InputError("the columns of the data frame differ in length.")
    return Sheet("the data frame", layout, {place: _column(column(place)) for place in layout.wanted}, 0)


def _index_columns(frame: Any, names: list[Any]) -> dict[Any, Any]:
    """The levels of a pandas index that have a name of their own, or hold truth values."""
    levels = (frame.index.get_level_values(level) for level in range(frame.index.nlevels))
    named = {"index" if level.name is None and level.dtype == bool else level.name: level for level in levels}
    return {name: level for name, level in named.items() if name is not None and name not in names}


def _column(cells: Any) -> Any:
    """In Arrow's form, unless only Python can hold its cells as they are."""
    if isinstance(cells, _PolarsColumn):  # Arrow would see its objects as their addresses
        cells = cells.to_list() if str(cells.dtype) == "Object" else pa.chunked_array([cells.to_arrow()])
    elif isinstance(cells, np.ndarray) and cells.ndim > 1:  # a row of numbers is a tuple, and a row of one that number
        cells = cells.ravel() if cells.size == len(cells) else cells.tolist()
    try:
        array = cells if isinstance(cells, pa.ChunkedArray) else pa.array(cells, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        array = None
    if array is not None and not isinstance(_element_type(array.type), pa.BaseExtensionType):
        return array
    if isinstance(cells, _PandasColumn):  # such as the intervals of `pandas.cut`. It codes a gap as -1
        with contextlib.suppress(TypeError):  # lists cannot be hashed
            codes, distinct = cells.factorize()
            return Encoded((codes + 1).astype("int32"), [None, *distinct])
    return list(cells) if array is None else array.to_pylist()


def _element_type(kind: Any) -> Any:
    return (
        kind.value_type
        if isinstance(kind, pa.DictionaryType | pa.ListType | pa.LargeListType | pa.FixedSizeListType)
        else kind
    )
