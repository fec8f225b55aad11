"""Giving an agent room for more states, and refusing to where they would never run out."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..mdp.found import FoundStates
from ..mdp.hashing import is_hashed_by_identity
from ..mdp.observations import has_fraction
from ..mdp.room import most_states
from ..mdp.space import Space
from ..runtime.errors import InputError, TooManyStatesError
from ..runtime.heap import Heap
from ..runtime.marks import is_ours, methods_of
from ..runtime.trees import fields, leaves
from ..runtime.types import Indices
from .agent import Agent
from .contents import Source, contents_of, restored
from .parts import users_parts
from .roles import ROLES
from .trackers import with_room

# When states count as never repeating: so many have been found, and this share of them was acted in once at most.
_NEVER_REPEATING = [(100_000, 0.99)]
_SUSPECT = [(1_000, 0.99), (16_000, 0.8)]  # for those with fractions in them, told by their address, or long
_LONG = 1_000  # characters, as a state that holds its whole history soon is
BINS_LINE = "state=tp.Bins(10) (on the command line, --bins 10)"


def grown_agent(agent: Agent, fresh: Agent, old: Space, new: Space) -> Agent:
    """All that `agent` has learned, in the arrays of `fresh`. Those are sized by `new`, as its own were by `old`."""
    parts = {}
    for role in "values", "seen", *ROLES:
        part, larger = fields(agent)[role], fields(fresh)[role]
        if is_ours(type(part)):
            parts[role] = restored(larger, Source(contents_of(part, agent, role), new), role)
        else:
            parts[role] = _grown_part(part, larger, old, new, type(part).__name__)
            if "move_end" in methods_of(type(part)):
                parts[role].move_end(agent.end, fresh.end)
    return fresh._replace(gamma=agent.gamma, tracker=with_room(agent.tracker, new.pairs), **parts)


def _grown_part(part: Any, fresh: Any, old: Space, new: Space, path: str) -> Any:
    """Numbers are those of the fresh part, since only arrays change in a run."""
    if isinstance(part, Heap):
        fresh.requeue(*part.queued())
    elif isinstance(part, tuple):
        for name, item in fields(part).items():
            _grown_part(item, fields(fresh)[name], old, new, f"{path}.{name}")
    elif isinstance(part, np.ndarray):
        places = [_places(*sizes, old, new) for sizes in zip(part.shape, fresh.shape)]
        if any(axis is None for axis in places):
            raise InputError(
                f"{path} cannot grow from shape {part.shape} to {fresh.shape}. Give each axis an entry for each pair, "
                "or for each state, or a length that stays the same."
            )
        fresh[np.ix_(*places)] = part
    return fresh


def _places(size: int, larger: int, old: Space, new: Space) -> Any:
    """Where the entries along one axis go. That for the end of an episode stays the last."""
    states, more_states = len(old.states), len(new.states) - len(old.states)
    if larger - size not in (0, more_states, new.pairs - old.pairs):
        return None
    places = np.arange(size)
    if (size, larger) == (states + 1, states + 1 + more_states):
        places[-1] = larger - 1
    return places


def check_can_grow(settings: Mapping[str, Any], agent: Agent, name: str) -> None:
    """Of the user's own parts. `settings` has each as it was given."""
    for role, part in users_parts(agent).items():
        title, is_made_to_fit = type(part).__name__, callable(settings.get(role))
        if not is_made_to_fit and any(isinstance(leaf, np.ndarray) for _, leaf in leaves(part)):
            raise InputError(
                f"{title} has arrays of a fixed size, and {name} has states yet to be found. For it to grow, pass a "
                f"function that makes it from the Space, as in {role}=lambda space: {title}(np.zeros(space.pairs))."
            )
        if role == "model" and "move_end" not in methods_of(type(part)):
            raise InputError(
                f"the end of an episode gets a new number as the states of {name} are found. For {title} to grow, "
                "give it a method move_end(self, old, new) that changes that number wherever it has kept it."
            )


def check_states_repeat(found: FoundStates, visits: Indices, name: str) -> None:
    """Before more room is made. A `max_states` of the user's own is the only limit."""
    count, latest, finding = len(found), found.labels[-1], found.finding
    if count >= most_states(finding):
        raise TooManyStatesError(
            f"{count:,} states of {name} have been found, and the last was {latest!r:.200}. If there are truly more, "
            f"raise max_states. Otherwise merge some: {_remedy(found)}"
        )
    is_suspect = (
        any(map(has_fraction, found.labels[-10:])) or is_hashed_by_identity(latest) or len(repr(latest)) > _LONG
    )
    shares = [share for least, share in (_SUSPECT if is_suspect else _NEVER_REPEATING) if count >= least]
    if finding.max_states or not shares:
        return
    first_pair = found.room.first_pair[: count + 1].astype(np.intp)
    if np.mean(np.add.reduceat(visits[: first_pair[-1]], first_pair[:-1]) <= 1) >= min(shares):
        raise TooManyStatesError(
            f"the states of {name} hardly ever repeat, so nothing can be learned about them: {count:,} have been "
            f"found, and the last was {latest!r:.200}. Say which count as one: {_remedy(found)} If they will repeat "
            "later, pass max_states."
        )


def _remedy(found: FoundStates) -> str:
    if is_hashed_by_identity(found.labels[-1]):
        return "make their class a frozen dataclass, or pass state=vars."
    if found.finding.labeller.merges:
        return "pass state=tp.Bins(5) with fewer bins, or a function that leaves more out."
    return f"{BINS_LINE} cuts numbers into bins, and state=lambda observation: ... can leave parts out."
