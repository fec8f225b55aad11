"""Before a comparison resumes: a manifest cannot see code, so a stored run is made again."""

import warnings
from typing import Any

import numpy as np

from ..runtime.errors import InputError
from ..runtime.types import Records
from .design import Design
from .store import Store, read_columns
from .worker import run_batch

_OUTCOMES = ["episodes", "real_steps", "planning_updates", "total_reward", "optimal_value"]


def check_unchanged(plan: Design, store: Store, is_unfinished: bool) -> None:
    """Make one stored run again, for each agent whose code may have changed."""
    is_in_doubt = (is_unfinished and store.has_other_versions()) or not store.has_digests
    for agent, files in store.files().items():
        if not (files and (is_in_doubt or plan.runs_users_code(agent))):
            continue
        stored = {name: runs[0] for name, runs in read_columns(files[:1], _OUTCOMES).items()}
        seeds = range(seed := int(stored["seed"][0]), seed + 1)
        if not _differs(again := run_batch(plan, agent, seeds).rows, stored):
            continue
        if not _differs(again, run_batch(plan, agent, seeds).rows):
            raise InputError(
                f"{store.folder} holds runs of other code or dynamics: {agent} no longer gives the same result with "
                f"seed {seed}. Use another folder."
            )
        warnings.warn(f"{agent} draws from outside its seed, so its stored runs cannot be checked.", stacklevel=2)


def _differs(rows: Records, others: Any) -> bool:
    return len(rows) > 0 and not all(
        len(rows) == len(others[name]) and np.allclose(rows[name], others[name], 1e-9, 0, equal_nan=True)
        for name in _OUTCOMES
    )
