"""Playing a policy: an estimate of its value, and a log of what happened."""

import functools
import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..experiments.statistics import mean_interval
from ..mdp.environment import Environment
from ..mdp.hashing import as_label
from ..mdp.observations import FunctionLabeller, has_fraction, is_number, quantities
from ..mdp.problem import MDP
from ..mdp.variables import VariableLabels
from ..problems.loader import load
from ..report.tables import Coded, Columns
from ..report.views import COSTS, Tables, View
from ..runtime.errors import InputError, check_count, counted
from ..runtime.settings import given
from ..runtime.types import Flags, Floats, Indices
from ..solvers.simulation import Trial, check_episodes
from .policies import given_policy, state_headers
from .shown import Shown

MAX_ROWS = 20_000_000


@dataclass(frozen=True, eq=False, repr=False)
class SimulatedEvaluation(Shown):
    """What a policy earned in simulated episodes. Where the problem minimises, the figures are costs."""

    name: str
    gamma: float
    minimize: bool
    cut_at: int  # the most steps of an episode
    returns: Floats  # (episodes,) discounted
    totals: Floats  # (episodes,) with no discount
    steps: Indices  # (episodes,)
    truncated: Flags  # (episodes,) those that were cut, and did not end
    unanswered: int  # steps in states that the policy has no entry for

    @classmethod
    def of(cls, trial: Trial, episodes: int) -> "SimulatedEvaluation":
        returns = trial.returns(episodes)
        trial.check_policy_was_used()
        return cls(trial.world.name, trial.gamma, trial.minimize, trial.cut_at, *returns, trial.chooser.unanswered)

    @property
    def start_value(self) -> float:
        """The mean discounted return."""
        return float(self.returns.mean())

    @functools.cached_property
    def interval(self) -> tuple[float, float]:
        """Of `start_value`, at 95%."""
        return _interval(self.returns)

    @property
    def mean_total(self) -> float:
        """The mean sum of an episode's rewards, which is how Gymnasium's environments are scored."""
        return float(self.totals.mean())

    @functools.cached_property
    def total_interval(self) -> tuple[float, float]:
        return self.interval if self.gamma == 1 else _interval(self.totals)

    @property
    def lines(self) -> list[str]:
        worth, earned = ("cost", "cost") if self.minimize else ("value", "earned")
        played, cut = counted(len(self.returns), "simulated episode"), int(self.truncated.sum())
        lines = [f"The policy's {worth} is estimated at {_spread(self.start_value, self.interval)}, from {played}."]
        if self.gamma < 1:
            lines.append(f"With no discount, an episode {earned} {_spread(self.mean_total, self.total_interval)}.")
        if self.unanswered:
            lines.append(
                f"In {self.unanswered:,} of {self.steps.sum():,} steps, the policy had no entry for the state."
            )
        left_out = f", and {cut:,} did not end. What they would have {earned} later is left out" * bool(cut)
        return [*lines, f"Episodes were cut at {counted(self.cut_at, 'step')}{left_out or ', and all ended sooner'}."]

    def view(self) -> View:
        columns = {"episode": np.arange(len(self.returns)), "steps": self.steps, "truncated": self.truncated}
        tables: Tables = {"episodes": lambda: columns | {"return": self.returns, "total": self.totals}}
        heading = f"{self.name}, discount {self.gamma:.15g}.{COSTS * self.minimize}"
        return View(f"A simulation of {self.name}", [heading, *self.lines], tables, {}, [])

    def __repr__(self) -> str:
        return f"<SimulatedEvaluation of {self.name}: start value about {_spread(self.start_value, self.interval)}>"


def _interval(sample: Floats) -> tuple[float, float]:
    _, low, high = mean_interval(sample)
    return float(low), float(high)


def _spread(mean: float, interval: tuple[float, float]) -> str:
    low, high = interval
    return f"{mean + 0.0:.5g}" + ("" if math.isnan(low) else f" (95% interval: {low + 0.0:.5g} to {high + 0.0:.5g})")


class Simulation(dict[str, Any], Shown):
    """A log, as a dict of columns with an entry for each step. `fit` reads it, and so does `pandas.DataFrame`.

    A state with fractions in it has a column for each of its numbers, so that `fit` can cut them into bins.
    """

    name: str
    gamma: float
    cut_at: int
    has_own_labels: bool  # in place of the observations, from a function

    def view(self) -> View:
        episodes, cut = int(self["episode"][-1]) + 1, int(self["truncated"].sum())
        line = f"{self.name}: {counted(len(self['episode']), 'step')} in {counted(episodes, 'episode')}."
        lines = [line + f" {cut:,} of them did not end within {counted(self.cut_at, 'step')}." * bool(cut)]
        return View(f"A log of {self.name}", lines, {"log": self._table}, {}, ["log"])

    def _table(self) -> Columns:
        def coded(column: list[Any]) -> Coded:
            numbers: dict[Any, int] = {}
            positions = [numbers.setdefault(label, len(numbers)) for label in column]
            return Coded(list(numbers), np.array(positions))

        return {name: column if isinstance(column, np.ndarray) else coded(column) for name, column in self.items()}

    def __repr__(self) -> str:
        return f"<Simulation of {self.view().lines[0].removesuffix('.')}>"


def simulate(
    problem: Any,
    policy: Any = "random",
    *,
    episodes: int = 100,
    seed: int | None = 0,
    gamma: float | None = None,
    minimize: bool | None = None,
    state: Any = None,
    max_episode_steps: int | None = None,
    otherwise: Any = None,
) -> Simulation:
    """Play `episodes` under a policy, and return a log of every step, which `fit` reads.

    `policy` and `otherwise` are as for `evaluate`, and a function is called at every step, on the observation.
    The log has the observations, or with `state` their labels. Episodes are cut at `max_episode_steps`: by default the
    problem's time limit, or else at least 1,000 steps.
    """
    loaded = load(problem, gamma, minimize, **given(state=state))
    trial = trial_of(loaded, policy, otherwise, seed, "max_episode_steps", max_episode_steps)
    labeller = trial.world.labeller
    played = trial.steps(check_episodes("episodes", episodes), labeller if labeller.merges else _logged(trial.world))
    if len(rows := list(itertools.islice(played, MAX_ROWS + 1))) > MAX_ROWS:
        raise InputError(f"the log is past its limit of {MAX_ROWS:,} steps. Simulate fewer or shorter episodes.")
    states, actions, rewards, next_states, terminated, truncated = map(list, zip(*rows))
    is_last = np.array(terminated) | np.array(truncated)
    episode = np.cumsum(is_last) - is_last
    labels = loaded.states if isinstance(loaded, MDP) else None
    before, after = (
        _variable_columns(labels, states, next_states)
        if isinstance(labels, VariableLabels)
        else _state_columns(states, next_states)
    )
    log = Simulation(episode=episode, step=np.arange(len(rows)) - np.searchsorted(episode, episode), **before)
    log |= {"action": actions, "cost" if trial.minimize else "reward": np.array(rewards, float), **after}
    log |= {"terminated": np.array(terminated), "truncated": np.array(truncated)}
    log.name, log.gamma, log.cut_at = trial.world.name, trial.gamma, trial.cut_at
    log.has_own_labels = isinstance(labeller, FunctionLabeller)
    trial.check_policy_was_used()
    return log


def trial_of(problem: Any, policy: Any, otherwise: Any, seed: int | None, cut_name: str, cut_at: int | None) -> Trial:
    seed = None if seed is None else check_count("seed", seed, high=2**128)
    cut_at = None if cut_at is None else check_count(cut_name, cut_at, 1)
    if isinstance(problem, MDP):
        problem.check_stored()
    headers = state_headers(problem)
    return Trial(problem, given_policy(policy, headers), seed, cut_at, given_policy(otherwise, headers))


def _logged(world: Environment) -> Callable[[Any], Any]:
    """An ending may show what is no state."""

    def label(observation: Any) -> Any:
        try:
            return world.labeller(observation)
        except InputError:
            return as_label(observation)

    return label


def _variable_columns(labels: VariableLabels, *sides: list[Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    before, after = (
        {f"{prefix}_{name}": _column(list(column)) for name, column in zip(labels.names, zip(*side))}
        for prefix, side in zip(("state", "next_state"), sides)
    )
    return before, after


def _state_columns(states: list[Any], next_states: list[Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    if any(map(has_fraction, states[:1_000])) and isinstance(states[0], tuple):
        width = len(quantities(states[0]))
        rows = [quantities(state) for state in states]
        later = [parts if len(parts := quantities(state)) == width else row for state, row in zip(next_states, rows)]
        if all(len(row) == width for row in rows):
            names = [f"state_{place}" for place in range(width)] if width > 1 else ["state"]
            before, after = ([_column(list(column)) for column in zip(*side)] for side in (rows, later))
            return dict(zip(names, before)), {f"next_{name}": column for name, column in zip(names, after)}
    # A step function may give None for the state after an ending.
    next_states = [state if after is None else after for state, after in zip(states, next_states)]
    return {"state": _column(states)}, {"next_state": _column(next_states)}


def _column(cells: list[Any]) -> Any:
    return np.array(cells) if all(map(is_number, cells)) else cells
