"""What a user's function asks for."""

import inspect
from typing import Any


def named_parameters(function: Any) -> list[inspect.Parameter]:
    """All but *args and **kwargs."""
    parameters = inspect.signature(function).parameters.values()
    return [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]


def takes_any_keyword(function: Any) -> bool:
    return any(each.kind is each.VAR_KEYWORD for each in inspect.signature(function).parameters.values())
