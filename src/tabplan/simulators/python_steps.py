"""A simulator that Python steps."""

import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..mdp.costs import oriented
from ..mdp.functions import action_function
from ..mdp.hashing import is_hashable
from ..mdp.keys import as_key, is_same_state
from ..mdp.limits import LARGEST_REWARD, check_ending
from ..mdp.simulator import Simulator, actions_failure, dead_end, step_failure
from ..runtime.errors import InputError, cause
from ..runtime.interpreter import for_our_code
from ..runtime.kernels import index_checked
from ..runtime.marks import calls_python, part
from ..runtime.primitives import call_python
from ..runtime.rng import has_drawn, open_generator, steer_generator
from ..runtime.types import NONE, Floats, Indices, Label
from .contract import Binding, Sampled
from .players import Players, reward_reader

LATEST = 0
"""The number of the state that the latest step led to."""


_CONTAINERS = (tuple, list, dict, set, bytearray, np.ndarray)
_CHECKED_FOR_CHANGE = 16  # of the kept states, after each search


@calls_python
@part
class PythonSimulator(NamedTuple):
    on_step: int
    on_keep: int
    reward: Floats  # (1,)
    generator_state: Indices
    players: Players
    deterministic: bool

    branches, branch = Sampled.branches, Sampled.branch  # type: ignore[misc]

    def step(self, state: int, choice: int, uniform: float) -> tuple[int, float, int]:
        steer_generator(self.generator_state, uniform)
        choices = call_python(self.on_step, state, choice)
        self.players.latest[0]["has_drawn"] = has_drawn(self.generator_state)
        return LATEST, self.reward[0], choices

    def keep(self, state: int, add: bool) -> int:
        return call_python(self.on_keep, state, add)


class PythonBinding(Binding):
    """Each kept state has its key and its actions at the same place in two other lists."""

    calls_python = True

    def __init__(self, simulator: Simulator, capacity: int) -> None:
        self._take_from(simulator)
        self._simulator, self._capacity, self._root = simulator, capacity, NONE
        self._actions_of = action_function(index_checked(simulator.actions))
        self._key_of = _key_function(simulator.key)
        self._states: list[Any] = [None]
        self._keys: list[Any] = [None]
        self._legal: list[Sequence[Label]] = [()]
        self._numbers: dict[Any, int] = {}
        self.generator, generator_state = open_generator()
        reward = np.zeros(1)
        self._callbacks = self._stepper(reward.data), self._keeper()
        on_step, on_keep = map(id, self._callbacks)
        self.compiled = PythonSimulator(on_step, on_keep, reward, generator_state, self.players, self.is_deterministic)

    def _stepper(self, reward_out: Any) -> Callable[[int, int], int]:
        # A closure over locals: this runs for every step of every rollout.
        states, legal, actions_of, generator = self._states, self._legal, self._actions_of, self.generator
        simulator, sign = self._simulator, oriented(self._simulator, 1.0)
        step, is_game, has_turn = index_checked(simulator.step), simulator.players > 1, simulator.turn is not None
        read, latest = reward_reader(self.players, sign), for_our_code(self.players.latest)[0]

        def on_step(number: int, choice: int) -> int:
            state, action, result = states[number], legal[number][choice], None
            try:
                result = after, reward, terminated = step(state, action, generator)
                reward_out[0] = gain = read(reward) if is_game else sign * reward
                if not -LARGEST_REWARD <= gain <= LARGEST_REWARD:
                    raise ValueError("the reward is not finite")
                if terminated:
                    check_ending(reward, terminated)
                    return 0
            except Exception as error:
                raise step_failure(error, state, action, result) from error
            try:
                actions = actions_of(after)
                states[LATEST], legal[LATEST] = after, actions if isinstance(actions, (list, tuple)) else list(actions)
            except Exception as error:
                raise actions_failure(after, error) from error
            if not legal[LATEST]:
                raise InputError(f"action {action!r} in state {state!r} leads to {dead_end(after)}")
            if has_turn:
                latest.turn = simulator.mover(after)
            return len(legal[LATEST])

        return on_step

    def _keeper(self) -> Callable[[int, int], int]:
        states, keys, legal, numbers = self._states, self._keys, self._legal, self._numbers
        key_of, capacity = self._key_of, self._capacity

        def on_keep(number: int, add: int) -> int:
            known = numbers.get(key := key_of(states[number]), NONE)
            if known != NONE:  # the kept one stands for it, since an equal state may list its actions in another order
                states[number], legal[number] = states[known], legal[known]
            elif add and len(states) <= capacity:
                known = numbers[key] = len(states)
                states.append(states[number])
                keys.append(key)
                legal.append(tuple(legal[number]))
            return known

        return on_keep

    def enter(self, state: Label) -> int:
        if self._root != NONE and self._has_changed(self._root):  # the caller's own loop may change it in place
            return NONE
        try:
            self._states[LATEST], self._legal[LATEST] = state, list(self._actions_of(state))
        except Exception as error:
            raise actions_failure(state, error) from error
        self._root = int(self._callbacks[1](LATEST, True))
        # A key may join mirror images, whose best actions differ.
        is_another = self._simulator.key and self._root != NONE and not is_same_state(self._states[self._root], state)
        return NONE if is_another else self._root

    def _has_changed(self, state: int) -> bool:
        return bool(self._key_of(self._states[state]) != self._keys[state])

    def label(self, state: int) -> Any:
        return self._states[state]

    def actions(self, state: int) -> Sequence[Label]:
        return self._legal[state]

    @contextlib.contextmanager
    def searching(self, root: int) -> Iterator[None]:
        """A state that is changed in place makes nonsense of the search, and is the cause of any error in it."""
        state = self._states[root]
        fields = vars(state) if "__dict__" in dir(state) else {}
        before = {name: repr(value) for name, value in fields.items() if value is not None}
        try:
            yield
        finally:
            # An object may fill a cache of its own, so a private field counts only if the object itself came back.
            watched = [name for name in before if self._states[LATEST] is state or not name.startswith("_")]
            changed = [f"the {name} of " for name in watched if repr(fields.get(name)) != before[name]]
            some = [root, *range(1, len(self._states), len(self._states) // _CHECKED_FOR_CHANGE + 1)]
            if changed or any(isinstance(self._states[each], _CONTAINERS) and self._has_changed(each) for each in some):
                raise InputError(
                    f"the step changed {''.join(changed[:1])}its state in place. It must return a new one."
                )

    def retain(self, states: Indices) -> Indices:
        kept = states.tolist()
        for column in self._states, self._keys, self._legal:
            column[1:] = [column[number] for number in kept]
        self._numbers.clear()
        self._numbers.update(zip(self._keys[1:], itertools.count(1)))
        self._root = kept.index(self._root) + 1 if self._root in kept else NONE
        return np.arange(1, len(kept) + 1)


def _key_function(key: Callable[[Any], Any] | None) -> Callable[[Any], Any]:
    def key_of(state: Any) -> Any:
        if key is None and type(state) is int:
            return state
        try:
            if key is None:
                return as_key(state)
            return own if is_hashable(own := key(state)) else as_key(own)
        except Exception as error:
            how = "key failed" if key else "give the Simulator key=, a function that says which states are the same"
            raise InputError(
                f"{how}: state {state!r:.200} could not be told from others, for {cause(error)}."
            ) from error

    return key_of
