"""A picture of a search tree."""

import itertools
import math
from typing import TYPE_CHECKING, Any

from .style import COLOURS, literal, new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from ..search.planner import Branch, SearchResult


def _shortened(label: object) -> str:
    """A long label keeps its end, which is where a board's stones are."""
    text = str(label)
    return text if len(text) <= 24 else f"\u2026{text[-23:]}"


def tree_figure(decision: "SearchResult") -> "Figure":
    """From left to right: states in grey and actions in blue, with lines as thick as their visits."""
    rows = itertools.count()
    placed: list[tuple[Branch, int, float, list[tuple[Branch, float]]]] = []

    def place(branch: "Branch", level: int) -> float:
        below = [(child, place(child, level + 1)) for child in branch.branches]
        row = sum(row for _, row in below) / len(below) if below else next(rows)
        placed.append((branch, level, row, below))
        return row

    place(decision.tree, 0)
    levels, height = max(level for _, level, _, _ in placed) + 1, next(rows)
    figure, (axis,) = new_figure(max(1.7 * levels, 6), 0.42 * height + 1.0)
    for branch, level, row, below in placed:
        for child, child_row in below:
            width = 0.5 + 6 * child.visits / max(decision.tree.visits, 1)
            axis.plot([level, level + 1], [row, child_row], color="#BBBBBB", linewidth=width, zorder=1)
        is_chosen = level == 1 and branch.label == decision.action
        colour = "#F5B700" if is_chosen else "#D6EAF8" if level % 2 else "#F2F2F2"
        box: dict[str, Any] = {
            "boxstyle": "round",
            "facecolor": colour,
            "edgecolor": COLOURS[0] if level % 2 else "#999999",
        }
        value = "" if math.isnan(branch.value) or level == 0 else f"{branch.value:.3g}, "
        axis.text(
            level,
            row,
            f"{literal(_shortened(branch.label))}\n{value}n={branch.visits:,}",
            ha="center",
            va="center",
            size=7,
            bbox=box,
        )
    axis.set(xlim=(-0.5, levels - 0.5), ylim=(height - 0.4, -0.6), title="The most visited part of the search")
    axis.set_axis_off()
    return figure
