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
from ..report.views import View, policy_table, problem_lines, time_limit_lines, value_tables
from ..runtime.errors import InputError, check_count
from ..runtime.types import Floats, Indices, Label
from ..solvers.evaluation import weighted
from ..solvers.horizon import time_limited_value
from ..solvers.sweeps import action_values
from .shown import Shown


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Evaluation(Shown):
    """Values in the order of `mdp.states`, each within `error_bound` of the truth."""

    mdp: MDP
    values: Floats
    error_bound: float
    converged: bool
    message: str
    next_values: Floats | None = None  # one step nearer to the horizon, if there is one
    policy_pairs: tuple[Indices, Floats] | None = None  # those that an evaluated policy takes, and their chances

    @property
    def start_value(self) -> float:
        starts = np.flatnonzero(self.mdp.start)
        return weighted(self.mdp.start[starts], self.values[starts])

    @functools.cached_property
    def time_limited_value(self) -> float | None:
        """What the policy earns within the problem's time limit. It is None without one, and under a horizon."""
        if self.next_values is not None or not self.mdp.max_episode_steps:
            return None
        return time_limited_value(self.mdp, *(self.policy_pairs or choices(self.mdp.space, self)))

    def value(self, state: Label) -> float:
        return float(self.values[self.mdp.states.index(state)])

    @functools.cached_property
    def q(self) -> ActionValues:
        """The value of taking each action, and going on as these values do."""
        after = oriented(self.mdp, self.values if self.next_values is None else self.next_values)
        return ActionValues(self.mdp.space, action_values(self.mdp.table, np.append(after, 0.0)), self.mdp.minimize)

    def view(self) -> View:
        mdp, start = self.mdp, self.start_value
        headline = f"{'Cost' if mdp.minimize else 'Value'} at the start: {start + 0.0:.10g}"
        return View(
            f"{type(self).__name__} of {mdp.name}",
            [*problem_lines(mdp), headline, *time_limit_lines(mdp, self.time_limited_value, start), self.message],
            value_tables(self.values, lambda: self.q, mdp),
            {"policy": functools.partial(maps.policy_figure, mdp, self.values, None)},
            ["values"],
        )

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self.mdp.name}: start value {self.start_value:.9g}. {self.message}>"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Solution(Evaluation):
    """Optimal values, and a policy that earns them to within `error_bound`."""

    policy: Policy
    method: str
    updates: int  # backups of one state
    schedule: Indices | None = None  # with a horizon: (steps, states) each state's pair, counted from its first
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
        view.tables["policy"] = functools.partial(policy_table, self.policy, self.values)
        view.pictures["policy"] = functools.partial(maps.policy_figure, self.mdp, self.values, self.policy)
        if self.schedule is not None:
            view.lines.append(f"The policy is that of the first of {len(self.schedule):,} steps.")
            view.tables["schedule"] = functools.partial(self._schedule_table, len(self.schedule))
        if self.state_updates is not None:
            counts = np.array([self.state_updates.get(state, 0) for state in self.mdp.states], float)
            view.pictures["updates"] = functools.partial(maps.updates_figure, self.mdp, {self.method: counts})
        return view

    def _schedule_table(self, steps: int) -> Columns:
        states = np.flatnonzero(self.policy.has_entry)
        actions = np.concatenate([self.policy_at(step).action_indices[states] for step in range(steps)])
        return {
            "step": np.repeat(np.arange(steps), len(states)),
            "state": Coded(self.mdp.states, np.tile(states, steps)),
            "action": Coded(self.mdp.actions, actions),
        }
