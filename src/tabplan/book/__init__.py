"""The book's experiments, with the book's settings and run counts. Each uses tabplan's public names alone."""

import re
from collections.abc import Callable

from ..runtime.errors import choose
from . import (
    changing_mazes,
    dyna_maze,
    maze_sizes,
    racetrack,
    rod,
    sample_updates,
    temporal_difference,
    trajectory_sampling,
)
from .findings import Findings, Reproduction

EXPERIMENTS: dict[str, Callable[[int], Findings]] = {
    "example-6.6": temporal_difference.example_6_6,
    "figure-6.5": temporal_difference.figure_6_5,
    "figure-7.2": temporal_difference.figure_7_2,
    "figure-8.2": dyna_maze.figure_8_2,
    "figure-8.3": dyna_maze.figure_8_3,
    "figure-8.4": changing_mazes.figure_8_4,
    "figure-8.5": changing_mazes.figure_8_5,
    "exercise-8.4": changing_mazes.exercise_8_4,
    "example-8.4": maze_sizes.example_8_4,
    "example-8.5": rod.example_8_5,
    "figure-8.7": sample_updates.figure_8_7,
    "figure-8.8": trajectory_sampling.figure_8_8,
    "example-8.6": racetrack.example_8_6,
}


def reproduce(name: str = "all", seed: int = 0, progress: Callable[[float], object] | None = None) -> Reproduction:
    """Run one of `EXPERIMENTS`, or "all", and check the book's claims."""
    spelt = re.sub(r"^fig(ure)?\W*(\d)\W?(\d)$", r"figure-\2.\3", str(name).lower().replace("_", "-"))
    names = choose("experiment", spelt, {key: [key] for key in EXPERIMENTS} | {"all": list(EXPERIMENTS)})
    findings = {}
    for done, key in enumerate(names, 1):
        findings[key] = EXPERIMENTS[key](seed)
        if progress:
            progress(done / len(names))
    return Reproduction(findings)
