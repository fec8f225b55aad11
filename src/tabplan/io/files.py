"""Writing files so that nothing is lost: none is left half-written, and only our own are written over."""

import contextlib
import os
import secrets
import shutil
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from ..runtime.errors import InputError

_inputs: set[tuple[int, int, int]] = set()
_in_use: set[tuple[int, int, int]] = set()


def _identity(path: str | os.PathLike[str]) -> tuple[int, int, int]:
    about = os.stat(path)
    return about.st_dev, about.st_ino, about.st_mtime_ns


def protect(path: str | os.PathLike[str]) -> None:
    """Never write over this file, which a problem or a log was read from."""
    _inputs.add(_identity(path))


def spare(path: str | os.PathLike[str]) -> None:
    """Never clear this file away as outdated, since it was read as a policy. A newer policy may replace it."""
    _in_use.add(_identity(path))


def is_spared(path: Path) -> bool:
    return _identity(path) in _inputs | _in_use


def check_replaceable(path: Path, is_ours: Callable[[Path], bool], kind: str) -> None:
    """Refuse to write over anything but an empty file, or one that `is_ours`. `kind` says what that would be."""
    if path.is_dir():
        raise InputError(f"cannot write {path}: it is a folder.")
    if not path.exists():
        return
    if _identity(path) in _inputs:
        raise InputError(f"cannot write {path}: it is the input. Write somewhere else.")
    if not path.is_file() or (path.stat().st_size and not is_ours(path)):
        raise InputError(f"cannot write {path}: the file there is not {kind}. Move it, or write somewhere else.")
    if not os.access(path, os.W_OK):
        raise InputError(f"cannot write {path}: it is read-only.")


def check_writable(folder: Path) -> None:
    """Find out before a long job, not after it. Nothing is created."""
    existing = next(path for path in [folder, *folder.absolute().parents] if path.exists())
    if not existing.is_dir():
        raise InputError(f"cannot write to {folder}: {existing} is a file, not a folder.")
    if not os.access(existing, os.W_OK | os.X_OK):
        raise InputError(f"cannot write to {folder}: permission denied.")


def _new_folder(parent: Path, purpose: str) -> Path:
    # Not by `tempfile`: its folders are private, and on Windows so are the files that are moved out of them.
    (folder := parent / f".{purpose}-{secrets.token_hex(4)}").mkdir()
    return folder


@contextlib.contextmanager
def staged(folder: Path, outdated: Iterable[Path] = ()) -> Iterator[Path]:
    """A scratch folder, whose files move into `folder` once the block has written them all.

    They do so together or not at all, and the `outdated` files, which the block may still add to, go with that.
    """
    try:
        folder.mkdir(parents=True, exist_ok=True)
        scratch = _new_folder(folder, "writing")
        try:
            yield scratch
            files = sorted(scratch.iterdir())
            for file in files:
                with file.open("rb+") as written:
                    os.fsync(written.fileno())
                if (folder / file.name).exists():  # a file that was made private stays so
                    with contextlib.suppress(PermissionError):
                        shutil.copymode(folder / file.name, file)
            _move_in(files, folder, list(outdated))
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
    except OSError as error:
        name = Path(error.filename2 or error.filename or "").name
        place = folder / name if name and (folder / name).is_file() else f"to {folder}"
        hint = " If another program has it open, close it there." if isinstance(error, PermissionError) else ""
        raise InputError(f"cannot write {place}: {error.strerror or error}.{hint}") from error


def _move_in(files: list[Path], folder: Path, outdated: list[Path]) -> None:
    if len(files) == 1 and not outdated:
        files[0].replace(folder / files[0].name)
        return
    # The old files step aside first, so that they can come back if one is locked or the disk is full.
    aside = _new_folder(folder, "replaced")
    old = [path for path in {*outdated, *(folder / file.name for file in files)} if os.path.lexists(path)]
    moves = [(path, aside / path.name) for path in sorted(old)] + [(file, folder / file.name) for file in files]
    begun = 0
    try:
        for source, target in moves:
            begun += 1
            source.replace(target)
    except BaseException:
        for source, target in reversed(moves[:begun]):
            if not os.path.lexists(source):
                target.replace(source)
        aside.rmdir()
        raise
    shutil.rmtree(aside, ignore_errors=True)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """As `staged`, for one file. A link is followed."""
    path = path.resolve() if path.is_symlink() else path
    with staged(path.parent) as scratch:
        yield scratch / path.name
