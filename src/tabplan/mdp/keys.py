"""What makes two states the same to a search: their contents, whatever holds them."""

import contextlib
import enum
import functools
import pickle
import types
from collections import OrderedDict, deque
from collections.abc import Mapping
from typing import Any

import numpy as np

from .hashing import is_hashable

_ATOMS = frozenset({int, float, str, bool, bytes, type(None)})
_ONE_OF_A_KIND = (type, enum.Enum, types.FunctionType, types.ModuleType, np.random.Generator)
_DEEPEST = 4  # objects within objects. Deeper ones, and those that point back, are told apart by their addresses


def as_key(state: Any, outer: tuple[int, ...] = ()) -> Any:
    """A value that can be hashed, and that is equal for states of equal contents. `outer` are the objects around it.

    An object that defines its own hash keeps it. A `TypeError` says that there is no telling its contents.
    """
    kind: Any = type(state)
    if kind in _ATOMS:
        return state
    if isinstance(state, tuple | list | deque):
        items = tuple(state if _ATOMS.issuperset(map(type, state)) else (as_key(item, outer) for item in state))
        return items if kind is tuple or kind is list else (kind, items)  # two named tuples may differ by class alone
    if isinstance(state, OrderedDict):
        return as_key(list(state.items()), outer)
    if isinstance(state, np.ndarray):
        return state.shape, as_key(state.tolist(), outer) if state.dtype.hasobject else state.tobytes()
    if isinstance(state, Mapping):
        return frozenset((name, as_key(item, outer)) for name, item in state.items())
    if isinstance(state, set | frozenset):
        return frozenset(as_key(item, outer) for item in state)
    if (kind.__hash__ not in (None, object.__hash__) and is_hashable(state)) or isinstance(state, _ONE_OF_A_KIND):
        return state
    if "__array__" in vars(kind) or kind.__module__.startswith("pandas"):  # its attributes are caches and settings
        return as_key(np.asarray(state), outer)
    if id(state) in outer:
        return outer.index(id(state))
    if fields := _fields(state):
        return _Address(state) if len(outer) == _DEEPEST else (kind, as_key(fields, (*outer, id(state))))
    if kind is object or "__dict__" in dir(state):  # a marker, which has no contents
        return _Address(state)
    try:
        return pickle.dumps(state)
    except Exception:
        if outer:
            return _Address(state)
        raise TypeError(f"a {kind.__name__} does not show its contents") from None


def is_same_state(state: Any, other: Any) -> bool:
    with contextlib.suppress(TypeError):
        return state is other or bool(as_key(state) == as_key(other))
    return False


def _fields(state: Any) -> dict[str, Any]:
    slots = {name: getattr(state, name, None) for name in _slot_names(state.__class__)}
    return {**getattr(state, "__dict__", {}), **slots}


@functools.lru_cache(maxsize=256)
def _slot_names(kind: type) -> list[str]:
    members = ((name, member) for base in kind.__mro__ for name, member in vars(base).items())
    return [name for name, member in members if isinstance(member, types.MemberDescriptorType)]


class _Address:
    """It holds on to the object, so that no other can come to have its address."""

    def __init__(self, thing: Any) -> None:
        self.thing = thing

    def __hash__(self) -> int:
        return id(self.thing)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Address) and other.thing is self.thing
