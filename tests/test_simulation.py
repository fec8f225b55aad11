"""Playing a policy: estimates of its value, and logs."""

import threading

import gymnasium as gym
import numpy as np
import pandas
import pytest
from step_functions import bet, grid, grid_table, stakes

import tabplan as tp

GAMBLER = tp.Simulator(bet, stakes, gamma=1, start=8)


def timid_value(capital):
    """The gambler's ruin, in closed form."""
    return (1.5**capital - 1) / (1.5**16 - 1)


@pytest.mark.parametrize(
    ("policy", "truth"), [(lambda capital: min(capital, 16 - capital), 0.4), (lambda _: 1, timid_value(8))]
)
def test_the_interval_covers_the_truth(policy, truth):
    found = [tp.evaluate(GAMBLER, policy, episodes=100, seed=seed) for seed in range(100)]
    intervals = np.array([each.interval for each in found if each.returns.any()])
    assert np.mean((intervals[:, 0] <= truth) & (truth <= intervals[:, 1])) > 0.88
    assert np.mean([each.start_value for each in found]) == pytest.approx(truth, abs=0.015)


def test_every_form_of_policy_and_problem_gives_the_exact_value(tmp_path):
    table = grid_table(3)
    solution = tp.solve(table)
    solution.save(tmp_path)
    mixed = {cell: {0: 0.5, 2: 0.5} for cell in solution.policy}
    for policy in solution, dict(solution.policy), tmp_path / "policy.csv", "random", mixed, mixed.get:
        for problem in table, grid(3):
            low, high = (found := tp.evaluate(problem, policy, episodes=1000)).interval
            assert abs(found.start_value - tp.evaluate(table, policy).start_value) < high - low
    indices = solution.policy.action_indices
    assert tp.evaluate(table, indices, episodes=500).start_value == pytest.approx(solution.start_value, abs=0.2)


def test_the_cut_is_stated_and_costs_stay_costs():
    treadmill = tp.Simulator(lambda state, action, rng: (0, 2.0, False), [0], gamma=0.5, start=0, minimize=True)
    found = tp.evaluate(treadmill, "random", episodes=2)
    assert (found.start_value, found.mean_total, found.cut_at) == (4, 2000, 1000)
    assert "cost is estimated at 4" in found.lines[0] and "cut at 1,000 steps, and 2 did not end" in found.lines[-1]
    assert tp.evaluate(treadmill, "random", episodes=2, horizon=2).start_value == 3
    patient = tp.evaluate(treadmill, "random", episodes=1, gamma=0.999)
    assert patient.start_value == pytest.approx(2000, rel=1.1e-4)
    assert tp.evaluate("gym:MountainCar-v0", lambda seen: 1, episodes=2, gamma=1).start_value == -200
    assert tp.evaluate("gym:MountainCar-v0", "random", episodes=2, horizon=1000).cut_at == 200


def test_a_function_gets_the_environments_own_observations():
    found = tp.evaluate("gym:MountainCar-v0", lambda seen: 2 * (seen[1] >= 0), episodes=30)
    assert -125 < found.mean_total < -110 and not found.truncated.any()
    again = tp.evaluate(gym.make("MountainCar-v0"), lambda seen: np.array(2 * (seen[1] >= 0)), episodes=30)
    assert np.array_equal(found.returns, again.returns)


def test_a_random_policy_obeys_the_mask():
    log = tp.simulate(tp.load("gym:Taxi-v4", stepped=True), episodes=3)
    assert -10 not in log["reward"]


def test_an_estimate_disturbs_no_run():
    env = gym.wrappers.RecordEpisodeStatistics(gym.make("Blackjack-v1"))
    judged = tp.learn(env, "dyna-q", steps=500, evaluation_episodes=200)
    assert env.episode_count == len(judged.episodes)
    assert judged.q.to_dict() == tp.learn("gym:Blackjack-v1", "dyna-q", steps=500).q.to_dict()
    assert judged.policy_value == judged.evaluation.start_value and "estimated" in " ".join(judged.view().lines)
    assert not np.array_equal(judged.evaluation.steps[:50], judged.episodes["steps"][:50])
    exact = tp.learn("dyna-maze", steps=500, evaluation_episodes=5)
    assert exact.evaluation is None and exact.policy_value == pytest.approx(0.95**13)


def test_an_environment_that_cannot_be_copied_is_still_judged():
    env = gym.make("CartPole-v1")
    env.unwrapped.lock = threading.Lock()
    run = tp.learn(env, "dyna-q", state=tp.Bins(3), steps=200, evaluation_episodes=3)
    assert run.policy_value > 5 and tp.learn(env, run, steps=10).real_steps == 210


def test_fit_reads_a_log_in_memory_and_on_disk(tmp_path):
    log, table = tp.simulate(grid(3, gamma=0.9), episodes=400), grid_table(3).with_gamma(0.9)
    frame = pandas.DataFrame(log)
    assert list(frame) == ["episode", "step", "state", "action", "reward", "next_state", "terminated", "truncated"]
    assert frame["terminated"].sum() == 400 and (frame["state"][frame["step"] == 0] == (0, 0)).all()
    for fitted in tp.fit(log), tp.fit(frame, 0.9), tp.fit(log.save(tmp_path)[0], 0.9):
        assert fitted.behaviour_estimate == pytest.approx(tp.evaluate(table, "random").start_value, rel=0.05)
        assert tp.evaluate(table, fitted).start_value == pytest.approx(tp.solve(table).start_value, rel=0.02)
        assert tp.evaluate(grid(3), fitted, episodes=50).mean_total > -6


def test_a_log_keeps_cuts_and_costs():
    log = tp.simulate(grid(9, minimize=True), episodes=3, max_episode_steps=4)
    assert list(log["truncated"]) == [False, False, False, True] * 3 and "cost" in log
    assert tp.fit(log).mdp.minimize


def test_a_continuous_log_is_cut_by_fit(cli, tmp_path):
    assert "300 episodes" in cli("simulate", "gym:CartPole-v1", "--episodes", 300, "--out", tmp_path)
    fitted = tp.fit(tp.simulate("gym:CartPole-v1", episodes=300), bins=4)
    saved = cli("fit", tmp_path / "log.csv", "--bins", 4, "--json")
    assert saved["estimate"] == pytest.approx(fitted.estimate)
    assert tp.evaluate("gym:CartPole-v1", fitted, episodes=20, otherwise="random").mean_total > 40
    warmed = tp.learn("gym:CartPole-v1", state=tp.Bins(6), steps=0, warm_start=tmp_path / "log.csv")
    assert tp.evaluate("gym:CartPole-v1", warmed, episodes=20).mean_total > 40


def test_a_policy_of_other_bins_is_not_hidden_by_otherwise(tmp_path):
    tp.learn("gym:CartPole-v1", "dyna-q", state=tp.Bins(4), steps=60).save(tmp_path)
    options = {"episodes": 20, "otherwise": "random"}
    for state in None, tp.Bins(5):
        with pytest.raises(tp.InputError, match="none of the states.*--bins"):
            tp.evaluate("gym:CartPole-v1", tmp_path / "policy.csv", state=state, **options)
    found = tp.evaluate("gym:CartPole-v1", tmp_path / "policy.csv", state=tp.Bins(4), **options)
    assert 0 < found.unanswered < found.steps.sum() and "had no entry" in " ".join(found.lines)


@pytest.mark.parametrize(
    ("policy", "options", "message"),
    [
        ("random", {}, "no table.*episodes="),
        ("random", {"episodes": 0}, "episodes must be"),
        ({8: 1}, {"episodes": 5}, r"no action for state \d. Pass otherwise="),
        (lambda capital: 9, {"episodes": 5}, "chose 9 in state 8"),
        (lambda capital: {1: 0.7}, {"episodes": 5}, "add up to 0.7"),
        (lambda capital: 1 / 0, {"episodes": 5}, "failed in state 8, with ZeroDivisionError"),
        (np.zeros(17, int), {"episodes": 5}, "not listed"),
    ],
)
def test_refusals(policy, options, message):
    with pytest.raises(tp.InputError, match=message):
        tp.evaluate(GAMBLER, policy, **options)
