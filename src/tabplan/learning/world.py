"""Worlds that the loop can be in: a table, and one that Python steps. `compiled_world.py` has the third."""

from typing import NamedTuple

from ..mdp.backup import bisect
from ..mdp.limits import LARGEST_REWARD
from ..mdp.problem import MDP
from ..mdp.sampler import Sampler
from ..runtime.marks import calls_python, part
from ..runtime.primitives import call_python, prefetch, signed, usually
from ..runtime.rng import Rng, reseed_generator
from ..runtime.types import Floats, Indices


@part
class TableWorld(NamedTuple):
    sampler: Sampler
    starts: Indices
    start_weights: Floats  # as a running sum from 0

    @classmethod
    def of(cls, mdp: MDP) -> "TableWorld":
        return cls(mdp.sampler, *mdp.live_starts)

    def reset(self, rng: Rng) -> int:
        return int(self.starts[bisect(self.start_weights, len(self.starts), rng.random())])

    def step(self, pair: int, rng: Rng) -> tuple[int, float, bool]:
        successor, reward = self.sampler.draw(pair, rng)
        return successor, reward, False

    def fetch_ahead(self, pair: int) -> None:
        table = self.sampler.table
        outcome = table.first_outcome[pair]
        prefetch(table.probability, outcome)
        prefetch(table.successor, outcome)
        prefetch(self.sampler.rewards, outcome)

    def is_full(self) -> bool:
        """Whether the next step may find a state that there is no room for."""
        return False


RESET, REFUSE_REWARD = -1, -2
"""What a bridge may be asked for, in place of the number of an action."""


@calls_python
@part
class SteppedWorld(NamedTuple):
    """Calls out to a `Bridge`. That costs far less than entering compiled code at every step would."""

    bridge: int
    reward: Floats  # (1,)
    sign: float  # -1 where a step gives a cost
    pair_action: Indices
    in_use: Indices  # as in `Space`
    generator_state: Indices  # as in `Stepper`

    def reset(self, rng: Rng) -> int:
        seed = signed(rng.bits() >> 1)
        reseed_generator(self.generator_state, rng)
        return call_python(self.bridge, RESET, seed)

    def step(self, pair: int, rng: Rng) -> tuple[int, float, bool]:
        reseed_generator(self.generator_state, rng)
        # The answer is the next state, with its bits inverted if the episode was cut.
        answer = call_python(self.bridge, self.pair_action[pair], pair)
        if not usually(abs(self.reward[0]) <= LARGEST_REWARD):
            call_python(self.bridge, REFUSE_REWARD, pair)
        return ~answer if answer < 0 else answer, self.sign * self.reward[0], answer < 0

    def fetch_ahead(self, pair: int) -> None:
        pass

    def is_full(self) -> bool:
        return bool(self.in_use[2])
