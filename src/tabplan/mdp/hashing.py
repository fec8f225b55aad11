"""Any observation as a value that can be hashed, and as one that can be written to a file."""

import ast
import dataclasses
import hashlib
import math
from collections.abc import Callable, Mapping
from typing import Any, cast

import numpy as np

from ..runtime.errors import InputError
from ..runtime.trees import rebuilt
from ..runtime.types import python_scalar

_LARGEST_TUPLE = 128  # an array with more entries, such as a picture, is labelled by a digest


def is_hashable(thing: Any) -> bool:
    try:
        hash(thing)
    except TypeError:
        return False
    return True


def as_label(observation: Any) -> Any:
    """What can be hashed stays as it is. Arrays and lists become tuples, and dicts tuples of (key, value)."""
    if isinstance(observation, np.ndarray):
        if observation.size <= _LARGEST_TUPLE or observation.dtype.kind not in "biuf":
            return as_label(tuple(observation.ravel().tolist())) if observation.ndim else observation.item()
        numbers = np.ascontiguousarray(observation, float if observation.dtype.kind == "f" else np.int64)
        return f"array {hashlib.sha256(numbers.data).hexdigest()[:32]}"
    if is_hashable(observation):
        return observation
    if isinstance(observation, tuple | list):
        return tuple(map(as_label, observation))
    if isinstance(observation, set):
        return frozenset(observation)
    if dataclasses.is_dataclass(observation):
        observation = {field.name: getattr(observation, field.name) for field in dataclasses.fields(observation)}
    if isinstance(observation, Mapping):
        return tuple((key, as_label(observation[key])) for key in sorted(observation, key=str))
    raise InputError(f"the state {observation!r:.200} cannot be hashed. Pass state=, a function that gives it a label.")


def as_literal(label: Any, text: Callable[[Any], str] = str) -> Any:
    """Text, numbers and tuples of them as they are, and anything else as its text."""
    if type(label) in (str, int, bool, bytes, type(None)) or (type(label) is float and math.isfinite(label)):
        return label
    if isinstance(label, tuple):
        return tuple(as_literal(item, text) for item in label)
    return (
        as_literal(label.item(), text)
        if isinstance(label, np.generic) and label.dtype != np.longdouble
        else text(label)
    )


def stable_text(label: Any, depth: int = 4) -> str:
    """Text that is the same in every process, which the order of a set and the address of an object are not."""
    if depth == 0:
        return "..."
    if isinstance(label, frozenset | set):
        return "{" + ", ".join(sorted(stable_text(item, depth - 1) for item in label)) + "}"
    if isinstance(label, tuple | list):
        return "(" + ", ".join(stable_text(item, depth - 1) for item in label) + ")"
    if dataclasses.is_dataclass(label):
        fields = {field.name: getattr(label, field.name) for field in dataclasses.fields(label) if field.compare}
    elif cast(Any, type(label)).__repr__ is object.__repr__:
        fields = getattr(label, "__dict__", {})
    else:
        return repr(python_scalar(label))
    return f"{type(label).__name__}({', '.join(f'{k}={stable_text(v, depth - 1)}' for k, v in fields.items())})"


def is_hashed_by_identity(thing: Any) -> bool:
    """Whether it is an object that is told from others by its address."""
    return cast(Any, type(thing)).__hash__ is object.__hash__ and "__dict__" in dir(thing)


def shaped_like(example: Any, state: Any) -> Any:
    """A file holds a named tuple as a plain one."""
    if isinstance(example, tuple) and type(state) is tuple and len(example) == len(state):
        return rebuilt(example, map(shaped_like, example, state))
    return state


def like_example(label: Any, example: Any, source: str) -> Any:
    """A state from a file, which holds all as text, in the form of an observation. That is None if none is known."""
    if isinstance(label, str) and not isinstance(example, str):
        try:
            label = ast.literal_eval(label)
        except (ValueError, SyntaxError):
            if example is not None:
                raise InputError(
                    f"{source} has the state {label!r}, which cannot be read as one like {example!r:.200}. A file can "
                    "hold numbers, text and tuples of them. Pass other states in a data frame."
                ) from None
    if isinstance(example, np.ndarray) and np.size(label) == example.size:
        return np.reshape(label, example.shape)
    return shaped_like(example, label)
