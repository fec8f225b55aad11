"""A check of whether an environment's observation tells all that matters. It is not a proof.

Copies are reset with a few seeds, and walk at random. Where two show the same observation, both go on with the same
actions and the same random numbers. If they then differ, the observation has left something out.
"""

import contextlib
import itertools
import random
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..mdp.environment import Environment
from ..problems.outside_state import OutsideState
from ..runtime.rng import open_generator, seed_generator

HISTORY, TIME, OBSERVATION = 0, 1, 2
"""What two copies can have in common: all that they have shown, the observation and its time, or just that."""

_WALKS, _WALK_STEPS, _RESETS = 12, 16, 48
_STEPS_COMPARED = (400, 200, 400)  # for each of the three
_LONG_COMPARISON, _SHORT_COMPARISON = 150, 20
_REPEATS, _OUTSIDE_STEPS = 4, 4


def shown_by(environment: Environment, observation: Any, mask: Any) -> tuple[Any, bytes | None]:
    return environment.labeller(observation), None if mask is None else mask.tobytes()


class Probe:
    """It goes on one call of the environment at a time, so that it can be fitted in around deadlines."""

    def __init__(self) -> None:
        self.is_done = self.has_seen_repeats = False
        self.differs = [False, False, False]  # whether two copies with that in common have behaved differently
        self.has_failed = False  # to be reset, or to repeat itself
        self.masks: dict[Any, Any] = {}  # by observation, where they came with the `info`
        self.calls: Iterator[None] | None = None

    @property
    def sufficient(self) -> int:
        """The least that two copies must have in common to be taken for the same."""
        if (
            self.has_failed
            or self.differs[HISTORY]
            or self.differs[TIME]
            or not (self.is_done and self.has_seen_repeats)
        ):
            return HISTORY
        return TIME if self.differs[OBSERVATION] else OBSERVATION


class Prober:
    def __init__(
        self, environment: Environment, copier_for: Callable[[np.random.Generator], Any], found: Probe
    ) -> None:
        generator, self._generator_state = open_generator()
        self._environment, self._copier, self._found = environment, copier_for(generator), found
        self._start = self._copier.freeze()
        self._first: dict[Any, bytes] = {}
        self._steps_left, self._comparisons = list(_STEPS_COMPARED), [0, 0, 0]

    def state_outside(self, until: float) -> str | None:
        """The name of something outside the environment that its steps change, and that changes what they do.

        That sets state apart from a log or a counter. Whatever was changed is put back.
        """
        from ..problems.gym_stepper import layers_of

        real: Any = self._environment.stepper
        outside, runs, names = OutsideState(layers_of(real.env)), list[Any](), list[str]()
        with contextlib.suppress(Exception):
            for restores in False, True, True:
                copy, seen = self._copy(self._start, 0), list[Any]()
                runs.append(seen)
                for action in itertools.islice(itertools.cycle(self._environment.actions), _OUTSIDE_STEPS):
                    if time.perf_counter() >= until or (seen and seen[-1][0]):
                        break
                    observation, reward, terminated, truncated, mask = copy.step(action)
                    seen.append((terminated or truncated, reward, shown_by(self._environment, observation, mask)))
                if not (names := names or outside.changed()):
                    break
                if restores:
                    outside.restore()
        outside.restore()
        is_state = len(runs) == 3 and runs[0] == runs[2] != runs[1] and time.perf_counter() < until
        return names[0].replace("cell_contents", "a variable") if is_state else None

    def calls(self) -> Iterator[None]:
        """Whatever fails here fails again in the search, which says where. But that may never need a reset."""
        try:
            for seed in range(_RESETS):
                yield from self._walk(seed, _WALK_STEPS if seed < _WALKS else 0)
        except Exception:
            self._found.has_failed = True
        self._found.is_done = True

    def _walk(self, seed: int, steps: int) -> Iterator[None]:
        """Walks take the same actions in threes, so that some have their whole history in common."""
        copy, choices = self._copy(self._start, seed, hide=False), random.Random(seed // 3)
        history: Any = None
        observation, mask = copy.reset(seed)
        self._copier.take_over(copy)
        for now in itertools.count():
            yield
            shown = shown_by(self._environment, observation, mask)
            history = history, shown
            if mask is not None and copy.mask(observation, {}) is None:
                self._found.masks[shown[0]] = mask
            yield from self._meet(copy, observation, mask, [history, (shown, now), shown])
            if now == steps:
                return
            seed_generator(self._generator_state, 1000 * seed + now)
            history = history, (action := self._action(observation, mask, choices))
            observation, _, terminated, truncated, mask = copy.step(action)
            if terminated or truncated:
                return

    def _meet(self, copy: Any, observation: Any, mask: Any, keys: list[Any]) -> Iterator[None]:
        """Compare a copy with the earlier one that it has the most in common with."""
        frozen, found = self._copier.freeze(copy), self._found
        earlier = [self._first.setdefault((kind, key), frozen) for kind, key in enumerate(keys)]
        kind = next((kind for kind, other in enumerate(earlier) if other is not frozen), None)
        found.has_seen_repeats |= kind in (TIME, OBSERVATION)
        if kind is None or earlier[kind] == frozen or found.differs[kind] or self._steps_left[kind] <= 0:
            return
        self._comparisons[kind] += 1
        seed = self._comparisons[kind]
        steps = _LONG_COMPARISON if seed == 1 else _SHORT_COMPARISON
        ours, theirs = list[Any](), list[Any]()
        yield from self._go_on(frozen, observation, mask, seed, steps, ours)
        yield from self._go_on(earlier[kind], observation, mask, seed, steps, theirs)
        self._steps_left[kind] -= len(ours) + len(theirs)
        if any(one != other for one, other in zip(ours, theirs)):
            # An environment that draws from elsewhere, such as a global generator, differs even from itself.
            for one, seen in [(frozen, ours), (earlier[kind], theirs)] * _REPEATS:
                yield from self._go_on(one, observation, mask, seed, len(seen), again := list[Any]())
                found.has_failed |= again != seen
            found.differs[kind] = not found.has_failed

    def _go_on(
        self, frozen: bytes, observation: Any, mask: Any, seed: int, steps: int, seen: list[Any]
    ) -> Iterator[None]:
        copy, choices = self._copy(frozen, seed), random.Random(-seed)
        for _ in range(steps):
            observation, reward, terminated, truncated, mask = copy.step(self._action(observation, mask, choices))
            yield
            seen.append((reward, terminated or shown_by(self._environment, observation, mask)))
            if terminated or truncated:
                return

    def _copy(self, frozen: bytes, seed: int, hide: bool = True) -> Any:
        seed_generator(self._generator_state, seed)
        return self._copier.thaw(frozen, hide)

    def _action(self, observation: Any, mask: Any, choices: random.Random) -> Any:
        actions = self._environment.actions_in(observation, mask)
        return actions[int(choices.random() * len(actions))]
