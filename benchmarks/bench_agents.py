"""The default agent against posterior sampling and Dyna-Q, which are tuned for each task on other seeds."""

import itertools
import sys

import numpy as np
from timing import HERE, header, row

import tabplan as tp

sys.path.append(str(HERE.parent / "tests"))
import hard_tasks
from learning_families import HELD_OUT, SEVEN, halves, steps_until_good

BOOKS_DYNA = [
    tp.DynaQ(model="last", planning_steps=n, alpha=alpha, epsilon=epsilon)
    for n, alpha, epsilon in itertools.product([0, 5, 50], [0.1, 0.5, 1], [0.1, 0.5])
]


def tuned_regret(mdp, agent, steps, tune):
    comparison = tp.compare(mdp, agent, steps=steps, tune=tune, tuning_runs=3, runs=10, points=1)
    return comparison.samples(agent, "regret")[:, -1].mean()


def score(tasks):
    titles = "Regret: auto", "Posterior sampling", "Dyna-Q", "Second half over first", "Steps: auto", "Book's Dyna-Q"
    header("Task", "Steps", *titles)
    ratios = []
    for name, (make, steps) in tasks.items():
        first, second = halves(mdp := make(), tp.Auto(), steps, range(30))
        scales = np.abs(mdp.outcome_reward).max() * np.array([0.01, 0.1, 1])
        sampling = tuned_regret(mdp, "posterior-sampling", steps, {"prior": [0.1, 1], "reward_scale": scales})
        dyna = tuned_regret(mdp, "dyna-q", steps, {"epsilon": [0.01, 0.03, 0.1, 0.3]})
        book = min(
            BOOKS_DYNA, key=lambda agent, task=(mdp, steps): steps_until_good(task[0], agent, task[1], range(99, 102))
        )
        ours, theirs = (steps_until_good(mdp, agent, steps, range(30)) for agent in (tp.Auto(), book))
        ratios.append([(first + second) / sampling, (first + second) / dyna, theirs / ours])
        regrets = (f"{regret:,.0f}" for regret in (first + second, sampling, dyna))
        row(name, f"{steps:,}", *regrets, f"{second / first:.2f}", f"{ours:,.0f}", f"{theirs:,.0f}")
    means = np.exp(np.log(ratios).mean(axis=0))
    print("\nRegret over theirs: {:.2f} and {:.2f}. The book's Dyna-Q takes {:.1f} times the steps.".format(*means))


def main():
    score(SEVEN)
    score(HELD_OUT)
    runs = [tp.learn("six-arms", steps=20_000, seed=seed) for seed in range(100)]
    print(f"Six arms: {np.mean([run.total_reward / (run.total_reward + run.regret) for run in runs]):.0%} of the best")
    header("Gambler", "100,000 steps: median and least of 20", "300,000")
    for agent in tp.Auto(), tp.DynaQ(), tp.PrioritizedSweeping(), tp.DynaQ(cautious=False):
        earned = [[tp.learn("gambler", agent, steps=k, seed=s).policy_value for s in range(20)] for k in (1e5, 3e5)]
        row(agent, *(f"{np.median(each):.2f}, {min(each):.2f}" for each in earned))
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
