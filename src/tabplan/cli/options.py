"""The options that commands share."""

import ast
import contextlib
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from ..core.errors import InputError
from ..core.files import check_writable
from ..core.settings import given

FELL_SHORT, INTERRUPTED = 1, 130

ProblemName = Annotated[str, Parameter(help="A built-in's name (see list), a file, gym:ID, or file.py:name.")]
Seed = Annotated[int, Parameter(help="The same seed gives the same result.")]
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
    "OURS=THEIRS, such as state=from, where a table has another header. May be repeated."
    sheet: str | None = None
    "The sheet of a workbook, where several have the columns."

    def options(self) -> dict[str, Any]:
        assigned = {key: literal(text) for key, text in map(assignment, self.set or [])}
        columns = dict(map(assignment, self.column)) if self.column else None
        return assigned | given(gamma=self.gamma, start=self.start, goal=self.goal, columns=columns, sheet=self.sheet)

    def load(self, name: str, **more: Any) -> Any:
        from ..problems import load

        return load(name, **self.options() | more)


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
    def guard(self) -> Iterator[None]:
        """Around a command's work: refuse a bad folder first, and keep what users' code prints out of the JSON."""
        if self.out:
            check_writable(self.out)
        with contextlib.redirect_stdout(sys.stderr if self.json else sys.stdout):
            yield


PROBLEM, OUTPUT = ProblemOptions(), OutputOptions()


def assignment(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"{text!r} is not of the form KEY=VALUE.")
    return key.strip().replace("-", "_"), value.strip()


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
