"""What commands print. The user's text is never read as markup, nor as terminal codes."""

import json
import math
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from rich.cells import cell_len, set_cell_size

from ..mdp.grid import Grid
from ..mdp.labels import distinct_texts
from ..mdp.policy import Policy
from ..report.style import shortened
from ..report.tables import Columns, by_variable, cell_text, row_count, rows_of
from ..report.views import View
from ..report.views import problem_lines as problem_lines
from ..report.views import time_limit_lines as time_limit_lines
from ..runtime.types import NONE, Flags, python_scalar
from .options import OutputOptions

_ARROWS = dict(zip([(-1, 0), (1, 0), (0, -1), (0, 1), (-1, -1), (-1, 1), (1, -1), (1, 1)], "↑↓←→↖↗↙↘"))
_LARGEST_GRID = (50, 60)
_WIDEST_CELL = 200


def finish(
    result: Any, output: OutputOptions, summary: Callable[[], Mapping[str, Any]], show: Callable[[], None]
) -> None:
    """Save the result if that was asked for, and print it for people or as JSON."""
    files = result.save(output.out, output.format) if output.out else []
    if output.json:
        print_json(summary())
        return
    show()
    if files:
        say(f"\nWrote to {output.out}: {', '.join(file.name for file in files)}")


def exact_summary(result: Any, *more: str) -> dict[str, Any]:
    """Of an evaluation or a solution."""
    about = {"problem": result.mdp.name} | fields_of(result.mdp, "gamma", "minimize", "notes")
    if result.average:
        about |= {"criterion": "average", "gain": result.gain}
    return about | fields_of(result, "start_value", "time_limited_value", "error_bound", "converged", "message", *more)


def simulated_summary(found: Any) -> dict[str, Any]:
    about = {"problem": found.name, "episodes": len(found.returns), "episodes_cut": found.truncated.sum()}
    return about | fields_of(
        found, "gamma", "minimize", "start_value", "interval", "mean_total", "total_interval", "cut_at", "unanswered"
    )


def judged_summary(found: Any, fitted: Any) -> dict[str, Any]:
    """Of a policy that was judged by a log."""
    changes = [dict(zip(change._fields, [*map(label, change[:3]), change.gain])) for change in found.changes]
    return (
        fields_of(fitted.mdp, "gamma", "minimize")
        | fields_of(found, "verdict", "estimate", "interval", "gain", "gain_interval", "unsupported", "notes")
        | fields_of(fitted, "behaviour_estimate", "behaviour_interval", "bins")
        | {"changes": changes}
    )


def fields_of(result: Any, *names: str) -> dict[str, Any]:
    return {name: getattr(result, name) for name in names}


def print_json(summary: Mapping[str, Any]) -> None:
    print(json.dumps(_strict(summary), allow_nan=False))


def _strict(value: Any) -> Any:
    if isinstance(value, Policy):
        space = value.space
        actions = [
            action if isinstance(action, int) else text for action, text in zip(space.actions, space.actions.texts())
        ]
        choices = zip(space.states.texts(), value.action_indices.tolist())
        return {state: actions[action] for state, action in choices if action != NONE}
    if isinstance(value, Mapping):
        return dict(zip(distinct_texts(value), map(_strict, value.values())))
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    value = python_scalar(value)
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value


def label(value: Any) -> Any:
    """A label in JSON: a whole number stays one, and anything else is its text."""
    return value if isinstance(value, int) else str(value)


def say(*lines: str) -> None:
    for line in lines:
        print("\n".join(map(_printable, line.split("\n"))))


def complain(message: str) -> None:
    print(f"tabplan: {_printable(message)}", file=sys.stderr)


def _printable(text: str) -> str:
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def print_rows(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    texts = [[_printable(shortened(cell_text(cell), _WIDEST_CELL)) for cell in row] for row in [header, *rows]]
    widths = [max(map(cell_len, column)) for column in zip(*texts)]
    for row in texts:
        print("  " + "  ".join(map(set_cell_size, row, widths)).rstrip())


def print_table(columns: Columns, most: int = 20) -> None:
    print()
    columns = by_variable(columns)
    print_rows([name.replace("_", " ") for name in columns], rows_of(columns, most))
    if row_count(columns) > most:
        print(f"  ... and {row_count(columns) - most:,} more. Use --out or --json for all.")


def print_view(result: Any, most: int = 20) -> None:
    view = result.view()
    say(*view.lines)
    for name in view.shown_tables:
        print_table(view.tables[name](), most)


def print_sweeps(history: Sequence[Any], start: Any) -> None:
    """The first ten, and the last."""
    shown = sorted({*range(min(len(history), 10)), len(history) - 1})
    rows = [[at + 1, history[at].kind, history[at].residual, history[at].values @ start] for at in shown]
    print()
    print_rows(["sweep", "kind", "residual", "start value"], rows)


def print_changes(view: View) -> None:
    if "changes" in view.shown_tables:
        say("\nIt gains most in these states:")
        print_table(view.tables["changes"](), 5)


def print_with_policy(result: Any, grid: Grid | None, known: Flags | None = None, verdict: Sequence[str] = ()) -> None:
    """As `print_view`, with arrows where the problem has a small map."""
    view = result.view()
    say(*view.lines, *verdict)
    if grid is None or not grid.moves or (np.array(grid.walls.shape) > _LARGEST_GRID).any():
        print_table(view.tables["policy"]())
        return
    policy = result.policy
    marks = np.full(grid.walls.shape, " ")
    arrows = np.array([*(_ARROWS[grid.moves[action]] for action in policy.space.actions), "·"])
    marks.flat[grid.cells] = arrows[np.where(True if known is None else known, policy.action_indices, NONE)]
    marks[grid.walls], marks[grid.goals] = "#", "G"
    if grid.hazards is not None:
        marks[grid.hazards] = "x"
    say("", *("  " + " ".join(row) for row in marks))
