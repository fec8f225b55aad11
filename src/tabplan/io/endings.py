"""Which rows of a table end an episode, and which only cut it, under the names that other tools give those."""

import re
from collections.abc import Iterable

import numpy as np

from ..runtime.errors import InputError
from ..runtime.types import Flags
from .cells import Sheet
from .header import Renamed, plain_name


def _spellings(*words: str) -> list[str]:
    return [f"{prefix}{word}{plural}" for prefix in ("", "is_", "next_") for plural in ("", "s") for word in words]


COLUMNS = {
    # Gymnasium and RLlib, D4RL and d3rlpy, Minari, MushroomRL. RLDS puts "is" before its names, and TorchRL "next".
    "terminated": _spellings("terminated", "terminal", "termination", "terminate", "absorbing"),
    "truncated": _spellings("truncated", "truncation"),
    # These are true for a cut as well as for an ending.
    "done": [*_spellings("done", "ended"), "is_last", "episode_terminals", "episode_end", "episode_done"],
    "continues": _spellings("not_done", "nonterminal", "not_terminal", "not_terminated"),
}
_ENDINGS = "terminated", "done", "continues"
_DONE = set(map(plain_name, COLUMNS["done"]))
_KNOWN = {plain_name(name) for column in _ENDINGS for name in COLUMNS[column]}
_CUT = re.compile("truncat|timeout|timedout|timelimit")
_NEGATED = re.compile("^(is)?no|without")
_ROW_NUMBERS = re.compile(r"|unnamed\d+|indexlevel\d+")  # what pandas calls an index that has no name


class Endings:
    """`renamed` is the user's `columns`, in which `"terminated": None` says that nothing ends."""

    def __init__(self, renamed: Renamed, has_terminal_states: bool = False) -> None:
        self._renamed, self._has_terminal_states = renamed, has_terminal_states
        self._is_stated = any(column in renamed for column in _ENDINGS)
        # A column that the user names is not overruled by one that we would have found.
        self.columns = {
            column: [] if self._is_stated and column in _ENDINGS else names for column, names in COLUMNS.items()
        }

    def matters(self, title: str, found: Iterable[str]) -> bool:
        """Whether a column of flags that has none of our names could change which rows end."""
        name = plain_name(title)
        if _CUT.search(name):
            return "truncated" not in self._renamed
        if self._is_stated or _ROW_NUMBERS.fullmatch(name):
            return False
        return "termina" in name or name in _KNOWN or not (self._has_terminal_states or set(found) & set(_ENDINGS))

    def are_stated(self, sheet: Sheet) -> bool:
        return self._is_stated or any(column in sheet for column in _ENDINGS)

    def read(self, sheet: Sheet) -> tuple[Flags, Flags]:
        """The rows that end an episode, and those that end or cut one."""
        cut, others = sheet.flags("truncated"), dict(sheet.other_flags)
        for title in [title for title in others if _CUT.search(name := plain_name(title)) and not _NEGATED.match(name)]:
            cut = cut | others.pop(title)
        over = sheet.flags("done") | (~sheet.flags("continues") if "continues" in sheet else False)
        ended = sheet.flags("terminated") if "terminated" in sheet else over & ~cut
        has_endings = any(column in sheet for column in _ENDINGS)
        if not (self.are_stated(sheet) or self._has_terminal_states):
            for title in (title for title in sheet.all_titles if plain_name(title).endswith("steptype")):
                raise InputError(
                    f"{sheet.source} has no column of endings, and {title!r} does not tell an ending from a cut. Add "
                    'a column named terminated, or if nothing ends, pass columns={"terminated": None}.'
                )
        for title, flags in others.items():
            if "terminated" in sheet and plain_name(title) in _DONE:
                over = over | flags
            elif not has_endings:
                raise InputError(
                    f"{sheet.source} has no column of endings, and the column {title!r} holds flags. If it marks "
                    f'endings, pass columns={{"terminated": "{title}"}}. If nothing ends, pass '
                    'columns={"terminated": None}. On the command line, those are '
                    f"--column terminated={title} and --column terminated=none."
                )
            elif not any(np.array_equal(flags, same) for same in (ended, ~ended, over)):
                own = next(sheet.titles[column] for column in _ENDINGS if column in sheet)
                raise InputError(
                    f"{sheet.where((flags != ended).argmax())}the columns {own!r} and {title!r} disagree. Say which "
                    f'marks endings, as in columns={{"terminated": "{own}"}} (--column terminated={own}).'
                )
        return ended, ended | cut | over
