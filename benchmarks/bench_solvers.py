"""`tp.solve` with its default settings, against the fastest peer in its best mode, at a true error of 1e-6."""

import os

import numpy as np
import peers
import workloads
from timing import HERE, best_of, header, in_fresh_process, row

import tabplan as tp

MAIN = {
    "random": workloads.random,
    "grid": workloads.grid,
    "grid, reversed": lambda: workloads.grid(numbering="reversed"),
    "grid, shuffled": lambda: workloads.grid(numbering="shuffled"),
    "inventory": workloads.inventory,
}


def compare(makers):
    peers.warm_up(workloads.random(50))
    peers.warm_up(workloads.dense(20))
    header("Workload", "Ours, s", "Fastest peer", "Its s", "Ratio", "With building", "One thread")
    for name, make in makers.items():
        arrays = make()
        mdp = tp.MDP.from_arrays(*arrays)
        truth = tp.solve(mdp, tol=1e-9).values
        seconds, solution = best_of(lambda mdp=mdp: tp.solve(mdp), 7)
        assert np.abs(solution.values - truth).max() <= max(1e-6, solution.error_bound)
        in_all = best_of(lambda arrays=arrays: tp.solve(tp.MDP.from_arrays(*arrays)), 7)[0]
        one_thread = best_of(lambda mdp=mdp: tp.solve(mdp, threads=1), 7)[0]
        if not (found := peers.timings(arrays, truth)):
            row(name, seconds, f"none is right within {peers.PATIENCE} s", "", "", "", "")
            continue
        theirs, _, mode = min(found)
        theirs_in_all = min(solving + building for solving, building, _ in found)
        row(name, seconds, mode, theirs, theirs / seconds, theirs_in_all / in_all, theirs / one_thread)


_MEMORY = """
import tracemalloc, time, workloads, tabplan as tp
P, R, gamma = workloads.{}
tp.solve(tp.MDP.from_arrays(*workloads.grid(20))); tp.solve(tp.MDP.from_arrays(*workloads.random(200)))
began = time.perf_counter(); tp.solve(tp.MDP.from_arrays(P, R, gamma)); print(time.perf_counter() - began)
tracemalloc.start(); tp.solve(tp.MDP.from_arrays(P, R, gamma))
print(tracemalloc.get_traced_memory()[1] / (P.data.nbytes + P.indices.nbytes + P.indptr.nbytes + R.nbytes))
"""


def main():
    compare(MAIN)
    header("Workload", "Building and solving, s", "Peak memory / input arrays")
    for call in "random()", "random(1_000_000)", "grid()", "inventory()":
        row(
            call,
            *map(
                float, in_fresh_process(_MEMORY.format(call), cwd=HERE, env=os.environ | {"TABPLAN_JIT": "always"})[2]
            ),
        )
