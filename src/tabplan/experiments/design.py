"""What a comparison will run: its entries, by seeds. All of it is checked before any run."""

from dataclasses import dataclass
from numbers import Number
from typing import Any, NamedTuple

from ..learning.catalogue import DEFAULT_STEPS
from ..learning.python_agents import PythonAgent
from ..learning.settings import Settings
from ..mdp.environment import Environment
from ..mdp.problem import MDP
from ..problems.loader import load_for_learning
from ..runtime.errors import InputError, check_count
from ..runtime.marks import is_ours
from ..runtime.settings import given
from ..runtime.tiering import mode
from ..runtime.types import ENDLESS
from ..search.controller import OnlinePlanner
from ..solvers.simulation import check_episodes, simulation_cut
from .compiling import Limits, is_worth_compiling
from .grid import Entry
from .identity import describe, digest_of
from .tasks import Source, Task, Tasks, Terms

MAX_EPISODES = 1_000_000
_STEP_MARKS = 100


class RunLength(NamedTuple):
    unit: str  # what the budget counts: "real_steps" or "episodes"
    budget: int
    points: int  # how often the policy is evaluated
    evaluation_episodes: int  # each time, where there is no table. With none, it is not evaluated there

    @classmethod
    def of(
        cls, steps: int | None, episodes: int | None, points: int | None, evaluation_episodes: int | None
    ) -> "RunLength":
        if steps is not None and episodes is not None:
            raise InputError("give steps or episodes, not both: every run must get the same budget.")
        points = (20 if episodes is None else 10) if points is None else check_count("points", points, 0, 10_000)
        played = 0 if evaluation_episodes is None else check_episodes("evaluation_episodes", evaluation_episodes)
        if episodes is None:
            return cls("real_steps", check_count("steps", DEFAULT_STEPS if steps is None else steps, 1), points, played)
        return cls("episodes", check_count("episodes", episodes, 1, MAX_EPISODES), points, played)


@dataclass(frozen=True)
class Design:
    agents: dict[str, Entry]
    tasks: dict[str, Tasks]  # by agent. Those that share a problem share these
    seeds: range
    unit: str
    marks: list[int]  # the totals at which a run records a row
    checks: list[int]  # those of them at which its policy is evaluated
    jit: str  # the user's choice, which other processes would not know of
    compiles: bool  # ours, where that is "auto"
    evaluation_episodes: int
    records: bool = False  # each transition and update

    def runs_users_code(self, agent: str) -> bool:
        settings, tasks = self.agents[agent].agent, self.tasks[agent]
        are_plain = all(isinstance(value, str | Number | None) for value in settings.changes().values())
        is_built_in = is_ours(type(settings)) and not isinstance(settings, PythonAgent)
        is_table = isinstance(problem := tasks.first.problem, MDP) and not problem.live
        return not (is_table and tasks.source is None and is_built_in and are_plain)

    def simulates(self, problem: Any) -> bool:
        """Whether policies are judged by playing them."""
        return bool(self.evaluation_episodes and self.checks) and isinstance(problem, Environment)

    def identity(self) -> dict[str, Any]:
        """All that results depend on, as JSON."""
        baselines = {id(tasks): name for name, tasks in reversed(self.tasks.items())}
        firsts = [self.tasks[name].first for name in self.agents if name in baselines.values()]
        problem, is_varied = firsts[0].problem, len(firsts) > 1
        cuts = [simulation_cut(task.problem) for task in firsts if self.simulates(task.problem)]
        return {
            "problem": problem.name,
            "problem_digest": digest_of([[task.problem, task.cut_at] for task in firsts] if is_varied else problem),
            "gamma": float(problem.gamma),
            "agents": {name: describe(entry.agent) for name, entry in self.agents.items()},
            "varied": {name: described(entry.place) for name, entry in self.agents.items()},
            "first_seed": self.seeds.start,
            "runs": len(self.seeds),
            "unit": self.unit,
            "budget": self.marks[-1],
            "checks": self.checks,
            "max_episode_steps": firsts[0].cut_at,
        } | given(
            minimize=problem.minimize or None,
            baselines={name: baselines[id(tasks)] for name, tasks in self.tasks.items()} if is_varied else None,
            per_seed=any(tasks.source for tasks in self.tasks.values()) or None,
            records=self.records or None,
            evaluation={"episodes": self.evaluation_episodes, "cut_at": max(cuts)} if cuts else None,
        )


def described(place: dict[str, Any]) -> dict[str, Any]:
    return {key: describe(value) for key, value in place.items()}


def design(source: Source, agents: dict[str, Entry], seeds: range, length: RunLength, workers: int) -> Design:
    sources = {repr(entry.options): source.with_options(entry.options) for entry in agents.values()}
    problems = {key: each.loaded(seeds.start) for key, each in sources.items()}
    if len({problem.minimize for problem in problems.values()}) > 1:
        raise InputError("costs and rewards cannot be compared, so minimize cannot be varied.")
    by_episodes, budget = length.unit == "episodes", length.budget
    has_learners = any(isinstance(entry.agent, Settings) for entry in agents.values())
    if has_learners:
        problems = {key: load_for_learning(problem) for key, problem in problems.items()}
    is_judged = length.evaluation_episodes or any(isinstance(each, MDP) for each in problems.values())
    checks = _spread(budget, length.points) if is_judged else []
    marks = sorted({*checks, *_spread(budget, budget if by_episodes else _STEP_MARKS)})
    terms = Terms(marks, by_episodes, bool(checks), has_learners)
    shared = {
        key: Tasks(Task.of(problems[key], terms), seeds.start, each if each.seed_option else None, terms)
        for key, each in sources.items()
    }
    tasks = {name: shared[repr(entry.options)] for name, entry in agents.items()}

    _check_all(agents, tasks, compiles=False)
    compiles = mode() == "always"
    if mode() == "auto":
        limits = (ENDLESS, budget) if by_episodes else (budget, ENDLESS)
        firsts = ((entry.agent, tasks[name].first) for name, entry in agents.items())
        trials = [(agent, task.problem, Limits(*limits, task.cut_at)) for agent, task in firsts]
        compiles = is_worth_compiling(trials, len(seeds), workers)
    if compiles:  # once for all the workers
        _check_all(agents, tasks, compiles=True)
    return Design(agents, tasks, seeds, length.unit, marks, checks, mode(), compiles, length.evaluation_episodes)


def _check_all(agents: dict[str, Entry], tasks: dict[str, Tasks], compiles: bool) -> None:
    for name, (agent, *_) in agents.items():
        problem = tasks[name].first.problem
        try:
            started = agent.start(problem) if isinstance(agent, Settings) else OnlinePlanner(problem, agent)
            if compiles:
                started.compile()
        except InputError as error:
            raise InputError(f"{name}: {error}") from error


def _spread(budget: int, count: int) -> list[int]:
    return sorted({-(-budget * index // count) for index in range(1, count + 1)})
