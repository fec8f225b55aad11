"""Going on with an agent: one that is at hand, or one from a file."""

import ast
import dataclasses
import warnings
from pathlib import Path
from typing import Any

from ..learning.agent_files import OWN_PART, SavedAgent, read_agent, read_header, reading
from ..learning.catalogue import AGENTS, settings_of
from ..learning.dyna import Dyna
from ..learning.learner import Learner
from ..learning.settings import Settings, bare_space
from ..learning.snapshots import restore
from ..mdp.found import FoundStates
from ..mdp.observations import FunctionLabeller, saved_form
from ..mdp.problem import Problem
from ..mdp.space import Space
from ..problems.loader import load_for_learning
from ..runtime.errors import InputError
from ..runtime.settings import given


def resumed_problem(former: Problem, source: Any, gamma: float | None, **options: Any) -> Problem:
    """The problem to go on in. An agent keeps its own discount, and one that minimised still does."""
    is_new = isinstance(source, Problem) and source.space is not former.space
    if gamma is None and is_new and source.own_gamma not in (None, former.gamma):
        warnings.warn(
            f"the agent goes on with its own gamma, {former.gamma}, and not {source.own_gamma}.", stacklevel=4
        )
    if source is former and not options:
        problem: Problem = former.with_gamma(gamma)
    else:
        options = given(minimize=former.minimize or None, listed=not former.space.finding) | options
        problem = load_for_learning(source, gamma=gamma, **options)
    if gamma is None and problem.gamma != former.gamma:
        problem = problem.with_gamma(former.gamma)
    if former.space.finding and problem.space.finding:
        problem = problem if problem.space is former.space else _finding_as(former.space, problem)
    # An agent from a file has no world, and knows labels such as enums only by their text.
    elif problem.space.finding or not (
        (type(former) is Problem and former.space.is_written_as(problem.space)) or problem.space.matches(former.space)
    ):
        hint = " The agent's are listed, so load it with listed=True." * bool(problem.space.finding)
        raise InputError(f"the agent's states and actions are not those of {problem.name}.{hint}")
    if problem.gamma != former.gamma:
        raise InputError(f"the agent learned with gamma {former.gamma}, not {problem.gamma}.")
    if problem.minimize != former.minimize:
        learned, has = ("minimise costs", "rewards") if former.minimize else ("maximise rewards", "costs")
        raise InputError(f"the agent learned to {learned} (minimize={former.minimize}), and {problem.name} has {has}.")
    return problem


def _finding_as(former: Space, problem: Problem) -> Problem:
    """The problem, with its states told apart as the agent's were. Its bins stay exactly the same."""
    old, new = former.finding, problem.space.finding
    assert old and new
    written = [list(map(saved_form, space.actions)) for space in (former, problem.space)]
    if bool(old.actions_of) != bool(new.actions_of) or (not new.actions_of and written[0] != written[1]):
        raise InputError(f"the agent's actions are not those of {problem.name}.")
    if new.labeller.merges and new.labeller.description != old.labeller.description:
        raise InputError(
            f"the agent's states came from {old.labeller.description or 'whole observations'}, "
            f"not from {new.labeller.description}."
        )
    labeller = new.labeller if isinstance(new.labeller, FunctionLabeller) else old.labeller
    space = problem.space.with_finding(
        labeller=labeller, max_states=new.max_states or old.max_states, is_continuous=False
    )
    return dataclasses.replace(problem, space=space)


def listed_as_saved(path: Path) -> dict[str, bool]:
    """The option that a problem must be loaded with, for the agent in that file."""
    with reading(path):
        return {"listed": "found" not in read_header(path)}


def load_agent(
    path: str | Path, problem: Any = None, agent: Settings | None = None, *, state: Any = None, actions: Any = None
) -> Learner:
    """A saved agent, which goes on exactly as if it had never stopped.

    Labels other than text, numbers and tuples of them come back only if `problem` is given. Code is not saved. So if
    the agent had parts of your own, give its settings again as `agent`, and if it had a function as `state`, that too.
    With no problem, `actions` is as it was for `start`, if that was a function or had objects.
    """
    with reading(path):
        saved = read_agent(path)
        settings, is_tracked = _settings(saved, agent), len(saved.contents["run.updates_by_pair"]) > 0
    former, found = saved.problem, None
    if problem is None and actions is not None:
        states = None if former.space.finding else former.states
        problem = dataclasses.replace(former, space=bare_space(states, actions, None))
    world = resumed_problem(former, former if problem is None else problem, former.gamma, **given(state=state))
    with reading(path):
        if saved.found:
            found = FoundStates(former.space)
            found.take_saved(former.space, *saved.found["room"])
    # Users' parts are made from the problem's own labels, where it is given.
    learner = Learner(settings, dataclasses.replace(former, space=world.space), 0, is_tracked, found)
    with reading(path):
        restore(learner, saved.contents)
        learner.position = saved.found and ast.literal_eval(saved.found["position"])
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
