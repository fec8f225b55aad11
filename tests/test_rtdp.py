"""Trajectory sampling, RTDP and labelled RTDP."""

import runpy
from fractions import Fraction

import numpy as np
import pytest
from exact_twin import optimal_values
from helpers import ANSWERS, CASES, ROOT, outside_data
from hypothesis import given, settings
from hypothesis import strategies as st
from test_solver_properties import GAMMAS, models

import tabplan as tp

BOTH = ["rtdp", "lrtdp"]


@pytest.mark.parametrize("method", BOTH)
@pytest.mark.parametrize("name", ANSWERS)
def test_cases(name, method):
    answer = ANSWERS[name]
    mdp = tp.load(CASES / answer["file"], gamma=float(answer["gamma"]))
    solution, expected = tp.solve(mdp, method, max_seconds=60), pytest.approx(float(answer["start_value"]), abs=1e-6)
    assert solution.converged and solution.error_bound <= 1e-6
    assert solution.start_value == expected
    assert solution.policy[mdp.states[0]] in answer["best_action"].split("|")
    assert tp.evaluate(mdp, solution.policy).start_value == expected


@settings(max_examples=250)
@given(models(), GAMMAS.filter(lambda gamma: gamma != Fraction("0.999")), st.sampled_from(BOTH), st.booleans())
def test_the_bound_at_the_start_holds(outcomes, gamma, method, as_functions):
    best, some_undefined = optimal_values(outcomes, gamma)
    if some_undefined or (as_functions and max(best.values()) == np.inf):
        return
    model = 0, outcomes.get, lambda s, a: outcomes[s][a], float(gamma)
    heuristic = float(max(0, *best.values())) + 1 if as_functions else None
    problem = tp.ImplicitMDP(*model) if as_functions else tp.MDP.from_function(*model)
    solution = tp.solve(problem, method, heuristic=heuristic, tol=1e-4, max_updates=5_000_000)
    assert solution.converged
    assert solution.start_value == pytest.approx(float(best[0]), abs=solution.error_bound + 1e-14)


@pytest.mark.parametrize("method", BOTH)
@pytest.mark.parametrize(("name", "moves"), [("small-b", 13.266056), ("large-b", 23.251182)])
def test_racetracks(name, moves, method):
    solution = tp.solve(outside_data(f"racetrack/{name}.racetrack"), method, tol=1e-6 if method == "lrtdp" else 1e-4)
    assert solution.converged and solution.start_value == pytest.approx(-moves, abs=solution.error_bound + 1e-6)
    assert sum(solution.state_updates.values()) == solution.updates


def test_rtdp_needs_half_the_updates_of_value_iteration():
    track = tp.load(outside_data("racetrack/small-b.racetrack"))
    half = tp.solve(track, "value-iteration", in_place=True).updates // 2
    policies = [tp.solve(track, "rtdp", max_updates=half, seed=seed).policy for seed in range(10)]
    assert np.median([tp.evaluate(track, policy).start_value for policy in policies]) >= -13.266056 * 1.01


@pytest.mark.parametrize("method", BOTH)
def test_a_line_without_end_is_solved(method):
    line = tp.ImplicitMDP(7, [-1, 1], lambda s, a: [(0.8, s + a, -1, s + a == 0), (0.2, s, -1)], 1, max_reward=0)
    solution = tp.solve(line, method)
    assert solution.converged and solution.start_value == pytest.approx(-7 / 0.8, abs=1e-6)
    assert tp.decide(line, tp.HeuristicSearch(depth=3, leaf=lambda s: -abs(s))).action == -1


@pytest.mark.parametrize("method", BOTH)
def test_a_discount_bounds_what_lies_beyond_the_frontier(method):
    road = tp.ImplicitMDP(0, [0, 1], lambda s, a: [(1, s + 1, a)], 0.9, max_reward=1, min_reward=0)
    solution = tp.solve(road, method, max_seconds=20)
    assert solution.converged and solution.start_value == pytest.approx(10, abs=1e-6)


def test_no_start_is_guessed_and_a_low_heuristic_is_caught():
    with pytest.raises(tp.InputError, match="no safe start"):
        tp.solve(tp.ImplicitMDP(0, [0], lambda s, a: [(1, s + 1, -1)]), "rtdp")
    with pytest.raises(tp.InputError, match="max_reward 0"):
        tp.solve(tp.ImplicitMDP(0, [0], lambda s, a: [(1, s + 1, s)], max_reward=0), "rtdp")
    with pytest.raises(tp.InputError, match="heuristic is too low"):
        tp.solve("forest", "rtdp", heuristic=0)


@pytest.mark.parametrize("search", ["sweeps", "trajectories", "prioritized"])
@pytest.mark.parametrize("update", ["expected", "sample"])
def test_planning_on_a_known_model(search, update):
    mdp = tp.load("random-task", states=12, branching=2)
    alpha = 0.002 if update == "sample" else None
    agent = tp.Dyna(model="known", search=search, update=update, alpha=alpha, epsilon=0.3).start(mdp)
    agent.plan(3_000_000)
    assert agent.real_steps == 0
    assert agent.values[0] == pytest.approx(tp.solve(mdp).start_value, abs=0.5 if alpha else 1e-5)


@pytest.mark.parametrize("search", ["sweeps", "trajectories"])
def test_planning_on_a_learned_model(search):
    run = tp.learn("dyna-maze", tp.Dyna(search=search, planning_steps=30, epsilon=0.3), steps=20_000)
    assert run.policy_value >= 0.95**15 - 1e-9


def test_trajectories_follow_the_on_policy_distribution():
    agent = tp.Dyna(model="known", search="trajectories", update="expected").start(
        CASES / "patience.csv", track_updates=True
    )
    agent.plan(100_000)
    assert agent.updates_by_pair / agent.updates_by_pair[:2].sum() == pytest.approx([0.05, 0.95, 0.95], abs=0.01)


def test_the_fifteen_puzzle_against_iterative_deepening():
    puzzle = runpy.run_path(ROOT / "examples" / "fifteen_puzzle.py")

    def solvable(board, slides, before=None):
        if board == puzzle["GOAL"] or round(-0.9 * puzzle["optimism"](board)) > slides:
            return board == puzzle["GOAL"]
        nexts = (puzzle["outcomes"](board, move)[0][1] for move in puzzle["actions"](board))
        return any(solvable(after, slides - 1, board) for after in nexts if after != before)

    slides = next(count for count in range(40) if solvable(puzzle["START"], count))
    solution = tp.solve(puzzle["puzzle"], "lrtdp", heuristic=puzzle["optimism"])
    assert solution.converged and solution.start_value == pytest.approx(-slides / 0.9, abs=1e-6)
