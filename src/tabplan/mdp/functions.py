"""Models given as functions, listed one state at a time."""

from array import array
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, TypeAlias

import numpy as np

from ..runtime.errors import InputError, TooManyStatesError, cause, check_count, check_flag, check_number, unhashable
from ..runtime.settings import given
from ..runtime.types import INDEX, Indices, Label
from .costs import oriented
from .labels import Labels, plain
from .limits import check_ending, check_size
from .space import Space
from .validation import Checked, check

Actions: TypeAlias = Iterable[Label] | Callable[[Any], Iterable[Label]]
Outcomes: TypeAlias = Callable[[Any, Any], Iterable[Sequence[Any]]]

DEFAULT_MAX_STATES = 2_000_000
DEFAULT_GAMMA = 0.99


def action_function(actions: Actions) -> Callable[[Any], Iterable[Label]]:
    if callable(actions):
        return actions
    if isinstance(actions, str) or not isinstance(actions, Iterable):
        raise InputError(f"actions must be a sequence, or a function of the state, not {actions!r}.")
    everywhere = plain(actions)
    return lambda state: everywhere


@dataclass(frozen=True, eq=False)
class ImplicitMDP:
    """The functions of `MDP.from_function`, left unlisted. RTDP and the planners call them only where they go.

    With `max_reward`, which no reward exceeds, RTDP needs no heuristic. At a discount of 1 it cannot be above 0.
    With `min_reward` and a discount, RTDP can bound its error even where the best policy reaches endless states.
    With `minimize`, the outcomes give costs, and those two are the largest and the least cost.
    """

    start: Any
    actions: Actions
    outcomes: Outcomes
    gamma: float = DEFAULT_GAMMA
    max_reward: float | None = None
    min_reward: float | None = None
    max_states: int = DEFAULT_MAX_STATES
    name: str = "the model"
    _: KW_ONLY
    minimize: bool = False
    rescale: bool = False

    def __post_init__(self) -> None:
        check_number("gamma", self.gamma, 0, 1)
        for name, limit in given(max_reward=self.max_reward, min_reward=self.min_reward).items():
            check_number(name, limit)
        for name, flag in ("minimize", self.minimize), ("rescale", self.rescale):
            object.__setattr__(self, name, check_flag(name, flag))

    @property
    def reward_range(self) -> tuple[float | None, float | None]:
        """The least and the largest reward, where a cost is a negative one."""
        low, high = (self.max_reward, self.min_reward) if self.minimize else (self.min_reward, self.max_reward)
        return oriented(self, low), oriented(self, high)


class Listing:
    """The part of a model that has been listed so far. States are numbered as they are met."""

    def __init__(self, actions: Actions, outcomes: Outcomes, max_states: int) -> None:
        self._actions_of, self._outcomes_of = action_function(actions), outcomes
        self._max_states = check_count("max_states", max_states, 1)
        self._numbers: dict[Label, int] = {}
        self.states: list[Label] = []
        self.actions: dict[Label, int] = {}
        self.expanded, self.first_pair = array("I"), array("I", [0])
        self.pair_action, self.first_outcome = array("I"), array("I", [0])
        self.probability, self.reward = array("d"), array("d")
        self.next_state, self.terminated = array("I"), array("b")

    def number(self, state: Label) -> int:
        number = self._numbers.setdefault(state, len(self.states))
        if number == len(self.states):
            if number == self._max_states:
                raise TooManyStatesError(
                    f"more than {number:,} states are reachable, and the last one met was {state!r}. If they "
                    "never run out, end the episode somewhere. Otherwise raise max_states, or use RTDP."
                )
            self.states.append(state)
        return number

    def expand(self, number: int) -> None:
        """Append the pairs of a state, and their outcomes."""
        state = self.states[number]
        # Bound once: beside the user's own function, the loop below is all that building a model costs.
        numbers, outcomes_of, probabilities = self._numbers, self._outcomes_of, self.probability
        next_states, rewards, endings = self.next_state, self.reward, self.terminated
        action = outcome = None
        try:
            available = list(self._actions_of(state))
            if len(set(available)) < len(available):
                raise InputError(f"state {state!r} lists an action twice: {available}.")
            for action in available:
                self.pair_action.append(self.actions.setdefault(action, len(self.actions)))
                outcome = None
                for outcome in outcomes_of(state, action):
                    probability, next_state, reward, terminated = (*outcome, False) if len(outcome) == 3 else outcome
                    if terminated:
                        check_ending(reward, terminated)
                    if probability != 0:
                        probabilities.append(probability)
                        next_states.append(numbers.get(next_state) or self.number(next_state))
                        rewards.append(reward)
                        endings.append(1 if terminated else 0)
                self.first_outcome.append(len(probabilities))
        except InputError:
            raise
        except Exception as error:
            place = f"the actions of state {state!r}" if action is None else f"action {action!r} in state {state!r}"
            last = "" if outcome is None else f" The last outcome was {outcome!r}."
            raise InputError(
                f"listing {place} failed with {cause(error)}.{last} "
                "An outcome is (probability, next_state, reward, terminated), with a hashable state."
            ) from error
        self.expanded.append(number)
        self.first_pair.append(len(self.pair_action))

    def checked(self, rescale: bool, first: int = 0) -> tuple[Space, Checked, Indices]:
        """The states from number `first` on, with those that were not expanded last; and the number of each."""
        is_fringe = np.arange(len(self.states)) >= first
        is_fringe[self.expanded] = False
        order = np.append(np.array(self.expanded, np.int64), np.flatnonzero(is_fringe))
        rank = np.zeros(len(self.states), INDEX)
        rank[order] = np.arange(len(order))
        space = Space(
            Labels("state", [self.states[state] for state in order.tolist()]),
            Labels("action", list(self.actions)),
            np.pad(np.array(self.first_pair, INDEX), (0, len(order) - len(self.expanded)), "edge"),
            np.array(self.pair_action, INDEX),
        )
        columns = np.array(self.probability), rank[np.asarray(self.next_state)], np.array(self.reward)
        first_outcome, terminated = np.array(self.first_outcome, INDEX), np.array(self.terminated, bool)
        dynamics = check(space, first_outcome, *columns, terminated, rescale=rescale)
        return space, dynamics, order


def start_weights(start: Any) -> Mapping[Any, float]:
    """From one state, or from a dict of states and probabilities."""
    if isinstance(start, Mapping) and not start:
        raise InputError("start has no state in it.")
    try:
        return start if isinstance(start, Mapping) else {start: 1.0}
    except TypeError:
        raise unhashable("start state", start) from None


def explore(start: Any, actions: Actions, outcomes: Outcomes, max_states: int, rescale: bool) -> tuple[Space, Checked]:
    """The work of `MDP.from_function`. A state that only ends episodes is never asked for its actions."""
    listing = Listing(actions, outcomes, max_states)
    queue = [listing.number(state) for state in start_weights(start)]
    queued = set(queue)
    for state in queue:
        begin = len(listing.next_state)
        listing.expand(state)
        for successor, terminated in zip(listing.next_state[begin:], listing.terminated[begin:]):
            if not terminated and successor not in queued:
                queued.add(successor)
                queue.append(successor)
        if len(listing.expanded) % 4096 == 0:
            check_size(outcomes=len(listing.next_state))
    return listing.checked(rescale)[:2]
