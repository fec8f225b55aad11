"""`tabplan evaluate`"""

from .options import FELL_SHORT, OUTPUT, PROBLEM, VALUE_FILES, Count, OutputOptions, ProblemName, ProblemOptions


def evaluate(
    problem: ProblemName,
    policy: str,
    /,
    *,
    horizon: Count = None,
    otherwise: str | None = None,
    setup: ProblemOptions = PROBLEM,
    output: OutputOptions = OUTPUT,
) -> int:
    """Say exactly what a policy earns on a known model.

    Args:
        policy: A table of state and action, such as the policy.csv of another command; or random.
        horizon: Count only this many rewards.
        otherwise: Another such policy, for the states that the first leaves out.
    """
    from ..api import solving
    from . import output as show

    with output.guard(problem, *VALUE_FILES):
        evaluation = solving.evaluate(setup.load(problem), policy, horizon=horizon, otherwise=otherwise)
        summary = show.exact_summary(evaluation)

    show.finish(evaluation, output, summary.copy, lambda: show.print_view(evaluation))
    return 0 if evaluation.converged else FELL_SHORT
