"""Text mazes, and the chapter's three."""

from typing import Any

import numpy as np

from ..io.text import MAX_CELLS, character_grid, check_cells, numbered_lines
from ..mdp.grid import Cell, CellLabels, Grid
from ..mdp.labels import Labels
from ..mdp.limits import check_size
from ..mdp.problem import MDP
from ..mdp.space import Space, offsets
from ..mdp.validation import check
from ..runtime.errors import InputError, check_count, check_number
from ..runtime.memory import sparse_zeros
from ..runtime.types import INDEX, Flags, Indices, Label

MOVES: dict[Label, tuple[int, int]] = {"up": (-1, 0), "down": (1, 0), "left": (0, -1), "right": (0, 1)}
_WITH_SLIPS = [[0, 2, 3], [1, 2, 3], [2, 0, 1], [3, 0, 1]]

_DYNA = """
.......#G
..#....#.
S.#....#.
..#......
.....#...
.........
"""
_WITH_WALL = """
........G
.........
.........
{}
.........
...S.....
"""


def maze(
    text: str,
    source: str = "the maze",
    *,
    slip: float = 0.0,
    step_reward: float = 0.0,
    goal_reward: float = 1.0,
    start: Any = None,
    goal: Any = None,
    minimize: bool = False,
) -> MDP:
    """An MDP from a drawing: `.` is free, `#` a wall, `S` a start and `G` a goal.

    With probability `slip` a move goes to one side or the other. The move that reaches a goal earns
    `goal_reward`, and every other move `step_reward`. `start` and `goal` replace those of the drawing.
    With `minimize`, those two rewards are costs.
    """
    return _build(_parse(text, source), source, slip, step_reward, goal_reward, start, goal).with_minimize(minimize)


def dyna_maze(slip: float = 0.0, doublings: int = 0, start: Any = None, goal: Any = None) -> MDP:
    """The 6x9 maze of Figure 8.2. Each doubling splits its cells in two, as in Example 8.4."""
    doublings = check_count("doublings", doublings, 0, 18)
    cells = _parse(_DYNA).repeat(2 ** (doublings // 2), 0).repeat(2 ** ((doublings + 1) // 2), 1)
    cells.flat[np.flatnonzero(cells == b"S")[1:]] = b"."
    return _build(cells, "dyna-maze", slip, start=start, goal=goal)


def blocking_maze(slip: float = 0.0, change_at: int = 1000) -> MDP:
    """Figure 8.4: the short way is blocked, and a longer one opens."""
    return _changing("########.", ".########", slip, change_at)


def shortcut_maze(slip: float = 0.0, change_at: int = 3000) -> MDP:
    """Figure 8.5: a shorter way opens, and the old one stays."""
    return _changing(".########", ".#######.", slip, change_at)


def open_grid(size: int = 30, slip: float = 0.2) -> MDP:
    """A slippery square with no walls: -1 a move, from one corner to the other."""
    size = check_count("size", size, 2, int(MAX_CELLS**0.5))
    cells = np.full((size, size), b".")
    cells[0, 0], cells[-1, -1] = b"S", b"G"
    return _build(cells, "open-grid", slip, -1.0, -1.0).with_gamma(0.99)


def _changing(before: str, after: str, slip: float, change_at: int) -> MDP:
    worlds = [_parse(_WITH_WALL.format(wall)) for wall in (before, after)]
    ever_free = (worlds[0] != b"#") | (worlds[1] != b"#")
    first, second = (_build(cells, "the changed maze", slip, is_state=ever_free) for cells in worlds)
    return first.then(change_at, second)


def _parse(text: str, source: str = "the maze") -> Indices:
    if not isinstance(text, str):
        raise InputError(f"a maze is one text, with a line for each row, and not a {type(text).__name__}.")
    check_cells(text, source)
    lines = [(number, line.strip()) for number, line in numbered_lines(text)]
    return character_grid(lines, source, ".#SG", "Use . for free, # for a wall, S for a start and G for a goal.")


def find_cell(role: str, cell: Any, walls: Flags, label: Any) -> int:
    """The flat index of a free cell, from its label or its text."""
    grid = Grid(walls, walls, np.flatnonzero(~walls))
    try:
        return int(grid.cells[CellLabels(grid, label).index(tuple(cell) if isinstance(cell, list) else cell)])
    except InputError as error:
        raise InputError(f"{role}: {error}") from None


def _build(
    cells: Indices,
    source: str,
    slip: float,
    step_reward: float = 0.0,
    goal_reward: float = 1.0,
    start: Any = None,
    goal: Any = None,
    is_state: Flags | None = None,
) -> MDP:
    slip = check_number("slip", slip, 0, 1)
    walls, starts, goals = cells == b"#", cells == b"S", cells == b"G"
    for role, given, marks in ("start", start, starts), ("goal", goal, goals):
        if given is not None:
            marks[:] = False
            marks.flat[find_cell(role, given, walls, Cell)] = True
        if not marks.any():
            raise InputError(f"{source} has no {role}. Mark one with {role[0].upper()}.")
    live = np.flatnonzero((~walls if is_state is None else is_state) & ~goals).astype(INDEX)
    check_size(outcomes=len(live) * (12 if slip else 4))
    grid = Grid(walls, goals, np.append(live, np.flatnonzero(goals).astype(INDEX)), MOVES)

    around = np.pad(np.where(walls, -1, grid.state_at), 1, constant_values=-1)
    landing: Indices = np.empty((len(live), 4), INDEX)
    for action, (down, right) in enumerate(MOVES.values()):
        neighbour = np.roll(around, (-down, -right), (0, 1))[1:-1, 1:-1].ravel()[live]
        landing[:, action] = np.where(neighbour < 0, np.arange(len(live)), neighbour)
    chances = [1 - slip, slip / 2, slip / 2] if slip else [1.0]
    landing = (landing[:, _WITH_SLIPS] if slip else landing).ravel()

    first_pair = offsets(np.where(np.arange(len(grid.cells)) < len(live), 4, 0))
    pair_action = np.tile(np.arange(4, dtype=np.uint8), len(live))
    space = Space(CellLabels(grid, Cell), Labels("action", list(MOVES)), first_pair, pair_action)
    reward = sparse_zeros(len(landing))
    if check_number("step_reward", step_reward):
        reward[:] = step_reward
    reward[landing >= len(live)] = check_number("goal_reward", goal_reward)
    first_outcome = np.arange(0, len(landing) + 1, len(chances), dtype=INDEX)
    dynamics = check(space, first_outcome, np.tile(chances, space.pairs), landing, reward)
    begins = starts.flat[grid.cells] / starts.sum()
    return MDP(space=space, source=dynamics, start=begins, own_gamma=0.95, grid=grid, name=source, max_episode_steps=0)
