"""Every feature through Python: its first call, with nothing compiled, and later ones at three sizes.

Each entry of `CALLS` takes a size, makes its inputs, and returns the work that is timed.
"""

import functools
import io
import os
import shutil
import subprocess
import sys

import numba
import numpy as np
import pyarrow as pa
from pyarrow import csv
from scipy import sparse
from timing import SCRATCH, best_of, header, row

import tabplan as tp

SIZES = 300, 20_000, 200_000


def queues(size):
    """Two queues and one server: (start, actions, outcomes), with about `size` states."""
    longest = int(size**0.5) - 1

    def outcomes(state, served):
        first, second = state
        after = (max(first - 1, 0), second) if served == "first" else (first, max(second - 1, 0))
        cost = -(2.0 * first + second) / longest
        return [
            (0.2, (min(first + 1, longest), second), cost),
            (0.25, (first, min(second + 1, longest)), cost),
            (0.55, after, cost),
        ]

    return (0, 0), ["first", "second"], outcomes


@functools.cache
def model(size):
    return tp.MDP.from_function(*queues(size), gamma=0.97)


@functools.cache
def solution(size):
    return tp.solve(model(size))


def drawing(size):
    side = int(size**0.5)
    cells = np.full((side, side), ".")
    cells[2::4, 2:-2] = "#"
    cells[0, 0], cells[-1, -1] = "S", "G"
    return "\n".join(map("".join, cells))


@functools.cache
def maze(size):
    return tp.maze(drawing(size), slip=0.05, step_reward=-0.01)


@functools.cache
def run(size):
    return tp.learn(maze(size), steps=5 * size)


def table(size, separator=",", mark="."):
    """A file with `size` rows."""
    rng, path = np.random.default_rng(size), SCRATCH / f"table-{size}{mark}csv.csv"
    cells = zip(np.arange(size) // 10, np.arange(size) // 5 % 2, rng.integers(size // 10, size=size), rng.random(size))
    rows = (f"bin {s}|plan {a}|bin {after}|0.2|{reward:.5f}" for s, a, after, reward in cells)
    text = "\n".join(["state|action|next_state|probability|reward", *rows])
    path.write_text(text.replace(".", mark).replace("|", separator))
    return path


def log(size):
    """A file with `size` rows."""
    rng, path = np.random.default_rng(size), SCRATCH / f"walk-{size}.csv"
    action = rng.integers(-1, 2, size)
    places = np.append(0, np.cumsum(action + rng.integers(-1, 2, size))) % (size // 300 + 5)
    columns = {"episode": np.arange(size) // 40, "state": places[:-1], "action": action, "next_state": places[1:]}
    csv.write_csv(pa.table(columns | {"reward": rng.normal(np.cos(places[1:]))}), path)
    return path


def arrays(size):
    P = sparse.random_array((3 * size, size), density=3 / size, rng=0) + sparse.vstack([sparse.eye_array(size)] * 3)
    P = sparse.csr_array(P / P.sum(axis=1)[:, None])
    return P, np.ones((size, 3)), 0.9, {f"site {state}": 1 / size for state in range(size)}


def own_loop(steps):
    agent, state = tp.DynaQ().start(states=97, actions=3), 0
    for step in range(steps):
        action = agent.act(state)
        agent.observe(state, action, 1.0, state := (5 * state + action + step) % 97)
        agent.plan()


def saved(thing, name):
    thing.save(SCRATCH / name)
    return SCRATCH / name


def tank(level, inflow, rng):
    level = 0.9 * level + inflow - rng.random()
    return level, -abs(level - 2), False


def comparison(runs):
    return tp.compare("riverswim", ["dyna-q", "q-learning"], runs=runs, steps=500)


def report(comparison):
    shutil.rmtree(SCRATCH / "report", ignore_errors=True)
    tp.load_comparison(comparison.store.folder).save(SCRATCH / "report")


job = functools.partial
PLAIN, COMPILED = (tp.Simulator(step, [0.0, 0.5, 1.0], start=0.0) for step in (tank, numba.njit(tank)))
STEERED = tp.MCTS(horizon=10, policy=numba.njit(lambda level: 1.0 if level < 2 else 0.0))
CALLS = {
    "`from_function`, n states": lambda n: job(tp.MDP.from_function, *queues(n)),
    "`from_arrays`, with labels": lambda n: job(tp.MDP.from_arrays, *(made := arrays(n)), states=list(made[-1])),
    "`maze`, n cells": lambda n: job(tp.maze, drawing(n), slip=0.05),
    "`load`, 5n rows of CSV": lambda n: job(tp.load, table(5 * n)),
    "The same, with decimal commas": lambda n: job(tp.load, table(5 * n, ";", ",")),
    "`solve`": lambda n: job(tp.solve, model(n)),
    "`solve`, horizon 30": lambda n: job(tp.solve, model(n), horizon=30),
    "`lrtdp` on functions, n updates": lambda n: job(
        tp.solve, tp.ImplicitMDP(*queues(n), 0.97, max_reward=0), "lrtdp", tol=1e-12, max_updates=n
    ),
    "`policy.to_dict`": lambda n: solution(n).policy.to_dict,
    "`evaluate` a dict": lambda n: job(tp.evaluate, model(n), solution(n).policy.to_dict()),
    "`evaluate` a saved policy": lambda n: job(tp.evaluate, model(n), saved(solution(n), "solved") / "policy.csv"),
    "`plot`, as PNG": lambda n: job(lambda shown: shown.plot().savefig(io.BytesIO()), solution(n)),
    "`save` a solution": lambda n: job(solution(n).save, SCRATCH / "solved"),
    "`learn` a maze, 5n steps": lambda n: job(tp.learn, maze(n), steps=5 * n),
    "`save` that run": lambda n: job(run(n).save, SCRATCH / "learned"),
    "`save` its agent": lambda n: job(run(n).agent.save, SCRATCH / "agent"),
    "`load_agent`": lambda n: job(tp.load_agent, saved(run(n).agent, "agent"), maze(n)),
    "`act`, `observe` and `plan`, n times": lambda n: job(own_loop, n),
    "`decide` on that run, with its policy": lambda n: job(
        tp.decide, run(n), tp.Rollout(policy=run(n).policy), simulations=1000
    ),
    "`decide`, n simulations of a Python step": lambda n: job(tp.decide, PLAIN, tp.MCTS(horizon=10), simulations=n),
    "The same, compiled, with a base policy": lambda n: job(tp.decide, COMPILED, STEERED, simulations=n),
    "`fit`, 5n rows": lambda n: job(tp.fit, log(5 * n), 0.95),
    "`compare`, n/25 runs": lambda n: job(lambda: comparison(n // 50).results),
    "`save` its report": lambda n: job(report, comparison(n // 50)),
    "`animate`, 20 frames": lambda n: job(tp.animate, maze(n), SCRATCH / "maze.gif", frames=20),
}


def main():
    header("Call", "First, s", *(f"n = {size:,}" for size in SIZES))
    for index, title in enumerate(CALLS):
        cold = os.environ | {"NUMBA_CACHE_DIR": str(SCRATCH / f"cold-{index}")}
        subprocess.run([sys.executable, __file__, title], env=cold, check=True)


if __name__ == "__main__":
    prepare = CALLS[sys.argv[1]]
    first = best_of(prepare(SIZES[0]), 1)[0]
    with tp.jit("always"):
        times = [first, *(best_of(prepare(size), 2)[0] for size in SIZES)]
    row(sys.argv[1], *(f"{seconds:.{3 if seconds < 0.1 else 2 if seconds < 1 else 1}f}" for seconds in times))
