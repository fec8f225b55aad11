"""A comparison's results, read from its folder one agent at a time."""

import functools
import itertools
import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
import pyarrow as pa

from ..io.files import replacing, staged
from ..learning.recording import Record
from ..runtime.errors import InputError, check_count, choose, one_of, unknown
from ..runtime.threads import cores
from ..runtime.types import Floats
from .statistics import mean_alone, mean_interval, median_interval
from .store import Store, read, read_columns

MEASURES = ("episode_steps", "episode_return", "total_reward", "regret", "policy_value", "optimal_value")
AXES = ("episodes", "real_steps", "planning_updates", "seconds")

T = TypeVar("T")
Finals: TypeAlias = tuple[Any, Floats]  # the seeds, and (runs, measures) at the end of a run


class Curve(NamedTuple):
    """A measure's mean or median at each mark, with its 95% interval. `x` is the mean over runs at that mark."""

    x: Floats
    value: Floats
    low: Floats
    high: Floats


class Failure(NamedTuple):
    agent: str
    seed: int
    error: str


class StoredRuns:
    def __init__(self, store: Store, failures: list[Failure] | None = None, interrupted: bool = False) -> None:
        self.store, self.agents, self.design = store, store.agents, store.design
        self.failures, self.interrupted = failures or [], interrupted
        self._curves: dict[tuple[str, Any, int | None], Any] = {}
        self.threads = min(cores(), 4)  # each holds the runs of one agent
        self.scratch: Any = None  # a temporary folder, which lasts as long as this does

    def __repr__(self) -> str:
        return f"<Comparison on {self.design['problem']}: {len(self.agents)} agents, {self.design['runs']:,} seeds>"

    def table(self) -> Any:
        """Every row of every run, as a PyArrow table: `.to_pandas()` makes it a data frame."""
        tables = [read(path) for files in self._files.values() for path in files]
        if not tables:
            raise InputError("no run has finished.")
        return pa.concat_tables(tables, promote_options="default")

    def record(self, agent: str, seed: int) -> Record:
        """Every transition and planning update of one run. It needs `record=True`."""
        return self.store.read_record(self._known(agent), check_count("seed", seed))

    @property
    def tuned(self) -> dict[str, dict[str, Any]]:
        """For each agent that was tuned, the settings that it got."""
        return dict(self.design.get("tuning", {}).get("chosen", {}))

    @functools.cached_property
    def baselines(self) -> dict[str, str]:
        """For each agent, the first of those that have its problem. Gaps are from that one."""
        return dict(self.design.get("baselines") or dict.fromkeys(self.agents, self.agents[0]))

    def samples(self, agent: str, measure: str) -> Floats:
        """(runs, marks): one column of the table for one agent, in the order of the seeds."""
        measure = one_of("measure", measure, MEASURES + AXES)
        return np.asarray(read_columns(self._files[self._known(agent)], [measure])[measure], float)

    def curve(
        self, agent: str, measure: str, over: str | None = None, median: bool = False, points: int | None = None
    ) -> Curve:
        """`measure` over "episodes", "real_steps", "planning_updates" or "seconds"; by default the budget's unit.

        With `points`, a longer curve is pooled into about that many, by averaging over stretches of episodes.
        """
        points = points if points is None else check_count("points", points, 1)
        return self._curve(self._known(agent), measure, over, median_interval if median else mean_interval, points)

    def curves(self, measure: str, over: str | None, points: int, with_bands: bool) -> list[Curve]:
        """Every agent's mean. Without bands, it is far quicker."""
        estimate = mean_interval if with_bands else mean_alone
        return self._for_each_agent(lambda agent: self._curve(agent, measure, over, estimate, points))

    def _curve(self, agent: str, measure: str, over: str | None, estimate: Any, points: int | None) -> Curve:
        if (key := (agent, estimate, points)) not in self._curves:  # all at once, so that its files are read once
            columns = read_columns(self._files[agent], [*MEASURES, *AXES])
            if points and points < columns["seed"].shape[1]:
                columns = _pooled(columns, points)
            means = {axis: columns[axis].sum(axis=0) / max(len(columns[axis]), 1) for axis in AXES}
            # Where few runs have a figure, those few are no fair sample.
            known = {name: 2 * (~np.isnan(columns[name])).sum(axis=0) > len(columns[name]) for name in MEASURES}
            bands = {name: (marks, estimate(columns[name][:, marks])) for name, marks in known.items()}
            self._curves[key] = means, bands
        means, bands = self._curves[key]
        marks, band = choose("measure", measure, bands)
        return Curve(choose("axis", over or self.design["unit"], means)[marks], *band)

    def _for_each_agent(self, work: Callable[[str], T]) -> list[T]:
        """Reading and resampling both release the GIL."""
        with ThreadPoolExecutor(self.threads) as pool:
            return list(pool.map(work, self.agents))

    def difference(self, agent: str, baseline: str, measure: str, level: float = 0.95) -> tuple[float, float, float]:
        """The mean of `agent` minus `baseline` at the end of a run, seed by seed, and its interval."""
        measure = one_of("measure", measure, self._measures)
        gaps = self._gaps(self._finals(self._known(agent)), self._finals(self._known(baseline)))
        mean, low, high = mean_interval(gaps[:, [self._measures.index(measure)]], level)
        return float(mean[0]), float(low[0]), float(high[0])

    @functools.cached_property
    def results(self) -> list[dict[str, Any]]:
        """For each agent and measure, the state of things at the end of a run. It holds no timings.

        Each has a mean and a median with 95% intervals, and the paired difference from its baseline. `real` says
        whether that gap is still clear of 0 once the level allows for how many agents are compared.
        """
        baselines, finals_of = self.baselines, functools.lru_cache(maxsize=32)(self._finals)
        others = max(len(self.agents) - len(set(baselines.values())), 1)

        def rows_of(agent: str) -> list[dict[str, Any]]:
            return list(self._results_of(agent, finals_of(agent), finals_of(baselines[agent]), others))

        return list(itertools.chain.from_iterable(self._for_each_agent(rows_of)))

    def _results_of(self, agent: str, ours: Finals, baseline: Finals, others: int) -> Iterator[dict[str, Any]]:
        finals, gaps, is_baseline = ours[1], self._gaps(ours, baseline), agent == self.baselines[agent]
        estimates = {
            "mean": mean_interval(finals),
            "median": median_interval(finals),
            "difference": mean_interval(gaps),
        }
        strict = estimates["difference"] if others == 1 else mean_interval(gaps, 1 - 0.05 / others)
        for index, measure in enumerate(self._measures):
            if np.isnan(finals[:, index]).all():
                continue
            row = {"agent": agent, "measure": measure, "runs": int(np.count_nonzero(~np.isnan(finals[:, index])))}
            for name, estimate in estimates.items():
                figures = [None if is_baseline and name == "difference" else float(part[index]) for part in estimate]
                row |= dict(zip((name, f"{name}_low", f"{name}_high"), figures))
            # With a handful of runs, chance alone can give every gap one sign.
            enough = 0.5 ** (len(gaps) - 1) < 0.05 / others
            is_real = bool(enough and (strict.low[index] > 0 or strict.high[index] < 0))
            yield row | {"real": None if is_baseline else is_real}

    def copy_to(self, folder: Path) -> None:
        with Store.opened(folder, self.design) as there:
            if any(there.files().values()):
                raise InputError(f"{folder} holds runs already. Use another folder.")
            with replacing(folder / "manifest.json") as path:  # it says what made these runs
                shutil.copy(self.store.folder / "manifest.json", path)
            with staged(there.folder / "runs") as scratch:
                for path in itertools.chain(*self._files.values()):
                    shutil.copy(path, scratch)
            for more in "records", "tuning":
                if (self.store.folder / more).is_dir():
                    shutil.copytree(self.store.folder / more, folder / more, dirs_exist_ok=True)

    @functools.cached_property
    def _files(self) -> dict[str, list[Path]]:
        return self.store.files()

    @property
    def _measures(self) -> list[str]:
        effort = "real_steps" if self.design["unit"] == "episodes" else "episodes"
        return ["policy_value", "total_reward", effort, "planning_updates", "episode_steps", "episode_return", "regret"]

    def _finals(self, agent: str) -> Finals:
        columns = read_columns(self._files[agent], self._measures, last_only=True)
        return columns["seed"][:, 0], np.hstack([columns[name] for name in self._measures]).astype(float)

    def _gaps(self, ours: Finals, theirs: Finals) -> Floats:
        _, here, there = np.intersect1d(ours[0], theirs[0], return_indices=True)
        first, second = ours[1][here], theirs[1][there]
        with np.errstate(invalid="ignore"):  # exact values are equal to within rounding
            return np.where(np.isclose(first, second, 1e-10, 0), 0.0, first - second)

    def _known(self, agent: str) -> str:
        if agent not in self._files:
            raise unknown("agent", agent, self.agents)
        return agent


def _pooled(columns: dict[str, Any], points: int) -> dict[str, Any]:
    """What is measured in each episode is averaged over a stretch of marks. Totals are taken at its end."""
    checked = np.flatnonzero(~(np.isnan(columns["optimal_value"]) & np.isnan(columns["policy_value"])).all(axis=0))
    ends = np.union1d(np.linspace(0, columns["seed"].shape[1] - 1, points).round().astype(int), checked)
    pooled = {name: column[:, ends] for name, column in columns.items()}
    for name in "episode_steps", "episode_return":
        sums, counts = (
            np.add.reduceat(part, np.append(0, ends[:-1] + 1), axis=1)
            for part in (np.nan_to_num(columns[name]), (~np.isnan(columns[name])).astype(int))
        )
        pooled[name] = sums / np.where(counts, counts, np.nan)
    return pooled
