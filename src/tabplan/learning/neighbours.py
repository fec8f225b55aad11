"""Where states are bins, the bins next to one help to choose among the actions that its own tries cannot tell apart.

A binned model is noisy: a step may or may not cross an edge, and that moves a value by more than the choice of action
does. But where bins are fine, the advantage of an action changes little from one to the next, and their noise is
independent. Across an edge where it does change, as at a speed of 0, neighbours are not heard. That is judged
from all the bins along the edge, so it takes states of two or more quantities for neighbours to change anything.
"""

import numpy as np

from ..mdp.observations import BinLabeller
from ..mdp.policy import greedy
from ..mdp.problem import Problem
from ..mdp.space import members, owners
from ..runtime.types import NONE, Floats, Indices
from .agent import Agent
from .caution import Evidence
from .learned import learned_mdp

_LEAST_AGREEMENT = 0.15  # across an edge, for the bins on its two sides to help each other
_TIED = 6.0  # standard errors of a difference. Successive tries in a bin are alike, so they understate the noise


def smoothed_policy(problem: Problem, agent: Agent, q: Floats, chosen: Indices) -> Indices:
    """`chosen`, unless the states are bins. Each action is scored by its advantage plus its mean in the next bins."""
    finding = problem.space.finding
    if not (finding and isinstance(finding.labeller, BinLabeller) and agent.model.summaries.random_pairs[0]):
        return chosen
    model, pairs = learned_mdp(problem, agent)
    table, space, state, q = model.table, model.space, model.space.pair_state, q[pairs]
    # With no discount, a step that earns nothing ties with getting on, and only the solver's choice is sure to end.
    if not np.isfinite(q).all() or (problem.gamma == 1 and (table.reward == 0).any()):
        return chosen
    values, best_pairs = greedy(table.first_pair, q)
    errors = Evidence(model, agent.model.history["count"][pairs]).standard_errors(np.append(values, 0.0))
    best = best_pairs[state]
    is_tied = q + _TIED * np.hypot(errors, errors[best]) >= q[best]

    advantages = q - np.bincount(state, q)[state] / space.action_counts[state]
    here, there, edge = _neighbours(finding.labeller.coordinates(space.states))
    own, begins = members(space.first_pair, here)
    couple = owners(begins)
    theirs = space.locate(there[couple], space.pair_action[own])
    own, theirs, edge = (column[theirs != NONE] for column in (own, theirs, edge[couple]))
    is_alike = _agreement(advantages[own], advantages[theirs], edge)[edge] > _LEAST_AGREEMENT
    own, theirs = own[is_alike], theirs[is_alike]
    nearby = np.bincount(own, advantages[theirs], len(q)) / np.bincount(own, minlength=len(q)).clip(1)
    smoothed = greedy(table.first_pair, np.where(is_tied, advantages + nearby, -np.inf))[1]
    return np.where(smoothed == NONE, chosen, pairs[smoothed])


def _agreement(ours: Floats, theirs: Floats, edge: Indices) -> Floats:
    """For each edge, from -1 to 1: how far the advantages on its two sides have the same sign."""
    return np.asarray(np.bincount(edge, np.sign(ours * theirs)) / np.bincount(edge).clip(1))


def _neighbours(coordinates: Floats) -> tuple[Indices, Indices, Indices]:
    """The pairs of rows that differ by 1 in one column, in both orders; and a number for the edge between them."""
    # A row's key is a random linear hash of it, so that a step along a column adds a constant.
    weights = np.random.default_rng(0).integers(2**63, size=(coordinates.shape[1],), dtype=np.uint64)
    keys = coordinates.astype(np.uint64) @ weights
    order, lower, upper = np.argsort(keys), [], []
    for weight in weights:
        above = order[np.searchsorted(keys[order], keys + weight).clip(max=len(keys) - 1)]
        lower.append(np.flatnonzero(keys[above] == keys + weight))
        upper.append(above[lower[-1]])
    edges = [coordinates[rows, column].astype(np.int64) * len(weights) + column for column, rows in enumerate(lower)]
    return np.concatenate(lower + upper), np.concatenate(upper + lower), np.concatenate(edges + edges)
