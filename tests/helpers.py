"""What several test files share."""

import csv
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import tabplan as tp

ROOT = Path(__file__).parent.parent
CASES = ROOT / "tests" / "cases"
ANSWERS = {row["file"][:-4]: row for row in csv.DictReader((CASES / "answers.csv").open())}
METHODS = ["auto", "value-iteration", "policy-iteration", "modified-policy-iteration", "prioritized-sweeping"]
HEADER = "state,action,next_state,probability,reward,terminated"

posix_only = pytest.mark.skipif(os.name != "posix", reason="Windows has no such signals or modes")


def outside_data(name):
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"{name} is other people's data, and is not part of this repository")
    return path


def case(name, scale=1.0):
    """A case at its own discount, with its rewards multiplied."""
    with (CASES / f"{name}.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    outcomes = {}
    for row in rows:
        outcome = (
            float(row["probability"]),
            row["next_state"],
            float(row["reward"]) * scale,
            row["terminated"] == "true",
        )
        outcomes.setdefault(row["state"], {}).setdefault(row["action"], []).append(outcome)
    return from_dict(outcomes, float(ANSWERS[name]["gamma"]))


def from_dict(outcomes, gamma):
    """From {state: {action: [outcome, ...]}}. The first state is the start."""
    return tp.MDP.from_function(next(iter(outcomes)), lambda s: outcomes.get(s, ()), lambda s, a: outcomes[s][a], gamma)


def random_outcomes(seed, states=6, most_actions=3, most_outcomes=3):
    """Uneven actions, endings, and rewards that never tie."""
    rng = np.random.default_rng(seed)

    def pair():
        chances = rng.dirichlet(np.ones(rng.integers(1, most_outcomes + 1)))
        return [(float(p), int(rng.integers(states)), float(rng.normal()), bool(rng.random() < 0.15)) for p in chances]

    return {state: {action: pair() for action in range(rng.integers(1, most_actions + 1))} for state in range(states)}


def tabplan(*arguments, **options):
    """The command line, in a process of its own."""
    command = [sys.executable, "-m", "tabplan", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=600, **options)


def strict_json(text):
    return json.loads(text, parse_constant=lambda name: pytest.fail(f"{name} is not strict JSON"))


def wait_for(condition):
    deadline = time.monotonic() + 240
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)
