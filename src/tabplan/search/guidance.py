"""What a search is told beyond the simulator: a base policy for its rollouts, and values for its leaves."""

from typing import Any, NamedTuple

import numpy as np

from ..mdp.backup import first_past
from ..runtime.chunks import Clock
from ..runtime.marks import inlined, part
from ..runtime.primitives import call_python, signed
from ..runtime.rng import Rng
from ..runtime.types import NONE, Floats, Indices

LARGEST_VALUE = 1e200
"""An infinite leaf value counts as this, so that means stay numbers."""


def unclipped(values: Floats) -> Floats:
    """A value too large to come from any rewards has a share of an infinite leaf in it."""
    return np.where(np.abs(values) > LARGEST_VALUE**0.75, np.copysign(np.inf, values), values)


@part
class Guidance(NamedTuple):
    """Each piece comes from an array (on a table), from a Python function, or from neither."""

    first_pair: Indices
    policy_weights: Floats  # (pairs,)
    ask_policy: int
    leaf_values: Floats  # (states,)
    ask_value: int
    answer: Floats  # (1,)

    def choose(self, state: int, count: int, rng: Rng) -> int:
        if len(self.policy_weights):
            begin = self.first_pair[state]
            return first_past(self.policy_weights, begin, begin + count, rng.random()) - signed(begin)
        at_random = signed(rng.below(count))
        choice = call_python(self.ask_policy, state, rng.below(2**31)) if self.ask_policy else NONE
        return at_random if choice == NONE else choice

    def has_values(self) -> bool:
        return len(self.leaf_values) > 0 or self.ask_value != 0

    def value(self, state: int) -> float:
        if self.ask_value:
            call_python(self.ask_value, state, 0)
            return float(self.answer[0])
        return float(self.leaf_values[state]) if len(self.leaf_values) else 0.0


class Search(NamedTuple):
    """What every planner's kernel works with."""

    simulator: Any
    guidance: Any  # an `Guidance`, or a part with its methods
    discount: float
    rng: Rng
    clock: Clock
    open_choices: Indices  # the root's actions that may be taken. Planners count the root's actions along these


@inlined
def roll_out(search: Search, state: int, count: int, steps: int) -> tuple[float, bool]:
    """The return of up to `steps` steps under the base policy from a state with `count` actions, and if it was cut."""
    total, weight = 0.0, 1.0
    while count and steps and search.clock.tick():
        choice = search.guidance.choose(state, count, search.rng)
        state, reward, count = search.simulator.step(state, choice, search.rng.random())
        total, weight, steps = total + weight * reward, weight * search.discount, steps - 1
    return total, count > 0
