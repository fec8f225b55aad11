"""In a user's part, the difference of two indices can be negative, as it can in Python.

We store indices unsigned, and left to itself Numba would make 2 - 3 of two such numbers an enormous one.
"""

import operator
from typing import Any

from numba.core import ir, types
from numba.core.imputils import impl_ret_borrowed
from numba.extending import intrinsic

from .passes import new_call, new_variable, pipeline_with


@intrinsic  # type: ignore[untyped-decorator]
def _signed_minuend(_: Any, minuend: Any, other: Any) -> Any:
    """The first argument, as a signed number if it is unsigned, and the other is that or a truth value."""
    kinds = [kind for kind in (minuend, other) if not isinstance(kind, types.Boolean)]
    is_unsigned = kinds and all(isinstance(kind, types.Integer) and not kind.signed for kind in kinds)
    result = types.int64 if is_unsigned else minuend
    return result(result, other), lambda context, builder, _, args: impl_ret_borrowed(context, builder, result, args[0])


def _sign_subtractions(state: Any) -> None:
    for block in state.func_ir.blocks.values():
        for statement in list(block.find_insts(ir.Assign)):
            expression = statement.value
            is_operation = isinstance(expression, ir.Expr) and expression.op in ("binop", "inplace_binop", "unary")
            if is_operation and expression.fn in (operator.sub, operator.isub, operator.neg):
                side, operands = (
                    ("value", [expression.value] * 2)
                    if expression.op == "unary"
                    else ("lhs", [expression.lhs, expression.rhs])
                )
                signed = new_call(block, statement, _signed_minuend, operands)
                setattr(expression, side, new_variable(block, statement, signed))


SignedSubtraction = pipeline_with(_sign_subtractions)
