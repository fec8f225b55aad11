"""Playing episodes of an environment under a fixed policy."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias, cast

from ..runtime.errors import InputError, cause
from ..runtime.rng import seed_generator
from ..runtime.types import Label
from .environment import Environment
from .limits import LARGEST_REWARD

Chooser: TypeAlias = Callable[[Any, Sequence[Label]], Label]
"""From an observation and the actions that are open, to the one to take."""


class Transition(NamedTuple):
    observation: Any
    action: Label
    reward: float  # or the cost
    next_observation: Any
    terminated: bool
    truncated: bool


def transitions(
    world: Environment, choose: Chooser, seed: int, cut_at: int, keep: Callable[[Any], Any] = lambda seen: seen
) -> Iterator[Transition]:
    """Of one episode after another, without end. Each holds what `keep` makes of its observations."""
    stepper, first_seed = world.stepper.for_one_agent(), cast(int | None, seed)
    seed_generator(stepper.generator_state, seed)
    while True:
        try:
            observation, mask = stepper.reset(first_seed)
        except Exception as error:
            raise world_failure(world, "its reset", error) from error
        first_seed, kept = None, keep(observation)
        for steps in itertools.count(1):
            action, before = choose(observation, world.actions_in(observation, mask)), kept
            try:
                observation, reward, terminated, truncated, mask = stepper.step(action)
            except Exception as error:
                raise world_failure(world, f"action {action!r} in state {before!r:.200}", error) from error
            if not -LARGEST_REWARD <= reward <= LARGEST_REWARD:
                raise InputError(f"{world.name} gave a reward of {reward} for action {action!r} in {before!r:.200}.")
            truncated, kept = not terminated and bool(truncated or steps == cut_at), keep(observation)
            yield Transition(before, action, reward, kept, bool(terminated), truncated)
            if terminated or truncated:
                break


def world_failure(world: Environment, place: str, error: Exception) -> InputError:
    """One of ours names its place already."""
    if isinstance(error, InputError):
        return InputError(str(error))
    return InputError(f"{world.name} failed at {place}, with {cause(error)}")


def own_copy(world: Environment) -> Environment:
    """The world itself, if it cannot be copied."""
    try:
        return world.copied()
    except InputError:
        return world
