"""As bench_solvers, on models from operations research; and the average criterion against Storm."""

import numpy as np
import operations
import peers
import workloads
from bench_solvers import compare
from timing import best_of, header, row

import tabplan as tp

MODELS = {
    "epidemic": operations.epidemic,
    "epidemic that dies out": lambda: operations.epidemic(imported=0),
    "tandem queues": operations.tandem,
    "machine repair": operations.machine_repair,
    "savings": operations.savings,
    "admission control": operations.admission,
    "optimal stopping": operations.stopping,
    "fishery": operations.fishery,
}
ON_AVERAGE = {
    "random": lambda: workloads.random(20_000),
    "inventory": workloads.inventory,
    "epidemic of 2,000": lambda: operations.epidemic(people=2000),
    "tandem queues of 50": lambda: operations.tandem(50),
    "machine repair": operations.machine_repair,
    "admission control": operations.admission,
    "fishery of 1,000": lambda: operations.fishery(1000),
}


def on_average(makers):
    header("Average criterion", "Ours, s", "Storm's mode", "Its s", "Ratio", "One thread", "Bound", "Of the bias")
    for name, make in makers.items():
        arrays = *make()[:2], 1
        mdp = tp.MDP.from_arrays(*arrays)
        seconds, solution = best_of(lambda mdp=mdp: tp.solve(mdp, criterion="average"), 5)
        one_thread = best_of(lambda mdp=mdp: tp.solve(mdp, criterion="average", threads=1), 5)[0]
        found = peers.timings(arrays, solution.gains, peers.ON_AVERAGE, 1e-5 * np.abs(arrays[1]).max())
        theirs, _, mode = min(found, default=(np.nan, 0, f"none is right within {peers.PATIENCE} s"))
        bounds = solution.error_bound, solution.bias_error_bound
        row(name, seconds, mode, theirs, theirs / seconds, theirs / one_thread, *bounds)


def main():
    compare(MODELS)
    on_average(ON_AVERAGE)
