"""`compare`: hand batches of runs to executors, and store each as it comes back."""

import contextlib
import functools
import signal
import tempfile
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from multiprocessing import resource_tracker
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np

from ..core.errors import InputError, check_count
from ..core.threads import cores
from ..problems import load
from .comparison import Comparison, Failure
from .design import Design, design
from .store import Store
from .worker import Batch, run_batch

_BATCH_SECONDS = 0.4
_BATCH_ROWS = 25_000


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
    With `out`, runs are kept there as they finish, and the same call resumes. Ctrl-C returns what has finished.
    The work goes to `workers` processes (by default, one for each core), an `executor`, or a Dask `cluster`.
    """
    cut = {} if max_episode_steps is None else {"max_episode_steps": max_episode_steps}
    if executor is not None and cluster is not None:
        raise InputError("give an executor or a cluster, not both.")
    workers = None if workers is None else check_count("workers", workers, 1, 1024)
    plan = design(load(problem, gamma=gamma, **cut), agents, vary or {}, runs, seed, steps, episodes, points)
    scratch = tempfile.TemporaryDirectory(prefix="tabplan-") if out is None else None
    with contextlib.ExitStack() as stack:
        lanes = _lanes(stack, plan, workers, executor, cluster)
        store = stack.enter_context(Store.opened(Path(scratch.name if scratch else out or ""), plan.identity()))
        comparison = Comparison(store)
        comparison.scratch = scratch
        try:
            _run_all(plan, store, lanes, comparison.failures, progress or (lambda share: None))
        except KeyboardInterrupt:
            comparison.interrupted = True
            warnings.warn("interrupted: only the runs that finished are counted", stacklevel=2)
    comparison.failures.sort()
    if comparison.failures:
        first = comparison.failures[0]
        warnings.warn(
            f"{len(comparison.failures)} runs failed. {first.agent}, seed {first.seed}: {first.error}", stacklevel=2
        )
    return comparison


@dataclass(eq=False)
class _Lane:
    """An executor, and how many batches to keep in it."""

    submit: Callable[[str, range], Future[Batch]]
    depth: int
    is_ready: Callable[[], bool] = lambda: True


def _lanes(
    stack: contextlib.ExitStack, plan: Design, workers: int | None, executor: Executor | None, cluster: str | None
) -> list[_Lane]:
    packed = functools.cache(lambda: _pack(plan))
    if cluster is not None:
        client = stack.enter_context(_connect(cluster))
        executor, workers = client.get_executor(pure=False), workers or max(sum(client.nthreads().values()), 1)
    if executor is not None:
        given, depth = executor, 2 * (workers or getattr(executor, "_max_workers", None) or cores())
        return [_Lane(lambda agent, seeds: given.submit(run_batch, packed(), agent, seeds), depth)]

    # This process is one of the workers, so a short job is done before another could have started.
    cancelled, here = threading.Event(), stack.enter_context(ThreadPoolExecutor(1))
    stack.callback(cancelled.set)
    lanes = [_Lane(lambda agent, seeds: here.submit(run_batch, plan, agent, seeds, cancelled), 2)]
    helpers, due = (workers or cores()) - 1, time.perf_counter() + (0 if workers else 0.2)

    @functools.cache
    def pool() -> tuple[Any, Future[Batch]]:
        from loky import ProcessPoolExecutor

        processes = ProcessPoolExecutor(
            helpers, timeout=20, initializer=signal.signal, initargs=(signal.SIGINT, signal.SIG_IGN)
        )
        stack.callback(processes.shutdown, kill_workers=True)
        with _deaf_children():
            return processes, processes.submit(run_batch, packed(), next(iter(plan.agents)), range(0))

    def is_ready() -> bool:
        try:
            return time.perf_counter() > due and pool()[1].done() and not pool()[1].exception()
        except InputError:  # the problem cannot leave this process, which then does all the work
            return False

    if helpers:
        lanes.append(
            _Lane(lambda agent, seeds: pool()[0].submit(run_batch, packed(), agent, seeds), 2 * helpers, is_ready)
        )
    return lanes


@contextlib.contextmanager
def _deaf_children() -> Iterator[None]:
    """Processes that start in this block do not hear Ctrl-C, even before their initializer has run."""
    with contextlib.ExitStack() as stack:
        if hasattr(signal, "pthread_sigmask"):
            resource_tracker.ensure_running()  # starting it later would lift the mask
            before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
            stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, before)
        yield


def _pack(plan: Design) -> bytes:
    try:
        return bytes(cloudpickle.dumps(plan))
    except Exception as error:
        raise InputError(f"the problem and the agents cannot be sent to another process: {error}.") from error


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("a cluster needs Dask. In tabplan's folder, run: pip install '.[cluster]'") from None
    try:
        return Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address}: {error}") from None


def _run_all(
    plan: Design, store: Store, lanes: list[_Lane], failures: list[Failure], progress: Callable[[float], object]
) -> None:
    missing = {agent: np.flatnonzero(~store.finished(agent)) for agent in plan.agents}
    total, left, pace = len(plan.agents) * len(plan.seeds), sum(map(len, missing.values())), dict[str, float]()

    def batches() -> Iterator[tuple[str, range]]:
        """Unbroken stretches of seeds, sized by how long the agent's runs have taken, and smaller near the end."""
        for agent, waiting in missing.items():
            while len(waiting):
                share = left // (2 * sum(lane.depth for lane in lanes))
                full = int(_BATCH_SECONDS / pace.get(agent, _BATCH_SECONDS))
                size = min(full, _BATCH_ROWS // len(plan.marks), max(share, full // 8))
                stretch = waiting[: max(size, 1)]
                size = int(np.count_nonzero(stretch - np.arange(len(stretch)) == stretch[0]))
                yield agent, plan.seeds[stretch[0] : stretch[0] + size]
                waiting = waiting[size:]

    source, pending = batches(), dict[Future[Batch], tuple[_Lane, str, range]]()
    try:
        while left:
            for lane in lanes:
                free = lane.depth - sum(owner is lane for owner, _, _ in pending.values()) if lane.is_ready() else 0
                for _, (agent, seeds) in zip(range(free), source):
                    pending[lane.submit(agent, seeds)] = lane, agent, seeds
            for future in wait(pending, 0.1, FIRST_COMPLETED).done:
                _, agent, seeds = pending.pop(future)
                batch = _outcome(future, seeds)
                if len(batch.rows):
                    store.write(agent, batch.rows)
                failures += [Failure(agent, *failure) for failure in batch.failures]
                pace[agent], left = max(batch.seconds / len(seeds), 1e-6), left - len(seeds)
                progress(1 - left / total)
    except BrokenExecutor as error:
        raise InputError(
            f"a worker process died, perhaps for lack of memory. Finished runs are kept in {store.folder}."
        ) from error
    finally:
        for future in pending:
            future.cancel()


def _outcome(future: Future[Batch], seeds: range) -> Batch:
    try:
        return future.result()
    except BrokenExecutor:
        raise
    except Exception as error:
        return Batch(np.zeros(0), [(seed, f"{type(error).__name__}: {error}") for seed in seeds], _BATCH_SECONDS)
