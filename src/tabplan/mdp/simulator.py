"""A problem given as a step function."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

from ..runtime.errors import InputError, check_count, check_flag, check_number
from ..runtime.types import Label
from .functions import DEFAULT_GAMMA, Actions, action_function


@dataclass(frozen=True, eq=False)
class Simulator:
    """`step(state, action, rng)` gives `next_state, reward, terminated`, and draws only from `rng`, a NumPy Generator.

    `actions` is a sequence, or a function of the state. States are any hashable values. If `step` is compiled with
    `numba.njit`, states are numbers or tuples of numbers, and the whole search runs compiled.
    With `players=2`, two players take turns: a reward goes to the one who moved, and the other loses as much.
    `deterministic` lets heuristic search try each action once, where it would otherwise sample.
    With `minimize`, a step gives a cost in place of the reward, and values are costs.
    """

    step: Callable[[Any, Any, Any], tuple[Any, float, bool]]
    actions: Actions
    gamma: float = DEFAULT_GAMMA
    _: KW_ONLY
    start: Label = None
    players: int = 1
    deterministic: bool = False
    minimize: bool = False
    name: str = "the simulator"

    def __post_init__(self) -> None:
        if not callable(self.step):
            raise InputError(f"step must be a function of (state, action, rng), not {self.step!r}.")
        action_function(self.actions)
        check_number("gamma", self.gamma, 0, 1)
        check_count("players", self.players, 1, 2)
        object.__setattr__(self, "minimize", check_flag("minimize", self.minimize))

    @property
    def discount(self) -> float:
        """Negative with two players: what comes next is the other's."""
        return float(self.gamma) * (-1 if self.players == 2 else 1)
