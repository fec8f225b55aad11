"""Example 8.5: rod maneuvering. The book shows its obstacles only as a picture, so these are our own."""

from typing import Any

import numpy as np

import tabplan as tp
from tabplan import plots

from .findings import Findings, claim


def _path(rod: tp.MDP, policy: tp.Policy) -> list[Any]:
    path, ended = [rod.states[0]], False
    while not ended and len(path) < 1_000:
        ((_, state, _, ended),) = rod.outcomes(path[-1], policy[path[-1]])
        path.append(state)
    return path


def example_8_5(seed: int) -> Findings:
    """Prioritized sweeping finds the shortest way to move a rod past obstacles."""
    rod = tp.load("rod")
    run = tp.learn(rod, tp.PrioritizedSweeping(model="last", initial_value=1.0), steps=300_000, seed=seed)
    path, shortest = _path(rod, run.policy), len(_path(rod, tp.solve(rod).policy)) - 1
    claims = [
        claim(
            "moves in the learned path", "the shortest, which the exact solver gives", len(path) - 1, shortest, shortest
        )
    ]

    def draw() -> Any:
        figure, (axis,) = plots.new_figure(5.6, 5.6)
        axis.imshow(rod.grid.walls, cmap="Greys", vmax=1.4)
        for index, (row, column, degrees) in enumerate(path):
            reach = 2.5 * np.array([-1, 1]) * np.exp(1j * np.radians(degrees))
            end = {0: "start", len(path) - 1: "goal"}.get(index)
            look = (
                {"color": plots.COLOURS[2 if index == 0 else 1], "linewidth": 4, "label": end, "zorder": 3}
                if end
                else {}
            )
            axis.plot(column + reach.real, row - reach.imag, **{"color": plots.COLOURS[0], "linewidth": 1} | look)
        axis.set(xticks=[], yticks=[], title=f"The rod's {len(path) - 1} moves")
        axis.spines[:].set_visible(True)
        axis.legend(loc="lower right")
        return figure

    return Findings(claims, dict(zip(["row", "column", "degrees"], np.transpose(path).copy())), draw)
