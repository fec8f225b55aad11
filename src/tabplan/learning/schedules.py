"""Step sizes and chances of exploring that change as a run goes on: their settings, and the parts that compute them."""

import ast
import math
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, TypeAlias

from ..runtime.errors import InputError, check_count, check_number, choose
from ..runtime.marks import part
from ..runtime.settings import Frozen
from .agent import Agent


@part
class Constant(NamedTuple):
    number: float

    def of_pair(self, agent: Agent, pair: int) -> float:
        return self.number

    def of_state(self, agent: Agent, state: int) -> float:
        return self.number


@part
class ModelStep(NamedTuple):
    """The step size that the model advises."""

    def of_pair(self, agent: Agent, pair: int) -> float:
        return agent.step_size(pair)


@part
class Ramp(NamedTuple):
    start: float
    end: float
    length: int
    counts_episodes: bool
    is_exponential: bool

    def of_pair(self, agent: Agent, pair: int) -> float:
        """A step has been counted by the time that it is learned from, and its episode has not."""
        return self._at(agent.seen.tally[0]["episodes"] if self.counts_episodes else max(agent.seen.steps() - 1, 0))

    def of_state(self, agent: Agent, state: int) -> float:
        return self._at(agent.seen.tally[0]["episodes"] if self.counts_episodes else agent.seen.steps())

    def _at(self, time: int) -> float:
        if time >= self.length:
            return self.end
        if self.is_exponential:
            return self.start * math.exp(math.log(self.end / self.start) * time / self.length)
        return self.start + (self.end - self.start) * time / self.length


@part
class PowerOfCount(NamedTuple):
    start: float
    power: float

    def of_pair(self, agent: Agent, pair: int) -> float:
        return self._at(max(agent.seen.visits[pair], 1))

    def of_state(self, agent: Agent, state: int) -> float:
        """The visit that is under way counts."""
        return self._at(agent.visits_to(state) + 1)

    def _at(self, count: int) -> float:
        return self.start / math.pow(float(count), self.power)


Rate: TypeAlias = Constant | Ramp | PowerOfCount
StepSize: TypeAlias = Rate | ModelStep


@dataclass(frozen=True, repr=False)
class Linear(Frozen):
    """From `start` to `end` in a straight line, over so many real `steps` or `episodes`. It then stays at `end`."""

    start: float
    end: float
    steps: int | None = None
    episodes: int | None = None

    _is_exponential: ClassVar[bool] = False

    def __post_init__(self) -> None:
        kind = type(self).__name__
        if (self.steps is None) == (self.episodes is None):
            raise InputError(f"{kind} needs either steps or episodes, as in {kind}(1, 0.1, steps=10_000).")
        for name in "start", "end":
            number = check_number(f"{kind}'s {name}", self.by_name()[name], 0, 1, above=self._is_exponential)
            object.__setattr__(self, name, number)
        unit = "episodes" if self.steps is None else "steps"
        object.__setattr__(self, unit, check_count(f"{kind}'s {unit}", self.by_name()[unit], 1))

    def as_part(self) -> Rate:
        return Ramp(self.start, self.end, self.steps or self.episodes or 1, self.steps is None, self._is_exponential)


@dataclass(frozen=True, repr=False)
class Exponential(Linear):
    """As `Linear`, by the same factor at each step or episode."""

    _is_exponential: ClassVar[bool] = True


@dataclass(frozen=True, repr=False)
class ByCount(Frozen):
    """`start` / n^`power`, where n counts the tries of the pair (for alpha) or the visits to the state (epsilon)."""

    power: float = 1.0
    start: float = 1.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "power", check_number("ByCount's power", self.power, 0, 10))
        object.__setattr__(self, "start", check_number("ByCount's start", self.start, 0, 1, above=True))

    def as_part(self) -> Rate:
        return PowerOfCount(self.start, self.power)


Schedule: TypeAlias = Linear | ByCount
_SCHEDULES: dict[str, Any] = {"linear": Linear, "exponential": Exponential, "bycount": ByCount}


def checked_rate(name: str, given: Any, above_zero: bool = False) -> Any:
    """A number from 0 to 1, or a schedule. That may be written as text, as it is on the command line and in files."""
    if isinstance(given, str):
        return _parsed(name, given)
    if not isinstance(given, Schedule):
        check_number(name, given, 0, 1, above=above_zero)
    return given


def rate_part(rate: float | Schedule) -> Rate:
    return rate.as_part() if isinstance(rate, Schedule) else Constant(float(rate))


def _parsed(name: str, text: str) -> Any:
    try:
        call: Any = ast.parse(text.strip().removeprefix("tp."), mode="eval").body
        numbers = {keyword.arg: ast.literal_eval(keyword.value) for keyword in call.keywords}
        return choose("schedule", call.func.id, _SCHEDULES)(*map(ast.literal_eval, call.args), **numbers)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    except (SyntaxError, ValueError, TypeError, AttributeError, RecursionError):
        raise InputError(
            f"{name} must be a number, or a schedule such as Linear(1, 0.1, steps=10000), "
            f"Exponential(1, 0.1, episodes=500) or ByCount(0.8). It is {text!r}."
        ) from None
