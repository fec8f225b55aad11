"""The Dyna loop through `tp.learn`, on one thread, against dyna.cpp and against a bare environment."""

import itertools

import gymnasium
import numpy as np
from timing import HERE, baseline_rate, best_of, header, row

import tabplan as tp


def rates(maze, slip, agent, steps=500_000):
    """Million updates a second, ours and dyna.cpp's, and their ratio: each the median over five seeds.

    The two take turns, since a shared machine's speed changes within seconds.
    """
    # As in dyna.cpp, each step has a cost, so that values change from the first step on.
    problem = tp.load(HERE / f"maze-{maze}.txt", slip=slip, step_reward=-0.01)
    tp.learn(problem, agent, steps=10)
    timed = []
    for seed in range(5):
        baseline = baseline_rate(maze, slip)
        seconds, run = best_of(lambda seed=seed: tp.learn(problem, agent, steps=steps, seed=seed))
        ours = (run.planning_updates + agent.learns_directly * run.real_steps) / seconds
        timed.append((ours / 1e6, baseline / 1e6, ours / baseline))
    return np.median(timed, axis=0).tolist()


def main():
    header("Maze", "Slip", "Agent", "Million updates a second", "dyna.cpp", "Ratio")
    for maze, slip in itertools.product(["6x9", "200x200"], [0.0, 0.2]):
        for agent in tp.DynaQ(planning_steps=50, alpha=0.1), tp.DynaQ(planning_steps=50):
            row(maze, slip, repr(agent), *rates(maze, slip, agent))
        if slip:
            *both, ratio = rates(maze, slip, tp.PrioritizedSweeping(planning_steps=50), 100_000)
            row(maze, slip, "prioritized sweeping", *both, f"1/{1 / ratio:.0f}")

    env, steps = gymnasium.make("Taxi-v4"), 100_000
    actions = np.random.default_rng(0).integers(6, size=steps).tolist()

    def bare():
        env.reset(seed=0)
        for action in actions:
            if any(env.step(action)[2:4]):
                env.reset()

    stepped, agent = tp.load(env, stepped=True), tp.DynaQ(planning_steps=50)
    tp.learn(stepped, agent, steps=10)
    alone, learning = best_of(bare)[0], best_of(lambda: tp.learn(stepped, agent, steps=steps))[0]
    header("Taxi through Gymnasium's API", "Bare, microseconds a step", "With Dyna-Q, n = 50", "Ratio")
    row("", alone / steps * 1e6, learning / steps * 1e6, learning / alone)
