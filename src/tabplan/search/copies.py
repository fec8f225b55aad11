"""Searching an environment that can only be stepped, on copies of it."""

import contextlib
import functools
import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..mdp.environment import Environment
from ..mdp.simulator import Simulator
from ..runtime.errors import InputError, cause
from ..runtime.rng import seed_generator
from ..runtime.tiering import current_workload
from ..runtime.types import NONE, Label
from ..simulators.python_steps import LATEST, PythonBinding
from .probe import HISTORY, OBSERVATION, TIME, Probe, Prober, shown_by

_LONGEST_PROBE = 1.0  # seconds, in one call
_MOST_UNFINISHED = 8
_probes: dict[tuple[int, str], Probe] = {}  # by environment and labeller, for as long as the environment lives


@dataclass(slots=True, eq=False, repr=False)
class _Snapshot:
    """A copy of an environment: one that is live, or else one that is frozen."""

    observation: Label
    mask: Any
    key: Any
    time: int = 0
    is_cut: bool = False
    live: Any = None
    frozen: bytes = b""

    def __repr__(self) -> str:
        return repr(self.observation)


class EnvironmentBinding(PythonBinding):
    """A simulation steps one live copy from the root to its end, so that what the observations leave out goes along.

    Two copies count as one state if they have in common what the probe found to be sufficient.
    """

    def __init__(self, environment: Environment, capacity: int, resample: Callable[[Any, Any], Any] | None) -> None:
        from ..problems.gym_copies import Copier  # it imports Gymnasium, which is slow

        self._environment, self._resample = environment, resample
        simulator = Simulator(self._step, self._open_actions, environment.gamma, minimize=environment.minimize)
        super().__init__(simulator, capacity)
        real: Any = environment.stepper
        self._copier_for = functools.partial(Copier, real, name=environment.name)
        self._copier, self._sufficient = self._copier_for(self.generator), HISTORY
        if (key := (id(real.env), environment.labeller.description)) not in _probes:
            unfinished = [
                each for each, probe in list(_probes.items()) if probe.calls
            ]  # which keep their environments alive
            for old in unfinished[:-_MOST_UNFINISHED]:
                _probes.pop(old, None)
            _probes[key] = Probe()
            weakref.finalize(real.env, _probes.pop, key, None)
        self._probe = _probes[key]

    def examine(self, until: float) -> None:
        """Go on with the probe, for as long as there is time."""
        probe, until = self._probe, min(until + current_workload().waited, time.perf_counter() + _LONGEST_PROBE)
        if not probe.is_done:
            with self._leaving_the_real_one_alone():
                if probe.calls is None:
                    prober = Prober(self._environment, self._copier_for, probe)
                    if name := prober.state_outside(until):
                        raise self._shares_its_state(name)
                    if time.perf_counter() >= until:  # so that was cut short, and is to be done again
                        return
                    probe.calls = prober.calls()
                while time.perf_counter() < until and not probe.is_done:
                    next(probe.calls, None)
            probe.calls = None if probe.is_done else probe.calls
        if probe.differs[HISTORY] and not self._resample:
            raise InputError(
                f"{self._environment.name} hides something that is drawn at random: two copies that had shown the same "
                "went on differently. A search on plain copies would see it. Pass resample=, a function of (copy, rng) "
                "that draws anew, in the copy, what the observation does not show. If you know that nothing is hidden, "
                "it may do nothing."
            )

    @contextlib.contextmanager
    def _leaving_the_real_one_alone(self) -> Iterator[None]:
        real: Any = self._environment.stepper
        before, attributes = self._copier.freeze(), dict(vars(real.env.unwrapped))
        yield
        if self._copier.freeze() != before:
            vars(real.env.unwrapped).update(attributes)
            self._probe.is_done, self._probe.calls = False, None
            raise self._shares_its_state("itself")

    def _shares_its_state(self, what: str) -> InputError:
        return InputError(
            f"a copy of {self._environment.name} would change the real one, since it reaches {what} through a global "
            "or its class. Keep all of its state in its own attributes, or give a tp.Simulator."
        )

    def prepare(self, seed: int, mask: Any, until: float) -> None:
        """Before each decision, with the mask that the caller gave."""
        self.examine(until)
        self._has_mask, self._seed = mask is not None, seed

    def enter(self, state: Label) -> int:
        """The search starts from the real environment as it stands, which `state` must be the observation of."""
        sufficient = HISTORY if self._resample else self._probe.sufficient
        if len(self._states) > 1 and not sufficient == self._sufficient == OBSERVATION:
            return NONE
        self._sufficient, self.states_may_repeat = sufficient, sufficient != HISTORY
        seed_generator(self.compiled.generator_state, self._seed)
        observation, mask, frozen = self._at_start() if state is None else self._as_it_stands(state)
        shown = shown_by(self._environment, observation, mask)
        self._now = _Snapshot(shown[0], mask, shown, frozen=frozen)
        if (root := super().enter(self._now)) != NONE:
            self._states[root] = self._now
        return root

    def _at_start(self) -> tuple[Any, Any, bytes]:
        copy = self._copier.thaw(self._copier.freeze(), hide=False)
        if copy.has_begun():
            raise InputError(f"say which state {self._environment.name} is in: pass its observation as state=.")
        return *copy.reset(None), self._copier.freeze(copy)

    def _as_it_stands(self, observation: Any) -> tuple[Any, Any, bytes]:
        real: Any = self._environment.stepper
        name, masks = self._environment.name, self._probe.masks
        if not real.has_begun():
            raise InputError(f"{name} cannot be put in a state. Reset it, and pass its observation; or pass none.")
        mask = real.mask(observation, {})
        if mask is None and not (self._has_mask or all(each.all() for each in masks.values())):
            mask = masks.get(self._environment.labeller(observation), real.latest_mask())
            if mask is None:
                raise InputError(
                    f'{name} gives its mask in `info`, and does not keep it. Pass action_mask=info["action_mask"].'
                )
        return observation, mask, self._copier.freeze()

    def label(self, state: int) -> Any:
        return self._states[state].observation

    def all_actions(self) -> Sequence[Label]:
        return self._environment.actions

    @contextlib.contextmanager
    def searching(self, root: int) -> Iterator[None]:
        """An error of `resample` is not the step's."""
        try:
            yield
        except InputError as error:
            raise error.__cause__ if isinstance(error.__cause__, InputError) else error from None

    def _has_changed(self, state: int) -> bool:
        return False

    def _open_actions(self, snapshot: _Snapshot) -> list[Label]:
        return list(self._environment.actions_in(snapshot.observation, snapshot.mask))

    def _step(self, snapshot: _Snapshot, action: Label, rng: Any) -> tuple[Any, float, bool]:
        if snapshot.is_cut:  # an old outcome that was drawn again
            return snapshot, 0.0, True
        copy = snapshot.live or self._copier.thaw(snapshot.frozen)
        if snapshot is self._now and self._resample:
            self._draw_anew(copy.env, self._resample)
        observation, reward, terminated, truncated, mask = copy.step(action)
        if terminated:
            return None, reward, True
        shown, now = shown_by(self._environment, observation, mask), snapshot.time + 1
        key = {OBSERVATION: shown, TIME: (shown, now), HISTORY: (hash(snapshot.key), action, shown)}[self._sufficient]
        return _Snapshot(shown[0], mask, key, now, truncated, copy), reward, False

    def _draw_anew(self, copy: Any, resample: Callable[[Any, Any], Any]) -> None:
        before = set(vars(copy))
        try:
            resample(copy, self.generator)
        except Exception as error:
            raise InputError(f"resample failed with {cause(error)}.") from error
        for name in (vars(copy).keys() - before) & vars(copy.unwrapped).keys() if copy is not copy.unwrapped else ():
            raise InputError(f"resample set {name} on a wrapper, where it has no effect. Set copy.unwrapped.{name}.")

    def _stepper(self, reward_out: Any) -> Callable[[int, int], int]:
        step, states = super()._stepper(reward_out), self._states

        def on_step(number: int, choice: int) -> int:
            count = step(number, choice)
            return -count if count and states[LATEST].is_cut else count

        return on_step

    def _keeper(self) -> Callable[[int, int], int]:
        self._key_of = lambda snapshot: snapshot.key
        keep, states = super()._keeper(), self._states

        def on_keep(number: int, add: int) -> int:
            latest = states[number]
            known = keep(number, add)
            if known != NONE and latest.live and (states[known] is latest or states[known].is_cut > latest.is_cut):
                states[known] = replace(latest, live=None, frozen=self._copier.freeze(latest.live))
            states[number] = latest  # the live copy goes on alone
            return known

        return on_keep
