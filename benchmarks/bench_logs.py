"""`tp.fit`: its honesty on logs whose truth is known, and its speed against DuckDB's bare grouping."""

import sys

import duckdb
import numpy as np
import pyarrow as pa
from pyarrow import csv
from timing import HERE, SCRATCH, best_of, header, in_fresh_process, row

import tabplan as tp

sys.path.append(str(HERE.parent / "tests"))
from log_families import FAMILIES, HELD_OUT, scores


def write_log(path, rows, states, successors=10):
    rng = np.random.default_rng(0)
    state, action = rng.integers(states, size=rows), rng.integers(4, size=rows)
    after = rng.integers(states, size=(states, 4, successors))[state, action, rng.integers(successors, size=rows)]
    reward = rng.normal(rng.random((states, 4))[state, action]).round(4)
    csv.write_csv(pa.table({"state": state, "action": action, "reward": reward, "next_state": after}), path)


def write_raw_log(path, rows, units=10_000):
    """Mileages with a unit and a month, and no next states."""
    rng, shape = np.random.default_rng(0), (units, rows // units)
    miles, (unit, month) = rng.integers(10_000, size=shape).cumsum(1) % 300_000, np.indices(shape)
    columns = {"episode": unit, "month": month, "state": miles, "action": miles > 290_000, "cost": miles // 1000}
    csv.write_csv(pa.table({name: column.ravel() for name, column in columns.items()}), path)


def speed():
    header("Ten million rows", "Ours, s", "DuckDB, s", "Ratio", "Peak MB")
    path = SCRATCH / "log.csv"

    def measure(name, query, **options):
        timed = [lambda: duckdb.sql(query).fetchnumpy(), lambda: tp.fit(path, 0.9, **options)]
        theirs, ours = np.min([[best_of(work, 1)[0] for work in timed] for _ in range(5)], 0).tolist()
        memory = in_fresh_process(f"import tabplan; tabplan.fit({str(path)!r}, 0.9, **{options})")[1]
        row(name, ours, theirs, ours / theirs, round(memory))

    for states in 100, 1_000, 10_000:
        write_log(path, 10_000_000, states)
        measure(
            f"{states:,} states", f"SELECT state, action, next_state, count(*), avg(reward) FROM '{path}' GROUP BY ALL"
        )
    write_raw_log(path, 10_000_000)
    steps = f"SELECT *, lead(state) OVER (PARTITION BY episode ORDER BY month) AS next_state FROM '{path}'"
    query = f"SELECT state // 6000, action, next_state // 6000, count(*), avg(cost) FROM ({steps}) GROUP BY ALL"
    measure("50 bins, and no next states", query, bins=50)


def main():
    speed()
    titles = "Covers", "Too high", "Slack", "Gain", "Worst 5%", "Worse", "Gain covered", "Supported", "Alarms"
    header("Family", "Given", *titles)
    for name, world in (FAMILIES | HELD_OUT).items():
        found = scores(world(), 100)
        row(
            name,
            *(
                f"{value:.2f}" if key[-4:] == "gain" or key == "slack" else f"{value:.0%}"
                for key, value in found.items()
            ),
        )
