"""Small standard gridworlds whose rules a maze's drawing cannot give."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping

import numpy as np

from ..mdp.grid import Cell, CellLabels, Grid
from ..mdp.problem import MDP
from ..runtime.errors import check_flag, check_number
from ..runtime.types import Label
from .mazes import MOVES

_DIAGONALS: dict[Label, tuple[int, int]] = {
    "up-left": (-1, -1),
    "up-right": (-1, 1),
    "down-left": (1, -1),
    "down-right": (1, 1),
}
_CLIFF = ["." * 12] * 3 + ["S" + "!" * 10 + "G"]
_WINDY = ["." * 10] * 3 + ["S......G.."] + ["." * 10] * 3
_WIND = (0, 0, 0, 1, 1, 1, 2, 2, 1, 0)  # rows up, by column
_FOUR_ROOMS = """
S....#.....
.....#.....
...........
.....#.....
.....#.....
#.####.....
.....###G##
.....#.....
.....#.....
...........
.....#.....
"""


def cliff() -> MDP:
    """Walk beside a cliff (Example 6.6). A move earns -1, and a fall -100 and a return to the start."""
    return _gridworld(_CLIFF, MOVES, lambda cell, move: [(1.0, move)], -1.0, -1.0, 1.0)


def windy_grid(king: bool = False, gusty: bool = False) -> MDP:
    """A wind blows up some columns (Example 6.5). `king` adds diagonal moves, and a `gusty` wind varies by 1."""
    gusts = (-1, 0, 1) if check_flag("gusty", gusty) else (0,)

    def blown(cell: Cell, move: tuple[int, int]) -> list[tuple[float, tuple[int, int]]]:
        wind = _WIND[cell.column]
        return [(1 / len(gusts), (move[0] - (wind + gust if wind else 0), move[1])) for gust in gusts]

    return _gridworld(_WINDY, MOVES | _DIAGONALS if check_flag("king", king) else MOVES, blown, -1.0, -1.0, 1.0)


def four_rooms(slip: float = 1 / 3) -> MDP:
    """The rooms of Sutton, Precup and Singh (1999). With the chance `slip`, a move is any of the other three."""
    slip = check_number("slip", slip, 0, 1)

    def slipped(cell: Cell, move: tuple[int, int]) -> list[tuple[float, tuple[int, int]]]:
        return [(1 - slip if made == move else slip / 3, made) for made in MOVES.values()]

    return _gridworld(_FOUR_ROOMS.split(), MOVES, slipped, 0.0, 1.0, 0.9)


def _gridworld(
    rows: list[str],
    moves: Mapping[Label, tuple[int, int]],
    shifts: Callable[[Cell, tuple[int, int]], Iterable[tuple[float, tuple[int, int]]]],
    step_reward: float,
    goal_reward: float,
    gamma: float,
) -> MDP:
    """`shifts` gives the chance of each displacement. In the drawing, `!` is a cliff."""
    cells = np.array([list(row) for row in rows])
    start, last = Cell(*np.argwhere(cells == "S")[0].tolist()), np.array(cells.shape) - 1

    def outcomes(cell: Cell, action: Label) -> Iterable[tuple[float, Cell, float, bool]]:
        for chance, shift in shifts(cell, moves[action]):
            after = Cell(*np.clip(np.add(cell, shift), 0, last).tolist())
            if cells[after] == "!":
                yield chance, start, -100.0, False
            elif cells[after] == "G":
                yield chance, after, goal_reward, True
            else:
                yield chance, cell if cells[after] == "#" else after, step_reward, False

    mdp = MDP.from_function(start, list(moves), outcomes, gamma)
    places = np.ravel_multi_index(tuple(np.transpose(list(mdp.states))), cells.shape)
    grid = Grid(cells == "#", cells == "G", places, moves, cells == "!")
    space = dataclasses.replace(mdp.space, states=CellLabels(grid, Cell))
    return dataclasses.replace(mdp, space=space, grid=grid, max_episode_steps=0)
