"""The error that bad input raises, and checks that many places share."""

import difflib
import math
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any, TypeVar, cast

T = TypeVar("T")


class InputError(ValueError):
    """Input that cannot be used. The message names the cause and the place."""


class MissingColumnError(InputError):
    """A table lacks a column that is needed."""

    suits_a_log = False  # it lacks probabilities, as a log does


class TooManyStatesError(InputError):
    """A problem has more states than may be listed, or found."""


def cause(error: BaseException) -> str:
    """Someone else's exception, as it is quoted in one of our messages."""
    return f"{type(error).__name__}: {error}"


def unhashable(kind: str, label: object) -> InputError:
    return InputError(f"the {kind} {label!r} cannot be hashed. Use a tuple for a list.")


def counted(count: int, noun: str) -> str:
    """Such as "1 state" and "1,200 states"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some_of(labels: Sequence[object], most: int) -> str:
    """The first labels, and how many more there are."""
    return ", ".join(map(repr, labels[:most])) + (f", and {len(labels) - most:,} more" if len(labels) > most else "")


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


def one_of(kind: str, name: object, names: Iterable[str]) -> str:
    """`name`, spelt as it is among `names`."""
    return choose(kind, name, {known: known for known in names})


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


def as_flag(value: Any) -> Any:
    """A word for true or false as that, since any word is true to Python. Anything else stays as it is."""
    words = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
    return words.get(value.lower(), value) if isinstance(value, str) else value


def check_flag(name: str, value: Any) -> bool:
    if (flag := as_flag(value)) not in (True, False):
        raise InputError(f"{name} must be true or false, not {value!r}.")
    return bool(flag)
