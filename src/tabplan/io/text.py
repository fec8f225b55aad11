"""Text files, and the grids of characters that mazes, maps and tracks are drawn in."""

import os
from pathlib import Path

import numpy as np

from ..runtime.errors import InputError
from ..runtime.types import Indices
from .files import protect

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
MAX_FILE_BYTES = 4 * 2**30
MAX_CELLS = 25_000_000


def check_file(path: Path, most_bytes: int = MAX_FILE_BYTES) -> None:
    if not os.path.isfile(path):
        raise InputError(f"{path}: {'it is a folder, not a file' if os.path.isdir(path) else 'there is no such file'}.")
    if (size := path.stat().st_size) > most_bytes:
        raise InputError(f"{path} has {size:,} bytes, and the limit for such a file is {most_bytes:,}.")


def decode(data: bytes) -> tuple[str, str]:
    """The text, and its encoding: one of those that editors and Excel save in."""
    from bs4 import UnicodeDammit

    decoded = UnicodeDammit(data or b"\n", user_encodings=["utf-8", "cp1252", "latin-1"])
    return decoded.unicode_markup or "", decoded.original_encoding or "utf-8"


def read_text(path: Path) -> str:
    check_file(path, 8 * MAX_CELLS)
    protect(path)
    return decode(path.read_bytes())[0]


def check_cells(text: str, source: str) -> None:
    """Before a drawing is split into lines, which may take a hundred times its size."""
    if (cells := len(text) - sum(map(text.count, "\n\r\t "))) > MAX_CELLS:
        raise InputError(f"{source} has {cells:,} cells, and the limit is {MAX_CELLS:,}.")


def numbered_lines(text: str) -> list[tuple[int, str]]:
    """The lines that are not blank, with their numbers. A DOS end-of-file mark is blank."""
    return [(number, line) for number, line in enumerate(text.rstrip("\x1a").splitlines(), 1) if line.strip()]


def character_grid(lines: list[tuple[int, str]], source: str, allowed: str, legend: str) -> Indices:
    """(rows, columns) bytes, in upper case."""
    if not lines:
        raise InputError(f"{source}: there is no grid in it.")
    width = len(lines[0][1])
    for number, line in lines:
        if rest := line.lstrip(allowed + allowed.lower()):
            column = len(line) - len(rest) + 1
            raise InputError(f"{source}, line {number}, column {column}: {rest[0]!r} is not a cell. {legend}")
        if len(line) != width:
            raise InputError(f"{source}, line {number}: it has {len(line)} cells, but line {lines[0][0]} has {width}.")
    return np.frombuffer("".join(line for _, line in lines).upper().encode(), "S1").reshape(-1, width)
