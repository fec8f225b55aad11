"""A policy that is given as a file or a table."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..problems.loader import python_object


def given_policy(policy: Any, headers: Mapping[str, Sequence[str]] = {}) -> Any:
    """What a table stands for, or the path of one, or file.py:name. Any other policy stays as it is."""
    if isinstance(policy, str) and (parts := policy.rpartition(":"))[0].endswith(".py"):
        return python_object(parts[0], parts[2])
    is_table = "columns" in dir(policy) and {"action", *headers.get("action", ())} & set(map(str, policy.columns))
    if is_table or isinstance(policy, os.PathLike) or (isinstance(policy, str) and "." in policy):
        from ..io.policies import read_policy

        return read_policy(policy if is_table else Path(policy), headers)
    return policy
