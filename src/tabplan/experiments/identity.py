"""Telling whether a stored comparison was made of the same problem, settings and code as this one."""

import hashlib
import inspect
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ..learning.learner import Settings
from ..mdp.problem import MDP
from ..search.planner import Planner


def describe(thing: Any) -> Any:
    """As JSON that is the same in every process, and changes with the user's code."""
    if isinstance(thing, Settings | Planner):
        return {"type": type(thing).__name__} | {name: describe(getattr(thing, name)) for name in thing.names()}
    thing = thing.item() if isinstance(thing, np.generic) else thing
    return thing if isinstance(thing, str | int | float | None) else f"{type(thing).__name__} {digest_of(thing)}"


def digest_of(thing: Any) -> str:
    digest, met = hashlib.sha256(), dict[int, Any]()

    def add(item: Any, depth: int = 0) -> None:
        item = getattr(item, "py_func", item)
        if isinstance(item, str | bytes | int | float | range | np.generic | None):
            digest.update(repr(item).encode())
        elif isinstance(item, np.ndarray) and not item.dtype.hasobject:
            digest.update(np.ascontiguousarray(item).view(np.uint8).data)
        elif id(item) not in met and depth < 12:
            met[id(item)] = item
            for inner in _contents(item):
                add(inner, depth + 1)

    add(thing)
    return digest.hexdigest()[:16]


def _contents(item: Any) -> Iterable[Any]:
    if isinstance(item, MDP):
        return [item.table, item.dynamics.outcome_reward, item.start, item.change]
    if hasattr(item, "stepper"):  # how the environment was made, and not where it happens to stand
        env = item.stepper.env
        spec = getattr(env, "spec", None)
        return [
            len(item.states),
            type(env.unwrapped),
            spec and [spec.kwargs, spec.max_episode_steps, spec.additional_wrappers],
        ]
    if inspect.isfunction(item):
        return [item.__code__, item.__defaults__, [cell.cell_contents for cell in item.__closure__ or ()]]
    if inspect.iscode(item):
        return [item.co_code, item.co_names, item.co_consts]
    if isinstance(item, type):
        return [item.__name__, *(member for member in vars(item).values() if _is_written_with(member, item))]
    if isinstance(item, Mapping):
        return [*item.keys(), *item.values()]
    if isinstance(item, set | frozenset):
        return sorted(map(repr, item))
    if isinstance(item, list | tuple):
        return [type(item), *item]
    # Neither changes the numbers that a problem gives, and a design records `minimize` by itself.
    fields = [name for name in getattr(item, "__dataclass_fields__", ()) if name not in ("minimize", "rescale")]
    return [type(item).__name__, *(getattr(item, name) for name in fields)]


def _is_written_with(member: Any, cls: type) -> bool:
    return inspect.isfunction(member) and member.__module__ == cls.__module__ and not member.__name__.startswith("__")
