"""A comparison's folder: `manifest.json`, and in `runs/` a Parquet file for each batch as it finishes."""

import contextlib
import functools
import json
import os
import platform
import re
import shutil
import warnings
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from filelock import FileLock, Timeout
from pyarrow import parquet

from ..io.files import replacing
from ..learning.recording import Record, as_records
from ..runtime.errors import InputError
from ..runtime.types import Flags, Records
from .identity import DIGEST

FORMAT = 1


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder, path = folder, folder / "manifest.json"
        try:
            self.manifest: dict[str, Any] = json.loads(path.read_text("utf-8"))
            if self.manifest["format"] > FORMAT:
                raise InputError(f"{path} has format {self.manifest['format']}, and needs a newer tabplan.")
            self.design: dict[str, Any] = self.manifest["design"]
            # Digests once took in code as well, and those cannot be made again. Such runs are checked by making one.
            self.has_digests = "digests" in self.manifest
            self.agents: list[str] = list(self.design["agents"])
            self._numbers = {agent: number for number, agent in enumerate(self.agents)}
            self._varied = list({key: None for place in self.design["varied"].values() for key in place})
            self.seeds = range(self.design["first_seed"], self.design["first_seed"] + self.design["runs"])
        except InputError:
            raise
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"{path} is missing or damaged ({error}). The runs beside it are untouched.") from None

    @classmethod
    @contextlib.contextmanager
    def opened(cls, folder: Path, design: dict[str, Any]) -> Iterator["Store"]:
        """For writing, by one process at a time: a new folder, or one that was begun with the same design."""
        try:
            (folder / "runs").mkdir(parents=True, exist_ok=True)
            lock = FileLock(folder / ".lock").acquire(timeout=0)
        except Timeout:
            raise InputError(f"another comparison is writing to {folder}.") from None
        except OSError as error:
            raise InputError(f"cannot write to {folder}: {error.strerror or error}.") from None
        with lock:
            if not (folder / "manifest.json").exists() and not any((folder / "runs").iterdir()):
                manifest = {"format": FORMAT, "design": design, "digests": "of data", "versions": _versions()}
                with replacing(folder / "manifest.json") as path:
                    path.write_text(json.dumps(manifest, indent=1), "utf-8")
            store = cls(folder)
            for key, value in (dict.fromkeys(store.design) | design).items():  # a key is left out where it is false
                old, new = json.dumps(store.design.get(key)), json.dumps(value)
                if old != new and (store.has_digests or DIGEST.sub("", old) != DIGEST.sub("", new)):
                    difference = _difference(key, store.design.get(key), value)
                    raise InputError(f"{folder} holds a comparison with other {difference}. Use another folder.")
            for leftover in [*(folder / "runs").glob(".writing-*"), *(folder / "records").glob(".writing-*")]:
                shutil.rmtree(leftover)
            yield store

    def has_other_versions(self) -> bool:
        return bool(self.manifest.get("versions") != _versions())

    def write(self, agent: str, rows: Records) -> None:
        # Settings are text, since one may be a number for one agent and a name for another.
        place, taken = self.design["varied"][agent], ("agent", *(rows.dtype.names or ()))
        texts = {"agent": agent} | {"varied." * (key in taken) + key: str(place.get(key, "")) for key in self._varied}
        zeros = pa.array(np.zeros(len(rows), np.int8))
        columns = {name: pa.DictionaryArray.from_arrays(zeros, [text]) for name, text in texts.items()}
        columns |= {name: pa.array(rows[name].copy(), from_pandas=True) for name in rows.dtype.names or ()}
        name = f"{self._numbers[agent]:04}-{rows['seed'][0]:08}-{rows['seed'][-1]:08}.parquet"
        with replacing(self.folder / "runs" / name) as path:
            # Writing takes its time from the workers. With no schema stored, the texts read back as plain ones.
            lean = {"use_dictionary": list(texts), "store_schema": False, "write_statistics": False}
            parquet.write_table(pa.table(columns), path, write_page_checksum=True, **lean)

    def write_record(self, agent: str, seed: int, record: Record) -> None:
        (self.folder / "records").mkdir(exist_ok=True)
        for path, events in zip(self._record_paths(agent, seed), record):
            with replacing(path) as scratch:
                columns = {name: np.ascontiguousarray(events[name]) for name in events.dtype.names or ()}
                parquet.write_table(pa.table(columns), scratch, write_page_checksum=True)

    def read_record(self, agent: str, seed: int) -> Record:
        if not all(map(Path.exists, paths := self._record_paths(agent, seed))):
            raise InputError(f"{agent} has no record of seed {seed}. Learners keep one, if compare has record=True.")
        tables = map(read, paths)
        return Record(*(as_records({name: each[name].to_numpy() for name in each.column_names}) for each in tables))

    def _record_paths(self, agent: str, seed: int) -> list[Path]:
        return [
            self.folder / "records" / f"{self._numbers[agent]:04}-{seed:08}-{kind}.parquet" for kind in Record._fields
        ]

    def files(self) -> dict[str, list[Path]]:
        """Each agent's, as they are now."""
        files: dict[str, list[Path]] = {agent: [] for agent in self.agents}
        for name in sorted(os.listdir(self.folder / "runs")):
            if (match := re.fullmatch(r"(\d{4,})-\d+-\d+\.parquet", name)) and int(match[1]) < len(self.agents):
                files[self.agents[int(match[1])]].append(self.folder / "runs" / name)
        return files

    def finished(self, files: list[Path]) -> Flags:
        """By seed, for one agent's files. A damaged file is set aside, so that its runs are made again."""
        done = np.zeros(len(self.seeds), bool)
        for path in files:
            try:
                done[read(path)["seed"].to_numpy() - self.seeds.start] = True
            except (InputError, IndexError):
                path.replace(self.folder / f"{path.name}.damaged")
                warnings.warn(f"{path} is damaged. It was set aside, and its runs are made again.", stacklevel=2)
        return done


@functools.cache
def _versions() -> dict[str, str]:
    versions = {name: version(name) for name in ("tabplan", "numpy", "numba", "gymnasium")}
    return versions | {"python": platform.python_version()}


def read(path: Path, columns: list[str] | None = None) -> Any:
    try:
        # Opened here, since a file that fails to parse is left open, and Windows could not then set it aside.
        with pa.OSFile(str(path)) as source, parquet.ParquetFile(source, page_checksum_verification=True) as file:
            return file.read(columns, use_threads=False)  # it leaves out the columns that the file lacks
    except (pa.ArrowException, OSError, ValueError) as error:
        raise InputError(f"{path} is damaged ({error}). Run the comparison again to replace it.") from None


def read_columns(files: list[Path], names: list[str], last_only: bool = False) -> dict[str, Any]:
    """Of one agent, each as (runs, marks) in the order of the seeds, or (runs, 1) at the last mark. Gaps are NaN."""
    pieces: dict[str, list[Any]] = {name: [] for name in ["seed", *names]}
    for path in files:
        table = read(path, list(pieces))
        runs = len(np.unique(table["seed"].to_numpy()))
        for name, found in pieces.items():
            is_stored = name in table.column_names  # regret was not always
            column = table[name].to_numpy() if is_stored else np.full(len(table), np.nan)
            found.append(column.reshape(runs, -1)[:, -1 if last_only else 0 :].copy())
    if not pieces["seed"]:
        return {name: np.zeros((0, 1)) for name in pieces}
    order = np.argsort(np.concatenate(pieces["seed"])[:, 0])
    return {name: np.concatenate(found)[order] for name, found in pieces.items()}


def _difference(key: str, old: Any, new: Any) -> str:
    if isinstance(old, dict) and isinstance(new, dict):
        if list(old) != list(new):
            return f"{key}: {list(old)}, not {list(new)}"
        inner = next(name for name in new if old[name] != new[name] or repr(old[name]) != repr(new[name]))
        return _difference(f"{key}, {inner}", old[inner], new[inner])
    return "dynamics" if key == "problem_digest" else f"{key}: {old}, not {new}"
