"""An environment's own table `P`, which is checked against its steps, and a bare one."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces, wrappers
from gymnasium.envs.toy_text import FrozenLakeEnv, TaxiEnv
from gymnasium.envs.toy_text.frozen_lake import generate_random_map
from helpers import from_dict, random_outcomes
from hypothesis import given, settings
from hypothesis import strategies as st

import tabplan as tp

LAKE = 0.542025932


class Tabled(gym.Env):
    """It shows the table `P`, and steps by `truth`."""

    def __init__(self, table, truth=None, starts=(0,)):
        self.P, self.truth, self.starts, self.steps = table, truth or table, starts, 0
        self.observation_space = spaces.Discrete(len(table))
        self.action_space = spaces.Discrete(max(map(len, table.values())))

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.at = self.starts[int(self.np_random.random() * len(self.starts))]
        return self.at, {}

    def step(self, action):
        outcomes, self.steps = self.truth[self.at][action], self.steps + 1
        running_sum = np.cumsum([outcome[0] for outcome in outcomes])
        _, self.at, reward, ended = outcomes[np.searchsorted(running_sum, self.np_random.random() * running_sum[-1])]
        return self.at, reward, ended, False, {}


def corridor(length=30, slip=0.1, prize=1.0):
    def outcomes(cell, move):
        after = max(cell + move, 0)
        return [(1 - slip, after % length, prize * (after == length), after == length), (slip, cell, 0.0, False)]

    return {cell: {0: outcomes(cell, -1), 1: outcomes(cell, 1)} for cell in range(length)}


def test_a_subclass_is_solved():
    class Lake(FrozenLakeEnv): ...

    class Cab(TaxiEnv): ...

    assert tp.solve(Lake()).start_value == pytest.approx(LAKE, abs=1e-6)
    assert tp.solve(Lake(map_name="8x8")).start_value == pytest.approx(0.414640362, abs=1e-6)
    assert tp.solve(Cab()).start_value == pytest.approx(6.327464315, abs=1e-6)


@settings(max_examples=10)
@given(st.integers(0, 10**6))
def test_a_true_table_is_never_refused(seed):
    table = random_outcomes(seed)
    expected = tp.solve(from_dict(table, 0.9)).start_value
    assert tp.solve(Tabled(table), gamma=0.9).start_value == pytest.approx(expected, abs=1e-5)
    assert tp.solve(table, gamma=0.9).start_value == pytest.approx(expected, abs=1e-5)


def test_the_check_leaves_the_environment_alone_and_an_agent_steps_it():
    env = Tabled(corridor(5), starts=(0, 4))
    mdp = tp.load(env)
    assert env.steps == 0 and "agrees with 5,000 steps of a copy, which tried 10 of 10 pairs" in mdp.notes[0]
    assert mdp.start[[0, 4]] == pytest.approx([0.5, 0.5], abs=0.05) and "estimated" in mdp.notes[1]
    run = tp.learn(env, steps=500)
    assert env.steps == 500 and run.policy_value == pytest.approx(run.optimal_value)


def changed(table, cell, action, outcomes):
    return table | {cell: table[cell] | {action: outcomes}}


@pytest.mark.parametrize(
    ("truth", "message"),
    [
        (corridor(prize=2), "action 1 in state 29 ended the episode with a reward of 2"),
        (changed(corridor(), 25, 0, [(1, 3, 0, False)]), "action 0 in state 25 led to state 3"),
        (changed(corridor(), 25, 1, [(1, 26, 0, True)]), "action 1 in state 25 ended the episode"),
        (
            changed(corridor(), 9, 0, [(0.4, 8, 0, False), (0.6, 9, 0, False)]),
            r"action 0 in state 9 led.* of \d+ tries",
        ),
        (corridor(slip=0.15), r"action \d in state \d+ led to state \d+ in \d+ of \d+ tries, where P gives"),
    ],
)
def test_a_table_that_is_wrong_is_refused_by_its_pair(truth, message):
    with pytest.raises(tp.InputError, match=message):
        tp.solve(Tabled(corridor(), truth))
    assert tp.learn(Tabled(corridor(), truth), steps=10).optimal_value is None


@pytest.mark.parametrize("size", [8, 12])
def test_the_walk_reaches_an_outcome_that_is_far_away(size):
    class Richer(FrozenLakeEnv):
        def step(self, action):
            state, reward, *rest = super().step(action)
            return state, 10 * reward, *rest

    lake = {"map_name": "8x8"} if size == 8 else {"desc": generate_random_map(size, 0.9, seed=0)}
    with pytest.raises(tp.InputError, match="ended the episode with a reward of 10"):
        tp.solve(Richer(**lake))


def test_an_environment_that_cuts_its_own_episodes_has_a_time_limit():
    class Hurried(Tabled):
        def reset(self, seed=None, options=None):
            self.steps = 0
            return super().reset(seed)

        def step(self, action):
            return *super().step(action)[:3], self.steps == 3, {}

    run = tp.learn(Hurried(corridor(9)), steps=300)
    assert (run.problem.max_episode_steps, run.time_limited_value, run.regret) == (3, 0, 0)


def test_a_start_that_the_subclass_has_moved_is_followed():
    class LateStart(FrozenLakeEnv):
        def reset(self, seed=None, options=None):
            super().reset(seed=seed)
            self.s = 14
            return 14, {}

    assert tp.solve(LateStart()).start_value == pytest.approx(tp.solve("gym:FrozenLake-v1").value(14), abs=1e-5)


@pytest.mark.parametrize("wrap", [wrappers.RecordEpisodeStatistics, wrappers.RenderCollection])
def test_a_wrapper_that_changes_nothing_keeps_the_table(wrap):
    env = wrap(gym.make("FrozenLake-v1", render_mode="ansi"))
    assert tp.solve(env).start_value == pytest.approx(LAKE, abs=1e-6)
    run = tp.learn(env, "dyna-q", steps=300)
    assert run.optimal_value == pytest.approx(LAKE, abs=1e-6)
    assert env.episode_count == len(run.episodes) if wrap is wrappers.RecordEpisodeStatistics else env.render()


def test_a_bare_table_in_any_form():
    lake = FrozenLakeEnv().P
    assert tp.solve(lake).start_value == pytest.approx(LAKE, abs=1e-6)
    assert tp.solve([list(row.values()) for row in lake.values()]).start_value == pytest.approx(LAKE, abs=1e-6)
    named = {"in": {"stay": [(1, "in", 1)], "quit": [(1, "out", 5, True)]}}
    assert tp.solve(named, gamma=0.9).policy["in"] == "stay" and tp.solve(named, gamma=0.5).policy["in"] == "quit"
    assert tp.solve(tp.load(lake, start=14)).start_value > LAKE
    assert tp.learn(lake, steps=100).optimal_value == pytest.approx(LAKE, abs=1e-6)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({0: {0: [(0.5, 0, 1, False)]}}, "action 0 in state 0.*0.5"),
        ({0: {0: [(1, 7, 1, False)]}}, "action 0 in state 0: it leads to 7, which the table lacks"),
        ({0: {0: [(1, 0)]}}, "cannot be read at action 0 in state 0"),
        ({0: {0: (1, 0, 1, False)}}, "cannot be read at action 0 in state 0"),
        ({0: 3}, "cannot be read at state 0"),
        ({}, "no outcome"),
    ],
)
def test_a_bare_table_that_is_malformed(table, message):
    with pytest.raises(tp.InputError, match=message):
        tp.solve(table)
