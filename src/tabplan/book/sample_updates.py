"""Figure 8.7: the error that is left after t sample updates, with b equally likely successors."""

from typing import Any

import numpy as np

import tabplan as tp
from tabplan import plots

from .findings import Findings, claim

RUNS = 200
FACTORS = {2: (1, 2), 10: (2, 5), 100: (10, 10), 1_000: (25, 40), 10_000: (100, 100)}


def _task(groups: int, size: int, rng: np.random.Generator) -> tp.MDP:
    """Each action of state 0 is one run. Its successor is drawn in two stages, which is quicker than one long one."""
    from scipy import sparse

    middle = RUNS * groups
    lengths = np.repeat([groups, size], [RUNS, middle])
    layout = (
        np.append(np.arange(1, middle + 1), np.tile(np.arange(size) + middle + 1, middle)),
        np.append(0, lengths.cumsum()),
    )
    P = sparse.csr_array((np.repeat(1 / lengths, lengths), *layout))
    R = sparse.csr_array((np.append(np.zeros(middle), rng.normal(size=middle * size)), *layout))
    pairs = np.append(np.zeros(RUNS, int), np.arange(1, middle + 1)), np.append(np.arange(RUNS), np.zeros(middle, int))
    return tp.MDP.from_arrays(P, R, 1, pairs=pairs, terminal=range(middle + 1, middle + size + 1))


def figure_8_7(seed: int) -> Findings:
    """Sample updates cut the error far sooner than one expected update does."""
    rng, rows = np.random.default_rng(seed), []
    for b, factors in FACTORS.items():
        task = _task(*factors, rng)
        truth = np.array(list(tp.solve(task).q[0].values()))
        for t in np.unique(np.geomspace(1, 2 * b, 12).round()).astype(int).tolist():
            repeats = [
                tp.decide(task, "rollout", simulations=t * RUNS, seed=int(s))
                for s in rng.integers(2**32, size=max(200 // t, 1))
            ]
            errors = np.array([list(decision.values.values()) for decision in repeats]) - truth
            rows.append((b, t, np.sqrt(np.mean(errors**2)), np.sqrt((b - 1) / (b * t))))
    b, t, measured, formula = np.transpose(rows).copy()
    claims = [
        claim(
            f"RMS error over sqrt((b-1)/(bt)), b = {size:,}", "1", np.mean((measured / formula)[b == size]), 0.85, 1.15
        )
        for size in FACTORS
    ]

    def draw() -> Any:
        figure, (axis,) = plots.new_figure()
        for colour, size in zip(plots.COLOURS, FACTORS):
            every = np.arange(1, 2 * size + 1)
            axis.plot(
                np.append(0, every / size),
                np.append(1, np.sqrt((size - 1) / (size * every))),
                color=colour,
                label=f"b = {size:,}",
            )
            axis.plot(t[b == size] / size, measured[b == size], ".", color=colour)
        axis.plot([0, 1, 1, 2], [1, 1, 0, 0], color="grey", label="one expected update")
        axis.set(
            xlabel="successors looked at, as a multiple of b",
            ylabel="RMS error",
            title="Sample updates: measured (dots) and in theory (lines)",
        )
        axis.legend(frameon=False)
        return figure

    return Findings(claims, {"b": b, "samples": t, "rms_error": measured, "formula": formula}, draw)
