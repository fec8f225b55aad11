"""A log as it was recorded, and which of its rows are steps."""

from collections.abc import Iterable
from typing import Any, NamedTuple, cast

import numpy as np

from ..mdp.labels import Labels
from ..runtime.errors import InputError, counted
from ..runtime.types import Flags, Floats, Indices, Label
from .episodes import AS_GIVEN, Episodes, Moves, Order, find_episodes
from .header import Renamed
from .resets import environments, episodes_of, refuse_plain_resets, reset_rows
from .transitions import Rows, Steps


class Reading(NamedTuple):
    """The user's options, as `fit` describes them."""

    columns: Renamed | None = None
    sheet: str | None = None
    terminal: Iterable[Label] = ()
    minimize: bool | None = None
    bins: Any = None
    autoreset: bool | None = None
    complete: bool | None = None


class Recorded(NamedTuple):
    rows: Rows
    steps: Steps
    reward: Floats  # (rows,), as are the last two
    ends: Indices  # the states that the user names as terminal
    episode: Indices | None
    time: Floats | None


class Kept(NamedTuple):
    """The rows that are steps."""

    rows: Order
    states: Labels
    moves: Moves
    terminated: Flags
    episodes: Episodes
    notes: list[str]


def with_next_states(recorded: Recorded, reading: Reading) -> Kept:
    rows, steps, reward, ends, episode, time = recorded
    terminated, kept, notes = rows.terminated, cast(Order, AS_GIVEN), []
    if len(ends):
        terminated = terminated | np.isin(steps.next_state, ends)
    moves = Moves(steps.state, steps.next_state, terminated | rows.over)
    if reading.autoreset is None and moves.over.any():
        refuse_plain_resets(rows.sheet, moves, reward, terminated, episode)
    elif reading.autoreset:
        stride = environments(moves)
        kept = np.flatnonzero(~reset_rows(moves, reward, terminated, stride))
        notes.append(f"Left out as resets: {counted(len(reward) - len(kept), 'row')}.")
        if episode is None and stride > 1:
            episode = episodes_of(moves.over, stride)
        moves, terminated = moves.rows(kept), terminated[kept]
    episodes = find_episodes(moves, *(None if column is None else column[kept] for column in (episode, time)))
    if reading.complete:
        if episode is None or episodes.joined is None:
            raise InputError(f"{rows.sheet.source}: complete needs a column of episodes, whose rows follow on.")
        (is_last := np.zeros_like(terminated))[episodes.order] = np.append(~episodes.joined, True)
        terminated = terminated | is_last & ~moves.over
    return Kept(kept, steps.states, moves, terminated, episodes, notes)
