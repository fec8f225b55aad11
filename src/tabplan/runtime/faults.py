"""What goes wrong in users' code inside a kernel, and where."""

import re
import traceback
from collections.abc import Iterable
from pathlib import Path
from typing import Any


class CompileError(Exception):
    """Numba refused some code. `report` is all that it said."""

    def __init__(self, report: str) -> None:
        self.report = re.sub(r"\x1b\[[0-9;]*m", "", report)
        lines = [line.strip() for line in self.report.splitlines() if line.strip()]
        self.cause = next((line for line in lines if not line.startswith(("Failed in", "- Resolution"))), "").rstrip(
            ".:"
        )
        self.place = _users_place(re.findall(r'File "(.+?)", line (\d+)', self.report))
        super().__init__(self.place + self.cause)


def place_of(error: BaseException) -> str:
    """The last line of users' code that an exception passed through inside a kernel."""
    return _users_place((frame.filename, frame.lineno) for frame in reversed(traceback.extract_tb(error.__traceback__)))


def _users_place(places: Iterable[tuple[str, Any]]) -> str:
    """The first that is in no library of ours, as "file, line N: ", or nothing."""
    libraries = rf"\b(numba|numpy)[/\\]|^{re.escape(str(Path(__file__).parent.parent))}"
    return next((f"{file}, line {line}: " for file, line in places if not re.search(libraries, file)), "")
