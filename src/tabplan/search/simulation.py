"""The loop of MCTS: select a path through the graph, expand it, value its end, and back up."""

from typing import Any, NamedTuple

from ..runtime.kernels import kernel_with
from ..runtime.marks import inlined
from ..runtime.primitives import signed
from ..runtime.rng import as_uniform, even_point
from ..runtime.types import NONE
from .backups import CERTAIN, DRAWN, REDRAWN, Backups
from .graph import END, Graph
from .guidance import Search, roll_out, steps_in_time, value_leaf
from .planner import simulation_work
from .selection import Selection

BY_STATE, BY_STEPS_LEFT, BY_PATH = 0, 1, 2
"""Which paths share a node: all that come to its state, those that do so at the same depth, or none."""

# Each step of a rollout that becomes a node costs one credit. So rollouts are kept only where they meet known states.
FIRST_CREDIT, _CREDIT_FOR_A_SIMULATION, _CREDIT_FOR_A_MEETING = 150.0, 0.25, 4.0


class Work(NamedTuple):
    graph: Graph
    selection: Selection
    backups: Backups
    root: int  # its node
    horizon: int
    simulations: int
    sharing: int
    widening: float
    is_deterministic: bool
    has_answer: bool  # whether an earlier search tried one of the root's open actions
    is_swept: bool


class _End(NamedTuple):
    """Where a path ends."""

    depth: int
    node: int  # END also where there was no room for it
    state: int
    player: int
    actions: int  # their number, as a step gives it
    seed: int  # of the random numbers that were used
    meetings: int  # how many of its nodes other paths lead to


@inlined
def context_of(sharing: int, players: int, player: int, steps_left: int, edge: int) -> int:
    return edge if sharing == BY_PATH else player + players * (steps_left if sharing == BY_STEPS_LEFT else 0)


@inlined
def _seek_rollout(search: Search, seed: int, depth: int) -> None:
    """Simulations with one seed draw the same at each depth, wherever their rollouts begin. A step takes two draws."""
    search.rng.seek(seed, 2 * depth)


@inlined
def _select(search: Search, work: Work, index: int, state: int, depth: int, seed: int) -> int:
    """The edge to take. The first from a node stands in for a step of a rollout, and is chosen and drawn as that is."""
    graph, node = work.graph, work.graph.nodes[index]
    is_first = depth > 0 and node["visits"] == 0
    if is_first:
        _seek_rollout(search, seed, depth)
    if is_first and work.backups.is_bellman and not work.selection.has_prior:
        choice = search.guidance.choose(state, node["count"], search.rng)
    else:
        choice = work.selection.choose(graph, index, search.open_choices, depth == 0, search.rng)
    if is_first:
        node["offset"] = even_point(signed(search.rng.bits() >> 11), -1)
    edge = graph.edges[node["first_edge"] + choice]
    if edge["visits"] == 0:  # this path may come by again before it is backed up
        node["untaken"] -= 1
        edge["novelty"] = 1.0
        for player in range(len(edge["value"])):
            edge["value"][player] = node["value"][player]
    node["visits"] += 1
    edge["visits"] += 1
    return signed(node["first_edge"] + choice)


@inlined
def _child(search: Search, work: Work, edge: int, state: int, depth: int, player: int, count: int) -> int:
    """The node of a state that a step has led to. It is added if it is new, and is END if there is no room."""
    graph = work.graph
    kept, usual = search.simulator.keep(state, graph.has_room()), graph.first_child(edge)
    if kept == NONE:
        return END
    context = context_of(work.sharing, search.players.number(), player, work.horizon - depth, edge)
    child = usual if usual != END and graph.nodes[usual]["key"] == kept else graph.find_node(kept, context)
    if child == END and graph.has_room():
        return graph.add_node(kept, context, player, count)
    if child != END and graph.nodes[child]["count"] != count:
        raise ValueError("one state was given two different numbers of actions")
    return child


@inlined
def _expand(search: Search, work: Work, index: int, state: int) -> bool:
    """Give a node its edges, if it has none and there is room. Say whether it has them."""
    graph, node = work.graph, work.graph.nodes[index]
    if node["first_edge"] == 0 and graph.expand(index) and work.selection.has_prior:
        for choice in range(node["count"]):
            graph.edges[node["first_edge"] + choice]["prior"] = search.prior.of(state, choice)
        search.clock.tick()
    return bool(node["first_edge"] != 0)


@inlined
def _follow(search: Search, work: Work, visit: Any, state: int, depth: int) -> tuple[int, int, int]:
    """Take the edge of a visit, and fill in the rest. Give the next state, its player and its number of actions."""
    graph, players, taken = work.graph, search.players, signed(visit["edge"])
    node, edge = graph.nodes[visit["node"]], graph.edges[taken]
    # Where outcomes seldom repeat, new ones are drawn ever more rarely, so that the search can go deeper.
    new = edge["new_outcomes"] * 1.0
    is_wide = 2 * new > edge["draws"] and new * new > work.widening * work.widening * edge["visits"]
    if is_wide or (work.is_deterministic and edge["is_certain"]):
        visit["child"], visit["kind"] = graph.redraw(taken), REDRAWN if is_wide else CERTAIN
        for player in range(players.number()):
            visit["reward"][player] = edge["reward"][player]
        child = graph.nodes[visit["child"]]
        return signed(child["key"]), signed(child["player"]), signed(child["count"])
    point = even_point(node["offset"], signed(edge["draws"] + 1 if edge["redrawn"] else edge["visits"]))
    state, gain, count = search.simulator.step(state, taken - node["first_edge"], as_uniform(point))
    search.clock.tick()
    for player in range(players.number()):
        visit["reward"][player] = players.payoff(gain, node["player"], player)
    is_certain = work.is_deterministic or (players.number() > 1 and not players.latest[0]["has_drawn"])
    mover = players.next_after(signed(node["player"]))
    visit["child"] = _child(search, work, taken, state, depth, mover, abs(count)) if count else END
    visit["kind"] = CERTAIN if is_certain and (count == 0 or visit["child"] != END) else DRAWN
    return state, mover, count


@inlined
def _goes_on(search: Search, work: Work, index: int, depth: int) -> bool:
    """Whether a path goes on through a node that it has come to."""
    graph, node = work.graph, work.graph.nodes[index]
    if search.clock.is_up() or depth >= min(steps_in_time(search, work.horizon), len(graph.path)):
        return False
    if node["length"] == NONE:
        return bool(node["visits"] > 0 or graph.status[0]["credit"] >= 1)
    # In a part that is known well, a path ends by the discount, so that states are tried as much as they matter.
    may_end = work.selection.novelty_weight and graph.states_repeat()
    return not (may_end and search.rng.random() < (1 - search.discount) * (1 - node["novelty"]))


@inlined
def _descend(search: Search, work: Work) -> _End:
    """Follow the graph from the root. The steps of a rollout are kept in it for as long as that pays.

    The n-th tries of a node's actions meet the same random numbers, as do the n-th simulations of the root's, so that
    differences between actions are less noisy than their values. Over n, the numbers are evenly spread.
    """
    graph, status, root = work.graph, work.graph.status[0], work.graph.nodes[work.root]
    index, state, mover, count = work.root, signed(root["key"]), signed(root["player"]), signed(root["count"])
    depth, seed, meetings, first_new = 0, 0, 0, signed(status["nodes"])
    while _expand(search, work, index, state) and not (depth and search.clock.is_up()):
        visit, known = graph.path[depth], signed(status["nodes"])
        visit["node"], visit["edge"] = index, _select(search, work, index, state, depth, seed)
        visits, depth = signed(graph.edges[visit["edge"]]["visits"]), depth + 1
        if depth == 1:
            seed = even_point(root["offset"], visits)
            search.rng.seek(-1 - seed, 0)
        state, mover, count = _follow(search, work, visit, state, depth)
        index = signed(visit["child"])
        if index == END:
            break
        if known > first_new and index == known:
            status["credit"] -= 1
        elif known > first_new and visits == 1 and status["repeats"]:
            status["credit"] += _CREDIT_FOR_A_MEETING
        meetings += graph.nodes[index]["parents"] > 1
        if count < 0 or not _goes_on(search, work, index, depth):
            break
    return _End(depth, index, state, mover, count, seed, meetings)


@inlined
def _evaluate(search: Search, work: Work, end: _End) -> bool:
    """Put the returns from the end of a path into `search.returns`. Say whether there was time to find them."""
    node, returns = work.graph.nodes[end.node], search.returns[0]["value"]
    is_valued = end.node != END and node["length"] != NONE and work.backups.is_bellman and node["first_edge"] != 0
    if end.actions == 0 or is_valued:
        for player in range(len(returns)):
            returns[player] = node["value"][player]
        return True
    if search.guidance.has_values():
        length, is_whole = 0.0, value_leaf(search, end.state, end.player)
    else:
        _seek_rollout(search, end.seed, end.depth)
        steps = steps_in_time(search, work.horizon) - end.depth
        length, is_whole = roll_out(search, end.state, end.player, end.actions, steps)
    if end.node != END and (is_whole or node["length"] == NONE):
        work.backups.take_estimate(node, returns, length)
    return is_whole


@inlined
def _take_back(graph: Graph, end: _End) -> None:
    """Undo a simulation that the deadline cut short, since its returns would lack their later rewards."""
    for level in range(end.depth):
        node, edge = graph.nodes[graph.path[level]["node"]], graph.edges[graph.path[level]["edge"]]
        node["visits"] -= 1
        edge["visits"] -= 1
        node["untaken"] += edge["visits"] == 0
    if end.node != END and graph.nodes[end.node]["parents"] == 0 and graph.nodes[end.node]["visits"] == 0:
        graph.nodes[end.node]["length"], graph.nodes[end.node]["uncertainty"] = NONE, 0.0


@inlined
def _is_solved(search: Search, work: Work) -> bool:
    """A game that is not declared to be deterministic is searched on, since that may yet show that it is not."""
    root = work.graph.nodes[work.root]
    is_sure = search.players.number() > 1 and work.is_deterministic and len(search.open_choices) == root["count"]
    return bool(is_sure and root["lower"][root["player"]] == root["upper"][root["player"]])


@kernel_with(simulation_work)
def simulate(search: Search, work: Work, done: int, until: int) -> int:
    graph, backups = work.graph, work.backups
    while done < until and not (search.clock.is_up() or (done and _is_solved(search, work))):
        graph.status[0]["credit"] += _CREDIT_FOR_A_SIMULATION
        countdown = search.clock.steps[0]
        end = _descend(search, work)
        if not _evaluate(search, work, end) and (done or work.has_answer):
            _take_back(graph, end)
            break
        backups.along_path(graph, end.depth, search.returns[0]["value"], search.players.is_zero_sum())
        # Once the paths of a game seldom find new states, what is left to do is to bring old values up to date.
        is_saturated = backups.is_bellman and search.players.number() > 1 and 2 * graph.status[0]["nodes"] < done
        backups.sweep(graph, max(end.meetings, 1) if is_saturated else end.meetings if work.is_swept else 0)
        if search.clock.steps[0] == countdown and work.is_deterministic:  # it may have made no step
            search.clock.tick()
        done += 1
    if backups.is_bellman and (done == work.simulations or search.clock.is_up()):
        backups.of_edges(graph, work.root)
    return done
