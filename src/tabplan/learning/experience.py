"""What an agent has met, whatever its model makes of it."""

from typing import Any, NamedTuple, Self

import numpy as np

from ..mdp.problem import MDP
from ..mdp.space import Space
from ..runtime.kernels import kernel_with
from ..runtime.marks import part
from ..runtime.memory import sparse_zeros
from ..runtime.primitives import signed, unsigned
from ..runtime.types import INDEX, Flags, Floats, Indices, Records
from .contents import Contents, Source

CACHED_PAIRS = 4_096
"""About as many pairs as stay in the processor's nearer caches. With more, memory is fetched ahead."""

_TALLY = np.dtype(
    [(name, np.int64) for name in ("steps", "episodes", "pairs", "states", "starts")] + [("scale", float)]
)


@part
class Experience(NamedTuple):
    """Each list is filled as far as `tally` says."""

    tally: Records  # (1,) real steps and episodes, the lengths of the lists, and the largest size of a reward
    visits: Indices  # (pairs,) real tries
    last_tried: Indices  # (pairs,) the real step of the latest try
    pairs: Indices  # the pairs that planning may replay, in the order that they were met
    states: Indices  # the states that have such a pair
    replayable: Indices  # (states,) how many such pairs each has
    by_state: Indices  # (pairs,) those pairs, listed from each state's first pair on
    starts: Indices  # the states that episodes began in
    start_weights: Floats  # their weights, as a running sum
    is_start: Flags  # (states,)
    closed: Flags  # (pairs,) ruled out by the latest action mask

    @classmethod
    def none(cls, space: Space) -> "Experience":
        pairs, states = space.pairs, len(space.states)
        return cls(
            tally=np.zeros(1, _TALLY),
            visits=sparse_zeros(pairs, np.int64),
            last_tried=sparse_zeros(pairs, np.int64),
            pairs=sparse_zeros(pairs, INDEX),
            states=sparse_zeros(states, INDEX),
            replayable=sparse_zeros(states, INDEX),
            by_state=sparse_zeros(pairs, INDEX),
            starts=sparse_zeros(states, INDEX),
            start_weights=sparse_zeros(states + 1),
            is_start=sparse_zeros(states, bool),
            closed=sparse_zeros(pairs, bool),
        )

    def steps(self) -> int:
        return signed(self.tally[0]["steps"])

    def pair_count(self) -> int:
        return signed(self.tally[0]["pairs"])

    def reward_scale(self) -> float:
        return float(self.tally[0]["scale"])

    def recall(self, index: int) -> int:
        """The pair that was met `index`-th, counting from 0 up to `pair_count()`."""
        return unsigned(self.pairs[index])

    def add(self, pair: int, state: int, first_pair: int) -> None:
        """Let planning replay `pair`."""
        tally = self.tally[0]
        self.pairs[tally["pairs"]] = pair
        tally["pairs"] += 1
        if self.replayable[state] == 0:
            self.states[tally["states"]] = state
            tally["states"] += 1
        self.by_state[first_pair + self.replayable[state]] = pair
        self.replayable[state] += 1

    def began(self, state: int) -> None:
        if not self.is_start[state]:
            count = self.tally[0]["starts"]
            self.is_start[state] = True
            self.starts[count] = state
            self.start_weights[count + 1] = self.start_weights[count] + 1
            self.tally[0]["starts"] = count + 1

    def know(self, mdp: MDP) -> None:
        """Take every pair and every start of `mdp` as met."""
        self._meet(mdp.space, np.arange(mdp.space.pairs), *mdp.live_starts)
        self.tally["scale"] = np.abs(mdp.outcome_reward).max()

    def _meet(self, space: Space, pairs: Indices, starts: Indices, start_weights: Floats) -> None:
        _add_all(self, pairs, space.pair_state, space.first_pair)
        self.starts[: len(starts)], self.start_weights[: len(starts) + 1] = starts, start_weights
        self.is_start[starts], self.tally["starts"] = True, len(starts)

    def contents(self, agent: Any) -> Contents:
        starts = self.tally[0]["starts"]
        return {
            "steps": self.steps(),
            "episodes": self.tally[0]["episodes"],
            "largest_reward": self.reward_scale(),
            "visits": self.visits,
            "last_tried": self.last_tried,
            "closed": self.closed,
            "pairs_met": self.pairs[: self.pair_count()],
            "starts": self.starts[:starts],
            "cumulative_start_weights": self.start_weights[1 : starts + 1],
        }

    def restored(self, source: Source) -> Self:
        space = source.space
        self.tally["steps"], self.tally["scale"] = source.number("steps", 0), source.number("largest_reward", 0)
        self.tally["episodes"] = source.number("episodes", 0)
        source.fill("visits", self.visits, low=0)
        source.fill("last_tried", self.last_tried)
        source.fill("closed", self.closed)
        starts = source.indices("starts", len(space.states), distinct=True)
        weights = np.append(0, source.column("cumulative_start_weights", len(starts), low=0))
        self._meet(space, source.indices("pairs_met", space.pairs, distinct=True), starts, weights)
        return self


@kernel_with(work=lambda seen, pairs, *_: 8 * len(pairs))
def _add_all(seen: Experience, pairs: Indices, pair_state: Indices, first_pair: Indices) -> None:
    for pair in pairs:
        seen.add(pair, pair_state[pair], first_pair[pair_state[pair]])
