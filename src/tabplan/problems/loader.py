"""`load`: a problem from a name, a file, a Gymnasium id or an environment."""

import dataclasses
import os
import runpy
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from ..io.compressed import COMPRESSED
from ..io.files import protect
from ..io.text import WORKBOOKS, check_file, read_text
from ..mdp.environment import Environment
from ..mdp.functions import ImplicitMDP
from ..mdp.problem import MDP, Problem
from ..mdp.simulator import Simulator
from ..runtime.errors import InputError, as_flag, cause, check_flag, unknown
from ..runtime.parameters import named_parameters, takes_any_keyword
from ..runtime.settings import given
from . import classics, exploration, games, gridworlds, mazes, movingai, racetrack, rod

BUILT_IN: dict[str, Callable[..., Any]] = {
    "dyna-maze": mazes.dyna_maze,
    "blocking-maze": mazes.blocking_maze,
    "shortcut-maze": mazes.shortcut_maze,
    "open-grid": mazes.open_grid,
    "cliff": gridworlds.cliff,
    "windy-grid": gridworlds.windy_grid,
    "four-rooms": gridworlds.four_rooms,
    "racetrack": racetrack.racetrack,
    "rod": rod.rod,
    "random-task": classics.random_task,
    "riverswim": classics.riverswim,
    "deep-sea": exploration.deep_sea,
    "six-arms": exploration.six_arms,
    "maximisation-bias": exploration.maximisation_bias,
    "gambler": classics.gambler,
    "car-rental": classics.car_rental,
    "forest": classics.forest,
    "inventory": classics.inventory,
    "tic-tac-toe": games.tic_tac_toe,
    "connect-four": games.connect_four,
}
_ALIASES = {
    "maximization-bias": "maximisation-bias",
    "cliff-walking": "cliff",
    "windy-gridworld": "windy-grid",
    "jacks-car-rental": "car-rental",
    "river-swim": "riverswim",
}


@runtime_checkable
class GymLike(Protocol):
    """Tells an environment without importing Gymnasium, which is slow."""

    @property
    def unwrapped(self) -> Any: ...

    def step(self, action: Any) -> Any: ...


def load(source: Any, /, gamma: float | None = None, minimize: bool | None = None, **options: Any) -> Any:
    """A problem from a built-in's name, a path, "gym:ID", "file.py:name", or a Gymnasium environment.

    The result is an `MDP` where the table is known, and otherwise an `Environment`. Every problem takes `gamma`,
    `max_episode_steps` and `minimize`, which takes its rewards as costs. Every MDP takes `start`. Other options go to
    the problem: `slip` to a maze, `rescale` to a table, `map_name` to FrozenLake.
    """
    if minimize is not None:
        options["minimize"] = check_flag("minimize", minimize)
    problem = _resolve(source, options)
    minimize = options.pop("minimize", None)
    if not isinstance(problem, Problem):
        for option in options.keys() - {"start", *["rescale"] * isinstance(problem, ImplicitMDP)}:
            raise InputError(f"{problem.name} takes no option {option!r}.")
        changes = options | given(gamma=gamma, minimize=minimize)
        return dataclasses.replace(problem, **changes) if changes else problem
    if "start" in options and isinstance(problem, MDP):
        problem = problem.with_start(options.pop("start"))
    if "max_episode_steps" in options:
        problem = dataclasses.replace(problem, max_episode_steps=options.pop("max_episode_steps"))
    if options:
        raise InputError(f"{problem.name} takes no option {next(iter(options))!r}.")
    return problem.with_gamma(gamma).with_minimize(minimize)


def load_mdp(source: Any, gamma: float | None = None, minimize: bool | None = None) -> MDP:
    """As `load`, for work that needs the table."""
    problem = load(source, gamma, minimize)
    if isinstance(problem, ImplicitMDP):
        options: Any = {"max_states": problem.max_states, "minimize": problem.minimize, "rescale": problem.rescale}
        return MDP.from_function(problem.start, problem.actions, problem.outcomes, problem.gamma, **options)
    if not isinstance(problem, MDP):
        reason = problem.why_no_table if isinstance(problem, Environment) else "it can only be stepped"
        others = "decide" if isinstance(problem, Simulator) else "decide, or learn"
        raise InputError(f"{problem.name} has no table to work from: {reason}. Use {others}.")
    return problem


def load_listed(source: Any, gamma: float | None = None, **options: Any) -> Problem:
    """As `load`, for work that needs a list of the states."""
    problem = load(source, gamma=gamma, **options)
    if isinstance(problem, Simulator):
        raise InputError(f"{problem.name} is a simulator, which does not list its states. Use decide.")
    return problem if isinstance(problem, Problem) else load_mdp(problem)


def _resolve(source: Any, options: dict[str, Any]) -> Any:
    """Takes out of `options` those that it uses."""
    if isinstance(source, Problem | Simulator | ImplicitMDP):
        return source
    if isinstance(source, str | os.PathLike):
        return _named(source, options)
    if isinstance(source, GymLike):
        from . import gym

        return gym.adapt(source, options.pop("stepped", False))
    if "columns" in dir(source):
        from ..io.transitions import read_table

        return _build("the data frame", read_table, options, source)
    hint = next((f" Its model is `.{name}`." for name in ("mdp", "model") if name in dir(source)), "")
    raise InputError(
        f"a {type(source).__name__} is not a problem.{hint} Give a built-in's name, a path, 'gym:ID', a data frame, "
        "an MDP, a Simulator or a Gymnasium environment."
    )


def _named(source: str | os.PathLike[str], options: dict[str, Any]) -> Any:
    text = os.fspath(source)
    if isinstance(source, str):
        if text.lower().startswith("gym:"):
            from . import gym

            return gym.make(text[4:], options)
        name = text.lower().replace("_", "-")
        if (name := _ALIASES.get(name, name)) in BUILT_IN:
            return dataclasses.replace(_build(name, BUILT_IN[name], options), name=name)
    file, _, attribute = text.rpartition(":")
    if file.endswith(".py"):
        found = python_object(file, attribute)
        if callable(found):
            found = _build(text, found, options)
        return _resolve(found, options)
    path = Path(text)
    if not (os.path.isfile(path) or path.suffix or len(path.parts) > 1):
        raise InputError(f"{unknown('problem', text, BUILT_IN)} Or give a file, or gym:ID.")
    check_file(path)
    return dataclasses.replace(_read(path, options), name=path.name)


def _read(path: Path, options: dict[str, Any]) -> Any:
    suffix = path.suffix.lower()
    if suffix == ".py":
        raise InputError(f"{path}: say which object is the problem, as in {path}:name.")
    if suffix not in (".csv", ".tsv", ".parquet", *WORKBOOKS, *COMPRESSED):
        text = read_text(path)
        if suffix == ".racetrack":
            return _build(path.name, racetrack.parse, options, text, str(path))
        if suffix == ".map":
            return _build(path.name, movingai.parse, options, text, str(path))
        if "state" not in text[:10_000].lower():  # a spreadsheet also saves tables as .txt
            return _build(path.name, mazes.maze, options, text, str(path))
    from ..io.transitions import read_table

    return _build(path.name, read_table, options, path)


def _build(name: str, builder: Callable[..., Any], options: dict[str, Any], *arguments: Any) -> Any:
    parameters = {each.name: each for each in named_parameters(builder)[len(arguments) :]}
    common = ("start", "max_episode_steps", "minimize", "stepped")
    for option in options:
        if option not in parameters and option not in common and not takes_any_keyword(builder):
            raise unknown(f"{name} option", option, dict.fromkeys([*parameters, *common[:3]]))
    own = [option for option in options if option in parameters or option not in common]
    flags = {option for option, parameter in parameters.items() if isinstance(parameter.default, bool)}
    for parameter in parameters.values():
        if parameter.default is parameter.empty and parameter.name not in options:
            hint = " In compare, per_seed (--per-seed) gives it the run's." * (parameter.name == "seed")
            raise InputError(f"{name} needs the option {parameter.name!r}.{hint}")
    values = {option: options.pop(option) for option in own}
    return builder(*arguments, **values | {option: as_flag(values[option]) for option in flags & values.keys()})


def python_object(file: str, name: str) -> Any:
    """What `name` is, once the Python file has run."""
    check_file(Path(file))
    protect(file)
    if (folder := str(Path(file).resolve().parent)) not in sys.path:
        sys.path.append(folder)  # so that it can import its neighbours, as a script can
    try:
        namespace = runpy.run_path(file, run_name=Path(file).stem)
    except Exception as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
        place = f"{file}, line {lines[-1]}" if lines else file
        raise InputError(f"{place}: {cause(error)}") from error
    if name not in namespace:
        raise unknown(f"name in {file}:", name, [key for key in namespace if key[0] != "_"])
    return namespace[name]
