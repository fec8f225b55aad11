"""Calling a user's `transition` on many pairs and their events, in Python or as machine code.

Python has the last word. Machine code is used only if it agrees with Python on a sample, and a block of pairs that it
fails on is done again in Python, which then gives the answer or names the place of the fault.
"""

import functools
import math
import time
from collections.abc import Callable
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from ..runtime.background import while_showing_progress
from ..runtime.closures import ByValue
from ..runtime.errors import InputError, cause
from ..runtime.faults import CompileError
from ..runtime.tiering import is_worth_compiling, mode
from ..runtime.types import INDEX, NONE, Flags, Floats, Indices
from .events import Events
from .limits import LARGEST_REWARD, MAX_PYTHON_EVENTS
from .space import Space
from .variables import VariableLabels

_SAMPLE = 3_000  # events
_COMPILE_SECONDS = 0.45
_DISAGREES = (
    "its machine code could give other results, as it can where round() meets a tie, or where a power of whole "
    "numbers is negative or very large"
)


class Results(NamedTuple):
    """Of each event of some pairs, in order."""

    next_state: Indices
    reward: Floats
    terminated: Flags

    @classmethod
    def empty(cls, count: int) -> "Results":
        return cls(np.empty(count, INDEX), np.empty(count), np.empty(count, bool))


def _loop(state_at: Any, action_at: Any, event_at: Any, outcome: Any) -> Callable[..., bool]:
    """The one loop, over functions that are all Python's or all compiled. It says whether every outcome is sound."""

    def run(
        states: Indices, actions: Indices, begins: Indices, ends: Indices, event: Indices, period: Any, into: Any
    ) -> bool:
        (next_states, rewards, endings), at = into, 0
        for pair in range(len(states)):
            state, action = state_at(states[pair]), action_at(actions[pair])
            for entry in range(begins[pair], ends[pair]):
                after, reward, terminated = outcome(state, action, event_at(event[entry]), *period)
                if (after == NONE and not terminated) or not abs(reward) <= LARGEST_REWARD:
                    return False
                next_states[at], rewards[at], endings[at] = states[pair] if after == NONE else after, reward, terminated
                at += 1
        return True

    return run


class Transition:
    """`role` is the function's name in messages, and `shown` how many of state, action and event it is given."""

    def __init__(self, function: Callable[..., Any], space: Space, role: str = "transition", shown: int = 3) -> None:
        assert isinstance(space.states, VariableLabels)
        self._function, self._space, self._states = function, space, space.states
        self._role, self._shown = role, shown
        self._machine_code: Callable[..., bool] | None = None
        self._compiled_events: list[Any] = []
        self._seconds_in_python = 0.0
        self._known: dict[Any, int] = {}
        self.note: str | None = None  # why it is not compiled, though that would pay

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_machine_code": None, "_known": {}, "_function": ByValue(self._function)}

    def is_compiled_for(self, events: Events) -> bool:
        return self._machine_code is not None and events.labels is self._compiled_events

    def prepare(self, events: Events, period: tuple[int, ...], times: int = 1) -> Indices:
        """Try it on a sample of pairs, which is returned, and compile it if so many `times` the work make that pay."""
        space = self._space
        size = min(max(_SAMPLE // events.widest, 4), space.pairs)
        sample = np.unique([0, space.pairs - 1, *np.random.default_rng(0).integers(space.pairs, size=size)])
        began, expected = time.perf_counter(), self._in_python(events, sample, period)
        self._seconds_in_python += (time.perf_counter() - began) / len(sample) * space.pairs
        if not all(map(np.array_equal, expected, self._in_python(events, sample, period))):
            raise InputError(
                f"{self._role} gave two answers for the same arguments. It must draw no random numbers and keep "
                "nothing between calls: all that is random belongs in events."
            )
        if self._machine_code and self._compiled_events == events.labels:
            self._compiled_events = events.labels
            if not _agrees(self._machine_code, self._arguments(events, sample, period), expected):
                self._give_up(CompileError(_DISAGREES))
        elif self.note is None and is_worth_compiling(self._seconds_in_python * times, _COMPILE_SECONDS):
            self._seconds_in_python = 0.0
            try:
                while_showing_progress(functools.partial(self._compile, events, sample, period, expected), 1.0)
            except CompileError as error:
                self._give_up(error)
        if not self.is_compiled_for(events) and (count := events.count(space.pairs)) > MAX_PYTHON_EVENTS:
            reason = self.note.partition("because ")[2] if self.note else f"compiling is set to {mode()!r}."
            raise InputError(
                f"the model has {count:,} events over all its pairs. In Python the limit is {MAX_PYTHON_EVENTS:,}, "
                f"and {reason}"
            )
        return sample

    def _give_up(self, error: CompileError) -> None:
        hint = " A loop can stand in for a generator expression." * ("yield" in error.cause)
        self.note = f"Building was slow, because {self._role} could not be compiled and ran as Python: {error}.{hint}"
        self._machine_code = None

    def results(self, events: Events, pairs: Indices, period: tuple[int, ...]) -> Results:
        if self._machine_code and self.is_compiled_for(events):
            arguments = self._arguments(events, pairs, period)
            try:
                if self._machine_code(*arguments):
                    return Results(*arguments[-1])
            except Exception:  # Python says what it was, and where
                pass
        return self._in_python(events, pairs, period)

    def _arguments(self, events: Events, pairs: Indices, period: tuple[int, ...]) -> tuple[Any, ...]:
        begins, ends = (column.astype(np.int64) for column in events.spans(pairs))
        states = self._space.first_pair.searchsorted(pairs.astype(INDEX), "right") - 1
        actions, into = self._space.pair_action[pairs].astype(np.int64), Results.empty(int((ends - begins).sum()))
        return states, actions, begins, ends, events.event.view(np.int32), period, tuple(into)

    def _in_python(self, events: Events, pairs: Indices, period: tuple[int, ...]) -> Results:
        *columns, _, into = self._arguments(events, pairs, period)
        state_at = functools.lru_cache(1)(self._states.__getitem__)
        run = _loop(state_at, self._space.actions.items.__getitem__, events.labels.__getitem__, self._outcome)
        run(*(column.data for column in columns), period, [column.data for column in into])
        return Results(*into)

    def _outcome(self, *arguments: Any) -> tuple[int, float, bool]:
        try:
            result = self._function(*arguments)
        except Exception as error:
            raise InputError(f"{self._role} failed {self.place(*arguments)} with {cause(error)}.") from error
        try:
            after, reward, terminated = (*result, False) if len(result) == 2 else result
            if terminated not in (False, True) or (terminated and not self._may_end_with(after)):
                raise ValueError("a state of several variables goes in brackets, and terminated is true or false")
            if not (type(reward) in (int, float) or isinstance(reward, Real | np.bool_)):
                raise TypeError("the reward must be a number")
            if not abs(reward) <= LARGEST_REWARD:
                raise ValueError(f"the reward must be finite. To rule {arguments[1]!r} out, use allowed=")
            try:
                index = self._known[after]
            except (KeyError, TypeError):
                index = self._find(after)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"{self._role} returned {result!r:.200} {self.place(*arguments)}: {error}. "
                "It must return (next_state, reward) or (next_state, reward, terminated)."
            ) from None
        if index == NONE and not terminated:
            raise InputError(
                f"{self._role} returned the next state {after!r:.200} {self.place(*arguments)}. "
                f"There, {self._states.why_unknown(after)}."
            )
        return index, reward + 0.0, bool(terminated)

    def _may_end_with(self, state: Any) -> bool:
        """Any values will do. But one number for several variables means that the brackets were forgotten."""
        return len(self._states.names) == 1 or not isinstance(state, Real)

    def _find(self, state: Any) -> int:
        index = NONE if (found := self._states.find(state)) is None else found
        if type(state) in (tuple, int, float, str, self._states.state_class) and len(self._known) < 1_000_000:
            self._known[state] = index
        return index

    def place(self, state: Any, action: Any, event: Any, *period: int) -> str:
        parts = [f"state ({state})", f"action {action!r}", f"event {event!r}"][: self._shown]
        parts += [f"period {each}" for each in period]
        return f"for {', '.join(parts[:-1])} and {parts[-1]}"

    def _compile(self, events: Events, sample: Indices, period: tuple[int, ...], expected: Results) -> None:
        from ..runtime.compiler import plain, rewriting
        from .compiled_labels import Writer

        writer, arguments = Writer(), self._arguments(events, sample, period)
        readers = writer.state_at(self._states), writer.label_at(self._space.actions), writer.label_at(events.labels)
        try:
            result = plain.by_form(functools.partial(writer.outcome, self._states))
            outcome = plain.compiled_with_helpers(self._function, 3 + len(period), result)
            state_at, action_at, event_at = map(rewriting.inner, readers)
            run = plain.outer(_loop(state_at, action_at, event_at, outcome))
            run.compile(tuple(map(run.typeof_pyval, arguments)))
        except Exception as error:  # not all of Numba's complaints are of its own classes
            raise CompileError(str(error)) from error
        if not _agrees(run, arguments, expected):
            raise CompileError(_DISAGREES)
        self._machine_code, self._compiled_events = run, events.labels


def _agrees(run: Callable[..., bool], arguments: tuple[Any, ...], expected: Results) -> bool:
    try:
        is_sound, found = run(*arguments), Results(*arguments[-1])
    except Exception:
        return False
    size = math.fsum(np.abs(expected.reward)) / len(expected.reward)
    is_same = np.array_equal(found.next_state, expected.next_state) and (found.terminated == expected.terminated).all()
    return bool(is_sound and is_same and np.allclose(found.reward, expected.reward, rtol=1e-13, atol=1e-13 * size))
