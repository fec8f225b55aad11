"""Telling whether a stored comparison has the same problem and settings as this one.

Only data is looked at. Whether code has changed is found by running it, in `rerun.py`.
"""

import dataclasses
import hashlib
import json
import re
from typing import Any

import numpy as np

from ..learning.schedules import Schedule
from ..mdp.environment import Environment
from ..mdp.policy import Policy
from ..mdp.problem import MDP
from ..mdp.roles import HasValues
from ..runtime.settings import Frozen
from ..runtime.types import python_scalar

DIGEST = re.compile(r"\b[0-9a-f]{16}\b")


def describe(thing: Any) -> Any:
    """As JSON that is the same in every process."""
    if isinstance(thing, Schedule):
        return repr(thing)
    if isinstance(thing, Frozen):
        return {"type": type(thing).__name__} | {name: describe(value) for name, value in thing.stored().items()}
    thing = python_scalar(thing)
    return thing if isinstance(thing, str | int | float | None) else f"{type(thing).__name__} {digest_of(thing)}"


def digest_of(thing: Any) -> str:
    return hashlib.sha256(json.dumps(thing, default=_data_of, skipkeys=True).encode()).hexdigest()[:16]


def _data_of(thing: Any) -> Any:
    match thing:
        case np.ndarray() | np.generic() if not thing.dtype.hasobject:
            return hashlib.sha256(np.ascontiguousarray(thing).view(np.uint8).data).hexdigest()
        case MDP():
            return [thing.table, thing.dynamics.outcome_reward, thing.start, thing.change]
        case Environment():
            return [thing.stepper.origin(), thing.labeller.stored()] if thing.space.finding else thing.stepper.origin()
        case Policy():
            return thing.pairs
        case HasValues():
            return thing.values
        case range():
            return repr(thing)
    return list(vars(thing).values()) if dataclasses.is_dataclass(thing) and not isinstance(thing, type) else None
