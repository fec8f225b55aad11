"""The two kinds of model that trials run on: a whole table, and functions that are listed as they are reached."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..mdp.choices import regular
from ..mdp.costs import oriented
from ..mdp.functions import ImplicitMDP, Listing, start_weights
from ..mdp.labels import Labels
from ..mdp.limits import LARGEST_REWARD
from ..mdp.problem import MDP
from ..mdp.table import Table
from ..mdp.validation import adds_up, start_distribution, sum_fault
from ..runtime.errors import InputError, cause, check_number
from ..runtime.types import INDEX, NONE, Floats, Indices
from .trials import Trials


def _trials(
    table: Table, row: Indices, expand: int, end: int, starts: Indices, chances: Floats, values: Floats
) -> Trials:
    size = len(values)
    scratch = np.zeros(size, bool), np.zeros(size, bool), np.zeros(size, np.int64), np.zeros(2_000, np.int64)
    weights = np.append(0, np.cumsum(chances))
    return Trials(
        table, row, expand, end, starts, weights, values, np.full(size, NONE), np.zeros(size, np.int64), *scratch
    )


def _as_function(problem: Any, heuristic: Any) -> Callable[[Any], float]:
    guess = heuristic.__getitem__ if isinstance(heuristic, Mapping) else heuristic

    def checked(state: Any) -> float:
        try:
            value = float(guess(state) if callable(guess) else guess)
        except Exception as error:
            raise InputError(f"the heuristic failed in state {state!r} with {cause(error)}.") from error
        return value if oriented(problem, value) < 1e300 else check_number(f"the heuristic of state {state!r}", value)

    return checked


class WholeTable:
    """Here and in a `GrowingTable`, the heuristic is in the user's terms."""

    def __init__(self, mdp: MDP, heuristic: Any) -> None:
        self._mdp, states = mdp, len(mdp.states)
        if regular(heuristic).ndim == 1 and len(heuristic) != states:
            raise InputError(f"the heuristic has {len(heuristic):,} entries, but there are {states:,} states.")
        if callable(heuristic) or isinstance(heuristic, Mapping):
            guess = _as_function(mdp, heuristic)
            heuristic = [guess(state) if decides else 0 for state, decides in zip(mdp.states, mdp.space.decides)]
        try:
            values = np.append(np.where(mdp.space.decides, oriented(mdp, np.asarray(heuristic, float)), 0.0), 0.0)
        except (TypeError, ValueError):
            raise InputError(
                "a heuristic is a number, an array, a dict, a function of the state or a result."
            ) from None
        if not (values < math.inf).all():
            raise InputError(f"the heuristic of state {mdp.states[np.argmin(values < math.inf)]!r} is not finite.")
        if (ends := mdp.space.rewarded_terminals) is not None:
            values[:-1][ends] = mdp.table.reward[mdp.space.first_pair[:-1][ends]]
        starts = np.flatnonzero(mdp.start)
        self.trials = _trials(mdp.table, np.arange(states + 1), 0, states, starts, mdp.start[starts], values)

    def make_room(self) -> None:
        pass

    def label(self, state: int) -> object:
        return self._mdp.states[state]

    def listed(self) -> tuple[MDP, Indices]:
        """An MDP whose pairs are the table's, and the trials' number for each of its states."""
        return self._mdp, np.arange(len(self._mdp.states))


class GrowingTable:
    """State 0 is the end of the episode."""

    def __init__(self, model: ImplicitMDP, heuristic: Any) -> None:
        self._model, self._guess = model, _as_function(model, heuristic)
        self._listing = Listing(model.actions, model.outcomes, model.max_states)
        self._listing.number(object())
        self._rewards: list[float] = []
        self._shown = self._guessed = 0
        self._expand = self._expand_state  # one object, so that its address lasts

        starts = start_weights(model.start)
        chances = start_distribution(Labels("state", list(starts)), starts)
        numbers = np.array([self._listing.number(start) for start in starts])[chances > 0]
        table = Table._make([*(np.zeros(1, kind) for kind in (INDEX, INDEX, float, INDEX, float)), float(model.gamma)])
        self.trials = _trials(table, np.full(1, NONE), id(self._expand), 0, numbers, chances[chances > 0], np.zeros(1))
        self.make_room()

    def label(self, state: int) -> object:
        return self._listing.states[state]

    def _expand_state(self, state: int, _: int) -> int:
        listing = self._listing
        if self._shown == len(listing.expanded):  # otherwise one is waiting for room
            listing.expand(state)
            self._rewards += [self._check(pair, listing.states[state]) for pair in range(*listing.first_pair[-2:])]
            if len(listing.states) <= len(self.trials.row) and all(
                need <= len(array) for need, array in zip(self._needs(), self.trials.table[:5])
            ):
                self._show()
        return 0

    def _check(self, pair: int, state: Any) -> float:
        """Rescale a pair's probabilities, and return its expected reward."""
        listing, least, most = self._listing, self._model.min_reward, self._model.max_reward
        outcomes = range(listing.first_outcome[pair], listing.first_outcome[pair + 1])
        total, reward = math.fsum(listing.probability[outcomes.start : outcomes.stop]), 0.0
        is_whole = adds_up(listing.probability, outcomes.start, outcomes.stop, total, self._model.rescale)
        fault = "" if is_whole else f"probabilities that {sum_fault(total).removesuffix('.')}"
        low, high = -LARGEST_REWARD if least is None else least, LARGEST_REWARD if most is None else most
        for outcome in () if fault else outcomes:
            listing.probability[outcome] /= total
            reward += listing.probability[outcome] * listing.reward[outcome]
            if listing.probability[outcome] < 0:
                fault = f"a probability of {listing.probability[outcome]:g}"
            if not low <= listing.reward[outcome] <= high:
                fault = f"a reward of {listing.reward[outcome]:g}, with min_reward {least} and max_reward {most}"
        if fault:
            raise InputError(
                f"action {list(listing.actions)[listing.pair_action[pair]]!r} in state {state!r} has {fault}."
            )
        return oriented(self._model, reward)

    def _needs(self) -> list[int]:
        pairs, outcomes = len(self._rewards), len(self._listing.probability)
        return [len(self._listing.first_pair), pairs + 1, outcomes, outcomes, pairs]

    def _show(self) -> None:
        """Copy to the trials' arrays what has been listed since the last time."""
        listing, trials, table = self._listing, self.trials, self.trials.table
        for state in range(max(self._guessed, 1), len(listing.states)):
            trials.values[state] = oriented(self._model, self._guess(listing.states[state]))
        self._guessed = len(listing.states)
        if self._shown < len(listing.expanded):
            begin, end = listing.first_pair[-2:]
            first, last = listing.first_outcome[begin], listing.first_outcome[end]
            table.first_pair[self._shown + 1] = end
            table.first_outcome[begin : end + 1] = listing.first_outcome[begin:]
            table.reward[begin:end] = self._rewards[begin:]
            table.probability[first:last] = listing.probability[first:]
            table.successor[first:last] = [
                0 if ends else state for state, ends in zip(listing.next_state[first:], listing.terminated[first:])
            ]
            trials.row[listing.expanded[-1]] = self._shown
            self._shown += 1

    def make_room(self) -> None:
        def grown(array: Indices, need: int, fill: int = 0) -> Indices:
            return array if need <= len(array) else np.pad(array, (0, need + 1024), constant_values=fill)

        trials, states = self.trials, len(self._listing.states)
        table = Table._make([*map(grown, trials.table[:5], self._needs()), trials.table.gamma])
        fills = {"row": NONE, "policy": NONE, "values": 0, "updates": 0, "solved": 0, "marked": 0, "met": 0}
        by_state: dict[str, Any] = {name: grown(trials._asdict()[name], states, fill) for name, fill in fills.items()}
        self.trials = trials._replace(table=table, **by_state)
        self._show()

    def listed(self) -> tuple[MDP, Indices]:
        """As for a `WholeTable`. States that were met but not expanded have no actions."""
        self.make_room()
        space, dynamics, order = self._listing.checked(self._model.rescale, first=1)
        start = start_distribution(space.states, start_weights(self._model.start))
        name = f"the part of {self._model.name} that was reached"
        mdp = MDP(space=space, source=dynamics, start=start, own_gamma=self._model.gamma, name=name)
        return mdp.with_minimize(self._model.minimize), order
