"""What a comparison will run: agents, by a grid of settings, by seeds. All of it is checked before any run."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from numbers import Number
from typing import Any

from ..learning.catalogue import AGENTS, DEFAULT_STEPS, settings_of
from ..learning.presets import QLearning
from ..learning.settings import Settings
from ..mdp.labels import plain
from ..mdp.problem import MDP, time_limit
from ..problems.loader import load_listed
from ..runtime.errors import InputError, check_count, choose, unknown
from ..runtime.settings import given
from ..runtime.tiering import mode
from ..runtime.types import ENDLESS
from ..search.controller import PLANNERS, OnlinePlanner
from ..search.planner import Planner
from ..solvers.episodes import episode_cut
from ..solvers.evaluation import optimal_start_value
from ..solvers.totals import UndefinedValueError
from .compiling import Limits, is_worth_compiling
from .identity import describe, digest_of

MAX_RUNS = 10_000_000
MAX_EPISODES = 1_000_000
_STEP_MARKS = 100


@dataclass(frozen=True)
class Design:
    problem: Any
    agents: dict[str, Settings | Planner]
    varied: dict[str, dict[str, Any]]  # by agent: its place in the grid
    seeds: range
    unit: str  # what the budget counts: "real_steps" or "episodes"
    marks: list[int]  # the totals at which a run records a row
    checks: list[int]  # those of them at which its policy is evaluated
    cut_at: int
    optima: list[float]  # at each check, where that does not depend on the run
    jit: str  # the user's choice, which other processes would not know of
    compiles: bool  # ours, where that is "auto"

    def runs_users_code(self, agent: str) -> bool:
        settings = self.agents[agent]
        are_plain = all(isinstance(value, str | Number | None) for value in settings.changes().values())
        is_ours = type(settings).__module__.startswith("tabplan.")
        return not (isinstance(self.problem, MDP) and is_ours and are_plain)

    def identity(self) -> dict[str, Any]:
        """All that results depend on, as JSON."""
        problem = self.problem
        return {
            "problem": problem.name,
            "problem_digest": digest_of(problem),
            "gamma": float(problem.gamma),
            "agents": {name: describe(agent) for name, agent in self.agents.items()},
            "varied": {
                name: {key: describe(value) for key, value in place.items()} for name, place in self.varied.items()
            },
            "first_seed": self.seeds.start,
            "runs": len(self.seeds),
            "unit": self.unit,
            "budget": self.marks[-1],
            "checks": self.checks,
            "max_episode_steps": self.cut_at,
        } | given(minimize=problem.minimize or None)


def design(
    problem: Any,
    agents: Any,
    vary: Mapping[str, Any],
    runs: int,
    seed: int,
    steps: int | None,
    episodes: int | None,
    points: int | None,
    workers: int,
) -> Design:
    if steps is not None and episodes is not None:
        raise InputError("give steps or episodes, not both: every run must get the same budget.")
    if episodes is None:
        budget = check_count("steps", DEFAULT_STEPS if steps is None else steps, 1)
    else:
        budget = check_count("episodes", episodes, 1, MAX_EPISODES)
    first_seed, runs = check_count("seed", seed), check_count("runs", runs, 1, MAX_RUNS)
    named, varied = _grid(_named(agents, bool(vary)), vary, runs)
    points = (20 if episodes is None else 10) if points is None else check_count("points", points, 0, 10_000)
    checks = _spread(budget, points) if isinstance(problem, MDP) else []
    marks = sorted({*checks, *_spread(budget, _STEP_MARKS if episodes is None else budget)})

    cut_at = time_limit(problem)
    if any(isinstance(agent, Settings) for agent in named.values()):
        problem = load_listed(problem)
        cut_at = episode_cut(problem, episodes is not None)
    _check_all(problem, named, compiles=False)
    limits = Limits(budget, ENDLESS, cut_at) if episodes is None else Limits(ENDLESS, budget, cut_at)
    compiles = (
        is_worth_compiling(problem, named.values(), limits, runs, workers) if mode() == "auto" else mode() == "always"
    )
    if compiles:  # once for all the workers
        _check_all(problem, named, compiles=True)
    unit = "real_steps" if episodes is None else "episodes"
    optima = [optimum(world) for _, world in problem.stages()] if checks else []
    seeds = range(first_seed, first_seed + runs)
    return Design(problem, named, varied, seeds, unit, marks, checks, cut_at, optima, mode(), compiles)


def _check_all(problem: Any, agents: dict[str, Any], compiles: bool) -> None:
    for name, agent in agents.items():
        try:
            started = agent.start(problem) if isinstance(agent, Settings) else OnlinePlanner(problem, agent)
            if compiles:
                started.compile()
        except InputError as error:
            raise InputError(f"{name}: {error}") from error


def optimum(mdp: MDP) -> float:
    try:
        return optimal_start_value(mdp)
    except UndefinedValueError:
        return math.nan


def _spread(budget: int, count: int) -> list[int]:
    return sorted({-(-budget * index // count) for index in range(1, count + 1)})


def _named(agents: Any, is_varied: bool) -> dict[str, Any]:
    def resolve(agent: Any) -> Any:
        if isinstance(agent, str) and ".py:" not in agent:
            return choose("agent", agent, AGENTS | PLANNERS)
        return agent if isinstance(agent, Planner) else settings_of(agent)

    if agents is None:
        agents = ["dyna-q"] if is_varied else list(AGENTS)
    if not isinstance(agents, Mapping):
        listed = list(agents) if isinstance(agents, list | tuple) else [agents]
        agents = {agent if isinstance(agent, str) else repr(agent): agent for agent in listed}
        if len(agents) < len(listed):
            raise InputError("one agent is named twice.")
    if len(set(map(str, agents))) < len(agents):
        raise InputError(f"two of the agents' names {list(agents)} are written alike.")
    if not agents:
        raise InputError("there are no agents to compare.")
    return {str(name): resolve(agent) for name, agent in agents.items()}


def _grid(
    agents: dict[str, Any], vary: Mapping[str, Any], runs: int
) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
    """Each agent with every combination of the varied settings that it has."""
    if not isinstance(vary, Mapping):
        raise InputError(f'vary must be a dict, such as {{"alpha": [0.1, 0.5]}}, not {vary!r}.')
    axes = {}
    for key, values in vary.items():
        axes[key := key.replace("-", "_")] = (
            plain(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]
        )
        if not any(key in agent.names() for agent in agents.values()):
            raise unknown("setting", key, dict.fromkeys(name for agent in agents.values() for name in agent.names()))
        if not axes[key] or len(set(map(repr, axes[key]))) < len(axes[key]):
            raise InputError(f"{key} must be varied over different values, not {axes[key]}.")
    if (total := math.prod(map(len, axes.values())) * len(agents) * runs) > MAX_RUNS or total > 10_000 * runs:
        raise InputError(
            f"that is {total:,} runs of {total // runs:,} settings. The limits are {MAX_RUNS:,} and 10,000."
        )
    named, varied, reasons = {}, {}, dict[str, str]()
    for name, agent in agents.items():
        # With planning steps, Q-learning would be Dyna-Q under the wrong name.
        fixed = ["planning_steps"] if isinstance(agent, QLearning) and len(agents) > 1 else []
        keys = [key for key in axes if key in agent.names() and key not in fixed]
        ignored = [settings.ignored() for _, settings, _ in _combinations(name, agent, keys, axes)]
        reasons |= {key: ignored[0][key] for key in keys if all(key in each for each in ignored)}
        keys = [key for key in keys if not all(key in each for each in ignored)]
        for title, settings, place in _combinations(name, agent, keys, axes):
            named[title], varied[title] = settings, place
    for key in reasons.keys() - {key for place in varied.values() for key in place}:
        raise InputError(f"varying {key} would change nothing: {reasons[key]}.")
    return named, varied


def _combinations(
    name: str, agent: Any, keys: list[str], axes: dict[str, list[Any]]
) -> Iterator[tuple[str, Any, dict[str, Any]]]:
    """The title, the settings and the place in the grid of each."""
    for values in itertools.product(*map(axes.__getitem__, keys)):
        place = dict(zip(keys, values))
        title = " ".join([name, *(f"{key}={value}" for key, value in place.items())])
        try:
            yield title, agent.replace(**place), place
        except InputError as error:
            raise InputError(f"{title}: {error}") from None
