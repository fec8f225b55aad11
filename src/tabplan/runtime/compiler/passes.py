"""Changing a function's statements as Numba reads them, before it works out their types."""

from collections.abc import Callable
from typing import Any

from numba.core import ir
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.ir_utils import build_definitions
from numba.core.untyped_passes import IRProcessing


def pipeline_with(rewrite: Callable[[Any], None]) -> type:
    """Numba's own pipeline, which first hands its state to `rewrite`."""

    @register_pass(mutates_CFG=False, analysis_only=False)
    class Pass(FunctionPass):  # type: ignore[misc]
        _name = f"tabplan{rewrite.__name__}"

        def __init__(self) -> None:
            super().__init__()

        def run_pass(self, state: Any) -> bool:
            rewrite(state)
            state.func_ir._definitions = build_definitions(state.func_ir.blocks)
            return True

    class Pipeline(CompilerBase):  # type: ignore[misc]
        def define_pipelines(self) -> list[Any]:
            passes = DefaultPassBuilder.define_nopython_pipeline(self.state)
            passes.add_pass_after(Pass, IRProcessing)
            passes.finalize()
            return [passes]

    return Pipeline


def insert_before(block: Any, statement: Any, new: Any) -> None:
    block.body.insert(list(map(id, block.body)).index(id(statement)), new)


def new_variable(block: Any, before: Any, expression: Any) -> Any:
    """It is set just before that statement."""
    name = block.scope.redefine("$added", before.loc)
    insert_before(block, before, ir.Assign(expression, name, before.loc))
    return name


def new_call(block: Any, before: Any, function: Any, arguments: list[Any]) -> Any:
    callee = new_variable(block, before, ir.Global("function", function, before.loc))
    return ir.Expr.call(callee, arguments, (), before.loc)
