"""A planner bound to a problem: it decides in one state after another, and can play whole episodes."""

import contextlib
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
from ..mdp.keys import is_same_state
from ..mdp.problem import time_limit
from ..mdp.simulator import Simulator
from ..problems.spiel import rules_of
from ..problems.steppers import simulator_in
from ..runtime.errors import InputError, check_count, check_number, choose
from ..runtime.kernels import kernel_with
from ..runtime.rng import Rng, streams
from ..runtime.threads import side_by_side
from ..runtime.tiering import Workload, preferring
from ..runtime.types import ENDLESS, NONE, Floats, Indices, Label
from ..simulators.contract import Binding, TableBinding
from .copies import EnvironmentBinding
from .guidance import steps_in_time, unclipped
from .lookahead import HeuristicSearch
from .mcts import MCTS
from .planner import Branch, Planner, RootStatistics, SearchResult
from .rollout import Rollout
from .worker import Worker, bind

PLANNERS: dict[str, Planner] = {
    "mcts": MCTS(),
    "uct": MCTS(method="uct"),
    "rollout": Rollout(),
    "heuristic-search": HeuristicSearch(),
}
_ALIASES = {"lookahead": "heuristic-search", "heuristic": "heuristic-search", "expectimax": "heuristic-search"}


def warming_up(simulations: int | None) -> contextlib.AbstractContextManager[None]:
    """Asking for one simulation is the way to have a search compiled."""
    return preferring("always") if simulations == 1 else contextlib.nullcontext()


def planner_of(planner: Any) -> Planner:
    if isinstance(planner, type) and issubclass(planner, Planner):
        return planner()
    if isinstance(planner, Planner):
        return planner
    return MCTS() if planner is None else choose("planner", _ALIASES.get(str(planner), planner), PLANNERS)


@kernel_with(work=lambda *_: 50)
def _take(simulator: Any, rng: Rng, state: int, choice: int) -> tuple[int, float, int]:
    after, reward, count = simulator.step(state, choice, rng.random())
    return after, reward, count


class OnlinePlanner:
    """Searches in each state that it is asked about, and keeps what is still of use."""

    def __init__(
        self,
        problem: Any,
        planner: Planner,
        simulations: int | None = None,
        seconds: float | None = None,
        seed: int | None = 0,
        resample: Any = None,
    ) -> None:
        self.problem: Any = simulator_in(problem) or problem
        self.planner = planner
        self._seconds = math.inf if seconds is None else check_number("seconds", seconds, 0, above=True)
        if simulations is None:
            simulations = self.planner.simulations or (ENDLESS if seconds else self.planner.default_simulations())
        self._simulations = check_count("simulations", simulations, 1)
        if resample is not None and not (callable(resample) and isinstance(self.problem, Environment)):
            raise InputError("resample is a function of (copy, rng), for a Gymnasium environment that hides something.")
        self._binding = bind(self.problem, int(planner.max_nodes), resample)
        threads = 1 if self._binding.calls_python else min(planner.thread_count(), self._simulations)
        bindings = [self._binding, *(bind(self.problem, int(planner.max_nodes)) for _ in range(threads - 1))]
        self._world_rng, *rngs = streams(seed, 1 + threads)
        self._workers = [Worker(self.problem, planner, binding, rng) for binding, rng in zip(bindings, rngs)]

    def forget(self) -> None:
        """Let go of all that earlier searches have learned. Call this when the simulator has changed."""
        for worker in self._workers:
            worker.forget()

    def _release(self) -> None:
        for worker in self._workers:
            worker.searcher.forget()
            worker.binding.release()

    def compile(self) -> None:
        """Get the machine code now, and check an environment, so that neither takes from a deadline."""
        self._workers[0].compile()
        if isinstance(self._binding, EnvironmentBinding):
            self._binding.examine(math.inf)

    def _state_or_start(self, state: Label, binding: Binding, rng: Rng) -> Any:
        if state is None and callable(binding.start) and isinstance(self.problem, Simulator):
            return self.problem.first_state(np.random.default_rng(rng.bits()))
        if state is None and binding.start is None:
            raise InputError(f"{self.problem.name} has no start. Pass state=.")
        if state is not None and (game := rules_of(self.problem)):
            return game.state_of(state)
        return binding.start if state is None else state

    def _decide(self, state: Label, action_mask: Any, began: float, draw: bool, mover: int = NONE) -> SearchResult:
        with warming_up(self._simulations), Workload(must_not_wait=self._seconds < math.inf):
            return self._search_from(state, action_mask, began, draw, mover)

    def _search_from(self, state: Label, action_mask: Any, began: float, draw: bool, mover: int) -> SearchResult:
        binding, first = self._binding, self._workers[0]
        deadline = began + self._seconds - min(0.03 * self._seconds, 0.002)  # some time is kept for what comes after
        is_start = state is None
        if isinstance(binding, EnvironmentBinding):
            action_mask = None if action_mask is None else self.problem.stepper.flat_mask(action_mask)
            binding.prepare(first.rng.bits(), action_mask, (began + deadline) / 2)
        else:
            state = self._state_or_start(state, binding, first.rng)
        if mover == NONE and isinstance(self.problem, Simulator) and self.problem.players > 1:
            mover = self._mover(state, is_start)
        roots = [worker.enter(state, mover) for worker in self._workers]
        if not (actions := binding.actions(root := roots[0])):
            raise InputError(
                f"state {binding.label(root)!r} has no legal action: it ends the episode, or nothing is known of it."
            )
        open_choices = _open(binding, actions, action_mask)
        for index, (worker, own) in enumerate(zip(self._workers, roots)):
            share = (self._simulations + index) // len(roots) if self._simulations < ENDLESS else ENDLESS
            worker.begin(own, mover, open_choices, share, deadline, self._seconds)
        found = first.searcher.statistics(self._run(), open_choices)
        if mover == NONE and binding.players.latest["is_general_sum"][0]:
            raise self._needs_turn(state)
        return self._result(root, open_choices, found, draw, began)

    def _mover(self, state: Any, is_start: bool) -> int:
        """NONE where it does not matter, since the game is the same for either of two."""
        if self.problem.turn:
            return int(self.problem.mover(state))
        if is_start or is_same_state(state, self.problem.start):
            return 0
        if self.problem.players > 2:
            raise self._needs_turn(state)
        return NONE

    def _needs_turn(self, state: Any) -> InputError:
        return InputError(
            f"rewards are by player, and nothing says whose move it is in state {state!r:.200}. "
            "Give the Simulator turn=, a function from a state to the player to move."
        )

    def _run(self) -> list[tuple[Any, Any, int]]:
        """Threads gain nothing while the search is plain Python, so it then takes them in turn."""
        workers, code = self._workers, self._workers[0].code
        if len(workers) > 1 and self._seconds < math.inf:
            code.load(workers[0].search, workers[0].work, 0, 0)
        if code.is_compiled and len(workers) > 1:
            done = side_by_side([worker.run for worker in workers], self._stop)
        else:
            done = [worker.run() for worker in workers]
        return [(worker.searcher, worker.work, count) for worker, count in zip(workers, done)]

    def _stop(self) -> None:
        for worker in self._workers:
            worker.timer.stop()

    def _result(
        self, root: int, open_choices: Indices, found: RootStatistics, draw: bool, began: float
    ) -> SearchResult:
        binding, first, choices = self._binding, self._workers[0], open_choices.tolist()
        legal = binding.actions(root)
        actions = [legal[choice] for choice in choices]
        values = oriented(self.problem, unclipped(found.values)).tolist()
        visits, errors = found.visits.tolist(), found.standard_errors
        top = sorted(np.argsort(-found.visits, kind="stable")[:10].tolist())
        below = map(self._oriented, first.searcher.below([choices[k] for k in top])) if draw else ()
        branches = [Branch(actions[k], visits[k], values[k], under) for k, under in zip(top, below)]
        horizon = self.planner.steps(binding.discount)
        in_time = int(steps_in_time(first.search, horizon)) if first.search.returns["has_been_cut"][0] else horizon
        return SearchResult(
            state=(state := binding.label(root)),
            action=actions[found.choice],
            values=dict(zip(actions, values)),
            visits=dict(zip(actions, visits)),
            simulations=found.simulations,
            standard_errors=None if errors is None else dict(zip(actions, errors.tolist())),
            depth=found.depth if found.depth is not None or in_time == horizon else in_time,
            untried=[action for action, value in zip(actions, values) if math.isnan(value)],
            proven=found.proven,
            proofs={action: proof for action, proof in zip(actions, found.proofs or ()) if proof},
            minimize=self.problem.minimize,
            tree=Branch(state, sum(visits), values[found.choice], branches),
            seconds=time.perf_counter() - began,
        )

    def _oriented(self, branches: list[Branch]) -> list[Branch]:
        if not self.problem.minimize:
            return branches
        return [Branch(label, visits, -value, self._oriented(below)) for label, visits, value, below in branches]

    def play(self, episodes: int = 1, state: Label = None, max_steps: int | None = None) -> Floats:
        """Play whole episodes, and return the sum of the rewards in each. In a game, they are the first mover's.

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
        world, count, is_start = bind(self.problem, 2), 1, state is None
        if is_start and isinstance(world, TableBinding):
            starts, running_sum = world.mdp.live_starts
            uniform = np.random.default_rng(self._world_rng.bits()).random()
            state = world.label(starts[bisect(running_sum, len(starts), uniform)])
        state = self._state_or_start(state, world, self._world_rng)
        known = self._mover(state, is_start) if world.players.number() > 1 else 0
        first = mover = max(known, 0)
        while count:
            decision = self._decide(state, None, time.perf_counter(), False, NONE if known == NONE else mover)
            world.forget()
            choice = world.actions(here := world.enter(state)).index(decision.action)
            after, gain, count = _take(world.compiled, self._world_rng, here, choice)
            yield oriented(self.problem, world.players.payoff(gain, mover, first)), decision.simulations
            state, mover = count and world.label(after), world.players.next_after(mover)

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
