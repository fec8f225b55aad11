"""The Dyna loop through `tp.learn`, on one thread, against dyna.cpp and against a bare environment."""

import gymnasium
import numpy as np
from timing import HERE, baseline_rate, best_of, header, row

import tabplan as tp


def rate(problem, agent, steps=500_000):
    """Updates a second: the median over five seeds."""
    tp.learn(problem, agent, steps=10)
    timed = [best_of(lambda seed=seed: tp.learn(problem, agent, steps=steps, seed=seed), 2) for seed in range(5)]
    direct = agent.learns_directly
    return float(np.median([(run.planning_updates + direct * run.real_steps) / seconds for seconds, run in timed]))


def main():
    header("Maze", "Agent", "Million updates a second", "dyna.cpp", "Ratio")
    for maze in "6x9", "200x200":
        path = HERE / f"maze-{maze}.txt"
        for model in "counts", "last":
            baseline = baseline_rate(maze)
            ours = rate(tp.load(path), tp.DynaQ(planning_steps=50, alpha=0.1, model=model))
            row(maze, f"Dyna-Q, {model}", ours / 1e6, baseline / 1e6, ours / baseline)
        # A cost for each step keeps the queue busy before the goal is found.
        ours = rate(tp.load(path, slip=0.2, step_reward=-0.01), tp.PrioritizedSweeping(planning_steps=50), 100_000)
        row(f"{maze}, slippery", "prioritized sweeping", ours / 1e6, baseline / 1e6, f"1/{baseline / ours:.0f}")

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
