"""Figures 8.2 and 8.3: the Dyna maze."""

import functools
from typing import Any

import numpy as np

import tabplan as tp
from tabplan import plots

from .findings import Findings, claim, curves

BOOKS = tp.DynaQ(model="last", alpha=0.1, epsilon=0.1)


def figure_8_2(seed: int) -> Findings:
    """Steps per episode in the Dyna maze, with 0, 5 and 50 planning steps."""
    agents = {f"{n} planning steps": BOOKS.replace(planning_steps=n) for n in (0, 5, 50)}
    comparison = tp.compare("dyna-maze", agents, runs=30, episodes=50, seed=seed, points=0)
    steps = [comparison.samples(name, "episode_steps") for name in agents]
    # Near its best: the median episode is within twice the shortest path.
    near = [np.argmax(np.median(runs, axis=0) <= 2 * 14) + 1 for runs in steps]
    first = steps[0][:, 0]
    error = 3 * first.std() / np.sqrt(len(first))
    claims = [
        claim("shortest path", "14", np.round(np.log(tp.solve("dyna-maze").start_value) / np.log(0.95)) + 1, 14, 14),
        claim(
            "runs whose first episode differs by n", "none", sum((runs[:, 0] != first).sum() for runs in steps), 0, 0
        ),
        claim(
            "steps in the first episode",
            "1,700, but the exact mean is 868.7",
            first.mean(),
            round(868.7 - error),
            round(868.7 + error),
        ),
        claim("episodes until near its best, n = 0", "about 25", near[0], 17, 37),
        claim("episodes until near its best, n = 5", "about 5", near[1], 3, 8),
        claim("episodes until near its best, n = 50", "about 3", near[2], 2, 4),
    ]

    def draw() -> Any:
        figure, (axis,) = plots.new_figure(7.2)
        plots.draw_comparison(axis, comparison, "episode_steps")
        axis.axhline(14, color="black", linestyle=":", label="shortest path")
        axis.set_title("Dyna-Q in the Dyna maze: means of 30 runs, with 95% bands")
        axis.legend(frameon=False)
        return figure

    return Findings(claims, curves(comparison, "episode_steps"), draw)


def figure_8_3(seed: int) -> Findings:
    """The policy a few steps into the second episode, without planning and with it."""
    maze, runs = tp.load("dyna-maze"), {}
    for n in 0, 50:
        firsts = [tp.learn(maze, BOOKS.replace(planning_steps=n), episodes=1, seed=seed + run) for run in range(30)]
        # No path to the goal is shorter than 14 steps, so after 13 the episode is still going.
        runs[n] = [tp.learn(maze, first.agent, steps=13) for first in firsts]
    reached = {n: [np.count_nonzero(run.values) for run in runs[n]] for n in runs}
    claims = [
        claim("states with a policy, n = 0", "one", np.mean(reached[0]), 1, 1),
        claim("states with a policy, n = 50", "an extensive policy", np.mean(reached[50]), 10),
    ]

    def draw() -> Any:
        figure, axes = plots.map_figure(maze.grid, 2)
        for axis, (n, (run, *_)) in zip(axes, runs.items()):
            plots.draw_map(axis, maze, np.where(run.values > 0, run.values, np.nan), cmap="YlGn")
            plots.draw_arrows(axis, run.policy, maze.grid, run.values > 0)
            axis.set_title(f"{n} planning steps, during the second episode")
        return figure

    data = {"planning_steps": np.repeat([0, 50], 30), "states_with_a_policy": np.concatenate(list(reached.values()))}
    return Findings(claims, data, draw, {"figure-8.3.gif": functools.partial(tp.animate, maze, seed=seed)})
