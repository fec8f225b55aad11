"""Monte Carlo tree search: its settings, and what it keeps from one decision to the next."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..runtime.errors import InputError, check_count, check_number, one_of
from ..runtime.interpreter import for_our_code
from ..runtime.settings import optional
from ..runtime.types import NONE
from ..simulators.contract import Binding
from .backups import Backups
from .graph import END, Graph
from .planner import Advice, Branch, Planner, Root, RootStatistics, Searcher
from .pruning import compile_pruning, prune
from .root import RootEdges, branches_below, decided
from .selection import Selection
from .simulation import BY_PATH, BY_STATE, BY_STEPS_LEFT, FIRST_CREDIT, Work, context_of, simulate

_DEEPEST = 10_000
_EDGES_PER_NODE = 4
_EXPLORATION = {"graph": (0.4, 0.7), "uct": (1.0, 0.5)}  # for one player, and in games
_MOST_NODES_A_SECOND = 2e6
_LEAF_UNCERTAINTY, _LEAF_UNCERTAINTY_IN_GAMES = 50.0, 800.0
_ALWAYS_KEPT = 2**16  # nodes that a controller may hold, however little each decision adds


@dataclass(frozen=True, kw_only=True, repr=False)
class MCTS(Planner):
    """Simulate the most promising lines of play, and plan on the model that their steps make.

    method: "graph" has one node for each state, backs up by Bellman's equation, and proves wins and losses in games.
        "uct" is the book's: a tree, whose values are mean returns.
    exploration: The constant of the upper confidence bound, in units of the range of the returns seen at a node.
    policy: The base policy of the rollouts that value new leaves, as for `Rollout`.
    leaf: Values to use instead of rollouts, as for `HeuristicSearch`. They also count at the horizon.
    prior: A function of the state that gives a weight to each action, to try the likelier ones more (PUCT).
    widening: Where outcomes seldom repeat, an action tried n times keeps at most this times sqrt(n) of them.
    threads: How many searches run side by side, and are pooled at the root. A step in plain Python gets one.
    max_nodes: A full graph stops growing, and its values go on improving.
    """

    exploration: float | None = None
    policy: Any = None
    leaf: Any = None
    widening: float = 4.0
    method: str = optional("graph")
    prior: Any = optional(None)  # noqa: RUF009
    threads: int = optional(1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.exploration is not None:
            check_number("exploration", self.exploration, 0)
        check_number("widening", self.widening, 0, above=True)
        check_count("threads", self.threads, 1, 256)
        object.__setattr__(self, "method", one_of("MCTS method", self.method, ("graph", "uct")))
        if not (self.prior is None or callable(self.prior)):
            raise InputError(f"prior must be a function of the state, not a {type(self.prior).__name__}.")

    def advice(self) -> Advice:
        policy = "decisive" if self.policy is None and self.method == "graph" else self.policy
        return Advice(policy, self.leaf, self.prior)

    def thread_count(self) -> int:
        return int(self.threads)

    def searcher(self, binding: Binding) -> Searcher:
        return _GraphSearcher(self, binding)


class _GraphSearcher(Searcher):
    kernel = simulate

    def __init__(self, planner: MCTS, binding: Binding) -> None:
        self._planner, self._binding, self._horizon = planner, binding, planner.steps(binding.discount)
        self._is_bellman, self._is_game = planner.method == "graph", binding.players.number() > 1
        self._is_cut_short = (
            self._horizon < planner.replace(horizon=None).steps(binding.discount) if planner.horizon else False
        )
        self._sharing = BY_PATH if not self._is_bellman else BY_STEPS_LEFT if self._is_cut_short else BY_STATE
        self._max_nodes = max(int(planner.max_nodes) // planner.thread_count(), 2)
        self._graph: Graph | None = None  # only between searches, so that one which fails leaves nothing half done
        self._root = self._most_added = self._used_before = 0

    def _empty(self, buckets: int, actions: int) -> Graph:
        edges, depth = max(_EDGES_PER_NODE * self._max_nodes, actions + 1), min(self._horizon, _DEEPEST)
        return Graph.empty(self._binding.players.number(), self._max_nodes, edges, buckets, depth)

    def carry_over(self, state: int, player: int) -> int:
        """A tree's returns all end at its old horizon, so a short one cannot be kept."""
        graph, is_tree = self._graph, self._sharing == BY_PATH
        if graph is None or (is_tree and self._is_cut_short):
            return NONE
        status, count = graph.status[0], len(self._binding.actions(state))
        nodes = graph.nodes[: status["nodes"]]
        found = np.flatnonzero(nodes["key"] == state)
        found = found[(found != END) & ((nodes["player"][found] == player) | (player == NONE))]
        if self._sharing == BY_STEPS_LEFT:
            found = found[nodes["context"][found] // self._binding.players.number() == self._horizon]
        self._root = int(found[nodes["visits"][found].argmax()]) if len(found) else END
        limit = min(self._max_nodes, max(16 * self._most_added, _ALWAYS_KEPT))
        is_full = 2 * (max(status["edges"], status["outcomes"]) + count) > len(graph.edges)
        if not (is_full or status["nodes"] + self._most_added > limit):
            return state if self._root or not is_tree else NONE
        if not self._root:
            return NONE
        self._graph, most = self._empty(len(graph.node_buckets), count), min(limit // 4, 2 * self._most_added)
        prune(graph, self._graph, self._root, most, is_tree, self._binding)
        graph.release()
        self._root = 1
        return int(self._graph.nodes[1]["key"])

    def forget(self) -> None:
        if self._graph:
            self._graph.release()
        self._graph, self._root = None, END

    def begin(self, root: Root, simulations: int, seconds: float) -> Work:
        planner, binding, horizon = self._planner, self._binding, self._horizon
        # In a game with no chance, paths meet near the root alone, and the time is better spent on more of them.
        is_swept = self._is_bellman and not (self._is_game and binding.is_deterministic)
        if (graph := self._graph) is None:
            expected = min(simulations, seconds * _MOST_NODES_A_SECOND, self._max_nodes)
            graph = self._empty(int(max(2 * expected, _ALWAYS_KEPT // 4)), root.actions)
            keeps_rollouts = is_swept and planner.leaf is None and binding.states_may_repeat
            graph.status["credit"] = FIRST_CREDIT if keeps_rollouts else -math.inf
            graph.status["is_proving"] = self._is_bellman and self._is_game
        self._graph, self._used_before = None, int(graph.status[0]["nodes"])
        if not self._root:
            player = max(root.player, 0)
            context = context_of(self._sharing, binding.players.number(), player, horizon, 0)
            self._root = for_our_code(graph).add_node(root.state, context, player, root.actions)
        if not (first := int(graph.nodes[self._root]["first_edge"])):
            graph.nodes["offset"][self._root] = root.offset
        selection = self._selection()
        uncertainty = _LEAF_UNCERTAINTY_IN_GAMES if self._is_game else _LEAF_UNCERTAINTY
        return Work(
            graph=graph,
            selection=selection,
            backups=Backups(self._is_bellman, binding.discount, float(horizon), uncertainty, selection.novelty_weight),
            root=self._root,
            horizon=horizon,
            simulations=simulations,
            sharing=self._sharing,
            widening=float(planner.widening),
            is_deterministic=binding.is_deterministic,
            has_answer=bool(first and graph.edges["draws"][first + root.open_choices].any()),
            is_swept=is_swept,
        )

    def _selection(self) -> Selection:
        has_prior, exploration = self._planner.prior is not None, self._planner.exploration
        if exploration is None:
            exploration = 1.0 if has_prior else _EXPLORATION[self._planner.method][self._is_game]
        if has_prior or not self._is_bellman:
            return Selection(float(exploration), 0.0, 0.0, 0.0, has_prior)
        return Selection(float(exploration), 0.0 if self._is_game else 3.0, 0.1, 0.5, has_prior)

    def compile(self, work: Work) -> None:
        compile_pruning(work.graph)

    def statistics(self, searches: Sequence[tuple[Self, Work, int]], open_choices: Any) -> RootStatistics:
        for searcher, work, _ in searches:
            searcher._graph = work.graph
            searcher._most_added = max(searcher._most_added, int(work.graph.status[0]["nodes"]) - searcher._used_before)
        edges = [RootEdges.of(work, open_choices) for _, work, _ in searches]
        return decided(RootEdges.pooled(edges), sum(done for *_, done in searches))

    def below(self, choices: list[int]) -> list[list[Branch]]:
        assert self._graph
        return branches_below(self._graph, self._root, choices, self._binding)
