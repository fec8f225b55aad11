"""A problem given as a step function."""

import copy
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from ..runtime.errors import InputError, cause, check_count, check_flag, check_number
from ..runtime.types import NONE, Label
from .functions import DEFAULT_GAMMA, Actions, action_function
from .hashing import is_hashable
from .limits import MAX_PLAYERS


@dataclass(frozen=True, eq=False)
class Simulator:
    """`step(state, action, rng)` gives `next_state, reward, terminated`, and draws only from `rng`, a NumPy Generator.

    `actions` is a sequence, or a function of the state. A step returns a new state, and leaves the old one as it was.
    If `step` is compiled with `numba.njit`, states are numbers or tuples of numbers, and all the work is compiled.
    Two states are the same if their contents are, or else if `key(state)` is.
    `start` is a state, or a function that draws one from `rng`. Episodes are cut at `max_episode_steps`.
    In a game, `turn(state)` is the player to move, counting from 0. Without it, the `players` move in rotation.
    A reward is a sequence with a number for each player. With two, it may be the mover's gain, which the other loses.
    `deterministic` lets a search try each action once, where it would otherwise sample.
    With `minimize`, a step gives a cost in place of the reward, and values are costs.
    """

    step: Callable[[Any, Any, Any], tuple[Any, float, bool]]
    actions: Actions
    gamma: float = DEFAULT_GAMMA
    _: KW_ONLY
    start: Any = None
    max_episode_steps: int | None = None
    players: int = 1
    turn: Callable[[Any], int] | None = None
    key: Callable[[Any], Any] | None = None
    deterministic: bool = False
    minimize: bool = False
    name: str = "the simulator"

    def __post_init__(self) -> None:
        if not callable(self.step):
            raise InputError(f"step must be a function of (state, action, rng), not {self.step!r}.")
        action_function(self.actions)
        check_number("gamma", self.gamma, 0, 1)
        check_count("max_episode_steps", self.max_episode_steps or 0)
        check_count("players", self.players, 1, MAX_PLAYERS)
        for name, function in ("turn", self.turn), ("key", self.key):
            if not (function is None or callable(function)):
                raise InputError(f"{name} must be a function of the state, not {function!r}.")
        if self.turn and self.players == 1:
            raise InputError("turn is for a game. Say how many play it, as in players=2.")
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

    def mover(self, state: Any) -> int:
        """The player to move, or NONE where they move in rotation."""
        if self.turn is None:
            return NONE
        try:
            player = self.turn(state)
        except Exception as error:
            raise InputError(f"turn failed in state {state!r:.200} with {cause(error)}.") from error
        if player not in range(self.players):
            raise InputError(
                f"turn gave {player!r} in state {state!r:.200}. Players count from 0 to {self.players - 1}."
            )
        return int(player)


def step_failure(error: Exception, state: Label, action: Label, result: Any = None) -> InputError:
    returned = "" if result is None else f" It returned {result!r}."
    return InputError(
        f"the step from state {state!r} with action {action!r} failed with {cause(error)}.{returned} "
        "A step returns (next_state, reward, terminated), with a finite reward."
    )


def actions_failure(state: Label, error: Exception) -> InputError:
    return InputError(f"listing the actions of state {state!r} failed with {cause(error)}.")


def dead_end(state: Label) -> str:
    return f"state {state!r}, which has no legal action, and does not end the episode."
