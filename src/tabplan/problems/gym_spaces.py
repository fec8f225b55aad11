"""Gymnasium's spaces, as labels."""

import contextlib
import itertools
import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from gymnasium import spaces

from ..mdp.environment import Bounds
from ..mdp.hashing import is_hashable
from ..mdp.labels import Labels
from ..mdp.observations import Labeller
from ..runtime.errors import InputError
from ..runtime.types import Label

MAX_LABELS = 5_000_000


def member_count(space: Any) -> float:
    """It is infinite for a space that cannot be listed."""
    if isinstance(space, spaces.Discrete):
        return int(space.n)
    if isinstance(space, spaces.Tuple | spaces.Dict):
        return math.prod(map(member_count, parts_of(space)))
    if isinstance(space, spaces.MultiDiscrete):
        return min(math.prod(space.nvec.ravel().tolist()), 10**100)
    return 2 ** min(math.prod(space.shape), 300) if isinstance(space, spaces.MultiBinary) else math.inf


def parts_of(space: Any) -> list[Any]:
    return list(space.values() if isinstance(space, spaces.Dict) else space)


def _members(space: Any) -> Sequence[Label]:
    factors: list[Any]
    if isinstance(space, spaces.Discrete):
        return range(int(space.start), int(space.start + space.n))
    if isinstance(space, spaces.MultiDiscrete):
        factors = [range(int(low), int(low + size)) for low, size in zip(space.start.flat, space.nvec.flat)]
    elif isinstance(space, spaces.MultiBinary):
        factors = [range(2)] * math.prod(space.shape)
    else:
        factors = list(map(_members, parts_of(space)))
    return list(itertools.product(*factors))


class SpaceLabels(Labels):
    """Every member of a discrete space. They are also found in the form that the environment gives them."""

    def __init__(self, kind: str, space: Any, place: str) -> None:
        """`place` names the space in a message."""
        if (count := member_count(space)) == math.inf:
            raise InputError(
                f"{place} is a {type(space).__name__}, which cannot be listed. That takes Discrete, MultiDiscrete, "
                "MultiBinary, or a Tuple or Dict of those."
            )
        if count > MAX_LABELS:
            raise InputError(f"{place} has {count:,} members, and the limit is {MAX_LABELS:,}.")
        super().__init__(kind, _members(space))
        self.space = space

    def find(self, label: Any) -> int | None:
        if is_hashable(label):
            return super().find(label)
        with contextlib.suppress(LookupError, TypeError, ValueError):
            return super().find(_to_label(self.space, label))
        return None


class SpaceLabeller(Labeller):
    """For an environment whose observations are all listed."""

    def __init__(self, states: SpaceLabels, name: str) -> None:
        self._states, self._name = states, name
        self._label = int if isinstance(states.space, spaces.Discrete) else partial(_to_label, states.space)

    def __call__(self, observation: Any) -> Any:
        try:
            if (label := self._label(observation)) in self._states.positions:
                return label
        except (LookupError, TypeError, ValueError):
            pass
        raise InputError(f"{self._name} gave the observation {observation!r}, which is not in {self._states.space}.")


def bounds_of(space: Any) -> list[Bounds]:
    """In the order of an observation's `quantities`."""
    if isinstance(space, spaces.Box):
        return list(zip(space.low.ravel().tolist(), space.high.ravel().tolist()))
    if isinstance(space, spaces.Tuple | spaces.Dict):
        parts = [space[key] for key in sorted(space, key=str)] if isinstance(space, spaces.Dict) else space
        return [bounds for part in parts for bounds in bounds_of(part)]
    return [None] * math.prod(space.shape or ())


def is_continuous(space: Any) -> bool:
    if isinstance(space, spaces.Tuple | spaces.Dict):
        return any(map(is_continuous, parts_of(space)))
    return isinstance(space, spaces.Box) and np.issubdtype(space.dtype, np.floating)


def _to_label(space: Any, member: Any) -> Label:
    if isinstance(space, spaces.Discrete):
        return int(member)
    if isinstance(space, spaces.Tuple):
        return tuple(itertools.starmap(_to_label, zip(space.spaces, member, strict=True)))
    if isinstance(space, spaces.Dict):
        return tuple(_to_label(space[key], member[key]) for key in space)
    return tuple(np.ravel(member).tolist())


def from_label(space: Any, label: Any) -> Any:
    if isinstance(space, spaces.Discrete):
        return label
    if isinstance(space, spaces.Tuple):
        return tuple(map(from_label, space, label))
    if isinstance(space, spaces.Dict):
        return dict(zip(space, map(from_label, space.values(), label)))
    return np.array(label, space.dtype).reshape(space.shape)
