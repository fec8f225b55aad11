"""The default agent."""

import numpy as np
import pytest
from hard_tasks import TASKS, successes
from helpers import ANSWERS, case

import tabplan as tp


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
