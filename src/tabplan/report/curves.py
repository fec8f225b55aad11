"""Curves over time."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..core.types import Floats
from ..dyna.run import Run
from .style import COLOURS, literal, new_figure, pen


def learning_figure(run: Run) -> Figure:
    title = literal(f"{run.agent.settings!r} on {run.problem.name}", 90)
    if len(run.episodes) == 0:
        figure, (axis,) = new_figure()
        axis.plot(*(np.append(0, run.rewards[column]) for column in ("real_steps", "total_reward")), **pen(0))
        axis.set(xlabel="real steps", ylabel="total reward", title=title)
        return figure
    figure, axes = new_figure(9.0, 3.6, columns=2)
    window = max(len(run.episodes) // 50, 1)
    begins = np.arange(0, len(run.episodes), window)
    sizes = np.diff(begins, append=len(run.episodes))
    for axis, column in zip(axes, ("steps", "return")):
        means = np.add.reduceat(run.episodes[column], begins) / sizes
        axis.plot(begins + (sizes + 1) / 2, means, marker=".", **pen(0))
        axis.set(xlabel="episode", ylabel=f"{column} per episode" + (f", mean of {window}" if window > 1 else ""))
        axis.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    if run.episodes["steps"].max() > 30 * np.median(run.episodes["steps"]):
        axes[0].set_yscale("log")
    figure.suptitle(title)
    return figure


def draw_band(axis: Any, index: int, name: str, x: Floats, middle: Floats, low: Floats, high: Floats) -> None:
    axis.plot(x, middle, label=literal(name), **pen(index))
    axis.fill_between(x, low, high, color=COLOURS[index % len(COLOURS)], alpha=0.2, linewidth=0)
