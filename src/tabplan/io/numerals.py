"""Numbers as people write them: 0,5 and 1,200.5, 1/3 and 25%."""

import math
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from ..runtime.types import Floats

_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+") for mark in ".,"}
_PLAIN = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?", re.ASCII)


def as_floats(cells: Any) -> Floats:
    """An Arrow column of numbers, with NaN in its gaps."""
    numbers = cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells])
    numbers = numbers if numbers.type == pa.float64() else numbers.cast(pa.float64(), safe=False)
    numbers = numbers.fill_null(math.nan) if numbers.null_count else numbers
    return np.concatenate([np.from_dlpack(chunk) for chunk in numbers.chunks])


class Numerals:
    """Reads the numbers of one table. What 1,200 means depends on the decimal mark that its other numbers show."""

    def __init__(self, separator: str) -> None:
        self._separator = separator
        self._marks: set[str] = set()

    def plain(self, texts: Any) -> Floats:
        """The cells of an Arrow column that can be read only one way, which is nearly all. The others are NaN."""
        from pyarrow import compute

        texts = compute.utf8_trim_whitespace(texts)
        is_plain, is_grouped = (
            compute.match_substring_regex(texts, f"^(?:{pattern})$")
            for pattern in (_PLAIN.pattern, "|".join(grouped.pattern for grouped in _GROUPED.values()))
        )
        texts = compute.if_else(compute.and_not(is_plain, is_grouped), texts, None)
        self._marks |= {mark for mark in ".," if compute.any(compute.match_substring(texts, mark)).as_py()}
        return as_floats(compute.replace_substring(texts, ",", "."))

    def notice(self, stored: Floats) -> None:
        """Take note of numbers that were read already, with decimal points."""
        if (stored % 1 > 0).any():
            self._marks.add(".")

    def notice_texts(self, cells: Iterable[Any]) -> None:
        for cell in cells:
            marks = re.findall("[.,]", text := str(cell).rstrip("% "))
            if marks and not _GROUPED[marks[-1]].fullmatch(text):
                self._marks.add(marks[-1])

    def read(self, cell: Any) -> float:
        """Any cell, once all the table's numbers have been noticed. A `ValueError` says what is wrong with it."""
        if isinstance(cell, float):
            return cell
        text = re.sub(r"(?<=\d)[\s'\u2019](?=\d{3}\b)", "", str(cell)).replace("\u2212", "-").strip()
        if text.endswith("%"):
            return self.read(text[:-1].replace("%", "?")) / 100
        if text.count("/") == 1:
            above, below = map(self.read, text.split("/"))
            if below:
                return above / below
        if marks := re.findall("[.,]", text):
            decimal = self._decimal_mark(text, marks)
            whole, point, fraction = text.partition(decimal)
            if _GROUPED[group := "," if decimal == "." else "."].fullmatch(whole):
                whole = whole.replace(group, "")
            text = f"{whole}.{fraction}" if point else whole
        if "," in text or not _PLAIN.fullmatch(text) or not math.isfinite(float(text)):
            raise ValueError("is not a number")
        return float(text)

    def _decimal_mark(self, text: str, marks: list[str]) -> str:
        last = marks[-1]
        if not _GROUPED[last].fullmatch(text):
            return last
        if len(marks) > 1:
            return "," if last == "." else "."
        if len(self._marks) == 1:
            return next(iter(self._marks))
        if last == "." and self._separator != ";":
            return last
        raise ValueError(f"is ambiguous: {last!r} may mark decimals or thousands. Add a digit, or drop it")
