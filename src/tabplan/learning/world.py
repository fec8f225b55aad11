"""The two kinds of world that the loop can be in: a table, and an environment that Python steps."""

from collections.abc import Callable
from typing import Any, NamedTuple

from ..mdp.backup import bisect
from ..mdp.costs import oriented
from ..mdp.environment import Environment
from ..mdp.limits import LARGEST_REWARD
from ..mdp.problem import MDP
from ..mdp.sampler import Sampler
from ..runtime.errors import InputError, cause
from ..runtime.marks import part
from ..runtime.primitives import call_python, prefetch, signed
from ..runtime.rng import Rng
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


_RESET, _STEP = range(2)


@part
class SteppedWorld(NamedTuple):
    """Calls out to a `bridge`. That costs far less than entering compiled code at every step would."""

    bridge: int
    reward: Floats  # (1,)

    def reset(self, rng: Rng) -> int:
        return call_python(self.bridge, _RESET, signed(rng.bits() >> 1))

    def step(self, pair: int, rng: Rng) -> tuple[int, float, bool]:
        answer = call_python(self.bridge, _STEP, pair)
        return answer >> 1, self.reward[0], bool(answer & 1)

    def fetch_ahead(self, pair: int) -> None:
        pass


def bridge(
    environment: Environment, reward: Floats, apply_mask: Callable[[int, Any], None]
) -> Callable[[int, int], int]:
    """The Python side of a `SteppedWorld`."""
    space, stepper = environment.space, environment.stepper
    end, action_count = len(space.states), len(space.actions)
    seeded, sign = False, oriented(environment, 1.0)

    def failure(place: str, error: Exception) -> InputError:
        return InputError(f"{environment.name} failed at {place}, with {cause(error)}")

    def answer(request: int, argument: int) -> int:
        nonlocal seeded
        if request == _RESET:
            # Seeding costs as much as several steps, so it happens once.
            try:
                state, mask = stepper.reset(None if seeded else argument)
            except Exception as error:
                raise failure("its reset", error) from error
            seeded = True
            if mask is not None:
                apply_mask(state, mask)
            return state
        try:
            state, earned, terminated, truncated, mask = stepper.step(argument % action_count)
        except Exception as error:
            raise failure(space.describe(argument), error) from error
        if not -LARGEST_REWARD <= earned <= LARGEST_REWARD:
            raise InputError(f"{environment.name} gave a reward of {earned} for {space.describe(argument)}.")
        reward[0] = sign * earned
        if terminated:
            return end << 1
        if mask is not None:
            apply_mask(state, mask)
        return state << 1 | truncated

    return answer
