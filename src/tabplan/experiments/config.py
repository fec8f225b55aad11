"""A comparison, described in a TOML file."""

import tomllib
from pathlib import Path
from typing import Any

from ..io.text import read_text
from ..learning.catalogue import AGENTS, settings_of
from ..mdp.bins import Bins
from ..runtime.errors import InputError, choose, unknown
from ..search.controller import PLANNERS

_KINDS: dict[str, Any] = {"problem": str, "set": dict, "agents": dict | list, "vary": dict, "gamma": int | float}
_KINDS |= {"tune": dict, "tune_by": str, "tuning_runs": int} | dict.fromkeys(["minimize", "per_seed", "record"], bool)
_KINDS |= dict.fromkeys(["runs", "steps", "episodes", "seed", "points", "max_episode_steps", "workers"], int | float)
_KINDS |= {"evaluation_episodes": int | float, "bins": int | list}
_WORDS = {
    str: "text",
    dict: "a table",
    dict | list: "a list or a table",
    bool: "true or false, without quotes",
    int | list: "a number or a list",
}


def read_config(path: Path) -> dict[str, Any]:
    """The keywords of `compare`, with the problem's options under "set". Files are found beside this one."""
    try:
        config = _plain_keys(tomllib.loads(read_text(path)))
        for key, value in config.items():
            if key not in _KINDS:
                raise unknown("key", key, _KINDS)
            if not isinstance(value, _KINDS[key]):
                wanted = _WORDS.get(_KINDS[key], "a number, without quotes")
                raise InputError(f"{key} must be {wanted}, not {value!r}.")
        if "problem" not in config:
            raise InputError('it needs a problem, such as problem = "dyna-maze".')
        config["problem"] = _beside(path, config["problem"])
        config |= {key: _dotted(_plain_keys(config.get(key, {}))) for key in ("vary", "tune")}
        config["set"] = _plain_keys(config.get("set", {}))
        if "bins" in config:
            config["set"]["state"] = Bins(config.pop("bins"))
        if isinstance(config.get("agents"), list):
            config["agents"] = [_beside(path, name) if ".py:" in str(name) else name for name in config["agents"]]
        if isinstance(config.get("agents"), dict):
            config["agents"] = {name: _agent(path, name, table) for name, table in config["agents"].items()}
    except tomllib.TOMLDecodeError as error:
        hint = ' A name with a + needs quotes, as in [agents."dyna-q+"].' if "table declaration" in str(error) else ""
        raise InputError(f"{path}: {error}.{hint}") from None
    except (InputError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from None
    return config


def _plain_keys(table: dict[str, Any]) -> dict[str, Any]:
    plain = {key.lower().replace("-", "_"): value for key, value in table.items()}
    if len(plain) < len(table):
        raise InputError(f"one of these keys is given twice: {', '.join(table)}.")
    return plain


def _dotted(table: dict[str, Any]) -> dict[str, Any]:
    """TOML reads the key search.window as a table within a table."""
    flat = {key: value for key, value in table.items() if not isinstance(value, dict)}
    inner = ((key, _dotted(value)) for key, value in table.items() if key not in flat)
    return flat | {f"{key}.{name}": value for key, fields in inner for name, value in fields.items()}


def _beside(path: Path, name: str) -> str:
    file = name.rpartition(":")[0] if ".py:" in name else name
    return str(path.parent / name) if len(file) < 200 and "\0" not in file and (path.parent / file).is_file() else name


def _agent(path: Path, name: str, table: Any) -> Any:
    """Its kind is `agent`, or else its name."""
    settings = _plain_keys(table) if isinstance(table, dict) else {"agent": table}
    kind = _beside(path, str(settings.pop("agent", name)))
    try:
        return (settings_of(kind) if ".py:" in kind else choose("agent", kind, AGENTS | PLANNERS)).replace(**settings)
    except InputError as error:
        raise InputError(f"agents.{name}: {error}") from None
