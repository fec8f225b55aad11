"""An array in a part that users' compiled code can write to only through a method of that part."""

import functools
import operator
from typing import Any

from numba.core import types
from numba.core.imputils import impl_ret_borrowed, lower_cast, lower_getattr
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import intrinsic, models, overload, register_model

from ..marks import PACKAGE

_ARRAY_FIELDS = "meminfo", "parent", "nitems", "itemsize", "data", "shape", "strides"


class _Owned(types.Array):  # type: ignore[misc]
    """A read-only array that carries its owner along. Its slices are plain read-only arrays."""

    def __init__(self, array: Any, owner: Any) -> None:
        self.owner = owner
        super().__init__(array.dtype, array.ndim, array.layout, readonly=True, name=f"owned {array}")

    @property
    def key(self) -> Any:
        return super().key, self.owner


@register_model(_Owned)
class _OwnedModel(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, owned: Any) -> None:
        array = manager.lookup(owned.copy())
        super().__init__(manager, owned, [*((f, array.get_type(f)) for f in _ARRAY_FIELDS), ("owner", owned.owner)])


def _retyped(context: Any, builder: Any, source: Any, value: Any, target: Any) -> Any:
    given, made = context.make_helper(builder, source, value), context.make_helper(builder, target)
    for field in _ARRAY_FIELDS:
        setattr(made, field, getattr(given, field))
    return made


@lower_cast(_Owned, types.Array)  # type: ignore[untyped-decorator]
def _as_array(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    # Numba asks for the field's type again when it lowers one of our methods, and by then sees only the user's caller.
    is_plain = value.type == context.get_value_type(target)
    return value if is_plain else _retyped(context, builder, source, value, target)._getvalue()


@intrinsic  # type: ignore[untyped-decorator]
def _owner(_: Any, owned: Any) -> Any:
    return owned.owner(owned), lambda context, builder, _, args: context.make_helper(builder, owned, args[0]).owner


@overload(operator.setitem, jit_options={"boundscheck": True})
def _write(array, index, value):  # type: ignore[no-untyped-def]  # Numba wants the two signatures alike
    def through_owner(array, index, value):  # type: ignore[no-untyped-def]
        _owner(array).set(index + len(array) if index < 0 else index, float(value))

    return through_owner if isinstance(array, _Owned) and isinstance(index, types.Integer) else None


@functools.cache
def route_writes(cls: type, field: str) -> None:
    """As `written_by_set` asks."""

    def type_of(owner: Any, module: str) -> Any:
        plain = owner[owner.fields.index(field)]
        is_users = owner.instance_class is cls and module.partition(".")[0] != PACKAGE
        return _Owned(plain, owner) if is_users else plain

    @infer_getattr
    class Field(AttributeTemplate):  # type: ignore[misc]
        key = types.NamedTuple

        def generic_resolve(self, owner: Any, name: str) -> Any:
            if name == field and owner.instance_class is cls and self.context.callstack:
                return type_of(owner, self.context.callstack[0].func_id.modname)
            return None

    @lower_getattr(types.NamedTuple, field)  # type: ignore[untyped-decorator]
    def read(context: Any, builder: Any, owner: Any, value: Any) -> Any:
        place, kind = owner.fields.index(field), type_of(owner, context.fndesc.modname)
        array = builder.extract_value(value, place)
        if owner[place] != kind:
            made = _retyped(context, builder, owner[place], array, kind)
            made.owner = value
            array = made._getvalue()
        return impl_ret_borrowed(context, builder, kind, array)
