"""`compare`: many agents over many seeds."""

import contextlib
import dataclasses
import tempfile
import warnings
from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..experiments.backends import LostWorkers, Submits, open_backends
from ..experiments.comparison import AXES, StoredRuns
from ..experiments.design import Design, RunLength, design
from ..experiments.grid import MAX_RUNS, crossed, entries_of
from ..experiments.running import run_all
from ..experiments.store import Store
from ..experiments.tasks import Source
from ..experiments.tuning import TUNING_MEASURES, tuning_seeds, winners, with_rivals
from ..io.folders import check_folder, file_names
from ..report import curves
from ..report.tables import Columns
from ..report.views import Pictures, View
from ..runtime.errors import InputError, check_count, check_flag, counted, one_of
from ..runtime.settings import given
from ..runtime.signals import sigterm_as_interrupt
from ..runtime.threads import cores
from .shown import Shown

REPORT_FILES = ("summary", "results", "report.html", *(f"over_{axis}.png" for axis in AXES))
_NOT_KEPT = "With a folder for out, finished runs would be kept"


class Comparison(StoredRuns, Shown):
    """Runs that share a seed share their world's random numbers, so differences are taken seed by seed."""

    def save(self, folder: str | Path, format: str = "csv") -> list[Path]:
        """Write the summary, the curves and an HTML report, beside the runs."""
        if Path(folder).resolve() != self.store.folder.resolve():
            check_folder(Path(folder), file_names(REPORT_FILES, format), holds_runs=True)
            self.copy_to(Path(folder))
        return super().save(folder, format)

    def view(self) -> View:
        design, rows = self.design, self.results
        runs, budget = counted(design["runs"], "run"), counted(design["budget"], design["unit"][:-1].replace("_", " "))
        varies_gamma = any(key.endswith("gamma") for place in design["varied"].values() for key in place)
        discount = "" if varies_gamma else f", discount {design['gamma']:g}"
        lines = [f"{design['problem']}{discount}: {runs} of {budget} for each agent."]
        lines[0] += " Values and rewards are costs, so lower is better." * design.get("minimize", False)
        baseline = "the first agent on the same problem" if "baselines" in design else self.agents[0]
        lines.append(f"At the end of a run, with 95% intervals. Gaps are from {baseline}, seed by seed.")
        lines += ["Each seed has a task of its own."] * design.get("per_seed", False)
        if evaluation := design.get("evaluation"):
            played, cut = counted(evaluation["episodes"], "simulated episode"), counted(evaluation["cut_at"], "step")
            lines.append(f"Each policy value is an estimate, from {played} of at most {cut}.")
        if tuning := design.get("tuning"):
            lines.append(f"Tuned by {tuning['by'].replace('_', ' ')}, on {counted(tuning['runs'], 'other seed')}:")
            lines += [
                f"  {agent}: {', '.join(f'{k}={v}' for k, v in place.items())}" for agent, place in self.tuned.items()
            ]
        if len(self.agents) > 1:
            lines.append("A gap is real if it is clear of 0 after allowing for the number of agents, and of runs.")
        lines += [f"Failed: {agent}, seed {seed}: {error}" for agent, seed, error in self.failures[:20]]
        if len(self.failures) > 20:
            lines.append(f"{len(self.failures):,} runs failed in all.")

        def spread(row: dict[str, Any], name: str) -> str:
            value, low, high = (row[name + end] for end in ("", "_low", "_high"))
            return "" if value is None else f"{value:.5g}" + ("" if np.isnan(low) else f" [{low:.5g}, {high:.5g}]")

        def summary() -> Columns:
            measures = ["policy_value", "total_reward", "regret", "real_steps", "episodes"]
            shown = sorted(
                (row for row in rows if row["measure"] in measures), key=lambda row: measures.index(row["measure"])
            )
            return {
                "measure": [row["measure"].replace("_", " ") for row in shown],
                **{key: [row[key] for row in shown] for key in ("agent", "runs")},
                **{name: [spread(row, name) for row in shown] for name in ("mean", "median")},
                "gap": [spread(row, "difference") for row in shown],
                "real?": [{None: "", True: "yes", False: "unclear"}[row["real"]] for row in shown],
            }

        tables = {
            "summary": summary,
            "results": lambda: {key: [row[key] for row in rows] for key in (rows[0] if rows else ["agent"])},
        }
        axes = dict.fromkeys([design["unit"], "real_steps", "planning_updates", "seconds"])
        pictures: Pictures = {f"over_{axis}": partial(curves.comparison_figure, self, axis) for axis in axes}
        return View(
            f"Comparison on {design['problem']}", lines, tables, pictures, ["summary"], has_page=True, beside_runs=True
        )


@sigterm_as_interrupt()
def compare(
    problem: Any,
    agents: Any = None,
    *,
    vary: Mapping[str, Any] | None = None,
    tune: Mapping[str, Any] | None = None,
    tune_by: str = "total_reward",
    tuning_runs: int = 10,
    options: Mapping[str, Any] | None = None,
    per_seed: bool = False,
    record: bool = False,
    runs: int = 30,
    steps: int | None = None,
    episodes: int | None = None,
    seed: int = 0,
    points: int | None = None,
    gamma: float | None = None,
    minimize: bool | None = None,
    state: Any = None,
    max_episode_steps: int | None = None,
    evaluation_episodes: int | None = None,
    out: str | Path | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    cluster: str | None = None,
    progress: Callable[[float], object] | None = None,
) -> Comparison:
    """Run agents and planners on the seeds `seed` to `seed + runs - 1`, for `steps` or for `episodes`.

    `agents` is a dict by name, a list, or one of them. A class with `act` and `observe` is an agent too.
    `vary` maps keys to their values, and makes a grid. A key is a setting, a field of one such as "search.window", or
    an option of the problem. `options` are those that stay the same.
    `tune` is a grid as well. Each agent gets its best settings from it, going by the mean of `tune_by`
    ("total_reward" or "policy_value") over `tuning_runs` other seeds.
    `problem` may be a function of the seed, and with `per_seed` a built-in's option `seed` follows the run's.
    `record` keeps each run's real transitions and planning updates, for `comparison.record(agent, seed)`.
    The policy is evaluated exactly at `points` moments of each run: by default 20 for steps, and 10 for episodes.
    Where there is no table, it is estimated from `evaluation_episodes` each time. `state` is as for `learn`.
    With `out`, runs are kept there as they finish, and the same call resumes. Ctrl-C or SIGTERM returns what has
    finished. With `minimize`, the problem's rewards are taken as costs, and values and returns are costs.
    The work goes to `workers` processes (by default, one for each core), an `executor`, or a Dask `cluster`.
    """
    if executor is not None and cluster is not None:
        raise InputError("give an executor or a cluster, not both.")
    if not (executor is None or isinstance(executor, Submits)):
        raise InputError(f"executor must be a concurrent.futures.Executor, not {executor!r}. A number goes in workers.")
    workers = None if workers is None else check_count("workers", workers, 1, 1024)
    if not isinstance(options or {}, Mapping):
        raise InputError(f'options must be a dict, such as {{"slip": 0.1}}, not {options!r}.')
    options = {
        **(options or {}),
        **given(gamma=gamma, minimize=minimize, max_episode_steps=max_episode_steps, state=state),
    }
    source, length = (
        Source(problem, options, check_flag("per_seed", per_seed)),
        RunLength.of(steps, episodes, points, evaluation_episodes),
    )
    first_seed, runs = check_count("seed", seed), check_count("runs", runs, 1, MAX_RUNS)
    seeds, about = range(first_seed, first_seed + runs), dict[str, Any]()
    entries = crossed(entries_of(agents, bool(vary or tune)), vary or {}, runs, source, "vary")
    scratch = tempfile.TemporaryDirectory(prefix="tabplan-") if out is None else None
    folder, tell = Path(scratch.name if scratch else out or ""), progress or (lambda share: None)

    def carried_out(plan: Design, place: Path, first: float, last: float) -> Comparison:
        """It takes the progress from `first` to `last`."""
        with contextlib.ExitStack() as stack:
            backends = open_backends(stack, plan, workers, executor, cluster)
            comparison = Comparison(stack.enter_context(Store.opened(place, plan.identity() | about)))
            comparison.scratch, comparison.threads = scratch, min(comparison.threads, workers or cores())
            try:
                run_all(
                    plan, comparison.store, backends, comparison.failures, lambda x: tell(first + x * (last - first))
                )
            except LostWorkers as error:
                kept = f"Finished runs are kept in {out}, and the same job resumes"
                raise InputError(f"{error}. {kept if out else _NOT_KEPT}.") from error
            except KeyboardInterrupt:
                comparison.interrupted = True
                warnings.warn("interrupted: only the runs that finished are counted", stacklevel=4)
        return comparison

    spent = 0.0
    if tune:
        tune_by, count = (
            one_of("tune_by", tune_by, TUNING_MEASURES),
            check_count("tuning_runs", tuning_runs, 1, MAX_RUNS),
        )
        if (folder / "manifest.json").exists() and "tuning" not in Store(folder).design:
            raise InputError(f"{folder} holds a comparison that was not tuned. Use another folder.")
        candidates, trial = crossed(entries, tune, count, None, "tune"), None
        if rivals := with_rivals(candidates):
            judged = length._replace(points=int(tune_by == "policy_value"))
            plan = design(source, rivals, tuning_seeds(seeds, count), judged, workers or cores())
            spent = len(rivals) * count / (len(rivals) * count + len(entries) * runs)
            if (trial := carried_out(plan, folder / "tuning", 0.0, spent)).interrupted:
                return trial
        entries, chosen = winners(entries, candidates, trial, tune_by)
        about["tuning"] = {"by": tune_by, "runs": count, "chosen": chosen}
    plan = design(source, entries, seeds, length, workers or cores())
    comparison = carried_out(dataclasses.replace(plan, records=check_flag("record", record)), folder, spent, 1.0)
    comparison.failures.sort()
    if comparison.failures:
        first = comparison.failures[0]
        warnings.warn(
            f"{len(comparison.failures)} runs failed. {first.agent}, seed {first.seed}: {first.error}", stacklevel=3
        )
    return comparison


def load_comparison(folder: str | Path) -> Comparison:
    """The comparison that was written to `folder`, as far as it got."""
    return Comparison(Store(Path(folder)))
