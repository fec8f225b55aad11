"""Where batches of runs can be sent: this process, others on this machine, an executor, or a Dask cluster."""

import contextlib
import functools
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from dataclasses import dataclass
from multiprocessing import resource_tracker
from typing import Any

import cloudpickle

from ..core.errors import InputError
from ..core.threads import cores
from .design import Design
from .worker import Batch, run_batch


@dataclass(eq=False)
class Lane:
    """An executor, and how many batches to keep in it."""

    submit: Callable[[str, range], Future[Batch]]
    depth: int
    is_ready: Callable[[], bool] = lambda: True


def open_lanes(
    stack: contextlib.ExitStack, plan: Design, workers: int | None, executor: Executor | None, cluster: str | None
) -> list[Lane]:
    packed = functools.cache(lambda: _pack(plan))
    if cluster is not None:
        client = stack.enter_context(_connect(cluster))
        executor, workers = client.get_executor(pure=False), workers or max(sum(client.nthreads().values()), 1)
    if executor is not None:
        given, depth = executor, 2 * (workers or getattr(executor, "_max_workers", None) or cores())
        return [Lane(lambda agent, seeds: given.submit(run_batch, packed(), agent, seeds), depth)]

    # This process is one of the workers, so a short job is done before another could have started.
    cancelled, here = threading.Event(), stack.enter_context(ThreadPoolExecutor(1))
    stack.callback(cancelled.set)
    lanes = [Lane(lambda agent, seeds: here.submit(run_batch, plan, agent, seeds, cancelled), 2)]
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
            Lane(lambda agent, seeds: pool()[0].submit(run_batch, packed(), agent, seeds), 2 * helpers, is_ready)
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
