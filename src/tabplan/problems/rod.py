"""The rod of Example 8.5, among obstacles of our own. A state is (row, column, degrees)."""

import dataclasses
import math
from typing import Any

import numpy as np

from ..mdp.grid import Grid
from ..mdp.problem import MDP

SIZE, TURN, LENGTH = 20, 10, 5.0
START, GOAL = (16, 3, 0), (3, 16, 90)
# Each obstacle covers these rows and columns, ends included.
OBSTACLES = [((11, 12), (0, 6)), ((8, 15), (10, 11)), ((3, 7), (4, 5)), ((0, 4), (10, 12)), ((8, 9), (15, 19))]

_SLIDES = {"forward": 0, "left": 90, "back": 180, "right": 270}
_TURNS = {"turn-left": TURN, "turn-right": -TURN}


def rod() -> MDP:
    """Slide and turn a rod past obstacles, in as few moves as possible (Example 8.5)."""
    walls = np.zeros((SIZE, SIZE), bool)
    for (top, bottom), (left, right) in OBSTACLES:
        walls[top : bottom + 1, left : right + 1] = True
    margin = math.ceil(LENGTH)
    blocked = np.pad(walls, margin, constant_values=True)
    free = set()
    for degrees in range(0, 360, TURN):
        tip = LENGTH / 2 * np.array([-math.sin(math.radians(degrees)), math.cos(math.radians(degrees))])
        covered = np.rint(np.linspace(-tip, tip, 41) * (1 - 1e-9)).astype(int)
        hits = np.any([np.roll(blocked, -offset, (0, 1)) for offset in covered], axis=0)
        free |= {(row, column, degrees) for row, column in np.argwhere(~hits[margin:-margin, margin:-margin]).tolist()}

    def outcomes(state: Any, action: str) -> list[tuple[float, Any, float, bool]]:
        row, column, degrees = state
        if action in _TURNS:
            moved = row, column, (degrees + _TURNS[action]) % 360
        else:
            heading = math.radians(degrees + _SLIDES[action])
            moved = (
                row - round(math.sin(heading) * (1 + 1e-9)),
                column + round(math.cos(heading) * (1 + 1e-9)),
                degrees,
            )
        return [(1.0, moved if moved in free else state, float(moved == GOAL), moved == GOAL)]

    mdp = MDP.from_function(START, [*_SLIDES, *_TURNS], outcomes, gamma=0.97)
    goals = np.zeros_like(walls)
    goals[GOAL[:2]] = True
    cells = np.array([row * SIZE + column for row, column, _ in mdp.states])
    return dataclasses.replace(mdp, grid=Grid(walls, goals, cells))
