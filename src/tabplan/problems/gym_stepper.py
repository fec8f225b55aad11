"""Stepping a Gymnasium environment through its API."""

import copy
from collections.abc import Mapping
from typing import Any, Self

import gymnasium
import numpy as np
from gymnasium import spaces, wrappers
from gymnasium.envs import toy_text

from ..mdp.environment import Bounds
from ..runtime.errors import InputError
from ..runtime.types import Flags, Label
from . import masks
from .gym_spaces import SpaceLabels, bounds_of, from_label, member_count

# Exact classes: a subclass may step in a way that its table does not show.
TRUE_TO_TABLE = (toy_text.FrozenLakeEnv, toy_text.CliffWalkingEnv, toy_text.TaxiEnv)
WATCHING = (wrappers.RecordEpisodeStatistics, wrappers.RecordVideo, wrappers.HumanRendering, wrappers.RenderCollection)
"""The wrappers that show or record what happens, and change none of it."""


def layers_of(env: Any) -> list[Any]:
    """From the outermost wrapper to the environment itself."""
    return [env, *layers_of(env.env)] if isinstance(env, gymnasium.Wrapper) else [env]


def _unwatched(env: Any) -> Any:
    """The same environment, in copies of its other wrappers."""
    if not isinstance(env, gymnasium.Wrapper):
        return env
    if type(env) in WATCHING:
        return _unwatched(env.env)
    if (inner := _unwatched(env.env)) is not env.env:
        env = copy.copy(env)
        env.env = inner
    return env


class GymStepper:
    """Its actions are labels, and its observations the environment's own."""

    def __init__(self, env: Any, name: str) -> None:
        self.env, self._name = env, name
        self.actions = SpaceLabels("action", env.action_space, f"the action space of {name}")
        self._actions = {label: from_label(env.action_space, label) for label in self.actions}
        self._has_mask_method = env.has_wrapper_attr("action_masks")  # as sb3-contrib asks for
        self.generator_state = np.zeros(5, np.uint64)  # nothing reads it: the environment is seeded through `reset`

    def origin(self) -> Any:
        spec, count = self.env.spec, member_count(self.env.observation_space)
        return [count, spec and [spec.kwargs, spec.max_episode_steps, spec.additional_wrappers]]

    def constants(self) -> list[Any]:
        """What copies may share, since stepping does not change it."""
        base = self.env.unwrapped
        return [self.actions, self._actions, base.spec, base.P if type(base) in TRUE_TO_TABLE else None]

    def for_one_agent(self) -> Self:
        return self

    def unwatched(self) -> Self:
        """The same world, without the wrappers that show or record it."""
        stepper = copy.copy(self)
        stepper.env = _unwatched(self.env)
        return stepper

    def copied(self) -> Self:
        base = self.env.unwrapped
        shared = [*self.constants(), base.action_space, base.observation_space]
        stepper = copy.deepcopy(self.unwatched(), {id(thing): thing for thing in shared})
        if stepper.env.unwrapped.render_mode == "human":
            stepper.env.unwrapped.render_mode = None
        return stepper

    def has_begun(self) -> bool:
        return not self.env.has_wrapper_attr("has_reset") or bool(self.env.get_wrapper_attr("has_reset"))

    def bounds(self) -> list[Bounds]:
        return bounds_of(self.env.observation_space)

    def reset(self, seed: int | None) -> tuple[Any, Any]:
        observation, info = self.env.reset(seed=seed)
        return observation, self.mask(observation, info)

    def step(self, action: Label) -> tuple[Any, float, bool, bool, Any]:
        observation, reward, terminated, truncated, info = self.env.step(self._actions[action])
        mask = None if terminated else self.mask(observation, info)
        return observation, float(reward), bool(terminated), bool(truncated), mask

    def mask(self, observation: Any, info: Mapping[str, Any]) -> Flags | None:
        """That of where the world stands, from all the places that it may be given in."""
        mask = info.get("action_mask", info.get("action_masks"))
        if mask is None and isinstance(observation, dict):
            mask = observation.get("action_mask")
        if not self._has_mask_method:
            return None if mask is None else self.flat_mask(mask)
        method = self.env.get_wrapper_attr("action_masks")
        own = self.flat_mask(method() if callable(method) else method)
        return own if mask is None else own & self.flat_mask(mask)

    def latest_mask(self) -> Flags | None:
        """Taxi can tell the mask that it gave in `info`."""
        base = self.env.unwrapped
        return self.flat_mask(base.action_mask(base.s)) if isinstance(base, toy_text.TaxiEnv) else None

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

    def time_limit(self) -> int:
        limits = [layer._max_episode_steps for layer in layers_of(self.env) if isinstance(layer, wrappers.TimeLimit)]
        return int(min(limits, default=0))
