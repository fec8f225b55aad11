"""Dyna's settings: which parts go into the loop."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..mdp.costs import oriented
from ..mdp.limits import LARGEST_REWARD
from ..mdp.problem import MDP, Problem
from ..runtime.errors import InputError, check_count, check_flag, check_number, one_of
from ..runtime.marks import methods_of
from ..runtime.memory import sparse_zeros
from ..runtime.rng import Rng
from ..runtime.settings import optional
from ..runtime.types import NONE, Floats, Indices
from ..solvers.episodes import can_finish, episode_cut
from .acting import EpsilonGreedy, GreedyWithBonus, Softmax
from .agent import Agent
from .caution import cautious_policy
from .counts import Counts
from .discount import reviewed_discount
from .known import KnownModel
from .last_outcome import LastOutcome
from .learner import Learner
from .multi_step import FirstVisitReturns, GreedyTarget, MultiStep, NStepReturns, PolicyTarget, Recent, Traces
from .parts import own_part
from .roles import ROLES
from .schedules import ByCount, ModelStep, Rate, checked_rate, rate_part
from .search_control import Prioritized, RandomPairs, RandomStates, Sweeps, Trajectories
from .settings import Settings, new_agent
from .summaries import STEP_DECAY
from .update import BonusUpdate, DoubleUpdate, ExpectedUpdate, SampleUpdate
from .values import Values

_MODELS: dict[str, Any] = {"counts": Counts, "last": LastOutcome, "known": KnownModel}
_ON_POLICY = ["sarsa", "expected-sarsa", "monte-carlo"]
_BEYOND_Q_LEARNING = [*_ON_POLICY, "double"]
_MULTI_STEP = ["sample", "sarsa", "expected-sarsa"]
_CHOICES = {
    "model": list(_MODELS),
    "search": ["pairs", "states", "sweeps", "trajectories", "prioritized"],
    "update": ["sample", "expected", *_BEYOND_Q_LEARNING],
    "acting": ["epsilon-greedy", "softmax"],
    "bonus": ["planning", "acting"],
    "trace_kind": ["replacing", "accumulating"],
}
_MOST_STEPS = 100_000


@dataclass(frozen=True, kw_only=True, repr=False)
class Dyna(Settings):
    """The Dyna loop, with any model, search control, update rule and way of acting.

    Each of those four is a name, a part of your own, or a function that makes one from the problem's `Space`.

    planning_steps: The most planning updates after each real step.
    model: "counts" (frequencies, forgotten when the world changes), "last" (the book's), or "known".
    search: "pairs", "states", "sweeps", "trajectories" or "prioritized".
    update: "sample" (Q-learning's), "expected", "sarsa", "expected-sarsa", "double" or "monte-carlo".
    acting: "epsilon-greedy" or "softmax".
    alpha: The step size, or a schedule. By default it is 1 for expected updates and for pairs with one outcome, and
        falls with the count for others. Where the model has no counts ("last", "known"), sample updates take 0.1.
    epsilon: The chance of a random action, or a schedule.
    temperature: The softmax's, in units of value.
    initial_value: Where every value starts. A high one is an optimistic start, or with costs a low one.
    kappa: The size of the bonus for pairs that have not been tried for long.
    bonus: Where that bonus counts: in "planning", as in Dyna-Q+, or in "acting", as in Exercise 8.4.
    threshold: The smallest error that "prioritized" queues, as a share of the largest reward seen.
    n_steps: How many real rewards a return takes in before it relies on the values.
    trace: The lambda of eligibility traces, which are an alternative to `n_steps`.
    trace_kind: "replacing" or "accumulating".
    cautious: Whether a planner's policy guards against luck in states with many actions. If not, it is greedy in `q`.
    """

    planning_steps: int = 10
    model: Any = "counts"
    search: Any = "pairs"
    update: Any = "sample"
    acting: Any = "epsilon-greedy"
    alpha: Any = None
    epsilon: Any = 0.1
    temperature: float = 0.1
    initial_value: float = 0.0
    kappa: float = 0.0
    bonus: str = "planning"
    threshold: float = 1e-9
    n_steps: int = optional(1)
    trace: float = optional(0.0)
    trace_kind: str = optional("replacing")
    cautious: bool = optional(True)

    def __post_init__(self) -> None:
        super().__post_init__()
        for setting, names in _CHOICES.items():
            if isinstance(given := self.by_name()[setting], str | int | float | None) or setting not in ROLES:
                object.__setattr__(self, setting, one_of(setting, given, names))
        if self.alpha is not None:
            object.__setattr__(self, "alpha", checked_rate("alpha", self.alpha, above_zero=True))
        object.__setattr__(self, "epsilon", checked_rate("epsilon", self.epsilon))
        object.__setattr__(self, "n_steps", check_count("n_steps", self.n_steps, 1, _MOST_STEPS))
        check_number("trace", self.trace, 0, 1)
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
        object.__setattr__(self, "cautious", check_flag("cautious", self.cautious))
        self._check_returns()

    def _check_returns(self) -> None:
        if self.n_steps > 1 and self.trace:
            raise InputError("give n_steps or trace, not both: each is a way to look further than one step.")
        if self._looks_further and self.update not in _MULTI_STEP:
            raise InputError("n_steps and trace are defined for Q-learning, SARSA and Expected SARSA alone.")
        if self._looks_further and self._plans_with_bonus:
            raise InputError("a bonus in planning needs one-step updates. With n_steps or trace, use bonus='acting'.")
        if self.search == "prioritized" and (self._looks_further or self.update in _BEYOND_Q_LEARNING):
            raise InputError("prioritized sweeping ranks one-step errors, and needs update='sample' or 'expected'.")
        if self.update == "monte-carlo" and (self.planning_steps or self.model == "known"):
            raise InputError("Monte Carlo learns from whole episodes, and cannot plan. Set planning_steps to 0.")
        if self.update in _ON_POLICY and self.kappa:
            raise InputError(f"update={self.update!r} learns the values of its own policy, and takes no bonus (kappa).")

    @property
    def _looks_further(self) -> bool:
        return self.n_steps > 1 or self.trace > 0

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
            "trace_kind": (self.trace > 0, "agents with a trace above 0"),
        }
        return {name: f"it is read only by {reader}" for name, (is_read, reader) in readers.items() if not is_read}

    def kept_in_grids(self) -> list[str]:
        is_one_step = self.update not in _MULTI_STEP or self.search == "prioritized" or self._plans_with_bonus
        return ["n_steps", "trace"] * is_one_step

    def planning_discount(self, problem: Problem, agent: Agent) -> float:
        return reviewed_discount(problem, agent)

    def assemble(self, problem: Problem) -> Agent:
        space = problem.space
        for name, part in ("alpha", self.update), ("epsilon", self.acting), ("temperature", self.acting):
            if not isinstance(part, str) and name in self.changes() and (reason := self.ignored().get(name)):
                warnings.warn(f"{name} has no effect: {reason}, and not by a part of your own.", stacklevel=2)
        values = Values.initial(space, oriented(problem, self.initial_value))
        makers = {"model": self._model, "search": self._search, "update": self._update, "acting": self._acting}
        parts = {
            role: make(problem, values)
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
        if self.update in _ON_POLICY and "mean_value" not in methods_of(acting := type(parts["acting"])):
            raise InputError(f"{self.update!r} needs {acting.__name__} to have a method mean_value(agent, state).")
        if (
            self.update == "monte-carlo"
            and isinstance(problem, MDP)
            and not (episode_cut(problem, False) or can_finish(problem))
        ):
            raise InputError(
                f"Monte Carlo needs episodes, and those of {problem.name} never end. Set max_episode_steps."
            )
        return new_agent(space, problem.gamma, values, **parts)

    def report(self, problem: Problem, agent: Agent) -> tuple[Floats, Indices]:
        q, chosen = super().report(problem, agent)
        plans_on_counts = self.planning_steps and self.model == "counts" and self.update in ("sample", "expected")
        if self.cautious and plans_on_counts:
            chosen = cautious_policy(problem, agent, q, chosen, among_ties=True)
        return q, chosen

    def prepare(self, learner: Learner) -> None:
        if self.update == "double":
            learner.parts.update.coin.state[0] = learner.drawn_seed()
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
                return Trajectories(rate_part(self.epsilon), int(longest), np.zeros(2, np.int64))
        return Prioritized.idle(problem.space, values.best, float(self.threshold), 0.0)

    def _update(self, problem: Problem, values: Values) -> Any:
        if self.update == "expected":
            return ExpectedUpdate(rate_part(self.alpha or 1))
        alpha = self.alpha or (0.1 if self.model in ("last", "known") else None)
        if self._looks_further or self.update in _ON_POLICY:
            # The policy's own draws make these targets noisy, even where the world is not.
            return self._multi_step(problem.space.pairs, rate_part(alpha or ByCount(STEP_DECAY)))
        step = rate_part(alpha) if alpha else ModelStep()
        if self.update == "double":
            return DoubleUpdate(step, values.copy(), values.copy(), Rng(np.zeros(1, np.uint64)))
        if self._plans_with_bonus:
            return BonusUpdate(step, rate_part(alpha or 1), float(self.kappa), values.copy())
        return SampleUpdate(step)

    def _multi_step(self, pairs: int, step: Rate) -> MultiStep:
        returns: Any = NStepReturns(Recent.empty(self.n_steps), step)
        if self.trace:
            returns = Traces(Recent.empty(pairs), step, float(self.trace), self.trace_kind == "accumulating")
        elif self.update == "monte-carlo":
            by_pair = sparse_zeros(pairs, np.int64), sparse_zeros(pairs, bool)
            returns = FirstVisitReturns(Recent.empty(pairs), step, self.alpha is None, *by_pair)
        policy = GreedyTarget() if self.update == "sample" else PolicyTarget(self.update == "sarsa")
        return MultiStep(policy, returns, np.full(1, NONE))

    def _acting(self, problem: Problem, values: Values) -> Any:
        if self.acting == "softmax":
            return Softmax(float(self.temperature))
        if self.kappa and self.bonus == "acting":
            return GreedyWithBonus(
                rate_part(self.epsilon), float(self.kappa), np.zeros(problem.space.action_counts.max())
            )
        return EpsilonGreedy(rate_part(self.epsilon))
