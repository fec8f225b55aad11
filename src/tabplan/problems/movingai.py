"""Maps of the Moving AI pathfinding benchmarks. A state's value is minus its distance to the goal."""

import math
from typing import Any

import numpy as np

from ..io.text import character_grid, check_cells, numbered_lines
from ..mdp.grid import CellLabels, Grid, Point
from ..mdp.labels import Labels
from ..mdp.problem import MDP
from ..mdp.space import Space, offsets
from ..mdp.validation import check, start_distribution
from ..runtime.errors import InputError
from ..runtime.types import INDEX, Flags
from .mazes import MOVES, find_cell

_MOVES = MOVES | {"up-left": (-1, -1), "up-right": (-1, 1), "down-left": (1, -1), "down-right": (1, 1)}


def parse(text: str, source: str, *, start: Any = None, goal: Any = None) -> MDP:
    """Eight moves, no cutting of corners, and no entering water from land."""
    check_cells(text[text[:1000].lower().rfind("map") + 3 :], source)
    lines = [(number, line.strip()) for number, line in numbered_lines(text)]
    words = [line.lower().split() for _, line in lines[:10]]
    if ["map"] not in words:
        raise InputError(f"{source}: a Moving AI map needs a line 'map' above its grid.")
    body = words.index(["map"]) + 1
    cells = character_grid(lines[body:], source, ".GS@OTW", "Use . G S for ground, @ O T for walls, W for water.")
    sizes = {"height": cells.shape[0], "width": cells.shape[1]}
    for (number, line), (key, *values) in zip(lines, words[:body]):
        if key in sizes and values != [str(sizes[key])]:
            raise InputError(f"{source}, line {number}: it says {line!r}, but the grid's {key} is {sizes[key]}.")
    if start is None or goal is None:
        raise InputError(f"{source} needs a start and a goal, as in --start 0,0 --goal 5,3 (X,Y).")

    walls, water = np.isin(cells, [b"@", b"O", b"T"]), cells == b"W"
    goals = np.zeros_like(walls)
    goals.flat[find_cell("goal", goal, walls, Point)] = True
    grid = Grid(walls, goals, np.flatnonzero(~walls), _MOVES)

    def can_enter(down: int, right: int) -> Flags:
        def beyond(marks: Flags) -> Flags:
            return np.roll(np.pad(marks, 1), (-down, -right), (0, 1))[1:-1, 1:-1]

        return np.asarray(beyond(~walls) & (water | ~beyond(water)))

    legal = np.stack(
        [
            (can_enter(*move) & can_enter(move[0], 0) & can_enter(0, move[1])).flat[grid.cells]
            for move in _MOVES.values()
        ],
        axis=1,
    )
    # A cell with no way out gets a move that goes nowhere: with no action, it would pass for a goal.
    walled_in = legal.sum(axis=1) == 0
    legal[walled_in, 0] = True
    legal[goals.flat[grid.cells]] = False
    state, action = np.nonzero(legal)
    shifts = np.array([down * cells.shape[1] + right for down, right in _MOVES.values()])
    landing = grid.state_at.ravel()[grid.cells[state] + shifts[action] * ~walled_in[state]]
    lengths = np.array([math.hypot(*move) for move in _MOVES.values()])
    actions = Labels("action", list(_MOVES))
    space = Space(CellLabels(grid, Point), actions, offsets(legal.sum(axis=1)), action.astype(INDEX))
    dynamics = check(space, np.arange(len(state) + 1, dtype=INDEX), np.ones(len(state)), landing, -lengths[action])
    begins = start_distribution(space.states, space.states[grid.state_at.flat[find_cell("start", start, walls, Point)]])
    return MDP(space=space, source=dynamics, start=begins, own_gamma=1.0, grid=grid)
