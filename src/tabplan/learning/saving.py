"""Agents on disk: a NumPy archive of every array and number, with a JSON header. Nothing is pickled."""

import ast
import contextlib
import functools
import json
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..io.files import check_replaceable, replacing
from ..mdp.labels import Labels
from ..mdp.problem import Problem
from ..mdp.space import Space
from ..problems.loader import load_listed
from ..runtime.errors import InputError, cause
from ..runtime.types import INDEX, NONE, Label
from .agent import UNCERTAIN
from .catalogue import AGENTS, settings_of
from .learner import Learner, Settings
from .model import KNOWN, Counts
from .parts import leaves, replace_leaves
from .presets import Dyna

FORMAT = 1
_DERIVED = ("first_pair", "pair_state", "four_actions", "log")  # from the space, or empty between calls
_GROWING = ("model.probability", "model.successor", "model.outcomes", "life.updates")
_OWN = "a part of your own"


def save_agent(learner: Learner, path: Path) -> None:
    settings, space = learner.settings, learner.problem.space
    given = {name: getattr(settings, name) for name in settings.names()}
    header = {
        "format": FORMAT,
        "agent": type(settings).__name__,
        "settings": {name: _plain(value) for name, value in given.items()},
        "problem": learner.problem.name,
        "gamma": learner.problem.gamma,
        "states": space.states.literals(),
        "actions": space.actions.literals(),
        "between_episodes": learner.between_episodes,
        "minimize": learner.problem.minimize,
        "reviewed_at": learner.reviewed_at,
        "shelved": list(learner.masking.shelved.items()),
    }
    arrays = {
        name: value
        for name, value in [*leaves(learner.parts, "agent"), *leaves(learner.life, "life")]
        if not name.endswith(tuple(f".{field}" for field in _DERIVED))
    }
    text = np.frombuffer(json.dumps(header).encode(), np.uint8)
    arrays |= {"header": text, "first_pair": space.first_pair, "pair_action": space.pair_action}
    arrays |= {} if space.paying_ends is None else {"paying_ends": space.paying_ends}
    check_agent_path(path)
    # As `numpy.savez_compressed`, whose level cannot be set, and takes longer than the learning did.
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                np.save(file, array, allow_pickle=False)


def check_agent_path(path: Path) -> None:
    """An agent replaces only another agent."""

    def is_agent(path: Path) -> bool:
        with contextlib.suppress(zipfile.BadZipFile, OSError), zipfile.ZipFile(path) as archive:
            return {"header.npy", "first_pair.npy", "agent.values.q.npy"} <= set(archive.namelist())
        return False

    check_replaceable(path, is_agent, "a saved agent")


def _plain(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    return value if isinstance(value, str | int | float | None) else _OWN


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


def load_agent(path: str | Path, problem: Any = None, agent: Settings | None = None) -> Learner:
    """A saved agent, which goes on exactly as if it had never stopped.

    Labels other than text, numbers and tuples of them come back only if `problem` is given. If the agent had
    parts of your own, give its settings again as `agent`.
    """
    try:
        with open(path, "rb") as file, np.lib.npyio.NpzFile(file) as archive:
            arrays = dict(archive)
        header = json.loads(arrays["header"].tobytes())
        if header["format"] > FORMAT:
            raise InputError(f"{path} has format {header['format']}, and needs a newer tabplan.")
        return _restore(header, arrays, problem, settings_of(agent) if agent else _settings(header))
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror or error}.") from None
    except (ValueError, LookupError, TypeError, SyntaxError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is damaged, or is not a saved agent ({cause(error)}).") from None


def _settings(header: dict[str, Any]) -> Settings:
    classes: dict[str, type[Settings]] = {cls.__name__: cls for cls in [Dyna, *map(type, AGENTS.values())]}
    if _OWN in header["settings"].values() or header["agent"] not in classes:
        raise InputError(f"this agent has {_OWN}, which is code, and is not saved. Pass its settings as agent=.")
    return classes[header["agent"]](**header["settings"])


def _restore(header: dict[str, Any], arrays: dict[str, Any], source: Any, settings: Settings) -> Learner:
    states, actions = _SavedLabels("state", list(header["states"])), _SavedLabels("action", list(header["actions"]))
    ends, minimize = arrays.get("paying_ends"), bool(header.get("minimize"))
    _require("the space", ends is None or (ends.dtype, ends.shape) == (bool, (len(states),)))
    space = Space(states, actions, arrays["first_pair"].astype(INDEX), arrays["pair_action"].astype(INDEX), ends)
    first_pair = space.first_pair.astype(np.int64)
    _require("the space", first_pair.shape == (len(states) + 1,) and (np.diff(first_pair) >= 0).all())
    _require("the space", (first_pair[0], first_pair[-1]) == (0, space.pairs))
    _within("the space", space.pair_action, len(actions) - 1)
    problem = Problem(space=space, own_gamma=header["gamma"], name=header["problem"], minimize=minimize)
    if source is not None:
        problem = load_listed(source, gamma=header["gamma"], minimize=minimize or None)
        if problem.minimize and not minimize:
            raise InputError(f"the agent learned to maximise rewards, and {problem.name} has costs.")
        if not (space.is_written_as(problem.space) or space.matches(problem.space)):
            raise InputError(f"the agent's states and actions are not those of {problem.name}.")

    is_known = getattr(settings, "model", None) == "known"  # its table comes from the file
    learner = (settings.replace(model="counts") if is_known else settings).start(problem)

    def saved(name: str, fresh: Any) -> Any:
        if name.rpartition(".")[2] in _DERIVED and name not in arrays:
            return fresh
        value = arrays[name]
        if not isinstance(fresh, np.ndarray):
            return type(fresh)(value.item())
        _require(name, value.dtype == fresh.dtype and value.ndim == fresh.ndim)
        may_grow = name.endswith(_GROWING) or not isinstance(learner.parts.model, Counts)
        _require(name, value.shape == fresh.shape or may_grow)
        return np.ascontiguousarray(value)

    learner.parts = replace_leaves(learner.parts, "agent", saved)
    learner.life = replace_leaves(learner.life, "life", saved)
    learner.settings, learner.between_episodes = settings, bool(header["between_episodes"])
    learner.reviewed_at = int(header.get("reviewed_at", 0))
    learner.masking.shelved = {int(pair): list(map(float, kept)) for pair, kept in header.get("shelved", ())}
    _check_indices(learner)
    return learner


def _require(what: str, holds: Any) -> None:
    if not holds:
        raise ValueError(f"{what} is out of range")


def _check_indices(learner: Learner) -> None:
    """Compiled code trusts its indices, so those from a file are checked first."""
    space, seen, model = learner.problem.space, learner.parts.seen, learner.parts.model
    states, pairs, tally, now = len(space.states), space.pairs, seen.tally[0], learner.life.progress[0]
    most = {
        "seen.place": pairs - 1,
        "seen.recalled": pairs - 1,
        "seen.by_state": pairs - 1,
        "seen.states": states - 1,
        "seen.starts": states - 1,
        "seen.replayable": space.action_counts,
        "queue.places": pairs,
        "queue.items": pairs,
        "search.position": pairs,
        "search.walk": np.array([pairs - 1, np.inf]),
    }
    for name, array in leaves(learner.parts, ""):
        for end in filter(name.endswith, most):
            _within(name, array, most[end])
    successors = seen.memories["successor"]
    _within("a memory", seen.memories["pair"], pairs - 1)
    _within("a memory", successors[successors != UNCERTAIN], states)
    _within("the count of states", tally["states"], states)
    _within("the count of starts", tally["starts"], states)
    _within("the count of pairs", tally["pairs"], min(pairs, seen.replayable.sum()))
    _within("the log", now["logged"], 0)
    _within("the state", now["state"] - NONE, states)
    _within("the updates", len(learner.life.updates) % pairs, 0)
    if isinstance(model, Counts):
        size, history = len(model.probability), model.history
        _require("the model", size == len(model.successor) == len(model.outcomes) and 0 <= model.memory <= KNOWN)
        for links in model.first_link, model.outcomes["next"], model.outcomes["previous"]:
            _within("a link", links, size - 1)
        _within("an outcome", model.successor, states)
        _within("an outcome", model.outcomes["pair"], pairs - 1)
        _within("a history", history["begin"].astype(np.int64) + history["room"], size)
        _within("a history", history["size"], history["room"])
        _within("the usage", model.usage, size)


def _within(what: str, values: Any, top: Any) -> None:
    _require(what, np.all((values >= 0) & (values <= top)))
