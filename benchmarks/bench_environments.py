"""What the default agent reaches on environments with no table, with nothing but the line that sets the bins."""

import gymnasium
import numpy as np
from minigrid.wrappers import FullyObsWrapper
from timing import header, row

import tabplan as tp

SEEDS = 10


def minigrid(name):
    return lambda: FullyObsWrapper(gymnasium.make(f"MiniGrid-{name}-v0"))


def classic(name):
    return lambda: gymnasium.make(name)


# The environment, its bins, the steps, the evaluation episodes, and the score to reach.
TASKS = {
    "MountainCar": (classic("MountainCar-v0"), 40, 200_000, 200, -125),
    "CartPole": (classic("CartPole-v1"), 8, 200_000, 100, 250),
    "Blackjack": (classic("Blackjack-v1"), None, 500_000, 200_000, -0.06),
    "DoorKey 5x5": (minigrid("DoorKey-5x5"), None, 50_000, 200, 0.9),
    "Acrobot, coarse": (classic("Acrobot-v1"), 4, 100_000, 30, -200),
    # These had no part in any choice of method.
    "MountainCar, coarse": (classic("MountainCar-v0"), 15, 200_000, 200, -125),
    "CartPole, fine": (classic("CartPole-v1"), 14, 200_000, 100, 250),
    "Acrobot": (classic("Acrobot-v1"), 7, 100_000, 30, -200),
    "DoorKey 6x6": (minigrid("DoorKey-6x6"), None, 100_000, 200, 0.9),
    "LavaGap 6x6": (minigrid("LavaGapS6"), None, 20_000, 200, 0.9),
}


def main():
    header("Environment", "Bins", "Steps", "Median score", "Range", "Aim", "Seeds that reach it")
    for name, (make, bins, steps, episodes, aim) in TASKS.items():
        scores = []
        for seed in range(SEEDS):
            run = tp.learn(make(), state=bins and tp.Bins(bins), steps=steps, seed=seed)
            scores.append(tp.evaluate(make(), run, episodes=episodes, seed=1000 + seed).mean_total)
        spread, reached = f"{min(scores):.3g} to {max(scores):.3g}", sum(score >= aim for score in scores)
        row(name, bins or "", f"{steps:,}", float(np.median(scores)), spread, aim, reached)
