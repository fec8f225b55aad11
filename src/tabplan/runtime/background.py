"""Compiling on a thread of its own, so that the caller can show progress and hear Ctrl-C.

On the main thread, Ctrl-C often lands in a callback from LLVM, where Python drops it.
"""

import gc
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

from .progress import progress_bar
from .tiering import current_workload

T = TypeVar("T")

_this_thread = threading.local()


class Abandoned(BaseException):
    """Nobody is waiting for this work any more."""


def stop_if_abandoned() -> None:
    if "abandoned" in vars(_this_thread) and _this_thread.abandoned.is_set():
        raise Abandoned


def while_showing_progress(work: Callable[[], T], seconds: float) -> T:
    """The result of `work`, which is expected to take about so long."""
    result, abandoned, began = Future[T](), threading.Event(), time.perf_counter()

    def run() -> None:
        _this_thread.abandoned = abandoned
        try:
            result.set_result(work())
        except BaseException as error:
            result.set_exception(error)

    collecting = gc.isenabled()
    gc.disable()  # compiling makes millions of objects, and looking through them costs a tenth of its time
    try:
        threading.Thread(target=run, name="tabplan-compiler").start()
        with progress_bar("Compiling") as show:
            while not wait([result], 0.1).done:
                show(min((time.perf_counter() - began) / seconds, 0.95))
        return result.result()
    finally:
        abandoned.set()
        current_workload().waited += time.perf_counter() - began
        if collecting:
            gc.enable()
