"""What each kind of result has to show: a title, some lines, tables and pictures.

The command line, the files and the HTML are all made from a `View`.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.mdp import Problem
from ..core.policy import ActionValues, Policy
from ..core.types import NONE, Floats
from ..solvers import Evaluation, Solution
from .tables import Coded, Columns

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from ..decision import Decision
    from ..dyna.run import Run


@dataclass
class View:
    title: str
    lines: list[str]
    tables: dict[str, Callable[[], Columns]]
    pictures: dict[str, Callable[[], "Figure"]]
    shown_tables: list[str] = field(default_factory=lambda: ["policy"])  # the others are only saved
    has_page: bool = False


def drawn(painter: str, *args: Any) -> Callable[[], "Figure"]:
    """A picture to draw later: Matplotlib takes longer to import than most jobs take to run."""
    module, function = painter.split(".")
    return lambda: getattr(import_module(f".{module}", __package__), function)(*args)


def describe(problem: Problem) -> list[str]:
    gamma = f"discount {problem.gamma:.15g}" + (" (the default: it has none of its own)" * (problem.own_gamma is None))
    return [
        f"{problem.name}: {len(problem.states):,} states, {len(problem.actions):,} actions, {gamma}.",
        *problem.notes,
    ]


def policy_table(policy: Policy, values: Floats) -> Columns:
    states = np.flatnonzero(policy.pairs != NONE)
    return {
        "state": Coded(policy.space.states, states),
        "action": Coded(policy.space.actions, policy.action_indices[states]),
        "value": values[states],
    }


def value_tables(values: Floats, q: Callable[[], ActionValues], problem: Problem) -> dict[str, Callable[[], Columns]]:
    space = problem.space
    return {
        "values": lambda: {"state": Coded(space.states, np.arange(len(values))), "value": values},
        "action_values": lambda: {
            "state": Coded(space.states, space.pair_state),
            "action": Coded(space.actions, space.pair_action),
            "value": q().by_pair,
        },
    }


def evaluation_view(result: Evaluation) -> View:
    policy = result.policy if isinstance(result, Solution) else None
    lines = [*describe(result.mdp), f"Value at the start: {result.start_value + 0.0:.10g}", result.message]
    view = View(
        f"{type(result).__name__} of {result.mdp.name}",
        lines,
        value_tables(result.values, lambda: result.q, result.mdp),
        {"policy": drawn("maps.policy_figure", result.mdp, result.values, policy)},
        ["values" if policy is None else "policy"],
    )
    if isinstance(result, Solution):
        view.tables["policy"] = functools.partial(policy_table, result.policy, result.values)
        if result.schedule is not None:
            lines.append(f"The policy is that of the first of {len(result.schedule):,} steps.")
            view.tables["schedule"] = functools.partial(_schedule_table, result, len(result.schedule))
        if result.state_updates is not None:
            counts = np.array([result.state_updates.get(state, 0) for state in result.mdp.states], float)
            view.pictures["updates"] = drawn("maps.updates_figure", result.mdp, {result.method: counts})
    return view


def _schedule_table(solution: Solution, steps: int) -> Columns:
    states = np.flatnonzero(solution.policy.pairs != NONE)
    actions = np.concatenate([solution.policy_at(step).action_indices[states] for step in range(steps)])
    return {
        "step": np.repeat(np.arange(steps), len(states)),
        "state": Coded(solution.mdp.states, np.tile(states, steps)),
        "action": Coded(solution.mdp.actions, actions),
    }


def run_view(run: "Run") -> View:
    world, values = run.world or run.problem, run.values
    counts = f"{run.real_steps:,} real steps, {run.planning_updates:,} planning updates, {len(run.episodes):,} episodes"
    lines = [*describe(run.problem), f"{run.agent.settings!r}: {counts}."]
    if len(run.episodes):
        last = run.episodes[-max(len(run.episodes) // 10, 1) :]
        lines.append(
            f"The last {len(last):,} took {last['steps'].mean():.4g} steps and earned {last['return'].mean():.4g} "
            "on average, while exploring."
        )
    curve = run.episodes if len(run.episodes) else run.rewards
    numbering = {"episode": np.arange(1, len(curve) + 1)} if len(run.episodes) else {}
    tables = value_tables(values, lambda: run.q, run.problem) | {
        "policy": functools.partial(policy_table, run.policy, values),
        "learning_curve": lambda: numbering | {name: curve[name].copy() for name in curve.dtype.names or ()},
    }
    pictures = {
        "policy": drawn("maps.policy_figure", world, values, run.policy, run.visited),
        "learning_curve": drawn("curves.learning_figure", run),
    }
    if len(run.agent.life.updates):
        pictures["updates"] = drawn("maps.updates_figure", world, {"planning updates": run.agent.updates_by_state})
    return View(f"Learning {run.problem.name}", lines, tables, {} if run.interrupted else pictures)


def decision_view(decision: "Decision") -> View:
    actions = list(decision.values)
    columns: dict[str, Any] = {
        "action": Coded(actions, np.arange(len(actions))),
        "value": list(decision.values.values()),
    }
    if decision.standard_errors:
        columns["standard_error"] = list(decision.standard_errors.values())
    columns["visits"] = list(decision.visits.values())
    depth = "" if decision.depth is None else f", to depth {decision.depth}"
    line = f"In state {decision.state}, take {decision.action}: {decision.simulations:,} simulations{depth}."
    return View(
        "Decision", [line], {"actions": lambda: columns}, {"tree": drawn("trees.tree_figure", decision)}, ["actions"]
    )
