"""All that a running agent depends on, as `Contents`; and the way back."""

import numpy as np

from ..runtime.rng import BufferedRng
from ..runtime.trees import fields
from .contents import Contents, Source, contents_of, restored
from .loop import ABANDONED
from .masking import tables_of
from .roles import ROLES
from .runner import Runner

_PARTS = {"values": "values", "seen": "experience"} | {role: role for role in ROLES}
_PROGRESS = {
    "episodes": "episodes",
    "updates": "planning_updates",
    "owed": "planning_owed",
    "total_reward": "total_reward",
    "state": "state",
    "episode_steps": "episode_steps",
    "episode_return": "episode_return",
}


def snapshot(runner: Runner) -> Contents:
    agent, loop, closed = runner.parts, runner.loop, runner.masking.closed_values
    contents = {f"run.{name}": loop.progress[0][field] for field, name in _PROGRESS.items()}
    contents |= {"generators.world": loop.world_rng.state[0], "generators.acting": loop.acting_rng.state[0]}
    contents["generators.planning"] = np.uint64(loop.planning_rng.position())
    for field, name in _PARTS.items():
        contents |= contents_of(fields(agent)[field], agent, name)
    return contents | {
        "run.between_episodes": runner.between_episodes,
        "run.planning_discount": agent.gamma,
        "run.discount_reviewed_at": runner.reviewed_at,
        "run.updates_by_pair": runner.updates_by_pair,
        "closed.pair": np.array(list(closed), np.int64),
        "closed.values": np.array(list(closed.values()), float),
    }


def restore(runner: Runner, contents: Contents) -> None:
    """Into a runner that is fresh."""
    source, loop = Source(contents, space := runner.room), runner.loop
    parts = {field: restored(fields(runner.parts)[field], source, name) for field, name in _PARTS.items()}
    runner.parts = runner.parts._replace(gamma=float(source.number("run.planning_discount", 0, 1)), **parts)
    runner.parts = runner.settings.fitted_to_model(runner.parts)
    world, acting, planning = (
        source.number(f"generators.{name}", 0, 2**64 - 1) for name in ("world", "acting", "planning")
    )
    loop.world_rng.state[0], loop.acting_rng.state[0] = world, acting
    runner.loop = loop._replace(planning_rng=BufferedRng.at(planning))
    for field, name in _PROGRESS.items():
        loop.progress[field] = source.number(f"run.{name}")
    state = source.number("run.state", ABANDONED, len(space.states) - 1)
    source.require("run.state", state < 0 or (state < space.in_use[0] and space.action_counts[state] > 0))
    source.fill("run.updates_by_pair", runner.updates_by_pair)
    runner.between_episodes = bool(source.number("run.between_episodes"))
    runner.reviewed_at = int(source.number("run.discount_reviewed_at"))
    pairs = source.indices("closed.pair", space.pairs).tolist()
    values = source.array("closed.values").reshape(len(pairs), len(tables_of(runner.parts))).tolist()
    runner.masking.closed_values = dict(zip(pairs, values))
