"""Whether a comparison is worth compiling. All its agents run the same way, so that their seconds compare."""

import contextlib
import dataclasses
import time
from collections.abc import Iterable
from typing import Any, NamedTuple

from ..learning.learner import Learner
from ..learning.settings import Settings
from ..mdp.environment import Environment
from ..mdp.problem import MDP
from ..runtime.tiering import Account, Workload
from ..runtime.types import ENDLESS
from ..search.planner import Planner

_TRIAL_SECONDS = 0.02
_SECONDS_PER_SIMULATION = 1e-4  # of a planner, as plain Python
_PLANNER_PRICE = 2.0
_WORKER_START = 0.6


class Limits(NamedTuple):
    """Of one run, as `Learner.run` takes them."""

    steps: int
    episodes: int
    cut_at: int


def fresh(problem: Any) -> Any:
    """A world of its own, so that no run sees the traces of another."""
    if isinstance(problem, MDP) and isinstance(problem.live, Environment):
        return dataclasses.replace(problem, live=problem.live.copied())
    return problem.copied() if isinstance(problem, Environment) else problem


def is_worth_compiling(trials: Iterable[tuple[Settings | Planner, Any, Limits]], runs: int, workers: int) -> bool:
    """Each learner is tried for a moment, on its problem."""
    seconds, prices, shared = 0.0, dict[Any, float](), 0.0
    for agent, problem, limits in trials:
        if isinstance(agent, Planner):
            decisions = limits.steps if limits.steps < ENDLESS else 20 * limits.episodes
            seconds += runs * decisions * (agent.simulations or agent.default_simulations()) * _SECONDS_PER_SIMULATION
            prices[type(agent)] = _PLANNER_PRICE
        else:
            share, spent = _trial(agent.start(fresh(problem)), limits)
            if not spent:  # it is compiled already
                return True
            seconds += runs * sum(spent.values()) / share
            prices |= {account: account.price - account.spent for account in spent}
            shared = max(shared, *(account.shared_price() for account in spent))
        if seconds > 10 * workers * (sum(prices.values()) + shared):
            return True
    return min(seconds, _WORKER_START + seconds / workers) > sum(prices.values()) + shared


def _trial(learner: Learner, limits: Limits) -> tuple[float, dict[Account, float]]:
    """The share of a run that was made, and the time that it spent as plain Python."""
    began = time.perf_counter()
    with Workload(must_not_wait=True) as workload, contextlib.suppress(Exception):  # the runs will meet a fault again
        for _ in learner.run(*limits):
            if not workload.spent or time.perf_counter() - began > _TRIAL_SECONDS:
                break
    by_episodes = (learner.episodes or 0.1) / limits.episodes
    return max((learner.real_steps or 1) / limits.steps, by_episodes), workload.spent
