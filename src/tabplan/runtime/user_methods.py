"""Users' parts, made to compute in Python just as they do when compiled.

Python raises where compiled code gives an infinity, as for 1 / n and log(n) at n = 0. It also rounds whole powers
differently, and never overflows. So the interpreter runs a copy of each method with that arithmetic replaced. The
copy has the original's file and lines, so tracebacks and debuggers show the user's own code. Where no such copy can
be made, as for NumPy's sums, the part is compiled from the start, and a seed still has one result.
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

from .arrays import Array
from .marks import is_compiled, is_ours, is_part, methods_of, names_in, surroundings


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
        result, base = _multiply(result, base) if bit == "1" else result, _multiply(base, base)
    if exponent >= 0:
        return result
    return result * (abs(result) == 1) if isinstance(result, int) else _divide(1.0, result)


def _wrapping(operation: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def function(left: Any, right: Any) -> Any:
        result = operation(left, right)
        return (result + 2**63) % 2**64 - 2**63 if type(result) is int and result.bit_length() > 63 else result

    return function


def _in_place(operation: Callable[..., Any]) -> Callable[[Any, Any], Any]:
    def function(left: Any, right: Any) -> Any:
        if not isinstance(left, np.ndarray):
            return operation(left, right)
        left[...] = operation(left, right)
        return left

    return function


_multiply = _wrapping(operator.mul)
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Div: _divide,
    ast.FloorDiv: _never_raising(operator.floordiv, np.floor_divide),
    ast.Mod: _never_raising(operator.mod, np.mod),
    ast.Pow: _power,
    ast.Mult: _multiply,
    ast.Add: _wrapping(operator.add),
}
_HELPERS = {f"_tabplan_{kind.__name__}": function for kind, function in _OPERATORS.items()}
_HELPERS |= {f"{name}_in_place": _in_place(function) for name, function in _HELPERS.items()}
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
_ROUNDED_OTHERWISE = {"sum", "mean", "var", "std", "dot", "prod", "trace", "pow", "round", "hash", "divmod"}


class _Arithmetic(ast.NodeTransformer):
    def visit_BinOp(self, node: ast.BinOp) -> Any:
        self.generic_visit(node)
        return self._call(node, node.left, node.right) or node

    def visit_AugAssign(self, node: ast.AugAssign) -> Any:
        if any(isinstance(inner, ast.Call) for inner in ast.walk(node.target)):  # it must not be called twice
            return self.generic_visit(node)
        self.generic_visit(node)
        old = copy.deepcopy(node.target)
        old.ctx = ast.Load()
        new = self._call(node, old, node.value, "_in_place")
        return ast.copy_location(ast.Assign([node.target], new), node) if new else node

    def _call(self, node: ast.BinOp | ast.AugAssign, left: ast.expr, right: ast.expr, kind: str = "") -> Any:
        # Nobody means an infinity by a written 0, so that stays an error.
        if type(node.op) not in _OPERATORS or (isinstance(right, ast.Constant) and right.value == 0):
            return None
        function = ast.Name(f"_tabplan_{type(node.op).__name__}{kind}", ast.Load())
        return ast.copy_location(ast.Call(function, [left, right], []), node)


def _replaced(value: Any) -> Any:
    """What a method's copy finds in place of one of its globals."""
    if value is math or value is np:
        vars(module := ModuleType(value.__name__)).update(vars(value) | _FUNCTIONS)
        return module
    if isinstance(value, np.ndarray | np.generic):
        return value.view(Array) if isinstance(value, np.ndarray) else value.item()
    if is_compiled(value):
        return value.py_func
    ours = (function for name, function in _FUNCTIONS.items() if value is vars(math)[name] or value is vars(np)[name])
    return next(ours, value)


def _copy(method: FunctionType, source: str | None) -> FunctionType:
    # Numba freezes the globals that a function reads when it compiles it, and the copy does the same.
    names = method.__globals__ | {name: _replaced(value) for name, value in surroundings(method).items()} | _HELPERS
    code = _rewritten(method, source) if source else method.__code__
    cells = tuple(CellType(names[name]) for name in code.co_freevars)
    return FunctionType(code, names, method.__name__, method.__defaults__, cells)


def _rewritten(method: FunctionType, source: str) -> CodeType:
    """In a class of the same name, the text keeps its columns and its private names. Nothing is run."""
    code, owner = method.__code__, method.__qualname__.rpartition(".")[0].rpartition(".")[2]
    heading = f"class {owner if owner.isidentifier() else '_'}:" if source[0].isspace() else ""
    tree = ast.increment_lineno(ast.parse(f"{heading}\n{source}"), code.co_firstlineno - 2)
    made = compile(ast.fix_missing_locations(_Arithmetic().visit(tree)), code.co_filename, "exec")
    for name in [heading[6:-1]] * bool(heading) + [code.co_name]:
        made = next(inner for inner in made.co_consts if isinstance(inner, CodeType) and inner.co_name == name)
    return made


def _users_methods(cls: Any) -> Iterator[tuple[str, FunctionType, str | None]]:
    for name, method in methods_of(cls).items():
        if not is_ours(method):
            yield name, method, cls._sources.get(name)


@functools.lru_cache(maxsize=256)
def interpreted_class(cls: type) -> Any:
    copies = {name: _copy(method, source) for name, method, source in _users_methods(cls)}
    return type(cls.__name__, (cls,), copies | {"__slots__": (), "__module__": cls.__module__})


def has_breakpoint(part: Any) -> bool:
    return any("breakpoint" in names_in(method.__code__) for _, method, _ in _users_methods(type(part)))


def is_same_either_way(part: Any) -> bool:
    """Whether a user's part is sure to give the same numbers in Python as when it is compiled."""
    methods = _users_methods(type(part))
    return all(map(_is_plain, part)) and all(_is_exact(method, bool(source)) for _, method, source in methods)


def _is_plain(value: Any) -> bool:
    """Compiled code works in 32 bits with narrower numbers than these. Parts within a part are looked at apart."""
    if isinstance(value, tuple):
        return is_part(type(value)) or all(map(_is_plain, value))
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype in (np.float64, np.int64, np.int32, np.uint32, np.bool_)
    if isinstance(value, ModuleType):
        return not value.__name__.endswith("random")
    if isinstance(value, int):
        return abs(value) < 2**63
    return not callable(value) or any(value is known for known in _SAME_EITHER_WAY)


def _is_exact(method: FunctionType, has_source: bool) -> bool:
    names, read = names_in(method.__code__), list(surroundings(method).values())
    read += [vars(module)[name] for module in read if inspect.ismodule(module) for name in names & vars(module).keys()]
    if names & _ROUNDED_OTHERWISE or not all(map(_is_plain, [*read, *method.__code__.co_consts])):
        return False
    operators = {step.argrepr.rstrip("=") or step.opname for step in dis.get_instructions(method)}
    if not has_source:  # nothing has been replaced, and a large factor may overflow
        is_large = any(type(number) is int and abs(number) > 2**16 for number in [*read, *method.__code__.co_consts])
        if is_large or operators & {"/", "//", "%", "**"}:
            return False
    return operators.isdisjoint({"<<", "@", "UNARY_INVERT"})
