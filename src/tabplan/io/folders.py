"""A folder of results. It holds those of one job, and a record of which files are ours to replace."""

import contextlib
import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..runtime.errors import InputError
from .files import check_replaceable, check_writable, is_spared, staged

RECORD = ".tabplan.json"

_KIND = "one of tabplan's results, as it was written"


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _record(folder: Path) -> dict[str, str]:
    """The digest of each file as it was written, by its name."""
    try:
        return dict(json.loads((folder / RECORD).read_text("utf-8"))["files"])
    except (OSError, ValueError, LookupError, TypeError):
        return {}


def _ours(folder: Path) -> set[Path]:
    files = {path for path in folder.iterdir() if path.is_file()} if folder.is_dir() else set()
    if not (record := _record(folder)):
        return _unrecorded(files)
    return {path for path in files if path.name in record and _digest(path) == record[path.name]}


# How each table begins, in a folder that has no record: a copy without its hidden files, or one from version 0.2.
_TABLES = {
    "policy": 'state,action,value(,tries,margin,stability)?\n"',
    "values": 'state,value\n"',
    "action_values": 'state,action,value\n"',
    "schedule": 'step,state,action\n0,"',
    "learning_curve": "(episode,steps,return,real_steps,planning_updates|real_steps,total_reward)\n",
    "actions": 'action,value,(standard_error,)?visits\n"',
    "unseen": 'state,action\n("|$)',
    "more_data": "state,action,tries,at_stake\n",
    "changes": "state,usual,action,gain\n",
    "estimates": "of,estimate,low,high\n",
    "summary": "measure,agent,runs,mean,median,gap,",
    "results": "agent,measure,runs,mean,mean_low,",
    "claims": "name,book,measured,holds\n",
}
# The tables that each kind of job always writes, and a pattern for what else it may. One table alone proves nothing.
_JOBS = {
    ("values", "action_values"): r"policy\.png|updates\.png",
    ("values", "action_values", "policy"): "",
    ("values", "action_values", "schedule"): "",
    ("values", "action_values", "learning_curve"): r"learning_curve\.png",
    ("actions", "tree.png"): "",
    ("policy", "unseen", "more_data"): r"changes|policy\.png|report\.html",
    ("estimates", "changes"): r"report\.html",
    ("summary", "results"): r"over_\w+\.png|report\.html",
    ("claims", "report.html"): r"(figure|example|exercise)-8\.\d\.(png|gif|csv|parquet)",
}


def _unrecorded(files: set[Path]) -> set[Path]:
    names = {
        path: path.stem if path.stem in _TABLES and re.match(_TABLES[path.stem], _head(path)) else path.name
        for path in files
    }
    jobs = [(always, more) for always, more in _JOBS.items() if set(always) <= set(names.values())]
    return {path for path, name in names.items() for always, more in jobs if name in always or re.fullmatch(more, name)}


def _head(path: Path) -> str:
    """How a table begins, as CSV of ours would."""
    with contextlib.suppress(OSError, ValueError):
        if path.suffix == ".csv":
            with path.open(encoding="utf-8-sig", newline="") as file:
                return file.read(200)
        if path.suffix == ".parquet":
            from pyarrow import parquet

            if not (schema := parquet.read_schema(path)).metadata:  # data frames leave their mark there
                return ",".join(schema.names) + ('\n0,"' if path.stem == "schedule" else '\n"')
    return ""


def file_names(names: Iterable[str], format: str) -> list[str]:
    """A name with no suffix is a table's, and gets that of the format."""
    return [name if "." in name else f"{name}.{format}" for name in names]


def _check_kind(folder: Path, holds_runs: bool) -> None:
    check_writable(folder)
    if not holds_runs and (folder / "manifest.json").is_file() and (folder / "runs").is_dir():
        raise InputError(f"{folder} holds the runs of a comparison. Use another folder.")


def check_folder(folder: Path, names: Iterable[str], holds_runs: bool = False) -> set[Path]:
    """Refuse a folder where files of these names would replace someone else's. Return the files that are ours."""
    _check_kind(folder, holds_runs)
    ours = _ours(folder)
    for name in names:
        check_replaceable(folder / name, ours.__contains__, _KIND)
    return ours


@contextlib.contextmanager
def replacing_results(folder: Path, holds_runs: bool = False, kept: str = "") -> Iterator[Path]:
    """As `staged`. The results of an earlier job go, but for files whose names match the pattern `kept`."""
    outdated: list[Path] = []
    _check_kind(folder, holds_runs)
    with staged(folder, outdated) as scratch:
        yield scratch
        record = {file.name: _digest(file) for file in sorted(scratch.iterdir())}
        for path in sorted(check_folder(folder, record, holds_runs)):
            if path.name not in record and (is_spared(path) or re.fullmatch(kept, path.name)):
                record[path.name] = _digest(path)
            elif path.name not in record:
                outdated.append(path)
        (scratch / RECORD).write_text(json.dumps({"files": record}, indent=1), "utf-8")
