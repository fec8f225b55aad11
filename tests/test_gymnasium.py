import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.envs.toy_text import FrozenLakeEnv

import tabplan as tp

OPTIMA = [
    ("FrozenLake-v1", {}, 0.542025932, 0.823529412),
    ("FrozenLake-v1", {"map_name": "8x8"}, 0.414640362, 1),
    ("CliffWalking-v1", {}, -12.247897700, -13),
    ("CliffWalkingSlippery-v1", {}, -46.352672182, -64.709175910),
    ("Taxi-v4", {}, 6.327464315, 7.93),
    ("Taxi-v4", {"is_rainy": True}, 2.247629324, 3.954574517),
]


@pytest.mark.parametrize(("name", "options", "discounted", "total"), OPTIMA)
def test_optima(name, options, discounted, total):
    for gamma, expected in (0.99, discounted), (1, total):
        mdp = tp.load(f"gym:{name}", gamma=gamma, **options)
        solution = tp.solve(mdp, tol=1e-9)
        assert solution.converged
        assert solution.start_value == pytest.approx(expected, abs=2e-9)
        assert tp.evaluate(mdp, dict(solution.policy)).start_value == pytest.approx(expected, abs=2e-9)


class Doubled(FrozenLakeEnv):
    def step(self, action):
        state, reward, *rest = super().step(action)
        return state, 2 * reward, *rest


@pytest.mark.parametrize(
    "make",
    [
        lambda: gym.make("Taxi-v4", fickle_passenger=True),
        lambda: gym.wrappers.TransformReward(gym.make("FrozenLake-v1"), lambda reward: -reward),
        lambda: gym.make("Blackjack-v1"),
        Doubled,
    ],
)
def test_no_optimum_is_claimed_where_the_table_is_not_the_truth(make):
    run = tp.learn(make(), "dyna-q", steps=300)
    assert run.optimal_value is None and run.policy_value is None
    assert np.array_equal(run.q.by_pair, tp.learn(make(), "dyna-q", steps=300).q.by_pair)
    with pytest.raises(tp.InputError, match="no table"):
        tp.solve(make())


def test_a_wrapper_is_learned_from():
    env = gym.wrappers.TransformReward(gym.make("FrozenLake-v1", is_slippery=False), lambda reward: 5 * reward)
    assert tp.learn(env, tp.DynaQ(epsilon=1), steps=20_000, gamma=0.9).values[0] == pytest.approx(5 * 0.9**5)


def test_blackjack_sticks_on_twenty_and_hits_on_eleven():
    policy = tp.learn("gym:Blackjack-v1", "dyna-q", steps=30_000, gamma=1).policy
    assert (policy[20, 10, 0], policy[11, 10, 0]) == (0, 1)


class Corridor(gym.Env):
    """Spaces that start below 0, a masked action that raises, and an ending that is also a cut."""

    observation_space, action_space = spaces.Discrete(4, start=-2), spaces.Discrete(3, start=-1)

    def reset(self, seed=None, options=None):
        self.at = -2
        return self.at, {"action_mask": np.array([0, 1, 1], np.int8)}

    def step(self, action):
        self.at += action
        assert self.at >= -2, "a masked action was taken"
        return (self.at, -1.0, self.at == 1, self.at == 1, {"action_mask": np.array([self.at > -2, 1, 1], np.int8)})


@pytest.mark.parametrize("agent", [tp.DynaQ(), tp.DynaQPlus(), tp.PrioritizedSweeping(), None], ids=repr)
def test_offsets_masks_and_both_flags(agent):
    run = tp.learn(Corridor(), agent, steps=2000, gamma=1)
    assert [run.policy[state] for state in (-2, -1, 0)] == [1, 1, 1]
    assert run.values[:3] == pytest.approx([-3, -2, -1], abs=1e-4)


class Treadmill(gym.Env):
    observation_space, action_space = spaces.MultiDiscrete([2, 2]), spaces.Discrete(1)
    reward, observation = 1.0, (1, 0)

    def reset(self, seed=None, options=None):
        return np.array([1, 0]), {}

    def step(self, action):
        return np.array(self.observation), self.reward, False, False, {}


def test_a_time_limit_is_not_an_ending():
    run = tp.learn(gym.wrappers.TimeLimit(Treadmill(), 3), "dyna-q", steps=300, gamma=0.9)
    assert run.q[(1, 0), 0] == pytest.approx(10)
    assert set(run.episodes["steps"]) == {3}
    assert tp.learn("gym:Taxi-v4", "q-learning", steps=1000).episodes["steps"].max() == 200


@pytest.mark.parametrize(
    ("change", "message"),
    [({"reward": np.nan}, "reward of nan for action 0 in state"), ({"observation": (5, 0)}, "not in")],
)
def test_an_environment_that_misbehaves(change, message):
    with pytest.raises(tp.InputError, match=message):
        tp.learn(type("Broken", (Treadmill,), change)(), "dyna-q")


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("Taxi-v3", {}, "Taxi-v4"),
        ("Nowhere-v0", {}, "cannot make 'Nowhere-v0'"),
        ("Pendulum-v1", {}, "action space of Pendulum-v1 is a Box"),
        ("CartPole-v1", {"listed": True}, "observation space of CartPole-v1 is a Box"),
        ("FrozenLake-v1", {"success_rate": 1.5}, "action 0 in state 0 has a probability of -0.25"),
        ("FrozenLake-v1", {"slipery": True}, "slipery"),
    ],
)
def test_refusals(name, options, message):
    with pytest.raises(tp.InputError, match=message):
        tp.load(f"gym:{name}", **options)
