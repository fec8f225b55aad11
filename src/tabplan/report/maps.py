"""Pictures of policies and values: on the problem's map if it has one, and otherwise state by state."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ..mdp.costs import oriented
from ..mdp.grid import Grid
from ..mdp.policy import Policy
from ..mdp.problem import MDP, Problem
from ..mdp.variables import VariableLabels
from ..runtime.errors import InputError
from ..runtime.types import NONE, Floats, Indices
from .style import COLOURS, in_own_terms, literal, mark_infinite, new_figure
from .variables import variables_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_ARROWS = 3_000
_MOST_BARS = 40


def by_cell(grid: Grid, by_state: Floats) -> Floats:
    """(rows, columns): the largest finite entry among each cell's states, or NaN."""
    cells = np.full(grid.walls.size, np.nan)
    known = np.isfinite(by_state)
    np.fmax.at(cells, grid.cells[known], by_state[known])
    return cells.reshape(grid.walls.shape)


def map_figure(grid: Grid, panels: int = 1) -> tuple["Figure", Any]:
    rows, columns = grid.walls.shape
    width = 5.6 if panels == 1 else 4.4
    return new_figure(panels * width + 1.0, float(np.clip(width * rows / columns, 1.6, 6.0)) + 0.6, 1, panels)


def draw_map(axis: Any, problem: Problem, by_state: Floats, **colours: Any) -> Any:
    """Colour the cells, and mark walls, hazards, starts and goals. Return the image."""
    from matplotlib import colormaps
    from matplotlib.colors import ListedColormap

    if (grid := problem.grid) is None:
        raise InputError(f"{problem.name} has no map to draw on.")
    shades = ListedColormap(colormaps["YlGnBu_r"](np.linspace(0.25, 0.92, 256)))  # light enough for arrows, not white
    origin = "lower" if grid.axes else "upper"
    shown = oriented(problem, by_cell(grid, oriented(problem, by_state)))
    image = axis.imshow(shown, origin=origin, interpolation="nearest", **{"cmap": shades} | colours)
    hazards = np.zeros_like(grid.walls) if grid.hazards is None else grid.hazards
    kinds = np.select([grid.walls, hazards, grid.goals], [0.0, 1.0, 2.0], np.nan)
    palette = ListedColormap(["#444444", "#B2182B", "#F5B700"])
    axis.imshow(kinds, cmap=palette, vmin=0, vmax=2, origin=origin, interpolation="nearest")
    axis.spines[:].set_visible(True)
    if grid.axes:
        axis.set(ylabel=grid.axes[0], xlabel=grid.axes[1])
        axis.locator_params(integer=True)
        return image
    axis.set(xticks=[], yticks=[])
    starts = np.unique(grid.cells[problem.start > 0]) if isinstance(problem, MDP) else np.zeros(0, int)
    for letter, cells in ("S", starts), ("G", np.flatnonzero(grid.goals)):
        box = {"boxstyle": "circle,pad=0.1", "facecolor": "white", "linewidth": 0.4}
        for row, column in zip(*np.divmod(cells[: 1 if len(cells) > 4 else None], grid.walls.shape[1])):
            nudge = 0.3 if letter == "S" and grid.moves else 0.0  # clear of the arrow
            axis.text(column - nudge, row - nudge, letter, ha="center", va="center", size=9, weight="bold", bbox=box)
    return image


def draw_arrows(axis: Any, policy: Policy, grid: Grid, shown: Indices) -> None:
    hidden = grid.walls | grid.goals | (False if grid.hazards is None else grid.hazards)
    states = np.flatnonzero(shown & policy.has_entry & ~hidden.flat[grid.cells])
    moves = np.array([grid.moves[action] for action in policy.space.actions], float)
    down, right = (0.55 * moves / np.hypot(*moves.T)[:, None])[policy.action_indices[states]].T
    rows, columns = np.divmod(grid.cells[states], grid.walls.shape[1])
    size = {"units": "xy", "scale_units": "xy", "scale": 1, "width": 0.07, "linewidth": 0.4}
    head = {"headwidth": 4, "headlength": 4, "headaxislength": 3.6}
    axis.quiver(columns, rows, right, down, pivot="mid", angles="xy", edgecolor="white", **size, **head)


def likeliest_route(mdp: MDP, policy: Policy) -> list[int]:
    """The states that the policy passes through if each step goes as it most likely will."""
    table, route = mdp.table, dict.fromkeys([state := int(mdp.start.argmax())])
    while policy.pairs[state] != NONE:
        begin, end = table.first_outcome[policy.pairs[state] : policy.pairs[state] + 2]
        outcome = begin + table.probability[begin:end].argmax()
        if (state := int(mdp.dynamics.landing[outcome])) in route:
            break
        route[state] = None
        if table.successor[outcome] == len(mdp.states):
            break
    return list(route)


def policy_figure(
    problem: Problem, values: Floats, policy: Policy | None, shown: Indices | None = None, title: str = "value"
) -> "Figure":
    """`shown` marks the states that have anything to show, and `title` says what the values are."""
    shown = problem.space.action_counts > 0 if shown is None else shown
    values, grid = np.where(shown, values, np.nan), problem.grid
    title = in_own_terms(title, problem.minimize)
    if isinstance(problem, MDP) and isinstance(problem.states, VariableLabels):
        return variables_figure(problem, problem.states, values, title, policy)
    if grid is None:
        is_named = 0 < np.count_nonzero(~np.isnan(values)) <= _MOST_BARS and not isinstance(problem.states[0], int)
        return (_bars if is_named else _by_state)(problem, values, title, policy)
    by_number = policy is not None and grid.axes is not None
    figure, axes = map_figure(grid, 2 if by_number else 1)
    shared = len(grid.cells) > np.count_nonzero(grid.state_at != NONE)
    label = f"best {title} in the cell" if shared else title
    label += " (white: infinite)" if np.isinf(values).any() else ""
    figure.colorbar(draw_map(axes[0], problem, values), label=label, shrink=0.8)
    figure.suptitle(literal(problem.name))
    if policy is None:
        return figure
    if by_number:
        actions = np.where(shown, np.array(list(problem.actions), float)[policy.action_indices], np.nan)
        figure.colorbar(draw_map(axes[1], problem, actions, cmap="RdBu_r"), label="action", shrink=0.8)
    elif grid.moves and len(values) <= _MOST_ARROWS:
        draw_arrows(axes[0], policy, grid, shown)
    elif isinstance(problem, MDP):
        rows, columns = np.divmod(grid.cells[likeliest_route(problem, policy)], grid.walls.shape[1])
        axes[0].plot(columns, rows, color=COLOURS[1], marker="." if len(rows) < 100 else "", label="likeliest route")
        figure.legend(loc="outside lower center", frameon=False)
    return figure


def updates_figure(problem: Problem, counts: dict[str, Floats]) -> "Figure":
    """Where planning updates fell: for each name, a count for each state."""
    from matplotlib.colors import LogNorm

    scale = LogNorm(1, max(10, *(by_state.max() for by_state in counts.values())))
    if problem.grid is None:
        figure, (axis,) = new_figure()
        for name, by_state in counts.items():
            axis.plot(np.sort(by_state)[::-1], label=literal(name))
        axis.set(xlabel="states, most updated first", ylabel="updates", yscale="symlog")
        axis.legend(frameon=False)
        return figure
    figure, axes = map_figure(problem.grid, len(counts))
    for axis, (name, by_state) in zip(axes, counts.items()):
        totals = np.bincount(problem.grid.cells, by_state)[problem.grid.cells]
        scale.vmax = max(scale.vmax or 0, totals.max())
        image = draw_map(axis, problem, np.where(totals > 0, totals, np.nan), cmap="magma_r", norm=scale)
        axis.set_title(literal(name))
    figure.colorbar(image, ax=axes, label="updates (white: none)", shrink=0.8)
    return figure


def _bars(problem: Problem, values: Floats, title: str, policy: Policy | None) -> "Figure":
    """A bar for each state, with its action written beside it."""
    states = problem.states.in_shown_order(np.flatnonzero(~np.isnan(values)))
    figure, (axis,) = new_figure(6.4, 1.2 + 0.26 * len(states))
    actions = np.zeros(len(states), int) if policy is None else policy.action_indices[states]
    places, colours = np.arange(len(states)), np.unique(actions, return_inverse=True)[1] % len(COLOURS)
    axis.barh(places, np.nan_to_num(values[states], posinf=0, neginf=0), color=np.take(COLOURS, colours))
    for place in np.flatnonzero(np.isinf(values[states])):
        x, text, side = (0.99, "+\u221e", "right") if values[states[place]] > 0 else (0.01, "\u2212\u221e", "left")
        axis.text(x, place, text, ha=side, va="center", transform=axis.get_yaxis_transform())
    axis.set_yticks(places, [literal(state, 24) for state in problem.states.take(states)])
    axis.set(xlabel=title, ylabel="state", title=literal(problem.name), ylim=(len(states) - 0.4, -0.6))
    if policy is not None:
        names = ["" if action == NONE else literal(problem.actions[action], 24) for action in actions]
        right = axis.secondary_yaxis("right")
        right.set_yticks(places, names)
        right.set_ylabel("action")
    return figure


def _by_state(problem: Problem, values: Floats, title: str, policy: Policy | None) -> "Figure":
    figure, (axis,) = new_figure()
    order = problem.states.in_shown_order(np.arange(len(values)))
    values = values[order]
    states = np.flatnonzero(~np.isnan(values))  # as places in that order
    states = states[:: len(states) // 20_000 + 1]
    size = float(np.clip(2_000 / max(len(states), 1), 2, 50))
    actions = np.zeros(len(states), int) if policy is None else policy.action_indices[order[states]]
    used = np.unique(actions)
    names = {action: "(ends)" if action == NONE else problem.actions[action] for action in used.tolist()}
    key = mark_infinite(axis, states, values[states], color="#999999", markersize=size**0.5)
    if policy is None or len(used) > len(COLOURS):
        dots = axis.scatter(states, values[states], size, actions)
        if policy is not None:
            ticks = used[:: len(used) // 8 + 1].tolist()
            figure.colorbar(dots, label="action").set_ticks(ticks, labels=[literal(names[tick], 16) for tick in ticks])
    else:
        for colour, action in zip(COLOURS, names):
            chosen = states[actions == action]
            axis.scatter(chosen, values[chosen], size, colour, label=literal(names[action], 24))
            mark_infinite(axis, chosen, values[chosen], color=colour, markersize=size**0.5)
        if len(used):
            axis.legend(title="action", frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    ticks = states[:: len(states) // 16 + 1]
    labels = [literal(problem.states[order[tick]], 16) for tick in ticks]
    tilt = {"rotation": 45, "ha": "right"} if sum(map(len, labels)) > 50 else {}
    axis.set_xticks(ticks, labels, **tilt)
    if not np.isfinite(values[states]).any():
        axis.set_yticks([])
    ylabel = title + (f" ({key})" if key else "")
    axis.set(xlabel="state", ylabel=ylabel, title=literal(problem.name))
    return figure
