"""Changes to a plain function as Numba reads it, so that it compiles, and means what it does in Python."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numba
from numba.core import cgutils, ir, types
from numba.core.analysis import compute_cfg_from_blocks, compute_use_defs
from numba.core.imputils import impl_ret_borrowed
from numba.core.ir_utils import get_definition, guard
from numba.extending import intrinsic, overload

from ..marks import is_compiled
from .passes import insert_before, new_call, new_variable, pipeline_with

CHECKED: dict[str, Any] = {"boundscheck": True, "error_model": "python", "no_cfunc_wrapper": True, "_nrt": True}
INNER: dict[str, Any] = CHECKED | {"no_cpython_wrapper": True, "forceinline": True}
RESULT = "_tabplan_result"


def inner(function: Callable[..., Any]) -> Any:
    return numba.njit(**INNER)(function)


def _power(base: Any, exponent: Any) -> Any:
    raise NotImplementedError


@overload(_power, jit_options=INNER)  # type: ignore[untyped-decorator]
def _checked_power(base: Any, exponent: Any) -> Any:
    """Numba makes 0 of 2 ** -1, and wraps a large power around. An error here has Python take over."""
    if not (isinstance(base, types.Integer) and isinstance(exponent, types.Integer)):
        return lambda base, exponent: base**exponent

    def whole(base: Any, exponent: Any) -> Any:
        if exponent < 0 or abs(float(base)) ** exponent > 9e18:
            raise OverflowError
        return base**exponent

    return whole


def _round(number: Any, digits: Any) -> Any:
    """Numba scales the number first, which can turn it into a tie. An error here has Python take over."""
    scaled = abs(number) * 10.0**digits
    if abs(scaled - math.floor(scaled) - 0.5) <= 1e-15 * scaled:
        raise ArithmeticError
    return round(number, digits)


def _require(is_set: bool) -> None:
    if not is_set:
        raise NameError


def _replacing(names: list[str]) -> Any:
    """`_replace` for these fields, as a function of the named tuple and a tuple of their new values."""

    def replace(_: Any, owner: Any, values: Any) -> Any:
        if not (isinstance(owner, types.BaseNamedTuple) and set(names) <= set(owner.fields)):
            return None
        kinds = dict(zip(owner.fields, owner)) | dict(zip(names, map(types.unliteral, values)))
        result = types.BaseTuple.from_types(list(kinds.values()), owner.instance_class)

        def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
            old, new = (cgutils.unpack_tuple(builder, each) for each in args)
            items = dict(zip(owner.fields, old)) | dict(zip(names, new))
            return impl_ret_borrowed(
                context, builder, result, context.make_tuple(builder, result, list(items.values()))
            )

        return result(owner, types.BaseTuple.from_types([kinds[name] for name in names])), emit

    return intrinsic(replace)


def _calls(state: Any, call: Any, function: Any) -> bool:
    callee = guard(get_definition, state.func_ir, call.func)
    return isinstance(callee, ir.Global) and callee.value is function


def _read_before_set(code: Any) -> set[str]:
    """On some path from the start of the function."""
    uses, graph = compute_use_defs(code.blocks), compute_cfg_from_blocks(code.blocks)
    live, before = {label: set(names) for label, names in uses.usemap.items()}, None
    while before != (before := sum(map(len, live.values()))):
        for label in live:
            for later, _ in graph.successors(label):
                live[label] |= live[later] - uses.defmap[label]
    return {name for name in live[min(live)] if name[0] != "$"}


def _check_unset_variables(code: Any) -> None:
    """Numba reads a variable that no branch has set as 0. Each that could be unset gets a flag, which is checked."""
    entry = code.blocks[min(code.blocks)]
    for name in sorted(_read_before_set(code)):
        flag = entry.scope.redefine(f"is_set_{name}", entry.loc)
        for block in code.blocks.values():
            for statement in list(block.body):
                is_assigned = isinstance(statement, ir.Assign) and statement.target.name == name
                if [each.name for each in statement.list_vars()].count(name) > is_assigned:
                    new_variable(block, statement, new_call(block, statement, inner(_require), [flag]))
                if is_assigned:
                    is_set = ir.Assign(ir.Const(True, statement.loc), flag, statement.loc)
                    insert_before(block, statement, is_set)
        entry.prepend(ir.Assign(ir.Const(False, entry.loc), flag, entry.loc))


def _rewrite(state: Any) -> None:
    result = state.func_id.func.__globals__.get(RESULT)
    for block in state.func_ir.blocks.values():
        for statement in list(block.find_insts(ir.Assign)):
            expression = statement.value
            kind = expression.op if isinstance(expression, ir.Expr) else None
            if kind in ("binop", "inplace_binop") and expression.fn in (operator.pow, operator.ipow):
                statement.value = new_call(block, statement, _power, [expression.lhs, expression.rhs])
            elif kind == "getitem":
                _look_up(state.func_ir, block, statement)
            elif (
                kind == "call" and len(expression.args) + len(expression.kws) == 2 and _calls(state, expression, round)
            ):
                statement.value = new_call(
                    block, statement, inner(_round), [*expression.args, *dict(expression.kws).values()]
                )
            elif kind == "call":
                _replace(state.func_ir, block, statement)
            elif kind == "cast" and result:  # only a return has one
                expression.value = new_variable(
                    block, statement, new_call(block, statement, result, [expression.value])
                )
    _check_unset_variables(state.func_ir)
    state.typingctx.refresh()  # it has not heard of the functions that were just made


def _replace(code: Any, block: Any, statement: Any) -> None:
    call, method = statement.value, guard(get_definition, code, statement.value.func)
    if isinstance(method, ir.Expr) and method.op == "getattr" and method.attr == "_replace" and call.kws:
        names, values = zip(*call.kws)
        packed = new_variable(block, statement, ir.Expr.build_tuple(list(values), statement.loc))
        statement.value = new_call(block, statement, _replacing(list(names)), [method.value, packed])
        for unused in (each for other in code.blocks.values() for each in other.find_insts(ir.Assign)):
            if unused.value is method:
                unused.value = ir.Const(None, unused.loc)


def _look_up(code: Any, block: Any, statement: Any) -> None:
    owner, key = (guard(get_definition, code, name) for name in (statement.value.value, statement.value.index))
    if isinstance(owner, ir.Global | ir.FreeVar) and is_compiled(owner.value) and "entries" in vars(owner.value):
        if isinstance(key, ir.Const) and key.value in owner.value.entries:
            statement.value = ir.Global("entry", owner.value.entries[key.value], statement.loc)
        else:
            statement.value = new_call(block, statement, owner.value, [statement.value.index])


Rewriting = pipeline_with(_rewrite)
