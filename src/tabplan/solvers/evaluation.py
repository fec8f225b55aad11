"""What a policy truly earns from the start, and what the best one does."""

import contextlib
import math

import numpy as np

from ..mdp.costs import oriented
from ..mdp.problem import MDP, remembered
from ..mdp.table import Table
from ..runtime.errors import InputError
from ..runtime.threads import cores
from ..runtime.types import INDEX, Flags, Floats, Indices
from .graph import Graph, reached_chain
from .job import MAX_SECONDS, Budget
from .linear import by_elimination
from .methods import auto
from .tables import select
from .totals import UndefinedValueError, solve_table
from .undiscounted import solve_for_policy


def start_value(mdp: MDP, policy: Indices) -> float:
    """The value of a policy that has a pair in every state, in this world as it stands.

    It looks only where the policy goes. It is in the user's terms, as are the next two.
    """
    starts = mdp.live_starts[0]
    chain, states = reached_chain(mdp.table, policy, starts)
    noise, budget = mdp.reward_noise, Budget(max_seconds=MAX_SECONDS)
    values = solve_table(chain, auto, 1e-10, budget, noise, lambda place: mdp.states[states[place]]).values
    return oriented(mdp, weighted(mdp.start[starts], values[: len(starts)]))


def optimal_start_value(mdp: MDP) -> float:
    return optimum_of(mdp)[0]


@remembered
def optimum_of(mdp: MDP) -> tuple[float, Indices]:
    """The start's value and the policy, in this world as it stands."""
    budget, starts = Budget(max_seconds=MAX_SECONDS, threads=cores()), np.flatnonzero(mdp.start)
    answer = solve_for_policy(mdp.table, auto, 1e-9, budget, mdp.reward_noise, mdp.states.__getitem__)
    return oriented(mdp, weighted(mdp.start[starts], answer.values[starts])), answer.policy


def start_values(mdp: MDP, policies: Indices) -> Floats:
    """The start's value under each row of pairs, or NaN where it is not defined. Small chains are solved as one."""
    count, states = policies.shape
    if mdp.gamma < 1 and policies.size < 100_000:
        chain = select(mdp.table, policies.ravel(), np.arange(policies.size + 1, dtype=INDEX))
        shifts = np.repeat(np.arange(0, policies.size, states, dtype=INDEX), np.diff(chain.first_outcome[::states]))
        chain.successor[:] = np.where(chain.successor == states, policies.size, chain.successor + shifts)
        if (values := by_elimination(chain, 300 * len(chain.successor))) is not None:
            return oriented(mdp, np.asarray((values[:-1].reshape(count, states) * mdp.start).sum(axis=1)))
    values = np.full(count, np.nan)
    for index, pairs in enumerate(policies):
        with contextlib.suppress(UndefinedValueError):
            is_same = index > 0 and np.array_equal(pairs, policies[index - 1])
            values[index] = values[index - 1] if is_same else start_value(mdp, pairs)
    return values


def unknown_states(mdp: MDP, chains: list[Table]) -> Flags:
    """The states whose values depend on one that the policy leaves out, in one world after another."""
    left_out: Flags = (np.diff(chains[0].first_pair) == 0) & (mdp.space.action_counts > 0)
    if not left_out.any():
        return left_out
    graphs, reached = list(map(Graph, chains)), mdp.start > 0
    for graph in graphs:
        reached = graph.reachable(reached)
    if (met := left_out & reached).any():
        raise InputError(
            f"the policy has no action for state {mdp.states[met.argmax()]!r}, which it can reach. "
            "Give it one, or pass otherwise='random'."
        )
    for graph in reversed(graphs):
        left_out = graph.reaching(graph.everything(), left_out, to_end=False)
    return left_out


def weighted(chances: Floats, values: Floats) -> float:
    """The value of a distribution over start states."""
    if (values == math.inf).any() and (values == -math.inf).any():
        raise UndefinedValueError("the start's value is not defined: it mixes plus and minus infinity.")
    return float(np.sum(chances * values))
