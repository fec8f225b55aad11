"""Running a kernel on slices of its work, in threads. Kernels release the GIL."""

import functools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")

_WORTH_A_THREAD = 150_000


def cores() -> int:
    """How many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    # One for each process, since threads do not survive a fork.
    return ThreadPoolExecutor(thread_name_prefix="tabplan")


def in_slices(work: Callable[[int, int], T], count: int, cost: int, threads: int) -> list[T]:
    """`work(begin, end)` over 0 to `count`, in as many slices as `cost` (in outcomes) pays for."""
    slices = max(1, min(threads, cost // _WORTH_A_THREAD))
    edges = [count * index // slices for index in range(slices + 1)]
    others = [_pool(os.getpid()).submit(work, *edges[index : index + 2]) for index in range(1, slices)]
    return [work(edges[0], edges[1]), *(other.result() for other in others)]
