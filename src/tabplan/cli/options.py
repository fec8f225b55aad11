"""The options that commands share."""

import ast
import contextlib
import os
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from ..io.files import protect
from ..io.folders import check_folder, file_names
from ..runtime.errors import InputError
from ..runtime.settings import given

FELL_SHORT, INTERRUPTED = 1, 130

ProblemName = Annotated[str, Parameter(help="A built-in's name (see list), a file, gym:ID, or file.py:name.")]
Seed = Annotated[int, Parameter(help="The same seed gives the same result.")]
Minimize = Annotated[
    bool | None, Parameter(negative="--maximize", help="Take rewards as costs. A column named cost implies it.")
]
Count = Annotated[int | None, Parameter(converter=lambda kind, tokens: _whole(tokens[0].value))]


@Parameter(name="*", group="Problem")
@dataclass(frozen=True, kw_only=True)
class ProblemOptions:
    gamma: float | None = None
    "The discount. By default the problem's own, or 0.99."
    set: list[str] | None = None
    "KEY=VALUE: an option of the problem, such as slip=0.2. May be repeated."
    start: str | None = None
    "The start state: a label, or X,Y on a map."
    goal: str | None = None
    "The goal on a map, as X,Y."
    column: list[str] | None = None
    "OURS=THEIRS, such as state=from, where a table has another header; or terminated=none. May be repeated."
    sheet: str | None = None
    "The sheet of a workbook, where several have the columns."
    minimize: Minimize = None
    rescale: bool = False
    "Divide each pair's probabilities in a table by their sum, whatever that is."

    def options(self) -> dict[str, Any]:
        assigned = {key: literal(text) for key, text in map(assignment, self.set or [])}
        assigned |= given(gamma=self.gamma, start=self.start, goal=self.goal, minimize=self.minimize)
        return assigned | given(columns=renamed(self.column), sheet=self.sheet, rescale=self.rescale or None)

    def load(self, name: str, **more: Any) -> Any:
        from ..problems.loader import load

        return load(name, **self.options() | more)


@Parameter(name="*", group="States")
@dataclass(frozen=True, kw_only=True)
class StateOptions:
    bins: str | None = None
    "Cut each number of an observation into so many bins. A list, such as 20,8 or '[[-1,0,1],8]', has one for each."
    state: str | None = None
    "file.py:name of a function from an observation to the label of its state."

    def options(self) -> dict[str, Any]:
        return labelling(self.bins, self.state)


def labelling(bins: str | None, function: str | None) -> dict[str, Any]:
    """The option `state` of a problem, from --bins or --state."""
    from ..mdp.bins import Bins
    from ..problems.loader import python_object

    if bins is not None and function is not None:
        raise InputError("give --bins or --state, not both.")
    if function is not None and ".py:" not in function:
        raise InputError(f"--state names a function, as in file.py:name, not {function!r}. For a start, use --start.")
    if function is not None:
        return {"state": python_object(*function.rsplit(":", 1))}
    return {} if bins is None else {"state": Bins(literal(bins, pairs=True))}


@Parameter(name="*", group="Output")
@dataclass(frozen=True, kw_only=True)
class OutputOptions:
    out: Path | None = None
    "A folder for tables and pictures."
    format: Literal["csv", "parquet"] = "csv"
    "The format of those tables."
    json: bool = False
    "Print one JSON object, and nothing else."

    @contextlib.contextmanager
    def guard(self, source: str | Path, *names: str, holds_runs: bool = False) -> Iterator[None]:
        """Around a command's work: refuse a bad folder first, and keep what users' code prints out of the JSON.

        `source` is what it reads, which may be a file, and `names` are the files that it will write.
        """
        if self.out:
            if os.path.isfile(source):
                protect(source)
            check_folder(self.out, file_names(names, self.format), holds_runs)
        with contextlib.redirect_stdout(sys.stderr if self.json else sys.stdout):
            yield


@Parameter(name="*", group="Log")
@dataclass(frozen=True, kw_only=True)
class LogOptions:
    bins: list[str] | None = None
    "HEADER=COUNT or HEADER=EDGE,EDGE,... to cut a numeric column, such as miles=10. May be repeated."
    terminal: list[str] | None = None
    "A state that ends an episode, for a log with no terminated column. May be repeated."
    complete: Annotated[bool | None, Parameter(negative="--no-complete")] = None
    "The last row of each episode ends it, in a log with no terminated column."
    autoreset: Annotated[bool | None, Parameter(negative="--no-autoreset")] = None
    "Drop the reset rows of a vector environment."

    def options(self) -> dict[str, Any]:
        return given(bins=binned(self.bins), terminal=self.terminal, complete=self.complete, autoreset=self.autoreset)


VALUE_FILES = "values", "action_values", "policy.png"
PROBLEM, STATES, LOG, OUTPUT = ProblemOptions(), StateOptions(), LogOptions(), OutputOptions()


def assignment(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"{text!r} is not of the form KEY=VALUE.")
    return key.strip().replace("-", "_"), value.strip()


def binned(assignments: list[str] | None) -> Any:
    """From --bins. One number is a count, and several are edges, as is one with a comma after it."""
    bins = {}
    for text in assignments or []:
        header, _, cuts = text.rpartition("=")
        if re.search(r"(^|,)0\d\d(,|$)", cuts):
            raise InputError(f"--bins {text}: commas separate edges, so write numbers without them, as in 200000,")
        bins[header.strip() or "state"] = literal(cuts.strip(), pairs=True)
    return bins or None


def renamed(assignments: list[str] | None) -> dict[str, str | None] | None:
    """From --column. The header "none", or no header, says that the table has no such column."""
    headers = dict(map(assignment, assignments or []))
    return {column: None if header.lower() in ("", "none") else header for column, header in headers.items()} or None


def literal(text: str, pairs: bool = False) -> Any:
    """A number, truth value, tuple or list, where the text spells one, and otherwise the text."""
    if text.lower() in ("true", "false", "none"):
        text = text.capitalize()
    if not pairs and text.count(",") == 1 and text.replace(",", "").isdigit():  # X,Y
        return text
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return text


def _whole(text: str) -> int:
    """Also as 1e4 or 10,000."""
    with contextlib.suppress(ValueError):
        if (number := float(text.replace(",", "") if re.fullmatch(r"\d{1,3}(,\d{3})+", text) else text)).is_integer():
            return int(number)
    raise ValueError(f"{text} is not a whole number.")
