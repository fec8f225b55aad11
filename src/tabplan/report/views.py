"""What a result has to show: a title, some lines, tables and pictures.

The command line, the files and the HTML are all made from a `View`.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..mdp.policy import ActionValues, Policy
from ..mdp.problem import MDP, Problem
from ..mdp.space import Space
from ..runtime.errors import counted
from ..runtime.types import NONE, Floats, Records
from ..solvers.episodes import can_finish
from .tables import Coded, Columns

if TYPE_CHECKING:
    from matplotlib.figure import Figure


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


def problem_lines(problem: Problem, is_average: bool = False) -> list[str]:
    gamma = f"discount {problem.gamma:.15g}" + (" (the default: it has none of its own)" * (problem.own_gamma is None))
    lines = [
        f"{problem.name}: {problem.size()}, {'average criterion' if is_average else gamma}.{COSTS * problem.minimize}",
        *problem.notes,
    ]
    if isinstance(problem, MDP) and problem.grid and problem.grid.goals.any() and not can_finish(problem):
        lines.append("No goal can be reached from the start.")
    return lines


def time_limit_lines(world: MDP, limited: float | None, unlimited: float) -> list[str]:
    """Nothing, unless the time limit changes the figure by a thousandth or more."""
    if limited is None or math.isclose(limited, unlimited, rel_tol=1e-3, abs_tol=1e-9):
        return []
    verb = "costs" if world.minimize else "earns"
    return [
        f"Within the time limit of {counted(world.max_episode_steps or 0, 'step')}, the policy {verb} {limited:.6g}."
    ]


def policy_table(policy: Policy, values: Floats) -> Columns:
    states = policy.space.states.in_shown_order(np.flatnonzero(policy.has_entry))
    return {
        "state": Coded(policy.space.states, states),
        "action": Coded(policy.space.actions, policy.action_indices[states]),
        "value": values[states],
    }


def value_tables(values: Floats, q: Callable[[], ActionValues], problem: Problem) -> Tables:
    space = problem.space
    pairs = np.flatnonzero(space.decides[space.pair_state]) if space.rewarded_terminals is not None else slice(None)
    return {
        "values": lambda: {"state": Coded(space.states, np.arange(len(values))), "value": values},
        "action_values": lambda: {
            "state": Coded(space.states, space.pair_state[pairs]),
            "action": Coded(space.actions, space.pair_action[pairs]),
            "value": q().by_pair[pairs],
        },
    }


def event_table(events: Records, space: Space) -> Columns:
    """Recorded transitions or updates, by their labels. A next state is blank where there is none."""
    columns: dict[str, Any] = {name: events[name].copy() for name in events.dtype.names or ()}
    later = np.where(events["next_state"] == NONE, len(space.states), events["next_state"])
    return columns | {
        "state": Coded(space.states, events["state"].copy()),
        "action": Coded(space.actions, events["action"].copy()),
        "next_state": Coded([*space.states.texts(), ""], later),
    }
