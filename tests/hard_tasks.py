"""Hard kinds of task, each with its budget of real steps.

The default agent was tuned with these in view, so they guard against getting worse, and say little of other tasks.
"""

import numpy as np

import tabplan as tp


def lock(length=15, slip=0.1, bait=0.0, scale=1.0, gamma=0.99):
    """One action in three moves on, and the others start over. With `bait`, one of those pays a little at once."""
    code = np.random.default_rng(length).integers(3, size=length)

    def outcomes(state, action):
        if action != code[state]:
            return [(1, 0, scale * bait * (state == 0 and action == (code[0] + 1) % 3))]
        is_open = state == length - 1
        return [(1 - slip, state + 1, scale * is_open, is_open), (slip, max(state - 1, 0), 0)]

    return tp.MDP.from_function(0, range(3), outcomes, gamma)


def lottery(chance, prize, sure, usual):
    """After a short walk, a choice between a sure reward and one with a rare extreme."""

    def outcomes(state, action):
        if state < 3:
            return [(1, state + 1 if action else 0, 0)]
        return [(chance, 9, prize, True), (1 - chance, 9, usual, True)] if action else [(1, 9, sure, True)]

    return tp.MDP.from_function(0, range(2), outcomes, 0.95)


def noisy_corridor():
    noise = np.random.default_rng(0).normal(size=100)
    noise = np.append(noise, -noise)
    return tp.MDP.from_function(
        0,
        [-1, 0, 1],
        lambda s, a: [(1 / 200, min(max(s + a, 0), 5), 0.2 * (s == 0) + (s == 5) + n) for n in noise],
        0.9,
    )


def large_grid():
    cells = np.where(np.random.default_rng(1).random((106, 106)) < 0.1, "#", ".")
    cells[0, :2], cells[-1, -2:] = ["S", "."], [".", "G"]
    return tp.maze("\n".join(map("".join, cells))).with_gamma(0.99)


TASKS = {
    "lock with slips": (lock, 30_000),
    "long lock": (lambda: lock(40, 0.2), 100_000),
    "small sure reward": (lambda: lock(bait=0.002), 30_000),
    "long river": (lambda: tp.load("riverswim", states=20), 30_000),
    "rare jackpot": (lambda: lottery(0.005, 1000, 1, 0), 50_000),
    "rare loss": (lambda: lottery(0.005, -1000, 1, 2), 50_000),
    "noisy rewards": (noisy_corridor, 30_000),
    "rewards x 1,000": (lambda: lock(bait=0.002, scale=1000), 30_000),
    "rewards x 0.001": (lambda: lock(bait=0.002, scale=0.001), 30_000),
    "no discount, slippery cliff": (lambda: tp.load("gym:CliffWalkingSlippery-v1", gamma=1), 50_000),
    "no discount, lake": (lambda: tp.load("gym:FrozenLake-v1", gamma=1), 50_000),
    "10,000 states": (large_grid, 150_000),
    "blocking maze": (lambda: tp.load("blocking-maze"), 3_000),
    "shortcut maze": (lambda: tp.load("shortcut-maze"), 6_000),
}


def successes(name, seeds=30):
    """How many runs end within 5% of the optimum."""
    make, steps = TASKS[name]
    mdp = make()
    best = tp.solve(mdp, tol=1e-10).start_value
    return sum(tp.learn(mdp, steps=steps, seed=seed).policy_value >= best - 0.05 * abs(best) for seed in range(seeds))
