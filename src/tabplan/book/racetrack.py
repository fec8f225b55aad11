"""Example 8.6: RTDP on a racetrack. The book's track is not published, so shares are compared, not counts."""

from typing import Any

import numpy as np

import tabplan as tp
from tabplan import plots

from .findings import Findings, claim


def example_8_6(seed: int) -> Findings:
    """With half the updates of value iteration, RTDP drives as well, and leaves most states almost alone."""
    track = tp.load("racetrack")
    swept = tp.solve(track, "value-iteration", tol=1e-3, in_place=True)
    runs = [tp.solve(track, "rtdp", max_updates=swept.updates // 2, seed=seed + run) for run in range(25)]
    regrets = np.array([tp.evaluate(track, run.policy).start_value / swept.start_value - 1 for run in runs])
    counts = np.array([[(run.state_updates or {}).get(state, 0) for state in swept.policy] for run in runs])
    claims = [
        claim(
            "median excess moves of RTDP at half the updates",
            "both take 14 to 15 moves",
            np.median(regrets),
            high=round(1 / 14, 2),
        ),
        claim("share of states updated at most 100 times", "0.985", np.mean(counts <= 100), 0.9),
        claim("share of states updated at most 10 times", "0.805", np.mean(counts <= 10), 0.6),
        claim("share of states never updated", "0.032", np.mean(counts == 0), 0.01),
    ]

    def draw() -> Any:
        by_trials = np.array([(runs[0].state_updates or {}).get(state, 0) for state in track.states], float)
        by_sweeps = np.array([state in swept.policy for state in track.states]) * swept.updates / len(track.states)
        return plots.updates_figure(track, {"Value iteration": by_sweeps, "RTDP": by_trials})

    data = {
        "rtdp_updates": counts.sum(axis=1),
        "value_iteration_updates": np.full(25, swept.updates),
        "excess_moves": regrets,
    }
    return Findings(claims, data, draw)
