"""Fitting a part to its role, and the plain words for one that falls short."""

import copy
import difflib
import inspect
import re
from types import FunctionType
from typing import Any

import numpy as np

from ..mdp.space import Space
from ..runtime.errors import InputError, cause
from ..runtime.faults import CompileError, place_of
from ..runtime.marks import is_ours, is_part, methods_of
from ..runtime.trees import fields, leaves
from .agent import Agent
from .roles import ROLES, DistributionModel


def _asked_for(role: str) -> dict[str, FunctionType]:
    """Every method that the loop may call on a part in this role."""
    return methods_of(DistributionModel if role == "model" else ROLES[role])


def required(role: str) -> list[str]:
    return sorted(ROLES[role].__abstractmethods__)  # type: ignore[attr-defined]


_completed: set[tuple[type, str]] = set()


def complete(part: Any, role: str) -> Any:
    """Check the methods of `part` for its role, and supply those that it may leave out."""
    cls = type(part)
    if (cls, role) in _completed:
        return part
    if not is_part(cls):
        raise InputError(f"{cls.__name__} is not a part. Make it a typing.NamedTuple, with @tabplan.part above.")
    own, defaults = methods_of(cls), methods_of(ROLES[role])
    for name, method in _asked_for(role).items():
        parameters = list(inspect.signature(method).parameters)
        wanted = f"{name}({', '.join(parameters)})"
        if name in cls._fields:
            raise InputError(f"{cls.__name__} has a field {name!r}, but that name is kept for {wanted}.")
        if name in own:
            if len(given := inspect.signature(own[name]).parameters) != len(parameters):
                raise InputError(f"{cls.__name__}.{name} takes ({', '.join(given)}), not {wanted}.")
        elif name in required(role):
            written = [name for name, member in own.items() if name[0] != "_" and not is_ours(member)]
            raise InputError(f"as {role}, {cls.__name__} needs a method {wanted}. It has {written or 'none'}.")
        elif name in defaults:
            setattr(cls, name, method)
    _completed.add((cls, role))
    return part


def own_part(given: Any, role: str, space: Space) -> Any:
    """A fresh copy of a user's part, from the part itself or from a function of the problem's `Space`."""
    if isinstance(given, type):
        raise InputError(f"{role} is the class {given.__name__}. Pass an instance: {given.__name__}(...).")
    part = complete(given(space) if callable(given) else copy.deepcopy(given), role)
    for path, value in leaves(part, type(part).__name__):
        is_array = isinstance(value, np.ndarray) and value.dtype.kind in "biufV"
        if not (is_array or isinstance(value, int | float | np.number | np.bool_)):
            raise InputError(
                f"{path} is a {type(value).__name__}, which compiled code cannot hold. "
                "A part's fields are numbers, NumPy arrays of numbers, and other parts."
            )
    return part


def users_parts(agent: Agent) -> dict[str, Any]:
    """By role."""
    return {role: part for role in ROLES if not is_ours(type(part := fields(agent)[role]))}


def role_of(part: Any) -> str:
    for role in ROLES:
        if methods_of(part if isinstance(part, type) else type(part)).keys() & required(role):
            return role
    wanted = "; ".join(f"{' and '.join(required(role))} (as {role})" for role in ROLES)
    raise InputError(f"{type(part).__name__} has none of the methods that give a part its role: {wanted}.")


def near_misses(part: Any, role: str) -> dict[str, str]:
    """For each method of its role that a part leaves out, one of its own that is spelt nearly so."""
    written = [name for name, method in methods_of(type(part)).items() if not is_ours(method)]
    others = [name for name in written if name not in _asked_for(role) and not name.startswith("_")]
    left_out = [name for name in _asked_for(role) if name not in written]
    return {name: typed for name in left_out for typed in difflib.get_close_matches(name, others, 1, 0.85)}


_ONE_AT_A_TIME = "action values are written one at a time, as in agent.values.q[pair] = value, so that best keeps up"


def explain_refusal(error: CompileError) -> InputError:
    """The compiler's complaint, in the words of parts."""
    fault = re.sub(r"\b(\w+)\((?:array|int|float|bool|unaligned|[A-Z]).*\)", r"\1", error.cause)
    if missing := re.match(r"Unknown attribute '(\w+)' of type (\w+)", fault):
        fault = f"{missing[2]} has no field or method {missing[1]!r}"
    elif untyped := re.match(r"(?:Untyped global name|NameError: name) '(\w+)'", fault):
        fault = f"compiled code cannot use {untyped[1]!r}. Make it a method of the part, or a number"
    elif re.search("(?i)setitem.*(readonly|owned) array|modify readonly|immutable", error.report):
        fault = _ONE_AT_A_TIME
    elif re.search("NRT|function (zeros|ones|empty|full|array|arange)", error.report):
        fault = "compiled code cannot make arrays or lists. Keep them as fields of the part"
    if not error.place and not missing:
        fault += ". Check that each method returns what its role asks for, on every path"
    return InputError(f"{error.place}a part does not compile: {fault}. To run it as Python, set TABPLAN_JIT=never.")


def explain_slip(error: AttributeError | NameError | TypeError) -> InputError:
    """A mistake that the compiler would have refused, which the interpreter has run into."""
    if isinstance(error, AttributeError) and isinstance(error.obj, tuple):
        fault = f"{type(error.obj).__name__} has no field or method {error.name!r}"
    else:
        fault = _ONE_AT_A_TIME if "readonly" in str(error) else cause(error)
    if not (place := place_of(error)):
        fault += ". Check that each method returns what its role asks for, on every path"
    return InputError(f"{place}a part failed: {fault}.")
