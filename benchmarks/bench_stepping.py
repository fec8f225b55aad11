"""Learning from a step function, beside a bare loop over it, the textbook's Dyna-Q, and the same problem's table."""

import random
from functools import partial

import numba
import numpy as np
from timing import best_of, header, in_fresh_process, row

import tabplan as tp

STEPS, PLANNING_STEPS = 500_000, 10

# A slippery square of `side` x `side` cells, which lie 10,000 apart in a field of 10^12.
PROBLEM = """
def make_step(side):
    edge = (side - 1) * 10_000

    def step(cell, action, rng):
        if rng.random() < 0.1:
            action = int(rng.random() * 4)
        x = min(max(cell[0] + 10_000 * ((action == 0) - (action == 1)), 0), edge)
        y = min(max(cell[1] + 10_000 * ((action == 2) - (action == 3)), 0), edge)
        return (x, y), -1.0, x == edge and y == edge

    return step
"""
exec(PROBLEM, namespace := {})
make_step = namespace["make_step"]


def simulator(step):
    return tp.Simulator(step, range(4), start=(0, 0))


def table(side):
    class Fixed:
        def random(self):
            return 0.5

    step, no_slip = make_step(side), Fixed()

    def outcomes(cell, action):
        return [(0.025 + 0.9 * (taken == action), *step(cell, taken, no_slip)) for taken in range(4)]

    return tp.MDP.from_function((0, 0), range(4), outcomes)


def slowed(step, microseconds):
    """The step, with idle work added until the bare loop takes about so long for it."""

    def with_work(rounds):
        def slow(cell, action, rng):
            for _ in range(rounds):
                pass
            return step(cell, action, rng)

        return slow

    light, heavy = (best_of(lambda n=n: bare_loop(with_work(n), 100_000))[0] * 10 for n in (0, 100))
    return with_work(max(round(100 * (microseconds - light) / (heavy - light)), 0))


def bare_loop(step, steps=STEPS):
    rng, cell = np.random.default_rng(0), (0, 0)
    for done in range(steps):
        cell, _, ended = step(cell, done & 3, rng)
        if ended:
            cell = 0, 0


def dictionary_dyna(step, steps=STEPS):
    """As the book writes it, with lists for speed."""
    rng, q, model, pairs, cell = np.random.default_rng(0), {}, {}, [], (0, 0)
    nothing = [0.0] * 4
    for _ in range(steps):
        values = q.setdefault(cell, [0.0] * 4)
        action = random.randrange(4) if random.random() < 0.1 else values.index(max(values))
        after, reward, ended = step(cell, action, rng)
        values[action] += 0.1 * (reward + (0 if ended else 0.99 * max(q.get(after, nothing))) - values[action])
        if (cell, action) not in model:
            pairs.append((cell, action))
        model[cell, action] = after, reward, ended
        cell = (0, 0) if ended else after
        for _ in range(PLANNING_STEPS):
            pair = before, action = random.choice(pairs)
            after, reward, ended = model[pair]
            values = q[before]
            values[action] += 0.1 * (reward + (0 if ended else 0.99 * max(q.get(after, nothing))) - values[action])


def microseconds(works, steps=STEPS, repeats=5):
    """A step of each. They take turns, since the machine's speed drifts."""
    return np.min([[best_of(work, 1)[0] for work in works] for _ in range(repeats)], axis=0) / steps * 1e6


def main():
    agents = tp.DynaQ(planning_steps=PLANNING_STEPS), tp.Auto(planning_steps=PLANNING_STEPS)
    header("Agent", "States", "Microseconds a step: bare loop", "learn", "Ratio", "Dictionary Dyna-Q", "Ratio")
    for side in 10, 100, 300:
        step = slowed(make_step(side), 2.0)
        learning = [partial(tp.learn, simulator(step), agent, steps=STEPS) for agent in agents]
        bare, *learned = microseconds([partial(bare_loop, step), *learning])
        (textbook,) = microseconds([partial(dictionary_dyna, step)], repeats=2)
        for agent, ours in zip(agents, learned):
            row(type(agent).__name__, f"{side**2:,}", bare, ours, ours / bare, textbook, ours / textbook)

    header("Agent", "States", "Microseconds a step: compiled step", "Table", "Share of the table's speed")
    for side in 10, 100, 300:
        problems = simulator(numba.njit(make_step(side))), table(side)
        for agent in agents:
            ours, theirs = microseconds([partial(tp.learn, each, agent, steps=10**6) for each in problems], 10**6, 3)
            row(type(agent).__name__, f"{side**2:,}", ours, theirs, theirs / ours)

    # Compiling the step changes no result.
    header("Agent", "Steps", "Seeds", "Problem", "Value of the policy", "Standard error", "Episodes", "Standard error")
    problems = {"Step function": simulator(numba.njit(make_step(100))), "Table": table(100)}
    sweeping = tp.PrioritizedSweeping(planning_steps=PLANNING_STEPS)
    for agent, steps, seeds in (agents[0], 2_000_000, 100), (sweeping, 500_000, 20), (agents[1], 500_000, 20):
        for name, problem in problems.items():
            runs = (tp.learn(problem, agent, steps=steps, seed=seed) for seed in range(seeds))
            values = np.array([(tp.evaluate(problems["Table"], run).start_value, len(run.episodes)) for run in runs])
            mean, error = values.mean(axis=0), values.std(axis=0, ddof=1) / np.sqrt(seeds)
            row(type(agent).__name__, f"{steps:,}", seeds, name, f"{mean[0]:.2f}", error[0], f"{mean[1]:.1f}", error[1])

    header("Side of the square", "States found", "Peak MB of the process")
    for side in 10, 100, 300, 10**6:
        job = f"tp.learn(tp.Simulator(make_step({side}), range(4), start=(0, 0)), steps=2_000_000)"
        code = f"import tabplan as tp\n{PROBLEM}\nprint(len({job}.problem.states))"
        _, megabytes, (states,) = [in_fresh_process(code) for _ in range(2)][1]  # the first may have to compile
        row(f"{side:,}", f"{int(states):,}", f"{megabytes:.0f}")
