"""Which action a simulation of MCTS takes in a node."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..runtime.marks import inlined, part
from ..runtime.primitives import signed
from ..runtime.rng import Rng
from ..runtime.types import NONE, Indices
from .graph import Graph


@inlined
def return_range(graph: Graph, node: Any) -> float:
    """The scale of every bonus. While all returns are equal there is none, and any will do."""
    return float(node["high"] - node["low"] if node["high"] > node["low"] else graph.status[0]["widest"] or 1.0)


@part
class Selection(NamedTuple):
    """An untried action if there is one, and then the one with the highest upper confidence bound.

    The bound is UCB1's, or with a prior that of PUCT. Where states repeat, it has a bonus for leading to new ones.
    A bound cannot allow for a reward that has never been seen, so a share of the tries is spread evenly. That share
    is larger at the root, where only the final choice counts.
    """

    exploration: float
    novelty_weight: float
    even_share: float
    even_share_at_root: float
    has_prior: bool

    def choose(self, graph: Graph, index: int, open_choices: Indices, is_root: bool, rng: Rng) -> int:
        """At the root, it is one of the `open_choices`."""
        node = graph.nodes[index]
        first, count = signed(node["first_edge"]), len(open_choices) if is_root else signed(node["count"])
        if node["untaken"] and not self.has_prior:
            begin = signed(rng.below(count))
            for place in range(begin, begin + count):
                choice = place - count if place >= count else place
                choice = signed(open_choices[choice]) if is_root else choice
                if graph.edges[first + choice]["visits"] == 0:
                    return choice
        mover, scale = signed(node["player"]), return_range(graph, node)
        growth = node["visits"] + 1 if self.has_prior else math.log(max(node["visits"], 1.0))
        reach, optimism = (
            self.exploration * scale * math.sqrt(growth),
            self.novelty_weight * scale * graph.states_repeat(),
        )
        # An action that is proved no better than another is left out, unless all are.
        is_proving = len(node["value"]) > 1 and graph.status[0]["is_proving"] and count == node["count"]
        is_open = is_proving and node["lower"][mover] < node["upper"][mover]
        floor = node["lower"][mover] if is_open else -np.inf
        best, highest, rarest, fewest = NONE, -np.inf, NONE, np.inf
        for place in range(count):
            choice = signed(open_choices[place]) if is_root else place
            edge = graph.edges[first + choice]
            visits = edge["visits"]
            if self.has_prior:
                bound = edge["value"][mover] + optimism * edge["novelty"] if visits else node["value"][mover] + optimism
                bound += reach * edge["prior"] / (1 + visits)
            else:
                bound = edge["value"][mover] + optimism * edge["novelty"] + reach / math.sqrt(visits)
            if is_open:
                if edge["ceiling"] <= floor:
                    continue
                bound = min(bound, edge["ceiling"])
            best, highest = choice if bound > highest else best, max(highest, bound)
            rarest, fewest = choice if visits < fewest else rarest, min(fewest, visits)
        share = self.even_share_at_root if is_root else self.even_share
        if is_proving and is_root and (floor > 0 or node["upper"][mover] < 0):
            share = 1.0  # the game is decided, and what is left is to find the quickest win or the slowest loss
        elif len(node["value"]) > 1 and graph.edges[first + rarest]["is_certain"]:
            share = 0.0
        return rarest if fewest * count < share * node["visits"] else best
