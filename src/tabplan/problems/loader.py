"""`load`: a problem from a name, a file, a Gymnasium id or an environment."""

import contextlib
import dataclasses
import os
import runpy
import sys
import traceback
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from ..io.compressed import COMPRESSED
from ..io.files import protect
from ..io.text import WORKBOOKS, check_file, read_text
from ..mdp.environment import Environment
from ..mdp.functions import DEFAULT_MAX_STATES, ImplicitMDP
from ..mdp.limits import MAX_STATES
from ..mdp.observations import Labeller
from ..mdp.problem import MDP, Problem
from ..mdp.simulator import Simulator
from ..runtime.errors import InputError, TooManyStatesError, as_flag, cause, check_count, check_flag, unknown
from ..runtime.parameters import named_parameters, takes_any_keyword
from ..runtime.settings import given
from . import classics, exploration, games, gridworlds, mazes, movingai, racetrack, rod, spiel
from .labelling import LEARNING_OPTIONS, bin_notes, labelled_by
from .outcome_dicts import is_outcome_dict, read_outcome_dict
from .steppers import stepped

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


_SMALL_MODEL = 10_000  # states


@runtime_checkable
class GymLike(Protocol):
    """Tells an environment without importing Gymnasium, which is slow."""

    @property
    def unwrapped(self) -> Any: ...

    def step(self, action: Any) -> Any: ...


def load(source: Any, /, gamma: float | None = None, minimize: bool | None = None, **options: Any) -> Any:
    """A problem from a built-in's name, a path, "gym:ID", "spiel:NAME", "file.py:name", an environment, or its `P`.

    The result is an `MDP` where the table is known, and otherwise an `Environment`. Every problem takes `gamma`,
    `max_episode_steps` and `minimize`, which takes its rewards as costs. Every MDP takes `start`. Other options go to
    the problem: `slip` to a maze, `rescale` to a table, `map_name` to FrozenLake.

    Three are for learning. `state` is a function from an observation to a label, or a `Bins`. `listed` says whether
    the states are listed beforehand, or found on the way. `max_states` is the most that may be found.
    """
    if minimize is not None:
        options["minimize"] = check_flag("minimize", minimize)
    if options.get("listed") is not None:
        options["listed"] = check_flag("listed", options["listed"])
    problem = _resolve(source, options)
    minimize, state = options.pop("minimize", None), options.pop("state", None)
    listed, max_states = options.pop("listed", None), options.pop("max_states", None)
    if state is not None and listed:
        raise InputError("states that come from state= are found on the way, and cannot be listed.")
    if not isinstance(problem, Problem):
        own = {"start", *(["rescale"] if isinstance(problem, ImplicitMDP) else ["max_episode_steps"])}
        changes = {key: options.pop(key) for key in own & options.keys()} | given(gamma=gamma, minimize=minimize)
        if isinstance(problem, ImplicitMDP):
            changes |= given(max_states=max_states)
        problem = dataclasses.replace(problem, **changes) if changes else problem
        if not (options or given(state=state, listed=listed, max_states=max_states)):
            return problem
        problem = _for_learning(problem, False if state is not None else listed)
    if "start" in options and isinstance(problem, MDP):
        problem = problem.with_start(options.pop("start"))
    if "max_episode_steps" in options:
        problem = dataclasses.replace(problem, max_episode_steps=options.pop("max_episode_steps"))
    if options:
        raise InputError(f"{problem.name} takes no option {next(iter(options))!r}.")
    if state is not None or listed is False:
        problem = _with_found_states(problem, state)
    if max_states is not None and problem.space.finding:
        space = problem.space.with_finding(max_states=check_count("max_states", max_states, 1, MAX_STATES))
        problem = dataclasses.replace(problem, space=space)
    return problem.with_gamma(gamma).with_minimize(minimize)


def load_mdp(source: Any, gamma: float | None = None, minimize: bool | None = None) -> MDP:
    """As `load`, for work that needs the table."""
    problem = load(source, gamma, minimize)
    if isinstance(problem, ImplicitMDP):
        return _listed(problem, problem.max_states)
    if not isinstance(problem, MDP):
        reason = problem.why_no_table if isinstance(problem, Environment) else "it can only be stepped"
        is_game = isinstance(problem, Simulator) and problem.players > 1
        others = "decide" if is_game else "learn, decide, or evaluate with episodes="
        raise InputError(f"{problem.name} has no table to work from: {reason}. Use {others}.")
    return problem


def load_for_learning(source: Any, gamma: float | None = None, **options: Any) -> Problem:
    """As `load`, with a step function or a model's functions made into a `Problem`."""
    problem = load(source, gamma=gamma, **options)
    return problem if isinstance(problem, Problem) else _for_learning(problem, None)


def _for_learning(problem: Simulator | ImplicitMDP, listed: bool | None) -> Problem:
    """A small model is listed, so that what is learned on it can be judged exactly."""
    if isinstance(problem, Simulator):
        if listed:
            raise InputError(f"{problem.name} is a step function, whose states cannot be listed beforehand.")
        return stepped(problem)
    if listed:
        return _listed(problem, problem.max_states)
    if listed is None:
        with contextlib.suppress(TooManyStatesError):
            return _listed(problem, min(problem.max_states, _SMALL_MODEL))
    world = stepped(problem)
    own_limit = problem.max_states if problem.max_states != DEFAULT_MAX_STATES else None
    return dataclasses.replace(world, space=world.space.with_finding(max_states=own_limit))


def _listed(model: ImplicitMDP, max_states: int) -> MDP:
    options: Any = {"max_states": max_states, "minimize": model.minimize, "rescale": model.rescale}
    return MDP.from_function(model.start, model.actions, model.outcomes, model.gamma, **options)


def _with_found_states(problem: Problem, state: Any) -> Problem:
    if isinstance(problem, MDP):
        if problem.change:
            raise InputError(f"{problem.name} changes as it is learned, which it can do only with its own states.")
        problem = stepped(problem)
    if state is None and problem.space.finding:
        return problem
    space = labelled_by(problem, Labeller() if state is None else state)
    assert space.finding
    return dataclasses.replace(problem, space=space, notes=(*problem.notes, *bin_notes(space.finding.labeller)))


def _resolve(source: Any, options: dict[str, Any]) -> Any:
    """Takes out of `options` those that it uses."""
    if isinstance(source, Problem | Simulator | ImplicitMDP):
        return source
    if isinstance(source, str | os.PathLike):
        return _named(source, options)
    if isinstance(source, GymLike):
        from . import gym

        return gym.adapt(source, options)
    if isinstance(source, Mapping) or is_outcome_dict(source):
        return read_outcome_dict(source, "the table P", rescale=check_flag("rescale", options.pop("rescale", False)))
    if "columns" in dir(source):
        from ..io.transitions import read_table

        return _build("the data frame", read_table, options, source)
    if callable(source):
        raise InputError(
            "a function is not a problem. For a step function, give tp.Simulator(step, actions, start=...)."
        )
    hint = next((f" Its model is `.{name}`." for name in ("mdp", "model") if name in dir(source)), "")
    raise InputError(
        f"a {type(source).__name__} is not a problem.{hint} Give a built-in's name, a path, 'gym:ID', a data frame, "
        "an MDP, a Simulator, a Gymnasium environment or its P."
    )


def _named(source: str | os.PathLike[str], options: dict[str, Any]) -> Any:
    text = os.fspath(source)
    if isinstance(source, str):
        if text.lower().startswith("gym:"):
            from . import gym

            return gym.make(text[4:], options)
        if text.lower().startswith("spiel:"):
            return spiel.make(text[6:], options)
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
        raise InputError(f"{unknown('problem', text, BUILT_IN)} Or give a file, gym:ID or spiel:NAME.")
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
    common = ("start", "max_episode_steps", "minimize", "stepped", *LEARNING_OPTIONS)
    for option in options:
        if option not in parameters and option not in common and not takes_any_keyword(builder):
            raise unknown(f"{name} option", option, dict.fromkeys([*parameters, *common[:3]]))
    own = [option for option in options if option in parameters or option not in common]
    flags = {option for option, parameter in parameters.items() if isinstance(parameter.default, bool)}
    for parameter in parameters.values():
        if parameter.default is parameter.empty and parameter.name not in options:
            hint = " In compare, per_seed (--per-seed) gives it the run's." * (parameter.name == "seed")
            hint += " A step function goes in a tabplan.Simulator, which is the problem." * ("rng" in parameters)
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
