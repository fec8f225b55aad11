"""Tic-tac-toe and Connect Four, as compiled simulators.

A state is its board as text: rows from the top, joined by "/", with X moving first. It may also be given as the
moves so far, such as "40". Actions count from 0: cells in reading order, or columns. A win earns 1.
"""

import functools
import itertools
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..mdp.simulator import Simulator
from ..runtime.errors import InputError
from ..runtime.marks import inlined, part
from ..runtime.primitives import signed
from ..runtime.types import NONE

_LINES = [0o7, 0o70, 0o700, 0o111, 0o222, 0o444, 0o421, 0o124]
_HAS_LINE = np.array([any(marks & line == line for line in _LINES) for marks in range(512)])
_COMPLETING = _HAS_LINE[np.arange(512)[:, None] | 1 << np.arange(9)] @ (1 << np.arange(9))
_BIT_COUNT = np.array([number.bit_count() for number in range(512)])
_NTH_BIT = np.argsort(~np.arange(512)[:, None] >> np.arange(9) & 1, kind="stable").astype(np.uint8).ravel()
_MARKS = str.maketrans("012", ".XO")
_BOTTOM = sum(1 << 7 * column for column in range(7))


@part
class TicTacToe(NamedTuple):
    """Nine bits for the player to move, and nine for the other."""

    def sides(self, board: int) -> tuple[int, int]:
        return board & 511, board >> 9

    def join(self, mine: int, theirs: int) -> int:
        return mine | theirs << 9

    def has_line(self, stones: int) -> bool:
        return bool(_HAS_LINE[stones])

    def open_moves(self, board: int) -> int:
        return ~(board | board >> 9) & 511

    def play(self, board: int, move: int) -> tuple[int, bool]:
        mine, theirs = self.sides(board)
        return self.join(theirs, mine | 1 << move), self.has_line(mine | 1 << move)

    def decisive_moves(self, board: int) -> int:
        """Those that win at once, or else those that keep the other from it."""
        mine, theirs = self.sides(board)
        moves = self.open_moves(board)
        return signed(_COMPLETING[mine]) & moves or signed(_COMPLETING[theirs]) & moves


@part
class ConnectFour(NamedTuple):
    """Seven bits for each column: those of the player to move, under a bit that marks the first empty cell."""

    def _taken(self, board: int) -> int:
        below = board >> 1 & 63 * _BOTTOM
        below |= below >> 1 & 63 * _BOTTOM
        below |= below >> 2 & 31 * _BOTTOM
        return below | below >> 4 & 7 * _BOTTOM

    def sides(self, board: int) -> tuple[int, int]:
        return board & self._taken(board), ~board & self._taken(board)

    def join(self, mine: int, theirs: int) -> int:
        return mine | (mine | theirs) + _BOTTOM

    def has_line(self, stones: int) -> bool:
        lines = 0
        for stride in 1, 6, 7, 8:
            pairs = stones & stones >> stride
            lines |= pairs & pairs >> 2 * stride
        return lines != 0

    def open_moves(self, board: int) -> int:
        return self._columns(~board >> 6 & _BOTTOM)

    def _columns(self, bottom_row: int) -> int:
        # The multiplication gathers a bit of every column into seven bits side by side.
        return bottom_row * 0x1041041041 >> 36 & 127

    def _completing(self, stones: int) -> int:
        """The cells, empty or not and on the board or not, that would make a line of four."""
        cells = stones << 1 & stones << 2 & stones << 3
        for stride in 6, 7, 8:
            before, after = stones << stride & stones << 2 * stride, stones >> stride & stones >> 2 * stride
            cells |= before & (stones << 3 * stride | stones >> stride) | after & (
                stones >> 3 * stride | stones << stride
            )
        return cells

    def decisive_moves(self, board: int) -> int:
        mine, theirs = self.sides(board)
        playable = (mine | theirs) + _BOTTOM & 63 * _BOTTOM
        cells = self._completing(mine) & playable or self._completing(theirs) & playable
        return self._columns(cells + 63 * _BOTTOM >> 6 & _BOTTOM) if cells else 0

    def play(self, board: int, move: int) -> tuple[int, bool]:
        taken = self._taken(board)
        stone = taken + _BOTTOM & 127 << 7 * move
        return (board ^ taken) + stone, self.has_line(board & taken | stone)


@inlined
def advance(rules: Any, board: int, choice: int) -> tuple[int, float, int]:
    """Make the `choice`-th open move. Return the board, the reward, and the number of replies."""
    board, won = rules.play(board, signed(_NTH_BIT[rules.open_moves(board) * 9 + choice]))
    return board, 1.0 if won else 0.0, 0 if won else signed(_BIT_COUNT[rules.open_moves(board)])


@inlined
def decisive_choice(rules: Any, board: int) -> int:
    """The place among the open moves of one that wins or blocks a loss, or NONE."""
    decisive = rules.decisive_moves(board)
    return signed(_BIT_COUNT[rules.open_moves(board) & (decisive & -decisive) - 1]) if decisive else NONE


@dataclass(frozen=True)
class Board:
    """Between the text of a position and the bits that its rules work on."""

    rules: Any
    cells: list[list[int]]  # each cell's bit, by rows from the top

    def bits(self, state: Any) -> int:
        text = "".join(str(state).upper().replace("/", " ").replace(",", " ").split())
        if text.isdecimal() or not text:
            board, is_over = int(self.rules.join(0, 0)), False
            for move in text:
                board, is_over = self._play(board, int(move), is_over)
            return board
        rows, columns = len(self.cells), len(self.cells[0])
        if len(text) != rows * columns or text.strip("XO."):
            raise InputError(f"state {state!r} is neither moves, nor {rows} rows of {columns} X, O or '.'.")
        stones = dict.fromkeys("XO.", 0)
        for mark, bit in zip(text, itertools.chain(*self.cells)):
            stones[mark] |= bit
        lead = text.count("X") - text.count("O")
        board = int(self.rules.join(*(stones[mark] for mark in ("OX" if lead else "XO"))))
        if lead not in (0, 1) or self.text(board).replace("/", "") != text:
            raise InputError(f"state {state!r} cannot come about in play.")
        return board

    def text(self, board: int) -> str:
        crosses, noughts = self.rules.sides(board)
        if noughts.bit_count() > crosses.bit_count():
            crosses, noughts = noughts, crosses
        # Read as hexadecimal, the binary digits add up to one digit for each cell.
        digits = f"{int(f'{crosses:b}', 16) + 2 * int(f'{noughts:b}', 16):064x}/"
        return "".join(self._in_reading_order(digits)).translate(_MARKS)

    @functools.cached_property
    def _in_reading_order(self) -> Callable[[str], Any]:
        rows = [[64 - bit.bit_length() for bit in row] + [64] for row in self.cells]
        return operator.itemgetter(*list(itertools.chain(*rows))[:-1])

    def moves(self, board: int) -> list[int]:
        is_open = 0 if any(map(self.rules.has_line, self.rules.sides(board))) else self.rules.open_moves(board)
        return [move for move in range(9) if is_open >> move & 1]

    def actions(self, state: Any) -> list[int]:
        return self.moves(self.bits(state))

    def step(self, state: Any, action: int, rng: Any) -> tuple[str, float, bool]:
        board, won = self._play(board := self.bits(state), action, not self.moves(board))
        return self.text(board), float(won), won or not self.rules.open_moves(board)

    def _play(self, board: int, move: int, is_over: bool) -> tuple[int, bool]:
        if is_over or move not in range(9) or not self.rules.open_moves(board) >> int(move) & 1:
            raise InputError(f"state {self.text(board)!r} has no action {move!r}. Its actions are {self.moves(board)}.")
        after, won = self.rules.play(board, int(move))
        return after, won


def _game(board: Board) -> Simulator:
    return Simulator(board.step, board.actions, 1.0, start=board.text(board.bits("")), players=2, deterministic=True)


@functools.cache
def tic_tac_toe() -> Simulator:
    """Three in a row, for two players."""
    return _game(Board(TicTacToe(), [[1 << 3 * row + column for column in range(3)] for row in range(3)]))


@functools.cache
def connect_four() -> Simulator:
    """Four in a row on an upright board, for two players."""
    return _game(Board(ConnectFour(), [[1 << 7 * column + 5 - row for column in range(7)] for row in range(6)]))
