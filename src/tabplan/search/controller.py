"""A planner bound to a problem: it decides in one state after another, and can play whole episodes."""

import inspect
import itertools
import math
import time
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..mdp.backup import bisect
from ..mdp.choices import regular
from ..mdp.costs import oriented
from ..mdp.environment import Environment
from ..mdp.functions import ImplicitMDP
from ..mdp.problem import MDP, time_limit
from ..problems.games import Board
from ..runtime.chunks import Timer
from ..runtime.errors import InputError, check_count, check_number, choose
from ..runtime.jit import is_compiled, kernel
from ..runtime.rng import Rng, streams
from ..runtime.types import ENDLESS, NONE, Floats, Indices, Label
from .advice import Search, unclipped
from .adviser import Adviser
from .compiled_steps import CompiledBinding
from .contract import Binding, GameBinding, TableBinding
from .copies import EnvironmentBinding
from .lookahead import HeuristicSearch
from .mcts import MCTS
from .planner import Branch, Planner, SearchResult
from .python_steps import PythonBinding, sampling
from .rollout import Rollout

PLANNERS: dict[str, Planner] = {"mcts": MCTS(), "rollout": Rollout(), "heuristic-search": HeuristicSearch()}
_ALIASES = {"lookahead": "heuristic-search", "heuristic": "heuristic-search", "expectimax": "heuristic-search"}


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
        problem = sampling(problem)
    if inspect.ismethod(problem.step) and isinstance(board := problem.step.__self__, Board) and not problem.minimize:
        return GameBinding(problem, board)
    return (CompiledBinding if is_compiled(problem.step) else PythonBinding)(problem, capacity)


@kernel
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
        self.problem, self.planner = problem, planner
        self._seconds = math.inf if seconds is None else check_number("seconds", seconds, 0, above=True)
        if simulations is None:
            simulations = self.planner.simulations or (ENDLESS if seconds else self.planner.default_simulations())
        self._simulations = check_count("simulations", simulations, 1)
        self._binding = _bind(self.problem, int(self.planner.max_nodes))
        self._adviser = Adviser(self._binding, oriented(problem, 1.0), *planner.guides())
        self._searcher = self.planner.searcher(self._binding.discount)
        self._rng, self._world_rng = streams(seed, 2)

    def _enter(self, state: Label) -> int:
        """The number of the state to search from. What was learned about it is kept, if that is possible."""
        binding, root = self._binding, NONE
        if isinstance(binding, EnvironmentBinding):
            binding.seed(_seed_from(self._rng))
        else:
            if (state := binding.start if state is None else state) is None:
                raise InputError(f"{self.problem.name} has no start. Pass state=.")
            root = binding.enter(state)
        if self._searcher.carry_over(root):
            return root
        binding.forget()
        return binding.enter(state)

    def _decide(self, state: Label, action_mask: Any, began: float, draw: bool) -> SearchResult:
        binding, root = self._binding, self._enter(state)
        if not (actions := binding.actions(root)):
            raise InputError(
                f"state {binding.label(root)!r} has no legal action: it ends the episode, or nothing is known of it."
            )

        if action_mask is not None and isinstance(self.problem, Environment):
            action_mask = self.problem.stepper.flat_mask(action_mask)
        open_choices = _open(binding, actions, action_mask)
        actions = [actions[choice] for choice in open_choices.tolist()]

        # Some time is kept for what comes after the search.
        timer = Timer(began + self._seconds - min(0.03 * self._seconds, 0.002), binding.steps_between_looks)
        with binding.searching(root):
            advice = self._adviser.advice()
            search = Search(binding.compiled, advice, binding.discount, self._rng, timer.clock, open_choices)
            found = self._searcher.search(search, root, self._simulations)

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
            luck = np.random.default_rng(_seed_from(self._world_rng)).random()
            state = world.label(starts[bisect(running_sum, len(starts), luck)])
        state = world.start if state is None else state
        while count:
            decision = self._decide(state, None, time.perf_counter(), draw=False)
            world.forget()
            choice = world.actions(here := world.enter(state)).index(decision.action)
            after, reward, count = _take(world.compiled, self._world_rng, here, choice)
            yield oriented(self.problem, sign * reward), decision.simulations
            state, sign = count and world.label(after), math.copysign(1, sign * world.discount)

    def _in_environment(self) -> Iterator[tuple[float, int]]:
        stepper, terminated, truncated = self.problem.stepper, False, False
        index, mask = stepper.reset(_seed_from(self._world_rng))
        while not (terminated or truncated):
            decision = self._decide(stepper.observation(index), mask, time.perf_counter(), draw=False)
            index, reward, terminated, truncated, mask = stepper.step(self.problem.actions.index(decision.action))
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


def _seed_from(rng: Rng) -> int:
    with np.errstate(over="ignore"):
        return int(rng.bits())
