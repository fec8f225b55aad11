"""One thread's search: a planner's memory, bound to a problem."""

import dataclasses
import inspect
import math
import warnings
from typing import Any

import numpy as np

from ..mdp.costs import oriented
from ..mdp.environment import Environment
from ..mdp.functions import ImplicitMDP, start_weights
from ..mdp.problem import MDP
from ..mdp.sampling import sampling
from ..problems.games import Board
from ..runtime.chunks import Timer, budgets
from ..runtime.marks import is_compiled
from ..runtime.memory import sparse_zeros
from ..runtime.rng import Rng
from ..runtime.tiering import current_workload, mode
from ..runtime.types import ENDLESS, NONE, Indices, Label
from ..simulators.contract import Binding, GameBinding, TableBinding
from ..simulators.python_steps import PythonBinding
from .copies import EnvironmentBinding
from .guidance import Search
from .guides import Guides
from .planner import Planner, Root

_UNCOMPILED = (
    "this search ran as plain Python, with far fewer simulations, since nothing compiles inside a deadline. "
    "Call decide once with simulations=1 at start-up, or use a Controller."
)


def bind(problem: Any, capacity: int, resample: Any = None) -> Binding:
    if isinstance(problem, MDP):
        return TableBinding(problem.at(math.inf))
    if isinstance(problem, Environment):
        return EnvironmentBinding(problem, capacity, resample)
    if isinstance(problem, ImplicitMDP):
        starts = start_weights(problem.start)
        problem = dataclasses.replace(sampling(problem), start=max(starts, key=starts.__getitem__))
    is_built_in = inspect.ismethod(problem.step) and isinstance(problem.step.__self__, Board)
    if is_built_in and not (problem.minimize or problem.turn or problem.key):
        return GameBinding(problem, problem.step.__self__)
    if problem.key or not is_compiled(problem.step):
        return PythonBinding(problem, capacity)
    from ..simulators.compiled_steps import CompiledBinding

    return CompiledBinding(problem, capacity)


class Worker:
    """A search takes `enter`, `begin` and `run`, in that order."""

    def __init__(self, problem: Any, planner: Planner, binding: Binding, rng: Rng) -> None:
        self.binding, self.rng, self._planner = binding, rng, planner
        self.searcher, self._is_used = planner.searcher(binding), False
        self._guides = Guides(binding, oriented(problem, 1.0), planner.advice())
        self._returns = sparse_zeros(1, [("value", float, (binding.players.number(),)), ("has_been_cut", "i8")])

    def enter(self, state: Label, player: int) -> int:
        """The number of the state to search from. What was learned before is kept, if that is possible."""
        root, was_used, self._is_used = self.binding.enter(state), self._is_used, True
        if not was_used or (root != NONE and (root := self.searcher.carry_over(root, player)) != NONE):
            return root
        self.forget()
        return self.binding.enter(state)

    def forget(self) -> None:
        self.searcher.forget()
        self.binding.forget()

    def begin(
        self, state: int, player: int, open_choices: Indices, simulations: int, deadline: float, seconds: float
    ) -> None:
        binding, guidance = self.binding, self._guides.guidance()
        self._state, self._simulations, self._returns["has_been_cut"] = state, simulations, False
        self.timer = Timer(deadline, binding.calls_python or self._guides.calls_python(guidance))
        self.search = self._search(guidance, self.timer, open_choices)
        root = Root(int(state), player, len(binding.actions(state)), open_choices, self.rng.bits() >> 11)
        self.work = self.searcher.begin(root, simulations, seconds)
        self.code = self.searcher.kernel.specialised(self.search, self.work, 0, 0)

    def _search(self, guidance: Any, timer: Timer, open_choices: Indices) -> Search:
        binding, prior = self.binding, self._guides.prior
        return Search(
            binding.compiled,
            binding.players,
            guidance,
            prior,
            binding.discount,
            self.rng,
            timer.clock,
            open_choices,
            self._returns,
        )

    def run(self) -> int:
        """In small pieces while the kernel is interpreted, so that machine code can take over."""
        search, work, code, done, total = self.search, self.work, self.code, 0, self._simulations
        if (workload := current_workload()).must_not_wait and mode() == "auto":
            code.load(search, work, 0, 0)
        with self.binding.searching(self._state):
            for piece in budgets(first=2):
                until = total if code.is_compiled else min(done + piece, total)
                done = code(search, work, done, until)
                if done < until or until == total or search.clock.is_up():
                    break
                workload.share = done / total if total < ENDLESS else 0.0
        if search.clock.is_up() and mode() == "auto" and not code.is_compiled:
            warnings.warn(_UNCOMPILED, stacklevel=7)
        return done

    def compile(self) -> None:
        """Get the machine code now. With a compiled step, that has to wait for a state, which gives its types."""
        if self.binding.compiled is not None and mode() != "never":
            searcher, choices = self._planner.searcher(self.binding), np.arange(1)
            work = searcher.begin(Root(0, 0, 1, choices, 0), 1, math.inf)
            arguments = self._search(self._guides.guidance(), Timer(), choices), work, 0, 0
            searcher.kernel.specialised(*arguments).compile(*arguments)
            searcher.compile(work)
