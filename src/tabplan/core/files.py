"""Writing files so that a failure leaves nothing half-written."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from .errors import InputError


@contextlib.contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """A scratch folder, whose files move into `folder` once the block has written them all."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".writing-", dir=folder) as scratch:
            yield Path(scratch)
            files = sorted(Path(scratch).iterdir())
            for file in files:
                if (folder / file.name).is_dir():
                    raise InputError(f"cannot write {folder / file.name}: it is a folder.")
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
