"""How compiled code calls `inlined` functions and the methods of parts."""

import functools
from collections.abc import Callable
from types import FunctionType
from typing import Any

import numba
from numba.core import types
from numba.core.imputils import lower_builtin
from numba.core.targetconfig import ConfigStack
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer_getattr, infer_global

from ..marks import INLINED, SET_FIELDS, is_ours, is_part, methods_of
from .setters import route_writes
from .subtraction import SignedSubtraction

OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_INTERNAL: dict[str, Any] = OPTIONS | {"no_cpython_wrapper": True}


@functools.cache  # also keeps it alive: Numba's types hold a dispatcher only weakly
def _dispatcher(function: Callable[..., Any], checked: bool) -> Any:
    options = _INTERNAL if is_ours(function) else _INTERNAL | {"pipeline_class": SignedSubtraction}
    dispatcher = numba.njit(forceinline=True, boundscheck=checked or None, **options)(function)
    template_for = dispatcher.get_call_template
    # One integer type for arguments: a function compiles once, and signed never meets unsigned to make a float.
    dispatcher.get_call_template = lambda args, keywords: template_for(
        tuple(types.int64 if isinstance(arg, types.Integer) else arg for arg in args), keywords
    )
    return dispatcher


def register_marks() -> None:
    """Tell Numba of all that has been marked since the last time."""
    for function in list(INLINED):
        _register(function)
    for cls, field in list(SET_FIELDS.items()):
        route_writes(cls, field)


@functools.cache
def _register(function: Callable[..., Any]) -> None:
    infer_global(function, types.Dispatcher(_dispatcher(function, False)))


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
        if is_part(owner.instance_class) and (method := methods_of(owner.instance_class).get(name)):
            # A user's method checks its indices, and so does all that it calls:
            # a slip there must be an error, never damaged memory.
            checked = not is_ours(method) or bool(ConfigStack().top().boundscheck)
            return types.BoundFunction(_method_template(method, checked), owner)
        return None
