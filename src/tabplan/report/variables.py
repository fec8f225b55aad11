"""Pictures of values and actions over a model's named variables."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ..mdp.labels import Labels
from ..mdp.policy import Policy
from ..mdp.problem import MDP
from ..mdp.variables import Variable, VariableLabels
from ..runtime.types import NONE, Floats, Indices
from .style import COLOURS, literal, mark_infinite, new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_TICKS = 8


def variables_figure(mdp: MDP, states: VariableLabels, values: Floats, title: str, policy: Policy | None) -> "Figure":
    """Over the two variables that have the most values. Any others are held as they are at the start."""
    drawn = sorted(sorted(range(len(states.shape)), key=lambda place: -states.shape[place])[:2])
    start = np.unravel_index(mdp.start.argmax(), states.shape)
    cut = tuple(slice(None) if place in drawn else start[place] for place in range(len(start)))
    shown = np.arange(len(states)).reshape(states.shape)[cut]
    held = [f"{each.kind}={each[start[place]]}" for place, each in enumerate(states.variables) if place not in drawn]
    panels: list[tuple[str, Floats, Labels | None]] = [
        (title, np.where(mdp.space.decides, values, np.nan)[shown], None)
    ]
    if policy is not None:
        panels.insert(0, ("action", *_action_numbers(mdp.actions, policy.action_indices[shown])))
    figure, axes = new_figure(4.8 * len(panels), 3.8, 1, len(panels))
    heading = [mdp.name] * (mdp.name != MDP.name) + held
    figure.suptitle(literal(", ".join(heading), 100))
    for axis, panel in zip(axes, panels):
        (_steps if shown.ndim == 1 else _heat_map)(axis, [states.variables[place] for place in drawn], *panel)
    return figure


def _action_numbers(actions: Labels, chosen: Indices) -> tuple[Floats, Labels | None]:
    """Actions that are numbers are drawn as those. Others are numbered, and come with their labels."""
    if all(type(action) in (int, float) for action in actions):
        return np.append(np.array(actions, float), np.nan)[chosen], None
    used = np.unique(chosen[chosen != NONE])
    return np.where(chosen == NONE, np.nan, np.searchsorted(used, chosen)), Labels("action", actions.take(used))


def _ticks(labels: Labels) -> tuple[range, list[str]]:
    stride = next(
        step * 10**power for power in range(9) for step in (1, 2, 5) if len(labels) <= _MOST_TICKS * step * 10**power
    )
    places = range(0, len(labels), stride)
    return places, [literal(f"{labels[at]:.6g}" if type(labels[at]) is float else labels[at], 14) for at in places]


def _steps(axis: Any, variables: list[Variable], title: str, numbers: Floats, labels: Labels | None) -> None:
    (variable,), style = variables, "steps-mid" if title == "action" else "default"
    order = variable.search[1] if variable.is_numeric else np.arange(len(variable))
    places, numbers = variable.search[0] if variable.is_numeric else order, numbers[order]
    axis.plot(places, numbers, drawstyle=style, marker="." if len(places) <= 60 else "", color=COLOURS[0])
    key = mark_infinite(axis, places, numbers, color=COLOURS[0])
    axis.set(xlabel=literal(variable.kind), ylabel=title + (f" ({key})" if key else ""))
    axis.locator_params("both" if style != "default" else "x", integer=True)
    if not variable.is_numeric:
        axis.set_xticks(*_ticks(variable))
    if labels is not None:
        axis.set_yticks(*_ticks(labels))


def _heat_map(axis: Any, variables: list[Variable], title: str, numbers: Floats, labels: Labels | None) -> None:
    from matplotlib.colors import ListedColormap
    from matplotlib.ticker import MaxNLocator

    colours: dict[str, Any] = {"cmap": "cividis" if title == "action" else "viridis"}
    if labels is not None and 0 < len(labels) <= len(COLOURS):
        colours = {"cmap": ListedColormap(COLOURS[: len(labels)]), "vmin": -0.5, "vmax": len(labels) - 0.5}
    image = axis.imshow(numbers.T, origin="lower", aspect="auto", interpolation="nearest", **colours)
    bar = axis.figure.colorbar(image)
    axis.set_title(title + " (white: infinite)" * bool(np.isinf(numbers).any()))
    if labels is not None:
        places, texts = _ticks(labels)
        bar.set_ticks(places, labels=texts)
    elif title == "action":
        bar.set_ticks(MaxNLocator(integer=True))
    axis.set(xlabel=literal(variables[0].kind), ylabel=literal(variables[1].kind))
    axis.set_xticks(*_ticks(variables[0]))
    axis.set_yticks(*_ticks(variables[1]))
