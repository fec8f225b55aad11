"""`tabplan solve`"""

from ..runtime.settings import given
from .options import FELL_SHORT, OUTPUT, PROBLEM, VALUE_FILES, Count, OutputOptions, ProblemName, ProblemOptions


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
    from ..api import solving
    from . import output as show

    with output.guard(problem, "policy", *VALUE_FILES):
        limits = given(horizon=horizon, max_updates=max_updates, max_seconds=max_seconds, threads=threads, seed=seed)
        solution = solving.solve(setup.load(problem), method, tol=tol, **limits)
        summary = show.exact_summary(solution, "method", "updates", "policy")

    show.finish(solution, output, summary.copy, lambda: show.print_with_policy(solution, solution.mdp.grid))
    return 0 if solution.converged else FELL_SHORT
