"""Hand batches of runs to executors, and store each as it comes back."""

from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, CancelledError, Future, wait

import numpy as np

from ..runtime.errors import cause
from .backends import Backend, LostWorkers
from .comparison import Failure
from .design import Design
from .rerun import check_unchanged
from .store import Store
from .worker import Batch

_BATCH_SECONDS = 0.4
_BATCH_ROWS = 25_000


def run_all(
    plan: Design, store: Store, backends: list[Backend], failures: list[Failure], progress: Callable[[float], object]
) -> None:
    missing = {agent: np.flatnonzero(~store.finished(files)) for agent, files in store.files().items()}
    check_unchanged(plan, store, is_unfinished=any(map(len, missing.values())))
    total, left, pace = len(plan.agents) * len(plan.seeds), sum(map(len, missing.values())), dict[str, float]()

    slowest = _BATCH_SECONDS

    def batches() -> Iterator[tuple[str, range]]:
        """Unbroken stretches of seeds, sized by how long the agent's runs have taken, and smaller near the end."""
        for agent, waiting in missing.items():
            while len(waiting):
                share = left // (2 * sum(backend.depth for backend in backends))
                # An agent that has not been timed starts with a few runs, as if slower than any that has.
                full = int(_BATCH_SECONDS / pace.get(agent, max(4 * slowest, _BATCH_SECONDS / 8)))
                size = min(full, _BATCH_ROWS // len(plan.marks), max(share, full // 8))
                stretch = waiting[: 1 if plan.records else max(size, 1)]  # a record is large
                size = int(np.count_nonzero(stretch - np.arange(len(stretch)) == stretch[0]))
                yield agent, plan.seeds[stretch[0] : stretch[0] + size]
                waiting = waiting[size:]

    source, pending = batches(), dict[Future[Batch], tuple[Backend, str, range]]()
    try:
        while left:
            for backend in backends:
                backend.check()
                free = (
                    backend.depth - sum(owner is backend for owner, _, _ in pending.values())
                    if backend.is_ready()
                    else 0
                )
                for _, (agent, seeds) in zip(range(free), source):
                    pending[backend.submit(agent, seeds)] = backend, agent, seeds
            wait(pending, 0.1, FIRST_COMPLETED)
            for future in [future for future in pending if future.done()]:  # `wait` leaves out the cancelled ones
                _, agent, seeds = pending.pop(future)
                batch = _outcome(future, seeds)
                for seed, record in batch.records.items():  # first, since the rows mark the run as done
                    store.write_record(agent, seed, record)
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
        return Batch(np.zeros(0), [(seed, cause(error)) for seed in seeds], _BATCH_SECONDS, {})
