"""Progress bars, on a terminal or in a notebook. They go when the work is done."""

import contextlib
import multiprocessing
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

_DELAY = 0.5  # seconds before a bar shows
_open: list[Any] = []  # the display, while there is one. Bars that are open together share it


@contextlib.contextmanager
def progress_bar(description: str) -> Iterator[Callable[[float], None]]:
    """Gives a function that takes the share done."""
    began, task = time.perf_counter(), None
    with contextlib.ExitStack() as stack:

        def update(share: float) -> None:
            nonlocal task
            if task is None and time.perf_counter() - began > _DELAY and _is_watched():
                task = stack.enter_context(_task(description))
            if task is not None:
                task(share)

        yield update


def _is_watched() -> bool:
    is_main = threading.current_thread() is threading.main_thread() and multiprocessing.parent_process() is None
    return is_main and sys.stderr is not None and (sys.stderr.isatty() or "ipykernel" in sys.modules)


@contextlib.contextmanager
def _task(description: str) -> Iterator[Callable[[float], None]]:
    if not sys.stderr.isatty():  # a notebook has no cursor to move, but can rewrite a line
        yield lambda share: print(f"\r{description}: {share:4.0%}", end="", flush=True)
        print("\r" + " " * (len(description) + 6), end="\r", flush=True)
        return
    from rich.console import Console
    from rich.progress import Progress

    with contextlib.ExitStack() as stack:
        if not _open:
            # What is printed goes above the bars, unless it is meant for a file or a pipe.
            display = Progress(console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty())
            _open.append(stack.enter_context(display))
            stack.callback(_open.clear)
        display, task = _open[0], _open[0].add_task(description, total=1)
        stack.callback(display.remove_task, task)
        yield lambda share: display.update(task, completed=share)
