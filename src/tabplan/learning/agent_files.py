"""Agents on disk: a ZIP archive of `header.json` and NumPy arrays. Nothing is pickled."""

import ast
import contextlib
import functools
import json
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..io.files import check_replaceable, replacing
from ..mdp.found import actions_not_saved
from ..mdp.hashing import as_literal, is_hashable
from ..mdp.labels import Labels
from ..mdp.observations import stored_labeller
from ..mdp.problem import Problem
from ..mdp.space import Finding, Space, offsets
from ..runtime.errors import InputError, cause
from ..runtime.settings import given
from ..runtime.types import INDEX, Label, python_scalar
from . import format_1, format_2
from .contents import Contents, Source
from .runner import Runner
from .schedules import Schedule
from .snapshots import snapshot

FORMAT = 3
OWN_PART = "a part of your own"

_HEADER = "header.json"


class SavedAgent(NamedTuple):
    kind: str  # the name of its class of settings
    settings: dict[str, Any]
    problem: Problem  # with no world: only its labels, its discount and its name
    contents: Contents
    found: dict[str, Any] | None  # where states are found on the way: how, and in how much room

    @classmethod
    def of(cls, runner: Runner) -> "SavedAgent":
        settings = {name: _plain(value) for name, value in runner.settings.by_name().items()}
        return cls(type(runner.settings).__name__, settings, runner.problem, snapshot(runner), _found(runner))


def _found(runner: Runner) -> dict[str, Any] | None:
    if not (finding := runner.problem.space.finding):
        return None
    literal = as_literal(position := runner.position)
    is_kept = position is not None and is_hashable(position) and literal == position
    return {
        "state": finding.labeller.stored(),
        "actions_vary": finding.actions_of is not None,
        "max_states": finding.max_states,
        "room": [len(runner.room.states), runner.room.pairs],
        "position": repr(literal if is_kept else None),
    }


def write_agent(path: Path, saved: SavedAgent) -> None:
    problem, space = saved.problem, saved.problem.space
    header = {"format": FORMAT, "agent": saved.kind, "settings": saved.settings, "problem": problem.name}
    header |= {"gamma": problem.gamma, "minimize": problem.minimize}
    header |= {"states": space.states.literals(), "actions": space.actions.literals()} | given(found=saved.found)
    arrays = {"pairs.state": space.pair_state, "pairs.action": space.pair_action} | saved.contents
    arrays |= given(rewarded_terminals=space.rewarded_terminals)
    check_agent_path(path)
    # As `numpy.savez_compressed`, whose level cannot be set, and takes longer than the learning did.
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(_HEADER, json.dumps(header))
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                np.save(file, array, allow_pickle=False)


def check_agent_path(path: Path) -> None:
    """An agent replaces only another agent."""

    def is_agent(path: Path) -> bool:
        with contextlib.suppress(zipfile.BadZipFile, OSError), zipfile.ZipFile(path) as archive:
            names = set(archive.namelist())
            return {_HEADER, "pairs.state.npy", "values.q.npy"} <= names or names >= format_1.MEMBERS
        return False

    check_replaceable(path, is_agent, "a saved agent")


@contextlib.contextmanager
def reading(path: str | Path) -> Iterator[None]:
    """Around all use of a file's contents, whose faults show only as they are taken in."""
    try:
        yield
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror or error}.") from None
    except (ValueError, LookupError, TypeError, OverflowError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is damaged, or is not a saved agent ({cause(error)}).") from None


def read_header(path: str | Path) -> Any:
    """It unpacks none of the arrays."""
    with open(path, "rb") as file, np.lib.npyio.NpzFile(file) as archive:
        return json.loads(bytes(archive[_HEADER if _HEADER in archive.files else "header"]))


def read_agent(path: str | Path) -> SavedAgent:
    header = read_header(path)
    with open(path, "rb") as file, np.lib.npyio.NpzFile(file) as archive:
        contents = {name: archive[name] for name in archive if name not in (_HEADER, "header")}
    if header["format"] > FORMAT:
        raise InputError(f"{path} has format {header['format']}, and needs a newer tabplan.")
    if header["format"] == 1:
        contents = format_1.migrated(header, contents)
    if header["format"] <= 2:
        contents = format_2.migrated(header, contents)
    about = {"own_gamma": header["gamma"], "name": header["problem"], "minimize": bool(header.get("minimize"))}
    problem = Problem(space=_space(header, contents), **about)
    return SavedAgent(header["agent"], dict(header["settings"]), problem, contents, header.get("found"))


def _space(header: dict[str, Any], contents: Contents) -> Space:
    states, actions = _SavedLabels("state", list(header["states"])), _SavedLabels("action", list(header["actions"]))
    source = Source(contents, Space(states, actions, np.zeros(0), np.zeros(0)))
    pair_state = source.indices("pairs.state", len(states))
    source.require("pairs.state", (len(pair_state) > 0 or "found" in header) and (np.diff(pair_state) >= 0).all())
    pair_action = source.indices("pairs.action", len(actions), len(pair_state)).astype(INDEX)
    terminals = source.column("rewarded_terminals", len(states)) != 0 if "rewarded_terminals" in contents else None
    first_pair, finding = offsets(np.bincount(pair_state, minlength=len(states))), None
    if found := header.get("found"):
        actions_of = actions_not_saved if found["actions_vary"] else None
        finding = Finding(stored_labeller(found["state"]), actions_of, found["max_states"])
        widths, (room_for_states, room_for_pairs) = np.diff(first_pair), found["room"]
        source.require("pairs.state", widths > 0 if actions_of else widths == len(actions))
        source.require("room", len(states) <= room_for_states and len(pair_state) <= room_for_pairs)
    return Space(states, actions, first_pair, pair_action, terminals, finding)


def _plain(value: Any) -> Any:
    value = repr(value) if isinstance(value, Schedule) else python_scalar(value)
    return value if isinstance(value, str | int | float | None) else OWN_PART


class _SavedLabels(Labels):
    """Parsed only if they are asked for. That is slow, and an agent that goes on in its problem takes the problem's."""

    def __init__(self, kind: str, literals: list[str]) -> None:
        self.kind, self._literals = kind, literals

    def __len__(self) -> int:
        return len(self._literals)

    def literals(self) -> list[str]:
        return self._literals

    @functools.cached_property
    def items(self) -> Sequence[Label]:  # type: ignore[override]
        try:
            return list(map(ast.literal_eval, self._literals))
        except (ValueError, SyntaxError, TypeError) as error:
            raise InputError(f"the {self.kind}s of the saved agent are damaged ({cause(error)}).") from None
