"""Where batches of runs can be sent: this process, others on this machine, an executor, or a Dask cluster."""

import contextlib
import functools
import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from dataclasses import dataclass
from multiprocessing import resource_tracker
from typing import Any, Protocol, runtime_checkable

import cloudpickle

from ..runtime.errors import InputError
from ..runtime.threads import cores
from .design import Design
from .worker import Batch, run_batch

_STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM}
_PING_SECONDS = 3.0
_TIMEOUT_SECONDS = 25.0


@runtime_checkable
class Submits(Protocol):
    """As much of a `concurrent.futures.Executor` as is needed."""

    def submit(self, work: Any, /, *arguments: Any) -> Any: ...


class LostWorkers(Exception):
    """The processes that runs were sent to will never answer."""


@dataclass(eq=False)
class Backend:
    """An executor, and how many batches to keep in it."""

    submit: Callable[[str, range], Future[Batch]]
    depth: int
    is_ready: Callable[[], bool] = lambda: True
    check: Callable[[], None] = lambda: None  # raises `LostWorkers`


def open_backends(
    stack: contextlib.ExitStack, plan: Design, workers: int | None, executor: Executor | None, cluster: str | None
) -> list[Backend]:
    packed = functools.cache(lambda: _pack(plan))
    if cluster is not None:
        return [_cluster_backend(stack, cluster, workers, packed)]
    if executor is not None:
        given, depth = executor, 2 * (workers or getattr(executor, "_max_workers", None) or cores())
        return [Backend(lambda agent, seeds: given.submit(run_batch, packed(), agent, seeds), depth)]

    # This process is one of the workers, so a short job is done before another could have started.
    cancelled, here = threading.Event(), stack.enter_context(ThreadPoolExecutor(1))
    stack.callback(cancelled.set)
    backends = [Backend(lambda agent, seeds: here.submit(run_batch, plan, agent, seeds, cancelled), 2)]
    helpers, due = (workers or cores()) - 1, time.perf_counter() + (0 if workers else 0.2)

    @functools.cache
    def pool() -> tuple[Any, Future[Batch]]:
        from loky import ProcessPoolExecutor

        processes = ProcessPoolExecutor(helpers, timeout=20, initializer=_follow_parent, initargs=(os.getpid(),))
        stack.callback(processes.shutdown, kill_workers=True)
        with _deaf_children():
            return processes, processes.submit(run_batch, packed(), next(iter(plan.agents)), range(0))

    def is_ready() -> bool:
        try:
            return time.perf_counter() > due and pool()[1].done() and not pool()[1].exception()
        except InputError:  # the problem cannot leave this process, which then does all the work
            return False

    if helpers:
        backends.append(
            Backend(lambda agent, seeds: pool()[0].submit(run_batch, packed(), agent, seeds), 2 * helpers, is_ready)
        )
    return backends


def _follow_parent(parent: int) -> None:
    """In a worker: leave Ctrl-C and SIGTERM to the parent, which saves first; and end when it does, however it does."""
    import psutil

    for number in _STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)

    def watch() -> None:
        with contextlib.suppress(psutil.Error):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@contextlib.contextmanager
def _deaf_children() -> Iterator[None]:
    """Processes that start in this block hear neither signal, even before their initializer has run."""
    with contextlib.ExitStack() as stack:
        if hasattr(signal, "pthread_sigmask"):
            resource_tracker.ensure_running()  # starting it later would lift the mask
            before = signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
            stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, before)
        yield


def _pack(plan: Design) -> bytes:
    try:
        return bytes(cloudpickle.dumps(plan))
    except Exception as error:
        raise InputError(f"the problem and the agents cannot be sent to another process: {error}.") from error


def _cluster_backend(
    stack: contextlib.ExitStack, address: str, workers: int | None, packed: Callable[[], bytes]
) -> Backend:
    """Dask waits for ever on a scheduler that has frozen or left the network, so we ask for signs of life."""
    client, asked = _connect(address), time.monotonic()
    lost = LostWorkers(f"the Dask scheduler at {address} was lost")

    @stack.callback
    def close() -> None:
        with contextlib.suppress(OSError):
            client.close(timeout=5)

    def ask() -> dict[str, int]:
        try:
            return dict(client.sync(client.scheduler.ncores, callback_timeout=_TIMEOUT_SECONDS))
        except (OSError, RuntimeError, AttributeError) as error:  # a client that has given up has no scheduler
            raise lost from error

    def check() -> None:
        nonlocal asked
        if client.status != "running":
            raise lost
        if time.monotonic() - asked > _PING_SECONDS:
            ask()
            asked = time.monotonic()

    def submit(agent: str, seeds: range) -> Future[Batch]:
        try:
            future: Future[Batch] = executor.submit(run_batch, packed(), agent, seeds)
        except Exception:
            check()
            raise
        return future

    executor, threads = client.get_executor(pure=False), sum(ask().values())
    if threads == 0:
        warnings.warn(f"the Dask scheduler at {address} has no workers yet. Waiting for some.", stacklevel=2)
    return Backend(submit, 2 * (workers or max(threads, 1)), check=check)


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("a cluster needs Dask. In tabplan's folder, run: pip install '.[cluster]'") from None
    try:
        return Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address}: {error}") from None
