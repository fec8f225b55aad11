"""The search tree of MCTS, in flat arrays.

A node is a state that was reached. Each of its actions is an edge, with a child for each outcome that happened.
An edge may have thousands of children, so they form a binary tree of their own, which branches on the bits of a
state's hash. Finding one and drawing one then both take logarithmic time.
"""

import math
from typing import NamedTuple

import numpy as np

from ..runtime.marks import inlined, part
from ..runtime.primitives import signed
from ..runtime.rng import Rng
from ..runtime.types import INDEX, NONE, Flags, Indices, Records

NODE = np.dtype(
    [("state", np.int64), ("visits", np.int64)]
    + [(name, float) for name in ("reward", "low", "high")]  # the mean on the way in; the range of returns from here
    + [(name, INDEX) for name in ("count", "first_edge", "arrivals")]
    + [(name, INDEX) for name in ("left", "right", "subtotal")]  # siblings below it, and the arrivals here and there
)
EDGE = np.dtype(
    [
        ("value", float),
        ("visits", float),
        ("child", INDEX),
        ("children", INDEX),
        ("draws", INDEX),
        ("offset", np.float32),
    ]
)
VISIT = np.dtype([("node", np.int64), ("edge", np.int64), ("reward", float)])


@inlined
def _turns_left(state: int, level: int) -> bool:
    return state * 0x2545F4914F6CDD1D >> 63 - level & 1 == 1


@part
class Tree(NamedTuple):
    """Node 0 and edge 0 stand for none. A node gets its edges when a simulation first passes through it."""

    nodes: Records
    edges: Records
    used: Indices  # (2,) nodes and edges
    was_cut: Flags  # (1,) whether the horizon has cut any of the returns that the tree holds
    path: Records  # of the simulation under way
    exploration: float
    widening: float

    def add_node(self, state: int, count: int) -> int:
        index = signed(self.used[0])
        self.used[0] += 1
        node = self.nodes[index]
        node["state"], node["count"], node["low"], node["high"] = state, count, np.inf, -np.inf
        node["visits"], node["reward"], node["first_edge"], node["arrivals"] = 0, 0.0, 0, 0
        node["left"], node["right"], node["subtotal"] = 0, 0, 0
        return index

    def expand(self, index: int) -> bool:
        """Give a node its edges, if it has none and there is room. Say whether it has them."""
        node = self.nodes[index]
        if node["first_edge"] == 0 and self.used[1] + node["count"] <= len(self.edges):
            node["first_edge"] = self.used[1]
            for _ in range(node["count"]):
                edge = self.edges[self.used[1]]
                edge["value"], edge["visits"], edge["child"], edge["children"], edge["draws"] = 0.0, 0.0, 0, 0, 0
                self.used[1] += 1
        return bool(node["first_edge"] != 0)

    def select(self, index: int, rng: Rng) -> int:
        """An untried action at random, and after those the one with the highest upper confidence bound."""
        node = self.nodes[index]
        first, count = signed(node["first_edge"]), signed(node["count"])
        if node["visits"] < count:
            choice = signed(rng.below(count))
            while self.edges[first + choice]["visits"]:
                choice = (choice + 1) % count
            return choice
        # While all returns are equal there is no scale, and any will do to take the actions in turn.
        scale = node["high"] - node["low"] or abs(node["high"]) or 1.0
        reach = self.exploration * scale * math.sqrt(math.log(node["visits"]))
        choice, best = 0, -np.inf
        for offset in range(count):
            edge = self.edges[first + offset]
            bound = edge["value"] + reach / math.sqrt(edge["visits"])
            choice, best = offset if bound > best else choice, max(best, bound)
        return choice

    def is_wide_enough(self, index: int) -> bool:
        edge = self.edges[index]
        return bool(
            2 * edge["children"] > edge["draws"]
            and edge["children"] ** 2 > self.widening * self.widening * edge["visits"]
        )

    def old_outcome(self, index: int, rng: Rng) -> int:
        """One of the outcomes that were drawn before, each as often as it was drawn."""
        child, skips = signed(self.edges[index]["child"]), signed(rng.below(self.edges[index]["draws"]))
        while skips >= self.nodes[child]["arrivals"]:
            node = self.nodes[child]
            skips, on_the_left = skips - node["arrivals"], signed(self.nodes[node["left"]]["subtotal"])
            child = signed(node["left"] if skips < on_the_left else node["right"])
            skips -= 0 if skips < on_the_left else on_the_left
        return child

    def find(self, index: int, state: int) -> int:
        """The child of an edge for that state, or 0."""
        child, level = signed(self.edges[index]["child"]), 0
        while child and self.nodes[child]["state"] != state:
            node = self.nodes[child]
            child, level = signed(node["left"] if _turns_left(state, level) else node["right"]), level + 1
        return child

    def arrive(self, index: int, state: int, reward: float, count: int) -> int:
        """The child for an outcome that was just drawn, added if it is new; 0 if there is no room for it."""
        edge, child = self.edges[index], self.find(index, state)
        if edge["draws"] == 2**31 or (child == 0 and (state == NONE or self.used[0] == len(self.nodes))):
            return child
        if child == 0:
            child = self.add_node(state, count)
            edge["child"], edge["children"] = signed(edge["child"]) or child, edge["children"] + 1
        above, level = signed(edge["child"]), 0
        while above != child:
            node = self.nodes[above]
            node["subtotal"] += 1
            if _turns_left(state, level):
                above = node["left"] = signed(node["left"]) or child
            else:
                above = node["right"] = signed(node["right"]) or child
            level += 1
        node = self.nodes[child]
        edge["draws"] += 1
        node["arrivals"] += 1
        node["subtotal"] += 1
        node["reward"] += (reward - node["reward"]) / node["arrivals"]
        return child

    def back_up(self, depth: int, value: float, discount: float) -> None:
        for level in range(depth - 1, -1, -1):
            visit = self.path[level]
            node, edge = self.nodes[visit["node"]], self.edges[visit["edge"]]
            value = visit["reward"] + discount * value
            node["visits"] += 1
            node["low"], node["high"] = min(node["low"], value), max(node["high"], value)
            edge["visits"] += 1
            edge["value"] += (value - edge["value"]) / edge["visits"]
