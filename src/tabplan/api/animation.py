"""An animation of value spreading through a maze, for several agents side by side."""

import contextlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image

from ..io.files import check_replaceable, replacing
from ..learning.presets import DynaQ, PrioritizedSweeping
from ..problems.loader import load_mdp
from ..report.maps import by_cell, draw_map, map_figure
from ..report.style import literal
from ..runtime.errors import InputError, check_count
from .learning import learn
from .solving import solve

_MARK = b"tabplan"


def _is_animation(path: Path) -> bool:
    with contextlib.suppress(OSError), Image.open(path) as image:
        return bool(image.info.get("comment") == _MARK)
    return False


def animate(
    problem: Any,
    path: str | Path,
    agents: Mapping[str, Any] | None = None,
    *,
    frames: int = 60,
    steps: int = 4,
    seed: int = 0,
) -> Path:
    """Write a GIF of the agents' values, from the end of their first episode on, with `steps` real steps a frame.

    By default the agents are Dyna-Q and prioritized sweeping, each with five planning steps.
    """
    mdp = load_mdp(problem)
    check_replaceable(Path(path), _is_animation, "an animation of tabplan's")
    if mdp.grid is None:
        raise InputError(f"{mdp.name} has no map to animate.")
    agents = agents or {
        "Dyna-Q": DynaQ(planning_steps=5),
        "Prioritized sweeping": PrioritizedSweeping(planning_steps=5),
    }
    runs = [learn(mdp, agent, episodes=1, seed=seed) for agent in agents.values()]
    figure, axes = map_figure(mdp.grid, len(runs))
    figure.set_dpi(90)
    optimal = solve(mdp).values
    scale = {
        "vmin": optimal.min(where=np.isfinite(optimal), initial=0),
        "vmax": optimal.max(where=np.isfinite(optimal), initial=0),
    }
    images = [draw_map(axis, mdp, optimal, **scale) for axis in axes]
    figure.colorbar(images[0], ax=axes, label="value (white: still 0)", shrink=0.8)
    canvas, pictures = FigureCanvasAgg(figure), []
    for frame in range(check_count("frames", frames, 1, 2_000)):
        for name, run, axis, image in zip(agents, runs, axes, images):
            image.set_data(by_cell(mdp.grid, np.where(run.values == 0, np.nan, run.values)))
            axis.set_title(f"{literal(name)}, {frame * steps} steps after the first episode", size=10)
        canvas.draw()
        pictures.append(Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB"))
        figure.set_layout_engine("none")
        runs = [learn(mdp, run.agent, steps=steps) for run in runs]
    with replacing(Path(path)) as scratch:
        pictures[0].save(scratch, "GIF", save_all=True, append_images=pictures[1:], duration=150, loop=0, comment=_MARK)
    return Path(path)
