"""An agent's settings, and the chapter's algorithms as presets of them."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..mdp.costs import oriented
from ..mdp.limits import LARGEST_REWARD
from ..mdp.problem import MDP, Problem
from ..runtime.errors import InputError, check_number, one_of
from ..runtime.marks import methods_of
from ..runtime.memory import sparse_copy
from .acting import EpsilonGreedy, GreedyWithBonus, Softmax
from .agent import Agent
from .counts import Counts
from .discount import reviewed_discount
from .experience import Experience
from .known import KnownModel
from .last_outcome import LastOutcome
from .learner import Learner
from .parts import complete, own_part
from .search_control import Prioritized, RandomPairs, RandomStates, Sweeps, Trajectories
from .settings import Settings
from .update import BonusUpdate, ExpectedUpdate, FixedStep, SampleUpdate, StepByCount
from .values import Values

_MODELS: dict[str, Any] = {"counts": Counts, "last": LastOutcome, "known": KnownModel}
_CHOICES = {
    "model": list(_MODELS),
    "search": ["pairs", "states", "sweeps", "trajectories", "prioritized"],
    "update": ["sample", "expected"],
    "acting": ["epsilon-greedy", "softmax"],
    "bonus": ["planning", "acting"],
}


@dataclass(frozen=True, kw_only=True, repr=False)
class Dyna(Settings):
    """The Dyna loop, with any model, search control, update rule and way of acting.

    Each of those four is a name, a part of your own, or a function that makes one from the problem's `Space`.

    planning_steps: The most planning updates after each real step.
    model: "counts" (frequencies, forgotten when the world changes), "last" (the book's), or "known".
    search: "pairs", "states", "sweeps", "trajectories" or "prioritized".
    update: "sample" or "expected".
    acting: "epsilon-greedy" or "softmax".
    alpha: A fixed step size. By default it is 1 for expected updates and for pairs with one outcome, and falls
        with the count for others. Where the model has no counts ("last", "known"), sample updates take 0.1.
    epsilon: The chance of a random action.
    temperature: The softmax's, in units of value.
    initial_value: Where every value starts. A high one is an optimistic start, or with costs a low one.
    kappa: The size of the bonus for pairs that have not been tried for long.
    bonus: Where that bonus counts: in "planning", as in Dyna-Q+, or in "acting", as in Exercise 8.4.
    threshold: The smallest error that "prioritized" queues, as a share of the largest reward seen.
    """

    planning_steps: int = 10
    model: Any = "counts"
    search: Any = "pairs"
    update: Any = "sample"
    acting: Any = "epsilon-greedy"
    alpha: float | None = None
    epsilon: float = 0.1
    temperature: float = 0.1
    initial_value: float = 0.0
    kappa: float = 0.0
    bonus: str = "planning"
    threshold: float = 1e-9

    def __post_init__(self) -> None:
        super().__post_init__()
        for setting, names in _CHOICES.items():
            if isinstance(given := self.by_name()[setting], str | int | float | None) or setting == "bonus":
                object.__setattr__(self, setting, one_of(setting, given, names))
        if self.alpha is not None:
            check_number("alpha", self.alpha, 0, 1, above=True)
        check_number("epsilon", self.epsilon, 0, 1)
        check_number("temperature", self.temperature, 0, above=True)
        check_number("initial_value", self.initial_value, -LARGEST_REWARD, LARGEST_REWARD)
        check_number("kappa", self.kappa, 0)
        check_number("threshold", self.threshold, 0)
        if self._plans_with_bonus and (self.update != "sample" or self.search in ("prioritized", "trajectories")):
            raise InputError(
                "a bonus in planning needs sample updates, and a search that keeps returning to every pair: "
                "'pairs', 'states' or 'sweeps'. With others, use bonus='acting'."
            )
        if self.kappa and self.bonus == "acting" and self.acting != "epsilon-greedy":
            raise InputError("a bonus in acting needs acting='epsilon-greedy'.")
        if self.kappa and self.model == "known":
            raise InputError("a known model never changes, so a bonus (kappa) has nothing to find.")
        if self.search == "prioritized" and self.planning_steps == 0:
            raise InputError("prioritized sweeping learns only by planning, so planning_steps must be at least 1.")

    @property
    def _plans_with_bonus(self) -> bool:
        return self.kappa > 0 and self.bonus == "planning"

    @property
    def learns_directly(self) -> bool:
        return bool(self.search != "prioritized")

    def ignored(self) -> dict[str, str]:
        readers = {
            "alpha": (isinstance(self.update, str), "the built-in update rules"),
            "epsilon": (self.acting == "epsilon-greedy" or self.search == "trajectories", "epsilon-greedy choices"),
            "temperature": (self.acting == "softmax", "acting='softmax'"),
            "search": (self.planning_steps > 0 or self.model == "known", "agents that plan"),
            "threshold": (self.search == "prioritized", "search='prioritized'"),
            "bonus": (self.kappa > 0, "agents with a kappa above 0"),
        }
        return {name: f"it is read only by {reader}" for name, (is_read, reader) in readers.items() if not is_read}

    def planning_discount(self, problem: Problem, agent: Agent) -> float:
        return reviewed_discount(problem, agent)

    def assemble(self, problem: Problem) -> Agent:
        space = problem.space
        for name, part in ("alpha", self.update), ("epsilon", self.acting), ("temperature", self.acting):
            if not isinstance(part, str) and name in self.changes() and (reason := self.ignored().get(name)):
                warnings.warn(f"{name} has no effect: {reason}, and not by a part of your own.", stacklevel=2)
        values, seen = Values.initial(space, oriented(problem, self.initial_value)), Experience.none(space)
        makers = {"model": self._model, "search": self._search, "update": self._update, "acting": self._acting}
        parts = {
            role: complete(make(problem, values), role)
            if isinstance(given := self.by_name()[role], str)
            else own_part(given, role, space)
            for role, make in makers.items()
        }
        needs = {"expected": ["expected"], "prioritized": ["expected", "first_predecessor", "predecessor"]}
        for name, methods in needs.items():
            wanted = methods if name in (self.update, self.search) and not isinstance(self.model, str) else []
            if lacking := [method for method in wanted if method not in methods_of(type(parts["model"]))]:
                model = type(parts["model"]).__name__
                raise InputError(f"{name!r} needs a model with {' and '.join(lacking)}, which {model} lacks.")
        return Agent(problem.gamma, len(space.states), values, seen, **parts)

    def prepare(self, learner: Learner) -> None:
        if self.model == "known":
            if not isinstance(mdp := learner.problem, MDP):
                raise InputError(f"model='known' needs a table, and {mdp.name} has none.")
            learner.parts = learner.parts._replace(model=KnownModel.of(mdp.space, mdp.sampler))
            learner.parts.seen.know(mdp)
            learner.rescore()

    def _model(self, problem: Problem, values: Values) -> Any:
        return _MODELS[self.model].empty(problem.space)

    def _search(self, problem: Problem, values: Values) -> Any:
        match self.search:
            case "pairs":
                return RandomPairs()
            case "states":
                return RandomStates()
            case "sweeps":
                return Sweeps(np.zeros(1, np.int64))
            case "trajectories":
                longest = problem.max_episode_steps or max(len(problem.states), 100)
                return Trajectories(float(self.epsilon), int(longest), np.zeros(2, np.int64))
        return Prioritized.idle(problem.space, values.best, float(self.threshold), 0.0)

    def _update(self, problem: Problem, values: Values) -> Any:
        if self.update == "expected":
            return ExpectedUpdate(float(self.alpha or 1))
        alpha = self.alpha or (0.1 if self.model in ("last", "known") else None)
        step = FixedStep(float(alpha)) if alpha else StepByCount()
        if self._plans_with_bonus:
            without_bonus = values._replace(q=sparse_copy(values.q), best=sparse_copy(values.best))
            return BonusUpdate(step, float(alpha or 1), float(self.kappa), without_bonus)
        return SampleUpdate(step)

    def _acting(self, problem: Problem, values: Values) -> Any:
        if self.acting == "softmax":
            return Softmax(float(self.temperature))
        if self.kappa and self.bonus == "acting":
            return GreedyWithBonus(float(self.epsilon), float(self.kappa), np.zeros(problem.space.action_counts.max()))
        return EpsilonGreedy(float(self.epsilon))


@dataclass(frozen=True, kw_only=True, repr=False)
class QLearning(Dyna):
    """One-step Q-learning: Dyna with no planning."""

    planning_steps: int = 0


@dataclass(frozen=True, kw_only=True, repr=False)
class DynaQ(Dyna):
    """Dyna-Q: Q-learning, and replays of remembered pairs. The book's is `model="last", alpha=0.1`."""


@dataclass(frozen=True, kw_only=True, repr=False)
class DynaQPlus(Dyna):
    """Dyna-Q+: Dyna-Q with a bonus for pairs that have not been tried for long."""

    kappa: float = 1e-3


@dataclass(frozen=True, kw_only=True, repr=False)
class PrioritizedSweeping(Dyna):
    """Prioritized sweeping: work backwards from the values that have changed most."""

    search: Any = "prioritized"
    update: Any = "expected"
