"""The error that bad input raises, the limits on input, and checks that many places share."""

import difflib
import math
from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from typing import Any, TypeVar, cast

T = TypeVar("T")

MAX_STATES = 50_000_000
MAX_PAIRS = 200_000_000
MAX_OUTCOMES = 500_000_000


class InputError(ValueError):
    """Input that cannot be used. The message names the cause and the place."""


def unknown(kind: str, name: object, known: Iterable[object]) -> InputError:
    """An error for a name that is not known, with the nearest one that is."""
    names = [str(item) for item, _ in zip(known, range(10_000))]
    nearest = difflib.get_close_matches(str(name), names, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    choices = f" Choose from: {', '.join(names)}." if 0 < len(names) <= 20 else ""
    return InputError(f"unknown {kind} {name!r}.{hint}{choices}")


def choose(kind: str, name: object, choices: Mapping[str, T]) -> T:
    """The choice of that name, in either letter case."""
    for key, choice in choices.items():
        if key.replace("_", "-") == str(name).lower().replace("_", "-"):
            return choice
    raise unknown(kind, name, choices)


def check_number(
    name: str, value: Any, low: float = -math.inf, high: float = math.inf, *, above: bool = False
) -> float:
    """`value` as a finite float from `low` (or `above` it) to `high`."""
    is_number = isinstance(value, Real) and not isinstance(value, bool) and abs(cast(float, value)) < 1e300
    if not (is_number and low <= value <= high) or (above and value == low):
        wanted = [f"{'above' if above else 'at least'} {low:g}"] if low > -math.inf else []
        wanted += [f"at most {high:g}"] if high < math.inf else []
        raise InputError(f"{name} must be {' and '.join(wanted) or 'a finite number'}, not {value!r}.")
    return float(value)


def check_count(name: str, value: Any, low: int = 0, high: int = 2**62) -> int:
    """`value` as a whole number from `low` to `high`. 1e6 counts as one."""
    is_whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    if isinstance(value, bool) or not is_whole or not low <= value <= high:
        wanted = f"of at least {low}" if high == 2**62 else f"from {low:,} to {high:,}"
        raise InputError(f"{name} must be a whole number {wanted}, not {value!r}.")
    return int(value)


def check_size(states: int = 0, pairs: int = 0, outcomes: int = 0) -> None:
    """Refuse a problem that is past a limit. Call this before allocating for it."""
    for kind, count, limit in [
        ("states", states, MAX_STATES),
        ("state-action pairs", pairs, MAX_PAIRS),
        ("outcomes", outcomes, MAX_OUTCOMES),
    ]:
        if count > limit:
            raise InputError(f"the problem has {count:,} {kind}, and the limit is {limit:,}.")
