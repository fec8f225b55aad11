"""Example 8.4: prioritized sweeping on mazes of rising size.

The book gives no stopping rule. Ours: after an episode, the greedy path is at most 1.2 times the shortest.
Each real step counts as an update for both agents.
"""

from typing import Any

import numpy as np

import tabplan as tp
from tabplan import plots

from .findings import Findings, claim

AGENTS = {
    "Dyna-Q": tp.DynaQ(model="last", alpha=0.5, planning_steps=5),
    "Prioritized sweeping": tp.PrioritizedSweeping(model="last", planning_steps=5),
}
RUNS, MOST_EPISODES = 10, 500


def _updates_needed(maze: tp.MDP, agent: tp.Dyna, enough: float, seed: int) -> int:
    run = tp.learn(maze, agent, episodes=1, seed=seed)
    for _ in range(MOST_EPISODES):
        if (run.policy_value or 0) >= enough:
            break
        run = tp.learn(maze, run.agent, episodes=1)
    return run.real_steps + run.planning_updates


def example_8_4(seed: int) -> Findings:
    """Updates until a good path, for Dyna-Q and prioritized sweeping, at 47 to 6,016 states."""
    mazes = [tp.load("dyna-maze", doublings=doublings) for doublings in range(8)]
    sizes, needed = [len(maze.states) for maze in mazes], dict[str, Any]()
    enough = [(0.95 * tp.solve(maze, tol=1e-12).start_value) ** 1.2 / 0.95 for maze in mazes]
    for name, agent in AGENTS.items():
        needed[name] = np.array(
            [[_updates_needed(maze, agent, bar, seed + run) for maze, bar in zip(mazes, enough)] for run in range(RUNS)]
        )
    medians = {name: tp.median_interval(updates.astype(float)) for name, updates in needed.items()}
    ratios = medians["Dyna-Q"].value / medians["Prioritized sweeping"].value
    claims = [
        claim("states in the largest maze", "6,016", sizes[-1], 6016, 6016),
        claim(
            "how many times fewer updates sweeping needs, geometric mean",
            "5 to 10",
            np.exp(np.log(ratios).mean()),
            5,
            15,
        ),
    ]

    def draw() -> Any:
        figure, (axis,) = plots.new_figure()
        for index, (name, estimate) in enumerate(medians.items()):
            plots.draw_band(axis, index, name, np.array(sizes), *estimate)
        axis.set(xscale="log", yscale="log", xlabel="states", ylabel="updates until a good path")
        axis.set_title(f"Mazes of rising size: medians of {RUNS} runs, with 95% bands")
        axis.legend(frameon=False)
        return figure

    return Findings(claims, {"states": sizes} | {name: estimate.value for name, estimate in medians.items()}, draw)
