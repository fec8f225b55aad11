"""A search on copies of a live environment neither sees its secrets nor touches it."""

import copy
import random
import threading

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Dict, Discrete, MultiBinary
from gymnasium.utils import EzPickle

import tabplan as tp

PLANNERS = [tp.MCTS(), tp.MCTS(method="uct"), tp.Rollout(), tp.HeuristicSearch(samples=2)]
COUNTS = None


class Corridor(gym.Env):
    """Cells 0 to 8, with a prize at each end."""

    observation_space, action_space = Discrete(9), Discrete(2)
    cell = 2

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.cell = 2
        return self.cell, {}

    def step(self, action):
        self.cell += 1 if action else -1
        return self.cell, float(self.cell % 8 == 0), self.cell % 8 == 0, False, {}


def near_the_right_end(env):
    env.reset(seed=0)
    return [env.step(1)[0] for _ in range(4)][-1]


class Rebuilt(Corridor, EzPickle):
    def __init__(self):
        EzPickle.__init__(self)


def with_a_closure():
    env = Corridor()
    own_step = env.step
    env.step = lambda action: own_step(action)
    return env


def with_a_default():
    env = Corridor()
    env.step = lambda action, env=env: Corridor.step(env, action)
    return env


def with_a_global():
    namespace = {"env": Corridor(), "Corridor": Corridor}
    exec("def move(action): return Corridor.step(env, action)\nenv.step = lambda action: move(action)", namespace)
    return namespace["env"]


def with_a_wrapper_that_looks_inside():
    env = Corridor()
    return gym.wrappers.TransformObservation(env, lambda _: env.cell, env.observation_space)


def wrapped():
    scaled = gym.wrappers.TransformReward(gym.wrappers.TimeLimit(Rebuilt(), 30), lambda reward: reward / 2 + reward / 2)
    return gym.wrappers.RecordEpisodeStatistics(scaled)


@pytest.mark.parametrize("planner", PLANNERS)
@pytest.mark.parametrize(
    "make", [Rebuilt, with_a_closure, with_a_default, with_a_global, with_a_wrapper_that_looks_inside, wrapped]
)
def test_a_copy_stands_where_the_real_one_does_and_leaves_it_there(make, planner):
    env = make()
    decision = tp.decide(env, planner, state=near_the_right_end(env), gamma=0.5, simulations=200)
    assert decision.action == 1 and env.unwrapped.cell == 6
    assert planner.advice().policy != "decisive" or decision.values[1] == pytest.approx(0.5, abs=0.01)


def test_state_that_no_copy_can_own_is_refused():
    class Shared(Corridor):
        def step(self, action):
            return Corridor.step(env, action)

    env = Shared()
    with pytest.raises(tp.InputError, match="Keep all of its state in its own attributes"):
        tp.decide(env, state=near_the_right_end(env))
    assert env.cell == 6
    env = Corridor()
    env.lock = threading.Lock()
    with pytest.raises(tp.InputError, match="cannot be copied.*__getstate__"):
        tp.decide(env, state=near_the_right_end(env))


@pytest.mark.parametrize("place", ["class", "closure", "global"])
def test_state_outside_the_environment_is_refused_and_left_as_it_was(place, monkeypatch):
    own = [0]
    monkeypatch.setitem(globals(), "COUNTS", [0])

    class Leaky(Corridor):
        counts = [0]  # noqa: RUF012

        def step(self, action):
            counts = {"class": self.counts, "closure": own, "global": COUNTS}[place]
            counts[0] = (counts[0] + action) % 7
            return counts[0], 0.0, False, False, {}

    with pytest.raises(tp.InputError, match="through a global or its class"):
        tp.decide(Leaky(), state=0, simulations=20)
    assert Leaky.counts == own == COUNTS == [0]


def test_a_log_outside_the_environment_is_no_state():
    log = []

    class Logged(Corridor):
        def step(self, action):
            log.append(action)
            return super().step(action)

    env = Logged()
    assert tp.decide(env, state=near_the_right_end(env), gamma=0.5, simulations=100).action == 1


class Season(gym.Env):
    """Stock for five days of known demand. A sixth step is an error."""

    observation_space, action_space = Discrete(1), Discrete(3)

    def reset(self, seed=None, options=None):
        self.day = 0
        return 0, {}

    def step(self, order):
        demand, self.day = [2, 0, 1, 0, 2][self.day], self.day + 1
        return 0, 4.0 * min(order, demand) - order, False, self.day == 5, {}


@pytest.mark.parametrize("planner", PLANNERS)
def test_a_hidden_clock_is_followed_and_a_cut_is_not_passed(planner):
    assert list(tp.Controller(Season(), planner, simulations=600, gamma=1).play()) == [15]


class Cups(gym.Env):
    """A ball is under one of three cups. Looking costs a little, and shows where."""

    observation_space, action_space = Discrete(4), Discrete(4)

    def __init__(self, source="own", is_late=False):
        self.source, self.is_late, self.seen = source, is_late, False

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.ball, self.seen = None if self.is_late else self.hide(), False
        return 3, {}

    def hide(self):
        return int(self.np_random.integers(3)) if self.source == "own" else random.randrange(3)

    def step(self, action):
        if self.ball is None:
            self.ball = self.hide()
            return 3, 0.0, False, False, {}
        self.seen |= action == 3
        return self.ball if self.seen else 3, -0.1 if action == 3 else float(action == self.ball), action < 3, False, {}


def shuffle(cups, rng):
    if not cups.unwrapped.seen:
        cups.unwrapped.ball = int(rng.integers(3))


@pytest.mark.parametrize("options", [{}, {"source": "global"}, {"is_late": True}])
def test_a_secret_is_refused_with_the_way_out(options):
    env = Cups(**options)
    for _ in range(2):
        with pytest.raises(tp.InputError, match="Pass resample="):
            tp.decide(env, state=env.reset(seed=1)[0])


def test_with_resample_it_pays_to_look():
    env = gym.wrappers.TimeLimit(Cups(), 4)
    for seed in range(5):
        decision = tp.decide(env, state=env.reset(seed=seed)[0], resample=shuffle, simulations=1000, gamma=1)
        assert decision.values == pytest.approx({0: 1 / 3, 1: 1 / 3, 2: 1 / 3, 3: 0.9}, abs=0.05)
    assert tp.Controller(env, resample=shuffle, simulations=300).play(4) == pytest.approx([0.9] * 4)
    with pytest.raises(tp.InputError, match=r"^resample set ball on a wrapper.*copy.unwrapped.ball"):
        tp.decide(env, state=env.reset()[0], resample=lambda cups, rng: setattr(cups, "ball", 0))
    with pytest.raises(tp.InputError, match="for a Gymnasium environment"):
        tp.decide("forest", resample=shuffle)


def test_chance_from_a_global_generator_is_no_secret():
    class Windy(Corridor):
        def step(self, action):
            self.gusts = getattr(self, "gusts", 0) + (gust := random.random() < 0.2)
            return super().step(action != gust)

    env = Windy()
    env.reset()
    env.cell = 6
    assert tp.decide(env, state=6, gamma=0.7, simulations=500).action == 1


def test_the_spaces_generators_are_left_alone():
    class Sticky(Corridor):
        def __init__(self):
            self.action_space = Discrete(2, seed=3)

        def step(self, action):
            return super().step(self.action_space.sample() if self.np_random.random() < 0.3 else action)

    env = Sticky()
    env.reset(seed=0)
    untouched = copy.deepcopy(env)
    first, again = (tp.decide(env, state=2, simulations=100).values for _ in range(2))
    assert first == again
    assert [env.action_space.sample() for _ in range(40)] == [untouched.action_space.sample() for _ in range(40)]


class Masked(gym.Env):
    """The best action is closed, and taking it is an error."""

    action_space, mask = Discrete(3), np.array([1, 1, 0], np.int8)

    def __init__(self, place):
        self.is_in_info = place == "info"
        self.observation_space = Discrete(9) if self.is_in_info else Dict(at=Discrete(9), action_mask=MultiBinary(3))

    def reset(self, seed=None, options=None):
        return (0, {"action_mask": self.mask}) if self.is_in_info else ({"at": 0, "action_mask": self.mask}, {})

    def step(self, action):
        assert self.mask[action]
        observation, info = self.reset()
        return observation, float(action), False, False, info


@pytest.mark.parametrize("place", ["observation", "info"])
def test_the_mask_that_came_with_the_observation(place):
    env = Masked(place)
    assert list(tp.decide(env, state=env.reset()[0], simulations=50).values) == [0, 1]


def test_a_mask_that_cannot_be_known_is_asked_for():
    with pytest.raises(tp.InputError, match="Pass action_mask="):
        tp.decide(Masked("info"), state=5)
    assert tp.decide(Masked("info"), state=5, action_mask=Masked.mask, simulations=50).action == 1


@pytest.mark.parametrize("name", ["CartPole-v1", "MountainCar-v0", "Acrobot-v1", "Blackjack-v1", "FrozenLake-v1"])
def test_a_search_after_rendering_changes_nothing(name, monkeypatch):
    pytest.importorskip("pygame")
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    env, twin = (gym.make(name, render_mode="rgb_array") for _ in range(2))
    observation, _ = env.reset(seed=0)
    twin.reset(seed=0)
    picture = env.render()
    action = tp.decide(tp.load(env, stepped=True), tp.MCTS(horizon=10), state=observation, simulations=20).action
    assert np.array_equal(env.render(), picture)
    assert np.array_equal(env.step(action)[0], twin.step(action)[0])


def test_observations_that_are_pictures(monkeypatch):
    pytest.importorskip("pygame")
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    lake = gym.make("FrozenLake-v1", desc=["SG", "FH"], is_slippery=False, render_mode="rgb_array")
    env = gym.wrappers.AddRenderObservation(lake)
    assert tp.decide(env, tp.MCTS(horizon=2), state=env.reset(seed=0)[0], simulations=20).action == 2


def test_moving_obstacles_are_no_secret():
    wrappers = pytest.importorskip("minigrid.wrappers")
    env = wrappers.FullyObsWrapper(gym.make("MiniGrid-Dynamic-Obstacles-5x5-v0"))
    assert tp.decide(env, tp.MCTS(horizon=5), state=env.reset(seed=0)[0], simulations=10).untried == []


def test_it_balances_a_pole():
    assert list(tp.Controller(gym.make("CartPole-v1", max_episode_steps=120), simulations=40).play()) == [120]


def test_it_fetches_the_key_in_minigrid():
    wrappers = pytest.importorskip("minigrid.wrappers")
    env = wrappers.FullyObsWrapper(gym.make("MiniGrid-DoorKey-5x5-v0", render_mode="rgb_array"))
    observation, steps, ended = env.reset(seed=0)[0], 0, False
    env.render()
    player = tp.Controller(env, simulations=30, gamma=0.9)
    while not ended:
        observation, reward, terminated, truncated, _ = env.step(player(observation))
        steps, ended = steps + 1, terminated or truncated
    assert reward > 0 and steps <= 25
