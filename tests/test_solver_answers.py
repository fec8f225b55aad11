"""Known answers: the awkward cases, the book's problems, and other people's benchmarks."""

import csv
import math

import numpy as np
import pytest
from helpers import ANSWERS, CASES, METHODS, from_dict, outside_data
from scipy import sparse

import tabplan as tp


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", ANSWERS)
def test_cases(name, method):
    answer = ANSWERS[name]
    mdp = tp.load(CASES / answer["file"], gamma=float(answer["gamma"]))
    solution, expected = tp.solve(mdp, method), pytest.approx(float(answer["start_value"]), abs=1e-6)
    assert solution.converged and solution.error_bound <= 1e-6
    assert solution.start_value == expected
    assert solution.policy[mdp.states[0]] in answer["best_action"].split("|")
    assert tp.evaluate(mdp, dict(solution.policy)).start_value == expected


@pytest.mark.parametrize("method", METHODS)
def test_the_books_problems(method):
    gambler = tp.solve("gambler", method)
    assert gambler.values[[25, 50, 75]] == pytest.approx([0.16, 0.4, 0.64], abs=1e-6)
    assert 0 not in gambler.policy.values()
    rental = tp.solve("car-rental", method, tol=1e-7)
    assert (rental.value((0, 0)), rental.value((20, 20))) == pytest.approx((421.414063, 636.989607), abs=1e-6)
    assert tp.solve("forest", method).values == pytest.approx([26.244, 29.484, 33.484], abs=1e-6)
    assert tp.solve("dyna-maze", method).start_value == pytest.approx(0.95**13, abs=1e-6)


def test_a_random_walk_through_the_dyna_maze_takes_868_steps():
    drawing = (CASES.parent.parent / "benchmarks" / "maze-6x9.txt").read_text()
    maze = tp.maze(drawing, step_reward=-1, goal_reward=-1)
    assert tp.evaluate(maze, "random", gamma=1).start_value == pytest.approx(-868.7, abs=0.05)


@pytest.mark.parametrize("method", METHODS)
def test_qcomp(method):
    folder = outside_data("qcomp")
    for row in csv.DictReader((folder / "answers.csv").read_text().splitlines()):
        mdp = tp.load(folder / row["file"], gamma=1)
        solution = tp.solve(mdp, method)
        assert solution.converged and solution.error_bound <= 1e-6, row
        assert solution.start_value == pytest.approx(float(row["start_value"]), abs=1e-6)
        assert tp.evaluate(mdp, solution.policy).start_value == pytest.approx(float(row["start_value"]), abs=1e-6)


@pytest.mark.parametrize(("name", "states", "moves"), [("small-b", 9274, 13.266056), ("large-b", 21613, 23.251182)])
def test_racetracks(name, states, moves):
    track = tp.load(outside_data(f"racetrack/{name}.racetrack"))
    for method in METHODS:
        solution = tp.solve(track, method)
        assert len(solution.policy) == states
        assert solution.start_value == pytest.approx(-moves, abs=2e-6)


@pytest.mark.parametrize(
    ("name", "scenarios", "stride"),
    [
        ("random-32-32-10.map", "random-32-32-10-random-1.scen", 1),
        ("random512-10-0.map", "random512-10-0.map.scen", 200),
    ],
)
def test_moving_ai(name, scenarios, stride):
    for row in outside_data(f"movingai/{scenarios}").read_text().splitlines()[:0:-stride]:
        *_, x, y, goal_x, goal_y, length = row.split()
        solution = tp.solve(
            tp.load(outside_data(f"movingai/{name}"), start=f"{x},{y}", goal=(int(goal_x), int(goal_y)))
        )
        assert solution.converged and solution.start_value == pytest.approx(-float(length), abs=1e-3)


def large_model(shape, gamma):
    rng, states = np.random.default_rng(0), 3000
    here = np.arange(states).repeat(9)
    to = {
        "mixing": rng.integers(states, size=len(here)),
        "chain": np.clip(here + rng.integers(-1, 2, len(here)), 0, states - 1),
        "torus": (here + rng.choice([-1, 1, -50, 50], len(here))) % states,
        "two clusters": rng.integers(states // 2, size=len(here)) + (here >= states // 2) * (states // 2),
    }[shape]
    P = sparse.csr_array((np.full(len(to), 1 / 3), (np.arange(len(to)) // 3, to)), (3 * states, states))
    return P, rng.normal(size=(states, 3)), gamma


@pytest.mark.parametrize("gamma", [0.5, 0.99, 0.9999])
@pytest.mark.parametrize("shape", ["mixing", "chain", "torus", "two clusters"])
def test_every_route_of_auto_against_scipy(shape, gamma):
    P, R, gamma = large_model(shape, gamma)
    solution = tp.solve(tp.MDP.from_arrays(P, R, gamma))
    rows = 3 * np.arange(len(R)) + solution.policy.action_indices
    earned = sparse.linalg.spsolve((sparse.eye_array(len(R)) - gamma * P[rows]).tocsc(), R.ravel()[rows])
    assert solution.converged and np.abs(earned - solution.values).max() <= solution.error_bound + 1e-7
    assert ((R.ravel() + gamma * P @ earned).reshape(R.shape).max(axis=1) - earned).max() <= 2e-6


def test_threads_change_nothing():
    mdp = tp.load("random-task", states=30_000, branching=10, ending=0)
    assert np.array_equal(tp.solve(mdp, threads=1).values, tp.solve(mdp, threads=3).values)


def swinging(exit_reward):
    return from_dict(
        {"a": {"up": [(1, "b", 1)], "exit": [(1, "a", exit_reward, True)]}, "b": {"down": [(1, "a", -1)]}}, 1
    )


def test_rewards_that_cancel_are_fine_where_leaving_is_better():
    solution = tp.solve(swinging(5))
    assert solution.values == pytest.approx([5, 4]) and solution.policy["a"] == "exit"


def test_an_undefined_total_is_said():
    with pytest.raises(tp.UndefinedValueError, match="not defined"):
        tp.solve(swinging(-5))
    coin = {
        "a": {"go": [(0.5, "up", 0), (0.5, "down", 0)]},
        "up": {"go": [(1, "up", 1)]},
        "down": {"go": [(1, "down", -1)]},
    }
    with pytest.raises(tp.UndefinedValueError, match="from state 'a'"):
        tp.solve(from_dict(coin, 1))


def test_a_policy_may_leave_out_only_what_it_cannot_reach():
    mdp = tp.load(CASES / "patience.csv", gamma=0.9)
    evaluation = tp.evaluate(mdp, {"start": "now"})
    assert evaluation.start_value == 1 and math.isnan(evaluation.value("wait"))
    with pytest.raises(tp.InputError, match="no action for state 'wait'"):
        tp.evaluate(mdp, {"start": "later"})
    mixed = {"start": {"now": 0.25, "later": 0.75}}
    assert tp.evaluate(mdp, mixed, otherwise="random").start_value == pytest.approx(0.25 + 0.75 * 9)
