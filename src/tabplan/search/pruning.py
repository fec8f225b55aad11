"""Keeping a controller's graph within bounds: what lies nearest to the root moves to a new one."""

import numpy as np

from ..runtime.kernels import kernel_with
from ..runtime.primitives import signed
from ..runtime.types import Indices
from ..simulators.contract import Binding
from .graph import END, Graph


@kernel_with(work=lambda old, new, moved, root, most, is_tree: 50.0 * most)
def _move(old: Graph, new: Graph, moved: Indices, root: int, most: int, is_tree: bool) -> None:
    """Breadth first. A node whose children do not all fit becomes a leaf, with its value as its estimate."""
    status, index = new.status[0], 1
    new.nodes[1], moved[root], status["nodes"] = old.nodes[root], 1, 2
    new.nodes[1]["parents"] = 0
    if is_tree:
        new.nodes[1]["context"] = 0
    while index < status["nodes"]:
        node, index = new.nodes[index], index + 1
        first, count, outcomes = signed(node["first_edge"]), signed(node["count"]), 0
        for edge in range(first, first + count if first else 0):
            outcomes += old.edges[edge]["outcomes"]
        has_room = max(status["edges"] + count, status["outcomes"] + outcomes) <= len(new.edges) // 2
        if not (outcomes and status["nodes"] + outcomes <= most and has_room):
            new.clear_node(index - 1)
            node["estimate_length"] = node["length"]
            for player in range(len(node["value"])):
                node["estimate"][player] = node["value"][player]
            continue
        node["first_edge"] = status["edges"]
        for edge in range(first, first + count):
            added, outcome = signed(status["edges"]), signed(old.edges[edge]["first_outcome"])
            new.edges[added], status["edges"] = old.edges[edge], added + 1
            copy = new.edges[added]
            copy["first_outcome"], copy["outcomes"], copy["redrawn"], copy["redraws_left"] = 0, 0, 0, 0
            while outcome:
                child = signed(old.outcomes[outcome]["key"])
                if child != END and moved[child] == 0:
                    new.nodes[status["nodes"]], moved[child] = old.nodes[child], status["nodes"]
                    new.nodes[moved[child]]["parents"] = 0
                    if is_tree:
                        new.nodes[moved[child]]["context"] = added
                    status["nodes"] += 1
                new.add_outcome(added, moved[child], old.outcomes[outcome]["draws"], old.outcomes[outcome]["count"])
                outcome = signed(old.outcomes[outcome]["next"])


@kernel_with(work=lambda graph: 10.0 * graph.status[0]["nodes"])
def _enter_all(graph: Graph) -> None:
    for index in range(1, graph.status[0]["nodes"]):
        graph.enter_node(index)


def prune(old: Graph, new: Graph, root: int, most: int, is_tree: bool, binding: Binding) -> None:
    """Fill the empty graph `new` with at most so many nodes, of which `root` is the first."""
    _move(old, new, np.zeros(old.status[0]["nodes"], np.int64), root, most, is_tree)
    for name in "repeats", "widest", "credit", "is_proving":
        new.status[name] = old.status[name]
    states = new.nodes["key"][1 : new.status[0]["nodes"]]
    distinct, places = np.unique(states, return_inverse=True)
    states[:] = binding.retain(distinct)[places]
    _enter_all(new)


def compile_pruning(graph: Graph) -> None:
    arguments = graph, graph, np.zeros(1, np.int64), 0, 0, False
    _move.specialised(*arguments).compile(*arguments)
    _enter_all.specialised(graph).compile(graph)
