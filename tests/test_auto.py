"""The default agent."""

import numpy as np
import pytest
from hard_tasks import TASKS, successes
from helpers import ANSWERS, ROOT, case
from learning_families import SEVEN, halves

import tabplan as tp
from tabplan.learning import caution, learned


@pytest.mark.parametrize("name", TASKS)
def test_it_ends_near_the_optimum(name):
    assert successes(name) >= 28


@pytest.mark.parametrize("name", [name for name in ANSWERS if name not in ("slow-leak", "no-way-out")])
def test_it_picks_the_best_action_in_the_cases(name):
    run = tp.learn(case(name), max_episode_steps=10)
    assert run.policy[run.problem.states[0]] in ANSWERS[name]["best_action"].split("|")


def test_the_scale_of_rewards_changes_nothing():
    small, large = (tp.learn(case("two-rewards", scale), steps=2000) for scale in (2.0**-20, 2.0**20))
    assert np.array_equal(small.agent.parts.seen.visits, large.agent.parts.seen.visits)


def test_it_reports_the_solution_of_its_model():
    run = tp.learn("gym:Taxi-v4", steps=20_000)
    assert run.policy_value == pytest.approx(6.327464315)
    assert run.values @ run.problem.start == pytest.approx(6.327464315)
    assert tp.learn("dyna-maze", steps=0).real_steps == 0


def test_its_regret_is_low_and_flattens():
    """The yardstick is the regret of a separate program's posterior sampling, at its best setting for each task."""
    regrets = np.array([halves(make(), tp.Auto(), steps, range(30)) for make, steps in SEVEN.values()])
    ratios = regrets.sum(axis=1) / [112, 348, 458, 48, 166, 9_098, 308_806]
    assert np.exp(np.log(ratios).mean()) <= 0.5
    assert (regrets[:, 1] <= regrets[:, 0] / 3).all()


def test_it_finds_the_room_that_is_hard_to_enter():
    runs = [tp.learn("six-arms", steps=20_000, seed=seed) for seed in range(30)]
    assert np.mean([run.total_reward / (run.total_reward + run.regret) for run in runs]) >= 0.4


@pytest.mark.parametrize(
    ("agent", "steps", "least"),
    [("auto", 300_000, 0.36), *((name, 100_000, 0.284) for name in ("auto", "dyna-q", "prioritized-sweeping"))],
)
def test_the_gambler_does_not_take_the_luckiest_stake(agent, steps, least):
    """The optimum is 0.4, and staking at random earns 0.284."""
    assert np.median([tp.learn("gambler", agent, steps=steps, seed=seed).policy_value for seed in range(10)]) > least


def test_caution_can_be_turned_off():
    run = tp.learn("gambler", tp.DynaQ(cautious=False), steps=20_000, gamma=0.9)
    tried = np.where(run.agent.parts.seen.visits > 0, run.q.by_pair, -1)
    assert all(tried[run.policy.pairs[state]] == tried[run.problem.space.pairs_of(state)].max() for state in run.policy)


@pytest.mark.parametrize("curiosity", [0.1, 0.5, 0.9])
def test_curiosity_is_the_share_of_steps_that_explore(curiosity):
    """Exploring takes the ten actions in turn, and only one of them pays."""
    mdp = tp.MDP.from_function(0, range(10), lambda state, action: [(1, 0, action == 3)], 0.9)
    earned = tp.learn(mdp, tp.Auto(curiosity=curiosity), steps=20_000).total_reward / 20_000
    assert earned == pytest.approx(1 - 0.9 * curiosity, abs=0.1 * curiosity)


def test_one_saved_by_an_earlier_version_keeps_its_counts_and_goes_on_as_todays():
    agent = tp.load_agent(ROOT / "tests" / "formats" / "auto-1.agent")
    assert agent.settings == tp.Auto() and agent.parts.model.history["count"].sum() == 3000
    before = agent.total_reward
    assert tp.learn("dyna-maze", agent, steps=14_000).total_reward - before > 900  # of 1,000. It used to earn half


def test_luck_among_many_actions_does_not_lure_it_from_an_earlier_state():
    assert (
        sum(tp.learn("maximisation-bias", episodes=300, seed=seed).policy["A"] == "right" for seed in range(20)) >= 16
    )


def test_a_thin_model_with_no_discount_is_reported_with_bounded_work(monkeypatch):
    """After these steps, a pessimistic gambler who could all but stop for ever kept the solver busy for minutes."""
    solve, answers = caution.solve_model, []
    monkeypatch.setattr(learned, "MAX_SECONDS", 120)
    monkeypatch.setattr(caution, "solve_model", lambda *given: answers.append(solve(*given)) or answers[-1])
    assert tp.learn("gambler", steps=6917, seed=5).policy_value > 0
    assert answers and all(answer.error_bound < 1e-6 and table.gamma < 1 for answer, table in answers)
