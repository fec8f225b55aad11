"""A problem given as a step function."""

import copy
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from ..runtime.errors import InputError, cause, check_count, check_flag, check_number
from ..runtime.types import Label
from .functions import DEFAULT_GAMMA, Actions, action_function
from .hashing import is_hashable


@dataclass(frozen=True, eq=False)
class Simulator:
    """`step(state, action, rng)` gives `next_state, reward, terminated`, and draws only from `rng`, a NumPy Generator.

    `actions` is a sequence, or a function of the state. States are any hashable values. If `step` is compiled with
    `numba.njit`, states are numbers or tuples of numbers, and the whole of a search or a run is compiled.
    `start` is a state, or a function that draws one from `rng`. Episodes are cut at `max_episode_steps`.
    With `players=2`, two players take turns: a reward goes to the one who moved, and the other loses as much.
    `deterministic` lets heuristic search try each action once, where it would otherwise sample.
    With `minimize`, a step gives a cost in place of the reward, and values are costs.
    """

    step: Callable[[Any, Any, Any], tuple[Any, float, bool]]
    actions: Actions
    gamma: float = DEFAULT_GAMMA
    _: KW_ONLY
    start: Any = None
    max_episode_steps: int | None = None
    players: int = 1
    deterministic: bool = False
    minimize: bool = False
    name: str = "the simulator"

    def __post_init__(self) -> None:
        if not callable(self.step):
            raise InputError(f"step must be a function of (state, action, rng), not {self.step!r}.")
        action_function(self.actions)
        check_number("gamma", self.gamma, 0, 1)
        check_count("max_episode_steps", self.max_episode_steps or 0)
        check_count("players", self.players, 1, 2)
        object.__setattr__(self, "minimize", check_flag("minimize", self.minimize))

    def first_state(self, rng: np.random.Generator) -> Any:
        """A start that can be changed in place is copied, so that each episode gets it as it was."""
        if self.start is None:
            raise InputError(f"{self.name} has no start. Give it start=, a state or a function of rng.")
        if not callable(self.start):
            return self.start if is_hashable(self.start) else copy.deepcopy(self.start)
        try:
            return self.start(rng)
        except Exception as error:
            raise InputError(f"drawing a start of {self.name}, as start(rng), failed with {cause(error)}.") from error

    @property
    def discount(self) -> float:
        """Negative with two players: what comes next is the other's."""
        return float(self.gamma) * (-1 if self.players == 2 else 1)


def step_failure(error: Exception, state: Label, action: Label, result: Any = None) -> InputError:
    returned = "" if result is None else f" It returned {result!r}."
    return InputError(
        f"the step from state {state!r} with action {action!r} failed with {cause(error)}.{returned} "
        "A step returns (next_state, reward, terminated), with a hashable state and a finite reward."
    )


def actions_failure(state: Label, error: Exception) -> InputError:
    return InputError(f"listing the actions of state {state!r} failed with {cause(error)}.")


def dead_end(state: Label) -> str:
    return f"state {state!r}, which has no legal action, and does not end the episode."
