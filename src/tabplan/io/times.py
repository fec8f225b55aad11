"""A column of times, as numbers that sort as the times do. Dates become microseconds."""

import contextlib
import datetime
import re
from typing import Any

import pyarrow as pa

from .numerals import Numerals

TIMESTAMPS = pa.timestamp("us"), pa.timestamp("us", "UTC")


def as_moments(cells: Any) -> Any:
    """From an Arrow column of dates, times or durations."""
    if pa.types.is_date(cells.type) or pa.types.is_timestamp(cells.type):
        cells = cells.cast(TIMESTAMPS[0], safe=False)
    return cells.cast(pa.int32() if cells.type.bit_width == 32 else pa.int64()).cast(pa.int64())


def parsed_moments(cells: Any) -> Any:
    """As `as_moments`, also from text in the form of ISO 8601. None, if the cells are anything else."""
    if isinstance(cells, list):
        return None
    if pa.types.is_temporal(cells.type):
        return as_moments(cells)
    for kind in TIMESTAMPS if cells.type in (pa.string(), pa.large_string()) else ():
        with contextlib.suppress(pa.ArrowInvalid):
            return as_moments(cells.cast(kind))
    return None


def read_time(numerals: Numerals, cell: Any) -> float:
    """One cell. A `ValueError` says what is wrong with it."""
    text = str(cell).strip()
    with contextlib.suppress(ValueError):
        if found := re.fullmatch(r"(\d{4})[-/](\d\d?)(?:[-/](\d\d?))?([ T].+)?", text):
            year, month, day, clock = found.groups()
            moment = datetime.datetime.fromisoformat(f"{year}-{month:0>2}-{day or 1:0>2}{clock or ''}")
        elif re.fullmatch(r"\d\d?:\d\d(:[\d.]+)?", text):
            moment = datetime.datetime.fromisoformat(f"1970-01-01 {'0' * (text[1] == ':')}{text}")
        elif "/" not in text:  # which would be read as a fraction
            return numerals.read(cell)
        else:
            raise ValueError
        return moment.replace(tzinfo=moment.tzinfo or datetime.UTC).timestamp() * 1e6
    raise ValueError("is neither a number nor a date with its year first, such as 2024-01-31 or 2024-01-31 14:05")
