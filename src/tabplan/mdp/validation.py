"""The check that every model passes once, whatever form it came in."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ..runtime.errors import InputError
from ..runtime.kernels import kernel
from ..runtime.marks import inlined
from ..runtime.primitives import unsigned
from ..runtime.threads import cores, in_slices
from ..runtime.types import INDEX, NONE, Flags, Floats, Indices
from .labels import Labels
from .limits import LARGEST_REWARD, check_size
from .space import Space, offsets, owners

ROUNDING = 0.01 + 1e-6
"""The furthest from 1 that rounded probabilities may add up, as 0.33 three times does."""

Locate = Callable[[int, int], str]
"""Says where outcomes `begin` up to `end` came from, such as "stock.csv, rows 14-16: "."""


class Checked(NamedTuple):
    """Dynamics that have passed `check`. The first four fields are those of a `Table`."""

    first_outcome: Indices
    probability: Floats
    successor: Indices
    reward: Floats
    outcome_reward: Floats | None  # None where each outcome has its pair's reward
    landing: Indices  # the next state, also of an outcome that ends the episode
    reward_noise: float = 0.0  # the most that gains and losses cancel within a pair, which rounding feeds on

    def negated(self, in_place: bool = False) -> "Checked":
        given = self.outcome_reward
        by_outcome = None if given is None else np.subtract(0.0, given, out=given if in_place else None)
        return self._replace(reward=0.0 - self.reward, outcome_reward=by_outcome)


@inlined
def adds_up(chances: Any, begin: int, end: int, total: float, rescale: bool) -> bool:
    """Whether the chances from `begin` to `end`, whose sum is `total`, stand for a distribution.

    A sum that is short by more than rounding explains may be meant as a chance to stop, and must not be rescaled.
    """
    gap = abs(total - 1)
    if gap <= 1e-4 + 1e-12 or rescale:
        return 0 < total < np.inf
    if not gap <= ROUNDING:
        return False
    for places in range(2, 9):
        scale, count, is_rounded = 10.0**places, 0, True
        for outcome in range(begin, end):
            units = chances[outcome] * scale
            count += units != 0
            is_rounded = is_rounded and abs(units - np.rint(units)) <= 2e-7 * units  # float32 has no more digits
        if is_rounded:
            # Each is off by half a unit at most. Halves are rounded up or to even, so they cannot all go down.
            return bool(np.rint(gap * scale) * 2 + (total < 1) <= count)
    return False


def sum_fault(total: float) -> str:
    """The end of a sentence about probabilities that `adds_up` refuses."""
    fault = f"add up to {total:.6g}, not 1."
    if 0 < total < 1:
        fault += " If the rest is a chance to stop, give it an outcome that ends the episode."
    if 0 < total < np.inf:
        fault += " To divide them by their sum, pass rescale=True (on the command line, --rescale)."
    return fault


@kernel
def _take_in(
    first_outcome: Indices,
    given_probability: Floats,
    given_next_state: Indices,
    probability: Floats,
    next_state: Indices,
    states: int,
    rescale: bool,
    begin: int,
    end: int,
) -> tuple[int, float]:
    """Check, rescale and copy pairs in one pass. Return the first bad one or NONE, and the least probability."""
    least = 1.0
    for pair in range(begin, end):
        total, furthest = 0.0, unsigned(0)
        for outcome in range(first_outcome[pair], first_outcome[pair + 1]):
            chance, to = given_probability[outcome], given_next_state[outcome]
            probability[outcome], next_state[outcome] = chance, to
            total, least, furthest = total + chance, min(least, chance), max(furthest, to)
        if not (least >= 0 and furthest < states):
            return pair, least
        if not abs(total - 1) <= 2.0**-50:
            if not adds_up(probability, first_outcome[pair], first_outcome[pair + 1], total, rescale):
                return pair, least
            for outcome in range(first_outcome[pair], first_outcome[pair + 1]):
                probability[outcome] /= total
    return NONE, least


def check(
    space: Space,
    first_outcome: Indices,
    probability: Floats,
    next_state: Indices,
    reward: Floats,
    terminated: Flags | None = None,
    locate: Locate = lambda begin, end: "",
    borrowed: bool = False,
    rescale: bool = False,
) -> Checked:
    """Check outcomes that are grouped by pair, and take the arrays over, or copy them if they are `borrowed`.

    `reward` has an entry for each outcome, or for each pair. Outcomes that cannot happen are dropped.
    With `rescale`, a pair's probabilities may have any sum above 0.
    """
    check_size(len(space.states), space.pairs, len(probability))
    if space.pairs == 0:
        raise InputError("no state has an action, so there is nothing to decide.")

    def refusal(pair: int, fault: str, outcome: int | None = None) -> InputError:
        begin, end = first_outcome[pair : pair + 2] if outcome is None else (outcome, outcome + 1)
        return InputError(locate(begin, end) + fault.replace("{}", space.describe(pair), 1))

    def pair_of(outcome: int) -> int:
        return int(np.searchsorted(first_outcome, outcome, side="right")) - 1

    given = (
        probability,
        next_state.view(INDEX) if next_state.dtype == np.int32 else next_state.astype(INDEX, copy=False),
    )
    probability, next_state = map(np.empty_like, given) if borrowed else given
    work = functools.partial(_take_in, first_outcome, *given, probability, next_state, len(space.states), rescale)
    faults, least = zip(*in_slices(work, space.pairs, len(probability), cores()))
    if (pair := next((pair for pair in faults if pair != NONE), None)) is not None:
        begin, end = first_outcome[pair : pair + 2]
        chances = given[0][begin:end]
        if not (chances >= 0).all():
            bad = int(np.argmin(chances >= 0))
            raise refusal(pair, f"{{}} has a probability of {chances[bad]:g}.", begin + bad)
        if (given[1][begin:end] >= len(space.states)).any():
            raise refusal(pair, "{} leads to a state that is out of range.")
        raise refusal(pair, f"the probabilities of {{}} {sum_fault(chances.sum())}")
    by_outcome = len(reward) == len(probability)
    if not -LARGEST_REWARD <= reward.min() <= reward.max() <= LARGEST_REWARD:
        bad = int(np.argmin(np.abs(reward) <= LARGEST_REWARD))
        fault = f"{{}} has a reward of {reward[bad]:g}. Rewards must be finite, and at most {LARGEST_REWARD:g} in size."
        raise refusal(pair_of(bad), fault, bad) if by_outcome else refusal(bad, fault)

    successor = next_state
    if space.has_ends:
        is_end = (space.action_counts == 0)[next_state]
        terminated = is_end if terminated is None else terminated | is_end
    if terminated is not None and terminated.any():
        successor = np.where(terminated, INDEX(len(space.states)), next_state)
    if min(least) == 0:
        keep = probability > 0
        first_outcome = offsets(np.bincount(owners(first_outcome)[keep], minlength=space.pairs))
        probability, successor, next_state = probability[keep], successor[keep], next_state[keep]
        reward = reward[keep] if by_outcome else reward
    if len(reward) == space.pairs:
        outcome_reward = reward if len(probability) == space.pairs else None
        return Checked(first_outcome, probability, successor, reward, outcome_reward, next_state)
    terms = probability * reward
    mean, size = _by_pair(terms, first_outcome), _by_pair(np.abs(terms, out=terms), first_outcome)
    # A fair bet must be worth exactly 0: at a discount of 1, a rounding error repeated for ever is infinite.
    mean[np.abs(mean) <= 4 * np.finfo(float).eps * size] = 0.0
    return Checked(first_outcome, probability, successor, mean, reward, next_state, (size - np.abs(mean)).max())


def _by_pair(numbers: Floats, first_outcome: Indices) -> Floats:
    if len(numbers) == len(first_outcome) - 1:
        return numbers
    return np.add.reduceat(numbers, first_outcome[:-1])


def from_rows(
    states: Labels,
    actions: Labels,
    state: Indices,
    action: Indices,
    probability: Floats,
    next_state: Indices,
    reward: Floats,
    terminated: Flags | None = None,
    locate_rows: Callable[[Indices], str] = lambda rows: "",
    rescale: bool = False,
) -> tuple[Space, Checked]:
    """Group one row per outcome, in any order, by pair, and check them."""
    key = state.astype(np.int64) * len(actions) + action
    order = np.argsort(key, kind="stable")
    key = key[order]
    begins = np.flatnonzero(np.diff(key, prepend=-1))
    pair_state, pair_action = np.divmod(key[begins], max(len(actions), 1))
    first_pair = offsets(np.bincount(pair_state, minlength=len(states)))
    space = Space(states, actions, first_pair, pair_action.astype(INDEX))
    return space, check(
        space,
        np.append(begins, len(key)).astype(INDEX),
        probability[order].astype(float, copy=False),
        next_state[order],
        reward[order].astype(float, copy=False),
        None if terminated is None else terminated[order],
        lambda begin, end: locate_rows(order[begin:end]),
        rescale=rescale,
    )


def start_distribution(states: Labels, start: Any) -> Floats:
    """From nothing (the first state), a state, a dict of states and probabilities, or an array."""
    weights = np.zeros(len(states))
    try:
        if start is None:
            weights[0] = 1
        elif isinstance(start, Mapping) and not states.is_one(start):
            for state, probability in start.items():
                weights[states.index(state)] += probability
        elif isinstance(start, list) or ("__array__" in dir(start) and np.ndim(start) > 0):
            weights = np.array(start, float)
        else:
            weights[states.index(start)] = 1
    except (TypeError, ValueError) as error:
        raise InputError(f"start: {error}") from None
    if weights.shape != (len(states),):
        raise InputError(f"start has shape {weights.shape}, but there are {len(states):,} states.")
    if not weights.min() >= 0:
        bad = int(np.argmin(weights >= 0))
        raise InputError(f"start gives state {states[bad]!r} a probability of {weights[bad]:g}.")
    if abs(weights.sum() - 1) > ROUNDING:
        raise InputError(f"the probabilities of start add up to {weights.sum():.6g}, not 1.")
    weights /= weights.sum()
    return weights
