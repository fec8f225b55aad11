"""Gymnasium environments: as a table where that is known to be the truth, and otherwise stepped."""

import itertools
import math
import warnings
from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces, wrappers
from gymnasium.envs import toy_text

from ..mdp.environment import Environment
from ..mdp.grid import Grid
from ..mdp.labels import Labels
from ..mdp.problem import MDP, Problem
from ..mdp.space import Space
from ..mdp.validation import from_rows, start_distribution
from ..runtime.errors import InputError, as_flag
from ..runtime.types import Flags, Label
from . import masks

MAX_LABELS = 5_000_000

# Exact classes: a subclass may step in a way that its table does not show.
_TRUE_TO_TABLE = (toy_text.FrozenLakeEnv, toy_text.CliffWalkingEnv, toy_text.TaxiEnv)
_CHANGING_NOTHING = (wrappers.TimeLimit, wrappers.OrderEnforcing, wrappers.PassiveEnvChecker)


def make(name: str, options: dict[str, Any]) -> Problem:
    """Takes out of `options` all but those that `load` handles."""
    stepped = options.pop("stepped", False)
    own = {key: as_flag(options.pop(key)) for key in list(options) if key not in ("start", "minimize")}
    if own.get("max_episode_steps") == 0:
        own["max_episode_steps"] = -1
    try:
        with warnings.catch_warnings(action="ignore"):
            env = gymnasium.make(name, **own)
    except Exception as error:
        cause = str(error).partition(" was raised from the environment creator")[0]
        raise InputError(f"Gymnasium cannot make {name!r}{f' with {own}' if own else ''}: {cause}") from error
    return adapt(env, stepped)


def adapt(env: Any, stepped: bool = False) -> Problem:
    """The problem that an environment poses."""
    if not isinstance(env, gymnasium.Env):
        raise InputError(f"{type(env).__name__} must be a single environment, derived from gymnasium.Env.")
    base: Any = env.unwrapped
    name = base.spec.id if base.spec else type(base).__name__
    layers = [env]
    while isinstance(layers[-1], gymnasium.Wrapper):
        layers.append(layers[-1].env)
    foreign = [type(layer).__name__ for layer in layers[:-1] if type(layer) not in _CHANGING_NOTHING]
    if type(base) not in _TRUE_TO_TABLE or any({"step", "reset"} & vars(layer).keys() for layer in layers):
        reason = "it has no table that is known to be true to it"
    else:
        table = _tabulate(base, name, layers)  # also when it is stepped, since this checks its options
        if foreign:
            reason = f"its table does not show the wrapper {foreign[0]}"
        elif env.has_wrapper_attr("action_masks"):
            reason = "its table does not show its action masks"
        elif isinstance(base, toy_text.TaxiEnv) and base.fickle_passenger:
            reason = "its table does not show the fickle passenger"
        elif as_flag(stepped):
            reason = "stepping was asked for"
        else:
            return table
    stepper = GymStepper(env, name)
    space = Space.full(stepper.states, stepper.actions)
    return Environment(space=space, name=name, stepper=stepper, why_no_table=reason)


def _tabulate(base: Any, name: str, layers: list[Any]) -> MDP:
    rows = ((state, action, *outcome) for state, row in base.P.items() for action in row for outcome in row[action])
    try:
        state, action, probability, landing, reward, ended = np.fromiter(rows, (float, 6)).T
    except (TypeError, ValueError) as error:
        raise InputError(f"the table of {name} holds something that is not a number: {error}") from None
    labels = Labels("state", range(base.observation_space.n)), Labels("action", range(base.action_space.n))
    columns = state.astype(int), action.astype(int), probability, landing.astype(int), reward, ended != 0
    space, dynamics = from_rows(*labels, *columns, lambda rows: f"{name}: ")
    limits = [layer._max_episode_steps for layer in layers if isinstance(layer, wrappers.TimeLimit)]
    return MDP(
        space=space,
        dynamics=dynamics,
        start=start_distribution(space.states, base.initial_state_distrib),
        name=name,
        grid=_grid(base),
        max_episode_steps=min(limits, default=0),
    )


def _grid(base: Any) -> Grid | None:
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
    return Grid(np.zeros_like(goals), goals, np.arange(goals.size), moves, hazards)


def _members(space: Any, kind: str, name: str) -> Any:
    """Every member of a discrete space, as a label."""
    if isinstance(space, spaces.Discrete):
        factors, members = [], range(int(space.start), int(space.start + space.n))
    elif isinstance(space, spaces.Tuple | spaces.Dict):
        factors = [_members(item, kind, name) for item in (space.values() if isinstance(space, spaces.Dict) else space)]
    elif isinstance(space, spaces.MultiDiscrete):
        factors = [range(int(low), int(low + size)) for low, size in zip(space.start.flat, space.nvec.flat)]
    elif isinstance(space, spaces.MultiBinary):
        factors = [range(2)] * math.prod(space.shape)
    else:
        raise InputError(
            f"the {kind} space of {name} is a {type(space).__name__}, which is not discrete. "
            "Tabular methods need Discrete, MultiDiscrete, MultiBinary, or a Tuple or Dict of those."
        )
    count = math.prod(map(len, factors)) if factors else len(members)
    if count > MAX_LABELS:
        raise InputError(f"the {kind} space of {name} has {count:,} members, and the limit is {MAX_LABELS:,}.")
    return list(itertools.product(*factors)) if factors else members


def _to_label(space: Any, member: Any) -> Label:
    if isinstance(space, spaces.Discrete):
        return int(member)
    if isinstance(space, spaces.Tuple):
        return tuple(map(_to_label, space.spaces, member))
    if isinstance(space, spaces.Dict):
        return tuple(_to_label(space[key], member[key]) for key in space)
    return tuple(np.ravel(member).tolist())


def _from_label(space: Any, label: Any) -> Any:
    if isinstance(space, spaces.Discrete):
        return label
    if isinstance(space, spaces.Tuple):
        return tuple(map(_from_label, space, label))
    if isinstance(space, spaces.Dict):
        return dict(zip(space, map(_from_label, space.values(), label)))
    return np.array(label, space.dtype).reshape(space.shape)


class GymStepper:
    """Steps an environment through its API, and speaks in indices."""

    def __init__(self, env: Any, name: str) -> None:
        self.env, self._name = env, name
        self.states = Labels("state", _members(env.observation_space, "observation", name))
        self.actions = Labels("action", _members(env.action_space, "action", name))
        self._actions = [_from_label(env.action_space, label) for label in self.actions]
        self._observations = env.observation_space
        self._has_mask_method = env.has_wrapper_attr("action_masks")  # as sb3-contrib asks for

    def origin(self) -> Any:
        spec = self.env.spec
        return [len(self.states), spec and [spec.kwargs, spec.max_episode_steps, spec.additional_wrappers]]

    def constants(self) -> list[Any]:
        base = self.env.unwrapped
        table = base.P if type(base) in _TRUE_TO_TABLE else None
        ours = [self.states, self.actions, self._actions, self._observations]
        return [*ours, base.spec, table, base.action_space, base.observation_space]

    def prepare_copy(self, generator: np.random.Generator, hide: bool) -> None:
        """Make a copy safe to search on. With `hide`, it draws anew what the real one has drawn in secret."""
        base = self.env.unwrapped
        base.np_random, base.render_mode = generator, None
        if hide and isinstance(base, toy_text.BlackjackEnv):
            base.dealer[1] = toy_text.blackjack.draw_card(generator)

    def start_here(self) -> tuple[int, Any] | None:
        """Reset an environment that has never been, and return its state and mask. Otherwise None."""
        return None if self._has_begun() else self.reset(None)

    def _has_begun(self) -> bool:
        return not self.env.has_wrapper_attr("has_reset") or bool(self.env.get_wrapper_attr("has_reset"))

    def locate(self, observation: Any) -> Any:
        if not self._has_begun():
            raise InputError(
                f"{self._name} cannot be put in a state. Reset it, and pass its observation; or pass none."
            )
        return self.states[self._index(observation)]

    def observation(self, state: int) -> Any:
        return _from_label(self._observations, self.states[state])

    def reset(self, seed: int | None) -> tuple[int, Any]:
        observation, info = self.env.reset(seed=seed)
        return self._index(observation), self.mask(observation, info)

    def step(self, action: int) -> tuple[int, float, bool, bool, Any]:
        observation, reward, terminated, truncated, info = self.env.step(self._actions[action])
        if terminated:
            return 0, float(reward), True, bool(truncated), None
        return self._index(observation), float(reward), False, bool(truncated), self.mask(observation, info)

    def mask(self, observation: Any, info: Mapping[str, Any]) -> Flags | None:
        mask = info.get("action_mask", info.get("action_masks"))
        if mask is None and isinstance(observation, dict):
            mask = observation.get("action_mask")
        if not self._has_mask_method:
            return None if mask is None else self.flat_mask(mask)
        method = self.env.get_wrapper_attr("action_masks")
        own = self.flat_mask(method() if callable(method) else method)
        return own if mask is None else own & self.flat_mask(mask)

    def flat_mask(self, mask: Any) -> Flags:
        space = self.env.action_space
        if type(space) is spaces.Discrete and isinstance(mask, np.ndarray) and mask.shape == (len(self._actions),):
            return mask.astype(bool)  # the usual case comes at every step
        try:
            return masks.flatten(space, mask, by_dimension=self._has_mask_method)
        except ValueError as error:
            raise InputError(
                f"the action mask of {self._name} is {mask!r}, which does not fit {space}. Give a 0 or a 1 for "
                "each action, or for each choice in each dimension, or a mask that the space's sample takes."
            ) from error

    def _index(self, observation: Any) -> int:
        try:
            return self.states.positions[_to_label(self._observations, observation)]
        except (LookupError, TypeError, ValueError):
            raise InputError(
                f"{self._name} gave the observation {observation!r}, which is not in {self.env.observation_space}."
            ) from None
