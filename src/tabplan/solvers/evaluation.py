"""`evaluate`: what a policy truly earns."""

import contextlib
import math
import os
from pathlib import Path
from typing import Any

import numpy as np

from ..core.choices import choices
from ..core.costs import oriented
from ..core.errors import InputError, check_number
from ..core.mdp import MDP, remembered
from ..core.table import Table
from ..core.threads import cores
from ..core.types import INDEX, Flags, Floats, Indices
from ..problems.loader import load_mdp
from .graph import Graph, reached_chain
from .horizon import chain_stage, induct, worlds_within
from .job import MAX_SECONDS, Budget
from .linear import by_elimination
from .methods import auto
from .solution import Evaluation, weighted
from .solve import solve, verdict
from .tables import select
from .totals import UndefinedValueError, solve_table


def evaluate(
    problem: Any,
    policy: Any,
    *,
    gamma: float | None = None,
    minimize: bool | None = None,
    horizon: int | None = None,
    otherwise: Any = None,
    tol: float = 1e-10,
) -> Evaluation:
    """The exact values of a policy, with no limit on an episode's length unless there is a `horizon`.

    `policy` maps each state to an action, or to a dict of actions and probabilities. It may also be a function
    of the state, an array of action indices (states,) or of probabilities (states, actions), "random",
    a result that has a policy, or the path of a saved one.
    States that it leaves out follow the policy `otherwise`. Without one they must be out of the start's reach,
    and what depends on them is NaN. A changing world and `minimize` are as for `solve`.
    """
    mdp, tol = load_mdp(problem, gamma, minimize), check_number("tol", tol, 0, above=True)
    worlds = [(0, mdp.at(math.inf))] if horizon is None else worlds_within(mdp, horizon)
    mdp, space = worlds[0][1], mdp.space
    pairs, weights = choices(space, _read(policy))
    if otherwise is not None:
        more_pairs, more_weights = choices(space, _read(otherwise))
        needed = ~np.isin(space.pair_state[more_pairs], space.pair_state[pairs])
        pairs, weights = np.append(pairs, more_pairs[needed]), np.append(weights, more_weights[needed])
    stages = [chain_stage(step, world, pairs, weights) for step, world in worlds]
    unknown = _unknown(mdp, [stage.table for stage in stages])
    budget, next_values = Budget(max_seconds=MAX_SECONDS, threads=cores()), None
    if horizon is None:
        answer = solve_table(stages[0].table, auto, tol, budget, stages[0].reward_noise, mdp.states.__getitem__)
    else:
        answer, next_values = induct(stages, int(horizon), budget)
    answer.values[:-1][unknown] = np.nan
    return Evaluation(policy_pairs=(pairs, weights), **verdict(mdp, answer, next_values, tol))


def _read(policy: Any) -> Any:
    if isinstance(policy, os.PathLike) or (isinstance(policy, str) and "." in policy):
        from ..problems.policies import read_policy

        return read_policy(Path(policy))
    return policy


def start_value(mdp: MDP, policy: Indices) -> float:
    """As `evaluate`, for a pair in every state, in this world as it stands. It looks only where the policy goes.

    It is in the user's terms, as are the next two.
    """
    starts = mdp.live_starts[0]
    chain, states = reached_chain(mdp.table, policy, starts)
    noise, budget = mdp.dynamics.reward_noise, Budget(max_seconds=MAX_SECONDS)
    values = solve_table(chain, auto, 1e-10, budget, noise, lambda place: mdp.states[states[place]]).values
    return oriented(mdp, weighted(mdp.start[starts], values[: len(starts)]))


@remembered
def optimal_start_value(mdp: MDP) -> float:
    """In this world as it stands."""
    return solve(mdp.still(), tol=1e-9).start_value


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


def _unknown(mdp: MDP, chains: list[Table]) -> Flags:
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
