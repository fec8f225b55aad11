"""`tabplan solve`"""

from typing import Any

from ..core.settings import given
from .options import FELL_SHORT, OUTPUT, PROBLEM, Count, OutputOptions, ProblemName, ProblemOptions


def solve(
    problem: ProblemName,
    /,
    *,
    method: str = "auto",
    tol: float = 1e-6,
    horizon: Count = None,
    max_updates: Count = None,
    max_seconds: float | None = None,
    threads: int | None = None,
    seed: int | None = None,
    setup: ProblemOptions = PROBLEM,
    output: OutputOptions = OUTPUT,
) -> int:
    """Solve a known model, with a true bound on the error. Exits with 1 if it has not converged.

    Args:
        method: auto, value-iteration, policy-iteration, modified-policy-iteration, prioritized-sweeping, rtdp or lrtdp.
        tol: The most that any value may be off by.
        horizon: Count only this many rewards.
        max_updates: Give up after this many backups of a state.
        max_seconds: Give up after this long. The default is 600.
        threads: By default, one for each core.
        seed: For the trials of rtdp and lrtdp.
    """
    from .. import solvers
    from . import output as show

    with output.guard():
        limits = given(horizon=horizon, max_updates=max_updates, max_seconds=max_seconds, threads=threads, seed=seed)
        solution = solvers.solve(setup.load(problem), method, tol=tol, **limits)
        mdp, start_value = solution.mdp, solution.start_value

    def summary() -> dict[str, Any]:
        fields = ("method", "error_bound", "converged", "message", "updates", "policy")
        about = {"problem": mdp.name, "gamma": mdp.gamma, "notes": mdp.notes, "start_value": start_value}
        return about | {field: getattr(solution, field) for field in fields}

    show.finish(solution, output, summary, lambda: show.print_with_policy(solution, mdp.grid))
    return 0 if solution.converged else FELL_SHORT
