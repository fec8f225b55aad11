"""Kernels: the inner loops. Each runs as plain Python at first, and as machine code once that pays.

A kernel takes numbers, arrays and parts, by position, and may call `inlined` functions and the methods of parts.
Machine code runs without reference counting, which nearly halves the cost of branchy code such as a heap.
So a kernel cannot allocate: callers hand it every array that it needs.
"""

import contextlib
import functools
import time
from collections.abc import Callable, Hashable
from types import FunctionType
from typing import Any, Generic, ParamSpec, TypeVar, cast

import numpy as np

from . import interpreter
from .background import while_showing_progress
from .cache import Entry
from .marks import INLINED, is_compiled, is_ours, is_part, methods_of, names_in, surroundings
from .primitives import seconds_in_callbacks
from .signals import interrupts_deferred
from .tiering import Account, mode
from .trees import branches, leaves, shape_of
from .user_methods import has_breakpoint, is_same_either_way

P = ParamSpec("P")
R = TypeVar("R")


def _elements(*arguments: Any) -> float:
    """The work of a kernel that passes over its arrays about once."""
    return sum(
        value.size if isinstance(value, np.ndarray) else _elements(*value) if isinstance(value, tuple) else 0
        for value in arguments
    )


class Kernel(Generic[P, R]):
    def __init__(self, function: Callable[P, R], work: Callable[..., float] = _elements, atomic: bool = False) -> None:
        """`work` takes the same arguments, and says roughly how many elements a call will touch.

        Ctrl-C never leaves the call of an `atomic` kernel half done.
        """
        self.function, self.work, self.atomic = cast(FunctionType, function), work, atomic
        self._specialisations: dict[Hashable, Specialisation] = {}
        functools.update_wrapper(self, function)

    def __call__(self, *arguments: P.args, **_: P.kwargs) -> R:
        return cast(R, self.specialised(*arguments)(*arguments))

    def specialised(self, *arguments: Any) -> "Specialisation":
        """This kernel for arguments like these. It is cheaper to call, and does not check their types."""
        if (found := self._specialisations.get(shape := shape_of(arguments))) is None:
            found = self._specialisations[shape] = Specialisation(self, shape, arguments)
        return found


def kernel(function: Callable[P, R]) -> Kernel[P, R]:
    return Kernel(function)


def kernel_with(work: Callable[..., float], atomic: bool = False) -> Callable[[Callable[P, R]], Kernel[P, R]]:
    return lambda function: Kernel(function, work, atomic)


class Specialisation:
    """A kernel for one combination of argument types."""

    def __init__(self, kernel: Kernel[..., Any], shape: Hashable, arguments: tuple[Any, ...]) -> None:
        self._kernel, self._shape = kernel, shape
        self._classes = {type(branch) for branch in branches(arguments)} - {tuple}
        self._leaf_count = sum(1 for _ in leaves(arguments))
        self._has_users_code = not all(map(is_ours, self._classes))
        self._can_interpret = interpreter.can_interpret(arguments)
        users_parts = [branch for branch in branches(arguments) if is_part(type(branch)) and not is_ours(type(branch))]
        self._has_breakpoint = any(map(has_breakpoint, users_parts))  # which cannot be compiled
        self._is_same_either_way = self._can_interpret and all(map(is_same_either_way, users_parts))
        self._machine_code: Callable[..., Any] | None = None
        self._has_looked_on_disk = False
        self.account = Account(self._compile_seconds, lambda: self._entry)

    @property
    def is_compiled(self) -> bool:
        """Whether calls run as machine code now."""
        return self._machine_code is not None and (mode() != "never" or not self._can_interpret)

    def __call__(self, *arguments: Any) -> Any:
        if self._machine_code is not None and mode() != "never":
            return self._machine_code(*arguments)
        work = self._kernel.work(*arguments)
        if self._is_time_to_compile(work, arguments):
            return self.compile(*arguments)(*arguments)
        began = time.perf_counter() - seconds_in_callbacks()
        prepare = interpreter.for_users_code if self._has_users_code else interpreter.for_our_code
        with interrupts_deferred() if self._kernel.atomic else contextlib.nullcontext():
            result = self._kernel.function(*prepare(arguments))
        if mode() == "auto":
            self.account.charge(time.perf_counter() - seconds_in_callbacks() - began, work)
        return result

    def _is_time_to_compile(self, work: float, arguments: tuple[Any, ...]) -> bool:
        if not self._can_interpret or mode() == "always":
            return True
        if mode() == "never" or self._has_breakpoint:
            return False
        if not self._is_same_either_way:
            return True
        if not self.account.is_due(work):
            return False
        self.load(*arguments)  # if what is on disk proves damaged, the price goes up
        return self._machine_code is not None or self.account.is_due(work)

    def compile(self, *arguments: Any) -> Callable[..., Any]:
        """The machine code, from disk if it is there."""
        if self._machine_code is None:
            self._fetch(arguments, may_compile=True)
        return cast(Callable[..., Any], self._machine_code)

    def load(self, *arguments: Any) -> None:
        """Take the machine code from disk if it is there, and compile nothing."""
        if not (self._machine_code or self._has_looked_on_disk):
            self._has_looked_on_disk = True
            if self._entry and self._entry.has_code():
                self._fetch(arguments, may_compile=False)
            self.account.is_on_disk = self._machine_code is not None

    def _fetch(self, arguments: tuple[Any, ...], may_compile: bool) -> None:
        def work() -> None:
            from . import compiler

            with compiler.LOCK:  # another thread may be fetching the same
                code = self._machine_code or (self._entry and compiler.load(self._entry))
                if code or may_compile:
                    self._machine_code = code or compiler.compile_kernel(self._kernel.function, arguments, self._entry)
                    self.account.close(has_compiled=not code)

        while_showing_progress(work, self.account.compile_seconds() + self.account.shared_price())

    @functools.cached_property
    def _functions(self) -> set[FunctionType]:
        """The kernel, and all that it may call, going by names."""
        methods = [item for cls in self._classes for item in methods_of(cls).items()]
        found, waiting = set[FunctionType](), {self._kernel.function}
        while waiting:
            found.add(function := waiting.pop())
            names, read = names_in(function.__code__), surroundings(function).values()
            waiting |= {method for name, method in methods if name in names}
            waiting |= {value for value in read if isinstance(value, FunctionType) and value in INLINED}
            waiting -= found
        return found

    def _compile_seconds(self) -> float:
        """A fit to measured times. Each line costs more where there are more arrays to pass along."""
        lines = sum(len({line for *_, line in function.__code__.co_lines()}) for function in self._functions)
        return 0.02 + lines * (6.3e-3 + 6.5e-5 * self._leaf_count)

    @functools.cached_property
    def _entry(self) -> Entry | None:
        """Users' code stays off the disk, since its modules change and go away."""
        if self._has_users_code or not is_ours(function := self._kernel.function):
            return None
        packages = {thing.__module__.split(".")[1] for thing in [function, *self._classes]} | {"runtime", "mdp"}
        return Entry(f"{function.__module__.rpartition('.')[2]}_{function.__name__}", self._shape, packages)


def index_checked(function: Any) -> Any:
    """A user's compiled function, as a copy that checks its indices. Anything else is returned as it is."""
    if not is_compiled(function):
        return function
    from .compiler.copies import checked_copy

    return checked_copy(function)
