"""`tabplan fit`"""

from pathlib import Path
from typing import Any

from .options import OUTPUT, Count, Minimize, OutputOptions, Seed, renamed


def fit(
    log: Path,
    /,
    *,
    gamma: float | None = None,
    start: str | None = None,
    column: list[str] | None = None,
    sheet: str | None = None,
    terminal: list[str] | None = None,
    minimize: Minimize = None,
    resamples: Count = None,
    seed: Seed = 0,
    output: OutputOptions = OUTPUT,
) -> None:
    """Find a policy from a log of transitions, with an honest estimate of what it will earn.

    Args:
        log: A table of state, action, reward and next_state, and if it has them, terminated, truncated and episode.
        gamma: The discount. The default is 0.99.
        start: The state to estimate from. By default the starts of the log's episodes, or else its first state.
        column: OURS=THEIRS, such as state=mileage, where a header differs; or terminated=none. May be repeated.
        sheet: The sheet of a workbook, where several have the columns.
        terminal: A state that ends an episode, for a log with no terminated column. May be repeated.
        resamples: The default is 100, or fewer for a large model.
    """
    from ..api import fitting
    from . import output as show

    with output.guard(log, "policy", "unseen", "more_data", "policy.png", "report.html"):
        fitted = fitting.fit(
            log,
            gamma,
            start=start,
            columns=renamed(column),
            sheet=sheet,
            terminal=terminal or (),
            minimize=minimize,
            resamples=resamples,
            seed=seed,
        )

    def print_summary() -> None:
        view = fitted.view()
        show.say(*view.lines)
        show.print_table(view.tables["policy"](), 100)
        if fitted.needs:
            show.say("\nMore data would help most here:")
            show.print_table(view.tables["more_data"](), 5)

    show.finish(fitted, output, lambda: _summary(fitted), print_summary)


def _summary(fitted: Any) -> dict[str, Any]:
    from .output import fields_of, label

    acted = fitted.policy.has_entry.nonzero()[0]
    columns = fitted.tries[fitted.policy.pairs[acted]], fitted.margins[acted], fitted.stability[acted]
    rows = zip(fitted.mdp.states.take(acted), *(column.tolist() for column in columns))
    estimates = "estimate", "interval", "behaviour_estimate", "behaviour_interval", "plain_estimate"
    return (
        fields_of(fitted.mdp, "gamma", "minimize")
        | fields_of(fitted, *estimates, "notes", "policy")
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
