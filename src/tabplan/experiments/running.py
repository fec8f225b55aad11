"""`compare`: hand batches of runs to executors, and store each as it comes back."""

import contextlib
import tempfile
import warnings
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, CancelledError, Executor, Future, wait
from pathlib import Path
from typing import Any

import numpy as np

from ..core.errors import InputError, cause, check_count
from ..core.settings import given
from ..core.signals import sigterm_as_interrupt
from ..problems import load
from .comparison import Comparison, Failure
from .design import Design, design
from .lanes import Lane, LostWorkers, open_lanes
from .rerun import check_unchanged
from .store import Store
from .worker import Batch

_BATCH_SECONDS = 0.4
_BATCH_ROWS = 25_000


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
    if not (executor is None or hasattr(executor, "submit")):
        raise InputError(f"executor must be a concurrent.futures.Executor, not {executor!r}. A number goes in workers.")
    workers = None if workers is None else check_count("workers", workers, 1, 1024)
    problem = load(problem, gamma, minimize, **given(max_episode_steps=max_episode_steps))
    plan = design(problem, agents, vary or {}, runs, seed, steps, episodes, points)
    scratch = tempfile.TemporaryDirectory(prefix="tabplan-") if out is None else None
    with contextlib.ExitStack() as stack:
        lanes = open_lanes(stack, plan, workers, executor, cluster)
        store = stack.enter_context(Store.opened(Path(scratch.name if scratch else out or ""), plan.identity()))
        comparison = Comparison(store)
        comparison.scratch = scratch
        try:
            _run_all(plan, store, lanes, comparison.failures, progress or (lambda share: None))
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


def _run_all(
    plan: Design, store: Store, lanes: list[Lane], failures: list[Failure], progress: Callable[[float], object]
) -> None:
    missing = {agent: np.flatnonzero(~store.finished(files)) for agent, files in store.files().items()}
    check_unchanged(plan, store, is_unfinished=any(map(len, missing.values())))
    total, left, pace = len(plan.agents) * len(plan.seeds), sum(map(len, missing.values())), dict[str, float]()

    slowest = _BATCH_SECONDS

    def batches() -> Iterator[tuple[str, range]]:
        """Unbroken stretches of seeds, sized by how long the agent's runs have taken, and smaller near the end."""
        for agent, waiting in missing.items():
            while len(waiting):
                share = left // (2 * sum(lane.depth for lane in lanes))
                # An agent that has not been timed starts with a few runs, as if slower than any that has.
                full = int(_BATCH_SECONDS / pace.get(agent, max(4 * slowest, _BATCH_SECONDS / 8)))
                size = min(full, _BATCH_ROWS // len(plan.marks), max(share, full // 8))
                stretch = waiting[: max(size, 1)]
                size = int(np.count_nonzero(stretch - np.arange(len(stretch)) == stretch[0]))
                yield agent, plan.seeds[stretch[0] : stretch[0] + size]
                waiting = waiting[size:]

    source, pending = batches(), dict[Future[Batch], tuple[Lane, str, range]]()
    try:
        while left:
            for lane in lanes:
                lane.check()
                free = lane.depth - sum(owner is lane for owner, _, _ in pending.values()) if lane.is_ready() else 0
                for _, (agent, seeds) in zip(range(free), source):
                    pending[lane.submit(agent, seeds)] = lane, agent, seeds
            wait(pending, 0.1, FIRST_COMPLETED)
            for future in [future for future in pending if future.done()]:  # `wait` leaves out the cancelled ones
                _, agent, seeds = pending.pop(future)
                batch = _outcome(future, seeds)
                if len(batch.rows):
                    store.write(agent, batch.rows)
                failures += [Failure(agent, *failure) for failure in batch.failures]
                pace[agent], left = max(batch.seconds / len(seeds), 1e-6), left - len(seeds)
                slowest = pace[agent] if len(pace) == 1 else max(slowest, pace[agent])
                progress(1 - left / total)
    except BrokenExecutor as error:
        raise LostWorkers("a worker process died, perhaps for lack of memory") from error
    finally:
        for future in pending:
            future.cancel()


def _outcome(future: Future[Batch], seeds: range) -> Batch:
    try:
        return future.result()
    except BrokenExecutor:
        raise
    except CancelledError as error:
        raise LostWorkers("the executor cancelled its work, as Dask does when its scheduler is lost") from error
    except Exception as error:
        return Batch(np.zeros(0), [(seed, cause(error)) for seed in seeds], _BATCH_SECONDS)
