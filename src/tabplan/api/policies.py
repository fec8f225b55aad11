"""A policy, or values of states, that are given as a file or a table."""

import contextlib
import dataclasses
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..mdp.problem import Problem
from ..mdp.variables import VariableLabels
from ..problems.loader import python_object
from .solutions import Evaluation


def state_headers(problem: Any) -> dict[str, Sequence[str]]:
    """The columns that a saved table has for a state of named variables."""
    states = problem.states if isinstance(problem, Problem) else None
    return {"state": states.columns} if isinstance(states, VariableLabels) else {}


def given_policy(policy: Any, headers: Mapping[str, Sequence[str]] = {}) -> Any:
    """What a table stands for, or the path of one, or file.py:name. Any other policy stays as it is."""
    return _given(policy, "action", headers)


def given_state_values(values: Any, problem: Problem) -> Any:
    """As `given_policy`, for a table with a column of values, such as a saved values.csv. A bias will do too."""
    if isinstance(values, str):
        with contextlib.suppress(ValueError):
            return float(values)
    if isinstance(values, Evaluation) and values.bias is not None:
        values = dataclasses.replace(values, values=values.bias)
    return _given(values, "value", state_headers(problem) | {"value": ["bias"]})


def _given(source: Any, column: str, headers: Mapping[str, Sequence[str]]) -> Any:
    if isinstance(source, str) and (parts := source.rpartition(":"))[0].endswith(".py"):
        return python_object(parts[0], parts[2])
    is_table = "columns" in dir(source) and {column, *headers.get(column, ())} & set(map(str, source.columns))
    if is_table or isinstance(source, os.PathLike) or (isinstance(source, str) and "." in source):
        from ..io.policies import read_by_state

        return read_by_state(source if is_table else Path(source), column, headers)
    return source
