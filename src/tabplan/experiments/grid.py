"""The entries of a comparison: each agent, with every combination of the varied settings that reach it."""

import functools
import inspect
import itertools
import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from ..learning.catalogue import AGENTS, MAIN_AGENTS, settings_of
from ..mdp.labels import plain
from ..runtime.errors import InputError, choose, unknown
from ..runtime.marks import is_part
from ..runtime.settings import Frozen
from ..runtime.trees import fields
from ..search.controller import PLANNERS
from ..search.planner import Planner
from .tasks import Source

MAX_RUNS, MAX_ENTRIES = 10_000_000, 10_000

_OF_PROBLEM = "problem."


class Entry(NamedTuple):
    agent: Any  # the settings of an agent or a planner
    place: dict[str, Any]  # the value of each varied key that reaches it
    options: dict[str, Any]  # those that go to the problem
    origin: str  # the title of the entry that it was made from


def entries_of(agents: Any, is_varied: bool) -> dict[str, Entry]:
    def resolve(agent: Any) -> Any:
        if isinstance(agent, str) and ".py:" not in agent:
            return choose("agent", agent, AGENTS | PLANNERS)
        return agent if isinstance(agent, Planner) else settings_of(agent)

    def title(agent: Any) -> str:
        return agent if isinstance(agent, str) else repr(resolve(agent))

    if agents is None:
        agents = ["dyna-q"] if is_varied else list(MAIN_AGENTS)
    if not isinstance(agents, Mapping):
        listed = list(agents) if isinstance(agents, list | tuple) else [agents]
        agents = {title(agent): agent for agent in listed}
        if len(agents) < len(listed):
            raise InputError("one agent is named twice. To give them names of your own, pass a dict.")
    if len(set(map(str, agents))) < len(agents):
        raise InputError(f"two of the agents' names {list(agents)} are written alike.")
    if not agents:
        raise InputError("there are no agents to compare.")
    return {str(name): Entry(resolve(agent), {}, {}, str(name)) for name, agent in agents.items()}


def crossed(entries: dict[str, Entry], vary: Any, runs: int, source: Source | None, word: str) -> dict[str, Entry]:
    """A key that no agent has is an option of `source`, if there is one. `word` is what the user called `vary`."""
    axes = _axes(vary, word)
    for key in axes.keys() & {key for entry in entries.values() for key in entry.place}:
        raise InputError(f"{key} cannot be both varied and tuned.")
    if (total := math.prod(map(len, axes.values())) * len(entries) * runs) > MAX_RUNS or total > MAX_ENTRIES * runs:
        raise InputError(
            f"that is {total:,} runs of {total // runs:,} settings. The limits are {MAX_RUNS:,} and {MAX_ENTRIES:,}."
        )
    agents = [entry.agent for entry in entries.values()]
    of_problem = [key for key in axes if not any(_reaches(agent, key) for agent in agents)]
    for key in of_problem:
        _check_option(source, key, axes[key][0], agents)
    made, reasons = dict[str, Entry](), dict.fromkeys(axes, "it would make each agent that has it another method")
    has_company = len({repr(agent) for agent in agents}) > 1
    for name, entry in entries.items():
        kept = entry.agent.kept_in_grids() * has_company
        keys = [key for key in axes if key in of_problem or (_reaches(entry.agent, key) and key not in kept)]
        ignored = [each.agent.ignored() for _, each in _combinations(name, entry, keys, axes, of_problem)]
        reasons |= {key: ignored[0][key] for key in keys if all(key in each for each in ignored)}
        keys = [key for key in keys if not all(key in each for each in ignored)]
        made |= dict(_combinations(name, entry, keys, axes, of_problem))
    for key in reasons.keys() - {key for entry in made.values() for key in entry.place}:
        raise InputError(f"varying {key} would change nothing: {reasons[key]}.")
    return made


def _axes(vary: Any, word: str) -> dict[str, list[Any]]:
    if not isinstance(vary, Mapping):
        raise InputError(f'{word} must be a dict, such as {{"alpha": [0.1, 0.5]}}, not {vary!r}.')
    axes = {}
    for key, values in vary.items():
        is_many = isinstance(values, Iterable) and not isinstance(values, str) and not is_part(type(values))
        axes[key := str(key).replace("-", "_")] = plain(values) if is_many else [values]
        if not axes[key] or len(set(map(repr, axes[key]))) < len(axes[key]):
            raise InputError(f"{key} must be varied over different values, not {axes[key]}.")
    return axes


def _check_option(source: Source | None, key: str, value: Any, agents: list[Any]) -> None:
    lacking = unknown("setting", key, dict.fromkeys(name for agent in agents for name in _paths(agent)))
    if source is None or ("." in key and not key.startswith(_OF_PROBLEM)):
        raise lacking
    try:
        source.with_options({key.removeprefix(_OF_PROBLEM): value}).loaded(0)
    except InputError as error:
        if repr(key) in str(error):  # as in each refusal of an unknown option
            raise InputError(f"{lacking} Nor is it an option of the problem: {error}") from None


def _combinations(
    name: str, entry: Entry, keys: list[str], axes: dict[str, list[Any]], of_problem: list[str]
) -> Iterator[tuple[str, Entry]]:
    for values in itertools.product(*map(axes.__getitem__, keys)):
        place = dict(zip(keys, values))
        title = " ".join([name, *(f"{key}={value}" for key, value in place.items())])
        options = {key.removeprefix(_OF_PROBLEM): place[key] for key in of_problem}
        try:
            agent = _changed(entry.agent, {key: value for key, value in place.items() if key not in of_problem})
        except InputError as error:
            raise InputError(f"{title}: {error}") from None
        yield title, Entry(agent, entry.place | place, entry.options | options, name)


def _fields(thing: Any) -> dict[str, Any]:
    """Of settings, a part, or a function that makes a part from the `Space`."""
    if isinstance(thing, Frozen):
        return thing.by_name()
    if is_part(type(thing)):
        return fields(thing)
    if inspect.isfunction(thing) or isinstance(thing, functools.partial):
        return dict.fromkeys(list(inspect.signature(thing).parameters)[1:])
    return {}


def _paths(thing: Any) -> list[str]:
    """Such as "alpha" and "search.window"."""
    return [path for name, inner in _fields(thing).items() for path in [name, *(f"{name}.{p}" for p in _paths(inner))]]


def _reaches(agent: Any, key: str) -> bool:
    return key in _paths(agent)


def _changed(thing: Any, changes: dict[str, Any]) -> Any:
    """All at once, since settings may be valid only together."""
    own = {key: value for key, value in changes.items() if "." not in key}
    for name in dict.fromkeys(key.partition(".")[0] for key in changes.keys() - own.keys()):
        inner = {key.partition(".")[2]: value for key, value in changes.items() if key.startswith(f"{name}.")}
        if missing := inner.keys() - _paths(holder := own.get(name, _fields(thing)[name])):
            raise InputError(f"{name}={holder!r} has no field {min(missing)!r}.")
        own[name] = _changed(holder, inner)
    if isinstance(thing, Frozen):
        return thing.replace(**own)
    return thing._replace(**own) if is_part(type(thing)) else functools.partial(thing, **own)
