"""Labels that can be told from observations.

A function for `state=` may give a number for a number. Its labels are kept in these classes, so that one which a policy
has handed out is not taken for an observation when it comes back.
"""

from typing import Any


class _IntLabel(int): ...


class _FloatLabel(float): ...


class _TextLabel(str): ...


class _TupleLabel(tuple[Any, ...]): ...


_MARKED: dict[type, type] = {int: _IntLabel, float: _FloatLabel, str: _TextLabel, tuple: _TupleLabel}


def is_marked(label: Any) -> bool:
    return type(label) in _MARKED.values()


def unmarked(label: Any) -> Any:
    return type(label).__mro__[1](label) if is_marked(label) else label


def marked(label: Any) -> Any:
    return _MARKED[type(label)](label) if type(label) in _MARKED else label
