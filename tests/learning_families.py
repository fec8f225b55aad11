"""Tasks on which an agent is scored for what it gives up, and for how soon it knows. Each has its budget of steps."""

import functools

import numpy as np

import tabplan as tp


def task(source, steps, **options):
    return functools.cache(lambda: tp.load(source, **options)), steps


# The default agent was developed on these.
SEVEN = {
    "RiverSwim": task("riverswim", 10_000),
    "Deep sea": task("deep-sea", 20_000),
    "Dyna maze": task("dyna-maze", 10_000),
    "FrozenLake": task("gym:FrozenLake-v1", 30_000),
    "FrozenLake 8x8": task("gym:FrozenLake-v1", 150_000, map_name="8x8"),
    "Cliff": task("gym:CliffWalking-v1", 10_000),
    "Taxi": task("gym:Taxi-v4", 50_000),
}


def halves(mdp, agent, steps, seeds):
    """The mean regret in the first half of a run, and in the second."""
    regrets = []
    for seed in seeds:
        first = tp.learn(mdp, agent, steps=steps // 2, seed=seed)
        regrets.append([first.regret, tp.learn(mdp, first, steps=steps - steps // 2).regret - first.regret])
    return np.mean(regrets, axis=0)


def steps_until_good(mdp, agent, steps, seeds):
    """The median number of steps from which on the policy is within 5% of the smaller of |V*| and V* - V(random).

    Each check comes 10% later than the last, and a miss counts as the budget.
    """
    best = tp.solve(mdp, tol=1e-9).start_value
    good = best - 0.05 * min(abs(best), best - tp.evaluate(mdp, "random").start_value)
    checks, needed = np.geomspace(50, steps, round(np.log(steps / 50) / np.log(1.1))).round().astype(int), []
    for seed in seeds:
        learner = agent.start(mdp, seed=seed)
        values = np.array([tp.learn(mdp, learner, steps=more).policy_value for more in np.diff(checks, prepend=0)])
        needed.append(checks[min(max(np.flatnonzero(values < good), default=-1) + 1, len(checks) - 1)])
    return float(np.median(needed))
