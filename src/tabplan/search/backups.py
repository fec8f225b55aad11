"""How MCTS learns from a simulation: by the mean of the returns, as UCT does, or by Bellman's equation.

An edge's value is then its mean reward, plus the discounted values of its outcomes by their counts. A node's value is
that of its best edge, where the edges are known well. The largest of several noisy estimates is too large, so an edge
that falls short of the best by no more than the noise is averaged in, by its visits. Where little is known that gives
UCT's mean, and in the limit it gives the maximum.
"""

from typing import Any, NamedTuple

import numpy as np

from ..mdp.backup import sample_backup
from ..runtime.marks import inlined, part
from ..runtime.primitives import signed
from ..runtime.types import NONE, Floats
from .graph import END, Graph
from .proofs import prove
from .selection import return_range

REDRAWN, DRAWN, CERTAIN = 0, 1, 2
"""The kinds of a step in a path: an old outcome, a call of the simulator, and a call that drew no random number."""


_DRAW_UNCERTAINTY = 1.8  # of one draw of an edge, in units of a node's spread
_FEW_OUTCOMES = 16
_FEW_VISITS, _STRIDE = 4, 5


@part
class Backups(NamedTuple):
    is_bellman: bool
    discount: float
    horizon: float
    estimate_uncertainty: float  # of a leaf's value. It is far above one draw's, since it is also biased
    novelty_weight: float

    def take_estimate(self, node: Any, returns: Floats, length: float) -> None:
        """Value a leaf. One that stays a leaf, for want of room, takes the mean of its rollouts."""
        count = 1 + self.estimate_uncertainty / node["uncertainty"] if node["uncertainty"] else 1.0
        for player in range(len(returns)):
            node["estimate"][player] += (returns[player] - node["estimate"][player]) / count
            node["value"][player] = node["estimate"][player]
        node["uncertainty"], node["novelty"] = self.estimate_uncertainty / count, 1.0
        node["length"] = node["estimate_length"] = length

    def along_path(self, graph: Graph, depth: int, returns: Floats, is_zero_sum: bool) -> None:
        """`returns` are those from where the path ends. They become those from the root."""
        for level in range(depth - 1, -1, -1):
            visit = graph.path[level]
            node, edge = graph.nodes[visit["node"]], graph.edges[visit["edge"]]
            if visit["kind"] == REDRAWN:  # an outcome that has been looked into more counts for more
                graph.outcomes[graph.find_outcome(visit["edge"], visit["child"])]["count"] += 1
            else:
                self._record(graph, visit, returns)
            mover, later = signed(node["player"]), graph.nodes[visit["child"]]["value"]
            for player in range(len(returns)):
                reward, old = visit["reward"][player], edge["value"][player]
                onward = later[player] if self.is_bellman else returns[player]
                edge["value"][player] = sample_backup(old, 1 / edge["visits"], reward, self.discount, onward)
                returns[player] = reward + self.discount * returns[player]
            node["low"], node["high"] = min(node["low"], returns[mover]), max(node["high"], returns[mover])
            graph.status[0]["widest"] = max(graph.status[0]["widest"], node["high"] - node["low"])
            if not self.is_bellman:
                continue
            # With many outcomes, sample backups fill in between expected ones, so that a visit takes constant time.
            if edge["outcomes"] <= _FEW_OUTCOMES or signed(edge["visits"]) % (signed(edge["outcomes"]) >> 3) == 0:
                self.of_edge(graph, visit["edge"])
            if node["length"] == NONE:  # the rest of this path was its rollout
                self.take_estimate(node, edge["value"], edge["length"])
            error = visit["reward"][mover] + self.discount * later[mover] - node["value"][mover]
            node["spread"] += (error * error - node["spread"]) / node["visits"]
            is_proved = len(returns) > 1 and prove(graph, visit["node"], visit["edge"], self.discount, is_zero_sum)
            if is_proved:
                self.of_edges(graph, visit["node"])
            # One more visit changes a much visited node little.
            if is_proved or node["visits"] <= _FEW_VISITS * node["count"] or signed(node["visits"]) % _STRIDE == 0:
                self.of_node(graph, visit["node"])

    def _record(self, graph: Graph, visit: Any, returns: Floats) -> None:
        """Count an outcome. One that there is no room for counts as an ending, with all that followed as its reward."""
        index, edge, status = signed(visit["edge"]), graph.edges[visit["edge"]], graph.status[0]
        outcome = graph.find_outcome(index, visit["child"])
        if outcome == 0 and status["outcomes"] == len(graph.outcomes):
            visit["kind"], visit["child"], outcome = DRAWN, END, graph.find_outcome(index, END)
        varies = edge["draws"] > 0 and outcome != edge["first_outcome"]
        if outcome:
            status["repeats"] += visit["child"] != END
            graph.outcomes[outcome]["draws"] += 1
            graph.outcomes[outcome]["count"] += 1
        elif status["outcomes"] < len(graph.outcomes):
            edge["new_outcomes"] += visit["child"] != END and graph.nodes[visit["child"]]["parents"] == 0
            graph.add_outcome(index, visit["child"], 1.0, 1.0)
        edge["draws"] += 1
        for player in range(len(returns)):
            if visit["child"] == END:
                visit["reward"][player], returns[player] = (
                    visit["reward"][player] + self.discount * returns[player],
                    0.0,
                )
            change = visit["reward"][player] - edge["reward"][player]
            edge["reward"][player] += change / edge["draws"]
            varies = varies or (change != 0 and edge["draws"] > 1)
        edge["has_varied"] = edge["has_varied"] or varies
        if varies and edge["is_certain"]:  # the step draws from somewhere else, so no proof can be trusted
            status["is_proving"] = False
        edge["is_certain"] = visit["kind"] == CERTAIN and not edge["has_varied"]

    def of_edge(self, graph: Graph, index: int) -> None:
        """The expected backup."""
        edge, gamma = graph.edges[index], self.discount
        values, draws, outcome = edge["value"], edge["draws"], signed(edge["first_outcome"])
        uncertainty, novelty, length, total = 0.0, 0.0, 0.0, draws  # endings that there was no room for are in it too
        for player in range(len(values)):
            values[player] = 0.0
        while outcome:
            count, child = graph.outcomes[outcome]["count"], graph.nodes[graph.outcomes[outcome]["key"]]
            for player in range(len(values)):
                values[player] += count * child["value"][player]
            uncertainty += count * count * child["uncertainty"]
            novelty += count * child["novelty"]
            length += count * child["length"]
            total += count - graph.outcomes[outcome]["draws"]
            outcome = signed(graph.outcomes[outcome]["next"])
        # With no discount, a loop's value could grow for ever, so what goes past the horizon is scaled back to it.
        length *= gamma / total
        weight = gamma if length <= self.horizon - 1 else gamma * (self.horizon - 1) / length
        for player in range(len(values)):
            values[player] = edge["reward"][player] + weight * (values[player] / total)
        edge["length"], edge["novelty"] = 1 + min(length, self.horizon - 1), (1 + gamma * novelty) / (1 + total)
        edge["uncertainty"] = (
            gamma * gamma * uncertainty / (total * total) + _DRAW_UNCERTAINTY * edge["has_varied"] / draws
        )

    def of_edges(self, graph: Graph, index: int) -> int:
        """Of all the tried edges of a node. Return how many outcomes that took."""
        node, outcomes = graph.nodes[index], 0
        for edge in range(node["first_edge"], node["first_edge"] + node["count"] if node["first_edge"] else 0):
            if graph.edges[edge]["draws"]:
                self.of_edge(graph, edge)
                outcomes += graph.edges[edge]["outcomes"]
        return outcomes

    def of_node(self, graph: Graph, index: int) -> None:
        """For one with a tried edge. Its estimate counts as one more, while any is untried."""
        node = graph.nodes[index]
        first, mover, values = signed(node["first_edge"]), signed(node["player"]), node["value"]
        optimism = self.novelty_weight * return_range(graph, node) if self.novelty_weight else 0.0
        best, top, length, highest_bound, tried = first, -np.inf, 0.0, -np.inf, 0
        is_proving = len(values) > 1 and graph.status[0]["is_proving"]
        proved = _proved_floor(graph, node) if is_proving and node["lower"][mover] > -np.inf else -np.inf
        for each in range(first, first + node["count"]):
            edge = graph.edges[each]
            tried += edge["draws"] > 0
            # An edge that is proved worse is no longer taken, so its value may be out of date.
            if edge["draws"] and not edge["ceiling"] < proved:
                value = edge["value"][mover]
                if value > top or (value == top and is_preferred(value, edge["length"], length)):
                    best, top, length = each, value, edge["length"]
                if optimism and value + optimism * edge["novelty"] > highest_bound:
                    highest_bound, node["novelty"] = value + optimism * edge["novelty"], edge["novelty"]
        floor = min(proved, top)
        has_estimate = tried < node["count"] and (floor == -np.inf or node["estimate"][mover] > top)
        leader, leaders_uncertainty = graph.edges[best]["value"], graph.edges[best]["uncertainty"]
        if has_estimate and node["estimate"][mover] > top:
            leader, leaders_uncertainty, length = node["estimate"], self.estimate_uncertainty, node["estimate_length"]
        # Differences from the leader are averaged, so that equal values give exactly that value.
        top, noise, of_estimate = leader[mover], node["spread"], self.estimate_uncertainty
        total = (
            _weight(top - node["estimate"][mover], noise * (leaders_uncertainty + of_estimate)) if has_estimate else 0.0
        )
        uncertainty = total * total * of_estimate
        for player in range(len(values)):
            values[player] = total * (node["estimate"][player] - leader[player])
        for each in range(first, first + node["count"]):
            edge = graph.edges[each]
            value = edge["value"][mover]
            is_worse = is_proving and value < top and (value < floor or edge["ceiling"] < top)
            if edge["draws"] and not (is_worse or edge["ceiling"] < proved):
                weight = edge["visits"] * _weight(top - value, noise * (leaders_uncertainty + edge["uncertainty"]))
                total, uncertainty = total + weight, uncertainty + weight * weight * edge["uncertainty"]
                for player in range(len(values)):
                    values[player] += weight * (edge["value"][player] - leader[player])
        for player in range(len(values)):
            values[player] = leader[player] + values[player] / total
        node["uncertainty"], node["length"] = uncertainty / (total * total), length
        if tried < node["count"]:
            node["novelty"] = 1.0
        if has_estimate:
            node["uncertainty"] = max(node["uncertainty"], of_estimate / (1 + tried))

    def sweep(self, graph: Graph, work: float) -> None:
        """Back up nodes in turn, from the newest. A path updates only itself, and not the others that join it."""
        status = graph.status[0]
        status["sweep_due"] += work
        while status["sweep_due"] > 0:
            status["sweep_at"] = status["sweep_at"] - 1 if status["sweep_at"] > 1 else status["nodes"] - 1
            outcomes = self.of_edges(graph, status["sweep_at"])
            status["sweep_due"] -= 1 + outcomes / 3
            if outcomes:
                self.of_node(graph, status["sweep_at"])


@inlined
def _proved_floor(graph: Graph, node: Any) -> float:
    """What the mover is sure of, or less where the edge that proved it has been pruned away."""
    highest = -np.inf
    for each in range(node["first_edge"], node["first_edge"] + node["count"]):
        highest = max(highest, graph.edges[each]["ceiling"] if graph.edges[each]["draws"] else -np.inf)
    return float(min(node["lower"][node["player"]], highest))


@inlined
def is_preferred(value: float, length: float, other: float) -> bool:
    """Between equal values, the least discount would take a gain sooner and a loss later."""
    return length > other if value < 0 else length < other


@inlined
def _weight(shortfall: float, variance: float) -> float:
    total = variance + shortfall * shortfall
    share = variance / total if total else 1.0
    return share * share
