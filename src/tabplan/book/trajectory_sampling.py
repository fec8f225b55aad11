"""Figure 8.8: expected updates along on-policy trajectories, against uniform sweeps.

We follow the book's text, which gives about twice its printed heights. Those come out if the chance of going
on, 0.9, is applied twice and a policy is scored by one backup.
"""

from typing import Any

import numpy as np

import tabplan as tp
from tabplan import plots

from .findings import Findings, claim

TASKS = 200
SETUPS = {(1_000, 1): 7.9, (1_000, 3): 3.3, (1_000, 10): 1.7, (10_000, 1): None}  # and the uniform's last height
SHARES = np.array([0.02, 0.05, 0.1, 0.2, 0.35, 0.6, 1])  # of 20 updates for each state
SEARCHES = {"on-policy": "trajectories", "uniform": "sweeps"}


def _heights(states: int, branching: int, seed: int) -> list[list[float]]:
    task, heights = tp.load("random-task", states=states, branching=branching, seed=seed), list[list[float]]()
    for search in SEARCHES.values():
        agent = tp.Dyna(model="known", search=search, update="expected", epsilon=0.1).start(task, seed=seed)
        heights.append([])
        for updates in (SHARES * 20 * states).round().astype(int).tolist():
            agent.plan(updates - agent.planning_updates)
            heights[-1].append(tp.evaluate(task, agent.policy, tol=1e-3).start_value)
    return heights


def figure_8_8(seed: int) -> Findings:
    """On-policy updates lead at first, and uniform ones win in the end."""
    heights = {setup: np.array([_heights(*setup, seed + task) for task in range(TASKS)]) for setup in SETUPS}
    claims, rows = [], []
    for (states, b), height in SETUPS.items():
        name = f"{states:,} states, b = {b}"
        lead = tp.mean_interval(heights[states, b][:, 0] - heights[states, b][:, 1])
        claims.append(claim(f"{name}: early lead of on-policy, lower 95% bound", "it leads", lead.low[0], 0))
        claims.append(claim(f"{name}: late lead of uniform, lower 95% bound", "it wins", -lead.high[-1], 0))
        if height:
            last = heights[states, b][:, 1, -1].mean()
            accepted = round(0.85 * height, 2), round(1.15 * height, 2)
            claims.append(claim(f"{name}: last height of uniform", f"{height} by its text", last, *accepted))
        for index, search in enumerate(SEARCHES):
            points = zip(SHARES * 20 * states, *tp.mean_interval(heights[states, b][:, index]))
            rows += [(states, b, search, *point) for point in points]

    def draw() -> Any:
        figure, axes = plots.new_figure(9.6, 6.4, 2, 2)
        for axis, (states, b) in zip(axes, SETUPS):
            for index, search in enumerate(SEARCHES):
                plots.draw_band(
                    axis, index, search, *np.transpose([row[3:] for row in rows if row[:3] == (states, b, search)])
                )
            axis.set(xlabel="expected updates", ylabel="value of the start", title=f"{states:,} states, b = {b}")
            axis.locator_params(axis="x", nbins=5)
        axes[0].legend(frameon=False)
        figure.suptitle(f"Means of {TASKS} random tasks, with 95% bands")
        return figure

    columns = ["states", "branching", "search", "updates", "value", "low", "high"]
    return Findings(claims, dict(zip(columns, map(list, zip(*rows)))), draw)
