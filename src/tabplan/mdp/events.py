"""The random events of a model: from the forms that users give them in, to lists of events and probabilities."""

import itertools
import math
from array import array
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ..runtime.errors import InputError, cause, check_number
from ..runtime.types import INDEX, Floats, Indices
from .hashing import is_hashable
from .limits import MAX_DISTRIBUTION, check_size
from .space import Space
from .validation import adds_up, sum_fault
from .variables import named_tuple


class Events(NamedTuple):
    """Distributions, one after another. Pairs that have the same one share it."""

    labels: list[Any]
    first: Indices  # (distributions + 1,)
    event: Indices  # (entries,) as positions in the labels
    probability: Floats  # (entries,)
    of_pair: Indices | None  # (pairs,) each pair's distribution, or None if there is one for all
    notes: tuple[str, ...]

    @property
    def widest(self) -> int:
        return int(np.diff(self.first).max())

    def count(self, pairs: int) -> int:
        return pairs * self.widest if self.of_pair is None else int(np.diff(self.first)[self.of_pair].sum())

    def spans(self, pairs: Indices) -> tuple[Indices, Indices]:
        """Where the entries of each pair begin and end."""
        distributions = np.zeros(len(pairs), np.intp) if self.of_pair is None else self.of_pair[pairs]
        return self.first[distributions], self.first[1:][distributions]


CERTAIN = Events([0], np.arange(2, dtype=INDEX), np.zeros(1, INDEX), np.ones(1), None, ())


def is_function(events: Any) -> bool:
    """SciPy's distributions can be called too."""
    return callable(events) and "support" not in dir(events)


class EventReader:
    def __init__(self, tail: float, rescale: bool) -> None:
        self._tail, self._rescale = check_number("tail", tail, 1e-15, 0.1), rescale
        self._known: dict[Hashable, int] = {}
        self._labels: dict[tuple[type, Any], int] = {}  # named tuples with other fields can be equal
        self._first, self._event, self._probability = array("I", [0]), array("I"), array("d")
        self._cuts: dict[tuple[str, str], set[float]] = {}  # by the event's name and the side

    def read(self, events: Any, space: Space, period: int | None = None, takes_period: bool = False) -> Events:
        """The labels of earlier periods keep their positions, so that a compiled transition goes on serving."""
        self._known, self._first, self._event, self._probability = {}, array("I", [0]), array("I"), array("d")
        when, numbers = "" if period is None else f" in period {period}", array("I")
        try:
            if is_function(events):
                for index, state in enumerate(space.states):
                    for action in space.actions_of(index):
                        numbers.append(self._number(events(state, action, *[period] * takes_period)))
            else:
                self._number(events)
        except Exception as error:
            place = f" of {space.describe(len(numbers))}" if is_function(events) else ""
            fault = f": {error}" if isinstance(error, InputError) else f" failed with {cause(error)}."
            raise InputError(f"the events{place}{when}{fault}") from error
        columns = np.array(self._first, INDEX), np.array(self._event, INDEX), np.array(self._probability)
        return Events(
            [event for _, event in self._labels], *columns, np.array(numbers, INDEX) if numbers else None, self._notes()
        )

    def _number(self, distribution: Any) -> int:
        key = _contents(distribution)
        if (number := self._known.get(key)) is None:
            events, chances = self._listed(distribution, "the event")
            check_size(outcomes=len(self._event) + len(events))
            self._event.extend([self._labels.setdefault((type(event), event), len(self._labels)) for event in events])
            self._probability.frombytes(chances.tobytes())
            self._first.append(len(self._event))
            number = self._known[key] = len(self._first) - 2
        return number

    def _listed(self, distribution: Any, name: str) -> tuple[list[Any], Floats]:
        """The events that can happen, and probabilities that add up to 1."""
        if "support" in dir(distribution):
            events, chances = self._from_scipy(distribution, name)
        elif not isinstance(distribution, Mapping) or not distribution:
            raise InputError(
                "a distribution is a dict of events and probabilities, or a discrete one of SciPy's such as "
                f"poisson(3), not {distribution!r:.100}."
            )
        elif _is_distribution(next(iter(distribution.values()))):
            events, chances = self._independent(distribution)
        else:
            events = list(distribution)
            if not all(type(chance) is float and chance >= 0 for chance in distribution.values()):
                for event, chance in distribution.items():
                    if check_number(f"the probability of {event!r}", chance) < -1e-14:  # 1 - 0.8 - 0.2 is below 0
                        raise InputError(f"the probability of {event!r} must be at least 0, not {chance!r}.")
            chances = np.array(list(distribution.values()), float).clip(0)
        if not adds_up(chances, 0, len(chances), total := math.fsum(chances.tolist()), self._rescale):
            raise InputError(f"the probabilities {sum_fault(total)}")
        return list(itertools.compress(events, chances.tolist())), chances[chances > 0] / total

    def _independent(self, parts: Mapping[str, Any]) -> tuple[list[Any], Floats]:
        events, chances = zip(*(self._listed(part, name) for name, part in parts.items()))
        if (count := math.prod(map(len, events))) > MAX_DISTRIBUTION:
            raise InputError(f"together they have {count:,} values, and the limit is {MAX_DISTRIBUTION:,}.")
        joint = np.ones(1)
        for own in chances:
            joint = np.outer(joint, own).ravel()
        return list(map(named_tuple("Event", tuple(parts))._make, itertools.product(*events))), joint

    def _from_scipy(self, distribution: Any, name: str) -> tuple[list[Any], Floats]:
        """What lies beyond a cut counts as the last value that is kept."""
        if "pmf" not in dir(distribution) or ("iccdf" in dir(distribution) and not _has_steps(distribution)):
            raise InputError(
                f"{name} has a continuous distribution. Give a discrete one, or a dict of values and probabilities."
            )
        try:
            low, high = map(float, distribution.support())
        except TypeError:
            raise InputError(
                "a distribution of SciPy's needs one number for each of its parameters, as in poisson(3)."
            ) from None
        if math.isnan(low):
            raise InputError(f"the parameters of {name}'s distribution are outside the range that SciPy allows.")
        if "xk" in dir(family := vars(distribution).get("dist", distribution)):  # it was made from a list of values
            return _plain_numbers(family.xk + (low - family.xk.min())), np.asarray(family.pk, float)
        above = distribution.ccdf if "ccdf" in dir(distribution) else distribution.sf
        tail = self._tail / max(math.isinf(low) + math.isinf(high), 1)
        middle = low if low > -math.inf else float(distribution.median())
        nudge = 0 if middle.is_integer() else 0.5  # else rounding makes SciPy miss some of its own values
        first = low if low > -math.inf else _cut(lambda value: distribution.cdf(value - 1 + nudge), middle, -1, tail)
        last = high if high < math.inf else _cut(lambda value: above(value + nudge), middle, 1, tail)
        if last - first >= MAX_DISTRIBUTION:
            raise InputError(f"{name} has over {MAX_DISTRIBUTION:,} values. Raise tail, or use larger units.")
        values = first + np.arange(round(last - first) + 1)
        chances = above(values - nudge) - above(values + nudge) if nudge else distribution.pmf(values)
        if first > low:
            chances[0] += distribution.cdf(first - 1 + nudge)
            self._cuts.setdefault((name, "below"), set()).add(first)
        if last < high:
            chances[-1] += max(above(last + nudge), 0)
            self._cuts.setdefault((name, "above"), set()).add(last)
        return _plain_numbers(values), chances

    def _notes(self) -> tuple[str, ...]:
        if not self._cuts:
            return ()
        places = [
            f"{name} is cut {side} {min(at):.15g}" + f" to {max(at):.15g}" * (len(at) > 1)
            for (name, side), at in self._cuts.items()
        ]
        return (
            f"Where a distribution has no end, a tail of at most {self._tail:g} counts as its last value: "
            f"{'; '.join(places)}. The bound is for the cut model.",
        )


def _is_distribution(value: Any) -> bool:
    return type(value) is not float and (isinstance(value, Mapping) or hasattr(value, "support"))


def _has_steps(distribution: Any) -> bool:
    """SciPy's newer distributions all have a `pmf`, which is 0 for a continuous one."""
    return bool(distribution.pmf(distribution.median()) > 0)


def _contents(distribution: Any) -> Hashable:
    """It is equal for equal distributions, which a function may make again and again."""
    if isinstance(distribution, Mapping) and distribution:
        if _is_distribution(next(iter(distribution.values()))):
            return tuple((name, _contents(part)) for name, part in distribution.items())
        return (
            key
            if is_hashable(key := (type(next(iter(distribution))), *distribution, *distribution.values()))
            else object()
        )
    family = getattr(distribution, "dist", None)
    if type(family).__module__.startswith("scipy") and "xk" not in vars(family):
        return (
            type(family).__name__,
            _numbers(distribution.args),
            tuple(distribution.kwds),
            _numbers(distribution.kwds.values()),
        )
    return object()


def _numbers(parameters: Iterable[Any]) -> tuple[bytes, ...]:
    return tuple(np.array(parameter, float).tobytes() for parameter in parameters)


def _cut(beyond: Callable[[float], Any], begin: float, direction: int, tail: float) -> float:
    """The nearest value with at most `tail` beyond it. SciPy's own search can take all memory on a heavy tail."""
    near, far = -1, 1
    while beyond(begin + direction * far) > tail and far <= MAX_DISTRIBUTION:
        near, far = far, 2 * far
    while far - near > 1 and near <= MAX_DISTRIBUTION // 2:
        middle = (near + far) // 2
        near, far = (middle, far) if beyond(begin + direction * middle) > tail else (near, middle)
    return begin + direction * far


def _plain_numbers(values: Any) -> list[Any]:
    return list((values.astype(np.int64) if (values == np.rint(values)).all() else values).tolist())
