"""In a user's part, the difference of two indices can be negative, as it can in Python.

We store indices unsigned, and left to itself Numba would make 2 - 3 of two such numbers an enormous one.
"""

import operator
from typing import Any

from numba.core import ir, types
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.imputils import impl_ret_borrowed
from numba.core.ir_utils import build_definitions
from numba.core.untyped_passes import IRProcessing
from numba.extending import intrinsic


@intrinsic  # type: ignore[untyped-decorator]
def _signed_minuend(_: Any, minuend: Any, other: Any) -> Any:
    """The first argument, as a signed number if it is unsigned, and the other is that or a truth value."""
    kinds = [kind for kind in (minuend, other) if not isinstance(kind, types.Boolean)]
    is_unsigned = kinds and all(isinstance(kind, types.Integer) and not kind.signed for kind in kinds)
    result = types.int64 if is_unsigned else minuend
    return result(result, other), lambda context, builder, _, args: impl_ret_borrowed(context, builder, result, args[0])


@register_pass(mutates_CFG=False, analysis_only=False)
class _SignSubtractions(FunctionPass):  # type: ignore[misc]
    _name = "tabplan_sign_subtractions"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        for block in state.func_ir.blocks.values():
            for statement in list(block.find_insts(ir.Assign)):
                expression, place = statement.value, statement.loc
                is_operation = isinstance(expression, ir.Expr) and expression.op in ("binop", "inplace_binop", "unary")
                if is_operation and expression.fn in (operator.sub, operator.isub, operator.neg):
                    side, operands = (
                        ("value", [expression.value] * 2)
                        if expression.op == "unary"
                        else ("lhs", [expression.lhs, expression.rhs])
                    )
                    function, signed = (block.scope.redefine(name, place) for name in ("$sign", "$signed"))
                    at = list(map(id, block.body)).index(id(statement))
                    block.body[at:at] = [
                        ir.Assign(ir.Global("signed_minuend", _signed_minuend, place), function, place),
                        ir.Assign(ir.Expr.call(function, operands, (), place), signed, place),
                    ]
                    setattr(expression, side, signed)
        state.func_ir._definitions = build_definitions(state.func_ir.blocks)
        return True


class SignedSubtraction(CompilerBase):  # type: ignore[misc]
    def define_pipelines(self) -> list[Any]:
        passes = DefaultPassBuilder.define_nopython_pipeline(self.state)
        passes.add_pass_after(_SignSubtractions, IRProcessing)
        passes.finalize()
        return [passes]
