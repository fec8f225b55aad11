"""`learn`: run an agent on a problem, and say how good the result is."""

import contextlib
import functools
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..learning.catalogue import DEFAULT_STEPS, settings_of
from ..learning.learner import Learner
from ..learning.recording import Record
from ..mdp.choices import choices
from ..mdp.environment import Environment, live_world
from ..mdp.policy import ActionValues, Policy
from ..mdp.problem import MDP, Problem
from ..problems.loader import load_for_learning
from ..problems.steppers import simulator_in
from ..report import curves, maps
from ..report.views import Pictures, View, event_table, policy_table, problem_lines, value_tables
from ..runtime.errors import InputError, check_count, check_flag, counted
from ..runtime.settings import given
from ..runtime.signals import sigterm_as_interrupt
from ..runtime.tiering import Workload
from ..runtime.types import ENDLESS, Flags, Floats, Records
from ..solvers.episodes import episode_cut
from ..solvers.evaluation import optimal_start_value, start_value
from ..solvers.horizon import time_limited_value
from ..solvers.regret import counts_episodes, optimal_totals, regret
from ..solvers.simulation import check_episodes
from .resuming import resumed_problem
from .shown import Shown
from .simulating import SimulatedEvaluation, Simulation


class RegretTerms(NamedTuple):
    """What a run's regret is measured against."""

    episodes: int | None  # from the agent's start, where only episodes were asked for
    cut_at: int


@dataclass(frozen=True, eq=False, repr=False)
class Run(Shown):
    """What `learn` returns. Steps and updates count from the agent's start; `episodes` are this call's."""

    problem: Problem
    agent: Learner
    policy: Policy
    q: ActionValues
    real_steps: int
    planning_updates: int
    total_reward: float
    episodes: Records  # one record each: steps, return, and the real_steps and planning_updates at its end
    rewards: Records  # real_steps and total_reward: along the way, where there are no episodes
    interrupted: bool
    record: Record | None  # every transition and update of this call, if that was asked for
    regret_terms: RegretTerms
    evaluation: SimulatedEvaluation | None  # of the policy, if that was asked for and there is no table

    @property
    def values(self) -> Floats:
        """The agent's own estimate of each state's value."""
        return self.q.best()

    @property
    def visited(self) -> Flags:
        """The states that the agent has acted in. Elsewhere its policy is a blind guess."""
        return self.agent.visited[: len(self.problem.states)]

    @property
    def model(self) -> MDP:
        """The agent's learned model."""
        return self.agent.model

    @property
    def world(self) -> MDP | None:
        """The table in force at the last step, if the problem has one."""
        return self.problem.at(max(self.real_steps - 1, 0)) if isinstance(self.problem, MDP) else None

    @functools.cached_property
    def policy_value(self) -> float | None:
        """What the policy truly earns from the start. Without a table, it is the estimate of `evaluation`, or None."""
        if self.evaluation:
            return self.evaluation.start_value
        return start_value(self.world, self.policy.pairs) if self.world and self.policy else None

    @functools.cached_property
    def time_limited_value(self) -> float | None:
        """What the policy earns before the time limit cuts the episode, or None without a table and a limit."""
        world = self.world
        return time_limited_value(world, *choices(world.space, self.policy)) if world and self.policy else None

    @functools.cached_property
    def optimal_value(self) -> float | None:
        """The best that any policy earns from the start, or None without a table."""
        return optimal_start_value(self.world) if self.world else None

    @functools.cached_property
    def regret(self) -> float | None:
        """What the optimal policy would have earned in as many steps, or episodes, less `total_reward`.

        It is None without a table, and where that takes too long to work out.
        """
        if not isinstance(mdp := self.problem, MDP):
            return None
        by_episodes = counts_episodes(mdp, self.regret_terms.episodes is not None)
        spent = np.array([self.regret_terms.episodes if by_episodes else self.real_steps])
        lost = regret(
            mdp, optimal_totals(mdp, spent, by_episodes, self.regret_terms.cut_at), np.array(self.total_reward)
        )
        return None if np.isnan(lost[0]) else float(lost[0])

    def view(self) -> View:
        world, values = self.world or self.problem, self.values
        sizes = self.real_steps, self.planning_updates, len(self.episodes)
        counts = ", ".join(map(counted, sizes, ["real step", "planning update", "episode"]))
        lines = [*problem_lines(self.problem), f"{self.agent.settings!r}: {counts}."]
        if len(self.episodes):
            last, verb = self.episodes[-max(len(self.episodes) // 10, 1) :], "cost" if world.minimize else "earned"
            lines.append(
                f"The last {len(last):,} took {last['steps'].mean():.4g} steps and {verb} {last['return'].mean():.4g} "
                "on average, while exploring."
            )
        if world.space.finding and self.real_steps < world.space.pairs:
            lines.append(
                "Most actions were hardly tried, so the policy is largely a guess. Run longer, or merge states. "
                "If the states have no bound, set max_episode_steps, so that the agent comes back to the start."
            )
        lines += self.evaluation.lines if self.evaluation else []
        curve = self.episodes if len(self.episodes) else self.rewards
        numbering = {"episode": np.arange(1, len(curve) + 1)} if len(self.episodes) else {}
        tables = value_tables(values, lambda: self.q, self.problem)
        tables |= {
            "policy": partial(policy_table, self.policy, values),
            "learning_curve": lambda: numbering | {name: curve[name].copy() for name in curve.dtype.names or ()},
        }
        for name, events in self.record._asdict().items() if self.record else ():
            tables[name] = partial(event_table, events, self.problem.space)
        heading = f"{self.agent.settings!r} on {self.problem.name}"
        pictures: Pictures = {
            "policy": partial(maps.policy_figure, world, values, self.policy, self.visited),
            "learning_curve": partial(curves.learning_figure, self.episodes, self.rewards, heading, world.minimize),
        }
        if len(self.agent.updates_by_pair):
            pictures["updates"] = partial(maps.updates_figure, world, {"planning updates": self.agent.updates_by_state})
        return View(f"Learning {self.problem.name}", lines, tables, {} if self.interrupted else pictures)

    def __repr__(self) -> str:
        counts = f"{self.real_steps:,} real steps, {self.planning_updates:,} planning updates"
        return f"<Run of {self.agent.settings!r} on {self.problem.name}: {counts}>"


@sigterm_as_interrupt()
def learn(
    problem: Any,
    agent: Any = None,
    *,
    steps: int | None = None,
    episodes: int | None = None,
    seed: int | None = 0,
    gamma: float | None = None,
    minimize: bool | None = None,
    state: Any = None,
    max_states: int | None = None,
    max_episode_steps: int | None = None,
    evaluation_episodes: int | None = None,
    warm_start: Any = None,
    track_updates: bool = False,
    record: bool = False,
    progress: Callable[[float], object] | None = None,
) -> Run:
    """Learn for `steps` real steps or `episodes` episodes, whichever comes first (by default 10,000 steps).

    `agent` is settings such as `DynaQ()`, a name, or a class with `act` and `observe`.
    A `Learner` or its `Run` goes on, with its own random streams.
    `state` says which observations count as one state: it is a `Bins`, or a function that gives a label.
    Where the problem does not list its states, they are found on the way, up to `max_states` (2 million).
    Where it has no table, `evaluation_episodes` are played afterwards, to estimate `policy_value`.
    Episodes are cut, which is not an ending, at `max_episode_steps`. `progress` hears of the share done.
    `warm_start` is a log to learn from first: a path, a data frame or a `Fit`.
    `track_updates` counts where planning updates fall, for `run.plot("updates")`.
    `record` keeps each real transition and each planning update, in `run.record`.
    With `minimize`, the problem's rewards are taken as costs, and values and returns are costs.
    Ctrl-C or SIGTERM stops the run and returns it, with `interrupted` set.
    """
    options = given(max_episode_steps=max_episode_steps, minimize=minimize, state=state, max_states=max_states)
    if isinstance(agent, Learner | Run):
        learner = agent.agent if isinstance(agent, Run) else agent
        learner.move_to(resumed_problem(learner.problem, problem, gamma, **options))
    else:
        problem = load_for_learning(problem, gamma=gamma, **options)
        learner = settings_of(agent).start(problem, seed=seed, track_updates=track_updates)
    problem = learner.problem
    if steps is None and episodes is None:
        steps = DEFAULT_STEPS
    step_count = ENDLESS if steps is None else check_count("steps", steps)
    episode_count = ENDLESS if episodes is None else check_count("episodes", episodes)
    cut_at = episode_cut(problem, steps is None)

    if evaluation_episodes is not None:
        evaluation_episodes = check_episodes("evaluation_episodes", evaluation_episodes)
    if isinstance(warm_start, Simulation) and warm_start.has_own_labels:
        raise InputError("a warm start needs the observations, and this log has labels. Simulate it without state=.")
    if warm_start is not None:
        learner.warm_start(warm_start)

    # A problem that never ends has no episodes to draw a curve from, and a step function may be one.
    never_ends = not cut_at and (not problem.can_end if isinstance(problem, MDP) else simulator_in(problem) is not None)
    marks = sorted({step_count * mark // 100 for mark in range(1, 101)}) if never_ends and steps else [step_count]
    first_step, first_episode = learner.real_steps, learner.episodes
    ended, rewards, interrupted, too_long = [], [], False, 10**6 if live_world(problem) and not cut_at else 10**8
    events: list[Records] | None = None
    recording = learner.recording() if check_flag("record", record) else contextlib.nullcontext()
    try:
        with recording as events, Workload() as workload:
            for mark in marks:
                for chunk in learner.run(first_step + mark, first_episode + episode_count, cut_at):
                    ended.append(chunk)
                    if steps is None and learner.loop.progress[0]["episode_steps"] > too_long:
                        warnings.warn(f"an episode is past {too_long:,} steps. Set max_episode_steps.", stacklevel=3)
                        too_long *= 100
                    by_steps = (learner.real_steps - first_step) / max(step_count, 1) if steps is not None else 0.0
                    by_episodes = (learner.episodes - first_episode) / max(episode_count, 1)
                    workload.share = max(by_steps, by_episodes if episodes is not None else 0.0)
                    if progress:
                        progress(workload.share)
                rewards.append((learner.real_steps, learner.total_reward))
    except KeyboardInterrupt:
        interrupted = True
        warnings.warn(f"interrupted after {learner.real_steps:,} real steps", stacklevel=3)
    ended.append(learner.take_episodes())
    problem = learner.problem  # with the states that were found
    policy, evaluation = learner.policy, None
    try:
        if evaluation_episodes and isinstance(problem, Environment) and policy and not interrupted:
            evaluation = SimulatedEvaluation.of(learner.trial(seed), evaluation_episodes)
    except KeyboardInterrupt:  # what was learned must not be lost with it
        interrupted = True
        warnings.warn(f"interrupted after {learner.real_steps:,} real steps", stacklevel=3)
    return Run(
        problem,
        learner,
        policy,
        learner.q,
        learner.real_steps,
        learner.planning_updates,
        learner.total_reward,
        np.concatenate(ended, dtype=ended[0].dtype),
        np.array(rewards, [("real_steps", np.int64), ("total_reward", float)]),
        interrupted,
        Record.of(problem, events) if events else None,
        RegretTerms(learner.episodes if steps is None and not interrupted else None, cut_at),
        evaluation,
    )
