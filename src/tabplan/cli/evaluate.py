"""`tabplan evaluate`"""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from ..runtime.errors import InputError, MissingColumnError
from .options import (
    FELL_SHORT,
    LOG,
    OUTPUT,
    PROBLEM,
    VALUE_FILES,
    Count,
    LogOptions,
    OutputOptions,
    ProblemOptions,
    Seed,
    labelling,
    renamed,
)


def evaluate(
    problem: Annotated[str, Parameter(help="A log; or a built-in's name (see list), a file, gym:ID, or file.py:name.")],
    policy: str,
    /,
    *,
    criterion: str = "discounted",
    horizon: Count = None,
    final_values: str | None = None,
    otherwise: str | None = None,
    episodes: Count = None,
    seed: Seed = 0,
    state: str | None = None,
    setup: ProblemOptions = PROBLEM,
    reading: LogOptions = LOG,
    output: OutputOptions = OUTPUT,
) -> int:
    """Say what a policy earns: exactly on a known model, or with an interval from a log or from simulated episodes.

    Args:
        policy: A table of state and action, such as the policy.csv of another command; file.py:name; or random.
        criterion: discounted, or average for the reward per step in the long run.
        horizon: Count only this many rewards.
        final_values: What states are worth at the horizon: a number, a table of state and value, or file.py:name.
        otherwise: Another such policy, for the states that the first leaves out.
        episodes: Play so many, which needs no table. --bins or --state must then be those that the policy learned with.
        state: With --episodes, file.py:name of a function from an observation to the label of its state.
    """
    from ..api import evaluating
    from . import output as show

    aim: dict[str, Any] = {
        "criterion": criterion,
        "horizon": horizon,
        "final_values": final_values,
        "gamma": setup.gamma,
    }
    if episodes is not None:
        with output.guard(problem, "episodes"):
            world = setup.load(problem, **labelling(",".join(reading.bins or ()) or None, state))
            found = evaluating.evaluate(world, policy, episodes=episodes, seed=seed, otherwise=otherwise, **aim)
        show.finish(found, output, lambda: show.simulated_summary(found), lambda: show.print_view(found))
        return 0
    if state is not None:
        raise InputError("--state needs --episodes.")

    is_log = bool(reading.options() or {"episode", "time", "step"} & set(renamed(setup.column) or ()))
    with output.guard(problem):
        try:
            model = None if is_log else setup.load(problem)
        except MissingColumnError as error:  # a table with no probabilities is a log
            if not error.suits_a_log or "probability" in (renamed(setup.column) or ()):
                raise
            model = None
    if model is None:
        if criterion != "discounted" or final_values is not None:
            raise InputError(f"{problem} is read as a log, which takes no --criterion or --final-values.")
        if horizon is not None or setup.set or setup.goal or setup.rescale:
            raise InputError(f"{problem} is read as a log, which takes no --horizon, --set, --goal or --rescale.")
        return _on_log(Path(problem), policy, otherwise, setup, reading, output)

    with output.guard(problem, *VALUE_FILES):
        evaluation = evaluating.evaluate(model, policy, otherwise=otherwise, **aim)
        summary = show.exact_summary(evaluation)

    show.finish(evaluation, output, summary.copy, lambda: show.print_view(evaluation))
    return 0 if evaluation.converged else FELL_SHORT


def _on_log(
    log: Path, policy: str, otherwise: str | None, setup: ProblemOptions, reading: LogOptions, output: OutputOptions
) -> int:
    from ..api import fitting
    from . import output as show

    with output.guard(log, "estimates", "changes", "report.html"):
        found = fitting.fit(log, **setup.options(), **reading.options()).evaluate(policy, otherwise=otherwise)

    def print_summary() -> None:
        view = found.view()
        show.say(*view.lines)
        show.print_changes(view)

    show.finish(found, output, lambda: show.judged_summary(found, found.fitted), print_summary)
    return 0
