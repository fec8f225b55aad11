"""Labelled RTDP on the fifteen puzzle, which has ten trillion states, with tiles that sometimes stick."""

import tabplan as tp

GOAL = (*range(1, 16), 0)
START = (1, 2, 7, 8, 10, 3, 4, 0, 5, 14, 11, 6, 9, 13, 15, 12)
MOVES = {"up": -4, "down": 4, "left": -1, "right": 1}
STICKS = 0.1


def actions(board):
    row, column = divmod(board.index(0), 4)
    return [move for move, possible in zip(MOVES, [row > 0, row < 3, column > 0, column < 3]) if possible]


def outcomes(board, move):
    tiles, gap = list(board), board.index(0)
    tiles[gap], tiles[gap + MOVES[move]] = tiles[gap + MOVES[move]], 0
    return [(1 - STICKS, tuple(tiles), -1, tuple(tiles) == GOAL), (STICKS, board, -1, False)]


def optimism(board):
    """Every tile has to travel home, and each slide takes 1 / (1 - STICKS) tries on average."""
    homes = [(divmod(place, 4), divmod(tile - 1, 4)) for place, tile in enumerate(board) if tile]
    return -sum(abs(here[0] - home[0]) + abs(here[1] - home[1]) for here, home in homes) / (1 - STICKS)


puzzle = tp.ImplicitMDP(START, actions, outcomes, gamma=1)

if __name__ == "__main__":
    solution = tp.solve(puzzle, "lrtdp", heuristic=optimism)
    print(f"{-solution.start_value:.4f} moves are to be expected, and the first is {solution.policy[START]}.")
    print(solution.message)
