"""`check_part`: try a user's part in the loop, and say in plain words what is wrong with it."""

import warnings
from typing import Any

import numpy as np

from ..learning.dyna import Dyna
from ..learning.learner import Learner
from ..learning.parts import near_misses, role_of
from ..learning.roles import ROLES
from ..problems.loader import load
from ..runtime.errors import InputError, one_of
from ..runtime.tiering import jit, mode, preferring
from ..runtime.types import Floats
from ..runtime.user_methods import is_same_either_way
from .learning import learn

_STEPS_IN_PYTHON = 200


def check_part(part: Any, role: str | None = None) -> None:
    """Raise an `InputError` that says what is wrong with a part, if anything is.

    `part` is what you would hand to `Dyna`: a part, or a function that makes one from a `Space`. Its `role`
    ("search", "update", "acting" or "model") is told from its methods unless you give it.
    """
    for problem in load("dyna-maze", slip=0.1), load("gambler", goal=12):
        made = part(problem.space) if callable(part) and not isinstance(part, type) else part
        role = role_of(made) if role is None else one_of("role", role, ROLES)
        name = (made if isinstance(made, type) else type(made)).__name__
        for method, typed in near_misses(made, role).items():
            warnings.warn(f"{name}.{typed} is never called by the loop. Did you mean {method}?", stacklevel=2)
        settings = Dyna().replace(**{role: part})
        with preferring("always"):  # so that what does not compile is found now, and not in a long run
            first, second = (_trial(settings.start(problem), name) for _ in range(2))
        if not np.array_equal(first, second):
            raise InputError(
                f"with {name}, one seed gave two results. Draw only from the rng that is handed in, "
                "and make fresh arrays for each run."
            )
        if is_same_either_way(made) and mode() == "auto":
            with jit("never"):
                in_python = _trial(settings.start(problem), name, _STEPS_IN_PYTHON)
            with jit("always"):
                if not np.array_equal(in_python, _trial(settings.start(problem), name, _STEPS_IN_PYTHON)):
                    raise InputError(
                        f"{name} computes differently in Python. To run it compiled, set TABPLAN_JIT=always."
                    )


def _trial(learner: Learner, name: str, steps: int = 2_000) -> Floats:
    problem, q = learner.problem, learner.parts.values.q
    try:
        learn(problem, learner, steps=steps)
    except InputError:
        if np.isfinite(q).all():  # otherwise that is the cause: it leaves acting with nothing to choose
            raise
    if not np.isfinite(q).all():
        pair = problem.space.describe(int(np.isfinite(q).argmin()))
        raise InputError(f"with {name}, {pair} of {problem.name} got a value that is not finite.")
    return q
