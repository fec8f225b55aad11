"""Real steps until the regret stays under 5% of the smaller of |V*| and V* - V(random)."""

import functools

import numpy as np

import tabplan as tp

# Each task, its options, and its budget of real steps.
TASKS = {
    "Dyna maze": ("dyna-maze", {}, 10_000),
    "FrozenLake": ("gym:FrozenLake-v1", {}, 30_000),
    "FrozenLake 8x8": ("gym:FrozenLake-v1", {"map_name": "8x8"}, 150_000),
    "Cliff": ("gym:CliffWalking-v1", {}, 10_000),
    "Taxi": ("gym:Taxi-v4", {}, 50_000),
    "RiverSwim": ("riverswim", {}, 30_000),
}


def good_enough(mdp):
    best = tp.solve(mdp, tol=1e-9).start_value
    return best - 0.05 * min(abs(best), best - tp.evaluate(mdp, "random").start_value)


@functools.cache
def task(name):
    source, options, budget = TASKS[name]
    mdp = tp.load(source, **options)
    return mdp, budget, good_enough(mdp)


def steps_needed(name, agent, seed):
    """The first of a series of checks, each 10% later, from which on the policy is good. A miss is the budget."""
    mdp, budget, bar = task(name)
    checks = np.geomspace(50, budget, round(np.log(budget / 50) / np.log(1.1))).round().astype(int)
    learner, policies = agent.start(mdp, seed=seed), []
    for check in checks:
        policies.append(tp.learn(mdp, learner, steps=check - learner.real_steps).policy)
    for index in reversed(range(len(checks))):
        if tp.evaluate(mdp, policies[index], tol=1e-6).start_value < bar:
            return checks[min(index + 1, len(checks) - 1)]
    return checks[0]


def median_steps(name, agent, seeds):
    return float(np.median([steps_needed(name, agent, seed) for seed in seeds]))
