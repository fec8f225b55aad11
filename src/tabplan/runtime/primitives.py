"""The few operations that kernels need beyond Python's. `compiler.intrinsics` gives each its machine code."""

import ctypes
import threading
import time
from typing import Any

_callbacks = threading.local()


def signed(number: Any) -> int:
    """A 64-bit integer. The compiler would make a float of a variable that is signed here and unsigned there."""
    return int(number)


def unsigned(number: Any) -> int:
    """A 32-bit index, which compiled code need not test for being negative."""
    return int(number)


def word(number: Any) -> int:
    """The low 64 bits, as an unsigned number."""
    return int(number) & 0xFFFF_FFFF_FFFF_FFFF


def usually(condition: Any) -> Any:
    """The condition itself, with a hint that registers belong to the path where it holds."""
    return condition


def if_so(condition: Any, number: int) -> int:
    """`number` if the condition holds and otherwise 0, with no branch for the processor to mispredict."""
    return number if condition else 0


def is_users(part: Any) -> bool:
    """Whether a part's answers need checking. To the compiler it is a constant, and Python checks them all."""
    return True


def prefetch(array: Any, index: int) -> None:
    """Have the processor fetch an element into its cache, without waiting for it."""


def call_python(address: int, first: int, second: int) -> int:
    """`call_python(id(f), a, b)` is the integer `f(a, b)`. Its exceptions pass through. The caller keeps `f` alive."""
    began = time.perf_counter()
    answer = int(ctypes.cast(address, ctypes.py_object).value(int(first), int(second)))
    _callbacks.seconds = seconds_in_callbacks() + time.perf_counter() - began
    return answer


def seconds_in_callbacks() -> float:
    """How long this thread's interpreted kernels have spent in `call_python`. Compiling would save none of it."""
    return float(vars(_callbacks).get("seconds", 0.0))
