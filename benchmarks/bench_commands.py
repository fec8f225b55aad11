"""Whole commands, from start to exit: the first time, and with a warm cache; small, and ten times over."""

import os
import signal
import subprocess
import sys
import time

import numpy as np
from bench_logs import write_log
from timing import SCRATCH, command, header, row

import tabplan as tp


def write_maze(size):
    cells = np.where(np.random.default_rng(size).random((size, size)) < 0.02, "#", ".")
    cells[0, 0], cells[-1, -1] = "S", "G"
    (SCRATCH / f"maze-{size}.txt").write_text("\n".join(map("".join, cells)))
    return SCRATCH / f"maze-{size}.txt"


def write_table(states):
    rng, path = np.random.default_rng(states), SCRATCH / f"table-{states}.csv"
    rows = (
        f"s{s},a{a},s{rng.integers(states)},0.25,{rng.random():.3f}"
        for s in range(states)
        for a in range(3)
        for _ in range(4)
    )
    path.write_text("\n".join(["state,action,next_state,probability,reward", *rows]))
    return path


def log_of(rows):
    write_log(SCRATCH / f"log-{rows}.csv", rows, 200)
    return SCRATCH / f"log-{rows}.csv"


def after_ctrl_c(*arguments):
    with subprocess.Popen([sys.executable, "-m", "tabplan", *arguments], stdout=subprocess.PIPE) as process:
        time.sleep(2.5)
        began = time.perf_counter()
        process.send_signal(signal.SIGINT)
        process.stdout.read()
    return time.perf_counter() - began


def main():
    out, tables = ["--out", SCRATCH / "out"], [write_table(states) for states in (100, 10_000, 100_000)]
    jobs = {
        "learn --out: mazes of 100, 10,000 and 100,000 cells, 10 steps a cell": [
            ["learn", write_maze(size), "--steps", 10 * size**2, *out] for size in (10, 100, 316)
        ],
        "solve --out: tables of 1,200, 120,000 and 1,200,000 rows": [["solve", table, *out] for table in tables],
        "evaluate: their saved policies": [
            ["evaluate", table, tp.solve(table).save(table.with_suffix(""))[1]] for table in tables
        ],
        "solve --json: mazes of 100, 100,000 and a million cells": [
            ["solve", write_maze(size), "--json"] for size in (10, 316, 1000)
        ],
        "decide: 1,000, 100,000 and 1,000,000 simulations": [
            ["decide", "connect-four", "--simulations", n] for n in (1e3, 1e5, 1e6)
        ],
        "fit --out: 10,000, 300,000 and 3,000,000 rows": [
            ["fit", log_of(n), *out] for n in (10_000, 300_000, 3_000_000)
        ],
        "compare: 10, 200 and 2,000 runs": [
            ["compare", "gym:FrozenLake-v1", "--agent", "dyna-q", "--runs", n] for n in (10, 200, 2000)
        ],
    }
    header("Command", "Small, first time, s", "Small, s", "Usual, s", "Ten times that, s")
    for index, (title, sizes) in enumerate(jobs.items()):
        cache = {"env": os.environ | {"NUMBA_CACHE_DIR": str(SCRATCH / f"cache-{index}")}}
        first = command(*sizes[0], **cache)[0]
        command(*sizes[1], env=cache["env"] | {"TABPLAN_JIT": "always"})
        row(title, first, *(min(command(*size, **cache)[0] for _ in range(2)) for size in sizes))

    header("Measure", "Result")
    row("tabplan --help", f"{command('--help')[0]:.2f} s")
    for agent in "auto", "dyna-q":
        command("learn", write_maze(60), "--agent", agent, env=os.environ | {"TABPLAN_JIT": "always"})
        seconds, memory, _ = command("learn", write_maze(1000), "--agent", agent, "--steps", 500_000)
        row(f"A million cells, 500,000 steps of {agent}", f"{seconds:.1f} s, {memory:.0f} MB")
        row(
            f"Ctrl-C to exit with {agent}",
            f"{after_ctrl_c('learn', 'dyna-maze', '--agent', agent, '--steps', '1e12'):.2f} s",
        )
