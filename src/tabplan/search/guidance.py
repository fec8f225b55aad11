"""What a search is told beyond the simulator: a base policy for rollouts, values for leaves, and a prior."""

from typing import Any, NamedTuple

import numpy as np

from ..mdp.backup import first_past
from ..problems.games import decisive_choice
from ..runtime.chunks import Clock
from ..runtime.marks import inlined, part
from ..runtime.primitives import call_python, signed
from ..runtime.rng import Rng
from ..runtime.types import ENDLESS, NONE, Floats, Indices, Records
from ..simulators.players import Players

LARGEST_VALUE = 1e140
"""An infinite leaf value counts as this, so that means and their squares stay numbers."""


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


@part
class DecisiveGuidance(NamedTuple):
    """Rollouts of a built-in game, which take a win and block a loss."""

    rules: Any
    ordinary: Guidance

    def choose(self, state: int, count: int, rng: Rng) -> int:
        choice = decisive_choice(self.rules, state)
        return signed(rng.below(count)) if choice == NONE else choice

    def has_values(self) -> bool:
        return self.ordinary.has_values()

    def value(self, state: int) -> float:
        return self.ordinary.value(state)


@part
class Prior(NamedTuple):
    ask: int
    answer: Floats  # (1,)

    def of(self, state: int, choice: int) -> float:
        """A state's choices are asked for in order."""
        call_python(self.ask, state, choice)
        return float(self.answer[0])


class Search(NamedTuple):
    """What every planner's kernel works with."""

    simulator: Any
    players: Players
    guidance: Any  # a `Guidance`, or a part with its methods
    prior: Prior
    discount: float
    rng: Rng
    clock: Clock
    open_choices: Indices  # the root's actions that may be taken. Planners count the root's actions along these
    returns: Records  # (1,) each player's `value` by the latest rollout or leaf, and whether any rollout `has_been_cut`


@inlined
def steps_in_time(search: Search, horizon: int) -> int:
    """The horizon, or a shorter one where the deadline would not let each of the root's actions be tried twice."""
    affordable, tries = search.clock.affordable(), 2 * len(search.open_choices)
    return horizon if affordable >= ENDLESS else min(horizon, max(affordable // tries, 1))


@inlined
def roll_out(search: Search, state: int, mover: int, count: int, steps: int) -> tuple[float, bool]:
    """Follow the base policy for up to `steps` steps from a state with `count` actions, and fill in the `returns`.

    Give the discounted number of steps, and whether there was time for them all.
    """
    players, returns, weight, length = search.players, search.returns[0]["value"], 1.0, 0.0
    for player in range(len(returns)):
        returns[player] = 0.0
    while count > 0 and steps > 0:
        if search.clock.is_up():
            return length, False
        choice = search.guidance.choose(state, count, search.rng)
        state, gain, count = search.simulator.step(state, choice, search.rng.random())
        search.clock.tick()
        if gain != 0 or players.number() == 1 or players.latest[0]["is_by_player"]:
            for player in range(len(returns)):
                returns[player] += weight * players.payoff(gain, mover, player)
        mover, length, weight, steps = players.next_after(mover), length + weight, weight * search.discount, steps - 1
    search.returns[0]["has_been_cut"] |= count > 0
    return length, True


@inlined
def value_leaf(search: Search, state: int, mover: int) -> bool:
    """Fill in the `returns` from the leaf values, and say whether there was time to."""
    players, returns, is_in_time = search.players, search.returns[0]["value"], not search.clock.is_up()
    players.latest[0]["is_by_player"] = False
    value = search.guidance.value(state) if is_in_time else 0.0
    for player in range(len(returns)):
        returns[player] = players.payoff(value, mover, player)
    if search.guidance.has_values():
        search.clock.tick()
    return is_in_time
