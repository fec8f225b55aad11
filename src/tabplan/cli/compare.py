"""`tabplan compare` and `tabplan reproduce`"""

import warnings
from pathlib import Path
from typing import Any

from ..runtime.progress import progress_bar
from ..runtime.settings import given
from .options import FELL_SHORT, INTERRUPTED, OUTPUT, PROBLEM, Count, OutputOptions, ProblemOptions, assignment, literal


def compare(
    problem: str,
    /,
    *,
    agent: list[str] | None = None,
    vary: list[str] | None = None,
    runs: Count = None,
    steps: Count = None,
    episodes: Count = None,
    max_episode_steps: Count = None,
    points: Count = None,
    seed: int | None = None,
    workers: int | None = None,
    cluster: str | None = None,
    setup: ProblemOptions = PROBLEM,
    output: OutputOptions = OUTPUT,
) -> int:
    """Compare agents and planners over many seeds. With --out, the same command resumes. Exits with 1 if a run fails.

    Args:
        problem: As for learn, or a TOML file that describes the comparison. Options override that file.
        agent: An agent or a planner. May be repeated.
        vary: SETTING=A,B,C, such as planning-steps=0,5,50. May be repeated, to make a grid.
        runs: Seeds for each setting. The default is 30.
        steps: Real steps in a run. The default is 10,000, unless episodes are given.
        episodes: Episodes in a run.
        max_episode_steps: Cut episodes at this length.
        points: How often in a run the policy is evaluated exactly.
        seed: The first seed.
        workers: Processes. By default, one for each core.
        cluster: The address of a Dask scheduler.
    """
    from ..api import comparing
    from ..api.comparing import REPORT_FILES
    from ..experiments.config import read_config
    from ..problems.loader import load
    from . import output as show

    with (
        output.guard(problem, *REPORT_FILES, holds_runs=True),
        progress_bar("Comparing") as progress,
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", r"interrupted: |\d+ runs failed")
        is_config = problem.lower().endswith(".toml")
        config: dict[str, Any] = read_config(Path(problem)) if is_config else {"problem": problem}
        grid = _grid(vary or [])
        if steps is not None or episodes is not None:
            config |= {"steps": steps, "episodes": episodes}
        config |= given(
            agents=agent, runs=runs, max_episode_steps=max_episode_steps, points=points, seed=seed, workers=workers
        )
        options = given(gamma=config.pop("gamma", None), minimize=config.pop("minimize", None))
        options |= config.pop("set", {}) | setup.options()
        world, grid = load(config.pop("problem"), **options), config.pop("vary", {}) | grid
        comparison = comparing.compare(world, vary=grid, out=output.out, cluster=cluster, progress=progress, **config)
    if comparison.interrupted:
        show.complain("interrupted. " + ("The same command resumes." if output.out else "With --out, runs are kept."))
        return INTERRUPTED

    def summary() -> dict[str, Any]:
        about = {key: comparison.design[key] for key in ("problem", "gamma", "runs", "unit", "budget")}
        return about | {
            "minimize": world.minimize,
            "results": comparison.results,
            "failures": [failure._asdict() for failure in comparison.failures],
        }

    show.finish(comparison, output, summary, lambda: show.print_view(comparison, 200))
    return FELL_SHORT if comparison.failures else 0


def _grid(assignments: list[str]) -> dict[str, list[Any]]:
    """A setting that is named twice takes the values of both."""
    grid: dict[str, list[Any]] = {}
    for key, values in map(assignment, assignments):
        grid.setdefault(key, []).extend(literal(value.strip()) for value in values.split(","))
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
