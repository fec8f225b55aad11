"""On small random MDPs, cycles and a discount of 1 among them, the bound always holds."""

import math
from fractions import Fraction

import numpy as np
import pytest
from exact_twin import UNDEFINED, optimal_values, policy_values
from helpers import METHODS
from hypothesis import given, settings
from hypothesis import strategies as st

import tabplan as tp


@st.composite
def models(draw):
    states = draw(st.integers(1, 5))
    rewards = draw(
        st.sampled_from([[0, 0, 0, 1], [0, -1, -2], [0, 0, 1, -1, -1, -3], [Fraction(n, 10) for n in range(-3, 3)]])
    )
    outcome = st.tuples(
        st.sampled_from([1, 1, 2, 30]),
        st.integers(0, states - 1),
        st.sampled_from(rewards),
        st.sampled_from([False] * 4 + [True]),
    )

    def pair():
        drawn = draw(st.lists(outcome, min_size=1, max_size=draw(st.sampled_from([1, 1, 2, 3]))))
        total = sum(weight for weight, *_ in drawn)
        return [(Fraction(weight, total), to, Fraction(reward + 2 * ends), ends) for weight, to, reward, ends in drawn]

    return {state: {action: pair() for action in range(draw(st.integers(1, 3)))} for state in range(states)}


GAMMAS = st.sampled_from([Fraction(text) for text in ("1", "1", "1", "1", "0.999", "0.9", "0.5", "0")])


def build(outcomes, gamma):
    start = dict.fromkeys(outcomes, 1 / len(outcomes))
    return tp.MDP.from_function(start, outcomes.get, lambda s, a: outcomes[s][a], float(gamma))


def assert_within(values, expected, bound):
    for value, truth in zip(values, (expected[state] for state in range(len(values)))):
        assert truth != UNDEFINED
        assert value == truth if math.isinf(truth) or math.isinf(value) else abs(Fraction(value) - truth) <= bound


@settings(max_examples=1500)
@given(models(), GAMMAS, st.sampled_from([1e-2, 1e-6, 1e-15]))
def test_the_bound_holds_and_the_policy_earns_the_values(outcomes, gamma, tol):
    mdp, (best, some_undefined) = build(outcomes, gamma), optimal_values(outcomes, gamma)
    for method in METHODS:
        try:
            solution = tp.solve(mdp, method, tol=tol)
        except tp.UndefinedValueError:
            assert some_undefined
            continue
        assert solution.converged and solution.error_bound <= max(tol, 1e-6)
        assert_within(solution.values, best, solution.error_bound)
        earned = policy_values(outcomes, solution.policy, gamma)
        # Where every policy loses without end, any will do.
        earned |= {state: -math.inf for state in outcomes if best[state] == -math.inf}
        assert_within(solution.values, earned, solution.error_bound)


@settings(max_examples=400)
@given(models(), GAMMAS, st.sampled_from(list(METHODS)), st.integers(1, 30))
def test_the_bound_holds_when_the_budget_runs_out(outcomes, gamma, method, budget):
    best, some_undefined = optimal_values(outcomes, gamma)
    if not some_undefined:
        solution = tp.solve(build(outcomes, gamma), method, max_updates=budget)
        assert_within(solution.values, best, solution.error_bound)
        assert solution.converged == (solution.error_bound <= 1e-6)


@settings(max_examples=400)
@given(models(), GAMMAS, st.booleans())
def test_evaluation(outcomes, gamma, at_random):
    mdp, policy = build(outcomes, gamma), dict.fromkeys(outcomes, 0)
    if at_random:
        outcomes = {s: {0: [(p / len(by), *rest) for a in by for p, *rest in by[a]]} for s, by in outcomes.items()}
    expected = policy_values(outcomes, policy, gamma)
    if UNDEFINED in expected.values():
        with pytest.raises(tp.UndefinedValueError):
            tp.evaluate(mdp, "random" if at_random else policy)
    else:
        evaluation = tp.evaluate(mdp, "random" if at_random else policy)
        assert_within(evaluation.values, expected, evaluation.error_bound)
        assert evaluation.error_bound < 1e-6


@given(models(), GAMMAS, st.integers(1, 6))
def test_horizons(outcomes, gamma, horizon):
    solution = tp.solve(build(outcomes, gamma), horizon=horizon)
    best = earned = dict.fromkeys(outcomes, Fraction(0))

    def backup(pair, later):
        return sum(p * (r + (0 if ends else gamma * later[to])) for p, to, r, ends in pair)

    for step in reversed(range(horizon)):
        best = {s: max(backup(pair, best) for pair in outcomes[s].values()) for s in outcomes}
        earned = {s: backup(outcomes[s][solution.policy_at(step)[s]], earned) for s in outcomes}
    assert_within(solution.values, best, solution.error_bound)
    assert_within(solution.values, earned, solution.error_bound)


def banded(rng, kind, states=900):
    """Successors and chances for chains that take each route of the default method."""
    here = np.arange(states)[:, None, None]
    if kind == "long rows":
        successors = here + rng.integers(-40, 40, (states, 4, 1)) + np.arange(20)
    elif kind == "far jumps":
        successors = here + rng.integers(-9, 9, (states, 4, 20)) + states // 2 * (rng.random((states, 4, 20)) < 0.002)
    elif kind == "drift":
        successors = (here + rng.integers(0, 3, (states, 4, 3))) % states
    elif kind == "periodic":
        successors = (here // 90 + 1) % 10 * 90 + rng.integers(90, size=(states, 4, 3))
    else:
        successors = here + rng.choice([-30, -1, 1, 30], (states, 4, 6))
    return successors.clip(0, states - 1), rng.dirichlet(np.ones(successors.shape[-1]), (states, 4))


@pytest.mark.parametrize("gamma", [0.9, 0.9999])
@pytest.mark.parametrize("ending", ["none", "absorbing", "terminal"])
@pytest.mark.parametrize("kind", ["long rows", "far jumps", "drift", "periodic", "square"])
def test_larger_models_against_dense_policy_iteration(kind, ending, gamma):
    rng = np.random.default_rng(len(kind) + len(ending))
    successors, chances = banded(rng, kind)
    states, P = np.arange(900), np.zeros((900, 4, 900))
    np.add.at(P, (states[:, None, None], np.arange(4)[:, None], successors), chances)
    R = rng.normal(size=(900, 4)) + np.sin(states / 50)[:, None]
    if ending != "none":
        P[450], R[450] = states == 450, 0
    policy, better = None, R.argmax(1)
    while not np.array_equal(policy, better):
        policy = better
        values = np.linalg.solve(np.eye(900) - gamma * P[states, policy], R[states, policy])
        q = R + gamma * P @ values
        better = np.where(q.max(1) > q[states, policy] + 1e-10, q.argmax(1), policy)
    mdp = tp.MDP.from_arrays(P, R, gamma, terminal=[450] * (ending == "terminal"))
    solution = tp.solve(mdp, max_seconds=60)
    assert solution.converged and np.abs(solution.values - values).max() <= solution.error_bound + 2e-8
    for budget in 2_000, 20_000:
        early = tp.solve(mdp, max_updates=budget)
        assert np.abs(early.values - values).max() <= early.error_bound + 2e-8
