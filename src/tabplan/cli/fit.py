"""`tabplan fit`"""

from pathlib import Path
from typing import Any

from .options import LOG, OUTPUT, Count, LogOptions, Minimize, OutputOptions, Seed, renamed


def fit(
    log: Path,
    /,
    *,
    gamma: float | None = None,
    start: str | None = None,
    column: list[str] | None = None,
    sheet: str | None = None,
    minimize: Minimize = None,
    resamples: Count = None,
    seed: Seed = 0,
    reading: LogOptions = LOG,
    output: OutputOptions = OUTPUT,
) -> None:
    """Find a policy from a log of transitions, what it will earn, and whether that beats what was done.

    Args:
        log: A table of state, action and reward, and if it has them, next_state, terminated, episode and time.
        gamma: The discount. The default is 0.99.
        start: The state to estimate from. By default the starts of the log's episodes, or else its first state.
        column: OURS=THEIRS where a header differs, such as state=miles or state=stock,sky. May be repeated.
        sheet: The sheet of a workbook, where several have the columns.
        resamples: The draws behind each choice's stability. The default is 100, or fewer for a large model.
    """
    from ..api import fitting
    from . import output as show

    with output.guard(log, "policy", "changes", "unseen", "more_data", "policy.png", "report.html"):
        fitted = fitting.fit(
            log,
            gamma,
            start=start,
            columns=renamed(column),
            sheet=sheet,
            minimize=minimize,
            resamples=resamples,
            seed=seed,
            **reading.options(),
        )

    def print_summary() -> None:
        view = fitted.view()
        show.say(*view.lines)
        show.print_table(view.tables["policy"](), 100)
        show.print_changes(view)
        if fitted.needs:
            show.say("\nMore data would help most here:")
            show.print_table(view.tables["more_data"](), 5)

    show.finish(fitted, output, lambda: _summary(fitted), print_summary)


def _summary(fitted: Any) -> dict[str, Any]:
    from .output import fields_of, judged_summary, label

    acted = fitted.policy.has_entry.nonzero()[0]
    columns = fitted.tries[fitted.policy.pairs[acted]], fitted.margins[acted], fitted.stability[acted]
    rows = zip(fitted.mdp.states.take(acted), *(column.tolist() for column in columns))
    return (
        judged_summary(fitted, fitted)
        | fields_of(fitted, "plain_estimate", "policy")
        | {
            "choices": {
                state: {"tries": tries, "margin": margin, "stability": share} for state, tries, margin, share in rows
            },
            "unseen": [list(map(label, pair)) for pair in fitted.unseen],
            "unknown_states": list(map(label, fitted.unknown_states)),
            "needs": [
                need._asdict() | {"state": label(need.state), "action": label(need.action)} for need in fitted.needs
            ],
        }
    )
