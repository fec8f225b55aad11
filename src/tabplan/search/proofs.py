"""Proving wins and losses, by bounds on each player's return that hold against any play (score-bounded MCTS).

Bounds pass only through edges that drew no random number. Nothing is assumed about the size of a reward that has not
been seen, so a win is a lower bound above the others' upper bounds, and need not be the largest win.
"""

from typing import Any

import numpy as np

from ..runtime.marks import inlined
from ..runtime.primitives import signed
from ..runtime.types import Floats
from .graph import Graph

# Bounds are discounted a trace more than values, so that a quicker win and a slower loss have the better ones.
_HASTE = 1 - 2.0**-40
_DIGITS = 8  # that are left of a bound, once that trace is rounded away


@inlined
def edge_bounds(graph: Graph, index: int, player: int, discount: float) -> tuple[float, float]:
    edge, child = graph.edges[index], graph.nodes[graph.first_child(index)]
    if not edge["is_certain"]:
        return -np.inf, np.inf
    reward, weight = edge["reward"][player], discount * _HASTE
    if weight == 0:
        return reward, reward
    return reward + weight * child["lower"][player], reward + weight * child["upper"][player]


@inlined
def prove(graph: Graph, index: int, taken: int, discount: float, is_zero_sum: bool) -> bool:
    """Tighten a node's bounds after one of its edges was taken. Say whether there was anything to go by."""
    node = graph.nodes[index]
    mover, first, lower, upper = signed(node["player"]), signed(node["first_edge"]), node["lower"], node["upper"]
    least, most = edge_bounds(graph, taken, mover, discount)
    is_news = least > lower[mover] or most < graph.edges[taken]["ceiling"]
    if not (graph.status[0]["is_proving"] and (is_news or (not is_zero_sum and most < np.inf))):
        return False
    upper[mover] = -np.inf
    for edge in range(first, first + node["count"]):
        least, graph.edges[edge]["ceiling"] = edge_bounds(graph, edge, mover, discount)
        lower[mover], upper[mover] = max(lower[mover], least), max(upper[mover], graph.edges[edge]["ceiling"])
    for player in range(len(lower)):
        if player != mover and is_zero_sum:
            lower[player], upper[player] = -upper[mover], -lower[mover]
        elif player != mover:  # the mover may take any action that is not proved worse than another
            lower[player], upper[player] = np.inf, -np.inf
            for edge in range(first, first + node["count"]):
                if graph.edges[edge]["ceiling"] >= lower[mover]:
                    least, most = edge_bounds(graph, edge, player, discount)
                    lower[player], upper[player] = min(lower[player], least), max(upper[player], most)
    return True


def rounded(bounds: Floats) -> Floats:
    """Without the trace of haste."""
    largest = np.abs(bounds[np.isfinite(bounds)]).max(initial=0)
    return np.round(bounds, _DIGITS - max(int(np.log10(largest)), 0) if largest else _DIGITS)


def verdicts(lower: Floats, upper: Floats, mover: int) -> tuple[list[str | None], str | None]:
    """What is proved of each action, and of the state, from bounds by action and player.

    A win earns more than any other player does from here on, a loss less than one, and a draw as much as the best.
    """
    lower, upper = rounded(np.stack([lower, upper]))
    least, most = lower[:, mover], upper[:, mover]
    rivals_least, rivals_most = (np.delete(bounds, mover, 1).max(1) for bounds in (lower, upper))
    wins, losses, no_wins = least > rivals_most, most < rivals_least, most <= rivals_least
    draws = no_wins & (least >= rivals_most)
    each: Any = np.select([wins, losses, draws], np.array(["win", "loss", "draw"], object), np.array(None)).tolist()
    if wins.any() or losses.all():
        return each, "win" if wins.any() else "loss"
    return each, "draw" if draws.any() and no_wins.all() else None
