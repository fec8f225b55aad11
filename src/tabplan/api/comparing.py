"""`compare`: many agents over many seeds."""

import contextlib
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
from ..experiments.design import design
from ..experiments.running import run_all
from ..experiments.store import Store
from ..io.folders import check_folder, file_names
from ..problems.loader import load
from ..report import curves
from ..report.tables import Columns
from ..report.views import Pictures, View
from ..runtime.errors import InputError, check_count, counted
from ..runtime.settings import given
from ..runtime.signals import sigterm_as_interrupt
from ..runtime.threads import cores
from .shown import Shown

REPORT_FILES = ("summary", "results", "report.html", *(f"over_{axis}.png" for axis in AXES))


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
        lines = [f"{design['problem']}, discount {design['gamma']:g}: {runs} of {budget} for each agent."]
        lines[0] += " Values and rewards are costs, so lower is better." * design.get("minimize", False)
        lines.append(f"At the end of a run, with 95% intervals. Gaps are from {self.agents[0]}, seed by seed.")
        if len(self.agents) > 1:
            lines.append("A gap is real if it is clear of 0 after allowing for the number of agents, and of runs.")
        lines += [f"Failed: {agent}, seed {seed}: {error}" for agent, seed, error in self.failures[:20]]
        if len(self.failures) > 20:
            lines.append(f"{len(self.failures):,} runs failed in all.")

        def spread(row: dict[str, Any], name: str) -> str:
            value, low, high = (row[name + end] for end in ("", "_low", "_high"))
            return "" if value is None else f"{value:.5g}" + ("" if np.isnan(low) else f" [{low:.5g}, {high:.5g}]")

        def summary() -> Columns:
            measures = ["policy_value", "total_reward", "real_steps", "episodes"]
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
    runs: int = 30,
    steps: int | None = None,
    episodes: int | None = None,
    seed: int = 0,
    points: int | None = None,
    gamma: float | None = None,
    minimize: bool | None = None,
    max_episode_steps: int | None = None,
    out: str | Path | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    cluster: str | None = None,
    progress: Callable[[float], object] | None = None,
) -> Comparison:
    """Run agents and planners on the seeds `seed` to `seed + runs - 1`, for `steps` or for `episodes`.

    `agents` is a dict by name, a list, or one of them. `vary` maps settings to their values, and makes a grid.
    The policy is evaluated exactly at `points` moments of each run: by default 20 for steps, and 10 for episodes.
    With `out`, runs are kept there as they finish, and the same call resumes. Ctrl-C or SIGTERM returns what has
    finished. With `minimize`, the problem's rewards are taken as costs, and values and returns are costs.
    The work goes to `workers` processes (by default, one for each core), an `executor`, or a Dask `cluster`.
    """
    if executor is not None and cluster is not None:
        raise InputError("give an executor or a cluster, not both.")
    if not (executor is None or isinstance(executor, Submits)):
        raise InputError(f"executor must be a concurrent.futures.Executor, not {executor!r}. A number goes in workers.")
    workers = None if workers is None else check_count("workers", workers, 1, 1024)
    problem = load(problem, gamma, minimize, **given(max_episode_steps=max_episode_steps))
    plan = design(problem, agents, vary or {}, runs, seed, steps, episodes, points, workers or cores())
    scratch = tempfile.TemporaryDirectory(prefix="tabplan-") if out is None else None
    with contextlib.ExitStack() as stack:
        backends = open_backends(stack, plan, workers, executor, cluster)
        store = stack.enter_context(Store.opened(Path(scratch.name if scratch else out or ""), plan.identity()))
        comparison = Comparison(store)
        comparison.scratch = scratch
        try:
            run_all(plan, store, backends, comparison.failures, progress or (lambda share: None))
        except LostWorkers as error:
            kept = (
                f"Finished runs are kept in {out}, and the same job resumes"
                if out
                else "With a folder for out, finished runs would be kept"
            )
            raise InputError(f"{error}. {kept}.") from error
        except KeyboardInterrupt:
            comparison.interrupted = True
            warnings.warn("interrupted: only the runs that finished are counted", stacklevel=3)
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
