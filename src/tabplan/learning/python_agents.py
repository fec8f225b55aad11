"""An agent that is a plain Python class, with `act` and `observe`. It runs in the one loop, which calls out to it."""

import contextlib
import copy
import dataclasses
import random
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from ..mdp.problem import Problem
from ..runtime.errors import InputError, cause, check_count, unknown
from ..runtime.faults import place_of
from ..runtime.kernels import Kernel
from ..runtime.marks import part
from ..runtime.parameters import named_parameters
from ..runtime.primitives import call_python
from ..runtime.rng import Rng
from ..runtime.types import NONE, Floats, Indices, Records
from .agent import Agent
from .counts import Counts
from .learner import Learner
from .search_control import RandomPairs
from .settings import Settings, new_agent
from .signatures import Call
from .values import Values

_ACT, _OBSERVE = range(2)
_STEP = np.dtype([(name, np.int64) for name in ("pair", "successor", "is_over")] + [("reward", float)])
# What a constructor is given, if it has a parameter of that name.
_OFFERED: dict[str, Callable[[Problem, int], Any]] = {
    "states": lambda problem, seed: list(problem.states),
    "actions": lambda problem, seed: list(problem.actions),
    "n_states": lambda problem, seed: len(problem.states),
    "n_actions": lambda problem, seed: len(problem.actions),
    "gamma": lambda problem, seed: problem.gamma,
    "problem": lambda problem, seed: problem,
    "seed": lambda problem, seed: seed,
    "rng": lambda problem, seed: np.random.default_rng([seed, 1]),  # not the stream that a random task is made from
}
_OF_ACTIONS = ("actions", "n_actions")


@part
class CallsPython(NamedTuple):
    """Both the way of acting and the update rule."""

    bridge: Indices  # (1,)
    step: Records  # (1,) the one that the agent has yet to hear of. Its pair is NONE if there is none

    def act(self, agent: Agent, state: int, rng: Rng) -> int:
        return call_python(self.bridge[0], _ACT, state)

    def direct(self, agent: Agent, pair: int, successor: int, reward: float) -> float:
        step = self.step[0]
        step["pair"], step["successor"], step["reward"], step["is_over"] = pair, successor, reward, 0
        return 0.0

    def on_episode_end(self, agent: Agent, terminated: bool) -> None:
        self.step[0]["is_over"] = 1

    def spend_planning(self, agent: Agent, rng: Rng, budget: int) -> int:
        """By now it is known whether the episode was cut."""
        if self.step[0]["pair"] != NONE:
            call_python(self.bridge[0], _OBSERVE, 0)
        return 0

    def backup(self, agent: Agent, pair: int, rng: Rng) -> float:
        return 0.0


def is_python_agent(agent: Any) -> bool:
    """Either method will do, so that the lack of the other can be named."""
    return not isinstance(agent, Learner | Settings) and bool({"act", "observe"} & set(dir(agent)))


@dataclass(frozen=True, kw_only=True, repr=False)
class PythonAgent(Settings):
    """Its settings are the other parameters of its class's constructor, or the attributes of its instance."""

    source: Any = None
    options: Mapping[str, Any] = dataclasses.field(default_factory=dict)

    def __post_init__(self) -> None:
        wanted = {"act": "act(state)", "observe": "observe(state, action, reward, next_state, terminated)"}
        for method in sorted(wanted.keys() - dir(self.source)):
            raise InputError(f"{self.title} needs a method {wanted[method]}.")

    def __repr__(self) -> str:
        return f"{self.title}({', '.join(f'{name}={value!r}' for name, value in self.options.items())})"

    @property
    def title(self) -> str:
        return str((self.source if isinstance(self.source, type) else type(self.source)).__name__)

    def by_name(self) -> dict[str, Any]:
        if not isinstance(self.source, type):
            attributes = getattr(self.source, "__dict__", {}).items()
            return {name: value for name, value in attributes if isinstance(value, str | int | float)} | {
                **self.options
            }
        own = [each for each in named_parameters(self.source) if each.name not in _OFFERED]
        return {each.name: None if each.default is each.empty else each.default for each in own} | {**self.options}

    def names(self) -> list[str]:
        return list(self.by_name())

    def changes(self) -> dict[str, Any]:
        return dict(self.options)

    def stored(self) -> dict[str, Any]:
        return {"class": self.title} | self.by_name()

    def replace(self, **settings: Any) -> Self:
        for name in settings.keys() - self.names():
            raise unknown(f"{self.title} setting", name, self.names())
        return dataclasses.replace(self, options={**self.options, **settings})

    def made(self, problem: Problem, seed: int) -> Any:
        """A fresh one, for a run."""
        if not isinstance(self.source, type):
            copies: dict[int, Any] = {}
            agent = copy.deepcopy(self.source, copies)
            for name, value in self.options.items():
                setattr(agent, name, value)
            _reseed(list(copies.values()), seed)
            return agent
        parameters = named_parameters(self.source)
        finding = problem.space.finding
        for each in parameters:
            if finding and (each.name in ("states", "n_states") or (each.name in _OF_ACTIONS and finding.actions_of)):
                raise InputError(
                    f"{self.title} takes {each.name}, which {problem.name} does not list beforehand. For it to grow "
                    "with what is found, keep its values in a dict, and write act(state, actions)."
                )
        given = {each.name: _OFFERED[each.name](problem, seed) for each in parameters if each.name in _OFFERED}
        for name in (each.name for each in parameters if each.default is each.empty):
            if name not in given and name not in self.options:
                raise InputError(
                    f"{self.title}'s parameter {name!r} needs a default, or else one of these names: "
                    f"{', '.join(_OFFERED)}."
                )
        return self.source(**given, **self.options)

    def is_numbered(self, what: str) -> bool:
        """Whether it takes its "states", or its "actions", as positions. It does if it asks only how many there are."""
        asked = {each.name for each in named_parameters(self.source)} if isinstance(self.source, type) else set()
        return bool(getattr(self.source, "numbered", f"n_{what}" in asked and what not in asked))

    def assemble(self, problem: Problem) -> Agent:
        space, calls = problem.space, CallsPython(np.zeros(1, np.int64), np.array([(NONE, 0, 0, 0.0)], _STEP))
        return new_agent(space, problem.gamma, Values.initial(space), Counts.empty(space), RandomPairs(), calls, calls)

    def new_learner(self, problem: Problem, seed: int | None, track_updates: bool) -> Learner:
        return PythonLearner(self, problem, seed, track_updates)


def _reseed(things: list[Any], seed: int) -> None:
    """Copies of a generator, or of a Gymnasium space that has one, would give every run the same draws."""
    seeds = np.random.default_rng(seed)
    for thing in things:
        if isinstance(thing, np.random.Generator):
            thing.bit_generator.state = type(thing.bit_generator)(seeds.integers(2**32)).state
        elif isinstance(thing, random.Random | np.random.RandomState) or {"sample", "np_random"} <= set(dir(thing)):
            thing.seed(int(seeds.integers(2**32)))


class PythonLearner(Learner):
    """`inner` is the user's agent. It has the global generators of `random` and NumPy to itself, seeded for the run."""

    needs_labels_at_once = True

    def __init__(self, settings: PythonAgent, problem: Problem, seed: int | None, track_updates: bool) -> None:
        super().__init__(settings, problem, seed, track_updates)
        self._title, own_seed = settings.title, self.drawn_seed() >> 32
        self._generators: Any = random.Random(own_seed).getstate(), np.random.RandomState(own_seed).get_state()
        with self._own_generators(), self._blamed("__init__"):
            self.inner = settings.made(problem, own_seed if seed is None else seed)
        self._calls = {name: Call(self._title, name, getattr(self.inner, name)) for name in ("act", "observe")}
        self._is_numbered = settings.is_numbered("states"), settings.is_numbered("actions")

    @property
    def _states(self) -> Any:
        """As it knows them, and so are the actions."""
        return range(len(self.problem.states)) if self._is_numbered[0] else self.problem.states

    @property
    def _actions(self) -> Any:
        return range(len(self.problem.actions)) if self._is_numbered[1] else self.problem.actions

    def observe(self, *transition: Any, **named: Any) -> None:
        super().observe(*transition, **named)
        self.plan(0)

    def save(self, path: str | Path) -> None:
        raise InputError(f"{self._title} is your own code, which tabplan cannot save. It is `agent.inner`.")

    def _report_now(self) -> tuple[Floats, Indices]:
        """Its values are not known. Its policy is that of its `policy`, a method or a mapping, if it has one."""
        space, policy = self.problem.space, getattr(self.inner, "policy", None)
        chosen = np.full(len(space.states), NONE)
        # A look at the policy must not change the run, and a method may draw from the agent's generator.
        with contextlib.suppress(TypeError):  # what holds an open file cannot be copied
            policy = copy.deepcopy(policy, {id(self.problem): self.problem}) if callable(policy) else policy
        with self._own_generators(keep=False), self._blamed("policy"):
            for state in np.flatnonzero(space.action_counts).tolist() if policy is not None else ():
                key, chosen[state] = self._states[state], space.first_pair[state]
                if not isinstance(policy, Mapping) or key in policy:
                    chosen[state] = self._pair(state, policy(key) if callable(policy) else policy[key])  # type: ignore[index]
        return np.full(space.pairs, np.nan), chosen

    def _call(self, kernel: Kernel[..., Any], *arguments: Any) -> Any:
        self.parts.acting.bridge[0] = id(bridge := self._answer)
        with self._own_generators():
            result = super()._call(kernel, *arguments)
        del bridge  # it had to outlive the call
        return result

    def _answer(self, request: int, state: int) -> int:
        try:
            return self._act(state) if request == _ACT else self._tell()
        except Exception as error:
            raise self._failure("act" if request == _ACT else "observe", error) from error

    def _act(self, state: int) -> int:
        space, closed, act = self.problem.space, self.parts.seen.closed, self._calls["act"]
        actions = mask = None
        if act.asked - {0}:
            pairs = space.pairs_of(state)
            positions = space.pair_action[pairs.start : pairs.stop][~closed[pairs.start : pairs.stop]]
            actions = [self._actions[position] for position in positions.tolist()]
            mask = np.bincount(positions, minlength=len(space.actions)).astype(np.int8)
        if closed[pair := self._pair(state, act(self._states[state], actions, mask))]:
            raise InputError(f"{space.describe(pair)} is ruled out by the action mask. Write act(state, actions).")
        return pair

    def _pair(self, state: int, action: Any) -> int:
        space = self.problem.space
        if isinstance(self._actions, range):
            action = space.actions[check_count("an action", action, 0, len(space.actions) - 1)]
        return space.pair_in(state, action)

    def _tell(self) -> int:
        space, step = self.problem.space, self.parts.acting.step
        pair, successor, is_over, reward = step.item(0)
        step["pair"], ends = NONE, successor == self.parts.end
        state, action = self._states[space.pair_state.item(pair)], self._actions[space.pair_action.item(pair)]
        after = state if ends else self._states[successor]
        self._calls["observe"](state, action, reward, after, ends, bool(is_over) and not ends)
        return 0

    def _failure(self, method: str, error: Exception) -> InputError:
        fault = str(error) if isinstance(error, InputError) else cause(error)
        known = (self._states, self._actions) if method != "__init__" else ()
        if isinstance(error, InputError | IndexError) and any(
            labels and labels[-1] != len(labels) - 1 for labels in known
        ):
            fault += " (It is given labels. For numbers from 0, give its class the attribute numbered = True.)"
        return InputError(f"{place_of(error)}{self._title}.{method} failed: {fault}")

    @contextlib.contextmanager
    def _blamed(self, method: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            raise self._failure(method, error) from error

    @contextlib.contextmanager
    def _own_generators(self, keep: bool = True) -> Iterator[None]:
        def swap(states: Any) -> Any:
            former = random.getstate(), np.random.get_state()
            random.setstate(states[0])
            np.random.set_state(states[1])
            return former

        outside = swap(self._generators)
        try:
            yield
        finally:
            own = swap(outside)
            self._generators = own if keep else self._generators
