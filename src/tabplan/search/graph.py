"""What MCTS knows, in flat arrays.

A node is a state. Each of its actions is an edge, which counts the outcomes that it has had. An outcome leads to a
node, so that paths which meet share what lies beyond. Values have an entry for each player.

Node 0 is the end of an episode, which is worth nothing. Edge 0 and outcome 0 stand for none.
"""

import functools
from typing import Any, NamedTuple

import numpy as np

from ..runtime.marks import inlined, part
from ..runtime.memory import hand_back, reused_zeros, sparse_zeros
from ..runtime.primitives import signed, word
from ..runtime.types import INDEX, NONE, Indices, Records

END = 0


def _record(**fields: Any) -> np.dtype[Any]:
    return np.dtype(list(fields.items()), align=True)


@functools.cache
def _records(players: int) -> tuple[np.dtype[Any], ...]:
    by_player = (float, (players,))
    node = _record(
        key=np.int64,  # the state
        context=np.int64,  # what else must agree for two paths to share it
        chain=INDEX,  # the next in its bucket
        count=INDEX,  # of its actions
        first_edge=INDEX,  # or 0, until a simulation passes through
        untaken=INDEX,  # how many of its actions no simulation has taken
        player=INDEX,  # to move
        parents=INDEX,  # how many outcomes lead to it
        visits=float,
        offset=np.int64,  # at which the random numbers of its actions begin
        value=by_player,
        uncertainty=float,  # the variance of the value, in units of `spread`
        novelty=float,  # the discounted chance that the search would go from here to something new
        length=float,  # the discounted number of steps that the value covers, or NONE until there is a value
        low=float,  # the range of the returns from here
        high=float,
        spread=float,  # the variance of the sample backups
        estimate=by_player,  # by a rollout or the leaf values. It stands for the actions that are not yet tried
        estimate_length=float,
        lower=by_player,  # proved bounds, in a game
        upper=by_player,
    )
    edge = _record(
        value=by_player,
        visits=float,
        ceiling=float,  # the mover's proved upper bound
        uncertainty=float,
        novelty=float,
        length=float,
        draws=float,  # the visits that called the simulator, once they are backed up
        reward=by_player,  # the mean
        prior=float,
        first_outcome=INDEX,
        outcomes=INDEX,
        new_outcomes=INDEX,  # those that led to a state which was new
        redrawn=INDEX,  # the outcome that was last drawn again, and how many more times it is due
        redraws_left=INDEX,
        has_varied=np.uint16,  # in its outcome or its reward
        is_certain=np.uint16,  # in a game, whether it was taken with no random draw
    )
    visit = _record(node=np.int64, edge=np.int64, child=np.int64, kind=np.int64, reward=by_player)
    return node, edge, visit


_OUTCOME = _record(
    key=INDEX,  # the child
    context=INDEX,  # the edge
    chain=INDEX,
    next=INDEX,  # of the same edge
    draws=float,
    count=float,  # with the times that it was drawn again
)
_STATUS = _record(
    nodes=np.int64,  # in use, as are the next two
    edges=np.int64,
    outcomes=np.int64,
    repeats=np.int64,  # the draws that led to a state which their edge had led to before
    widest=float,  # the largest range of returns at any node
    credit=float,  # how many more steps of rollouts may become nodes
    sweep_at=np.int64,  # the node that the sweep has come to
    sweep_due=float,  # how much work it is owed
    is_proving=np.int64,
)


@inlined
def _bucket(buckets: Indices, key: int, context: int) -> int:
    mixed = word(word(word(key) + word(context) * word(0x632BE59BD9B4E019)) * word(0x2545F4914F6CDD1D))
    return signed((mixed >> 32) * word(len(buckets)) >> 32)


@inlined
def _find(buckets: Indices, records: Records, key: int, context: int) -> int:
    index = signed(buckets[_bucket(buckets, key, context)])
    while index and not (records[index]["key"] == key and records[index]["context"] == context):
        index = signed(records[index]["chain"])
    return index


@inlined
def _enter(buckets: Indices, records: Records, index: int) -> None:
    bucket = _bucket(buckets, records[index]["key"], records[index]["context"])
    records[index]["chain"], buckets[bucket] = buckets[bucket], index


@part
class Graph(NamedTuple):
    nodes: Records
    edges: Records
    outcomes: Records
    node_buckets: Indices
    outcome_buckets: Indices  # an edge's first outcome is not among them, since most edges have no other
    path: Records  # of the simulation under way
    status: Records  # (1,)

    @classmethod
    def empty(cls, players: int, nodes: int, edges: int, buckets: int, depth: int) -> "Graph":
        """Memory is only used once it is written to."""
        node, edge, visit = _records(players)
        status = sparse_zeros(1, _STATUS)
        status["nodes"] = status["edges"] = status["outcomes"] = 1
        records = (reused_zeros(size + 1, kind) for size, kind in [(nodes, node), (edges, edge), (edges, _OUTCOME)])
        return cls._make([*records, np.zeros(buckets, INDEX), np.zeros(buckets, INDEX), np.zeros(depth, visit), status])

    def release(self) -> None:
        """From Python, let the next graph have its memory."""
        for name in "nodes", "edges", "outcomes":
            hand_back(getattr(self, name), int(self.status[0][name]))

    def find_node(self, state: int, context: int) -> int:
        return _find(self.node_buckets, self.nodes, state, context)

    def has_room(self) -> bool:
        return bool(self.status[0]["nodes"] < len(self.nodes))

    def add_node(self, state: int, context: int, player: int, count: int) -> int:
        index = signed(self.status[0]["nodes"])
        self.status[0]["nodes"] += 1
        node = self.nodes[index]
        node["key"], node["context"], node["player"] = state, context, player
        node["count"], node["length"] = count, NONE
        self.clear_node(index)
        self.enter_node(index)
        return index

    def clear_node(self, index: int) -> None:
        """Make it a leaf."""
        node = self.nodes[index]
        node["first_edge"], node["visits"], node["low"], node["high"] = 0, 0.0, np.inf, -np.inf
        for player in range(len(node["lower"])):
            node["lower"][player], node["upper"][player] = -np.inf, np.inf

    def enter_node(self, index: int) -> None:
        """Let it be found."""
        _enter(self.node_buckets, self.nodes, index)

    def expand(self, index: int) -> bool:
        """Give a node its edges, if there is room. Say whether there was."""
        node, first = self.nodes[index], signed(self.status[0]["edges"])
        if first + node["count"] > len(self.edges):
            return False
        node["first_edge"], node["untaken"] = first, node["count"]
        self.status[0]["edges"] += node["count"]
        for edge in range(first, first + node["count"]):
            self.edges[edge]["ceiling"] = np.inf
        return True

    def first_child(self, edge: int) -> int:
        return signed(self.outcomes[self.edges[edge]["first_outcome"]]["key"])

    def find_outcome(self, edge: int, child: int) -> int:
        first = signed(self.edges[edge]["first_outcome"])
        if first == 0 or self.outcomes[first]["key"] == child:
            return first
        return _find(self.outcome_buckets, self.outcomes, child, edge)

    def add_outcome(self, index: int, child: int, draws: float, count: float) -> None:
        added, edge = signed(self.status[0]["outcomes"]), self.edges[index]
        self.status[0]["outcomes"] += 1
        outcome, first = self.outcomes[added], self.outcomes[edge["first_outcome"]]
        outcome["key"], outcome["context"], outcome["draws"], outcome["count"] = child, index, draws, count
        if edge["first_outcome"]:
            outcome["next"], first["next"] = first["next"], added
            _enter(self.outcome_buckets, self.outcomes, added)
        else:
            edge["first_outcome"] = added
        edge["outcomes"] += 1
        self.nodes[child]["parents"] += 1

    def states_repeat(self) -> bool:
        """That paths meet does not show it, since actions that share their random numbers can lead to one state."""
        return bool(20 * self.status[0]["repeats"] > self.status[0]["nodes"])

    def redraw(self, index: int) -> int:
        """The child of an outcome that was drawn before. Each takes its turn, as often as it was drawn."""
        edge = self.edges[index]
        if edge["redraws_left"] == 0:
            edge["redrawn"] = signed(self.outcomes[edge["redrawn"]]["next"]) or signed(edge["first_outcome"])
            edge["redraws_left"] = signed(self.outcomes[edge["redrawn"]]["draws"])
        edge["redraws_left"] -= 1
        return signed(self.outcomes[edge["redrawn"]]["key"])
