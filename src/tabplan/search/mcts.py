"""Monte Carlo tree search, by UCT: select, expand, evaluate, back up."""

import itertools
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..runtime.errors import check_number
from ..runtime.kernels import kernel_with
from ..runtime.marks import inlined
from ..runtime.primitives import signed
from ..simulators.contract import Binding
from .guidance import Search, roll_out
from .planner import Branch, Planner, RootStatistics, Searcher, simulation_work
from .tree import EDGE, NODE, VISIT, Tree

_ENDED = -2  # the state of a node at which the episode has ended
_DEEPEST = 10_000
_GOLDEN = (math.sqrt(5) - 1) / 2


@dataclass(frozen=True, kw_only=True, repr=False)
class MCTS(Planner):
    """Grow a tree towards the most promising lines of play.

    exploration: UCT's constant, in units of the range of the returns seen at a node. It is 1, or 0.5 in games.
    policy: The base policy of the rollouts that value new leaves, as for `Rollout`.
    leaf: Values to use instead of rollouts, as for `HeuristicSearch`. They also count at the horizon.
    widening: Where outcomes seldom repeat, an action tried n times keeps at most this times sqrt(n) of them.
    max_nodes: A full tree stops growing, and its values go on improving.
    """

    exploration: float | None = None
    policy: Any = None
    leaf: Any = None
    widening: float = 4.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.exploration is not None:
            check_number("exploration", self.exploration, 0)
        check_number("widening", self.widening, 0, above=True)

    def guides(self) -> tuple[Any, Any]:
        return self.policy, self.leaf

    def searcher(self, discount: float) -> Searcher:
        return _TreeSearcher(self, discount)


@inlined
def _descend(search: Search, tree: Tree, root: int, horizon: int) -> tuple[int, int, int]:
    """Follow the tree to a new leaf. Return its depth, its state, and its number of actions."""
    simulator, rng = search.simulator, search.rng
    node, state, count, depth = root, signed(tree.nodes[root]["state"]), signed(tree.nodes[root]["count"]), 0
    while count and depth < min(horizon, len(tree.path)) and tree.expand(node) and (search.clock.tick() or depth == 0):
        choice = tree.select(node, rng)
        index = tree.nodes[node]["first_edge"] + choice
        edge, visit, known = tree.edges[index], tree.path[depth], tree.used[0]
        visit["node"], visit["edge"], depth = node, index, depth + 1
        if tree.is_wide_enough(index):
            node = tree.old_outcome(index, rng)
            child = tree.nodes[node]
            state, visit["reward"], count = child["state"], child["reward"], signed(child["count"])
            continue
        # Steps of the golden ratio from a random point: each draw is fair, and together they are evenly spread.
        if edge["visits"] == 0:
            edge["offset"] = rng.random()
        uniform = edge["offset"] + edge["visits"] * _GOLDEN
        choice = choice if depth > 1 else search.open_choices[choice]
        state, visit["reward"], count = simulator.step(state, choice, uniform - math.floor(uniform))
        kept = simulator.keep(state, known < len(tree.nodes)) if count else _ENDED
        node = tree.arrive(index, kept, visit["reward"], count)
        if node == 0 or node == known:
            break
        if count != tree.nodes[node]["count"]:
            raise ValueError("one state was given two different numbers of actions")
    return depth, state, count


class _Work(NamedTuple):
    tree: Tree
    root: int  # its node
    horizon: int


@kernel_with(simulation_work)
def _simulate(search: Search, work: _Work, first: int, until: int) -> int:
    tree, root, horizon = work
    if first == 0:
        search.simulator.reseed(search.rng)
    for done in range(first, until):
        depth, state, count = _descend(search, tree, root, horizon)
        if count and search.guidance.has_values():
            value, is_cut = search.guidance.value(state), depth == horizon
        else:
            value, is_cut = roll_out(search, state, count, horizon - depth)
        if search.clock.is_up() and tree.nodes[root]["visits"]:  # one cut short counts only if there is nothing else
            return done
        tree.back_up(depth, value, search.discount)
        tree.was_cut[0] |= is_cut
    return until


class _TreeSearcher(Searcher):
    kernel = _simulate

    def __init__(self, planner: MCTS, discount: float) -> None:
        self._horizon, self._plies = planner.steps(discount), 2 if discount < 0 else 1
        exploration = (0.5 if discount < 0 else 1.0) if planner.exploration is None else planner.exploration
        size = int(planner.max_nodes) + 1
        path = np.zeros(min(self._horizon, _DEEPEST), VISIT)
        # Memory is only used once it is written to.
        nodes, edges = np.zeros(size, NODE), np.zeros(4 * size, EDGE)
        used, was_cut = np.ones(2, np.int64), np.zeros(1, bool)
        self._tree = Tree(nodes, edges, used, was_cut, path, float(exploration), float(planner.widening))
        self._root = self._added = self._used_before = 0
        self._horizon_matters = planner.horizon is not None or abs(discount) ** self._horizon > 0.011

    def carry_over(self, root: int) -> bool:
        """Old nodes are not cleared away, so the tree starts afresh once they take up too much of its room.

        It also does where the horizon cut its returns: from the next state on, those count one reward too few.
        """
        tree = self._tree
        level = [self._root] if self._root and not (self._horizon_matters and tree.was_cut[0]) else []
        self._root = 0
        if tree.used[0] + self._added <= min(len(tree.nodes), 20 * self._added) and 2 * tree.used[1] < len(tree.edges):
            for _ in range(self._plies):
                level = [child for node in level for edge in self._edges(node) for child in self._children(edge)]
                found = [node for node in level if tree.nodes[node]["state"] == root]
                self._root = self._root or max(found, key=lambda node: tree.nodes[node]["visits"], default=0)
        return self._root != 0

    def begin(self, root: int, count: int, simulations: int) -> _Work:
        if count + 1 >= len(self._tree.edges):
            self._tree = self._tree._replace(edges=np.zeros(count + 2, EDGE))
            self._root = 0
        tree = self._tree
        if self._root == 0 or tree.nodes[self._root]["count"] != count:  # a mask has closed some of its actions
            tree.used[:], tree.was_cut[0] = 1, False
            self._root = tree.add_node(root, count)
        self._used_before = int(tree.used[0])
        return _Work(tree, int(self._root), self._horizon)

    def statistics(self, work: _Work, done: int) -> RootStatistics:
        tree = work.tree
        self._added = max(int(tree.used[0]) - self._used_before, 1_000)
        edges = tree.edges[self._edges(self._root)]
        values, visits = np.where(edges["visits"] > 0, edges["value"], np.nan), edges["visits"].astype(np.int64)
        # A value is marked down by its uncertainty, so that a few high returns cannot win by chance.
        root_node = tree.nodes[self._root]
        secure = values - (root_node["high"] - root_node["low"]) / np.sqrt(np.maximum(visits, 1)) / 2
        return RootStatistics(int(np.nanargmax(secure)), values, visits, done)

    def _edges(self, node: int) -> range:
        first, count = int(self._tree.nodes["first_edge"][node]), int(self._tree.nodes["count"][node])
        return range(first, first + count) if first else range(0)

    def _children(self, edge: int, most: int = 500) -> list[int]:
        """The outcomes that came first are the likeliest, and are listed first."""
        left, right = self._tree.nodes["left"], self._tree.nodes["right"]
        children = [int(self._tree.edges["child"][edge])]
        for child in itertools.islice(children, most // 2):
            children += filter(None, (int(left[child]), int(right[child])))
        return list(filter(None, children))

    def below(self, choice: int, binding: Binding) -> list[Branch]:
        return self._outcomes(self._edges(self._root)[choice], binding, self._tree.nodes[self._root]["visits"] / 25, 3)

    def _outcomes(self, edge: int, binding: Binding, least: float, levels: int) -> list[Branch]:
        nodes, edges, shown = self._tree.nodes, self._tree.edges, []
        children = self._children(edge)
        counts = np.maximum(nodes["arrivals"][children], nodes["visits"][children]).tolist()
        for visits, child in sorted(zip(counts, children), reverse=True)[:3]:
            state, branches = int(nodes["state"][child]), []
            for choice, onward in enumerate(self._edges(child)):
                tries, value = int(edges["visits"][onward]), float(edges["value"][onward])
                if levels > 1 and tries >= max(least, 1):
                    outcomes = self._outcomes(onward, binding, least, levels - 1)
                    branches.append(Branch(binding.actions(state)[choice], tries, value, outcomes))
            shown.append(Branch("end" if state == _ENDED else binding.label(state), visits, math.nan, branches))
        return shown
