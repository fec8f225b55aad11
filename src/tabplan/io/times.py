"""A column of times, as numbers that sort as the times do. Dates become microseconds."""

import contextlib
import datetime
import itertools
import re
from typing import Any

import pyarrow as pa

from .numerals import Numerals

TIMESTAMPS = pa.timestamp("us"), pa.timestamp("us", "UTC")
_DAYS = "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y", "%d.%m.%Y", "%d %b %Y", "%d-%b-%Y", "%b %d, %Y", "%b %Y"
_CLOCKS = "", "%H:%M", "%H:%M:%S", "%I:%M %p", "%I:%M:%S %p"


def as_moments(cells: Any) -> Any:
    """From an Arrow column of dates, times or durations."""
    if pa.types.is_date(cells.type) or pa.types.is_timestamp(cells.type):
        cells = cells.cast(TIMESTAMPS[0], safe=False)
    return cells.cast(pa.int32() if cells.type.bit_width == 32 else pa.int64()).cast(pa.int64())


def parsed_moments(cells: Any) -> Any:
    """As `as_moments`, also from dates as text. None, if the cells are anything else."""
    if isinstance(cells, list):
        return None
    if pa.types.is_temporal(cells.type):
        return as_moments(cells)
    if cells.type not in (pa.string(), pa.large_string()):
        return None
    for kind in TIMESTAMPS:
        with contextlib.suppress(pa.ArrowInvalid):
            return as_moments(cells.cast(kind))
    return _local_dates(cells)


def _local_dates(cells: Any) -> Any:
    """Such as 31/01/2024 or 31 Jan 2024, unless the day and the month could be swapped to give another order."""
    from pyarrow import compute

    cells, readings = compute.utf8_trim_whitespace(cells), []
    cells = compute.if_else(compute.equal(cells, ""), None, cells)
    for day, clock in itertools.product(_DAYS, _CLOCKS):
        with contextlib.suppress(pa.ArrowInvalid):
            readings.append(as_moments(compute.strptime(cells, f"{day} {clock}".strip(), "us")))
    orders = {compute.sort_indices(reading).to_numpy().tobytes() for reading in readings}
    return readings[0] if len(orders) == 1 else None


def from_the_first(counts: Any) -> Any:
    """Whole numbers, less the least of them, if they are too large to stay apart as floats."""
    from pyarrow import compute

    return compute.subtract(counts, least) if ((least := compute.min(counts)).as_py() or 0) > 2**52 else counts


def read_time(numerals: Numerals, cell: Any) -> float:
    """One cell. A `ValueError` says what is wrong with it."""
    text = str(cell).strip()
    with contextlib.suppress(ValueError):
        if found := re.fullmatch(r"(\d{4})[-/](\d\d?)(?:[-/](\d\d?))?([ T].+)?", text):
            year, month, day, clock = found.groups()
            moment = datetime.datetime.fromisoformat(f"{year}-{month:0>2}-{day or 1:0>2}{clock or ''}")
        elif re.fullmatch(r"\d\d?:\d\d(:[\d.]+)?", text):
            moment = datetime.datetime.fromisoformat(f"1970-01-01 {'0' * (text[1] == ':')}{text}")
        elif "/" not in text and text.count(".") < 2:  # which could pass for a fraction, or for thousands
            return numerals.read(cell)
        else:
            raise ValueError
        return moment.replace(tzinfo=moment.tzinfo or datetime.UTC).timestamp() * 1e6
    raise ValueError("is not a number, nor a date whose day and month can be told apart. Write it as 2024-01-31")
