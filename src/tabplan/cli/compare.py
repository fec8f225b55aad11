"""`tabplan compare` and `tabplan reproduce`"""

import re
import warnings
from pathlib import Path
from typing import Any

from ..runtime.errors import InputError
from ..runtime.progress import progress_bar
from ..runtime.settings import given
from .options import (
    FELL_SHORT,
    INTERRUPTED,
    OUTPUT,
    PROBLEM,
    STATES,
    Count,
    OutputOptions,
    ProblemOptions,
    StateOptions,
    assignment,
    literal,
)

_OUTER_COMMA = r",(?![^()]*\))"  # one in brackets belongs to a schedule or a tuple


def compare(
    problem: str,
    /,
    *,
    agent: list[str] | None = None,
    vary: list[str] | None = None,
    tune: list[str] | None = None,
    tune_by: str | None = None,
    tuning_runs: Count = None,
    per_seed: bool = False,
    record: bool = False,
    runs: Count = None,
    steps: Count = None,
    episodes: Count = None,
    max_episode_steps: Count = None,
    points: Count = None,
    evaluation_episodes: Count = None,
    seed: int | None = None,
    workers: int | None = None,
    cluster: str | None = None,
    setup: ProblemOptions = PROBLEM,
    states: StateOptions = STATES,
    output: OutputOptions = OUTPUT,
) -> int:
    """Compare agents and planners over many seeds. With --out, the same command resumes. Exits with 1 if a run fails.

    Args:
        problem: As for learn, or a TOML file that describes the comparison. Options override that file.
        agent: An agent, a planner, or file.py:name. May be repeated.
        vary: KEY=A,B,C: a setting, a part's field or the problem's option, such as planning-steps=0,5,50,
            search.window=10,100 or slip=0,0.2. May be repeated, to make a grid.
        tune: As --vary, but each agent gets only its best settings, which are chosen on other seeds.
        tune_by: total_reward (the default) or policy_value.
        tuning_runs: How many seeds tuning takes. The default is 10.
        per_seed: Give each run its own random task, by passing its seed to the problem.
        record: Keep every real transition and planning update, in the folder of --out.
        runs: Seeds for each setting. The default is 30.
        steps: Real steps in a run. The default is 10,000, unless episodes are given.
        episodes: Episodes in a run.
        max_episode_steps: Cut episodes at this length.
        points: How often in a run the policy is evaluated.
        evaluation_episodes: Where there is no table, so many are played each time, to estimate the policy's value.
        seed: The first seed.
        workers: Processes. By default, one for each core.
        cluster: The address of a Dask scheduler.
    """
    from ..api import comparing
    from ..api.comparing import REPORT_FILES
    from ..experiments.config import read_config
    from . import output as show

    with (
        output.guard(problem, *REPORT_FILES, holds_runs=True),
        progress_bar("Comparing") as progress,
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", r"interrupted: |\d+ runs failed")
        is_config = problem.lower().endswith(".toml")
        config: dict[str, Any] = read_config(Path(problem)) if is_config else {"problem": problem}
        grids = {key: config.pop(key, {}) | _grid(flags or []) for key, flags in [("vary", vary), ("tune", tune)]}
        if steps is not None or episodes is not None:
            config |= {"steps": steps, "episodes": episodes}
        config |= given(
            agents=agent, runs=runs, max_episode_steps=max_episode_steps, points=points, seed=seed, workers=workers
        )
        config |= given(tune_by=tune_by, tuning_runs=tuning_runs, per_seed=per_seed or None, record=record or None)
        config |= given(evaluation_episodes=evaluation_episodes)
        if config.get("record") and not output.out:
            raise InputError("--record needs --out, a folder to keep the records in.")
        options = given(gamma=config.pop("gamma", None), minimize=config.pop("minimize", None))
        options |= config.pop("set", {}) | setup.options() | states.options()
        comparison = comparing.compare(
            **grids, options=options, out=output.out, cluster=cluster, progress=progress, **config
        )
    if comparison.interrupted:
        show.complain("interrupted. " + ("The same command resumes." if output.out else "With --out, runs are kept."))
        return INTERRUPTED

    def summary() -> dict[str, Any]:
        about = {key: comparison.design[key] for key in ("problem", "gamma", "runs", "unit", "budget")}
        return about | {
            "minimize": comparison.design.get("minimize", False),
            "evaluation": comparison.design.get("evaluation"),
            "tuned": comparison.tuned,
            "results": comparison.results,
            "failures": [failure._asdict() for failure in comparison.failures],
        }

    show.finish(comparison, output, summary, lambda: show.print_view(comparison, 200))
    return FELL_SHORT if comparison.failures else 0


def _grid(assignments: list[str]) -> dict[str, list[Any]]:
    """A setting that is named twice takes the values of both."""
    grid: dict[str, list[Any]] = {}
    for key, values in map(assignment, assignments):
        grid.setdefault(key, []).extend(literal(value.strip()) for value in re.split(_OUTER_COMMA, values))
    return grid


def reproduce(name: str, /, *, seed: int = 0, output: OutputOptions = OUTPUT) -> int:
    """Run an experiment of the chapter, and check the book's claims. Exits with 1 if one does not hold.

    Args:
        name: An experiment (see list), or all.
        seed: The first seed.
    """
    from .. import book
    from . import output as show

    with output.guard(name, "claims", "report.html"), progress_bar("Reproducing") as progress:
        result = book.reproduce(name, seed, progress)
    claims = [claim._asdict() for claim in result.claims]
    show.finish(result, output, lambda: {"claims": claims}, lambda: show.print_view(result, 200))
    return 0 if all(claim.holds for claim in result.claims) else FELL_SHORT
