"""A discount of 1: which of many optimal policies is returned, and what agents learn."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from exact_twin import average_rewards, optimal_values, policy_values
from gymnasium.envs.toy_text.frozen_lake import generate_random_map
from helpers import METHODS, from_dict
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog
from test_solver_properties import build, models

import tabplan as tp


def lake(size, frozen, seed, **options):
    return tp.load("gym:FrozenLake-v1", gamma=1, desc=generate_random_map(size, frozen, seed), **options)


@pytest.mark.parametrize("method", METHODS)
def test_with_no_end_the_policy_has_the_best_average(method):
    for rewards, best in ([1, 5], 1), ([5, 1], 0), ([-5, -1], 1):
        solution = tp.solve(tp.MDP.from_arrays(np.ones((1, 2, 1)), [rewards], 1), method)
        assert solution.policy[0] == best and "best on average" in solution.message


def test_equal_averages_are_told_apart_by_what_comes_first():
    world = {"a": {"dear": [(1, "b", -100)], "cheap": [(1, "b", -1)]}, "b": {"stay": [(1, "b", 2)]}}
    assert tp.solve(from_dict(world, 1)).policy["a"] == "cheap"


@settings(max_examples=500)
@given(models())
def test_infinite_values_come_with_the_best_average(outcomes):
    best, some_undefined = optimal_values(outcomes, 1)
    if some_undefined:
        return
    policies = [dict(zip(outcomes, choice)) for choice in itertools.product(*outcomes.values())]
    ours = average_rewards(outcomes, tp.solve(build(outcomes, 1)).policy)
    for state in (state for state in outcomes if math.isinf(best[state])):
        assert ours[state] == max(average_rewards(outcomes, policy)[state] for policy in policies)


@settings(max_examples=500)
@given(models())
def test_of_the_optimal_policies_it_takes_one_that_ends_soonest(outcomes):
    best, some_undefined = optimal_values(outcomes, 1)
    if some_undefined or any(map(math.isinf, best.values())):
        return
    steps = {s: {a: [(p, to, -1, ends) for p, to, _, ends in by[a]] for a in by} for s, by in outcomes.items()}
    policies = [dict(zip(outcomes, choice)) for choice in itertools.product(*outcomes.values())]
    times = [policy_values(steps, policy, 1) for policy in policies if policy_values(outcomes, policy, 1) == best]
    ours = policy_values(steps, tp.solve(build(outcomes, 1)).policy, 1)
    assert all(ours[state] == pytest.approx(max(time[state] for time in times), abs=1e-3) for state in outcomes)


@pytest.mark.parametrize("method", [*METHODS, "lrtdp"])
def test_the_large_lake_is_won_within_its_time_limit(method):
    solution = tp.solve("gym:FrozenLake8x8-v1", method, gamma=1)
    within = tp.evaluate("gym:FrozenLake8x8-v1", solution.policy, gamma=1, horizon=200, otherwise="random").start_value
    assert solution.start_value == pytest.approx(1, abs=1e-6) and within > 0.85
    assert solution.time_limited_value == pytest.approx(within)


def test_absorbing_states_count_as_the_end():
    P, R = np.zeros((3, 2, 3)), np.zeros((3, 2))
    P[0, 0, [0, 2]], P[0, 1, 1], P[1, :, 2], P[2, :, 2] = [0.99, 0.01], 1, 1, 1
    R[0, 0], R[1] = 0.01, 1
    assert tp.solve(tp.MDP.from_arrays(P, R, 1)).policy[0] == 1


def test_a_time_limit_is_shown_where_it_matters(cli):
    assert "Within the time limit of 200 steps, the policy earns 0.88" in cli(
        "solve", "gym:FrozenLake8x8-v1", "--gamma", 1
    )
    assert "time limit of 100 steps" in cli("learn", "gym:FrozenLake-v1", "--gamma", 1)
    assert "time limit" not in cli("solve", "gym:Taxi-v4")
    assert cli("solve", "dyna-maze", "--json")["time_limited_value"] is None
    coin = tp.load(from_dict({0: {"go": [(0.5, 0, 1), (0.5, 0, 1, True)]}}, 1), max_episode_steps=3)
    assert tp.evaluate(coin, "random").time_limited_value == tp.learn(coin, steps=9).time_limited_value == 1.75


@pytest.mark.parametrize(("size", "frozen"), [(32, 0.9), (32, 0.95), (24, 0.92), (48, 0.9)])
def test_large_lakes_converge(size, frozen):
    for seed in range(5):
        solution = tp.solve(world := lake(size, frozen, seed))
        assert solution.converged and solution.error_bound <= 1e-6
        assert tp.evaluate(world, solution.policy).values == pytest.approx(solution.values, abs=1e-6)


def test_large_lakes_of_losses_converge():
    assert all(tp.solve(lake(32, 0.9, seed, reward_schedule=(0, -1, 0))).converged for seed in range(5))


def test_a_lake_where_a_policy_can_linger_matches_a_linear_program():
    world = lake(32, 0.9, 4)
    states = len(world.states)
    rows, rewards = np.zeros((4 * states, states)), np.zeros(4 * states)
    for row, (state, action) in enumerate(itertools.product(range(states), range(4))):
        rows[row, state] -= 1
        for chance, to, reward, ends in world.outcomes(state, action):
            rows[row, to] += chance * (not ends)
            rewards[row] += chance * reward
    assert tp.solve(world).start_value == pytest.approx(linprog(np.ones(states), rows, -rewards).x[0], abs=1e-5)


def regimes(switch, gain, length):
    """Two rings of states, left with chance `switch`. One pays -1 a step, and the other `gain`."""

    def ring(name, other, reward):
        return {
            (name, place): {"on": [(1 - switch, (name, (place + 1) % length), reward), (switch, (other, 0), reward)]}
            for place in range(length)
        }

    world = ring("poor", "rich", -1) | ring("rich", "poor", gain)
    world["poor", 0]["quit"] = [(1, "end", 3, True)]
    return from_dict(world, 1)


@pytest.mark.parametrize("length", [1, 2, 5])
@pytest.mark.parametrize("switch", [1e-3, 1e-9, 1e-12, 1e-13])
def test_a_rare_switch_into_an_endless_gain(switch, length):
    solution = tp.solve(regimes(switch, 2, length))
    assert solution.start_value == math.inf and solution.policy["poor", 0] == "on"
    assert tp.solve(regimes(switch, 0.5, length)).start_value == pytest.approx(3)


@pytest.mark.parametrize(("switch", "gain"), [(1e-12, 1), (1e-15, 1.001), (1e-17, 2)])
def test_a_gain_that_rounding_hides_is_refused(switch, gain):
    with pytest.raises(tp.UndefinedValueError, match="floating point cannot tell"):
        tp.solve(regimes(switch, gain, 2))


@settings(max_examples=500)
@given(models(), st.data())
def test_rare_outcomes_never_hide_an_endless_gain(outcomes, data):
    for pair in (pair for by in outcomes.values() for pair in by.values() if len(pair) == 2):
        if data.draw(st.booleans()):
            pair[:] = (1 - Fraction(1, 10**12), *pair[0][1:]), (Fraction(1, 10**12), *pair[1][1:])
    best, some_undefined = optimal_values(outcomes, 1)
    if not some_undefined:
        try:
            values = tp.solve(build(outcomes, 1), max_seconds=2).values
        except tp.UndefinedValueError:
            return
        assert [value == math.inf for value in values] == [best[state] == math.inf for state in outcomes]


def test_rewards_that_cancel_on_a_large_map_are_no_gain():
    height, size = np.random.default_rng(0).random((40, 40)) * 1e3, 40

    def outcomes(cell, move):
        for chance, (down, right) in (0.7, move), (0.3, move[::-1]):
            to = min(max(cell[0] + down, 0), size - 1), min(max(cell[1] + right, 0), size - 1)
            ends = to == (size - 1, size - 1)
            yield chance, to, height[to] - height[cell] + 2e3 * ends, ends

    solution = tp.solve(tp.MDP.from_function((0, 0), [(0, 1), (1, 0), (0, -1), (-1, 0)], outcomes, 1))
    assert solution.start_value == pytest.approx(2e3 + height[-1, -1] - height[0, 0])


@pytest.mark.parametrize("agent", ["dyna-q", "prioritized-sweeping"])
@pytest.mark.parametrize("options", [{}, {"map_name": "8x8"}, {"desc": generate_random_map(4, 0.8, 5)}], ids=str)
def test_agents_learn_lakes(agent, options):
    world = tp.load("gym:FrozenLake-v1", gamma=1, **options)
    earned = [tp.learn(world, agent, steps=200_000, seed=seed).policy_value for seed in range(10)]
    assert np.median(earned) > 0.9 * tp.solve(world).start_value


@pytest.mark.parametrize("agent", ["dyna-q", "prioritized-sweeping"])
def test_values_stay_undiscounted_where_no_loop_holds_them_up(agent):
    assert tp.learn("gym:CliffWalking-v1", agent, gamma=1, steps=20_000).values[36] == pytest.approx(-13)
    assert tp.learn("dyna-maze", agent, gamma=1, steps=20_000).q[(2, 0), "up"] == pytest.approx(1)


def test_a_loop_is_drained_on_a_known_model():
    planner = tp.Dyna(model="known", update="expected", initial_value=5).start("gym:FrozenLake-v1", gamma=1)
    planner.plan(2_000_000)
    assert planner.values[0] == pytest.approx(14 / 17, abs=0.06)


@pytest.mark.parametrize("stop", [1024, 5000, 8192])
def test_stopping_and_saving_change_no_review_of_the_discount(stop, tmp_path):
    world, agent = tp.load("gym:FrozenLake-v1", gamma=1), tp.PrioritizedSweeping(initial_value=2)
    tp.learn(world, tp.learn(world, agent, steps=stop), steps=0).agent.save(tmp_path / "agent")
    resumed = tp.learn(world, tp.load_agent(tmp_path / "agent"), steps=20_000 - stop)
    assert resumed.agent.parts.gamma < 1
    assert np.array_equal(resumed.q.by_pair, tp.learn(world, agent, steps=20_000).q.by_pair)


def test_a_tie_is_not_lost_in_the_error_of_the_values():
    """From a, both ways are worth 2. The slow one takes 6 steps, and the quick one 14/3."""
    world = {
        "a": {"slow": [(1 / 2, "a", 0), (1 / 2, "c", 0)], "quick": [(1, "b", 0)]},
        "b": {"on": [(1 / 3, "z", 2, True), (1 / 3, "a", 0), (1 / 3, "c", 0)], "off": [(1, "z", 0)]},
        "c": {"on": [(1 / 2, "z", 2, True), (1 / 2, "a", 0)]},
        "z": {"stay": [(1, "z", 0)]},
    }
    assert [tp.solve(from_dict(world, 1), tol=tol).policy["a"] for tol in (1e-3, 1e-6, 1e-9)] == ["quick"] * 3
