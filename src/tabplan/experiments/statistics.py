"""Bootstrap intervals for means and medians. Each column of a sample is one quantity, and each row one run."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..runtime.errors import InputError, check_number
from ..runtime.threads import one_blas_thread
from ..runtime.types import Flags, Floats

RESAMPLES = 2_000
# Of a resample, as a share of the sample's. One that misses the few runs that differ has none, and would give an
# endless interval. With this floor, the interval for a rare event is close to Poisson's.
_LEAST_VARIANCE = 0.05
_FEW_RUNS = 10  # the bootstrap cannot look past the range of a sample, and that of so few often misses the mean
_CELLS = 1_000_000  # resampled at a time


class Estimate(NamedTuple):
    value: Floats
    low: Floats
    high: Floats


def _by_columns(estimate: Callable[[Floats, float], Estimate], sample: Any, level: float) -> Estimate:
    """A few columns at a time, since each takes thousands of resamples. A flat sample gives plain numbers."""
    level = check_number("level", level, 0, 1 - 1e-12, above=True)
    try:
        sample = np.asarray(sample, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"a sample must be an array of numbers: {error}") from None
    if sample.ndim not in (1, 2):
        raise InputError(
            f"a sample has a number or a row of numbers for each run, and cannot have shape {sample.shape}."
        )
    if sample.ndim == 1:
        return Estimate._make(part[0] for part in estimate(sample[:, None], level))
    blocks = np.array_split(sample, sample.shape[1] * RESAMPLES // _CELLS + 1, axis=1)
    return Estimate._make(map(np.concatenate, zip(*(estimate(block, level) for block in blocks))))


def mean_interval(sample: Any, level: float = 0.95) -> Estimate:
    """The mean, and its bootstrap-t interval, which keeps its level on skewed samples where percentiles do not.

    NaN is a missing run. An interval needs two runs and a finite mean. With under ten, it is at least Student's.
    """
    return _by_columns(_mean_interval, sample, level)


def mean_alone(sample: Floats) -> Estimate:
    """As `mean_interval` of columns that each have some run, with NaN for the interval."""
    with np.errstate(invalid="ignore"):  # infinities of both signs
        return Estimate(np.nanmean(sample, axis=0), *np.full((2, sample.shape[1]), np.nan))


def median_interval(sample: Any, level: float = 0.95) -> Estimate:
    """The median, and its percentile bootstrap interval. At 95%, that needs six runs."""
    return _by_columns(_median_interval, sample, level)


def _mean_interval(sample: Floats, level: float) -> Estimate:
    present = ~np.isnan(sample)
    runs = present.sum(axis=0)
    least, most = sample.min(axis=0, where=present, initial=np.inf), sample.max(axis=0, where=present, initial=-np.inf)
    with np.errstate(all="ignore"):
        mean = sample.sum(axis=0, where=present) / runs
        spread = np.sqrt(((sample - mean) ** 2).sum(axis=0, where=present) / runs)
        below, above = np.zeros((2, sample.shape[1]))
        if (varies := least < most).any():
            standard = np.nan_to_num((sample - mean) / spread, posinf=0, neginf=0)[:, varies]
            below[varies], above[varies] = _studentised(standard, present[:, varies], level)
        low, high = (np.where(runs > 1, np.clip(mean - t * spread, least, most), np.nan) for t in (above, below))
        if (few := varies & (runs < _FEW_RUNS)).any():
            from scipy.special import stdtrit

            reach = stdtrit(runs - 1, (1 + level) / 2) * spread / np.sqrt(runs - 1)
            low[few], high[few] = np.minimum(low, mean - reach)[few], np.maximum(high, mean + reach)[few]
    return Estimate(np.clip(mean, least, most), low, high)


@one_blas_thread()
def _studentised(standard: Floats, present: Flags, level: float) -> Floats:
    """The two quantiles of a resample's mean over its spread, for columns with a mean of 0 and a spread of 1."""
    moments, statistics = np.hstack([standard, standard**2, present]).astype(np.float32), []
    rows = max(_CELLS // len(standard), 1)
    for done in range(0, RESAMPLES, rows):
        weights = _resamples(len(standard), done, min(rows, RESAMPLES - done)).astype(np.float32)
        totals, squares, counts = np.hsplit(weights @ moments, 3)
        means = totals / np.maximum(counts, 1)
        statistics.append(means / np.sqrt(np.maximum(squares / np.maximum(counts, 1) - means**2, _LEAST_VARIANCE)))
    ordered = np.sort(np.concatenate(statistics).T)  # sorting rows is far quicker than the partition of `quantile`
    places = np.array([1 - level, 1 + level]) / 2 * (RESAMPLES - 1)
    lower, share = places.astype(int), places % 1
    return np.asarray((ordered[:, lower] * (1 - share) + ordered[:, lower + 1] * share).T)


@functools.lru_cache(maxsize=32)
def _resamples(runs: int, seed: int, count: int) -> Any:
    """(count, runs): how often each resample draws each run."""
    draws = np.random.default_rng(seed).integers(max(runs, 1), size=(count, runs)) + runs * np.arange(count)[:, None]
    return np.bincount(draws.ravel(), minlength=draws.size).reshape(draws.shape).astype(np.uint8)


def _median_interval(sample: Floats, level: float) -> Estimate:
    """For a median, the bootstrap has a closed form, in the sample's order statistics."""
    from scipy.special import bdtrc

    estimates = []
    for column in sample.T:
        ordered = np.sort(column[~np.isnan(column)])
        runs = len(ordered)
        median = ordered[(runs - 1) // 2] / 2 + ordered[runs // 2] / 2 if runs else np.nan
        if 2.0 ** (1 - runs) > 1 - level:  # the chance that all runs fall on one side of it
            estimates.append((median, np.nan, np.nan))
            continue
        # The chance that a resample's median is at most each value.
        chances = bdtrc((runs - 1) // 2, runs, np.arange(1, runs + 1) / runs)
        rank = int(np.searchsorted(chances, (1 - level) / 2))
        estimates.append((median, ordered[rank], ordered[-1 - rank]))
    return Estimate(*np.array(estimates, float).reshape(-1, 3).T)
