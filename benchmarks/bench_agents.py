"""The default agent against Dyna-Q with the book's model, tuned for each task on other seeds."""

import itertools
import sys

import numpy as np
from sample_efficiency import TASKS, median_steps, task
from timing import HERE, baseline_rate, best_of, header, row

import tabplan as tp

sys.path.append(str(HERE.parent / "tests"))
import hard_tasks

SETTINGS = [
    tp.DynaQ(model="last", planning_steps=n, alpha=alpha, epsilon=epsilon)
    for n, alpha, epsilon in itertools.product([0, 5, 50], [0.1, 0.5, 1], [0.1, 0.5])
]


def reward_per_thousand(name, agent):
    mdp, budget, _ = task(name)
    return (
        float(np.mean([tp.learn(mdp, agent, steps=budget, seed=seed).total_reward for seed in range(10)]))
        / budget
        * 1000
    )


def step_cost(mdp, steps):
    learner = tp.learn(mdp, steps=1).agent
    return best_of(lambda: list(learner.run(steps, cut_at=mdp.max_episode_steps or 0)), 1)[0] / steps


def main():
    rate, gains = baseline_rate(), []
    header(
        "Task",
        "Steps: auto",
        "Dyna-Q",
        "Ratio",
        "Reward in 1,000 steps: auto",
        "Dyna-Q",
        "Optimal",
        "A step, in dyna.cpp updates",
    )
    for name in TASKS:
        mdp, budget, _ = task(name)
        tuned = min(SETTINGS, key=lambda agent, name=name: median_steps(name, agent, range(1000, 1005)))
        ours, theirs = (median_steps(name, agent, range(30)) for agent in (tp.Auto(), tuned))
        gains.append(theirs / ours)
        knowing = tp.Dyna(model="known", search="prioritized", update="expected", epsilon=0).start(mdp)
        knowing.plan(10**8)
        optimal = tp.learn(mdp, knowing, steps=200_000).total_reward / 200
        rewards = (f"{reward_per_thousand(name, agent):.4g}" for agent in (tp.Auto(), tuned))
        row(
            name,
            f"{ours:,.0f}",
            f"{theirs:,.0f}",
            gains[-1],
            *rewards,
            f"{optimal:.4g}",
            round(step_cost(mdp, budget) * rate),
        )
    means = (np.exp(np.log(some).mean()) for some in (gains, sorted(gains)[:-1]))
    print("\nGeometric mean of the ratios: {:.1f}, and {:.1f} without the largest".format(*means))

    header("Slippery grid, states", "A step, in dyna.cpp updates")
    for size in 10, 30, 100, 300, 1000:
        row(f"{size**2:,}", round(step_cost(tp.load("open-grid", size=size), 300_000) * rate))
    header("Lake, with no discount", "Optimum", "Dyna-Q: median and least of 20", "Prioritized sweeping")
    for name in "4x4", "8x8":
        lake = tp.load("gym:FrozenLake-v1", gamma=1, map_name=name)
        earned = [
            [tp.learn(lake, agent, steps=200_000, seed=seed).policy_value for seed in range(20)]
            for agent in ("dyna-q", "prioritized-sweeping")
        ]
        row(name, tp.solve(lake).start_value, *(f"{np.median(each):.2f}, {min(each):.2f}" for each in earned))
    header("Task", "Steps", "Within 5% of the optimum, of 30")
    for name, (_, steps) in hard_tasks.TASKS.items():
        row(name, f"{steps:,}", hard_tasks.successes(name))
