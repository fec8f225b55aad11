"""Turning kernels into machine code. Only this package imports Numba, and it is imported only when that pays."""

import contextlib
import functools
import hashlib
import pickle
from collections.abc import Callable, Iterator
from types import FunctionType
from typing import Any, cast

import llvmlite
import numba
import numpy as np
from numba.core import event
from numba.core.compiler import CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.errors import NumbaError
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

from ..background import stop_if_abandoned
from ..cache import Entry
from ..faults import CompileError
from ..marks import CALLING_PYTHON
from ..trees import branches
from . import intrinsics as intrinsics
from .calls import OPTIONS, register_marks

LOCK = global_compiler_lock


class _Abandonment(event.Listener):  # type: ignore[misc]
    """After Ctrl-C, stops between two of Numba's passes, where it is used to exceptions."""

    def on_start(self, _: Any) -> None:
        stop_if_abandoned()

    def on_end(self, _: Any) -> None:
        pass


event.register("numba:run_pass", _Abandonment())


@contextlib.contextmanager
def compile_errors() -> Iterator[None]:
    """Numba's complaints become a `CompileError`."""
    try:
        yield
    except NumbaError as error:
        raise CompileError(str(error)) from error


def compile_kernel(kernel: FunctionType, arguments: tuple[Any, ...], entry: Entry | None) -> Callable[..., Any]:
    """The machine code releases the GIL, unless it keeps calling Python."""
    register_marks()
    function = FunctionType(kernel.__code__, kernel.__globals__)
    if entry:  # code from different processes must not share a symbol
        function.__qualname__ = entry.name
    dispatcher = numba.njit(nogil=CALLING_PYTHON.isdisjoint(map(type, branches(arguments))), **OPTIONS)(function)
    try:
        code = dispatcher.compile(signature := tuple(map(numba.typeof, arguments)))
    except Exception as error:  # not all of its complaints are of its own classes
        raise CompileError(str(error)) from error
    if entry:
        entry.write_code(_target(), dumps(dispatcher.overloads[signature]._reduce()))
    return cast(Callable[..., Any], code)


def load(entry: Entry) -> Callable[..., Any] | None:
    if (stored := entry.read_code(_target())) is None:
        return None
    rtsys.initialize(cpu_target.target_context)
    return cast(
        Callable[..., Any], CompileResult._rebuild(cpu_target.target_context, *pickle.loads(stored)).entry_point
    )


@functools.cache
def _target() -> str:
    about = cpu_target.target_context.codegen().magic_tuple(), numba.__version__, llvmlite.__version__, np.__version__
    return hashlib.sha256(repr(about).encode()).hexdigest()[:8]
