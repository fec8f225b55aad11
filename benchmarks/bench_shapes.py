"""As bench_solvers, on other shapes. Set TABPLAN_BENCH_FILES to add .racetrack and .map files of your own."""

import os
from pathlib import Path

import workloads
from bench_solvers import compare

import tabplan as tp

SHAPES = {
    "random, gamma 0.9999": lambda: workloads.random(gamma=0.9999),
    "grid, gamma 0.9999": lambda: workloads.grid(gamma=0.9999),
    "inventory, gamma 0.9999": lambda: workloads.inventory(gamma=0.9999),
    "chain of 200,000": workloads.chain,
    "1,000 actions": lambda: workloads.random(1000, 1000, 5),
    "dense rows": workloads.dense,
    "racetrack": lambda: workloads.from_mdp(tp.load("racetrack")),
}


def from_file(path):
    options = {"start": "299,465", "goal": "305,461"} if path.suffix == ".map" else {}
    return lambda: workloads.from_mdp(tp.load(path, **options))


def main():
    files = map(Path, os.environ.get("TABPLAN_BENCH_FILES", "").split())
    compare(SHAPES | {path.name: from_file(path) for path in files})
