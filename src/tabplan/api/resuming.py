"""Going on with an agent: one that is at hand, or one from a file."""

import dataclasses
import warnings
from pathlib import Path
from typing import Any

from ..learning.agent_files import OWN_PART, SavedAgent, read_agent, reading
from ..learning.catalogue import AGENTS, settings_of
from ..learning.dyna import Dyna
from ..learning.learner import Learner
from ..learning.settings import Settings
from ..learning.snapshots import restore
from ..mdp.problem import Problem
from ..problems.loader import load_listed
from ..runtime.errors import InputError
from ..runtime.settings import given


def resumed_problem(former: Problem, source: Any, gamma: float | None, **options: Any) -> Problem:
    """The problem to go on in. An agent keeps its own discount, and one that minimised still does."""
    is_new = isinstance(source, Problem) and source.space is not former.space
    if gamma is None and is_new and source.own_gamma not in (None, former.gamma):
        warnings.warn(
            f"the agent goes on with its own gamma, {former.gamma}, and not {source.own_gamma}.", stacklevel=4
        )
    problem = load_listed(source, gamma=gamma, **given(minimize=former.minimize or None) | options)
    if gamma is None and problem.gamma != former.gamma:
        problem = problem.with_gamma(former.gamma)
    # An agent from a file has no world, and knows labels such as enums only by their text.
    if not (
        (type(former) is Problem and former.space.is_written_as(problem.space)) or problem.space.matches(former.space)
    ):
        raise InputError(f"the agent's states and actions are not those of {problem.name}.")
    if problem.gamma != former.gamma:
        raise InputError(f"the agent learned with gamma {former.gamma}, not {problem.gamma}.")
    if problem.minimize != former.minimize:
        learned, has = ("minimise costs", "rewards") if former.minimize else ("maximise rewards", "costs")
        raise InputError(f"the agent learned to {learned} (minimize={former.minimize}), and {problem.name} has {has}.")
    return problem


def load_agent(path: str | Path, problem: Any = None, agent: Settings | None = None) -> Learner:
    """A saved agent, which goes on exactly as if it had never stopped.

    Labels other than text, numbers and tuples of them come back only if `problem` is given. If the agent had
    parts of your own, give its settings again as `agent`.
    """
    with reading(path):
        saved = read_agent(path)
        settings, is_tracked = _settings(saved, agent), len(saved.contents["run.updates_by_pair"]) > 0
    former = saved.problem
    world = former if problem is None else resumed_problem(former, problem, former.gamma)
    # Users' parts are made from the problem's own labels, where it is given.
    learner = Learner(settings, dataclasses.replace(former, space=world.space), 0, is_tracked)
    with reading(path):
        restore(learner, saved.contents)
    learner.move_to(world)
    return learner


def _settings(saved: SavedAgent, agent: Any) -> Settings:
    """Code comes from the settings that are given as `agent`, and everything else from the file."""
    plain = {name: value for name, value in saved.settings.items() if value != OWN_PART}
    if agent:
        return settings_of(agent, **plain)
    classes: dict[str, type[Settings]] = {cls.__name__: cls for cls in [Dyna, *map(type, AGENTS.values())]}
    if plain != saved.settings or saved.kind not in classes:
        raise InputError(f"this agent has {OWN_PART}, which is code, and is not saved. Pass its settings as agent=.")
    return classes[saved.kind](**plain)
