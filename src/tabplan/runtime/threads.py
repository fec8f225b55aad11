"""Threads: running a kernel on slices of its work, which releases the GIL; and keeping BLAS to one."""

import collections
import contextlib
import contextvars
import functools
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

T = TypeVar("T")

_WORTH_A_THREAD = 150_000


def cores() -> int:
    """How many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    # One for each process, since threads do not survive a fork.
    return ThreadPoolExecutor(thread_name_prefix="tabplan")


@functools.lru_cache(maxsize=1)
def _blas(modules: int) -> Any:
    """The libraries that are loaded, while there are so many modules. Any import may bring one, as SciPy's do."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


_limits_lock, _limits, _limit_holders = threading.Lock(), dict[Any, Any](), 0


@contextlib.contextmanager
def one_blas_thread() -> Iterator[None]:
    """BLAS threads spin while they wait for each other. On a busy machine, that makes a solve many times slower.

    The limit holds for the whole process, so the last of our threads to leave lifts it.
    """
    global _limit_holders
    with _limits_lock:
        if (libraries := _blas(len(sys.modules))) not in _limits:
            _limits[libraries] = libraries.limit(limits=1)
        _limit_holders += 1
    try:
        yield
    finally:
        with _limits_lock:
            _limit_holders -= 1
            while _limits and _limit_holders == 0:
                _limits.popitem()[1].restore_original_limits()


def in_slices(work: Callable[[int, int], T], count: int, cost: int, threads: int) -> list[T]:
    """`work(begin, end)` over 0 to `count`, in as many slices as `cost` (in outcomes) pays for."""
    slices = max(1, min(threads, cost // _WORTH_A_THREAD))
    edges = [count * index // slices for index in range(slices + 1)]
    return side_by_side([functools.partial(work, *edges[index : index + 2]) for index in range(slices)])


def in_order(work: Callable[[int], T], items: Sequence[int], threads: int) -> Iterator[T]:
    """As `map`, on so many threads. Only a few results are ever waiting to be taken."""
    if threads == 1 or len(items) == 1:
        yield from map(work, items)
        return
    with ThreadPoolExecutor(threads, "tabplan") as pool:
        waiting = collections.deque[Future[T]]()
        for item in items:
            waiting.append(pool.submit(contextvars.copy_context().run, work, item))
            if len(waiting) > 2 * threads:
                yield waiting.popleft().result()
        yield from map(Future.result, waiting)


def side_by_side(jobs: Sequence[Callable[[], T]], stop: Callable[[], None] = lambda: None) -> list[T]:
    """The results of the jobs, of which this thread does the first. If one fails, `stop` tells the rest to end."""
    others = [_pool(os.getpid()).submit(contextvars.copy_context().run, job) for job in jobs[1:]]
    try:
        return [jobs[0](), *(other.result() for other in others)]
    except BaseException:
        stop()
        wait(others)
        raise
