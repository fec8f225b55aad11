"""Action masks, in each form that Gymnasium and sb3-contrib define."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Dict, Discrete, MultiBinary, MultiDiscrete, Tuple, flatten

import tabplan as tp

AGENTS = ["auto", "q-learning", "dyna-q", "dyna-q+", "prioritized-sweeping"]


def flags(*numbers):
    return np.array(numbers, np.int8)


class OneShot(gym.Env):
    observation_space = Discrete(1)

    def __init__(self, action_space, **info):
        self.action_space, self.info, self.taken = action_space, info, set()

    def reset(self, seed=None, options=None):
        return 0, self.info

    def step(self, action):
        self.taken.add(tuple(flatten(self.action_space, action)))
        return 0, -1.0, True, False, self.info


@pytest.mark.parametrize(
    ("space", "mask"),
    [
        (Discrete(3, start=-3), flags(0, 1, 1)),
        (MultiDiscrete([2, 3]), (flags(1, 1), flags(1, 1, 0))),
        (MultiDiscrete([2, 2]), (flags(0, 1), flags(1, 1))),
        (MultiDiscrete([2, 3]), (flags(0, 0), flags(0, 1, 1))),
        (MultiDiscrete([[2, 2], [2, 3]]), ((flags(0, 1), flags(1, 1)), (flags(1, 0), flags(1, 0, 1)))),
        (MultiBinary(3), flags(0, 1, 2)),
        (MultiBinary([2, 2]), flags([2, 1], [0, 2])),
        (Tuple([Discrete(2), MultiBinary(2), Discrete(2)]), (flags(0, 1), flags(2, 0), None)),
        (Dict(move=Discrete(3), jump=Discrete(2)), {"move": flags(1, 0, 1), "jump": flags(0, 1)}),
    ],
    ids=str,
)
def test_an_agent_takes_just_what_gymnasium_samples(space, mask):
    space.seed(0)
    allowed = {tuple(flatten(space, space.sample(mask))) for _ in range(300)}
    run = tp.learn(env := OneShot(space, action_mask=mask), steps=100)
    assert env.taken == allowed and np.isfinite(np.asarray(run.q)).sum() == len(allowed)
    is_open = {action for action, value in run.q[0].items() if value > -np.inf}
    agent = tp.QLearning(epsilon=1).start(OneShot(space))
    assert {agent.act(0, mask) for _ in range(300)} == is_open
    assert set(tp.decide(OneShot(space), state=0, action_mask=mask, simulations=50).values) == is_open


@pytest.mark.parametrize(
    ("space", "mask", "allowed"),
    [
        (Discrete(3), [True, True, False], {0, 1}),
        (MultiDiscrete([2, 3]), [0, 1, 1, 0, 1], {(1, 0), (1, 2)}),
        (MultiDiscrete([2, 2]), [0, 1, 1, 0], {(1, 0)}),
        (MultiBinary(2), [1, 1, 0, 1], {(0, 1), (1, 1)}),
    ],
    ids=str,
)
def test_a_mask_from_a_method(space, mask, allowed):
    class Masked(OneShot):
        def action_masks(self):
            return mask

    env = gym.wrappers.TimeLimit(Masked(space), 5)
    assert {action for action, value in tp.learn(env, steps=100).q[0].items() if value > -np.inf} == allowed
    assert set(tp.decide(env, state=0, simulations=50).values) == allowed


def test_a_method_on_an_environment_with_a_table_is_obeyed():
    env = gym.make("FrozenLake-v1")
    env.unwrapped.action_masks = lambda: [False, True, True, False]
    assert {run.policy[state] for run in [tp.learn(env, steps=500)] for state in np.flatnonzero(run.visited)} <= {1, 2}


def test_a_flat_mask_in_info_has_a_flag_for_each_action_and_others_are_refused():
    assert tp.learn(OneShot(MultiDiscrete([2, 2]), action_mask=flags(0, 0, 0, 1)), steps=9).policy[0] == (1, 1)
    for mask in flags(1, 1), "all", (flags(1, 1),), {"a": 1}:
        with pytest.raises(tp.InputError, match="does not fit MultiDiscrete"):
            tp.learn(OneShot(MultiDiscrete([2, 3]), action_mask=mask), steps=9)


class Door(gym.Env):
    """Take 2 now, or go on to choose between 1 and a door to 10, which is open while `is_open(steps)`."""

    observation_space, action_space = Discrete(2), Discrete(2)

    def __init__(self, is_open):
        self.is_open, self.steps = is_open, 0

    def reset(self, seed=None, options=None):
        self.at = 0
        return 0, {}

    def step(self, action):
        self.steps += 1
        if self.at == 0 and action == 1:
            self.at, self.mask = 1, flags(1, self.is_open(self.steps))
            return 1, 0.0, False, False, {"action_mask": self.mask}
        assert self.at == 0 or self.mask[action]
        return 0, [[2.0], [1.0, 10.0]][self.at][action], True, False, {}


@pytest.mark.parametrize("agent", AGENTS)
def test_an_action_that_closes_counts_no_more_until_it_opens(agent, tmp_path):
    env = Door(lambda steps: not 2000 <= steps < 4000)
    run = tp.learn(env, agent, steps=3999, gamma=0.9)
    assert run.q[1] == {0: 1, 1: -np.inf} and run.policy == {0: 0, 1: 0} and run.q[0, 1] == pytest.approx(0.9)
    run.agent.save(tmp_path / "agent")
    loaded = tp.load_agent(tmp_path / "agent")
    loaded.act(1, [1, 1])
    assert loaded.q[1, 1] == 10
    assert tp.learn(env, loaded, steps=2000).policy == {0: 1, 1: 1}


def test_sweeping_hears_of_a_mask_that_changes():
    agent = tp.PrioritizedSweeping().start(states=2, actions=2, gamma=0.5)
    for step in (0, 0, 1, 1, True), (0, 1, 10, 1, True), (1, 0, 0, 0, False), (1, 1, 2, 0, True):
        agent.observe(*step)
    for mask, value in ([1, 1], 5), ([1, 0], 0.5), ([1, 1], 5):
        agent.act(0, mask)
        agent.plan(100)
        assert agent.q[1, 0] == value
