"""Whole commands from an empty cache: as they choose to run, against never compiling and always compiling."""

import os
import subprocess
import tempfile

from bench_commands import log_of, write_maze, write_table
from timing import HERE, command, header, row

OWN_PART = f"{HERE.parent / 'examples' / 'own_part.py'}:agent"
LIMIT = 15  # seconds, after which never compiling has lost in any case


def seconds(arguments, when, cache):
    try:
        return command(*arguments, env=os.environ | {"NUMBA_CACHE_DIR": cache, "TABPLAN_JIT": when}, timeout=LIMIT)[0]
    except subprocess.TimeoutExpired:
        return float("inf")


def measure(*arguments):
    with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as other:
        first, never, always = (
            seconds(arguments, "auto", one),
            seconds(arguments, "never", one),
            seconds(arguments, "always", other),
        )
        warm = min(seconds(arguments, "auto", other) for _ in range(2))
    title = " ".join(os.path.basename(str(argument)) for argument in arguments)
    row(f"`{title}`", first, warm, never if never < LIMIT else f"over {LIMIT}", always, first / min(never, always))


def main():
    titles = "First run, s", "Warm cache, s", "Never compiling, s", "Always, s", "First run over the better"
    header("With a stated budget", *titles)
    for steps in 2_000, 30_000, 100_000, 300_000:
        measure("learn", "dyna-maze", "--agent", "dyna-q", "--steps", steps)
    for steps in 10_000, 100_000:
        measure("learn", "gym:FrozenLake-v1", "--steps", steps)
    for episodes in 50, 2_000:
        measure("learn", "dyna-maze", "--agent", OWN_PART, "--episodes", episodes)
    for simulations in 1_000, 20_000, 100_000:
        measure("decide", "tic-tac-toe", "--simulations", simulations)
    for runs in 3, 30:
        measure("compare", "dyna-maze", "--agent", "dyna-q", "--steps", 3_000, "--runs", runs)
    header("With none", *titles)
    for problem in "gambler", "car-rental", "racetrack", write_maze(40), write_maze(150), write_table(5_000):
        measure("solve", problem)
    measure("solve", "racetrack", "--method", "lrtdp")
    for rows in 400, 10_000:
        measure("fit", log_of(rows))
