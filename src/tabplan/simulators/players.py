"""Whose turn it is, and what each player earns by a step."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..mdp.limits import LARGEST_REWARD
from ..runtime.interpreter import for_our_code
from ..runtime.marks import part
from ..runtime.memory import sparse_zeros
from ..runtime.primitives import signed
from ..runtime.types import NONE, Records


@functools.cache
def _latest(players: int) -> np.dtype[Any]:
    return np.dtype(
        [
            ("rewards", float, (players,)),
            ("is_by_player", np.int64),  # whether the step gave `rewards`, and not just the mover's gain
            ("is_general_sum", np.int64),  # whether any step has
            ("turn", np.int64),  # the player to move next, or NONE for the next in rotation
            ("has_drawn", np.int64),  # whether the step drew a random number
        ]
    )


@part
class Players(NamedTuple):
    """What the latest step of a game said, beyond the mover's reward. Their number is a compiled constant."""

    latest: Records  # (1,)

    @classmethod
    def of(cls, players: int) -> "Players":
        latest = sparse_zeros(1, _latest(int(players)))
        latest["turn"] = NONE
        return cls(latest)

    def number(self) -> int:
        return len(self.latest[0]["rewards"])

    def next_after(self, mover: int) -> int:
        if self.number() == 1:
            return 0
        return signed(self.latest[0]["turn"]) if self.latest[0]["turn"] != NONE else (mover + 1) % self.number()

    def payoff(self, gain: float, mover: int, player: int) -> float:
        """What `player` gets, where the step gave `gain`."""
        if self.number() == 1:
            return gain
        if self.latest[0]["is_by_player"]:
            return float(self.latest[0]["rewards"][player])
        return gain if player == mover else 0.0 - gain

    def is_zero_sum(self) -> bool:
        return self.number() == 2 and self.latest[0]["is_general_sum"] == 0


def reward_reader(players: Players, sign: float, largest: float = LARGEST_REWARD) -> Callable[[Any], float]:
    """A function that notes a reward from Python, in either form, and returns the gain to pass to `payoff`."""
    latest, number = for_our_code(players.latest)[0], players.number()

    def read(earned: Any) -> float:
        latest.is_by_player = is_by_player = not isinstance(earned, (float, int)) and np.ndim(earned) > 0
        if (len(earned) != number) if is_by_player else (number > 2 and earned != 0):
            raise ValueError(f"it must give a number for each of the {number} players")
        if not is_by_player:
            return sign * float(earned)
        if not all(abs(each) <= largest for each in earned):
            raise ValueError("the reward is not finite")
        latest.rewards[:], latest.is_general_sum = [sign * each for each in earned], True
        return 0.0

    return read
