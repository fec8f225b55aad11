"""`tabplan solve`"""

from typing import Any

from ..runtime.settings import given
from .options import FELL_SHORT, OUTPUT, PROBLEM, VALUE_FILES, Count, OutputOptions, ProblemName, ProblemOptions


def solve(
    problem: ProblemName,
    /,
    *,
    method: str = "auto",
    tol: float = 1e-6,
    criterion: str = "discounted",
    horizon: Count = None,
    final_values: str | None = None,
    max_updates: Count = None,
    max_seconds: float | None = None,
    threads: int | None = None,
    history: bool = False,
    in_place: bool = False,
    evaluation_sweeps: int | None = None,
    seed: int | None = None,
    setup: ProblemOptions = PROBLEM,
    output: OutputOptions = OUTPUT,
) -> int:
    """Solve a known model, with a true bound on the error. Exits with 1 if it has not converged.

    Args:
        method: auto, value-iteration, policy-iteration, modified-policy-iteration, prioritized-sweeping, rtdp or lrtdp.
        tol: The most that any value may be off by.
        criterion: discounted, or average for the reward per step in the long run.
        horizon: Count only this many rewards.
        final_values: What states are worth at the horizon: a number, a table of state and value, or file.py:name.
        max_updates: Give up after this many backups of a state.
        max_seconds: Give up after this long. The default is 600.
        threads: By default, one for each core.
        history: Show each sweep of the textbook's three methods, and with --out write its values and policy.
        in_place: In those sweeps, let each state see the new values of the states before it.
        evaluation_sweeps: Between two improvements of modified-policy-iteration. The default is 10.
        seed: For the trials of rtdp and lrtdp.
    """
    from ..api import solving
    from . import output as show

    with output.guard(problem, "policy", *VALUE_FILES):
        limits = given(horizon=horizon, max_updates=max_updates, max_seconds=max_seconds, threads=threads, seed=seed)
        sweeps: dict[str, Any] = {"history": history, "in_place": in_place, "evaluation_sweeps": evaluation_sweeps}
        aim: dict[str, Any] = {"criterion": criterion, "final_values": final_values, "gamma": setup.gamma}
        solution = solving.solve(setup.load(problem), method, tol=tol, **aim, **sweeps, **limits)
        summary = show.exact_summary(solution, "method", "updates", "policy")
        if solution.history is not None:
            summary["residuals"] = [each.residual for each in solution.history]

    def print_summary() -> None:
        show.print_with_policy(solution, solution.mdp.grid)
        if solution.history:
            show.print_sweeps(solution.history, solution.mdp.start)

    show.finish(solution, output, summary.copy, print_summary)
    return 0 if solution.converged else FELL_SHORT
