"""An agent, as compiled code sees it: its values, its record of experience, and four swappable parts."""

from typing import Any, NamedTuple

import numpy as np

from ..mdp.backup import largest
from ..mdp.problem import MDP
from ..mdp.space import Space
from ..runtime.jit import part, usually
from ..runtime.jit_setters import written_by_set
from ..runtime.memory import sparse_zeros
from ..runtime.rng import Rng
from ..runtime.types import INDEX, Flags, Floats, Indices, Records, unsigned


@written_by_set("q")
@part
class Values(NamedTuple):
    """Action values, with the largest of each state kept current."""

    q: Floats  # (pairs,)
    best: Floats  # (states + 1,) the last entry, which stays 0, is the end of an episode
    first_pair: Indices  # (states + 1,)
    pair_state: Indices  # (pairs,)
    four_actions: bool  # state s has pairs 4s to 4s + 3, and states with none come last

    @classmethod
    def initial(cls, space: Space, value: float = 0.0) -> "Values":
        q, best = sparse_zeros(space.pairs), sparse_zeros(len(space.states) + 1)
        if value:
            q[:] = best[:-1][space.action_counts > 0] = value
        return cls(q, best, space.first_pair, space.pair_state, space.even_width == 4)

    def set(self, pair: int, value: float) -> None:
        """Change an action value, and its state's best. A pair that a mask has closed stays at minus infinity."""
        q = self.q
        if (q[pair] == value) | (q[pair] == -np.inf):  # the first holds for most replays, once values have settled
            return
        q[pair] = value
        if usually(self.four_actions):  # mazes are common enough to deserve a maximum with no loop and no look-up
            self.best[pair >> 2] = max(value, max(max(q[pair ^ 1], q[pair ^ 2]), q[pair ^ 3]))
        else:
            state = self.pair_state[pair]
            self.best[state] = largest(q, self.first_pair[state], self.first_pair[state + 1])


_TALLY = np.dtype([(name, np.int64) for name in ("steps", "pairs", "states", "starts")] + [("scale", float)])

# A pair whose outcome is certain carries it along, so that a replay waits for one place in memory, not two.
_MEMORY = np.dtype([("pair", INDEX), ("successor", INDEX), ("reward", float)])
UNCERTAIN = 2**32 - 1


@part
class Experience(NamedTuple):
    """What the agent has met, whatever its model makes of it. Each list is filled as far as `tally` says."""

    tally: Records  # (1,) real steps, the lengths of the lists, and the largest size of a reward
    visits: Indices  # (pairs,) real tries
    last_tried: Indices  # (pairs,) the real step of the latest try
    memories: Records  # the pairs that planning may replay, in the order that they were met
    place: Indices  # (pairs,) where each is among them
    recalled: Indices  # (1,) the place of the one that was last recalled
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
            memories=sparse_zeros(pairs, _MEMORY),
            place=sparse_zeros(pairs, INDEX),
            recalled=np.zeros(1, INDEX),
            states=sparse_zeros(states, INDEX),
            replayable=sparse_zeros(states, INDEX),
            by_state=sparse_zeros(pairs, INDEX),
            starts=sparse_zeros(states, INDEX),
            start_weights=sparse_zeros(states + 1),
            is_start=sparse_zeros(states, bool),
            closed=sparse_zeros(pairs, bool),
        )

    def know(self, mdp: MDP) -> None:
        """Take every pair and every start of `mdp` as met."""
        space, (starts, start_weights) = mdp.space, mdp.live_starts
        acting = np.flatnonzero(space.action_counts)
        self.memories["pair"] = self.place[:] = self.by_state[:] = np.arange(space.pairs)
        self.memories["successor"] = UNCERTAIN
        self.states[: len(acting)], self.replayable[:] = acting, space.action_counts
        self.starts[: len(starts)], self.start_weights[: len(starts) + 1] = starts, start_weights
        self.is_start[starts] = True
        self.tally[0] = (0, space.pairs, len(acting), len(starts), np.abs(mdp.outcome_reward).max())

    def steps(self) -> int:
        return int(self.tally[0]["steps"])

    def pair_count(self) -> int:
        return int(self.tally[0]["pairs"])

    def reward_scale(self) -> float:
        return float(self.tally[0]["scale"])

    def add(self, pair: int, state: int, first_pair: int) -> None:
        """Let planning replay `pair`."""
        tally = self.tally[0]
        self.place[pair] = tally["pairs"]
        self.memories[tally["pairs"]]["pair"] = pair
        self.note(pair, UNCERTAIN, 0.0)
        tally["pairs"] += 1
        if self.replayable[state] == 0:
            self.states[tally["states"]] = state
            tally["states"] += 1
        self.by_state[first_pair + self.replayable[state]] = pair
        self.replayable[state] += 1

    def note(self, pair: int, successor: int, reward: float) -> None:
        memory = self.memories[self.place[pair]]
        memory["successor"], memory["reward"] = successor, reward

    def recall(self, index: int) -> int:
        """The pair that was met `index`-th, counting from 0 up to `pair_count()`."""
        self.recalled[0] = index
        return unsigned(self.memories[index]["pair"])

    def is_certain(self, pair: int) -> bool:
        memory = self.memories[self.recalled[0]]
        return bool((memory["pair"] == pair) & (memory["successor"] != UNCERTAIN))

    def began(self, state: int) -> None:
        if not self.is_start[state]:
            count = self.tally[0]["starts"]
            self.is_start[state] = True
            self.starts[count] = state
            self.start_weights[count + 1] = self.start_weights[count] + 1
            self.tally[0]["starts"] = count + 1


@part
class Agent(NamedTuple):
    """What every part's methods are handed. `parts.py` lists the methods of each role."""

    gamma: float
    values: Values
    seen: Experience
    model: Any
    search: Any
    update: Any
    acting: Any

    def sample(self, pair: int, rng: Rng) -> tuple[int, float]:
        """A next state and a reward, drawn from the model."""
        if usually(self.seen.is_certain(pair)):
            memory = self.seen.memories[self.seen.recalled[0]]
            return memory["successor"], memory["reward"]
        successor, reward = self.model.sample(pair, rng)
        if not 0 <= successor < len(self.values.best):
            raise IndexError("the model's sample gave a next state that does not exist")
        return unsigned(successor), float(reward)

    def step_size(self, pair: int) -> float:
        return 1.0 if usually(self.seen.is_certain(pair)) else float(self.model.step_size(pair))
