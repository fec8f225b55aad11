"""What agents learn with their default settings, and what the default model makes of the world."""

import numpy as np
import pytest
from helpers import ANSWERS, case, from_dict

import tabplan as tp


@pytest.mark.parametrize("agent", ["dyna-q", "prioritized-sweeping"])
@pytest.mark.parametrize("scale", [1, 1000, 0.001])
@pytest.mark.parametrize("name", ["risky", "gamble", "long-walk", "cash-out"])
def test_the_best_action_at_any_scale(name, scale, agent):
    mdp = tp.load(case(name, scale), max_episode_steps=10)
    picks = [tp.learn(mdp, agent, steps=10_000, seed=seed).policy["start"] for seed in range(100)]
    assert picks.count(ANSWERS[name]["best_action"]) >= 95


def test_a_small_step_size_does_not_empty_the_queue_early():
    agent = tp.PrioritizedSweeping(update="sample", alpha=0.1)
    assert tp.learn(case("long-walk"), agent, steps=2000).q["start", "walk"] == pytest.approx(0.95**4)


def test_planning_helps_on_frozen_lake_where_the_books_model_harms():
    lake = tp.load("gym:FrozenLake-v1", gamma=0.99)

    def mean(agent):
        return np.mean([tp.learn(lake, agent, steps=30_000, seed=seed).policy_value for seed in range(60)])

    assert mean(tp.DynaQ()) >= 0.50
    assert mean(tp.DynaQ(model="last")) < mean(tp.QLearning(alpha=0.1)) < mean(tp.DynaQ())


@pytest.mark.parametrize(("maze", "steps", "moves"), [("blocking-maze", 3000, 16), ("shortcut-maze", 6000, 10)])
def test_dyna_q_plus_follows_a_changed_maze(maze, steps, moves):
    runs = [tp.learn(maze, tp.DynaQPlus(), steps=steps, seed=seed) for seed in range(40)]
    assert runs[0].optimal_value == pytest.approx(0.95 ** (moves - 1))
    assert sum(run.policy_value == pytest.approx(run.optimal_value) for run in runs) >= 36


def test_dyna_q_plus_reports_no_bonus():
    run = tp.learn("dyna-maze", tp.DynaQPlus(kappa=0.01), steps=20_000)
    np.testing.assert_allclose(run.values, tp.solve("dyna-maze").values, atol=1e-6)


def test_a_changing_world_is_judged_as_it_stands():
    assert tp.learn("blocking-maze", "dyna-q", steps=1000).optimal_value == pytest.approx(0.95**9)


def test_the_default_model_is_the_books_in_a_fixed_deterministic_world():
    counts, last = (tp.learn("dyna-maze", tp.DynaQ(model=model, alpha=0.1), steps=3000) for model in ("counts", "last"))
    assert np.array_equal(counts.q.by_pair, last.q.by_pair)


def told(outcomes):
    agent = tp.DynaQ().start(states=30, actions=1)
    for next_state, reward in outcomes:
        agent.observe(0, 0, float(reward), int(next_state))
    return agent.model.outcomes(0, 0)


@pytest.mark.parametrize("chances", [[0.5, 0.5], [0.9, 0.099, 0.001], [1 / 20] * 20])
@pytest.mark.parametrize("seed", range(3))
def test_the_model_gives_frequencies_with_rare_outcomes(chances, seed):
    draws = np.random.default_rng(seed).choice(len(chances), 20_000, p=chances)
    learned = {outcome.reward: outcome.probability for outcome in told(zip(draws, draws))}
    assert learned == pytest.approx(dict(enumerate(np.bincount(draws) / 20_000)), abs=1e-3)


def test_noisy_rewards_keep_their_mean_in_bounded_room():
    rewards = np.random.default_rng(0).normal(3, 2, 20_000)
    rewards[5_000] = 1e4
    outcomes = told((1, reward) for reward in rewards)
    assert len(outcomes) <= 4
    assert sum(outcome.probability * outcome.reward for outcome in outcomes) == pytest.approx(rewards.mean())


@pytest.mark.parametrize(
    ("draw", "tries", "before", "after"),
    [
        (lambda rng, mean: mean, 8, 0, 1),
        (lambda rng, mean: rng.random() < mean, 500, 0.8, 0.2),
        (lambda rng, mean: rng.normal(mean), 300, 0, 3),
    ],
)
def test_the_model_follows_a_change(draw, tries, before, after):
    rng = np.random.default_rng(0)
    outcomes = told((1, draw(rng, mean)) for mean in [before] * 5000 + [after] * tries)
    assert sum(outcome.probability * outcome.reward for outcome in outcomes) == pytest.approx(after, rel=0.25)


def test_an_outcome_that_leaves_takes_its_link_along():
    agent = tp.PrioritizedSweeping(model="last").start(states=3, actions=1, gamma=0.9)
    agent.observe(0, 0, 0.0, 1)
    agent.observe(0, 0, 0.0, 2)
    agent.observe(1, 0, 5.0, 1, terminated=True)
    assert agent.plan(100) == 1


def test_a_trap_does_not_end_learning():
    mdp = from_dict({"a": {"fall": [(1, "pit", 1)], "go": [(1, "a", 0.5)]}, "pit": {"sit": [(1, "pit", 0)]}}, 0.9)
    assert all(tp.learn(mdp, "dyna-q", steps=5000, seed=seed).policy["a"] == "go" for seed in range(10))


def test_with_no_discount_a_tie_goes_to_the_action_that_ends():
    assert tp.learn(case("stay-or-exit"), "dyna-q", steps=500).policy_value == 1


@pytest.mark.parametrize(
    "name", ["racetrack", "rod", "random-task", "riverswim", "gambler", "car-rental", "forest", "inventory"]
)
def test_every_built_in_can_be_learned(name):
    run = tp.learn(name, "dyna-q", steps=3000)
    assert run.real_steps == 3000 and run.planning_updates == 30_000
    assert run.policy_value <= run.optimal_value + 1e-6


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: tp.DynaQ(alpha=1.5), "alpha must be above 0 and at most 1, not 1.5"),
        (lambda: tp.DynaQ(epsilon=float("nan")), "epsilon must be"),
        (lambda: tp.DynaQ(planning_steps=-1), "planning_steps must be a whole number"),
        (lambda: tp.DynaQ(model="lats"), "Did you mean 'last'"),
        (lambda: tp.DynaQPlus(search="prioritized"), "bonus='acting'"),
        (lambda: tp.learn("dyna-maze", "dynaq"), "Did you mean 'dyna-q'"),
        (lambda: tp.learn("riverswim", episodes=5), "never end"),
        (lambda: tp.learn("dyna-maze", gamma=1.5), "gamma must be"),
        (lambda: tp.DynaQ().start(states=2, actions=2).observe(0, 1, float("nan"), 1), "action 1 in state 0"),
        (lambda: tp.DynaQ().start(states=2, actions=2).observe(0, 1, 0, 7), "unknown state 7"),
    ],
)
def test_bad_settings_are_named(make, message):
    with pytest.raises(tp.InputError, match=message):
        make()
