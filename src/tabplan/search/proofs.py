"""Proving wins and losses, by bounds on each player's return that hold against any play (score-bounded MCTS).

Bounds pass only through edges that drew no random number. Nothing is assumed about the size of a reward that has not
been seen, so a win is a lower bound above the others' upper bounds, and need not be the largest win.
"""

import numpy as np

from ..runtime.marks import inlined
from ..runtime.primitives import signed
from .graph import Graph

# Bounds are discounted a trace more than values, so that a quicker win and a slower loss have the better ones.
_HASTE = 1 - 2.0**-40
_TRACE = 1e-8  # more than that changes a bound by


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
    # Each bound is written only once it is whole, since an edge may lead back to this node and read it.
    floor, ceiling = lower[mover], -np.inf
    for edge in range(first, first + node["count"]):
        least, graph.edges[edge]["ceiling"] = edge_bounds(graph, edge, mover, discount)
        floor, ceiling = max(floor, least), max(ceiling, graph.edges[edge]["ceiling"])
    lower[mover], upper[mover] = floor, ceiling
    for player in range(len(lower)):
        if player != mover and is_zero_sum:
            lower[player], upper[player] = -ceiling, -floor
        elif player != mover:  # the mover may take any action that is not proved worse than another
            worst, best = np.inf, -np.inf
            for edge in range(first, first + node["count"]):
                if graph.edges[edge]["ceiling"] >= floor:
                    least, most = edge_bounds(graph, edge, player, discount)
                    worst, best = min(worst, least), max(best, most)
            lower[player], upper[player] = worst, best
    return True


def verdicts(bounds: list[list[list[float]]], mover: int) -> tuple[list[str | None], str | None]:
    """What is proved of each action, and of the state, from a lower and an upper bound by action and player.

    A win earns more than any other player does from here on, a loss less than one, and a draw as much as the best.
    """
    sizes = [abs(bound) for action in bounds for pair in action for bound in pair if abs(bound) < np.inf]
    slack, each, can_win = _TRACE * max([1.0, *sizes]), list[str | None](), False
    for action in bounds:
        (least, most), rivals = action[mover], action[:mover] + action[mover + 1 :]
        behind, ahead = least - max(upper for _, upper in rivals), most - max(lower for lower, _ in rivals)
        is_draw = -slack <= behind and ahead <= slack
        each.append("win" if behind > slack else "loss" if ahead < -slack else "draw" if is_draw else None)
        can_win |= ahead > slack
    if "win" in each or set(each) == {"loss"}:
        return each, "win" if "win" in each else "loss"
    return each, "draw" if "draw" in each and not can_win else None
