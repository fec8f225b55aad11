"""One batch of runs, wherever it is sent. No run depends on which others share its batch."""

import contextlib
import dataclasses
import functools
import threading
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import cloudpickle
import numpy as np

from ..learning.loop import EPISODE
from ..learning.recording import Record
from ..learning.settings import Settings
from ..runtime.errors import cause
from ..runtime.tiering import Workload, jit, preferring
from ..runtime.types import ENDLESS, NONE, Floats, Records
from ..search.controller import OnlinePlanner
from ..solvers.evaluation import start_values
from .compiling import fresh
from .design import Design
from .tasks import Task

COUNTS = ("seed", "episodes", "real_steps", "planning_updates")
ROW = np.dtype(
    [(name, np.int64) for name in COUNTS]
    + [
        (name, float)
        for name in ("seconds", "total_reward", "episode_steps", "episode_return", "policy_value", "optimal_value")
    ]
    + [("regret", float)]
)


class Batch(NamedTuple):
    rows: Records  # ROW: one for each mark of each run that finished
    failures: list[tuple[int, str]]  # seeds, and what went wrong
    seconds: float
    records: dict[int, Record]  # by seed, if the design asks for them


class Stop(NamedTuple):
    """A run's totals at one moment, and the episodes that have ended since the last."""

    real_steps: int
    planning_updates: int
    total_reward: float
    ended: Records
    policy: Any = None
    events: list[Records] | None = None  # it is complete once the run is over
    problem: Any = None  # with the states that have been found
    estimate: float = np.nan  # of the policy's value, by simulation
    seconds_simulating: float = 0.0  # so far


@functools.lru_cache(maxsize=1)
def _unpack(packed: bytes) -> Design:
    design: Design = cloudpickle.loads(packed)
    return design


def run_batch(design: Design | bytes, agent: str, seeds: range, cancelled: threading.Event | None = None) -> Batch:
    design = _unpack(design) if isinstance(design, bytes) else design
    began, rows, failures = time.perf_counter(), [np.zeros(0, ROW)], []
    records: dict[int, Record] = {}
    for seed in seeds:
        try:
            with jit(design.jit):
                task = design.tasks[agent].of_seed(seed)
                stops, seconds = _run(design, task, design.agents[agent].agent, seed, cancelled or threading.Event())
                rows.append(_rows(design, task, seed, stops, seconds))
            if stops[-1].events:
                records[seed] = Record.of(stops[-1].problem, stops[-1].events)
        except InterruptedError:
            break
        except Exception as error:
            failures.append((seed, cause(error)))
    return Batch(np.concatenate(rows, dtype=ROW), failures, time.perf_counter() - began, records)


def _run(
    design: Design, task: Task, agent: Any, seed: int, cancelled: threading.Event
) -> tuple[list[Stop], list[float]]:
    """Its stops, and the seconds at its start and at each."""
    by_episodes, task = design.unit == "episodes", dataclasses.replace(task, problem=fresh(task.problem))
    # Episodes are logged as they end, so a run that counts them stops only to be evaluated.
    goals = (design.checks or design.marks[-1:]) if by_episodes else design.marks
    run = _learn if isinstance(agent, Settings) else _play
    stops, seconds, began = [], [0.0], time.perf_counter()
    with preferring("always" if design.compiles else "auto"), Workload(must_not_wait=not design.compiles) as workload:
        for stop in run(design, task, agent, seed, goals, cancelled):
            stops.append(stop)
            seconds.append(time.perf_counter() - began - workload.waited - stop.seconds_simulating)
    return stops, seconds


def _rows(design: Design, task: Task, seed: int, stops: list[Stop], seconds: list[float]) -> Records:
    rows = np.zeros(len(design.marks), ROW)
    rows["seed"], rows["policy_value"], rows["optimal_value"], rows["regret"] = seed, np.nan, np.nan, np.nan
    steps, updates, rewards, ended, policies, *_ = zip(*stops)
    if design.unit == "episodes":
        episodes = np.concatenate(ended, dtype=EPISODE)
        rows["episodes"], rows["total_reward"] = design.marks, episodes["return"].cumsum()
        rows["real_steps"], rows["planning_updates"] = episodes["real_steps"], episodes["planning_updates"]
        rows["episode_steps"], rows["episode_return"] = episodes["steps"], episodes["return"]
    else:
        counts = np.array(list(map(len, ended)))
        rows["episodes"], rows["total_reward"] = counts.cumsum(), rewards
        rows["real_steps"], rows["planning_updates"] = steps, updates
        episodes, mark = np.concatenate(ended, dtype=EPISODE), np.repeat(np.arange(len(rows)), counts)
        for column in "steps", "return":
            totals = np.bincount(mark, episodes[column], len(rows))
            rows[f"episode_{column}"] = totals / np.where(counts, counts, np.nan)
    rows["seconds"] = np.interp(rows["real_steps"], (0, *steps), seconds)
    if design.simulates(task.problem):
        goals = design.checks if design.unit == "episodes" else design.marks
        rows["policy_value"][np.searchsorted(design.marks, goals)] = [stop.estimate for stop in stops]
    if task.optima:
        rows["regret"] = task.regrets(rows["real_steps"], rows["total_reward"])
    if task.optima and (judged := [policy for policy in policies if policy is not None and policy.max() != NONE]):
        checked = np.searchsorted(design.marks, design.checks)
        rows["policy_value"][checked], rows["optimal_value"][checked] = _judge(
            task, np.array(judged), rows["real_steps"][checked]
        )
    return rows


def _judge(task: Task, policies: Any, steps: Any) -> tuple[Floats, Floats]:
    """Each policy's value, and the optimum, in the world that was in force."""
    values, optima, waiting = np.zeros(len(steps)), np.zeros(len(steps)), np.ones(len(steps), bool)
    for (_, world), optimum in zip(task.problem.stages(), task.optima):
        here = waiting & (steps <= (world.change[0] if world.change else ENDLESS))
        if here.any():
            values[here], optima[here], waiting[here] = start_values(world, policies[here]), optimum, False
    return values, optima


def _learn(
    design: Design, task: Task, agent: Settings, seed: int, goals: list[int], cancelled: threading.Event
) -> Iterator[Stop]:
    learner, checks = agent.start(task.problem, seed=seed), set(design.checks)
    simulating = 0.0
    with learner.recording() if design.records else contextlib.nullcontext() as events:
        for goal in goals:
            ended = []
            for chunk in learner.run(*((ENDLESS, goal) if design.unit == "episodes" else (goal, ENDLESS)), task.cut_at):
                ended.append(chunk)
                if cancelled.is_set():
                    raise InterruptedError
            policy, estimate = learner.chosen_pairs() if goal in checks and task.optima else None, np.nan
            if goal in checks and design.simulates(task.problem) and learner.policy:
                began = time.perf_counter()
                estimate = learner.trial(seed).returns(design.evaluation_episodes).discounted.mean()
                simulating += time.perf_counter() - began
            episodes = ended[0] if len(ended) == 1 else np.concatenate(ended, dtype=EPISODE)
            totals = learner.real_steps, learner.planning_updates, learner.total_reward
            yield Stop(*totals, episodes, policy, events, learner.problem, estimate, simulating)


def _play(
    design: Design, task: Task, planner: Any, seed: int, goals: list[int], cancelled: threading.Event
) -> Iterator[Stop]:
    controller, waiting = OnlinePlanner(task.problem, planner, seed=seed), goals[::-1]
    steps = simulations = episodes = 0
    total, ended = 0.0, list[tuple[int, float, int, int]]()
    while waiting:
        first_step, earned = steps, 0.0
        for reward, spent in controller.episode(max_steps=task.cut_at):
            if cancelled.is_set():
                raise InterruptedError
            if design.unit == "real_steps" and steps == waiting[-1]:
                yield Stop(waiting.pop(), simulations, total, np.array(ended, EPISODE))
                ended = []
                if not waiting:
                    return
            steps, simulations, total, earned = steps + 1, simulations + spent, total + reward, earned + reward
        ended.append((steps - first_step, earned, steps, simulations))
        episodes += 1
        if design.unit == "episodes" and episodes == waiting[-1]:
            waiting.pop()
            yield Stop(steps, simulations, total, np.array(ended, EPISODE))
            ended = []
