"""Tic-tac-toe and Connect Four, as compiled simulators.

A state is its board as text: rows from the top, joined by "/", with X moving first. It may also be given as the
moves so far, such as "40". Actions count from 0: cells in reading order, or columns. A win earns 1.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..core.errors import InputError
from ..core.jit import inlined, kernel, part
from ..core.simulator import Simulator

_LINES = [0o7, 0o70, 0o700, 0o111, 0o222, 0o444, 0o421, 0o124]
_HAS_LINE = np.array([any(marks & line == line for line in _LINES) for marks in range(512)])
_BOTTOM = sum(1 << 7 * column for column in range(7))


@part
class TicTacToe(NamedTuple):
    """Nine bits for the player to move, and nine for the other."""

    def open_moves(self, board: int) -> int:
        return ~(board | board >> 9) & 511

    def play(self, board: int, move: int) -> tuple[int, bool]:
        mine = board & 511 | 1 << move
        return board >> 9 | mine << 9, _HAS_LINE[mine]

    def encode(self, mine: Any, theirs: Any) -> int:
        return sum(1 << int(bit) for bit in np.flatnonzero([mine, theirs]))

    def decode(self, board: int) -> Any:
        return (board >> np.arange(18) & 1).reshape(2, 3, 3) > 0


@part
class ConnectFour(NamedTuple):
    """Seven bits for each column: those of the player to move, under a bit that marks the first empty cell."""

    def open_moves(self, board: int) -> int:
        # The multiplication gathers every column's top bit into seven bits side by side.
        return (~board >> 6 & _BOTTOM) * 0x1041041041 >> 36 & 127

    def play(self, board: int, move: int) -> tuple[int, bool]:
        below = board >> 1 & 63 * _BOTTOM
        below |= below >> 1 & 63 * _BOTTOM
        below |= below >> 2 & 31 * _BOTTOM
        below |= below >> 4 & 7 * _BOTTOM
        stone = below + _BOTTOM & 127 << 7 * move
        mine, won = board & below | stone, 0
        for stride in 1, 6, 7, 8:
            pairs = mine & mine >> stride
            won |= pairs & pairs >> 2 * stride
        return (board ^ below) + stone, won != 0

    def encode(self, mine: Any, theirs: Any) -> int:
        heights = (mine | theirs).sum(axis=0)
        marked = np.vstack([mine[::-1], np.zeros(7, bool)]) | (np.arange(7)[:, None] == heights)
        return sum(1 << int(bit) for bit in np.flatnonzero(marked.T))

    def decode(self, board: int) -> Any:
        bits = (board >> np.arange(49) & 1).reshape(7, 7).T[::-1] > 0
        taken = np.logical_or.accumulate(bits)[:-1]
        return np.array([bits[1:] & taken, ~bits[1:] & taken])


@inlined
def advance(rules: Any, board: int, choice: int) -> tuple[int, float, int]:
    """Make the `choice`-th open move. Return the board, the reward, and the number of replies."""
    moves = rules.open_moves(board)
    for skipped in range(8):  # a fixed count, so that there is no branch to mispredict
        moves &= moves - (skipped < choice)
    board, won = rules.play(board, _BIT_COUNT[(moves & -moves) - 1])
    return board, 1.0 if won else 0.0, 0 if won else _BIT_COUNT[rules.open_moves(board)]


_BIT_COUNT = np.array([number.bit_count() for number in range(512)])
_advance_once = kernel(advance)


@dataclass(frozen=True)
class Board:
    """Between the text of a position and the bits that its rules work on."""

    rules: Any
    rows: int
    columns: int
    in_a_row: int

    def bits(self, state: Any) -> int:
        text = "".join(str(state).upper().replace("/", " ").replace(",", " ").split())
        if text.isdecimal() or not text:
            position = "/".join(["." * self.columns] * self.rows)
            for move in text:
                position = self.step(position, int(move), None)[0]
            return self.bits(position)
        if len(text) != self.rows * self.columns or text.strip("XO."):
            raise InputError(f"state {state!r} is neither moves, nor {self.rows} rows of {self.columns} X, O or '.'.")
        cells = np.array(list(text)).reshape(self.rows, self.columns)
        lead = text.count("X") - text.count("O")
        board: int = self.rules.encode(*(cells == mark for mark in ("OX" if lead else "XO")))
        if lead not in (0, 1) or self.text(board).replace("/", "") != text:
            raise InputError(f"state {state!r} cannot come about in play.")
        return board

    def text(self, board: int) -> str:
        mine, theirs = self.rules.decode(board)
        cells = np.select([mine, theirs], list("OX" if theirs.sum() > mine.sum() else "XO"), ".")
        return "/".join(map("".join, cells))

    def open_moves(self, board: int) -> list[int]:
        return [move for move in range(9) if self.rules.open_moves(board) >> move & 1]

    def actions(self, state: Any) -> list[int]:
        board = self.bits(state)
        marks = np.pad(self.rules.decode(board), [(0, 0), (0, self.in_a_row), (0, self.in_a_row)])
        for down, right in (0, 1), (1, 0), (1, 1), (1, -1):
            if np.all([np.roll(marks, (far * down, far * right), (1, 2)) for far in range(self.in_a_row)], 0).any():
                return []
        return self.open_moves(board)

    def step(self, state: Any, action: int, rng: Any) -> tuple[str, float, bool]:
        if action not in (moves := self.actions(state)):
            raise InputError(f"state {state!r} has no action {action!r}. Its actions are {moves}.")
        board, reward, replies = _advance_once(self.rules, self.bits(state), moves.index(action))
        return self.text(board), reward, replies == 0


def _game(board: Board) -> Simulator:
    return Simulator(board.step, board.actions, 1.0, start=board.text(board.bits("")), players=2, deterministic=True)


def tic_tac_toe() -> Simulator:
    """Three in a row, for two players."""
    return _game(Board(TicTacToe(), 3, 3, 3))


def connect_four() -> Simulator:
    """Four in a row on an upright board, for two players."""
    return _game(Board(ConnectFour(), 6, 7, 4))
