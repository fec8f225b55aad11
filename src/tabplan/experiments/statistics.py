"""Bootstrap intervals for means and medians. Each column of a sample is one quantity, and each row one run."""

import functools
from typing import Any, NamedTuple

import numpy as np

from ..core.types import Floats

RESAMPLES = 2_000
# Of a resample, as a share of the sample's. One that misses the few runs that differ has none, and would give an
# endless interval. With this floor, the interval for a rare event is close to Poisson's.
_LEAST_VARIANCE = 0.05
_CELLS = 1_000_000  # resampled at a time


class Estimate(NamedTuple):
    value: Floats
    low: Floats
    high: Floats


def mean_interval(sample: Floats, level: float = 0.95) -> Estimate:
    """The bootstrap-t interval, which keeps its level on the small, skewed samples where percentiles do not.

    NaN is a missing run. An interval needs two runs and a finite mean, and stays within the sample's range.
    """
    present = ~np.isnan(sample)
    runs = present.sum(axis=0)
    least, most = sample.min(axis=0, where=present, initial=np.inf), sample.max(axis=0, where=present, initial=-np.inf)
    with np.errstate(all="ignore"):
        mean = sample.sum(axis=0, where=present) / runs
        spread = np.sqrt(((sample - mean) ** 2).sum(axis=0, where=present) / runs)
        standard = np.nan_to_num((sample - mean) / spread, posinf=0, neginf=0)
        moments, statistics = np.hstack([standard, standard**2, present]).astype(np.float32), []
        rows = max(_CELLS // max(len(sample), 1), 1)
        for done in range(0, RESAMPLES, rows):
            totals, squares, counts = np.hsplit(_resamples(len(sample), done, min(rows, RESAMPLES - done)) @ moments, 3)
            means = totals / np.maximum(counts, 1)
            statistics.append(means / np.sqrt(np.maximum(squares / np.maximum(counts, 1) - means**2, _LEAST_VARIANCE)))
        below, above = np.quantile(np.concatenate(statistics), [(1 - level) / 2, (1 + level) / 2], axis=0)
        low, high = (np.where(runs > 1, np.clip(mean - t * spread, least, most), np.nan) for t in (above, below))
    return Estimate(np.clip(mean, least, most), low, high)


@functools.lru_cache(maxsize=4)
def _resamples(runs: int, seed: int, count: int) -> Any:
    """(count, runs): how often each resample draws each run."""
    draws = np.random.default_rng(seed).integers(max(runs, 1), size=(count, runs)) + runs * np.arange(count)[:, None]
    return np.bincount(draws.ravel(), minlength=draws.size).reshape(draws.shape).astype(np.float32)


def median_interval(sample: Floats, level: float = 0.95) -> Estimate:
    """The percentile bootstrap's interval. For a median it has a closed form, in the sample's order statistics."""
    from scipy.special import bdtrc

    estimates = []
    for column in sample.T:
        ordered = np.sort(column[~np.isnan(column)])
        if (runs := len(ordered)) < 2:
            estimates.append((ordered[0] if runs else np.nan, np.nan, np.nan))
            continue
        # The chance that a resample's median is at most each value.
        chances = bdtrc((runs - 1) // 2, runs, np.arange(1, runs + 1) / runs)
        rank = int(np.searchsorted(chances, (1 - level) / 2))
        estimates.append((ordered[(runs - 1) // 2] / 2 + ordered[runs // 2] / 2, ordered[rank], ordered[-1 - rank]))
    return Estimate(*np.array(estimates, float).reshape(-1, 3).T)
