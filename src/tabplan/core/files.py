"""Writing files so that nothing is lost: none is left half-written, and no input is written over."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from .errors import InputError

_inputs: set[tuple[int, int, int]] = set()


def _identity(path: str | os.PathLike[str]) -> tuple[int, int, int]:
    about = os.stat(path)
    return about.st_dev, about.st_ino, about.st_mtime_ns


def protect(path: str | os.PathLike[str]) -> None:
    """Never write over this file, which a problem or a log was read from."""
    _inputs.add(_identity(path))


def check_replaceable(path: Path) -> None:
    if path.is_dir():
        raise InputError(f"cannot write {path}: it is a folder.")
    if path.exists() and _identity(path) in _inputs:
        raise InputError(f"cannot write {path}: it is the input. Write somewhere else.")


@contextlib.contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """A scratch folder, whose files move into `folder` once the block has written them all."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".writing-", dir=folder) as scratch:
            yield Path(scratch)
            files = sorted(Path(scratch).iterdir())
            for file in files:
                check_replaceable(folder / file.name)
                with file.open("rb+") as written:
                    os.fsync(written.fileno())
            for file in files:
                file.replace(folder / file.name)
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror or error}.") from error


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """As `staged`, for one file."""
    with staged(path.parent) as scratch:
        yield scratch / path.name


def check_writable(folder: Path) -> None:
    """Find out before a long job, not after it. Nothing is created."""
    existing = next(path for path in [folder, *folder.absolute().parents] if path.exists())
    if not existing.is_dir():
        raise InputError(f"cannot write to {folder}: {existing} is a file, not a folder.")
    if not os.access(existing, os.W_OK | os.X_OK):
        raise InputError(f"cannot write to {folder}: permission denied.")
