"""Families of logs, each from a small world whose exact values come from NumPy alone, and `fit`'s scores on them."""

import dataclasses
import functools
import itertools

import numpy as np
import pandas as pd

import tabplan as tp


@dataclasses.dataclass
class World:
    """A state with no outcomes ends the episode."""

    chances: np.ndarray  # (states, actions, states)
    rewards: np.ndarray  # it broadcasts to that
    gamma: float
    start: np.ndarray
    episodes: int
    logger: np.ndarray | float  # (states, actions), or the share of random actions among optimal ones
    longest: int = 1000
    noise: float = 0.0

    def __post_init__(self):
        self.is_open = self.chances.any(2)
        self.rewards = np.broadcast_to(self.rewards, self.chances.shape)
        self.mean_rewards = (self.chances * self.rewards).sum(2)
        self.random = self.is_open / self.is_open.sum(1, keepdims=True).clip(1)
        if np.isscalar(self.logger):
            self.logger = self.logger * self.random + (1 - self.logger) * self.optimal

    def values(self, policy):
        chain = np.einsum("sa,sat->st", policy, self.chances)
        return np.linalg.solve(np.eye(len(chain)) - self.gamma * chain, (policy * self.mean_rewards).sum(1))

    def earns(self, policy):
        """A dict leaves the other states to the logger."""
        if isinstance(choices := policy, dict):
            policy = self.logger.copy()
            policy[list(choices)] = np.eye(policy.shape[1])[list(choices.values())]
        return self.start @ self.values(policy)

    @functools.cached_property
    def optimal(self):
        policy = self.random
        while True:
            q = np.where(self.is_open, self.mean_rewards + self.gamma * self.chances @ self.values(policy), -np.inf)
            if np.array_equal(policy, policy := np.eye(q.shape[1])[(q + 1e-10 * policy).argmax(1)]):
                return policy

    def log(self, seed):
        rng, is_end, steps = np.random.default_rng(seed), ~self.is_open.any(1), []

        def draw(chances):
            running = chances.cumsum(1)
            return (running < rng.random((len(running), 1)) * running[:, -1:]).sum(1)

        episode, state = np.arange(self.episodes), rng.choice(len(is_end), self.episodes, p=self.start)
        while len(state) and len(steps) < self.longest:
            after = draw(self.chances[state, action := draw(self.logger[state])])
            reward = rng.normal(self.rewards[state, action, after], self.noise)
            steps.append((episode, state, action, reward, after, is_end[after]))
            episode, state = episode[~is_end[after]], after[~is_end[after]]
        names = "episode", "state", "action", "reward", "next_state", "terminated"
        return pd.DataFrame(dict(zip(names, map(np.concatenate, zip(*steps))))).sort_values("episode", kind="stable")


def _anywhere(states):
    return np.append(np.full(states, 1 / states), [0, 0])


def bandit(successes, logger, rows):
    states, actions = np.shape(successes)
    chances = np.zeros((states + 2, actions, states + 2))
    chances[:states, :, states:] = np.stack([successes, 1 - np.array(successes)], 2)
    return World(chances, np.eye(states + 2)[states], 1, _anywhere(states), rows, np.tile(logger, (states + 2, 1)))


def gambler(random_share):
    chances = np.zeros((101, 50, 101))
    for capital in range(1, 100):
        for stake in range(1, min(capital, 100 - capital) + 1):
            chances[capital, stake - 1, [capital + stake, capital - stake]] = 0.4, 0.6
    return World(chances, np.eye(101)[100], 1, np.eye(101)[50], 3000, random_share)


def garnet(episodes):
    """A sparse random task with two goals, after Laroche et al. (2019)."""
    rng, chances = np.random.default_rng(1), np.zeros((50, 4, 50))
    for state, action in np.ndindex(48, 4):
        chances[state, action, rng.choice(50, 4, replace=False)] = rng.dirichlet(np.ones(4))
    return World(chances, np.arange(50) >= 48, 0.95, np.eye(50)[0], episodes, 0.3, longest=50)


def wet_chicken(steps):
    """A canoe earns more the nearer it is to a waterfall, after Hans and Udluft (2009) and Scholl et al. (2022)."""
    chances, logger = np.zeros((25, 5, 25)), np.full((25, 5), 0.02)
    for state, (along, across) in enumerate(np.ndindex(5, 5)):
        logger[state, 2 if along > 2 else 4 if across < 2 else 3 if across > 2 else along] += 0.9
        reach = 3.5 - 0.6 * across
        for action, (paddled, sideways) in enumerate([(0, 0), (-1, 0), (-2, 0), (0, -1), (0, 1)]):
            middle = along + paddled + 0.6 * across
            for to in range(-8, 12):
                share = max(min(to + 0.5, middle + reach) - max(to - 0.5, middle - reach), 0) / 2 / reach
                chances[state, action, 0 if to > 4 else 5 * max(to, 0) + np.clip(across + sideways, 0, 4)] += share
    return World(chances, np.arange(25) // 5, 0.95, np.eye(25)[0], 1, logger, longest=steps)


def ward(episodes):
    """Deaths are rare, ten treatments differ little, and the logger has its habits."""
    rng, chances = np.random.default_rng(2), np.zeros((202, 10, 202))
    for state, risk in enumerate(rng.beta(1, 40, 200)):
        near = rng.choice(200, 12, replace=False)
        for action in range(10):
            onward, death = rng.dirichlet(np.full(12, 2)), risk * rng.lognormal(0, 0.3)
            chances[state, action, [*near, 200, 201]] = *(0.9 - death) * onward, 0.1, death
    return World(chances, np.eye(202)[200], 1, _anywhere(200), episodes, rng.dirichlet(np.full(10, 0.4), 202))


def noisy():
    rng = np.random.default_rng(3)
    chances, rewards = rng.dirichlet(np.full(10, 0.3), (10, 4)), rng.random((10, 4, 1))
    return World(chances, rewards, 0.9, np.eye(10)[0], 40, 1, longest=20, noise=1)


def dominated(rows=1500):
    """One action in each state is far worse, and the other four are equal."""
    successes = np.full((100, 5), 0.6)
    successes[np.arange(100), np.random.default_rng(0).integers(5, size=100)] = 0.05
    return bandit(successes, [0.2] * 5, rows)


def waiting():
    """The usual action only puts off the outcome, so a step of it costs next to nothing, and a policy of it all."""
    rng, chances = np.random.default_rng(2), np.zeros((42, 3, 42))
    for state in range(40):
        chances[state, 0, state if state % 2 else (state + 2) % 40] = 1
        for action in 1, 2:
            chances[state, action, rng.choice(40, 3, replace=False)] = 0.5 / 3
            chances[state, action, 40:] = np.array([success := rng.uniform(0.7, 0.8), 1 - success]) / 2
    return World(chances, np.eye(42)[40], 0.995, _anywhere(40), 500, np.tile([0.7, 0.15, 0.15], (42, 1)))


def admission():
    """A queue takes none, one or both of two classes of job, and pays for waiting. The logger takes too many."""
    chances, rewards = np.zeros((16, 3, 16)), np.zeros((16, 3, 16))
    for length, classes in np.ndindex(16, 3):
        arrives = (0, 0.25, 0.6)[classes] * (length < 15)
        chances[length, classes, min(length + 1, 15)] += arrives
        chances[length, classes, max(length - 1, 0)] += 0.4
        chances[length, classes, length] += 0.6 - arrives
        rewards[length, classes] = -0.2 * length + (0, 8, 5)[classes] * (np.arange(16) > length)
    logger = 0.05 + 0.85 * np.eye(3)[np.where(np.arange(16) < 9, 2, 0)]
    return World(chances, rewards, 0.98, np.eye(16)[0], 20, logger, longest=250, noise=0.5)


def subscribers():
    """Offers cost money, and keep some kinds of customer from leaving, which few do in any month."""
    rng, chances, rewards = np.random.default_rng(5), np.zeros((62, 4, 62)), np.zeros((62, 4, 1))
    for state, (kind, mood) in enumerate(np.ndindex(12, 5)):
        for offer, (price, appeal) in enumerate(zip((0, 1, 2, 4), (0, *rng.uniform(0, 0.5, 3)))):
            leaves = 0.1 * 0.5**mood * (1 - appeal)
            for change, chance in (1, 0.1 + appeal / 2), (-1, 0.2), (0, 0.7 - appeal / 2):
                chances[state, offer, 5 * kind + np.clip(mood + change, 0, 4)] += chance * (1 - leaves)
            chances[state, offer, 60], rewards[state, offer] = leaves, 4 + kind - price
    logger = rng.dirichlet([6, 1.5, 1, 0.5], 62)
    return World(chances, rewards, 0.97, _anywhere(60), 1500, logger, longest=24, noise=3)


def tutor():
    """A pupil has three skills to learn before giving up. Hard exercises, too soon, teach little and put some off."""
    chances = np.zeros((65, 6, 65))
    for (state, levels), (action, (skill, is_hard)) in itertools.product(
        enumerate(list(np.ndindex(4, 4, 4))[:-1]), enumerate(np.ndindex(3, 2))
    ):
        is_ready = levels[skill] >= 1 and sum(levels) >= 3
        learns = (levels[skill] < 3) * ((0.6 if is_ready else 0.1) if is_hard else 0.35)
        quits = 0.05 if is_hard and not is_ready else 0.015
        chances[state, action, [min(state + 4 ** (2 - skill), 63), 64]] = learns, quits
        chances[state, action, state] += 1 - learns - quits
    weakest = np.array([np.argmin(levels) for levels in np.ndindex(4, 4, 4)] + [0])
    return World(chances, np.eye(65)[63], 1, np.eye(65)[0], 400, 0.05 + 0.7 * np.eye(6)[2 * weakest])


FAMILIES = {
    "placebo": lambda: bandit(np.full((100, 5), 0.95), [0.2] * 5, 5000),
    "lucky-few": lambda: bandit([[0.95] + [0.85] * 4], [0.96] + [0.01] * 4, 1000),
    "clicks": lambda: bandit([[0.1] + [0.05] * 19], [0.9] + [0.1 / 19] * 19, 1000),
    "overlooked": lambda: bandit([[0.3, 0.25, 0.75, 0.3]], [0.94] + [0.02] * 3, 1000),
    "gambler-random": lambda: gambler(1),
    "gambler-expert": lambda: gambler(0.2),
    "garnet-50": lambda: garnet(50),
    "garnet-200": lambda: garnet(200),
    "chicken-2000": lambda: wet_chicken(2000),
    "chicken-10000": lambda: wet_chicken(10_000),
    "ward-2000": lambda: ward(2000),
    "ward-20000": lambda: ward(20_000),
    "noisy": noisy,
    "dominated": dominated,
    "waiting": waiting,
}
HELD_OUT = {"admission": admission, "subscribers": subscribers, "tutor": tutor}
"""No part of the method was chosen or set by its results on these."""


def scores(world, logs, judged=lambda fitted: (fitted, fitted.policy.to_dict())):
    """`gain` is 0 for the logger and 1 for the optimum. `slack` is 1 where the interval is just wide enough."""
    logged, optimum, rows, nothing = world.earns(world.logger), world.earns(world.optimal), [], (None, None)
    for seed in range(logs):
        found, policy = judged(fitted := tp.fit(world.log(seed), world.gamma))
        is_alarmed = any("still predict" in note or "early and late" in note for note in fitted.notes)
        intervals = *(found.interval or nothing), *(found.gain_interval or nothing)
        rows.append((world.earns(policy), found.estimate, *intervals, is_alarmed))
    truth, estimate, low, high, least_gain, most_gain, is_alarmed = np.array(rows, float).T
    given, gain = ~np.isnan(estimate), truth - logged
    share = gain / (optimum - logged) if optimum - logged > 1e-9 else 0 * gain
    error = np.sqrt(np.mean((estimate - truth)[given] ** 2))
    return {
        "given": given.mean(),
        "covers": np.mean(((low <= truth + 1e-9) & (truth - 1e-9 <= high))[given]),
        "too_high": np.mean(truth + 1e-9 < low),
        "slack": np.median((high - low)[given]) / 2 / 1.645 / error,
        "gain": share.mean(),
        "worst_gain": np.sort(share)[: max(logs // 20, 1)].mean(),
        "worse": np.mean(share < -1e-6),
        "gain_covers": np.mean(((least_gain <= gain + 1e-9) & (gain - 1e-9 <= most_gain))[given]),
        "supported": np.mean(least_gain > 0),
        "alarms": is_alarmed.mean(),
    }
