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


def chain():
    """After Strens (2000): going on pays 10 at the far end, going back pays 2 at once, and a fifth of moves slip."""

    def outcomes(state, action):
        on, back = (min(state + 1, 4), 10 * (state == 4)), (0, 2)
        return [(0.8, *(on if action else back)), (0.2, *(back if action else on))]

    return tp.MDP.from_function(0, [0, 1], outcomes, 0.95)


def machine():
    """It wears faster when it is run hard, earns less as it wears, and can be serviced or replaced."""

    def outcomes(wear, action):
        if action in ("service", "replace"):
            return [(1, max(wear - 3, 0), -40)] if action == "service" else [(1, 0, -120)]
        chance, earned = (0.4, 30 - 3 * wear) if action == "hard" else (0.1, 18 - wear)
        return [(chance, min(wear + 1, 11), earned), (1 - chance, wear, earned)]

    return tp.MDP.from_function(0, ["gentle", "hard", "service", "replace"], outcomes, 0.98)


def noisy_bandit():
    means, noise = np.random.default_rng(7).normal(size=10), np.random.default_rng(8).normal(size=100)
    return tp.MDP.from_function(0, range(10), lambda _, arm: [(0.01, 0, means[arm] + n) for n in noise], 0.9)


def scattered_maze():
    cells = np.where(np.random.default_rng(5).random((14, 14)) < 0.2, "#", ".")
    cells[0, :3], cells[-1, -3:] = list("S.."), list("..G")
    return tp.maze("\n".join(map("".join, cells)), slip=0.1, step_reward=-0.01)


# These were written afterwards.
HELD_OUT = {
    "Four rooms": task("four-rooms", 40_000),
    "Chain": (functools.cache(chain), 5_000),
    "Machine": (functools.cache(machine), 20_000),
    "Noisy bandit": (functools.cache(noisy_bandit), 5_000),
    "Scattered maze": (functools.cache(scattered_maze), 50_000),
    "Small car rental": task("car-rental", 30_000, cars=6, moves=2),
    "Lake 5x5": task("gym:FrozenLake-v1", 50_000, desc=["SFFFF", "FFFHF", "HFFFF", "FFHFF", "FFFFG"]),
    "Deep sea 12": task("deep-sea", 10_000, size=12, seed=3),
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
