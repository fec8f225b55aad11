"""The work of `MDP.from_events`."""

import dataclasses
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from ..runtime.closures import ByValue, snapshot
from ..runtime.errors import InputError, cause
from ..runtime.marks import is_compiled
from ..runtime.threads import cores
from ..runtime.types import INDEX, Flags
from .events import CERTAIN, EventReader, is_function
from .labels import Labels, labelled
from .limits import MAX_EVENTS, MOST_STORED, check_size
from .merging import Lister
from .space import Space, offsets
from .transitions import Transition
from .unstored import ByPeriod, Unstored, listed
from .validation import Checked
from .variables import Variable, VariableLabels

_PERIODS_EXPECTED = 10  # for deciding whether to compile, before the horizon is known


def _takes_period(role: str, function: Any, names: list[str], may: bool = True) -> bool:
    """A last parameter with a default is the period only by its name, since defaults often hold constants."""
    wanted = f"{role} must be a function of ({', '.join(names)})" + ", and of the period if it depends on that" * may
    if not callable(function):
        raise InputError(f"{wanted}, not {function!r:.100}.")
    signature = inspect.signature(function.py_func if is_compiled(function) else function)
    for arguments in [names, [*names, "period"]][: 1 + may]:
        try:
            signature.bind(*arguments)
        except TypeError:
            continue
        return may and (
            len(arguments) > len(names) or list(signature.parameters)[len(names) :][:1] in (["period"], ["t"])
        )
    raise InputError(f"{wanted}, but it takes {signature}.")


def space_of(variables: Any, actions: Any, allowed: Any) -> tuple[Space, tuple[str, ...]]:
    """With notes for the user."""
    states = VariableLabels(variables)
    if isinstance(actions, str) or not (callable(actions) or np.iterable(actions) or isinstance(actions, int)):
        raise InputError(f"actions must be a sequence, or a function of the state, not {actions!r}.")
    space = _by_state(states, actions) if callable(actions) else Space.full(states, labelled("action", actions))
    if any(isinstance(action, float) for action in space.actions):  # to be found up to rounding
        space = dataclasses.replace(space, actions=Variable("action", space.actions.items))
    if allowed is None:
        return space, ()
    _takes_period("allowed", allowed, ["state", "action"], may=False)

    def as_reward(state: Any, action: Any, _: Any) -> tuple[None, float, bool]:
        return None, 1.0 if allowed(state, action) else 0.0, True

    test = Transition(as_reward, space, "allowed", shown=2)
    test.prepare(CERTAIN, ())
    blocks = Lister(space, CERTAIN, test).over(None, lambda _, block, __: block.reward > 0, cores())
    return _keeping(space, np.concatenate(list(blocks))), (test.note,) if test.note else ()


def _by_state(states: VariableLabels, actions_of: Callable[[Any], Any]) -> Space:
    known, counts, pair_action = dict[Any, int](), [], list[int]()
    for state in states:
        try:
            own = [known.setdefault(action, len(known)) for action in dict.fromkeys(actions_of(state))]
        except Exception as error:
            raise InputError(f"listing the actions of state ({state}) failed with {cause(error)}.") from error
        counts.append(len(own))
        pair_action += own
        check_size(pairs=len(pair_action))
    space = Space(states, Labels("action", list(known)), offsets(np.array(counts)), np.array(pair_action, INDEX))
    return _keeping(space, np.ones(space.pairs, bool))


def _keeping(space: Space, kept: Flags) -> Space:
    if not kept.any():
        raise InputError("no state has an action that is allowed, so there is nothing to decide.")
    return Space(space.states, space.actions, offsets(kept)[space.first_pair], space.pair_action[kept])


class EventModel:
    def __init__(self, space: Space, events: Any, transition: Any, stored: bool | None, tail: float, rescale: bool):
        self._events_take_period = is_function(events) and _takes_period("events", events, ["state", "action"])
        self._takes_period = _takes_period("transition", transition, ["state", "action", "event"])
        self._is_listed_by_period = isinstance(events, list | tuple)
        if self._is_listed_by_period and not events:
            raise InputError("events is an empty list. A list has one distribution for each period.")
        self._has_periods = self._events_take_period or self._takes_period or self._is_listed_by_period
        # They may be called long after this, when the user has changed their parameters for another model.
        if self._has_periods or stored is False or space.pairs > 10**5:
            events, transition = snapshot(events), snapshot(transition)
        self._events, self._transition = events, Transition(transition, space)
        self._space, self._stored, self._reader = space, stored, EventReader(tail, rescale)
        self._shared = (
            None if self._events_take_period or self._is_listed_by_period else self._reader.read(events, space)
        )

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_events": ByValue(self._events)}

    def dynamics(self) -> tuple[Checked | Unstored | ByPeriod, tuple[str, ...]]:
        if not self._has_periods:
            return self._build(0)
        first = self._build(0)  # so that a fault shows now
        return ByPeriod(self._build, first, len(self._events) if self._is_listed_by_period else None), ()

    def _build(self, period: int) -> tuple[Checked | Unstored, tuple[str, ...]]:
        given = self._events[period] if self._is_listed_by_period else self._events
        events = self._shared or self._reader.read(given, self._space, period, self._events_take_period)
        if (count := events.count(self._space.pairs)) > MAX_EVENTS:
            raise InputError(f"the model has {count:,} events over all its pairs, and the limit is {MAX_EVENTS:,}.")
        lister = Lister(self._space, events, self._transition, (period,) if self._takes_period else ())
        times = _PERIODS_EXPECTED if self._has_periods or self._stored is False else 1
        sample = self._transition.prepare(events, lister.period, times)
        notes = (*events.notes, *filter(None, [self._transition.note]))
        outcomes = (
            count if count <= MOST_STORED else len(lister.block(sample)[0].landing) * self._space.pairs // len(sample)
        )
        if outcomes <= MOST_STORED if self._stored is None else self._stored:
            check_size(outcomes=outcomes // 2)  # an estimate, which must not refuse what would fit
            return listed(lister, threads=cores()), notes
        dynamics = Unstored.of(lister)
        return dynamics, (*notes, f"Its {dynamics.outcomes:,} outcomes are not stored, but computed for each sweep.")
