"""Users' parts, made to compute in Python just as they do when compiled.

Python raises where compiled code gives an infinity, as for 1 / n and log(n) at n = 0, and it rounds whole powers
differently. So the interpreter runs a copy of each method with that arithmetic replaced. The copy has the
original's file and lines, so tracebacks and debuggers show the user's own code. Where no such copy can be made, as
for NumPy's sums, the part is compiled from the start, and a seed still has one result.
"""

import ast
import copy
import dis
import functools
import inspect
import math
import operator
from collections.abc import Callable, Iterator
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from .marks import is_ours, methods_of, names_in, surroundings


def _never_raising(in_python: Callable[..., Any], in_numpy: Any) -> Callable[..., Any]:
    def function(*numbers: Any) -> Any:
        try:
            return in_python(*numbers)
        except (ArithmeticError, ValueError, TypeError):
            with np.errstate(all="ignore"):
                return result.item() if (result := in_numpy(*numbers)).ndim == 0 else result

    return function


_divide = _never_raising(operator.truediv, np.divide)
_real_power = _never_raising(math.pow, np.float_power)


def _power(base: Any, exponent: Any) -> Any:
    """Compiled code takes a whole power by repeated squaring."""
    if not isinstance(exponent, int) or abs(exponent) > 2**16:
        return _real_power(base, exponent)
    result = base**0
    for bit in reversed(f"{abs(exponent):b}"):
        result, base = result * base if bit == "1" else result, base * base
    return result if exponent >= 0 else _divide(1.0, result)


_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Div: _divide,
    ast.FloorDiv: _never_raising(operator.floordiv, np.floor_divide),
    ast.Mod: _never_raising(operator.mod, np.mod),
    ast.Pow: _power,
}
# Compiled code takes these from the C library, as `math` does. NumPy has its own, which round differently.
_FUNCTIONS = {
    name: _never_raising(vars(math)[name], vars(np)[name])
    for name in ("exp", "expm1", "log", "log10", "log1p", "sqrt", "sin", "cos", "tanh")
}
_EXACT = ["abs", "argmax", "argmin", "ceil", "fabs", "floor", "isfinite", "isinf", "isnan", "max", "min"]
_SAME_EITHER_WAY = [
    *(vars(module)[name] for module in (math, np) for name in [*_FUNCTIONS, *_EXACT] if name in vars(module)),
    np.maximum,
    np.minimum,
]
_ROUNDED_OTHERWISE = {"sum", "mean", "var", "std", "dot", "prod", "pow"}


class _Arithmetic(ast.NodeTransformer):
    def visit_BinOp(self, node: ast.BinOp) -> Any:
        self.generic_visit(node)
        # Nobody means an infinity by a written 0, so that stays an error.
        if type(node.op) not in _OPERATORS or (isinstance(node.right, ast.Constant) and node.right.value == 0):
            return node
        function = ast.Name(f"_tabplan_{type(node.op).__name__}", ast.Load())
        return ast.copy_location(ast.Call(function, [node.left, node.right], []), node)

    def visit_AugAssign(self, node: ast.AugAssign) -> Any:
        if type(node.op) not in _OPERATORS or any(isinstance(inner, ast.Call) for inner in ast.walk(node.target)):
            return self.generic_visit(node)
        old = copy.deepcopy(node.target)
        old.ctx = ast.Load()
        new = self.visit(ast.copy_location(ast.BinOp(old, node.op, node.value), node))
        return ast.copy_location(ast.Assign([node.target], new), node)


def _replaced(value: Any) -> Any:
    """One of `_FUNCTIONS`, or a module that has them, with ours in their place."""
    if value is math or value is np:
        vars(module := ModuleType(value.__name__)).update(vars(value) | _FUNCTIONS)
        return module
    return next(
        (ours for name, ours in _FUNCTIONS.items() if value is vars(math)[name] or value is vars(np)[name]), value
    )


def _copy(method: FunctionType, source: str | None) -> FunctionType:
    code, read = method.__code__, surroundings(method)
    # Numba freezes the globals that a function reads when it compiles it, and the copy does the same.
    names = method.__globals__ | {name: _replaced(value) for name, value in read.items()}
    names |= {f"_tabplan_{kind.__name__}": function for kind, function in _OPERATORS.items()}
    if source:
        # Under an `if`, the text keeps its columns. The function's code is taken out without running anything.
        tree = ast.increment_lineno(
            ast.parse(f"if 1:\n{source}" if source[0].isspace() else f"\n{source}"), code.co_firstlineno - 2
        )
        module = compile(ast.fix_missing_locations(_Arithmetic().visit(tree)), code.co_filename, "exec")
        code = next(
            inner for inner in module.co_consts if isinstance(inner, CodeType) and inner.co_name == code.co_name
        )
    cells = tuple(CellType(names[name]) for name in code.co_freevars)
    return FunctionType(code, names, method.__name__, method.__defaults__, cells)


def _users_methods(cls: Any) -> Iterator[tuple[str, FunctionType, str | None]]:
    for name, method in methods_of(cls).items():
        if not is_ours(method):
            yield name, method, cls._sources.get(name)


@functools.lru_cache(maxsize=256)
def interpreted_class(cls: type) -> Any:
    copies = {name: _copy(method, source) for name, method, source in _users_methods(cls)}
    return type(cls.__name__, (cls,), copies | {"__slots__": (), "__module__": cls.__module__})


def is_same_either_way(part: Any) -> bool:
    """Whether a user's part is sure to give the same numbers in Python as when it is compiled."""
    kinds = [np.asarray(field).dtype for field in part if not isinstance(field, tuple)]
    are_plain = all(
        kind.kind in "bi" or kind == np.float64 or (kind.kind == "u" and kind.itemsize < 8) for kind in kinds
    )
    return are_plain and all(_is_exact(method, bool(source)) for _, method, source in _users_methods(type(part)))


def _is_exact(method: FunctionType, has_source: bool) -> bool:
    names, read = names_in(method.__code__), list(surroundings(method).values())
    read += [vars(module)[name] for module in read if inspect.ismodule(module) for name in names & vars(module).keys()]
    if names & _ROUNDED_OTHERWISE or any(
        inspect.ismodule(value) and value.__name__.endswith("random") for value in read
    ):
        return False
    if not all(any(value is known for known in _SAME_EITHER_WAY) for value in read if callable(value)):
        return False
    # These can overflow 64 bits, or treat a truth value as a number.
    risky = {"<<", "<<=", "@", "UNARY_INVERT"} | (set() if has_source else {"**", "**="})
    steps = list(dis.get_instructions(method))
    is_large = any(type(step.argval) is int and abs(step.argval) >= 2**31 for step in steps)
    return not is_large and risky.isdisjoint(step.argrepr or step.opname for step in steps)
