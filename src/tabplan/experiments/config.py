"""A comparison, described in a TOML file."""

import tomllib
from pathlib import Path
from typing import Any

from ..io.text import read_text
from ..learning.catalogue import AGENTS, settings_of
from ..runtime.errors import InputError, choose, unknown
from ..search.controller import PLANNERS

_KINDS: dict[str, Any] = {"problem": str, "set": dict, "agents": dict | list, "vary": dict, "gamma": int | float}
_KINDS["minimize"] = bool
_KINDS |= dict.fromkeys(["runs", "steps", "episodes", "seed", "points", "max_episode_steps", "workers"], int | float)


def read_config(path: Path) -> dict[str, Any]:
    """The keywords of `compare`, with the problem's options under "set". Files are found beside this one."""
    try:
        config = _plain_keys(tomllib.loads(read_text(path)))
        for key, value in config.items():
            if key not in _KINDS:
                raise unknown("key", key, _KINDS)
            if not isinstance(value, _KINDS[key]):
                wanted = {"problem": "text", "set": "a table", "vary": "a table", "agents": "a list or a table"}
                wanted["minimize"] = "true or false, without quotes"
                raise InputError(f"{key} must be {wanted.get(key, 'a number, without quotes')}, not {value!r}.")
        if "problem" not in config:
            raise InputError('it needs a problem, such as problem = "dyna-maze".')
        config["problem"], config["vary"] = _beside(path, config["problem"]), _plain_keys(config.get("vary", {}))
        config["set"] = _plain_keys(config.get("set", {}))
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
