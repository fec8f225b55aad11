"""The Dyna loop through `tp.learn`, on one thread, against dyna.cpp and against a bare environment."""

import gymnasium
import numpy as np
from timing import HERE, baseline_rate, best_of, header, row

import tabplan as tp


def rates(maze, problem, agent, steps=500_000):
    """Million updates a second, ours and dyna.cpp's, and their ratio: each the median over five seeds.

    The two take turns, since a shared machine's speed changes within seconds.
    """
    tp.learn(problem, agent, steps=10)
    timed = []
    for seed in range(5):
        baseline = baseline_rate(maze)
        seconds, run = best_of(lambda seed=seed: tp.learn(problem, agent, steps=steps, seed=seed))
        ours = (run.planning_updates + agent.learns_directly * run.real_steps) / seconds
        timed.append((ours / 1e6, baseline / 1e6, ours / baseline))
    return np.median(timed, axis=0).tolist()


def main():
    header("Maze", "Agent", "Million updates a second", "dyna.cpp", "Ratio")
    for maze in "6x9", "200x200":
        path = HERE / f"maze-{maze}.txt"
        for model in "counts", "last":
            agent = tp.DynaQ(planning_steps=50, alpha=0.1, model=model)
            row(maze, f"Dyna-Q, {model}", *rates(maze, tp.load(path), agent))
        # A cost for each step keeps the queue busy before the goal is found.
        slippery, agent = tp.load(path, slip=0.2, step_reward=-0.01), tp.PrioritizedSweeping(planning_steps=50)
        *both, ratio = rates(maze, slippery, agent, 100_000)
        row(f"{maze}, slippery", "prioritized sweeping", *both, f"1/{1 / ratio:.0f}")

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
