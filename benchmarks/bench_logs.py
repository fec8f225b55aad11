"""`tp.fit`: its honesty on logs whose truth is known, and its speed against DuckDB's bare grouping."""

import sys

import duckdb
import numpy as np
import pyarrow as pa
from pyarrow import csv
from timing import HERE, SCRATCH, best_of, header, in_fresh_process, row

import tabplan as tp

sys.path.append(str(HERE.parent / "tests"))
from log_makers import bandit_logs, gym_logs, random_logs, score


def write_log(path, rows, states, successors=10):
    rng = np.random.default_rng(0)
    state, action = rng.integers(states, size=rows), rng.integers(4, size=rows)
    after = rng.integers(states, size=(states, 4, successors))[state, action, rng.integers(successors, size=rows)]
    reward = rng.normal(rng.random((states, 4))[state, action]).round(4)
    csv.write_csv(pa.table({"state": state, "action": action, "reward": reward, "next_state": after}), path)


def speed():
    header("Ten million rows", "Ours, s", "DuckDB, s", "Ratio", "Peak MB")
    path = SCRATCH / "log.csv"
    for states in 100, 1_000, 10_000:
        write_log(path, 10_000_000, states)
        query = f"SELECT state, action, next_state, count(*), avg(reward) FROM read_csv('{path}') GROUP BY ALL"
        theirs = best_of(lambda query=query: duckdb.sql(query).fetchnumpy())[0]
        ours = best_of(lambda: tp.fit(path, 0.9).estimate)[0]
        memory = in_fresh_process(f"import tabplan; tabplan.fit({str(path)!r}, 0.9)")[1]
        row(f"{states:,} states", ours, theirs, ours / theirs, round(memory))


def main():
    speed()
    header("Logs", "Bias", "Plain fit's", "Covered", "Width", "Gain over the plain policy")
    for name, logs in {
        "random MDPs, 5 samples a pair": random_logs(5),
        "random MDPs, 50 samples a pair": random_logs(50),
        "FrozenLake, 300 random episodes": gym_logs("FrozenLake-v1", 1, 300, 200, 0.99),
        "FrozenLake, 100 episodes, 30% random": gym_logs("FrozenLake-v1", 0.3, 100, 200, 0.99),
        "FrozenLake, 1,000 episodes, 30% random": gym_logs("FrozenLake-v1", 0.3, 1000, 200, 0.99),
        "slippery Cliff, 30 episodes, 30% random": gym_logs("CliffWalkingSlippery-v1", 0.3, 30),
        "100 states where 5 actions all succeed 95% of the time, 5,000 rows": bandit_logs(
            np.full((100, 5), 0.95), [0.2] * 5, 5000
        ),
        "one usual action that pays 10% of the time, and 19 rare ones that pay 5%, 1,000 rows": bandit_logs(
            [[0.1] + [0.05] * 19], [0.9] + [0.1 / 19] * 19, 1000
        ),
    }.items():
        found = {key: float(value) for key, value in score(logs).items()}
        row(
            name,
            *(f"{found[key]:.3f}" for key in ("bias", "plain_bias")),
            f"{found['covered']:.0%}",
            found["width"],
            f"{found['gain']:.3f}",
        )
