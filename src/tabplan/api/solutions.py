"""What `solve` and `evaluate` return."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..mdp.choices import choices
from ..mdp.costs import oriented
from ..mdp.policy import ActionValues, Policy
from ..mdp.problem import MDP
from ..report import maps
from ..report.tables import Coded, Columns
from ..report.views import Pictures, View, problem_lines, time_limit_lines, value_tables
from ..runtime.errors import InputError, check_count
from ..runtime.threads import cores
from ..runtime.types import Floats, Indices, Label
from ..solvers.average import Average, bias_bound
from ..solvers.evaluation import weighted
from ..solvers.history import Iterate
from ..solvers.horizon import time_limited_value
from ..solvers.job import MAX_SECONDS, Budget
from ..solvers.sweeps import action_values
from ..solvers.tables import mixed_chain
from .shown import Shown


class NotAverageError(InputError, AttributeError):
    """To `hasattr` and to a debugger, a result of another criterion has no gain."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Evaluation(Shown):
    """Values in the order of `mdp.states`, each within `error_bound` of the truth.

    Under the average criterion, the values are the gains, and `bias` is what each state earns in all beyond its gain.
    """

    mdp: MDP
    values: Floats
    error_bound: float
    converged: bool
    message: str
    next_values: Floats | None = None  # one step nearer to the horizon, if there is one
    policy_pairs: tuple[Indices, Floats] | None = None  # those that an evaluated policy takes, and their chances
    bias: Floats | None = None
    average: Average | None = None  # as the solver holds the gains and the bias

    @property
    def start_value(self) -> float:
        starts = np.flatnonzero(self.mdp.start)
        return weighted(self.mdp.start[starts], self.values[starts])

    @property
    def gain(self) -> float:
        """The average reward per step in the long run, from the start."""
        self._average()
        return self.start_value

    @property
    def gains(self) -> Floats:
        self._average()
        return self.values

    @functools.cached_property
    def bias_error_bound(self) -> float:
        """The most that any bias is off the policy's own. Proving it takes about as long as solving did."""
        chain, noise = mixed_chain(self.mdp.any_table, *self._pairs_taken())
        return bias_bound(chain, self._average(), Budget(max_seconds=MAX_SECONDS), noise + self.mdp.reward_noise)

    def _average(self) -> Average:
        if self.average is None:
            raise NotAverageError("only the average criterion gives a gain and a bias. Pass criterion='average'.")
        return self.average

    def _pairs_taken(self) -> tuple[Indices, Floats]:
        return self.policy_pairs or choices(self.mdp.space, self)

    @functools.cached_property
    def time_limited_value(self) -> float | None:
        """What the policy earns within the problem's time limit. It is None without one, and for other criteria."""
        if self.next_values is not None or self.average or not self.mdp.max_episode_steps:
            return None
        return time_limited_value(self.mdp, *self._pairs_taken())

    def value(self, state: Label) -> float:
        return float(self.values[self.mdp.states.index(state)])

    @functools.cached_property
    def q(self) -> ActionValues:
        """The value of taking each action, and going on as these values do. On average, it is a bias."""
        mdp, later = self.mdp, self.values if self.next_values is None else self.next_values
        after = oriented(mdp, later if self.bias is None else self.bias)
        by_pair = action_values(mdp.any_table, np.append(after, 0.0), cores())
        if self.average:
            by_pair -= np.repeat(self.average.gains[:-1], mdp.space.action_counts)
        return ActionValues(mdp.space, by_pair, mdp.minimize)

    def view(self) -> View:
        mdp, start, noun = self.mdp, self.start_value, "cost" if self.mdp.minimize else "reward"
        headline = f"{'Cost' if mdp.minimize else 'Value'} at the start: {start + 0.0:.10g}"
        if self.average:
            headline = f"Average {noun} per step, from the start: {start + 0.0:.10g}"
        lines = [
            *problem_lines(mdp, bool(self.average)),
            headline,
            *time_limit_lines(mdp, self.time_limited_value, start),
        ]
        tables = value_tables(self.values, lambda: self.q, mdp)
        tables["values"] = lambda: self._columns(np.arange(len(self.values)))
        return View(
            f"{type(self).__name__} of {mdp.name}", [*lines, self.message], tables, self._pictures(None), ["values"]
        )

    def _columns(self, states: Indices, **more: Coded) -> Columns:
        numbers = {"value": self.values} if self.bias is None else {"gain": self.values, "bias": self.bias}
        return {"state": Coded(self.mdp.states, states), **more} | {
            name: each[states] for name, each in numbers.items()
        }

    def _pictures(self, policy: Policy | None) -> Pictures:
        shown, title = (self.values, "value") if self.bias is None else (self.bias, "bias")
        return {"policy": functools.partial(maps.policy_figure, self.mdp, shown, policy, title=title)}

    def __repr__(self) -> str:
        figure = "gain" if self.average else "start value"
        return f"<{type(self).__name__} of {self.mdp.name}: {figure} {self.start_value:.9g}. {self.message}>"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Solution(Evaluation):
    """Optimal values, and a policy that earns them to within `error_bound`."""

    policy: Policy
    method: str
    updates: int  # backups of one state
    schedule: Indices | None = None  # with a horizon: (steps, states) each state's pair, counted from its first
    history: list[Iterate] | None = None  # if it was asked for: each sweep's values, policy and residual
    state_updates: Mapping[Any, int] | None = None  # RTDP's: the backups that each state got

    def policy_at(self, step: int) -> Policy:
        """With a horizon, the policy for a step counted from 0. `policy` is that of the first."""
        if self.schedule is None:
            raise InputError("policy_at needs a horizon. Without one, `policy` holds at every step.")
        within = self.schedule[check_count("step", step, 0, len(self.schedule) - 1)].astype(np.int64)
        space = self.mdp.space
        return Policy(space, np.where(space.action_counts > 0, space.first_pair[:-1] + within, -1))

    def view(self) -> View:
        view = super().view()
        view.shown_tables = ["policy"]
        view.tables["policy"], view.pictures = self._policy_table, self._pictures(self.policy)
        if self.history is not None:
            view.tables["history"] = functools.partial(self._history_table, self.history)
        if self.schedule is not None:
            view.lines.append(f"The policy is that of the first of {len(self.schedule):,} steps.")
            view.tables["schedule"] = functools.partial(self._schedule_table, len(self.schedule))
        if self.state_updates is not None:
            counts = np.array([self.state_updates.get(state, 0) for state in self.mdp.states], float)
            view.pictures["updates"] = functools.partial(maps.updates_figure, self.mdp, {self.method: counts})
        return view

    def _policy_table(self) -> Columns:
        states = self.mdp.states.in_shown_order(np.flatnonzero(self.policy.has_entry))
        return self._columns(states, action=Coded(self.mdp.actions, self.policy.action_indices[states]))

    def _history_table(self, history: list[Iterate]) -> Columns:
        states = np.flatnonzero(self.policy.has_entry)
        sweeps = np.repeat(np.arange(len(history)), len(states))
        return {
            "sweep": sweeps + 1,
            "kind": Coded(
                ["improvement", "evaluation"], np.array([each.kind == "evaluation" for each in history], int)[sweeps]
            ),
            "residual": np.array([each.residual for each in history])[sweeps],
            "state": Coded(self.mdp.states, np.tile(states, len(history))),
            "action": Coded(self.mdp.actions, np.ravel([each.policy.action_indices[states] for each in history])),
            "value": np.ravel([each.values[states] for each in history]),
        }

    def _schedule_table(self, steps: int) -> Columns:
        states = np.flatnonzero(self.policy.has_entry)
        actions = np.concatenate([self.policy_at(step).action_indices[states] for step in range(steps)])
        return {
            "step": np.repeat(np.arange(steps), len(states)),
            "state": Coded(self.mdp.states, np.tile(states, steps)),
            "action": Coded(self.mdp.actions, actions),
        }
