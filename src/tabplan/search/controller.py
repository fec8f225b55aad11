"""A planner bound to a problem: it decides in one state after another, and can play whole episodes."""

import contextlib
import dataclasses
import inspect
import itertools
import math
import time
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..mdp.backup import bisect
from ..mdp.choices import regular
from ..mdp.costs import oriented
from ..mdp.environment import Environment
from ..mdp.functions import ImplicitMDP, start_weights
from ..mdp.problem import MDP, time_limit
from ..mdp.sampling import sampling
from ..mdp.simulator import Simulator
from ..problems.games import Board
from ..problems.steppers import simulator_in
from ..runtime.chunks import Timer, budgets
from ..runtime.errors import InputError, check_count, check_number, choose
from ..runtime.kernels import kernel_with
from ..runtime.marks import is_compiled
from ..runtime.rng import Rng, streams
from ..runtime.tiering import Workload, current_workload, mode, preferring
from ..runtime.types import ENDLESS, NONE, Floats, Indices, Label
from ..simulators.contract import Binding, GameBinding, TableBinding
from ..simulators.python_steps import PythonBinding
from .copies import EnvironmentBinding
from .guidance import Search, unclipped
from .guides import Guides
from .lookahead import HeuristicSearch
from .mcts import MCTS
from .planner import Branch, Planner, SearchResult
from .rollout import Rollout

PLANNERS: dict[str, Planner] = {"mcts": MCTS(), "rollout": Rollout(), "heuristic-search": HeuristicSearch()}
_ALIASES = {"lookahead": "heuristic-search", "heuristic": "heuristic-search", "expectimax": "heuristic-search"}


_UNCOMPILED = (
    "this search ran as plain Python, with far fewer simulations, since nothing compiles inside a deadline. "
    "Call decide once with simulations=1 at start-up, or use a Controller."
)


def warming_up(simulations: int | None) -> contextlib.AbstractContextManager[None]:
    """Asking for one simulation is the way to have a search compiled."""
    return preferring("always") if simulations == 1 else contextlib.nullcontext()


def planner_of(planner: Any) -> Planner:
    if isinstance(planner, type) and issubclass(planner, Planner):
        return planner()
    if isinstance(planner, Planner):
        return planner
    return MCTS() if planner is None else choose("planner", _ALIASES.get(str(planner), planner), PLANNERS)


def _bind(problem: Any, capacity: int) -> Binding:
    if isinstance(problem, MDP):
        return TableBinding(problem.at(math.inf))
    if isinstance(problem, Environment):
        return EnvironmentBinding(problem, capacity)
    if isinstance(problem, ImplicitMDP):
        starts = start_weights(problem.start)
        problem = dataclasses.replace(sampling(problem), start=max(starts, key=starts.__getitem__))
    if inspect.ismethod(problem.step) and isinstance(board := problem.step.__self__, Board) and not problem.minimize:
        return GameBinding(problem, board)
    if not is_compiled(problem.step):
        return PythonBinding(problem, capacity)
    from ..simulators.compiled_steps import CompiledBinding

    return CompiledBinding(problem, capacity)


@kernel_with(work=lambda *_: 50)
def _take(simulator: Any, rng: Rng, state: int, choice: int) -> tuple[int, float, int]:
    simulator.reseed(rng)
    after, reward, count = simulator.step(state, choice, rng.random())
    return after, reward, count


class OnlinePlanner:
    """Searches anew in each state that it is asked about, and keeps what is still of use."""

    def __init__(
        self,
        problem: Any,
        planner: Planner,
        simulations: int | None = None,
        seconds: float | None = None,
        seed: int | None = 0,
    ) -> None:
        self.problem: Any = simulator_in(problem) or problem
        self.planner = planner
        self._seconds = math.inf if seconds is None else check_number("seconds", seconds, 0, above=True)
        if simulations is None:
            simulations = self.planner.simulations or (ENDLESS if seconds else self.planner.default_simulations())
        self._simulations = check_count("simulations", simulations, 1)
        self._binding = _bind(self.problem, int(self.planner.max_nodes))
        self._guides = Guides(self._binding, oriented(problem, 1.0), *planner.guides())
        self._searcher = self.planner.searcher(self._binding.discount)
        self._rng, self._world_rng = streams(seed, 2)

    def _enter(self, state: Label) -> int:
        """The number of the state to search from. What was learned about it is kept, if that is possible."""
        binding, root = self._binding, NONE
        if isinstance(binding, EnvironmentBinding):
            binding.seed(self._rng.bits())
        else:
            if (state := self._start(binding, self._rng) if state is None else state) is None:
                raise InputError(f"{self.problem.name} has no start. Pass state=.")
            root = binding.enter(state)
        if self._searcher.carry_over(root):
            return root
        binding.forget()
        return binding.enter(state)

    def _start(self, binding: Binding, rng: Rng) -> Any:
        if callable(binding.start) and isinstance(self.problem, Simulator):
            return self.problem.first_state(np.random.default_rng(rng.bits()))
        return binding.start

    def _decide(self, state: Label, action_mask: Any, began: float, draw: bool) -> SearchResult:
        with warming_up(self._simulations), Workload(must_not_wait=self._seconds < math.inf):
            return self._search_from(state, action_mask, began, draw)

    def _search_from(self, state: Label, action_mask: Any, began: float, draw: bool) -> SearchResult:
        binding, root = self._binding, self._enter(state)
        if not (actions := binding.actions(root)):
            raise InputError(
                f"state {binding.label(root)!r} has no legal action: it ends the episode, or nothing is known of it."
            )

        if action_mask is not None and isinstance(self.problem, Environment):
            action_mask = self.problem.stepper.flat_mask(action_mask)
        open_choices = _open(binding, actions, action_mask)
        actions = [actions[choice] for choice in open_choices.tolist()]

        with binding.searching(root):
            # Some time is kept for what comes after the search.
            deadline = began + self._seconds - min(0.03 * self._seconds, 0.002)
            timer = Timer(deadline, binding.steps_between_clock_checks)
            work = self._searcher.begin(int(root), len(actions), self._simulations)
            found = self._searcher.statistics(work, self._simulate(self._search(timer, open_choices), work))

        values = oriented(self.problem, unclipped(found.values)).tolist()
        visits, errors = found.visits.tolist(), found.standard_errors
        top = sorted(np.argsort(-found.visits, kind="stable")[:10].tolist())
        below = [self._oriented(self._searcher.below(choice, binding)) if draw else [] for choice in top]
        branches = [Branch(actions[k], visits[k], values[k], under) for k, under in zip(top, below)]
        return SearchResult(
            state=binding.label(root),
            action=actions[found.choice],
            values=dict(zip(actions, values)),
            visits=dict(zip(actions, visits)),
            simulations=found.simulations,
            standard_errors=None if errors is None else dict(zip(actions, errors.tolist())),
            depth=found.depth,
            minimize=self.problem.minimize,
            tree=Branch(binding.label(root), sum(visits), values[found.choice], branches),
            seconds=time.perf_counter() - began,
        )

    def _search(self, timer: Timer, open_choices: Indices) -> Search:
        binding = self._binding
        return Search(binding.compiled, self._guides.guidance(), binding.discount, self._rng, timer.clock, open_choices)

    def _simulate(self, search: Search, work: Any) -> int:
        """In small pieces while the kernel is interpreted, so that machine code can take over."""
        code, done, total = self._searcher.kernel.specialised(search, work, 0, 0), 0, self._simulations
        if (workload := current_workload()).must_not_wait and mode() == "auto":
            code.load(search, work, 0, 0)
        for piece in budgets(first=2):
            until = total if code.is_compiled else min(done + piece, total)
            done = code(search, work, done, until)
            if done < until or until == total or search.clock.is_up():
                break
            workload.share = done / total if total < ENDLESS else 0.0
        if search.clock.is_up() and mode() == "auto" and not code.is_compiled:
            warnings.warn(_UNCOMPILED, stacklevel=5)
        return done

    def compile(self) -> None:
        """Get the machine code now. With a compiled step, that has to wait for a state, which gives its types."""
        if self._binding.compiled is not None and mode() != "never":
            searcher = self.planner.searcher(self._binding.discount)
            arguments = self._search(Timer(), np.arange(1)), searcher.begin(0, 1, 1), 0, 0
            searcher.kernel.specialised(*arguments).compile(*arguments)

    def _oriented(self, branches: list[Branch]) -> list[Branch]:
        if not self.problem.minimize:
            return branches
        return [Branch(label, visits, -value, self._oriented(below)) for label, visits, value, below in branches]

    def play(self, episodes: int = 1, state: Label = None, max_steps: int | None = None) -> Floats:
        """Play whole episodes, and return the sum of the rewards in each. In a game that is the first player's.

        An episode is cut after `max_steps`: by default the problem's own limit, or 1,000.
        """
        count = check_count("episodes", episodes, 1)
        return np.array([sum(reward for reward, _ in self.episode(state, max_steps)) for _ in range(count)])

    def episode(self, state: Label = None, max_steps: int | None = None) -> Iterator[tuple[float, int]]:
        """As `play` for one episode, yielding each step's reward and the simulations that it took."""
        limit = check_count("max_steps", max_steps or time_limit(self.problem) or 1_000, 1)
        steps = self._in_environment() if isinstance(self.problem, Environment) else self._in_simulator(state)
        return itertools.islice(steps, limit)

    def _in_simulator(self, state: Label) -> Iterator[tuple[float, int]]:
        world, sign, count = _bind(self.problem, 2), 1.0, 1
        if state is None and isinstance(world, TableBinding):
            starts, running_sum = world.mdp.live_starts
            uniform = np.random.default_rng(self._world_rng.bits()).random()
            state = world.label(starts[bisect(running_sum, len(starts), uniform)])
        state = self._start(world, self._world_rng) if state is None else state
        while count:
            decision = self._decide(state, None, time.perf_counter(), draw=False)
            world.forget()
            choice = world.actions(here := world.enter(state)).index(decision.action)
            after, reward, count = _take(world.compiled, self._world_rng, here, choice)
            yield oriented(self.problem, sign * reward), decision.simulations
            state, sign = count and world.label(after), math.copysign(1, sign * world.discount)

    def _in_environment(self) -> Iterator[tuple[float, int]]:
        stepper, terminated, truncated = self.problem.stepper, False, False
        observation, mask = stepper.reset(self._world_rng.bits())
        while not (terminated or truncated):
            decision = self._decide(observation, mask, time.perf_counter(), draw=False)
            observation, reward, terminated, truncated, mask = stepper.step(decision.action)
            yield reward, decision.simulations


def _open(binding: Binding, actions: Sequence[Label], mask: Any) -> Indices:
    """The positions of the actions that a mask leaves open. It has a flag for each of them, or for each of all."""
    if mask is None:
        return np.arange(len(actions))
    flags, all_actions = regular(mask), binding.all_actions() or actions
    if flags.dtype.kind not in "biuf" or flags.shape not in ((len(actions),), (len(all_actions),)):
        raise InputError(f"action_mask needs a 0 or a 1 for each of the actions {list(actions)}, and is {mask!r}.")
    if len(flags) == len(all_actions) and all_actions is not actions:
        flags = flags[[all_actions.index(action) for action in actions]]
    if not flags.any():
        raise InputError(f"action_mask leaves none of the actions {list(actions)} open.")
    return np.flatnonzero(flags)
