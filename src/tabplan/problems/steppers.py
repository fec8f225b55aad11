"""A step function, or a model to draw from, as an environment."""

import dataclasses
import math
from typing import Any

import numpy as np

from ..mdp.choices import regular
from ..mdp.environment import Environment
from ..mdp.functions import ImplicitMDP
from ..mdp.hashing import is_hashed_by_identity, stable_text
from ..mdp.limits import check_ending
from ..mdp.observations import FunctionLabeller, Labeller
from ..mdp.problem import MDP
from ..mdp.sampling import sampling, sampling_table
from ..mdp.simulator import Simulator, step_failure
from ..mdp.space import Space
from ..runtime.errors import InputError
from ..runtime.kernels import index_checked
from ..runtime.rng import open_generator
from ..runtime.types import Flags, Label


class SimulatorStepper:
    """Keeps the state that a simulator is in, which is also the observation."""

    def __init__(self, simulator: Simulator, state: Any = None) -> None:
        self.simulator, self.state = simulator, state
        self.generator, self.generator_state = open_generator()
        self._step = index_checked(simulator.step)

    def __reduce__(self) -> Any:
        return SimulatorStepper, (self.simulator, self.state)

    def reset(self, seed: int | None) -> tuple[Any, None]:
        self.state = self.simulator.first_state(self.generator)
        if self._step is self.simulator.step and is_hashed_by_identity(self.state):
            self._step = self._step_without_change
        return self.state, None

    def step(self, action: Label) -> tuple[Any, float, bool, bool, None]:
        state, result = self.state, None
        try:
            result = after, reward, terminated = self._step(state, action, self.generator)
            if terminated:
                check_ending(reward, terminated)
            reward = float(reward)
        except Exception as error:
            raise step_failure(error, state, action, result) from error
        self.state = after
        return after, reward, terminated, False, None

    def _step_without_change(self, state: Any, action: Label, rng: np.random.Generator) -> Any:
        """An object that is told by its address would be one state, however it was changed."""
        before = repr(getattr(state, "__dict__", None))
        result = self.simulator.step(state, action, rng)
        if result[0] is state and repr(getattr(state, "__dict__", None)) != before:
            raise ValueError("it changed its state in place, and must return a new one")
        return result

    def flat_mask(self, mask: Any) -> Flags:
        return flags_of(mask)

    def bounds(self) -> None:
        return None

    def time_limit(self) -> int:
        return 0

    def origin(self) -> Any:
        return None if callable(start := self.simulator.start) else stable_text(start)

    def for_one_agent(self) -> "SimulatorStepper":
        return SimulatorStepper(self.simulator)

    copied = for_one_agent


def flags_of(mask: Any) -> Flags:
    if (flags := regular(mask)).dtype.kind not in "biuf" or flags.ndim != 1:
        raise InputError(f"action_mask needs a 0 or a 1 for each action, and is {mask!r}.")
    return flags.astype(bool)


def stepped(problem: Simulator | ImplicitMDP | MDP | Environment) -> Environment:
    """Any problem with one player, as an environment. A world that changes is taken as it ends up."""
    if isinstance(problem, Environment):
        return problem
    about: dict[str, Any] = {"own_gamma": problem.gamma, "why_no_table": "it can only be stepped"}
    if isinstance(problem, MDP):
        about = {"own_gamma": problem.own_gamma, "notes": problem.notes, "why_no_table": "stepping was asked for"}
        problem = sampling_table(problem.at(math.inf))
    elif isinstance(problem, ImplicitMDP):
        about["why_no_table"] = "its states are not listed, which listed=True would do"
        problem = sampling(problem)
    if problem.players > 1:
        raise InputError(f"{problem.name} has {problem.players} players, and a policy is learned for one. Use decide.")
    about |= {"name": problem.name, "minimize": problem.minimize, "max_episode_steps": problem.max_episode_steps}
    space = Space.unexplored(problem.actions, FunctionLabeller(problem.key) if problem.key else Labeller())
    return Environment(space=space, stepper=SimulatorStepper(problem), **about)


def simulator_in(problem: Any) -> Simulator | None:
    """The step function that an environment was made from."""
    if isinstance(problem, Environment) and isinstance(problem.stepper, SimulatorStepper):
        changes = {"gamma": problem.gamma, "minimize": problem.minimize, "max_episode_steps": problem.max_episode_steps}
        return dataclasses.replace(problem.stepper.simulator, **changes)  # type: ignore[arg-type]
    return None
