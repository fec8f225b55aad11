"""What each role asks of a part, and the plain words for a part that falls short."""

import copy
import difflib
import inspect
import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..mdp.space import Space
from ..runtime.errors import InputError
from ..runtime.jit import compile_fault, is_part
from .agent import Agent

ROLES: dict[str, dict[str, str]] = {
    "search": {"choose": "agent, rng", "observed": "agent, pair", "updated": "agent, pair"},
    "update": {
        "backup": "agent, pair, rng",
        "direct": "agent, pair, successor, reward",
        "target": "agent, pair",
        "remember": "agent, pair, state",
    },
    "acting": {"act": "agent, state, rng", "observed": "agent, pair", "planner": "agent"},
    "model": {
        "record": "pair, successor, reward",
        "sample": "pair, rng",
        "expected": "pair, gamma, values",
        "step_size": "pair",
        "first_predecessor": "state",
        "predecessor": "link",
        "is_certain": "pair",
        "is_full": "",
    },
}
REQUIRED = {"search": ["choose"], "update": ["backup"], "acting": ["act"], "model": ["record", "sample"]}


class _Defaults:
    """What a part does where it has no method of that name."""

    def observed(self, agent: Agent, pair: int) -> None:
        pass

    def updated(self, agent: Agent, pair: int) -> None:
        pass

    def planner(self, agent: Agent) -> Agent:
        return agent

    def direct(self, agent: Agent, pair: int, successor: int, reward: float) -> float:
        return float(agent.values.q[pair])

    def target(self, agent: Agent, pair: int) -> float:
        return float(agent.model.expected(pair, agent.gamma, agent.values.best))

    def remember(self, agent: Agent, pair: int, state: int) -> None:
        if agent.seen.replayable[state] < agent.values.first_pair[state + 1] - agent.values.first_pair[state]:
            agent.seen.add(pair, state, agent.values.first_pair[state])

    def step_size(self, pair: int) -> float:
        return 0.1

    def is_certain(self, pair: int) -> bool:
        return False

    def is_full(self) -> bool:
        return False


_completed: set[tuple[type, str]] = set()


def complete(part: Any, role: str) -> Any:
    """Check the methods of `part` for its role, and supply those that it may leave out."""
    cls = type(part)
    if (cls, role) in _completed:
        return part
    if not is_part(part):
        raise InputError(f"{cls.__name__} is not a part. Make it a typing.NamedTuple, with @tabplan.part above.")
    for method, arguments in ROLES[role].items():
        wanted = f"{method}({', '.join(filter(None, ['self', arguments]))})"
        if hasattr(cls, method):
            if method in cls._fields:
                raise InputError(f"{cls.__name__} has a field {method!r}, but that name is kept for {wanted}.")
            given = inspect.signature(getattr(cls, method))
            if len(given.parameters) != wanted.count(",") + 1:
                raise InputError(f"{cls.__name__}.{method} takes ({', '.join(given.parameters)}), not {wanted}.")
        elif method in REQUIRED[role]:
            own = [name for name, member in vars(cls).items() if inspect.isfunction(member) and name[0] != "_"]
            raise InputError(f"as {role}, {cls.__name__} needs a method {wanted}. It has {own or 'none'}.")
        elif hasattr(_Defaults, method):
            setattr(cls, method, getattr(_Defaults, method))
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


def role_of(part: Any) -> str:
    for role, methods in REQUIRED.items():
        if any(hasattr(part, method) for method in methods):
            return role
    wanted = "; ".join(f"{' and '.join(methods)} (as {role})" for role, methods in REQUIRED.items())
    raise InputError(f"{type(part).__name__} has none of the methods that give a part its role: {wanted}.")


def near_misses(part: Any, role: str) -> dict[str, str]:
    """For each method of its role that a part leaves out, one of its own that is spelt nearly so."""
    members = {name: member for name, member in vars(type(part)).items() if inspect.isfunction(member)}
    others = [name for name in members if name not in ROLES[role] and not name.startswith("_")]
    left_out = [name for name in ROLES[role] if members.get(name) in (None, getattr(_Defaults, name, None))]
    return {name: typed for name in left_out for typed in difflib.get_close_matches(name, others, 1, 0.85)}


def leaves(part: Any, path: str) -> Iterator[tuple[str, Any]]:
    """Every array and number in a part, with its dotted path."""
    if isinstance(part, tuple):
        for name, field in zip(getattr(part, "_fields", range(len(part))), part):
            yield from leaves(field, f"{path}.{name}")
    else:
        yield path, part


def replace_leaves(part: Any, path: str, replace: Callable[[str, Any], Any]) -> Any:
    if not isinstance(part, tuple):
        return replace(path, part)
    names = getattr(part, "_fields", range(len(part)))
    fields = [replace_leaves(field, f"{path}.{name}", replace) for name, field in zip(names, part)]
    return getattr(type(part), "_make", tuple)(fields)


def explain(error: Exception) -> InputError:
    """The compiler's complaint, in the words of parts."""
    place, cause = compile_fault(error)
    cause = re.sub(r"\b(\w+)\((?:array|int|float|bool|unaligned|[A-Z]).*\)", r"\1", cause)
    if missing := re.match(r"Unknown attribute '(\w+)' of type (\w+)", cause):
        cause = f"{missing[2]} has no field or method {missing[1]!r}"
    elif untyped := re.match(r"(?:Untyped global name|NameError: name) '(\w+)'", cause):
        cause = f"compiled code cannot use {untyped[1]!r}. Make it a method of the part, or a number"
    elif re.search("(?i)setitem.*(readonly|owned) array|modify readonly|immutable", str(error)):
        cause = "action values are written one at a time, as in agent.values.q[pair] = value, so that best keeps up"
    elif re.search("NRT|function (zeros|ones|empty|full|array|arange)", str(error)):
        cause = "compiled code cannot make arrays or lists. Keep them as fields of the part"
    if not place and not missing:
        cause += ". Check that each method returns what its role asks for, on every path"
    return InputError(f"{place}a part does not compile: {cause}.")
