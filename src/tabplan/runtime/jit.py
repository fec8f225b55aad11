"""Compiler policy. Only this module, `jit_copies` and `jit_setters` import Numba.

- `inlined` marks a function that compiled code may call. From Python it stays a plain function.
- `part` exposes the methods of a NamedTuple to compiled code, which is specialised to its class.
- `kernel` marks an entry point from Python. It compiles on first use, and releases the GIL.

Compiled code runs without reference counting, which nearly halves the cost of branchy code such as a heap.
So it cannot allocate: callers hand it every array that it needs.
"""

import contextlib
import functools
import gc
import hashlib
import inspect
import re
import sys
from collections.abc import Callable, Hashable, Iterator
from pathlib import Path
from types import FunctionType
from typing import Any, Generic, ParamSpec, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.errors import NumbaError
from numba.core.imputils import lower_builtin
from numba.core.targetconfig import ConfigStack
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer_getattr, infer_global
from numba.extending import intrinsic

P = ParamSpec("P")
R = TypeVar("R")
Function = TypeVar("Function", bound=Callable[..., Any])
Class = TypeVar("Class", bound=type)

CompileError: type[Exception] = NumbaError

_PACKAGE = __name__.partition(".")[0]
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_INTERNAL = _OPTIONS | {"no_cpython_wrapper": True}


def _is_ours(thing: Any) -> bool:
    return bool(thing.__module__.partition(".")[0] == _PACKAGE and "<locals>" not in thing.__qualname__)


@functools.cache  # also keeps it alive: Numba's types hold a dispatcher only weakly
def _dispatcher(function: Callable[..., Any], checked: bool) -> Any:
    dispatcher = numba.njit(forceinline=True, boundscheck=checked or None, **_INTERNAL)(function)
    template_for = dispatcher.get_call_template
    # One integer type for arguments: a function compiles once, and signed never meets unsigned to make a float.
    dispatcher.get_call_template = lambda args, keywords: template_for(
        tuple(types.int64 if isinstance(arg, types.Integer) else arg for arg in args), keywords
    )
    return dispatcher


def inlined(function: Function) -> Function:
    """Let compiled code call `function`, at no cost per call."""
    infer_global(function, types.Dispatcher(_dispatcher(function, False)))
    return function


def part(cls: Class) -> Class:
    """Expose the methods of a NamedTuple of arrays, numbers and other parts to compiled code."""
    if not issubclass(cls, tuple) or not hasattr(cls, "_fields"):
        raise TypeError(f"a part must be a typing.NamedTuple, and {cls.__name__} is not")
    cls._is_part = True  # type: ignore[attr-defined]  # on the class, so that it travels to other processes
    return cls


def is_part(thing: object) -> bool:
    return hasattr(type(thing), "_is_part")


@functools.cache
def _method_template(method: FunctionType, checked: bool) -> type:
    dispatcher = _dispatcher(method, checked)

    def generic(self: Any, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        signature = types.Dispatcher(dispatcher).get_call_type(self.context, (self.this, *args), keywords)
        return signature.as_method()

    @lower_builtin(dispatcher, types.VarArg(types.Any))  # type: ignore[untyped-decorator]
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if len(args) < len(signature.args):  # Numba takes a part with no fields for no receiver
            args = [context.make_tuple(builder, signature.args[0], []), *args]
        call = context.get_function(types.Dispatcher(dispatcher), signature)
        context.add_linking_libs(getattr(call, "libs", ()))
        return call(builder, args)

    dispatcher.targetctx.refresh()
    return type(method.__name__, (AbstractTemplate,), {"key": dispatcher, "generic": generic})


@infer_getattr
class _PartMethods(AttributeTemplate):  # type: ignore[misc]
    key = types.BaseNamedTuple

    def generic_resolve(self, owner: Any, name: str) -> Any:
        method = getattr(owner.instance_class, name, None)
        if hasattr(owner.instance_class, "_is_part") and inspect.isfunction(method):
            # A user's method checks its indices, and so does all that it calls:
            # a slip there must be an error, never damaged memory.
            checked = not _is_ours(method) or bool(ConfigStack().top().boundscheck)
            return types.BoundFunction(_method_template(method, checked), owner)
        return None


def _shape_of(value: Any) -> Any:
    """Everything about `value` that decides its compiled type, found far faster than by `numba.typeof`."""
    if isinstance(value, np.ndarray):
        return value.dtype, value.ndim, value.flags.c_contiguous, value.flags.writeable
    if isinstance(value, tuple):
        return type(value), *map(_shape_of, value)
    return type(value)


def _classes_in(value: Any) -> set[type]:
    if not isinstance(value, tuple):
        return set()
    return ({type(value)} - {tuple}).union(*map(_classes_in, value))


@functools.cache
def _source_digest(package: str) -> bytes:
    folder = Path(sys.modules[package].__path__[0])
    return hashlib.sha256(b"".join(file.read_bytes() for file in sorted(folder.glob("*.py")))).digest()


class Kernel(Generic[P, R]):
    """A compiled entry point, with one compilation for each combination of argument types."""

    def __init__(self, function: Callable[P, R]) -> None:
        self._function = cast(FunctionType, function)
        self._compiled: dict[Hashable, Callable[P, R]] = {}
        functools.update_wrapper(self, function)

    def __call__(self, *args: P.args, **keywords: P.kwargs) -> R:
        return self.specialised(*args, **keywords)(*args, **keywords)

    def specialised(self, *args: P.args, **keywords: P.kwargs) -> Callable[P, R]:
        """The machine code for arguments like these. It is cheaper to call, and checks nothing."""
        shape = _shape_of(args)
        if shape not in self._compiled:
            self._compiled[shape] = self._compile(args)
        return self._compiled[shape]

    def _compile(self, args: tuple[Any, ...]) -> Callable[P, R]:
        signature = tuple(numba.typeof(arg) for arg in args)
        original = self._function
        function = FunctionType(original.__code__, original.__globals__)
        sources = [original, part, *_classes_in(args)]
        # Users' parts stay off the disk: their modules change and go away.
        cached = all(map(_is_ours, sources))
        if cached:
            # Numba notices changes to the kernel's own file alone, and two processes that add different
            # signatures to one index can corrupt it. A name of its own for each case avoids both.
            packages = sorted({source.__module__.rpartition(".")[0] for source in sources})
            settings = f"{signature}{numba.config.BOUNDSCHECK}".encode()
            digest = hashlib.sha256(b"".join([settings, *map(_source_digest, packages)]))
            function.__qualname__ = f"{original.__name__}_{digest.hexdigest()[:16]}"
        dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
        if cached:
            with contextlib.suppress(RuntimeError):  # no folder can be written to
                dispatcher.enable_caching()
        with _compiling():
            return cast(Callable[P, R], dispatcher.compile(signature))


@contextlib.contextmanager
def _compiling() -> Iterator[None]:
    """Ctrl-C often lands in a callback from LLVM, where Python would drop it. It is raised afterwards instead."""
    collecting, report, interrupts = gc.isenabled(), sys.unraisablehook, list[Any]()
    gc.disable()  # compiling makes millions of objects, and looking through them costs a tenth of its time
    sys.unraisablehook = lambda lost: interrupts.append(lost) if lost.exc_type is KeyboardInterrupt else report(lost)
    try:
        yield
    finally:
        sys.unraisablehook = report
        if collecting:
            gc.enable()
        if interrupts:
            raise KeyboardInterrupt


def kernel(function: Callable[P, R]) -> Kernel[P, R]:
    """Mark `function` as an entry point. It takes its arguments by position."""
    return Kernel(function)


@intrinsic  # type: ignore[untyped-decorator]
def _call_python(_: Any, address: Any, first: Any, second: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        python = context.get_python_api(builder)
        gil = python.gil_ensure()
        boxed = [python.long_from_longlong(arg) for arg in args[1:]]
        result = python.call_function_objargs(builder.inttoptr(args[0], python.pyobj), boxed)
        for arg in boxed:
            python.decref(arg)
        with cgutils.if_unlikely(builder, cgutils.is_null(builder, result)):
            python.gil_release(gil)
            context.call_conv.return_exc(builder)
        number = python.long_as_longlong(result)
        python.decref(result)
        python.gil_release(gil)
        return number

    return types.int64(types.int64, types.int64, types.int64), emit


call_python: Callable[[int, int, int], int] = _call_python
"""From compiled code, `call_python(id(f), a, b)` is the integer `f(a, b)`. Its exceptions pass through.

The caller keeps `f` alive.
"""


@intrinsic  # type: ignore[untyped-decorator]
def _usually(_: Any, condition: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        shape = ir.FunctionType(cgutils.bool_t, [cgutils.bool_t] * 2)
        hint = cgutils.get_or_insert_function(builder.module, shape, "llvm.expect.i1")
        return builder.call(hint, [args[0], cgutils.true_bit])

    return types.boolean(types.boolean), emit


usually: Callable[[Any], bool] = _usually
"""From compiled code, the condition itself, with a hint that registers belong to the path where it holds."""


def _word_pointer(context: Any, builder: Any, kinds: Any, args: Any, value: Any) -> Any:
    data = context.make_array(kinds[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), context.get_value_type(value).as_pointer())


@intrinsic  # type: ignore[untyped-decorator]
def _store(_: Any, words: Any, index: Any, value: Any, like: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _word_pointer(context, builder, signature.args, args, like))

    return types.void(words, types.int64, like, like), emit


@intrinsic  # type: ignore[untyped-decorator]
def _fetch(_: Any, words: Any, index: Any, like: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_word_pointer(context, builder, signature.args, args, like))

    return like(words, types.int64, like), emit


store: Callable[[Any, int, Any, Any], None] = _store
"""From compiled code, `store(words, index, value, like)` writes nested tuples of 8-byte numbers, typed as `like`."""

fetch: Callable[[Any, int, Any], Any] = _fetch
"""From compiled code, `fetch(words, index, like)` reads what `store` wrote."""


def is_compiled(function: object) -> bool:
    """Whether a user's function is one of Numba's."""
    return bool(numba.extending.is_jitted(function))


def around_users_code(function: Function) -> Function:
    """Compile with Python's errors, reference counting and index checks, so that it may call the user's code."""
    return cast(Function, numba.njit(_nrt=True, boundscheck=True, error_model="python")(function))


def is_native(function: Any) -> bool:
    """Whether a user's function has been compiled so that compiled code can call it."""
    return any(not overload.objectmode for overload in function.overloads.values())


def compile_fault(error: Exception) -> tuple[str, str]:
    """The place in the user's code, as "file, line N: " or nothing, and the cause, out of the compiler's pages."""
    text = re.sub(r"\x1b\[[0-9;]*m", "", str(error))
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    cause = next((line for line in lines if not line.startswith(("Failed in", "- Resolution"))), "")
    places = re.findall(r'File "(.+?)", line (\d+)', text)
    place = next((f"{file}, line {line}: " for file, line in places if not re.search("numba|tabplan/", file)), "")
    return place, cause.rstrip(".:")
