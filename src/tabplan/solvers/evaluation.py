"""`evaluate`: what a policy truly earns."""

import contextlib
import math
import weakref
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..core.errors import InputError, check_count, check_number
from ..core.mdp import MDP
from ..core.policy import Policy
from ..core.rows import ROUNDING
from ..core.space import Space, offsets
from ..core.table import Table
from ..core.threads import cores
from ..core.types import INDEX, NONE, Flags, Floats, Indices
from ..problems.loader import load_mdp
from .bounds import Answer
from .graph import Graph, reached_chain
from .horizon import induct
from .job import Budget
from .linear import by_elimination
from .methods import auto
from .solution import Evaluation, weighted
from .solve import MAX_SECONDS, solve, verdict
from .sweeps import EPSILON
from .tables import select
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
    of the state, an array of action indices (states,) or of probabilities (states, actions), or "random".
    States that it leaves out follow the policy `otherwise`. Without one they must be out of the start's reach,
    and what depends on them is NaN.
    """
    mdp, tol = load_mdp(problem, gamma).at(math.inf), check_number("tol", tol, 0, above=True)
    space = mdp.space
    pairs, weights = choices(space, policy)
    if otherwise is not None:
        more_pairs, more_weights = choices(space, otherwise)
        needed = ~np.isin(space.pair_state[more_pairs], space.pair_state[pairs])
        pairs, weights = np.append(pairs, more_pairs[needed]), np.append(weights, more_weights[needed])
    chain, noise = mixed_chain(mdp.table, pairs, weights)
    unknown = _unknown(mdp, chain)
    noise += mdp.dynamics.reward_noise
    budget, next_values = Budget(max_seconds=MAX_SECONDS, threads=cores()), None
    if horizon is None:
        answer = solve_table(chain, auto, tol, budget, noise, mdp.states.__getitem__)
    else:
        values, next_values, schedule, bound = induct(chain, check_count("horizon", horizon, 1), budget, noise)
        answer = Answer(np.append(values, 0.0), schedule[0], bound, bound == math.inf)
    answer.values[:-1][unknown] = np.nan
    return Evaluation(mdp=mdp, next_values=next_values, **verdict(answer, tol))


def start_value(mdp: MDP, policy: Indices) -> float:
    """As `evaluate`, for a pair in every state, in this world as it stands. It looks only where the policy goes."""
    starts = mdp.live_starts[0]
    chain, states = reached_chain(mdp.table, policy, starts)
    noise, budget = mdp.dynamics.reward_noise, Budget(max_seconds=MAX_SECONDS)
    values = solve_table(chain, auto, 1e-10, budget, noise, lambda place: mdp.states[states[place]]).values
    return weighted(mdp.start[starts], values[: len(starts)])


_optima: weakref.WeakKeyDictionary[MDP, float] = weakref.WeakKeyDictionary()


def optimal_start_value(mdp: MDP) -> float:
    """In this world as it stands. It is remembered, since many runs ask."""
    if mdp not in _optima:
        _optima[mdp] = solve(mdp.still(), tol=1e-9).start_value
    return _optima[mdp]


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


def mixed_chain(table: Table, pairs: Indices, weights: Floats) -> tuple[Table, float]:
    """One pair for each state that has a choice, mixed from those chosen; and how much their rewards cancel."""
    order = np.argsort(pairs, kind="stable")
    pairs, weights = pairs[order], weights[order]
    first_choice = np.searchsorted(pairs, table.first_pair)
    acts = np.diff(first_choice) > 0
    begins = first_choice[:-1][acts]
    chosen = select(table, pairs, offsets(acts))
    if len(begins) == len(pairs):
        return chosen, 0.0
    reward, size = (np.add.reduceat(weights * rewards, begins) for rewards in (chosen.reward, np.abs(chosen.reward)))
    reward[np.abs(reward) <= 4 * EPSILON * size] = 0.0
    chain = chosen._replace(
        first_outcome=chosen.first_outcome[np.append(begins, len(pairs))].astype(INDEX),
        probability=chosen.probability * np.repeat(weights, np.diff(chosen.first_outcome)),
        reward=reward,
    )
    return chain, float((size - np.abs(reward)).max())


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


def choices(space: Space, policy: Any) -> tuple[Indices, Floats]:
    """The pairs that a policy may take, and the probability of each."""
    if isinstance(policy, Policy) and policy.space.matches(space):
        pairs = policy.pairs[policy.pairs != NONE]
        return pairs, np.ones(len(pairs))
    if isinstance(policy, str):
        if policy not in ("random", "uniform"):
            raise InputError(f"the only policy with a name is 'random', not {policy!r}.")
        return np.arange(space.pairs), 1 / space.action_counts[space.pair_state]
    if callable(policy):
        policy = {state: policy(state) for state, count in zip(space.states, space.action_counts) if count}
    pairs, weights = _from_mapping(space, policy) if isinstance(policy, Mapping) else _from_array(space, policy)
    if not (weights >= 0).all():
        bad = int(np.argmin(weights >= 0))
        raise InputError(f"the policy gives {space.describe(pairs[bad])} a probability of {weights[bad]:g}.")
    state = space.pair_state[pairs]
    totals = np.bincount(state, weights)[state]
    if (wrong := np.abs(totals - 1) > ROUNDING).any():
        bad = int(wrong.argmax())
        label = space.states[state[bad]]
        raise InputError(f"the policy's probabilities in state {label!r} add up to {totals[bad]:.6g}, not 1.")
    return pairs[weights > 0], (weights / totals)[weights > 0]


def _from_mapping(space: Space, policy: Mapping[Any, Any]) -> tuple[Indices, Floats]:
    pairs, weights = [], []
    for state, choice in policy.items():
        if space.action_counts[space.states.index(state)]:
            for action, weight in choice.items() if isinstance(choice, Mapping) else [(choice, 1.0)]:
                pairs.append(space.pair(state, action))
                weights.append(weight if type(weight) is float else check_number(f"a chance in {state!r}", weight))
    return np.array(pairs, np.int64), np.array(weights, float)


def _from_array(space: Space, policy: Any) -> tuple[Indices, Floats]:
    array, shape = np.asarray(policy), (len(space.states), len(space.actions))
    if array.shape == shape and array.dtype.kind in "fiub":
        return np.arange(space.pairs), array[space.pair_state, space.pair_action].astype(float)
    if array.shape != shape[:1] or array.dtype.kind not in "iu":
        raise InputError(
            f"a policy is a dict, a function, 'random', {shape[0]:,} action indices, or probabilities of shape {shape}."
        )
    pairs = np.flatnonzero(space.pair_action == array[space.pair_state])
    if (lacking := (np.bincount(space.pair_state[pairs], minlength=shape[0]) == 0) & (space.action_counts > 0)).any():
        state = int(lacking.argmax())
        raise InputError(f"state {space.states[state]!r} has no action of index {array[state]}.")
    return pairs, np.ones(len(pairs))
