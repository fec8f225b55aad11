"""Heuristic search: expectimax to a depth, and then one deeper, for as long as the budget lasts."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..runtime.errors import InputError, check_count
from ..runtime.kernels import kernel_with
from ..runtime.marks import inlined
from ..runtime.types import ENDLESS, NONE, Floats, Indices, Records
from .guidance import Search
from .planner import Planner, RootStatistics, Searcher

_DEEPEST = 100_000


@dataclass(frozen=True, kw_only=True, repr=False)
class HeuristicSearch(Planner):
    """Look `horizon` steps ahead over every outcome, and value the states there by `leaf`.

    `leaf` is an array, a dict, a function of the state, or a result with values; without it, leaves are leaf_value 0.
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

    def guides(self) -> tuple[Any, Any]:
        return None, self.leaf

    def searcher(self, discount: float) -> Searcher:
        return _Lookahead(self, min(int(self.depth or self.steps(discount)), _DEEPEST))


_FRAME = np.dtype(
    [(name, np.int64) for name in ("state", "count", "choice", "branch", "cut")]
    + [(name, float) for name in ("best", "sum", "weights", "weight", "reward")]
)
_MEMO = np.dtype([("state", np.int64), ("value", float), ("depth", np.int32), ("cut", np.int32)])


class _Work(NamedTuple):
    root: int
    horizon: int
    simulations: int
    position: Indices  # (2,) the deepest search that is complete, and the level that the next has reached, or NONE
    stack: Records  # _FRAME, by the number of steps from the root
    memo: Records  # _MEMO: values by state and depth, each of which overwrites any other in its place
    samples: int
    values: Floats  # by the root's actions, for the deepest search that is complete
    pending: Floats  # the same, for the search that is under way
    visits: Indices


@inlined
def _open(frame: Any, state: int, count: int) -> None:
    frame["state"], frame["count"], frame["choice"], frame["branch"], frame["cut"] = state, count, 0, 0, 0
    frame["best"], frame["sum"], frame["weights"] = -np.inf, 0.0, 0.0


@inlined
def _choice(search: Search, frame: Any, level: int) -> int:
    return int(frame["choice"] if level else search.open_choices[frame["choice"]])


@inlined
def _slot(work: _Work, state: int, depth: int) -> int:
    return ((state + depth * 0x632BE59BD9B4E019) * 0x2545F4914F6CDD1D >> 33) & len(work.memo) - 1


@inlined
def _expectimax(search: Search, work: _Work, depth: int, done: int, until: int) -> tuple[int, int]:
    """Fill `pending`, with a stack of our own. Return the simulations done, and the level reached or else NONE."""
    simulator, level = search.simulator, work.position[1]
    if level == NONE:
        level = 0
        _open(work.stack[0], work.root, len(work.values))
    must_finish = depth == 1 and until == work.simulations  # or some action would have no value
    while True:
        frame, left = work.stack[level], depth - level - 1
        if frame["choice"] == frame["count"]:  # every action is done: hand the best to the frame above
            if level == 0:
                return done, NONE
            known = work.memo[_slot(work, frame["state"], left + 1)]
            known["state"], known["depth"] = frame["state"], left + 1
            known["value"], known["cut"] = frame["best"], frame["cut"]
            level, later, cut = level - 1, frame["best"], frame["cut"]
            frame = work.stack[level]
        else:
            if (done >= until and not must_finish) or not search.clock.tick():
                return done, level
            done += 1
            work.visits[work.stack[0]["choice"]] += 1
            step = simulator.branch(frame["state"], _choice(search, frame, level), frame["branch"], search.rng.random())
            frame["weight"], after, frame["reward"], count = step
            later, cut = 0.0, 0
            if count and left == 0:
                later, cut = search.guidance.value(after), 1
            elif count:
                after = simulator.keep(after, True)
                if after == NONE:  # memory is full
                    return 0, level
                known = work.memo[_slot(work, after, left)]
                if known["state"] != after or known["depth"] != left:
                    level += 1
                    _open(work.stack[level], after, count)
                    continue
                later, cut = known["value"], known["cut"]
        frame["sum"] += frame["weight"] * (frame["reward"] + search.discount * later)
        frame["weights"] += frame["weight"]
        frame["cut"] |= cut
        frame["branch"] += 1
        if frame["branch"] == simulator.branches(frame["state"], _choice(search, frame, level), work.samples):
            value = frame["sum"] / frame["weights"]
            if level == 0:
                work.pending[frame["choice"]] = value
            frame["best"], frame["sum"], frame["weights"], frame["branch"] = max(frame["best"], value), 0.0, 0.0, 0
            frame["choice"] += 1


@kernel_with(lambda search, work, done, until: 20.0 * (until - done))
def _deepen(search: Search, work: _Work, done: int, until: int) -> int:
    if done == 0:
        search.simulator.reseed(search.rng)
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
    kernel = _deepen

    def begin(self, root: int, count: int, simulations: int) -> _Work:
        memo = np.zeros(1 << int(min(self.planner.max_nodes, 4 * simulations)).bit_length() - 1, _MEMO)
        by_action = np.full(count, np.nan), np.full(count, np.nan), np.zeros(count, np.int64)
        position, stack = np.array([0, NONE], np.int64), np.zeros(self.horizon, _FRAME)
        return _Work(root, self.horizon, simulations, position, stack, memo, int(self.planner.samples), *by_action)

    def statistics(self, work: _Work, done: int) -> RootStatistics:
        depth = int(work.position[0])
        values = work.values if depth else work.pending
        best = int(np.nan_to_num(values, nan=-np.inf).argmax())
        return RootStatistics(best, values, work.visits, int(work.visits.sum()), depth=depth)
