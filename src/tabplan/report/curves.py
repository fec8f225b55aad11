"""Curves over time."""

from collections import Counter
from typing import TYPE_CHECKING, Any

import numpy as np

from ..runtime.errors import counted
from ..runtime.types import Floats, Records
from .style import COLOURS, DASHES, in_own_terms, literal, mark_infinite, new_figure, pen

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from ..experiments.comparison import Curve, StoredRuns

_POINTS = 200  # on a curve
_LEGEND_WIDTH = 110  # in letters


def learning_figure(episodes: Records, rewards: Records, heading: str, minimize: bool) -> "Figure":
    """Of the episodes of a run, or if it has none, of its total reward."""
    heading = literal(heading, 90)
    if len(episodes) == 0:
        figure, (axis,) = new_figure()
        axis.plot(*(np.append(0, rewards[column]) for column in ("real_steps", "total_reward")), **pen(0))
        axis.set(xlabel="real steps", ylabel=in_own_terms("total reward", minimize), title=heading)
        return figure
    columns = [name for name in ("steps", "return") if np.ptp(episodes[name])] or ["return"]
    figure, axes = new_figure(2 + 4 * len(columns), 3.8, columns=len(columns))
    # Stretches grow, so that the first episodes show one by one, and the noise of later ones averages out.
    count = len(episodes)
    begins = np.arange(count) if count <= 100 else np.unique(np.geomspace(1, count + 1, 30).astype(int))[:-1] - 1
    sizes = np.diff(begins, append=count)
    for axis, column in zip(axes, columns):
        means = np.add.reduceat(episodes[column], begins) / sizes
        title = in_own_terms(f"{column} per episode", minimize)
        axis.plot(begins + (sizes + 1) / 2, means, marker=".", **pen(0))
        axis.set(xlabel="episode", ylabel=title + ", averaged" * (count > 100))
        if count > 100:
            _logarithmic(axis, "x", 1, count)
        else:
            axis.locator_params("x", nbins=6, integer=True)
        if column == "steps" and means.max() > 10 * means.min():
            _logarithmic(axis, "y", means.min(), means.max())
    figure.suptitle(f"{heading}\nEpisodes include exploring, which the final policy leaves out.", size=10)
    return figure


def _logarithmic(axis: Any, name: str, low: float, high: float) -> None:
    """For counts from `low` to `high`, along "x" or "y"."""
    ticks = np.outer(10.0 ** np.arange(19), [1, 2, 5] if high < 300 * low else [1]).ravel()
    ticks = ticks[(ticks >= low / 1.3) & (ticks <= high * 1.3)]
    axis.set(**{f"{name}scale": "log", f"{name}lim": (low / 1.3, high * 1.3)})
    along = axis.xaxis if name == "x" else axis.yaxis
    along.set_ticks(ticks, [f"{tick:,.0f}" for tick in ticks])
    along.set_ticks([], minor=True)


def _draw_line(axis: Any, index: int, name: str, x: Floats, middle: Floats) -> None:
    x, middle = np.asarray(x), np.asarray(middle, float)
    # A point with no finite neighbour has no line to show it.
    finite = np.pad(np.isfinite(middle), 1)
    alone = finite[1:-1] & ~finite[:-2] & ~finite[2:]
    dots = {"marker": "o", "markevery": alone.tolist()} if alone.any() else {}
    (line,) = axis.plot(x, middle, **dots, **pen(index))
    key = mark_infinite(axis, x, middle, index, color=line.get_color(), markersize=5)
    line.set_label(literal(name, _LEGEND_WIDTH) + (f" ({key})" if key else ""))


def draw_band(axis: Any, index: int, name: str, x: Floats, middle: Floats, low: Floats, high: Floats) -> None:
    _draw_line(axis, index, name, x, middle)
    axis.fill_between(x, low, high, color=COLOURS[index % len(COLOURS)], alpha=0.2, linewidth=0)


TITLES = {
    "episode_steps": "steps per episode",
    "episode_return": "return per episode",
    "policy_value": "true value of the policy",
}


def draw_comparison(axis: Any, comparison: "StoredRuns", measure: str, over: str | None = None) -> None:
    """Each agent's mean, with its 95% band if there are few agents; and for the policy's value, the optimum."""
    over, top, baselines = over or comparison.design["unit"], list[float](), comparison.baselines
    judged: dict[str, Curve] = {}  # for each problem, the optimum beside an agent that has a policy
    has_bands = len(comparison.agents) <= len(COLOURS)
    optima = comparison.curves("optimal_value", over, _POINTS, has_bands) if measure == "policy_value" else []
    for index, (agent, curve) in enumerate(
        zip(comparison.agents, comparison.curves(measure, over, _POINTS, has_bands))
    ):
        if has_bands:
            draw_band(axis, index, agent, *curve)
        else:  # so many bands would merge into grey
            _draw_line(axis, index, agent, curve.x, curve.value)
        top.extend(curve.value)
        if optima and len(curve.x):
            judged.setdefault(baselines[agent], optima[index])
    for index, best in enumerate(judged.values()):
        look = {"color": "black", "linestyle": ":", "label": "_" * (index > 0) + "optimum"}  # a legend skips "_"
        if key := mark_infinite(axis, best.x, best.value, len(comparison.agents), color="black", markersize=3):
            look["label"] += f" ({key})"
        if len(set(best.value)) == 1 and not key:
            axis.axhline(best.value[0], **look)
        else:
            axis.step(best.x, best.value, **look)
    if measure == "episode_steps" and top and max(top) > 10 * min(top):
        _logarithmic(axis, "y", 0.8 * min(top), 1.2 * max(top))
    axis.locator_params("x", nbins=5, integer=over != "seconds")
    title = TITLES.get(measure, measure.replace("_", " "))
    axis.set(xlabel=over.replace("_", " "), ylabel=in_own_terms(title, comparison.design.get("minimize", False)))


def comparison_figure(comparison: "StoredRuns", over: str | None = None) -> "Figure":
    # A measure that never differs, such as the return in a maze, is not worth a panel.
    figures = {(row["measure"], row[key]) for row in comparison.results for key in ("mean", "mean_low", "mean_high")}
    counts = Counter(name for name, _ in figures)
    measures = ["policy_value"] * (counts["policy_value"] > 0)
    measures += [name for name in ("total_reward", "regret", "episode_steps", "episode_return") if counts[name] > 1]
    measures, agents, design = measures or ["total_reward"], comparison.agents, comparison.design

    has_legend = len(agents) <= len(COLOURS) * len(DASHES)  # past that, pens repeat
    columns = min(max(_LEGEND_WIDTH // (max(map(len, agents)) + 8), 1), 6)
    rows, below = (len(measures) + 1) // 2, 0.7 + 0.22 * (len(agents) // columns + 1) * has_legend
    figure, axes = new_figure(9.6, height := 3.1 * rows - 0.2 + below, rows, 2)
    # Measuring the text to lay it out would take as long as drawing does.
    figure.set_layout_engine(None)
    figure.subplots_adjust(0.1, below / height, 0.97, 1 - 0.55 / height, 0.28, 0.3)
    for axis, measure in zip(axes, measures):
        draw_comparison(axis, comparison, measure, over)
    for axis in axes[len(measures) :]:
        axis.remove()
    if has_legend:
        figure.legend(*axes[0].get_legend_handles_labels(), loc="lower center", ncols=columns, frameon=False)
    detail = ", with 95% bands" if len(agents) <= len(COLOURS) else f", for {len(agents):,} agents"
    figure.suptitle(literal(f"{design['problem']}: means of {counted(design['runs'], 'run')}{detail}", 100))
    return figure
