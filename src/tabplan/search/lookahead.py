"""Heuristic search: expectimax to a depth, and then one deeper, for as long as the budget lasts."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from ..runtime.errors import InputError, check_count
from ..runtime.kernels import kernel_with
from ..runtime.marks import inlined
from ..runtime.primitives import signed
from ..runtime.types import ENDLESS, NONE, Floats, Indices, Records
from ..simulators.contract import Binding
from .guidance import Search, value_leaf
from .planner import Advice, Planner, Root, RootStatistics, Searcher

_DEEPEST = 100_000


@dataclass(frozen=True, kw_only=True, repr=False)
class HeuristicSearch(Planner):
    """Look `horizon` steps ahead over every outcome, and value the states there by `leaf`.

    `leaf` is an array, a dict, a function of the state, or a result with values; without it, leaves are worth 0.
    A table's outcomes are exact, and a simulator's are `samples` draws. Each outcome counts as one simulation.
    `depth` is another name for `horizon`.
    """

    leaf: Any = None
    samples: int = 32
    depth: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("samples", self.samples, 1)
        if self.depth is not None and self.horizon not in (None, check_count("depth", self.depth, 1)):
            raise InputError("depth and horizon are the same setting. Give one of them.")

    def default_simulations(self) -> int:
        return ENDLESS if self.depth or self.horizon else 100_000

    def advice(self) -> Advice:
        return Advice(leaf=self.leaf)

    def searcher(self, binding: Binding) -> Searcher:
        return _Lookahead(
            self, min(int(self.depth or self.steps(binding.discount)), _DEEPEST), binding.players.number()
        )


@functools.cache
def _records(players: int) -> tuple[np.dtype[Any], np.dtype[Any]]:
    """A frame of the stack, and an entry of the memo. Values have an entry for each player."""
    frame: list[Any] = [(name, np.int64) for name in ("state", "mover", "count", "choice", "branch", "cut")]
    frame += [(name, float, (players,)) for name in ("best", "sum", "reward")] + [("weights", float), ("weight", float)]
    memo = [("state", np.int64), ("value", float, (players,)), ("depth", np.int32), ("mover", "i2"), ("cut", "i2")]
    return np.dtype(frame), np.dtype(memo)


class _Work(NamedTuple):
    root: int
    mover: int
    horizon: int
    simulations: int
    position: Indices  # (2,) the deepest search that is complete, and the level that the next has reached, or NONE
    stack: Records  # by the number of steps from the root
    memo: Records  # values by state and depth, each of which overwrites any other in its place
    samples: int
    values: Floats  # by the root's actions, for the deepest search that is complete
    pending: Floats  # the same, for the search that is under way
    visits: Indices


@inlined
def _open(frame: Any, state: int, mover: int, count: int) -> None:
    frame["state"], frame["mover"], frame["count"] = state, mover, count
    frame["choice"], frame["branch"], frame["cut"], frame["weights"] = 0, 0, 0, 0.0
    for player in range(len(frame["sum"])):
        frame["best"][player], frame["sum"][player] = -np.inf, 0.0


@inlined
def _copy(values: Floats, into: Floats) -> None:
    for player in range(len(values)):
        into[player] = values[player]


@inlined
def _choice(search: Search, frame: Any, level: int) -> int:
    return int(frame["choice"] if level else search.open_choices[frame["choice"]])


@inlined
def _slot(work: _Work, state: int, depth: int) -> int:
    return ((state + depth * 0x632BE59BD9B4E019) * 0x2545F4914F6CDD1D >> 33) & len(work.memo) - 1


@inlined
def _expectimax(search: Search, work: _Work, depth: int, done: int, until: int) -> tuple[int, int]:
    """Fill `pending`, with a stack of our own. Return the simulations done, and the level reached or else NONE."""
    simulator, players, later, level = search.simulator, search.players, search.returns[0]["value"], work.position[1]
    if level == NONE:
        level = 0
        _open(work.stack[0], work.root, work.mover, len(work.values))
    must_finish = depth == 1 and until == work.simulations  # or some action would have no value
    while True:
        frame, left = work.stack[level], depth - level - 1
        if frame["choice"] == frame["count"]:  # every action is done: hand the best to the frame above
            if level == 0:
                return done, NONE
            known = work.memo[_slot(work, frame["state"], left + 1)]
            known["state"], known["mover"] = frame["state"], frame["mover"]
            known["depth"], known["cut"] = left + 1, frame["cut"]
            _copy(frame["best"], known["value"])
            _copy(frame["best"], later)
            level, cut = level - 1, frame["cut"]
            frame = work.stack[level]
        else:
            if (done >= until and not must_finish) or search.clock.is_up():
                return done, level
            done += 1
            work.visits[work.stack[0]["choice"]] += 1
            step = simulator.branch(frame["state"], _choice(search, frame, level), frame["branch"], search.rng.random())
            search.clock.tick()
            frame["weight"], after, gain, count = step
            for player in range(len(later)):
                frame["reward"][player], later[player] = players.payoff(gain, frame["mover"], player), 0.0
            mover, cut = players.next_after(frame["mover"]), 0
            if count < 0 or (count and left == 0):
                if search.guidance.has_values() and not value_leaf(search, after, mover) and done > 1:
                    return done, level
                cut = signed(count > 0)
            elif count:
                after = simulator.keep(after, True)
                if after == NONE:  # memory is full
                    return 0, level
                known = work.memo[_slot(work, after, left)]
                if known["state"] != after or known["depth"] != left or known["mover"] != mover:
                    level += 1
                    _open(work.stack[level], after, mover, count)
                    continue
                _copy(known["value"], later)
                cut = known["cut"]
        frame["weights"] += frame["weight"]
        for player in range(len(later)):
            frame["sum"][player] += frame["weight"] * (frame["reward"][player] + search.discount * later[player])
        frame["cut"] |= cut
        frame["branch"] += 1
        value = frame["sum"][frame["mover"]] / frame["weights"]
        if level == 0:
            work.pending[frame["choice"]] = value
        if frame["branch"] == simulator.branches(frame["state"], _choice(search, frame, level), work.samples):
            is_best = value > frame["best"][frame["mover"]]
            for player in range(len(later)):
                if is_best:
                    frame["best"][player] = frame["sum"][player] / frame["weights"]
                frame["sum"][player] = 0.0
            frame["weights"], frame["branch"] = 0.0, 0
            frame["choice"] += 1


@kernel_with(lambda search, work, done, until: 20.0 * (until - done))
def _deepen(search: Search, work: _Work, done: int, until: int) -> int:
    # Once every line has been followed to its end, a deeper search would find no more.
    while work.position[0] < work.horizon and (
        work.position[0] == 0 or work.position[1] != NONE or work.stack[0]["cut"]
    ):
        done, level = _expectimax(search, work, work.position[0] + 1, done, until)
        work.position[1] = level
        if level != NONE:
            break
        work.position[0] += 1
        for choice in range(len(work.values)):
            work.values[choice] = work.pending[choice]
    return done


@dataclass
class _Lookahead(Searcher):
    planner: HeuristicSearch
    horizon: int
    players: int
    kernel = _deepen

    def begin(self, root: Root, simulations: int, seconds: float) -> _Work:
        (frame, entry), count = _records(self.players), len(root.open_choices)
        memo = np.zeros(1 << int(min(self.planner.max_nodes, 4 * simulations)).bit_length() - 1, entry)
        by_action = np.full(count, np.nan), np.full(count, np.nan), np.zeros(count, np.int64)
        memory = np.array([0, NONE], np.int64), np.zeros(self.horizon, frame), memo
        samples = int(self.planner.samples)
        return _Work(root.state, max(root.player, 0), self.horizon, simulations, *memory, samples, *by_action)

    def statistics(self, searches: Sequence[tuple[Self, _Work, int]], open_choices: Indices) -> RootStatistics:
        ((_, work, _),) = searches
        depth = int(work.position[0])
        values = work.values if depth else work.pending
        best = int(np.nan_to_num(values, nan=-np.inf).argmax())
        return RootStatistics(best, values, work.visits, int(work.visits.sum()), depth=depth)
