"""The machine code of `primitives`, and two operations that only compiled code has."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.imputils import lower_builtin
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic

from .. import primitives
from ..marks import is_ours

Emitter = Callable[[Any, Any, Any, Any], Any]


def _primitive(function: Callable[..., Any], result: Any, *parameters: Any) -> Callable[[Emitter], None]:
    """Arguments are cast to the types of the `parameters`, but for None, which takes any."""

    def generic(self: Any, given: tuple[Any, ...], _: Any) -> Any:
        return result(*(kind if wanted is None else wanted for kind, wanted in zip(given, parameters, strict=True)))

    def register(emit: Emitter) -> None:
        infer_global(function)(type(function.__name__, (AbstractTemplate,), {"generic": generic}))
        lower_builtin(function, types.VarArg(types.Any))(emit)

    return register


def _cast(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return context.cast(builder, args[0], signature.args[0], signature.return_type)


_primitive(primitives.signed, types.int64, None)(_cast)
_primitive(primitives.unsigned, types.uint32, None)(_cast)
_primitive(primitives.word, types.uint64, None)(_cast)


@_primitive(primitives.usually, types.boolean, types.boolean)
def _usually(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    shape = ir.FunctionType(cgutils.bool_t, [cgutils.bool_t] * 2)
    hint = cgutils.get_or_insert_function(builder.module, shape, "llvm.expect.i1")
    return builder.call(hint, [args[0], cgutils.true_bit])


@_primitive(primitives.if_so, types.uint64, types.boolean, types.uint64)
def _if_so(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    chosen = builder.select(args[0], args[1], args[1].type(0))
    chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
    return chosen


@_primitive(primitives.is_users, types.boolean, None)
def _is_users(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return cgutils.false_bit if is_ours(signature.args[0].instance_class) else cgutils.true_bit


@_primitive(primitives.prefetch, types.none, None, types.int64)
def _prefetch(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
    hint = builder.module.declare_intrinsic("llvm.prefetch", [cgutils.voidptr_t], shape)
    address = _element(context, builder, signature.args[0], args[0], args[1], cgutils.int8_t)
    builder.call(hint, [address, *map(cgutils.int32_t, (0, 3, 1))])  # for reading, into every level, as data
    return context.get_dummy_value()


@_primitive(primitives.call_python, types.int64, types.int64, types.int64, types.int64)
def _call_python(context: Any, builder: Any, signature: Any, args: Any) -> Any:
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


def _element(context: Any, builder: Any, kind: Any, array: Any, index: Any, pointee: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), pointee.as_pointer())


@intrinsic  # type: ignore[untyped-decorator]
def _store(_: Any, words: Any, index: Any, value: Any, like: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _element(context, builder, words, args[0], args[1], context.get_value_type(like)))

    return types.void(words, types.int64, like, like), emit


@intrinsic  # type: ignore[untyped-decorator]
def _fetch(_: Any, words: Any, index: Any, like: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_element(context, builder, words, args[0], args[1], context.get_value_type(like)))

    return like(words, types.int64, like), emit


store: Callable[[Any, int, Any, Any], None] = _store
"""From compiled code, `store(words, index, value, like)` writes nested tuples of 8-byte numbers, typed as `like`."""

fetch: Callable[[Any, int, Any], Any] = _fetch
"""From compiled code, `fetch(words, index, like)` reads what `store` wrote."""
