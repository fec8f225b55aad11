"""Real-time dynamic programming, with a bound at the start.

Values start above the truth and stay there, and what the greedy policy exactly earns is below it. Trials go on
until the two are within `tol`. Without a discount, a dead end or a cycle of zero reward could hold the policy
for ever. If that persists, the part that the trials have seen is solved exactly, and they go on from there.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ..mdp.costs import oriented
from ..mdp.functions import ImplicitMDP
from ..mdp.limits import LARGEST_REWARD
from ..mdp.policy import best_by_state
from ..mdp.problem import MDP, Problem
from ..mdp.roles import state_values
from ..mdp.space import members, offsets
from ..mdp.table import Table
from ..problems.loader import load_mdp
from ..runtime.errors import InputError
from ..runtime.rng import streams
from ..runtime.types import INDEX, NONE, Floats, Indices
from .bounds import Answer
from .frontier import GrowingTable, WholeTable
from .graph import Graph
from .job import Budget
from .methods import auto
from .sweeps import action_values
from .tables import keep_pairs, select
from .totals import UndefinedValueError, solve_table
from .trials import Trials, envelope, run_trials
from .undiscounted import soonest

_STUCK_AFTER = 200  # updates for each state seen, before a policy that never ends is taken to be stuck


class TrialAnswer(NamedTuple):
    mdp: MDP  # the model, or as much of one given as functions as the trials reached
    values: Floats  # (states,) upper bounds
    policy: Indices
    updates: Indices  # (states,)
    error_bound: float  # on the start's value
    converged: bool


def rtdp(problem: Any, heuristic: Any, tol: float, budget: Budget, seed: int | None) -> TrialAnswer | None:
    """Back up the states that greedy trials from the start pass through."""
    return _solve(problem, heuristic, tol, budget, seed, labelled=False)


def lrtdp(problem: Any, heuristic: Any, tol: float, budget: Budget, seed: int | None) -> TrialAnswer | None:
    """As RTDP, but trials stop at states that are labelled as solved."""
    return _solve(problem, heuristic, tol, budget, seed, labelled=True)


TRIAL_METHODS = {"rtdp": rtdp, "lrtdp": lrtdp}


def _solve(
    problem: Any, heuristic: Any, tol: float, budget: Budget, seed: int | None, labelled: bool
) -> TrialAnswer | None:
    """None where some value is plus infinity, which no trial can show."""
    model: WholeTable | GrowingTable
    heuristic = state_values(heuristic, problem.states if isinstance(problem, Problem) else None)
    if isinstance(problem, ImplicitMDP):
        model = GrowingTable(
            problem, oriented(problem, _upper_bound_of_functions(problem)) if heuristic is None else heuristic
        )
    else:
        mdp = load_mdp(problem).at(math.inf)
        if heuristic is not None:
            _check_heuristic(mdp, (model := WholeTable(mdp, heuristic)).trials.values)
        elif (highest := _upper_bound_of_table(mdp)) < math.inf:
            model = WholeTable(mdp, oriented(mdp, highest))
        else:
            return None

    (rng,), residual, solved_at = streams(seed, 1), tol, 0
    before, skipped = -math.inf, 0
    chunk = max(2_000_000 * len(model.trials.values) // len(model.trials.table.successor), 2_000)
    while True:
        seen, all_solved = int(np.count_nonzero(model.trials.updates)), False
        due = min(budget.updates + min(budget.updates // 4, _STUCK_AFTER * seen) + 200, budget.max_updates)
        while budget.updates < due and not (all_solved or (budget.updates and budget.spent())):
            count = int(min(chunk, due - budget.updates))
            done, all_solved = run_trials(model.trials, rng, labelled, residual, count)
            model.make_room()
            budget.updates += done
        trials = model.trials
        upper = _at_start(trials, trials.values[trials.starts])
        # Evaluating can cost far more than the trials did, and is seldom of use while the start is still falling.
        is_falling, before = before - upper > 10 * tol, upper
        skipped = skipped + 1 if is_falling and skipped < 3 and not (all_solved or budget.spent()) else 0
        if skipped:
            continue
        policy, lower, noise, is_stuck = _earned(trials, tol / 10, _lower_bound(problem))
        if budget.spent() and isinstance(model, WholeTable) and trials.table.gamma == 1:
            candidate = _earned(trials._replace(policy=_made_proper(trials)), tol / 10, -math.inf)
            policy, lower, noise, is_stuck = candidate if candidate[1] > lower else (policy, lower, noise, is_stuck)
        if lower > -math.inf and lower - noise - 1e-9 * abs(lower) > upper:
            raise _too_pessimistic(problem, "the start", upper, lower)
        bound = 0.0 if upper == -math.inf else max(upper - lower, 0) + noise
        is_at_rounding = bound <= 4 * noise
        if bound <= tol and isinstance(model, WholeTable) and trials.table.gamma == 1 and upper > -math.inf:
            policy, bound = _soonest_within_bound(trials, policy, bound, upper, tol)
        if bound <= tol or is_at_rounding or budget.spent():
            mdp, order = model.listed()
            policy = np.pad(policy, (0, len(model.trials.values) - len(policy)), constant_values=NONE)
            by_state = model.trials.values[order], policy[order], model.trials.updates[order]
            return TrialAnswer(mdp, *by_state, float(bound), bool(bound <= tol or is_at_rounding))
        if is_stuck and (all_solved or budget.updates - solved_at > _STUCK_AFTER * seen):
            _solve_seen_part(problem, model, tol * 1e-4, budget)
            solved_at = budget.updates
        elif all_solved:
            residual *= min(tol / bound / 2, 0.5) if bound < math.inf else 0.5
        if all_solved or solved_at == budget.updates:
            trials.solved[:] = False


def _check_heuristic(mdp: MDP, values: Floats) -> None:
    """One that is too low would give a wrong answer with a false bound. On a whole table, that can be ruled out."""
    slack = 1e-12 * np.abs(values).max(where=values > -math.inf, initial=0)
    rises = best_by_state(mdp.space.first_pair, action_values(mdp.table, values)) > values[:-1] + slack
    if rises.any() or (mdp.gamma == 1 and values.min() < 0 <= mdp.table.reward.max()):
        exact = solve_table(mdp.table, auto, 1e-9, Budget(), name=mdp.states.__getitem__)
        if (low := exact.values - exact.error_bound - slack > values).any():
            state = int(low.argmax())
            raise _too_pessimistic(mdp, f"state {mdp.states[state]!r}", values[state], exact.values[state])


def _too_pessimistic(problem: Any, place: str, guess: float, earned: float) -> InputError:
    side, verb = ("high", "costs") if problem.minimize else ("low", "earns")
    guess, earned = oriented(problem, guess), oriented(problem, earned)
    return InputError(f"the heuristic is too {side}: it gives {place} {guess:.9g}, and a policy {verb} {earned:.9g}.")


def _upper_bound_of_table(mdp: MDP) -> float:
    """A number that no value exceeds."""
    ends = mdp.table.successor == len(mdp.states)
    on_the_way, at_the_end = (float(mdp.outcome_reward.max(where=where, initial=0)) for where in (~ends, ends))
    if mdp.gamma < 1:
        return max(on_the_way / (1 - mdp.gamma), at_the_end)
    if on_the_way == 0:
        return at_the_end
    # With no discount, rewards on the way add up to no simple bound. A rough solution gives one.
    rough = solve_table(mdp.table, auto, on_the_way, Budget(), name=mdp.states.__getitem__)
    return float(rough.values.max() + rough.error_bound)


def _upper_bound_of_functions(model: ImplicitMDP) -> float:
    if (most := model.reward_range[1]) is None or (most > 0 and model.gamma == 1):
        side, limit = ("above", "min_reward (at least") if model.minimize else ("below", "max_reward (at most")
        raise InputError(
            f"no safe start can be derived for states that have not been seen. Give a heuristic that is never {side} "
            f"a state's value, or give the model a {limit} 0, if there is no discount)."
        )
    return most / (1 - model.gamma) if most > 0 else 0.0


def _lower_bound(problem: Any) -> float:
    """A number that no state which has not been seen is worth less than."""
    least = problem.reward_range[0] if isinstance(problem, ImplicitMDP) else None
    if least is None or (least < 0 and problem.gamma == 1):
        return -math.inf
    return float(least / (1 - problem.gamma)) if least < 0 else 0.0


def _at_start(trials: Trials, values: Floats) -> float:
    return float(np.sum(np.diff(trials.start_weights) * values))


def _part(trials: Trials, states: Indices, pairs: Indices, first_pair: Indices) -> Table:
    """The table of these pairs, among these states. Leaving them ends the episode, with the value of where it leads."""
    table = select(trials.table, pairs, first_pair)
    rank = np.full(len(trials.values), len(states), INDEX)
    rank[states] = np.arange(len(states))
    inner = rank[table.successor]
    outside = np.flatnonzero((inner == len(states)) & (table.successor != trials.end))
    gains = table.gamma * table.probability[outside] * trials.values[table.successor[outside]]
    np.add.at(table.reward, np.searchsorted(table.first_outcome, outside, "right") - 1, gains)
    return table._replace(successor=inner)


def _earned(trials: Trials, tol: float, lowest: float) -> tuple[Indices, float, float, bool]:
    """The greedy policy, its value at the start, the noise in that, and whether it can go on for ever."""
    policy = trials.policy.copy()
    states = trials.met[: envelope(trials, policy)].copy()
    acts = policy[states] != NONE
    if not acts.any() and (trials.row[states] != NONE).all():  # every start has ended
        return policy, 0.0, 0.0, False
    chain = _part(trials, states, policy[states][acts], offsets(acts))
    graph = Graph(chain)
    is_stuck = chain.gamma == 1 and not graph.reaching(graph.everything()).all()
    if (fringe := trials.row[states] == NONE).any():
        if lowest == -math.inf:
            return policy, -math.inf, 0.0, is_stuck
        chain.reward[:] += action_values(
            chain._replace(reward=np.zeros(len(chain.reward))), np.append(fringe * lowest, 0)
        )
    try:
        answer = solve_table(chain, auto, tol, Budget(max_updates=10**7 + 5_000 * len(states)))
    except UndefinedValueError:
        return policy, -math.inf, 0.0, True
    sizes = np.abs(trials.values[states])
    noise = answer.error_bound + 1e-12 * sizes.max(where=sizes < math.inf, initial=0)
    value = _at_start(trials, answer.values[: len(trials.starts)])
    return (policy, value, noise, is_stuck) if noise < math.inf else (policy, -math.inf, 0.0, is_stuck)


def _made_proper(trials: Trials) -> Indices:
    """The trials' policy, made to head for the end wherever it is untried or would cycle: for a run cut short."""
    graph = Graph(trials.table)
    policy = graph.ending(trials.policy[:-1])
    return np.append(np.where(policy == NONE, trials.policy[:-1], policy), NONE)


def _soonest_within_bound(
    trials: Trials, policy: Indices, bound: float, upper: float, tol: float
) -> tuple[Indices, float]:
    """The policy that ends soonest, with its bound, if that is within `tol` too."""
    if np.array_equal(quicker := _soonest(trials, policy, tol), policy):
        return policy, bound
    quicker, lower, noise, _ = _earned(trials._replace(policy=quicker), tol / 10, -math.inf)
    own_bound = max(upper - lower, 0) + noise
    return (quicker, own_bound) if own_bound <= tol else (policy, bound)


def _soonest(trials: Trials, policy: Indices, tol: float) -> Indices:
    """`policy`, made to end soonest where actions tie among the states that it or the trials have been to."""
    table, graph = trials.table, Graph(trials.table)
    if table.reward.min() == table.reward.max() != 0:  # equal totals are equal times
        return policy
    is_seen = np.append((policy[:-1] != NONE) & np.isfinite(trials.values[:-1]), True)
    stays = np.logical_and.reduceat(is_seen[table.successor], table.first_outcome[:-1]) & is_seen[graph.pair_state]
    part, pairs = keep_pairs(table, stays)
    if len(pairs) == 0:
        return policy
    own = np.where((policy[:-1] != NONE) & stays[policy[:-1]], np.searchsorted(pairs, policy[:-1]), NONE)
    quickest = soonest(part, np.where(is_seen, trials.values, 0.0), own, tol / 100, Budget())
    return np.append(np.where(quickest == NONE, policy[:-1], pairs[quickest]), NONE)


def _solve_seen_part(problem: Any, model: WholeTable | GrowingTable, tol: float, budget: Budget) -> None:
    trials = model.trials
    states = np.flatnonzero(((trials.updates > 0) | (trials.values == -math.inf)) & (trials.row != NONE))
    pairs, first_pair = members(trials.table.first_pair, trials.row[states])
    table = _part(trials, states, pairs.astype(np.int64), first_pair)
    spent = budget.same_deadline()
    table.reward[table.reward == -math.inf] = -LARGEST_REWARD
    answer: Answer = solve_table(table, auto, tol, spent, name=lambda place: model.label(states[place]))
    if (answer.values == math.inf).any():
        state = states[answer.values.argmax()]
        raise _too_pessimistic(problem, f"state {model.label(state)!r}", trials.values[state], math.inf)
    trials.values[states] = np.minimum(trials.values[states], answer.values[:-1] + answer.error_bound)
    trials.policy[states] = np.where(answer.policy == NONE, NONE, pairs[answer.policy].astype(np.int64))
    model.trials = trials._replace(margin=2 * float(answer.error_bound))  # or a cycle would win back by that much
    shares = np.full(len(states), spent.updates // len(states))
    trials.updates[states] += shares
    budget.updates += int(shares.sum())
