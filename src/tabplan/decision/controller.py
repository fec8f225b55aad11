"""`decide` for one state, and a `Controller` for one state after another."""

import itertools
import math
import time
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..core.backup import bisect
from ..core.choices import regular
from ..core.chunks import Timer
from ..core.costs import oriented
from ..core.environment import Environment
from ..core.errors import InputError, check_count, check_number, choose
from ..core.functions import ImplicitMDP
from ..core.jit import is_compiled, kernel
from ..core.mdp import MDP
from ..core.rng import Rng, streams
from ..core.types import ENDLESS, NONE, Floats, Indices, Label
from ..problems import load
from ..problems.games import Board
from .advice import Search, unclipped
from .adviser import Adviser
from .compiled_steps import CompiledBinding
from .contract import Binding, GameBinding, TableBinding
from .copies import EnvironmentBinding
from .lookahead import HeuristicSearch
from .mcts import MCTS
from .planner import Branch, Decision, Planner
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
    if isinstance(board := getattr(problem.step, "__self__", None), Board) and not problem.minimize:
        return GameBinding(problem, board)
    return (CompiledBinding if is_compiled(problem.step) else PythonBinding)(problem, capacity)


@kernel
def _take(simulator: Any, rng: Rng, state: int, choice: int) -> tuple[int, float, int]:
    simulator.reseed(rng)
    after, reward, count = simulator.step(state, choice, rng.random())
    return after, reward, count


class Controller:
    """A planner as a policy: `controller(state)` is an action. MCTS keeps its tree from one call to the next.

    `problem` is anything that `load` takes, a `Simulator`, or a result with a learned model: a `Run`, a `Learner`
    or a `Fit`. Each decision takes `simulations` or `seconds`, whichever runs out first.
    With `minimize`, the problem's rewards are taken as costs, and so are values, a planner's `leaf` among them.
    """

    def __init__(
        self,
        problem: Any,
        planner: Planner | str | None = None,
        *,
        simulations: int | None = None,
        seconds: float | None = None,
        seed: int | None = 0,
        gamma: float | None = None,
        minimize: bool | None = None,
    ) -> None:
        self.planner, self._source = planner_of(planner), problem
        has_learned = hasattr(problem, "q") and hasattr(problem, "model")
        self.problem = load(problem.model if has_learned else problem, gamma, minimize)
        self._seconds = math.inf if seconds is None else check_number("seconds", seconds, 0, above=True)
        if simulations is None:
            simulations = self.planner.simulations or (ENDLESS if seconds else self.planner.default_simulations())
        self._simulations = check_count("simulations", simulations, 1)
        self._binding = _bind(self.problem, int(self.planner.max_nodes))
        guides = (getattr(self.planner, name, None) for name in ("policy", "leaf"))
        self._adviser = Adviser(self._binding, oriented(self.problem, 1.0), *guides)
        self._searcher = self.planner.searcher(self._binding.discount)
        self._rng, self._world_rng = streams(seed, 2)

    def __call__(self, state: Label) -> Any:
        return self._decide(state, None, time.perf_counter(), draw=False).action

    def decide(self, state: Label = None, action_mask: Any = None) -> Decision:
        """Search from `state`. By default that is the likeliest start, or where a live environment stands."""
        return self._decide(state, action_mask, time.perf_counter(), draw=True)

    def _enter(self, state: Label) -> int:
        """The number of the state to search from. What was learned about it is kept, if that is possible."""
        binding, root = self._binding, NONE
        if isinstance(binding, EnvironmentBinding):
            binding.seed(_seed_from(self._rng))
        else:
            if state is None and isinstance(binding, TableBinding):  # where a live environment stands
                state = getattr(getattr(self._source, "unwrapped", None), "s", None)
            if (state := binding.start if state is None else state) is None:
                raise InputError(f"{self.problem.name} has no start. Pass state=.")
            root = binding.enter(state)
        if self._searcher.carry_over(root):
            return root
        binding.forget()
        return binding.enter(state)

    def _decide(self, state: Label, action_mask: Any, began: float, draw: bool) -> Decision:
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
        return Decision(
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
        limit = check_count("max_steps", max_steps or getattr(self.problem, "max_episode_steps", None) or 1_000, 1)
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


def decide(
    problem: Any,
    planner: Planner | str | None = None,
    *,
    state: Label = None,
    simulations: int | None = None,
    seconds: float | None = None,
    seed: int | None = 0,
    gamma: float | None = None,
    minimize: bool | None = None,
    action_mask: Any = None,
) -> Decision:
    """The best action in `state` that `planner` (by default `MCTS()`) finds within `simulations` or `seconds`.

    The first call compiles. To have that done before a deadline matters, call it once with `simulations=1`.
    An environment is searched on copies, from where it stands: `state` is then its latest observation.
    `action_mask`, such as that of its `info`, marks the actions that may be taken now.
    """
    began = time.perf_counter()
    budget: Any = {"simulations": simulations, "seconds": seconds}
    controller = Controller(problem, planner, seed=seed, gamma=gamma, minimize=minimize, **budget)
    return controller._decide(state, action_mask, began, draw=True)
