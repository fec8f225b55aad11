"""The problem that a run is put in, with what the optimal policy makes of it."""

import inspect
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..mdp.problem import MDP, time_limit
from ..problems.labelling import LEARNING_OPTIONS
from ..problems.loader import GymLike, load, load_for_learning
from ..runtime.errors import InputError, cause
from ..runtime.parameters import named_parameters, takes_any_keyword
from ..runtime.types import Floats, Indices
from ..solvers.episodes import episode_cut
from ..solvers.evaluation import optimal_start_value
from ..solvers.regret import counts_episodes, optimal_totals, regret
from ..solvers.totals import UndefinedValueError

_OF_ANY_PROBLEM = {"gamma", "minimize", "max_episode_steps", "start", *LEARNING_OPTIONS}


class Source(NamedTuple):
    """A problem, or a way to make one. `options` go to it."""

    problem: Any
    options: Mapping[str, Any]
    per_seed: bool  # whether the run's seed is its option `seed`

    @property
    def is_function(self) -> bool:
        return callable(self.problem) and not isinstance(self.problem, GymLike)

    @property
    def seed_option(self) -> str | None:
        """A function takes the seed as `seed`, or else as its first parameter that has no value."""
        if not self.is_function:
            return "seed" if self.per_seed else None
        left = {name: each for name, each in self._parameters().items() if name not in self.options}
        required = (name for name, each in left.items() if each.default is each.empty)
        return "seed" if "seed" in left else next(required, None)

    def with_options(self, options: Mapping[str, Any]) -> "Source":
        return self._replace(options={**self.options, **options})

    def loaded(self, seed: int) -> Any:
        if self.per_seed and "seed" in self.options:
            raise InputError("the problem's seed cannot both be given and follow the run's (per_seed).")
        problem, options = self.problem, {**self.options, **({self.seed_option: seed} if self.seed_option else {})}
        if self.is_function:
            taken = self._parameters().keys() & options.keys()
            if takes_any_keyword(problem):
                taken |= options.keys() - _OF_ANY_PROBLEM
            own = {name: options.pop(name) for name in taken}
            try:
                problem = problem(**own)
            except InputError:
                raise
            except Exception as error:
                raise InputError(f"the function that makes the problem failed, with {cause(error)}") from error
        return load(problem, **options)

    def _parameters(self) -> dict[str, inspect.Parameter]:
        return {each.name: each for each in named_parameters(self.problem)}


class Terms(NamedTuple):
    """What a comparison asks of each of its problems."""

    marks: list[int]
    by_episodes: bool
    is_judged: bool  # against the optimum
    needs_states: bool  # as learners do, and planners do not


@dataclass(frozen=True)
class Task:
    problem: Any
    cut_at: int
    optima: list[float]  # of each world that comes into force. It is empty if runs are not judged
    totals: Floats | None  # the optimal policy's at each mark, where that does not depend on the run

    @classmethod
    def of(cls, problem: Any, terms: Terms) -> "Task":
        cut_at = time_limit(problem)
        if terms.needs_states:
            problem = load_for_learning(problem)
            cut_at = episode_cut(problem, terms.by_episodes)
        if not (terms.is_judged and isinstance(problem, MDP)):
            return cls(problem, cut_at, [], None)
        optima, totals = [_optimum(world) for _, world in problem.stages()], None
        if counts_episodes(problem, terms.by_episodes) == terms.by_episodes:
            totals = optimal_totals(problem, np.array(terms.marks), terms.by_episodes, cut_at)
        return cls(problem, cut_at, optima, totals)

    def regrets(self, steps: Indices, earned: Floats) -> Floats:
        """At each mark."""
        totals = optimal_totals(self.problem, steps, False, self.cut_at) if self.totals is None else self.totals
        return regret(self.problem, totals, earned)


@dataclass(frozen=True)
class Tasks:
    """One for every seed, or one for each."""

    first: Task
    first_seed: int
    source: Source | None  # where each seed has its own
    terms: Terms

    def of_seed(self, seed: int) -> Task:
        if self.source is None or seed == self.first_seed:
            return self.first
        return Task.of(self.source.loaded(seed), self.terms)


def _optimum(mdp: MDP) -> float:
    try:
        return optimal_start_value(mdp)
    except UndefinedValueError:
        return math.nan
