"""Machine code on disk, and how long earlier processes have spent interpreting for want of it.

Nothing here is needed for a right answer. A file that is damaged, or cannot be written, is passed over.
"""

import contextlib
import functools
import hashlib
import os
import secrets
import sys
from collections.abc import Hashable
from pathlib import Path

from .marks import PACKAGE

_ROOT = Path(__file__).parent.parent


def _folder() -> Path:
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return Path(chosen) / PACKAGE
    with contextlib.suppress(OSError):
        (beside := _ROOT / "__pycache__" / "kernels").mkdir(parents=True, exist_ok=True)
        if os.access(beside, os.W_OK):
            return beside
    from platformdirs import user_cache_path

    return user_cache_path(PACKAGE)


@functools.cache
def _source_digest(package: str) -> bytes:
    return hashlib.sha256(b"".join(file.read_bytes() for file in sorted((_ROOT / package).rglob("*.py")))).digest()


class Entry:
    """The files of one kernel, for one combination of argument types and one version of its source."""

    def __init__(self, name: str, shape: Hashable, packages: set[str]) -> None:
        settings = repr([shape, sys.version, os.environ.get("NUMBA_BOUNDSCHECK")]).encode()
        digest = hashlib.sha256(b"".join([settings, *map(_source_digest, sorted(packages))]))
        self.name, self._folder = f"{name}_{digest.hexdigest()[:16]}", _folder()

    def has_code(self) -> bool:
        with contextlib.suppress(OSError):
            return any(self._folder.glob(f"{self.name}-*.nbc"))
        return False

    def read_code(self, target: str) -> bytes | None:
        """`target` stands for the processor and the compiler, since one folder may serve several machines."""
        return self._read(f"-{target}.nbc")

    def write_code(self, target: str, code: bytes) -> None:
        self._write(f"-{target}.nbc", code)

    def seconds_interpreted(self) -> float:
        return float(self._read(".seconds") or 0)

    def add_seconds(self, seconds: float) -> None:
        self._write(".seconds", repr(self.seconds_interpreted() + seconds).encode())

    def _read(self, suffix: str) -> bytes | None:
        with contextlib.suppress(OSError):
            stored = (self._folder / f"{self.name}{suffix}").read_bytes()
            if hashlib.sha256(stored[32:]).digest() == stored[:32]:  # damaged machine code could crash the process
                return stored[32:]
        return None

    def _write(self, suffix: str, content: bytes) -> None:
        scratch = self._folder / f".{secrets.token_hex(8)}"
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            scratch.write_bytes(hashlib.sha256(content).digest() + content)
            scratch.replace(self._folder / f"{self.name}{suffix}")
        except OSError:
            with contextlib.suppress(OSError):
                scratch.unlink()
