"""The ways of going on for ever without a discount: end components whose gain is positive, or zero."""

from typing import NamedTuple

import numpy as np

from ..mdp.policy import first_by_state, greedy
from ..runtime.types import NONE, Flags, Floats, Indices
from .graph import Graph
from .linear import LinearSolver
from .sweeps import EPSILON, action_values
from .tables import Chains, jump_table

ZERO_GAIN = 1e-12  # a cycle whose rewards cancel to this share of their size counts as cancelling


class Cycles(NamedTuple):
    gaining_policy: Indices  # (states,) a policy that gains for ever, or NONE
    potential: Floats  # (states + 1,) within a zero-gain component, rewards are its differences
    zero_gain: Flags  # (pairs,) those of the zero-gain components
    zero_gain_component: Indices  # (states,) a number that the states of such a component share
    is_unresolved: Flags  # (states,) in one where rounding could hide a gain or a loss


def find_cycles(graph: Graph) -> Cycles:
    table = graph.table
    gaining_policy, potential = np.full(graph.states, NONE), np.zeros(graph.states + 1)
    zero_gain, is_unresolved = table.reward == 0, np.zeros(len(table.reward), bool)
    free = np.flatnonzero(zero_gain)
    zero_gain[free] = table.successor[table.first_outcome[free]] != graph.states  # a quick look for those that end
    if table.reward.max() > 0:
        gains = table.reward > 0
        repeatable, component = graph.end_components(graph.everything())
        if (repeatable & gains).any():
            # Most components with a positive gain have no losing step, and those need no arithmetic.
            lossless = graph.end_components(repeatable & (table.reward >= 0))[0]
            earning = first_by_state(table.first_pair, lossless & gains)
            gaining_policy = np.where(earning != NONE, earning, graph.attract(lossless, earning != NONE, to_end=False))
            mixed = np.isin(component, component[graph.pair_state[repeatable & gains]])
            mixed &= ~np.isin(component, component[gaining_policy != NONE])
            inside = repeatable & mixed[graph.pair_state]
            if inside.any():
                potential, keeps_potential, is_unresolved = _best_with_stopping(
                    graph, inside, component, gaining_policy
                )
                zero_gain = np.where(inside, keeps_potential, zero_gain)
        zero_gain &= repeatable & ~np.isin(component, component[gaining_policy != NONE])[graph.pair_state]
    zero_gain, zero_gain_component = graph.end_components(zero_gain)
    return Cycles(
        gaining_policy,
        potential,
        zero_gain,
        zero_gain_component,
        graph.owning(zero_gain & is_unresolved & (table.reward != 0)),
    )


def _best_with_stopping(
    graph: Graph, inside: Flags, component: Indices, gaining_policy: Indices
) -> tuple[Floats, Flags, Flags]:
    """Policy iteration over the pairs `inside`, where any state may stop with 0.

    A strict improvement can close a cycle only if that cycle gains, and those go into `gaining_policy`. Elsewhere
    the values are a potential, and a cycle that does not lose uses only the pairs that keep to it.
    Returns the potential, those pairs, and the pairs whose reward is lost in the rounding of the potential.
    """
    table, solver, pair_component = jump_table(graph.table), LinearSolver(), component[graph.pair_state]

    def largest(by_pair: Floats) -> Floats:
        """For each pair, over its component."""
        sizes = np.zeros(graph.states)
        np.maximum.at(sizes, pair_component[inside], by_pair[inside])
        return sizes[pair_component]

    # A rare outcome shrinks an improvement by its probability, so the margin shrinks with it.
    rarity = np.maximum(1e-3 * largest(1 / np.minimum.reduceat(table.probability, table.first_outcome[:-1])), 1)
    reward_size = largest(np.abs(table.reward))
    policy, potential = np.full(graph.states, NONE), np.zeros(graph.states + 1)
    while True:
        own = potential[graph.pair_state]
        advantage = np.where(inside, action_values(table, potential) - own, -np.inf)
        size = largest(np.abs(own))
        margin = np.maximum(ZERO_GAIN * np.minimum(size / rarity, 1e3 * reward_size), 16 * EPSILON * size)
        excess, best_pair = greedy(table.first_pair, advantage - margin, -np.inf)
        if not (better := excess > 0).any():
            return potential, inside & (advantage >= -margin), margin > 1e-6 * reward_size
        policy[better] = best_pair[better]
        if (circling := graph.owning(graph.end_components(graph.chosen(policy))[0])).any():
            gaining_policy[circling] = policy[circling]
            found = np.isin(component, component[circling])
            inside, policy[found] = inside & ~found[graph.pair_state], NONE
        if not np.isfinite(potential := solver.values(Chains(table).of(policy), potential)).all():
            return np.zeros_like(potential), inside, inside
