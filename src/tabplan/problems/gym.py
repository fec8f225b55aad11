"""Gymnasium environments: as a table where that is known to be the truth, and otherwise stepped."""

import dataclasses
import warnings
from typing import Any

import gymnasium
import numpy as np
from gymnasium import wrappers
from gymnasium.envs import toy_text

from ..mdp.environment import Environment
from ..mdp.grid import Grid
from ..mdp.labels import Labels
from ..mdp.observations import Labeller
from ..mdp.problem import MDP, Problem
from ..mdp.space import Space
from ..runtime.errors import InputError, as_flag
from ..runtime.types import Label
from .gym_spaces import SpaceLabeller, SpaceLabels, is_continuous, member_count
from .gym_stepper import TRUE_TO_TABLE, WATCHING, GymStepper, layers_of
from .labelling import LEARNING_OPTIONS
from .outcome_dicts import is_outcome_dict, read_outcome_dict
from .table_check import Disagreement, checked_table

MOST_LISTED = 100_000
"""A discrete space with more observations has its states found on the way, unless they are asked to be listed."""

_CHANGING_NOTHING = (wrappers.TimeLimit, wrappers.OrderEnforcing, wrappers.PassiveEnvChecker, *WATCHING)
_FOR_LOAD = ("start", "minimize", "stepped", *LEARNING_OPTIONS)


def make(name: str, options: dict[str, Any]) -> Problem:
    """Takes out of `options` all but those that `load` handles."""
    own = {key: as_flag(options.pop(key)) for key in list(options) if key not in _FOR_LOAD}
    if own.get("max_episode_steps") == 0:
        own["max_episode_steps"] = -1
    try:
        with warnings.catch_warnings(action="ignore"):
            env = gymnasium.make(name, **own)
    except Exception as error:
        cause = str(error).partition(" was raised from the environment creator")[0]
        raise InputError(f"Gymnasium cannot make {name!r}{f' with {own}' if own else ''}: {cause}") from error
    return adapt(env, options)


def adapt(env: Any, options: dict[str, Any]) -> Problem:
    """The problem that an environment poses. It takes `stepped` out of `options`."""
    if not isinstance(env, gymnasium.Env):
        raise InputError(f"{type(env).__name__} must be a single environment, derived from gymnasium.Env.")
    base: Any = env.unwrapped
    for space in {"observation_space", "action_space"} - set(dir(base)):
        raise InputError(f"{type(base).__name__} has no {space}. Set it in __init__, from gymnasium.spaces.")
    name, layers = base.spec.id if base.spec else type(base).__name__, layers_of(env)
    is_listed, is_stepped = options.get("listed"), as_flag(options.pop("stepped", False))
    if is_listed is None:
        is_listed = options.get("state") is None and member_count(env.observation_space) <= MOST_LISTED
    world = _environment(env, name, is_listed)
    is_known = type(base) in TRUE_TO_TABLE and not any({"step", "reset"} & vars(layer).keys() for layer in layers)
    table = _known_table(base, name) if is_known else None  # also when it is stepped, since this checks its options
    try:
        if not (table or is_outcome_dict(getattr(base, "P", None))):
            raise Disagreement("it has no table P")
        _check_nothing_is_hidden(env, layers)
        if is_stepped or not is_listed:
            raise Disagreement("stepping was asked for" if is_stepped else "its states are found on the way")
        table = table or _own_table(base, world)
    except Disagreement as reason:
        return dataclasses.replace(world, why_no_table=str(reason).removesuffix("."))
    # An agent steps an environment that someone is watching, or whose table is only known from a sample.
    is_live = not is_known or any(type(layer) in WATCHING for layer in layers)
    live = dataclasses.replace(world, space=table.space) if is_live else None
    return dataclasses.replace(
        table,
        grid=_grid(base, table),
        max_episode_steps=world.stepper.time_limit() or table.max_episode_steps or 0,
        live=live,
    )


def _environment(env: Any, name: str, is_listed: bool) -> Environment:
    stepper, labeller = GymStepper(env, name), Labeller()
    if is_listed:
        states = SpaceLabels("state", env.observation_space, f"the observation space of {name}")
        space, labeller = Space.full(states, stepper.actions), SpaceLabeller(states, name)
    else:
        space = Space.unexplored(stepper.actions).with_finding(is_continuous=is_continuous(env.observation_space))
    return Environment(space=space, name=name, stepper=stepper, listed_labeller=labeller, why_no_table="")


def _check_nothing_is_hidden(env: Any, layers: list[Any]) -> None:
    for layer in layers[:-1]:
        if type(layer) not in _CHANGING_NOTHING:
            raise Disagreement(f"its table does not show the wrapper {type(layer).__name__}")
    if env.has_wrapper_attr("action_masks"):
        raise Disagreement("its table does not show its action masks")
    if isinstance(layers[-1], toy_text.TaxiEnv) and layers[-1].fickle_passenger:
        raise Disagreement("its table does not show the fickle passenger")


def _known_table(base: Any, name: str) -> MDP:
    labels = Labels("state", range(base.observation_space.n)), Labels("action", range(base.action_space.n))
    return read_outcome_dict(base.P, name, *labels).with_start(base.initial_state_distrib)


def _own_table(base: Any, world: Environment) -> MDP:
    try:
        table = read_outcome_dict(base.P, f"the table P of {world.name}", world.states, world.actions)
        double = world.copied()
    except InputError as error:
        raise Disagreement(str(error)) from error
    declared_start = getattr(base, "initial_state_distrib", getattr(base, "isd", None))
    return dataclasses.replace(checked_table(table, double, declared_start), name=world.name)


def _grid(base: Any, table: MDP) -> Grid | None:
    moves: dict[Label, tuple[int, int]]
    if isinstance(base, toy_text.FrozenLakeEnv):
        goals, hazards = (np.asarray(base.desc) == mark for mark in (b"G", b"H"))
        moves = {0: (0, -1), 1: (1, 0), 2: (0, 1), 3: (-1, 0)}
    elif isinstance(base, toy_text.CliffWalkingEnv):
        goals, hazards = np.zeros(base.shape, bool), base._cliff
        goals[-1, -1] = True
        moves = {0: (-1, 0), 1: (0, 1), 2: (1, 0), 3: (0, -1)}
    else:
        return None
    if (len(table.states), len(table.actions)) != (goals.size, len(moves)):  # a subclass has more
        return None
    return Grid(np.zeros_like(goals), goals, np.arange(goals.size), moves, hazards)
