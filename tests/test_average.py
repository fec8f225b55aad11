"""The average criterion, against a linear program and against every policy in exact fractions."""

import itertools
from fractions import Fraction

import numpy as np
import pytest
from exact_twin import policy_values
from helpers import from_dict
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog
from test_solver_properties import build, models

import tabplan as tp


def exact(outcomes, policy):
    """By state, the gain and the bias: the first two terms of the discounted value, as the discount nears 1."""
    gap = Fraction(1, 10**30)
    near, nearer = (policy_values(outcomes, policy, 1 - gap / share) for share in (1, 2))
    gains = {state: gap * (nearer[state] - near[state]) for state in outcomes}
    return [(round(gains[state], 20), round(near[state] - gains[state] / gap, 20)) for state in outcomes]


def by_linear_program(P, R):
    """Puterman (1994), section 9.3: the least g with g >= P g and g + h >= r + P h."""
    states, actions = R.shape
    own, after = np.repeat(np.eye(states), actions, axis=0), P.reshape(-1, states)
    rows = np.block([[after - own, np.zeros_like(own)], [-own, after - own]])
    limits = np.append(np.zeros(R.size), -R.ravel())
    return linprog(np.repeat([1, 0], states), rows, limits, bounds=(None, None)).x[:states]


@settings(max_examples=700)
@given(models())
def test_the_gain_is_the_best_and_so_is_the_bias_among_such_policies(outcomes):
    solution = tp.solve(build(outcomes, 1), criterion="average")
    every = [exact(outcomes, dict(zip(outcomes, choice))) for choice in itertools.product(*outcomes.values())]
    assert solution.converged and solution.error_bound <= 1e-6 and solution.bias_error_bound <= 1e-5
    for state, (gain, bias) in enumerate(exact(outcomes, solution.policy)):
        assert abs(Fraction(solution.gains[state]) - gain) <= solution.error_bound + 1e-19
        assert abs(Fraction(solution.bias[state]) - bias) <= solution.bias_error_bound + 1e-19
        assert gain == max(policy[state][0] for policy in every)
    best_gains = [policy for policy in every if [gain for gain, _ in policy] == pytest.approx(solution.gains, abs=1e-9)]
    assert solution.bias == pytest.approx([max(each[state][1] for each in best_gains) for state in outcomes], abs=1e-6)


@settings(max_examples=200)
@given(models(), st.integers(1, 40))
def test_the_bound_holds_when_the_budget_runs_out(outcomes, budget):
    solution = tp.solve(build(outcomes, 1), criterion="average", max_updates=budget)
    every = [exact(outcomes, dict(zip(outcomes, choice))) for choice in itertools.product(*outcomes.values())]
    for state, (gain, _) in enumerate(exact(outcomes, solution.policy)):
        for truth in gain, max(policy[state][0] for policy in every):
            assert abs(Fraction(solution.gains[state]) - truth) <= solution.error_bound + 1e-19


@settings(max_examples=200)
@given(models())
def test_evaluating_a_random_policy(outcomes):
    mixed = {s: {0: [(p / len(by), *rest) for a in by for p, *rest in by[a]]} for s, by in outcomes.items()}
    found = tp.evaluate(build(outcomes, 1), "random", criterion="average")
    gains, bias = np.array(exact(mixed, dict.fromkeys(mixed, 0)), float).T
    assert found.converged and np.abs(found.gains - gains).max() <= found.error_bound + 1e-15
    assert np.abs(found.bias - bias).max() <= found.bias_error_bound + 1e-15 <= 1e-5


@pytest.mark.parametrize("kind", ["mixing", "periodic", "multichain"])
@pytest.mark.parametrize("seed", range(4))
def test_against_a_linear_program(kind, seed):
    rng, states = np.random.default_rng(seed), np.arange(60)
    may_follow = {
        "mixing": np.ones((60, 60), bool),
        "periodic": (states[:, None] + 1) % 5 == states % 5,
        "multichain": (states[:, None] // 10 == states // 10) | (states[:, None] < 20),
    }[kind]
    weights = rng.random((60, 3, 60)) * may_follow[:, None]
    weights *= weights >= np.sort(weights)[..., -2:-1]
    P, R = weights / weights.sum(-1, keepdims=True), rng.normal(size=(60, 3))
    solution = tp.solve(tp.MDP.from_arrays(P, R), criterion="average")
    assert solution.error_bound <= 1e-8 and solution.gains == pytest.approx(by_linear_program(P, R), abs=1e-7)
    assert (np.ptp(solution.gains) > 1e-3) == (kind == "multichain") or kind == "periodic"
    earned = tp.evaluate(solution.mdp, solution.policy, criterion="average")
    assert earned.gains == pytest.approx(solution.gains, abs=1e-8)
    assert earned.bias == pytest.approx(solution.bias, abs=1e-6)


def test_a_long_queue_has_its_closed_form():
    """With arrivals at 0.3 and services at 0.31, the length is geometric, cut at the room that there is."""
    queue = tp.MDP.from_events(
        {"length": range(3000)},
        ["serve"],
        {1: 0.3, -1: 0.31, 0: 0.39},
        lambda state, _, change: (min(max(state.length + change, 0), 2999), state.length),
        minimize=True,
    )
    weights, solution = (0.3 / 0.31) ** np.arange(3000), tp.solve(queue, criterion="average")
    assert solution.converged and abs(solution.gain - np.arange(3000) @ weights / weights.sum()) <= solution.error_bound
    assert abs(solution.bias @ weights / weights.sum()) < 1e-3


def test_a_rare_move_to_a_better_class_is_worth_waiting_for():
    world = {"a": {"stay": [(1, "a", 5)], "wait": [(1 - 1e-9, "a", 0), (1e-9, "b", 0)]}, "b": {"stay": [(1, "b", 6)]}}
    solution = tp.solve(from_dict(world, 0.5), criterion="average")
    assert solution.policy["a"] == "wait" and solution.gain == pytest.approx(6, abs=1e-6) and solution.converged


def test_a_rare_move_to_a_worse_class_is_not_worth_a_higher_reward():
    world = {
        "a": {"greed": [(1 - 1e-13, "a", 9), (1e-13, "b", 9)], "stay": [(1, "a", 5)]},
        "b": {"stay": [(1, "b", 4.9)]},
    }
    solution = tp.solve(from_dict(world, 0.5), criterion="average")
    assert solution.policy["a"] == "stay" and solution.gain == pytest.approx(5, abs=1e-6)


def test_what_a_result_shows(cli, tmp_path):
    world = {"day": {"work": [(1, "night", 3)]}, "night": {"sleep": [(1, "day", 1)], "work": [(1, "day", 0)]}}
    costs = tp.solve(from_dict(world, 0.9), criterion="average", minimize=True)
    assert (costs.gain, costs.policy["night"]) == (pytest.approx(1.5), "work")
    assert costs.bias == pytest.approx([0.75, -0.75]) and costs.q["night"] == pytest.approx(
        {"sleep": 0.25, "work": -0.75}
    )
    assert list(costs.to_frame()) == ["state", "action", "gain", "bias"]
    assert "Average cost per step, from the start: 1.5" in costs.view().lines
    found = cli("solve", "forest", "--criterion", "average", "--json", "--out", tmp_path)
    assert found["gain"] == pytest.approx(0.81 * 4)  # waiting, the forest is old after two years with no fire
    again = cli("evaluate", "forest", tmp_path / "policy.csv", "--criterion", "average", "--json")
    assert again["gain"] == pytest.approx(found["gain"])


def test_what_does_not_go_with_it_is_refused():
    for options in {"gamma": 0.9}, {"horizon": 3}, {"method": "rtdp"}:
        with pytest.raises(tp.InputError, match="average criterion"):
            tp.solve("forest", criterion="average", **options)
    with pytest.raises(tp.InputError, match="criterion='average'"):
        print(tp.solve("forest").gain)


def test_a_stock_that_dies_out_only_after_ages():
    """Every policy gains 0 in the end, and the bias is about 1e90."""

    def grow(state, harvest, change):
        return (min(state.stock + change, 99), harvest) if state.stock else (0, 0)

    events = lambda state, harvest: {1: 0.9 - harvest / 20, -1: 0.1 + harvest / 20}  # noqa: E731
    solution = tp.solve(tp.MDP.from_events({"stock": range(100)}, [0, 1], events, grow, start=50), criterion="average")
    assert solution.converged and solution.gain == 0 and "cannot find the bias" in solution.message
    assert np.isnan(solution.bias).all() and solution.bias_error_bound == np.inf and solution.policy[99] == 1
    assert solution.plot().axes
