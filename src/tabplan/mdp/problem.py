"""The one form that every known model takes."""

import dataclasses
import functools
import math
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self, TypeVar

import numpy as np

from ..runtime.errors import InputError, check_count, check_flag, check_number, counted
from ..runtime.types import ENDLESS, Floats, Indices, Label
from . import arrays, functions
from .costs import oriented
from .event_models import EventModel, space_of
from .grid import Grid
from .labels import Labels
from .sampler import Sampler
from .simulator import Simulator
from .space import Space
from .table import Table
from .unstored import AnyTable, ByPeriod, Unstored, UnstoredTable
from .validation import Checked, start_distribution

T = TypeVar("T")


class Outcome(NamedTuple):
    probability: float
    next_state: Any
    reward: float
    terminated: bool


@dataclass(frozen=True, eq=False, kw_only=True)
class Problem:
    """What an agent can be put in: an `MDP`, or an `Environment` that can only be stepped."""

    space: Space
    own_gamma: float | None = None
    name: str = "mdp"
    grid: Grid | None = None
    max_episode_steps: int | None = None  # a cut, not an ending: values go on past it. 0 is no limit
    notes: tuple[str, ...] = ()  # what a summary should tell the user
    minimize: bool = False  # the user's numbers are costs. An MDP's table holds them negated

    def __post_init__(self) -> None:
        if self.own_gamma is not None:
            check_number("gamma", self.own_gamma, 0, 1)
        if self.max_episode_steps is not None:
            check_count("max_episode_steps", self.max_episode_steps)

    @property
    def gamma(self) -> float:
        return functions.DEFAULT_GAMMA if self.own_gamma is None else float(self.own_gamma)

    @property
    def states(self) -> Labels:
        return self.space.states

    @property
    def actions(self) -> Labels:
        return self.space.actions

    def with_gamma(self, gamma: float | None) -> Self:
        return self if self._has_gamma(gamma) else dataclasses.replace(self, own_gamma=gamma)

    def with_minimize(self, minimize: bool | None) -> Self:
        """The same numbers, taken as costs or as rewards."""
        return self if minimize is None or check_flag("minimize", minimize) == self.minimize else self._opposite()

    def _opposite(self) -> Self:
        return dataclasses.replace(self, minimize=not self.minimize)

    def _has_gamma(self, gamma: float | None) -> bool:
        return gamma is None or check_number("gamma", gamma, 0, 1) == self.own_gamma

    def size(self) -> str:
        if self.space.finding and not self.states:
            return "states found on the way"
        found = " found" * bool(self.space.finding)
        return f"{counted(len(self.states), 'state')}{found}, {counted(len(self.actions), 'action')}"

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name}: {self.size()}, gamma {self.gamma:g}>"


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class MDP(Problem):
    """A finite MDP with the user's labels. Build one with a `from_` method, or with `tabplan.load`."""

    source: Checked | Unstored | ByPeriod
    start: Floats  # (states,) the distribution of first states
    change: "tuple[int, MDP] | None" = None  # from this real step on, the world is that one
    live: Problem | None = None  # the environment that this is the table of, if agents should step that itself

    @classmethod
    def from_arrays(
        cls,
        P: Any,
        R: Any,
        gamma: float | None = None,
        start: Any = None,
        *,
        order: Literal["SAS", "ASS"] = "SAS",
        pairs: tuple[Any, Any] | None = None,
        terminal: Iterable[Label] = (),
        states: Sequence[Label] | None = None,
        actions: Sequence[Label] | None = None,
        minimize: bool = False,
        rescale: bool = False,
    ) -> "MDP":
        """An MDP from arrays, which are copied. Sparse input is never made dense.

        `P` is dense (S, A, S), or sparse (S*A, S) with row `s*A + a`. With `order="ASS"` it is (A, S, S), or a
        list or dict of A matrices. With `pairs=(s_indices, a_indices)` it has one row for each such pair.
        `R` has a reward for each pair, each state, or each entry of `P`; `-inf` marks a pair as unavailable.
        `start` is a distribution or one state, by default the first. Entering a `terminal` state ends the episode:
        give those states, or a flag for each state. With a reward for each state, a terminal state's own is paid once,
        a step later, and is its value. With other shapes, its rows are ignored.
        With `minimize`, `R` holds costs, `inf` marks a pair as unavailable, and values come back as costs.
        With `rescale`, each pair's probabilities are divided by their sum, whatever that is.
        """
        options = check_flag("minimize", minimize), check_flag("rescale", rescale)
        space, dynamics = arrays.convert(P, R, order, pairs, terminal, states, actions, *options)
        mdp = cls(space=space, source=dynamics, start=start_distribution(space.states, start), own_gamma=gamma)
        return mdp.with_minimize(minimize)

    @classmethod
    def from_function(
        cls,
        start: Label | Mapping[Any, float],
        actions: functions.Actions,
        outcomes: functions.Outcomes,
        gamma: float | None = None,
        *,
        max_states: int = functions.DEFAULT_MAX_STATES,
        minimize: bool = False,
        rescale: bool = False,
    ) -> "MDP":
        """An MDP of all that is reachable from `start`: a state, or a dict of states and probabilities.

        `actions` is a sequence, or a function of the state. `outcomes(state, action)` yields
        `(probability, next_state, reward, terminated)`, where the last may be left out.
        `minimize` and `rescale` are as for `from_arrays`.
        """
        space, dynamics = functions.explore(start, actions, outcomes, max_states, check_flag("rescale", rescale))
        weights = start_distribution(space.states, functions.start_weights(start))
        return cls(space=space, source=dynamics, start=weights, own_gamma=gamma).with_minimize(minimize)

    @classmethod
    def from_events(
        cls,
        variables: Mapping[str, Iterable[Label]],
        actions: functions.Actions,
        events: Any,
        transition: Callable[..., Sequence[Any]],
        gamma: float | None = None,
        allowed: Callable[[Any, Any], bool] | None = None,
        start: Any = None,
        *,
        tail: float = 1e-12,
        stored: bool | None = None,
        minimize: bool = False,
        rescale: bool = False,
    ) -> "MDP":
        """An MDP whose states are all combinations of the values of named `variables`.

        `transition(state, action, event)` returns `(next_state, reward)` or `(next_state, reward, terminated)`. The
        state is a named tuple. It is a plain function, which is compiled where that pays. `allowed(state, action)`
        rules actions out. `start` is as for `from_arrays`, and by default the first state that has an action.

        `events` is a dict of events and probabilities, a discrete distribution of SciPy's, a dict of named and
        independent distributions, or a function of the state and the action that gives one of those. A distribution
        with no end is cut where `tail` of its probability remains. Events that lead to the same state become one
        outcome, with their mean reward.

        Either function may take the `period` as its last argument, and `events` may be a list with an entry for each
        period. Such a model is solved under a horizon. Past 100 million outcomes, the table is not `stored`, but
        computed for each sweep. `minimize` and `rescale` are as for `from_arrays`.
        """
        space, notes = space_of(variables, actions, allowed)
        start = space.states[int(space.decides.argmax())] if start is None else start
        weights, stored = (
            start_distribution(space.states, start),
            stored if stored is None else check_flag("stored", stored),
        )
        source, more = EventModel(space, events, transition, stored, tail, check_flag("rescale", rescale)).dynamics()
        if minimize := check_flag("minimize", minimize):  # in place, since a copy could take hundreds of megabytes
            source = source.negated(in_place=True) if isinstance(source, Checked) else source.negated()
        return cls(space=space, source=source, start=weights, own_gamma=gamma, notes=notes + more, minimize=minimize)

    @property
    def dynamics(self) -> Checked:
        """For work that needs the whole table at once."""
        if isinstance(source := self._steady_source(), Unstored):
            raise InputError(
                f"the table of {self.name} is not stored, and learning, deciding, simulating, RTDP, sweeps in place "
                f"and a total with no discount all need it. With stored=True it takes {source.outcomes / 5e7:.2g} GB."
            )
        return source

    def check_stored(self) -> None:
        _ = self.dynamics

    def _steady_source(self) -> Checked | Unstored:
        if isinstance(self.source, ByPeriod):
            raise InputError(
                f"{self.name} depends on the period, so it can only be solved and evaluated exactly, under a horizon. "
                "Its `at(period)` is the model of one period."
            )
        return self.source

    @property
    def reward_noise(self) -> float:
        return self._steady_source().reward_noise

    @property
    def any_table(self) -> AnyTable:
        """For work that needs only some pairs at a time."""
        if isinstance(source := self._steady_source(), Unstored):
            return UnstoredTable(self.space.first_pair, source.reward, self.gamma, source)
        return self.table

    @functools.cached_property
    def table(self) -> Table:
        first_outcome, probability, successor, reward = self.dynamics[:4]
        return Table(self.space.first_pair, first_outcome, probability, successor, reward, self.gamma)

    @functools.cached_property
    def outcome_reward(self) -> Floats:
        """The reward of each outcome. Solvers need only each pair's mean, so it is made on demand."""
        given = self.dynamics.outcome_reward
        return np.repeat(self.table.reward, np.diff(self.table.first_outcome)) if given is None else given

    @functools.cached_property
    def sampler(self) -> Sampler:
        return Sampler.of(self.table, self.outcome_reward)

    @functools.cached_property
    def can_end(self) -> bool:
        if isinstance(source := self._steady_source(), Unstored):
            return source.can_end
        return source.successor is not source.landing and bool(source.successor.max() == len(self.states))

    @functools.cached_property
    def live_starts(self) -> tuple[Indices, Floats]:
        """The start states in which something can be done, and a running sum of their probabilities."""
        starts = np.flatnonzero((self.start > 0) & (self.space.action_counts > 0))
        if len(starts) == 0:
            raise InputError(f"the start state {self.states[self.start.argmax()]!r} has no actions.")
        return starts, np.append(0, np.cumsum(self.start[starts]))

    def outcomes(self, state: Label, action: Label) -> list[Outcome]:
        """What can follow `action` in `state`."""
        pair, source = self.space.pair(state, action), self._steady_source()
        found, pair = (source.listed(np.array([pair])), 0) if isinstance(source, Unstored) else (source, pair)
        return [
            Outcome(
                float(found.probability[outcome]),
                self.states[found.landing[outcome]],
                oriented(
                    self, float(found.reward[pair] if found.outcome_reward is None else found.outcome_reward[outcome])
                ),
                bool(found.successor[outcome] == len(self.states)),
            )
            for outcome in range(found.first_outcome[pair], found.first_outcome[pair + 1])
        ]

    def at(self, step: float) -> "MDP":
        """The world in force at a real step or in a period, counted from 0."""
        if step != math.inf:
            check_number("step", step)
            if isinstance(self.source, ByPeriod):
                source, notes = self.source.at(check_count("the period", step, 0, (self.source.periods or ENDLESS) - 1))
                return dataclasses.replace(self, source=source, notes=(*self.notes, *notes))
        return self.change[1].at(step) if self.change and step >= self.change[0] else self

    def stages(self) -> list[tuple[int, "MDP"]]:
        """Each world that comes into force, and the step at which it does."""
        stages, step = [], 0
        while (world := self.at(step)).change:
            stages.append((step, world))
            step = world.change[0]
        return [*stages, (step, world)]

    def still(self) -> "MDP":
        """This world as it is, with no change to come."""
        return dataclasses.replace(self, change=None) if self.change else self

    def then(self, step: int, world: "MDP") -> "MDP":
        """This MDP, changing into `world` once `step` real steps have been taken."""
        if not isinstance(world, MDP):
            raise InputError(f"a world can only change into an MDP, not into {world!r}. tabplan.load makes one.")
        self._steady_source(), world._steady_source()
        if not self.space.matches(world.space):
            differ = (self.space.rewarded_terminals is None) != (world.space.rewarded_terminals is None)
            hint = " Terminal states must have a reward in both worlds, however small, or in neither." * differ
            raise InputError(f"a world can only change into one with the same states and actions.{hint}")
        if world.minimize != self.minimize:
            raise InputError(
                "a world of costs cannot change into one of rewards, or back. Give both the same minimize."
            )
        step = check_count("the step of the change", step)
        if self.change and step > self.change[0]:
            step, world = self.change[0], self.change[1].then(step, world)
        return dataclasses.replace(self, change=(step, world.with_gamma(self.gamma)), live=None)

    def with_gamma(self, gamma: float | None) -> Self:
        if self._has_gamma(gamma):
            return self
        change = self.change and (self.change[0], self.change[1].with_gamma(gamma))
        return dataclasses.replace(self, own_gamma=gamma, change=change)

    def _opposite(self) -> Self:
        change = self.change and (self.change[0], self.change[1]._opposite())
        return dataclasses.replace(self, minimize=not self.minimize, source=self.source.negated(), change=change)

    def with_start(self, start: Any) -> Self:
        """This MDP from another start: a state, a dict of states and probabilities, or an array of them."""
        change = self.change and (self.change[0], self.change[1].with_start(start))
        return dataclasses.replace(self, start=start_distribution(self.states, start), change=change, live=None)


def time_limit(problem: object) -> int:
    """The step at which a problem cuts its own episodes, or 0."""
    return int(problem.max_episode_steps or 0) if isinstance(problem, Problem | Simulator) else 0


def remembered(question: Callable[[MDP], T]) -> Callable[[MDP], T]:
    """Keep the answer for as long as the MDP lives, since many runs ask."""
    answers: weakref.WeakKeyDictionary[MDP, T] = weakref.WeakKeyDictionary()

    @functools.wraps(question)
    def ask(mdp: MDP) -> T:
        if mdp not in answers:
            answers[mdp] = question(mdp)
        return answers[mdp]

    return ask
