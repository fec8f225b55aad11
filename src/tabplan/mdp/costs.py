"""Costs. Inside, a cost is a negative reward, so that every method maximises. Users see it as they gave it."""

from typing import Any, TypeVar

T = TypeVar("T")


def oriented(problem: Any, numbers: T) -> T:
    """From our rewards or values to the user's, or back: negated, if the problem minimises."""
    return 0.0 - numbers if problem.minimize and numbers is not None else numbers  # type: ignore[operator, return-value]
