"""Many runs, through `tp.compare` and the command line."""

import shutil
from functools import partial

import numpy as np
from timing import HERE, SCRATCH, best_of, command, header, row

import tabplan as tp

AGENTS = {f"n={n}": tp.DynaQ(model="last", alpha=0.1, planning_steps=n) for n in (0, 5, 50)}


def textbook_run(planning_steps, rng):
    """Dyna-Q on the Dyna maze, as it is usually written with NumPy."""
    cells = np.array([list(line) for line in (HERE / "maze-6x9.txt").read_text().split()])
    q, model, seen = np.zeros((6, 9, 4)), {}, []
    for _ in range(50):
        state = (2, 0)
        while cells[state] != "G":
            action = rng.integers(4) if rng.random() < 0.1 else rng.choice(np.flatnonzero(q[state] == q[state].max()))
            down, right = [(-1, 0), (1, 0), (0, -1), (0, 1)][action]
            after = min(max(state[0] + down, 0), 5), min(max(state[1] + right, 0), 8)
            after = state if cells[after] == "#" else after
            if (pair := (*state, action)) not in model:
                seen.append(pair)
            model[pair] = after, float(cells[after] == "G")
            for update in range(planning_steps + 1):
                pair = seen[rng.integers(len(seen))] if update else pair
                q[pair] += 0.1 * (model[pair][1] + 0.95 * q[model[pair][0]].max() - q[pair])
            state = after


def grid(runs, workers):
    shutil.rmtree(SCRATCH / "grid", ignore_errors=True)
    vary = ["--vary", "planning-steps=0,5,10,25,50", "--vary", "alpha=0.1,0.3,0.5,1"]
    flags = ["--runs", runs, "--episodes", 50, "--workers", workers, "--json", "--out", SCRATCH / "grid"]
    return command("compare", "dyna-maze", *vary, *flags)[:2]


def long_runs(workers, runs=1_600):
    agents = ["--agent", "auto", "--agent", "dyna-q", "--agent", "prioritized-sweeping"]
    return command("compare", "gym:Taxi-v4", *agents, "--runs", runs, "--steps", 50_000, "--workers", workers, "--json")


def main():
    header("Measure", "Result")
    rng = np.random.default_rng(0)
    theirs = best_of(lambda: [textbook_run(n, rng) for n in (0, 5, 50) for _ in range(30)], 1)[0]
    ours = best_of(lambda: tp.compare("dyna-maze", AGENTS, runs=30, episodes=50), 5)[0]
    row("Figure 8.2, 30 runs", f"{ours:.3f} s; NumPy loop {theirs:.1f} s; {theirs / ours:.0f} times")
    grid(200, 2), long_runs(2, 50)  # so that nothing has to compile
    (fixed, little), (one, _), (two, memory) = grid(10, 2), grid(1000, 1), grid(1000, 2)
    row(
        "1,000 seeds x 20 settings, whole command",
        f"{two:.1f} s on two workers, {one:.1f} s on one: {one / two:.2f} times",
    )
    row("Of that, start-up and the report", f"{fixed:.1f} s")
    for name, job in {"Many short runs": partial(grid, 5_000), "Fewer long runs": long_runs}.items():
        one, two = job(1)[0], job(2)[0]
        row(f"{name}, whole command", f"{two:.1f} s on two workers, {one:.1f} s on one: {one / two:.2f} times")
    row("Peak memory at 200, 20,000 and 80,000 runs", f"{little:.0f}, {memory:.0f} and {grid(4000, 2)[1]:.0f} MB")
    row("reproduce all", f"{command('reproduce', 'all', '--json', '--out', SCRATCH / 'book')[0]:.0f} s")
