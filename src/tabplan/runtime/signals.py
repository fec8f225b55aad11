"""SIGTERM, which is how schedulers and containers stop a job, heard as Ctrl-C is."""

import contextlib
import math
import multiprocessing
import signal
import threading
import time
from collections.abc import Iterator
from typing import Any

_ECHO_SECONDS = 5.0  # `timeout` signals a process and then its group. The second must not cut the saving short
_heard_at = -math.inf


def _interrupt(*_: object) -> None:
    global _heard_at
    if time.monotonic() - _heard_at > _ECHO_SECONDS:
        _heard_at = time.monotonic()
        raise KeyboardInterrupt


@contextlib.contextmanager
def sigterm_as_interrupt() -> Iterator[None]:
    """Within this block, SIGTERM raises `KeyboardInterrupt`, unless the program has its own use for it.

    The program can then save what it has. It starts no further job, since it was asked to stop.
    """
    # A pool stops its workers with SIGTERM, and waits until they are gone.
    is_main = threading.current_thread() is threading.main_thread() and multiprocessing.parent_process() is None
    if is_main and _heard_at > -math.inf:
        raise SystemExit(128 + signal.SIGTERM)
    if not is_main or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, _interrupt)
    try:
        yield
    finally:
        if _heard_at == -math.inf:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)


@contextlib.contextmanager
def interrupts_deferred() -> Iterator[None]:
    """Ctrl-C and SIGTERM take effect after this block, as they do around machine code. A second Ctrl-C does at once."""
    heard: list[int] = []
    handlers: dict[int, Any] = {}

    def defer(number: int, frame: Any) -> None:
        if number == signal.SIGINT and number in heard:
            heard.clear()
            handlers[number](number, frame)
        heard.append(number)

    try:
        for number in (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ():
            if callable(handler := signal.getsignal(number)):
                handlers[number] = handler
                signal.signal(number, defer)
        yield
    finally:
        for each, handler in handlers.items():
            signal.signal(each, handler)
        for each in heard[:1]:
            handlers[each](each, None)
