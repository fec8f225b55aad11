"""`evaluate`: what a policy truly earns."""

import contextlib
import math
import os
from pathlib import Path
from typing import Any

import numpy as np

from ..core.choices import choices
from ..core.errors import InputError, check_number
from ..core.mdp import MDP, remembered
from ..core.table import Table
from ..core.threads import cores
from ..core.types import INDEX, Flags, Floats, Indices
from ..problems.loader import load_mdp
from .graph import Graph, reached_chain
from .horizon import induct
from .job import MAX_SECONDS, Budget
from .linear import by_elimination
from .methods import auto
from .solution import Evaluation, weighted
from .solve import solve, verdict
from .tables import mixed_chain, select
from .totals import UndefinedValueError, solve_table


def evaluate(
    problem: Any,
    policy: Any,
    *,
    gamma: float | None = None,
    horizon: int | None = None,
    otherwise: Any = None,
    tol: float = 1e-10,
) -> Evaluation:
    """The exact values of a policy, with no limit on an episode's length unless there is a `horizon`.

    `policy` maps each state to an action, or to a dict of actions and probabilities. It may also be a function
    of the state, an array of action indices (states,) or of probabilities (states, actions), "random",
    a result that has a policy, or the path of a saved one.
    States that it leaves out follow the policy `otherwise`. Without one they must be out of the start's reach,
    and what depends on them is NaN.
    """
    mdp, tol = load_mdp(problem, gamma).at(math.inf), check_number("tol", tol, 0, above=True)
    space = mdp.space
    pairs, weights = choices(space, _read(policy))
    if otherwise is not None:
        more_pairs, more_weights = choices(space, _read(otherwise))
        needed = ~np.isin(space.pair_state[more_pairs], space.pair_state[pairs])
        pairs, weights = np.append(pairs, more_pairs[needed]), np.append(weights, more_weights[needed])
    chain, noise = mixed_chain(mdp.table, pairs, weights)
    unknown = _unknown(mdp, chain)
    noise += mdp.dynamics.reward_noise
    budget, next_values = Budget(max_seconds=MAX_SECONDS, threads=cores()), None
    if horizon is None:
        answer = solve_table(chain, auto, tol, budget, noise, mdp.states.__getitem__)
    else:
        answer, next_values, _ = induct(chain, horizon, budget, noise)
    answer.values[:-1][unknown] = np.nan
    return Evaluation(mdp=mdp, next_values=next_values, **verdict(answer, tol))


def _read(policy: Any) -> Any:
    if isinstance(policy, os.PathLike) or (isinstance(policy, str) and "." in policy):
        from ..problems.policies import read_policy

        return read_policy(Path(policy))
    return policy


def start_value(mdp: MDP, policy: Indices) -> float:
    """As `evaluate`, for a pair in every state, in this world as it stands. It looks only where the policy goes."""
    starts = mdp.live_starts[0]
    chain, states = reached_chain(mdp.table, policy, starts)
    noise, budget = mdp.dynamics.reward_noise, Budget(max_seconds=MAX_SECONDS)
    values = solve_table(chain, auto, 1e-10, budget, noise, lambda place: mdp.states[states[place]]).values
    return weighted(mdp.start[starts], values[: len(starts)])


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
            return np.asarray((values[:-1].reshape(count, states) * mdp.start).sum(axis=1))
    values = np.full(count, np.nan)
    for index, pairs in enumerate(policies):
        with contextlib.suppress(UndefinedValueError):
            is_same = index > 0 and np.array_equal(pairs, policies[index - 1])
            values[index] = values[index - 1] if is_same else start_value(mdp, pairs)
    return values


def _unknown(mdp: MDP, chain: Table) -> Flags:
    """The states whose values depend on one that the policy leaves out."""
    left_out: Flags = (np.diff(chain.first_pair) == 0) & (mdp.space.action_counts > 0)
    if not left_out.any():
        return left_out
    graph = Graph(chain)
    if (met := left_out & graph.reachable(mdp.start > 0)).any():
        raise InputError(
            f"the policy has no action for state {mdp.states[met.argmax()]!r}, which it can reach. "
            "Give it one, or pass otherwise='random'."
        )
    return graph.reaching(graph.everything(), left_out, to_end=False)
