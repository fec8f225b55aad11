"""Tables in compressed files."""

import lzma
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import Any

from ..runtime.errors import InputError, some_of


def _by_arrow(path: Path) -> Any:
    import pyarrow as pa

    return pa.input_stream(path, compression={".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}[path.suffix.lower()])


def _only_member(path: Path) -> Any:
    with zipfile.ZipFile(path) as archive:  # the member keeps the file open
        # macOS adds hidden files of its own, and a read-me often comes along.
        names = [name for name in archive.namelist() if name[-1] != "/" and PurePosixPath(name).name[0] != "."]
        tables = [name for name in names if name.lower().endswith((".csv", ".tsv"))] or names
        if len(tables) != 1:
            held = some_of(tables, 5) or "no file"
            raise InputError(f"{path} holds {held}, and must hold one table. Unpack it, and give that.")
        try:
            return archive.open(tables[0])
        except RuntimeError as error:  # a password, or a method that Python lacks
            raise InputError(f"{path} cannot be unpacked: {error}.") from None


COMPRESSED: dict[str, Callable[[Path], Any]] = dict.fromkeys([".gz", ".bz2", ".zst"], _by_arrow)
COMPRESSED |= {".xz": lzma.open, ".zip": _only_member}
"""By suffix, what opens the bytes inside."""

DAMAGED = lzma.LZMAError, zipfile.BadZipFile, zlib.error, EOFError
