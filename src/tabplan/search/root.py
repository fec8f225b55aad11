"""What MCTS makes of its root: the action to take, and the part of the graph that is worth showing."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..runtime.interpreter import for_our_code
from ..runtime.types import Floats, Indices
from ..simulators.contract import Binding
from .backups import is_preferred
from .graph import END, Graph
from .planner import Branch, RootStatistics
from .proofs import edge_bounds, verdicts
from .simulation import Work

_TIE = 1e-9  # the share by which two values may differ, and still count as equal


class RootEdges(NamedTuple):
    """By the root's open actions. Values are the mover's."""

    mover: int
    visits: Floats
    values: Floats
    margins: Floats  # what a value is marked down by, so that a few high returns cannot win by chance
    lengths: Floats
    has_seen_rewards: bool
    bounds: Floats | None  # (actions, players, 2) where there are proofs

    @classmethod
    def of(cls, work: Work, open_choices: Indices) -> "RootEdges":
        graph, node = work.graph, work.graph.nodes[work.root]
        places, mover, bounds = int(node["first_edge"]) + open_choices, int(node["player"]), None
        edges = graph.edges[places]
        if work.backups.is_bellman:
            margins = np.sqrt(node["spread"] * edges["uncertainty"] / work.backups.estimate_uncertainty / 2)
        else:
            margins = max(node["high"] - node["low"], 0) / np.sqrt(np.maximum(edges["visits"], 1)) / 2
        if graph.status[0]["is_proving"] and (np.isfinite(edges["ceiling"]).any() or node["lower"][mover] > -np.inf):
            players, discount = range(len(node["value"])), work.backups.discount
            view = for_our_code(graph)
            bounds = np.array([[edge_bounds(view, edge, p, discount) for p in players] for edge in places.tolist()])
        values = edges["value"][:, mover]
        has_seen_rewards = bool(graph.status[0]["widest"] or values.any())
        return cls(mover, edges["visits"], values, margins, edges["length"], has_seen_rewards, bounds)

    @classmethod
    def pooled(cls, each: Sequence["RootEdges"]) -> "RootEdges":
        """Of searches that ran side by side. What one has proved holds for all."""
        if len(each) == 1:
            return each[0]
        visits, values, margins, lengths = (np.array([edges[field] for edges in each]) for field in range(1, 5))
        shares, bounds = visits / np.maximum(visits.sum(0), 1), None
        if proved := [edges.bounds for edges in each if edges.bounds is not None]:
            bounds = np.stack([np.max(proved, 0)[..., 0], np.min(proved, 0)[..., 1]], -1)
            for edges, own in zip(each, values):  # a search that has a proof knows the value better than the rest
                if edges.bounds is not None:
                    is_tightest = (edges.bounds == bounds)[:, edges.mover].all(1) & np.isfinite(bounds).any((1, 2))
                    values[:, is_tightest] = own[is_tightest]
        has_seen_rewards = any(edges.has_seen_rewards for edges in each)
        margin = np.sqrt(((shares * margins) ** 2).sum(0))
        value = values.max(0) + (shares * (values - values.max(0))).sum(0)
        return cls(each[0].mover, visits.sum(0), value, margin, (shares * lengths).sum(0), has_seen_rewards, bounds)


def decided(edges: RootEdges, simulations: int) -> RootStatistics:
    values = np.where(edges.visits > 0, edges.values, np.nan)
    scores = np.where(edges.visits > 0, edges.values - edges.margins, -np.inf)
    # With no discount, waiting can be worth as much as finishing, so a tie goes by how long the episode lasts.
    choice, *tied = np.flatnonzero(scores >= scores.max() - _TIE * abs(scores.max())).tolist()
    for other in tied:
        value = values[other] if edges.has_seen_rewards else -1  # with none in sight, it is best to stay alive
        choice = other if is_preferred(value, edges.lengths[other], edges.lengths[choice]) else choice
    found = RootStatistics(choice, values, edges.visits.astype(np.int64), simulations)
    if edges.bounds is None:
        return found
    proofs, proven = verdicts(edges.bounds.tolist(), edges.mover)
    return found._replace(choice=_with_proofs(edges, scores, proofs), proofs=proofs, proven=proven)


def _with_proofs(edges: RootEdges, scores: Floats, proofs: list[str | None]) -> int:
    """A proved win goes before all but a clearly larger one, and a proved loss after all that may be as good.

    The bounds break ties, which gives the quickest win and the slowest loss.
    """
    assert edges.bounds is not None
    (least, most), results = edges.bounds[:, edges.mover].T, np.array(proofs, object)
    is_candidate = (edges.visits > 0) & ((most > least.max()) | (least == least.max()))
    if (wins := is_candidate & (results == "win")).any():
        surest, scores = int(np.where(wins, least, -np.inf).argmax()), np.where(is_candidate, scores, -np.inf)
        is_beaten = scores.max() > max(least[surest], edges.values[surest]) * (1 + 1e-6)
        return int(scores.argmax()) if is_beaten else surest
    if (hopes := is_candidate & (results != "loss")).any():
        is_candidate = hopes | (is_candidate & (edges.values > edges.values[hopes].max()))
    scores = np.where(is_candidate, np.where(results == "loss", most, scores), -np.inf)
    return int(scores.argmax())


def branches_below(graph: Graph, root: int, choices: list[int], binding: Binding) -> list[list[Branch]]:
    """The likeliest outcomes of some of the root's actions, with their most visited actions, three levels deep."""
    nodes, edges, outcomes = for_our_code((graph.nodes, graph.edges, graph.outcomes))
    least = max(nodes[root].visits / 25, 1)

    def children(edge: int) -> Iterator[tuple[float, int]]:
        outcome = edges[edge].first_outcome
        while outcome:
            yield outcomes[outcome].count, outcomes[outcome].key
            outcome = outcomes[outcome].next

    def below(edge: int, share: float, levels: int, above: frozenset[int]) -> list[Branch]:
        """Paths share nodes, so `share` is the part of the edge's visits that came this way."""
        shown, scale = [], share * edges[edge].visits / max(edges[edge].draws, 1)
        for count, child in sorted(itertools.islice(children(edge), 500), reverse=True)[:3]:
            node, branches = nodes[child], []
            onward = min(count * scale / max(node.visits, 1), 1)
            if levels > 1 and node.first_edge and child not in above and count * scale >= least:
                actions = binding.actions(node.key)
                for choice, each in enumerate(range(node.first_edge, node.first_edge + node.count)):
                    if (visits := onward * edges[each].visits) >= least:
                        under = below(each, onward, levels - 1, above | {child})
                        branches.append(Branch(actions[choice], round(visits), edges[each].value[node.player], under))
            label = "end" if child == END else binding.label(node.key)
            shown.append(Branch(label, max(round(count * scale), 1), math.nan, branches))
        return shown

    return [below(nodes[root].first_edge + choice, 1.0, 3, frozenset({root})) for choice in choices]
