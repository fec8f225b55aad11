"""What each kind of result has to show: a title, some lines, tables and pictures.

The command line, the files and the HTML are all made from a `View`.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.errors import counted
from ..core.mdp import MDP, Problem
from ..core.policy import ActionValues, Policy
from ..core.types import Floats
from ..solvers import Evaluation, Solution
from ..solvers.episodes import can_finish
from . import curves, maps, trees
from .tables import Coded, Columns

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from ..decision import Decision
    from ..dyna.run import Run
    from ..experiments import Comparison
    from ..offline import Fit

Tables = dict[str, Callable[[], Columns]]
Pictures = dict[str, Callable[[], "Figure"]]
"""Each is made only when it is asked for."""

COSTS = " Values are costs, so lower is better."


@dataclass
class View:
    title: str
    lines: list[str]
    tables: Tables
    pictures: Pictures
    shown_tables: list[str] = field(default_factory=lambda: ["policy"])  # the others are only saved
    has_page: bool = False
    more_files: dict[str, Callable[[Path], object]] = field(default_factory=dict)  # by name, what writes each
    kept_files: str = ""  # a pattern for the files of earlier jobs that stay beside these
    beside_runs: bool = False  # whether these belong in the folder of a comparison


def describe(problem: Problem) -> list[str]:
    gamma = f"discount {problem.gamma:.15g}" + (" (the default: it has none of its own)" * (problem.own_gamma is None))
    lines = [f"{problem.name}: {problem.size()}, {gamma}.{COSTS * problem.minimize}", *problem.notes]
    if isinstance(problem, MDP) and problem.grid and problem.grid.goals.any() and not can_finish(problem):
        lines.append("No goal can be reached from the start.")
    return lines


def time_limit_lines(result: "Evaluation | Run", world: MDP, unlimited: float) -> list[str]:
    """Nothing, unless the time limit changes the figure by a thousandth or more."""
    if (limited := result.time_limited_value) is None or math.isclose(limited, unlimited, rel_tol=1e-3, abs_tol=1e-9):
        return []
    verb = "costs" if world.minimize else "earns"
    return [
        f"Within the time limit of {counted(world.max_episode_steps or 0, 'step')}, the policy {verb} {limited:.6g}."
    ]


def policy_table(policy: Policy, values: Floats) -> Columns:
    states = np.flatnonzero(policy.has_entry)
    return {
        "state": Coded(policy.space.states, states),
        "action": Coded(policy.space.actions, policy.action_indices[states]),
        "value": values[states],
    }


def value_tables(values: Floats, q: Callable[[], ActionValues], problem: Problem) -> Tables:
    space = problem.space
    pairs = np.flatnonzero(space.decides[space.pair_state]) if space.paying_ends is not None else slice(None)
    return {
        "values": lambda: {"state": Coded(space.states, np.arange(len(values))), "value": values},
        "action_values": lambda: {
            "state": Coded(space.states, space.pair_state[pairs]),
            "action": Coded(space.actions, space.pair_action[pairs]),
            "value": q().by_pair[pairs],
        },
    }


def evaluation_view(result: Evaluation) -> View:
    policy = result.policy if isinstance(result, Solution) else None
    start = f"{'Cost' if result.mdp.minimize else 'Value'} at the start: {result.start_value + 0.0:.10g}"
    lines = [*describe(result.mdp), start, *time_limit_lines(result, result.mdp, result.start_value), result.message]
    view = View(
        f"{type(result).__name__} of {result.mdp.name}",
        lines,
        value_tables(result.values, lambda: result.q, result.mdp),
        {"policy": partial(maps.policy_figure, result.mdp, result.values, policy)},
        ["values" if policy is None else "policy"],
    )
    if isinstance(result, Solution):
        view.tables["policy"] = partial(policy_table, result.policy, result.values)
        if result.schedule is not None:
            lines.append(f"The policy is that of the first of {len(result.schedule):,} steps.")
            view.tables["schedule"] = partial(_schedule_table, result, len(result.schedule))
        if result.state_updates is not None:
            counts = np.array([result.state_updates.get(state, 0) for state in result.mdp.states], float)
            view.pictures["updates"] = partial(maps.updates_figure, result.mdp, {result.method: counts})
    return view


def _schedule_table(solution: Solution, steps: int) -> Columns:
    states = np.flatnonzero(solution.policy.has_entry)
    actions = np.concatenate([solution.policy_at(step).action_indices[states] for step in range(steps)])
    return {
        "step": np.repeat(np.arange(steps), len(states)),
        "state": Coded(solution.mdp.states, np.tile(states, steps)),
        "action": Coded(solution.mdp.actions, actions),
    }


def run_view(run: "Run") -> View:
    world, values = run.world or run.problem, run.values
    sizes = run.real_steps, run.planning_updates, len(run.episodes)
    counts = ", ".join(map(counted, sizes, ["real step", "planning update", "episode"]))
    lines = [*describe(run.problem), f"{run.agent.settings!r}: {counts}."]
    if len(run.episodes):
        last, verb = run.episodes[-max(len(run.episodes) // 10, 1) :], "cost" if world.minimize else "earned"
        lines.append(
            f"The last {len(last):,} took {last['steps'].mean():.4g} steps and {verb} {last['return'].mean():.4g} "
            "on average, while exploring."
        )
    curve = run.episodes if len(run.episodes) else run.rewards
    numbering = {"episode": np.arange(1, len(curve) + 1)} if len(run.episodes) else {}
    tables = value_tables(values, lambda: run.q, run.problem)
    tables |= {
        "policy": partial(policy_table, run.policy, values),
        "learning_curve": lambda: numbering | {name: curve[name].copy() for name in curve.dtype.names or ()},
    }
    pictures: Pictures = {
        "policy": partial(maps.policy_figure, world, values, run.policy, run.visited),
        "learning_curve": partial(curves.learning_figure, run),
    }
    if len(run.agent.life.updates):
        pictures["updates"] = partial(maps.updates_figure, world, {"planning updates": run.agent.updates_by_state})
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
    line += COSTS * decision.minimize
    return View(
        "Decision", [line], {"actions": lambda: columns}, {"tree": partial(trees.tree_figure, decision)}, ["actions"]
    )


def comparison_view(comparison: "Comparison") -> View:
    design, rows = comparison.design, comparison.results
    runs, budget = counted(design["runs"], "run"), counted(design["budget"], design["unit"][:-1].replace("_", " "))
    lines = [f"{design['problem']}, discount {design['gamma']:g}: {runs} of {budget} for each agent."]
    lines[0] += " Values and rewards are costs, so lower is better." * design.get("minimize", False)
    lines.append(f"At the end of a run, with 95% intervals. Gaps are from {comparison.agents[0]}, seed by seed.")
    if len(comparison.agents) > 1:
        lines.append("A gap is real if it is clear of 0 after allowing for the number of agents, and of runs.")
    lines += [f"Failed: {agent}, seed {seed}: {error}" for agent, seed, error in comparison.failures[:20]]
    if len(comparison.failures) > 20:
        lines.append(f"{len(comparison.failures):,} runs failed in all.")

    def spread(row: dict[str, Any], name: str) -> str:
        value, low, high = (row[name + end] for end in ("", "_low", "_high"))
        return "" if value is None else f"{value:.5g}" + ("" if np.isnan(low) else f" [{low:.5g}, {high:.5g}]")

    def summary() -> Columns:
        measures = ["policy_value", "total_reward", "real_steps", "episodes"]
        shown = sorted(
            (row for row in rows if row["measure"] in measures), key=lambda row: measures.index(row["measure"])
        )
        return {
            "measure": [row["measure"].replace("_", " ") for row in shown],
            **{key: [row[key] for row in shown] for key in ("agent", "runs")},
            **{name: [spread(row, name) for row in shown] for name in ("mean", "median")},
            "gap": [spread(row, "difference") for row in shown],
            "real?": [{None: "", True: "yes", False: "unclear"}[row["real"]] for row in shown],
        }

    tables = {
        "summary": summary,
        "results": lambda: {key: [row[key] for row in rows] for key in (rows[0] if rows else ["agent"])},
    }
    axes = dict.fromkeys([design["unit"], "real_steps", "planning_updates", "seconds"])
    pictures: Pictures = {f"over_{axis}": partial(curves.comparison_figure, comparison, axis) for axis in axes}
    return View(
        f"Comparison on {design['problem']}", lines, tables, pictures, ["summary"], has_page=True, beside_runs=True
    )


def fit_view(fit: "Fit") -> View:
    mdp, policy = fit.mdp, fit.policy
    states, (unseen_states, unseen_actions) = np.flatnonzero(policy.has_entry), fit.unseen_indices()
    lines = [describe(mdp)[0], f"{counted(len(fit.log.reward), 'transition')}."]
    for whose, value, interval in [
        ("The policy", fit.estimate, fit.interval),
        ("The logged behaviour", fit.behaviour_estimate, fit.behaviour_interval),
    ]:
        if interval:
            verb = "cost" if mdp.minimize else "earn"
            lines.append(f"{whose} should {verb} {value:.5g} (90% interval: {interval[0]:.5g} to {interval[1]:.5g}).")
    lines += fit.notes
    if len(unseen_states):
        forced = int(np.count_nonzero(mdp.space.action_counts == 1))
        lines.append(f"Never seen: {counted(len(unseen_states), 'pair')}. With no choice: {counted(forced, 'state')}.")
    lines.append(
        "Margin is an action's lead over the next best, and stability the share of resamples that choose it too. "
        "At stake is the reward that knowing a pair exactly would be expected to gain."
    )
    advice = {
        "tries": fit.tries[policy.pairs[states]],
        "margin": fit.margins[states],
        "stability": fit.stability[states],
    }
    tables: Tables = {
        "policy": lambda: {**policy_table(policy, fit.values), **advice},
        "unseen": lambda: {"state": Coded(mdp.states, unseen_states), "action": Coded(mdp.actions, unseen_actions)},
        "more_data": lambda: {
            "state": [str(need.state) for need in fit.needs],
            "action": [str(need.action) for need in fit.needs],
            "tries": [need.tries for need in fit.needs],
            "at_stake": [need.at_stake for need in fit.needs],
        },
    }
    shown = ["policy", *["more_data"] * bool(fit.needs), *["unseen"] * bool(len(unseen_states))]
    return View(
        f"A policy from {mdp.name}",
        lines,
        tables,
        {"policy": partial(maps.policy_figure, mdp, fit.values, policy)},
        shown,
        True,
    )
