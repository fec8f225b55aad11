"""Curves over time."""

from collections import Counter
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.types import Floats
from .style import COLOURS, literal, new_figure, pen

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from ..dyna.run import Run
    from ..experiments import Comparison


def learning_figure(run: "Run") -> "Figure":
    title = literal(f"{run.agent.settings!r} on {run.problem.name}", 90)
    if len(run.episodes) == 0:
        figure, (axis,) = new_figure()
        axis.plot(*(np.append(0, run.rewards[column]) for column in ("real_steps", "total_reward")), **pen(0))
        axis.set(xlabel="real steps", ylabel="total reward", title=title)
        return figure
    columns = [name for name in ("steps", "return") if np.ptp(run.episodes[name])] or ["return"]
    figure, axes = new_figure(2 + 4 * len(columns), 3.8, columns=len(columns))
    window = max(len(run.episodes) // 50, 1)
    begins = np.arange(0, len(run.episodes), window)
    sizes = np.diff(begins, append=len(run.episodes))
    for axis, column in zip(axes, columns):
        means = np.add.reduceat(run.episodes[column], begins) / sizes
        axis.plot(begins + (sizes + 1) / 2, means, marker=".", **pen(0))
        axis.set(xlabel="episode", ylabel=f"{column} per episode" + (f", mean of {window}" if window > 1 else ""))
        axis.locator_params("x", nbins=6, integer=True)
    if run.episodes["steps"].max() > 30 * np.median(run.episodes["steps"]):
        axes[0].set_yscale("log")
    figure.suptitle(title)
    return figure


def draw_band(axis: Any, index: int, name: str, x: Floats, middle: Floats, low: Floats, high: Floats) -> None:
    axis.plot(x, middle, label=literal(name), **pen(index))
    axis.fill_between(x, low, high, color=COLOURS[index % len(COLOURS)], alpha=0.2, linewidth=0)


TITLES = {
    "episode_steps": "steps per episode",
    "episode_return": "return per episode",
    "policy_value": "true value of the policy",
}


def draw_comparison(axis: Any, comparison: "Comparison", measure: str, over: str | None = None) -> None:
    """Each agent's mean with its 95% band, and for the policy's value, the optimum."""
    over, top = over or comparison.design["unit"], list[float]()
    for index, agent in enumerate(comparison.agents):
        draw_band(axis, index, agent, *(curve := comparison.curve(agent, measure, over)))
        top.extend(curve.value)
    if measure == "policy_value" and (judged := [a for a in comparison.agents if len(comparison.curve(a, measure).x)]):
        best = comparison.curve(judged[0], "optimal_value", over)
        look = {"color": "black", "linestyle": ":", "label": "optimum"}
        if len(set(best.value)) == 1:
            axis.axhline(best.value[0], **look)
        else:
            axis.step(best.x, best.value, **look)
    if measure == "episode_steps" and top and max(top) > 10 * min(top):
        axis.set_yscale("log")
    if over == "episodes":
        axis.locator_params("x", nbins=6, integer=True)
    axis.set(xlabel=over.replace("_", " "), ylabel=TITLES.get(measure, measure.replace("_", " ")))


def comparison_figure(comparison: "Comparison", over: str | None = None) -> "Figure":
    # A measure that never differs, such as the return in a maze, is not worth a panel.
    figures = {(row["measure"], row[key]) for row in comparison.results for key in ("mean", "mean_low", "mean_high")}
    found = {
        name for name, count in Counter(name for name, _ in figures).items() if count > 1 or name == "policy_value"
    }
    measures = [
        name for name in ("policy_value", "total_reward", "episode_steps", "episode_return") if name in found
    ] or ["total_reward"]
    rows, legend_rows = (len(measures) + 1) // 2, len(comparison.agents) // 3 + 1
    figure, axes = new_figure(9.6, 3.1 * rows + 0.5 + 0.25 * legend_rows, rows, 2)
    for axis, measure in zip(axes, measures):
        draw_comparison(axis, comparison, measure, over)
    for axis in axes[len(measures) :]:
        axis.remove()
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    design = comparison.design
    figure.suptitle(literal(f"{design['problem']}: means of {design['runs']:,} runs, with 95% bands", 100))
    return figure
