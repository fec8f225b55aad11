"""Problems that are built to mislead an agent, or to hide their best reward from it."""

import statistics
from typing import Any

import numpy as np

from ..mdp.problem import MDP
from ..runtime.errors import check_count

_QUANTILES = 200  # that stand for a normal distribution, since a table has finitely many outcomes


def maximisation_bias(actions: int = 10) -> MDP:
    """Example 6.7: left leads to many actions that each lose 0.1 on average, amid noise of 1."""
    gambles = range(check_count("actions", actions, 1, 10_000))
    noise = np.array([statistics.NormalDist().inv_cdf((index + 0.5) / _QUANTILES) for index in range(_QUANTILES)])
    gamble = [(1 / _QUANTILES, "end", reward, True) for reward in (noise / noise.std() - 0.1).tolist()]

    def outcomes(state: str, action: Any) -> list[Any]:
        return gamble if state == "B" else [(1, "B", 0, False) if action == "left" else (1, "end", 0, True)]

    return MDP.from_function("A", lambda state: ["left", "right"] if state == "A" else gambles, outcomes, 1.0)


def deep_sea(size: int = 20, seed: int = 0) -> MDP:
    """Only going right on every row pays, and each such move costs a little (Osband and others, 2019).

    `seed` decides which of the two actions goes right in each cell.
    """
    size = check_count("size", size, 1, 1_000)
    right = np.random.default_rng(check_count("seed", seed)).integers(2, size=(size, size))

    def outcomes(cell: tuple[int, int], action: int) -> list[Any]:
        row, column = cell
        if action == right[cell]:
            return [(1, (row + 1, column + 1), (column == size - 1) - 0.01 / size, row == size - 1)]
        return [(1, (row + 1, max(column - 1, 0)), 0, row == size - 1)]

    return MDP.from_function((0, 0), [0, 1], outcomes, 0.99)


def six_arms() -> MDP:
    """Six rooms off a hall, and the one that pays most is the hardest to enter (Strehl and Littman, 2008)."""
    chances, rewards = (1, 0.15, 0.1, 0.05, 0.03, 0.01), (50, 133, 300, 800, 1660, 6000)

    def outcomes(place: Any, arm: int) -> list[Any]:
        if place == "hall":
            return [(chances[arm], arm, 0), (1 - chances[arm], "hall", 0)]
        stays = arm != 4 if place == 0 else arm == place
        return [(1, place, rewards[place]) if stays else (1, "hall", 0)]

    return MDP.from_function("hall", range(6), outcomes, 0.99)
