"""`tabplan simulate`"""

from typing import Any

from ..runtime.settings import given
from .options import OUTPUT, PROBLEM, STATES, Count, OutputOptions, ProblemName, ProblemOptions, Seed, StateOptions


def simulate(
    problem: ProblemName,
    policy: str = "random",
    /,
    *,
    episodes: Count = 100,
    max_episode_steps: Count = None,
    otherwise: str | None = None,
    seed: Seed = 0,
    setup: ProblemOptions = PROBLEM,
    states: StateOptions = STATES,
    output: OutputOptions = OUTPUT,
) -> int:
    """Play episodes under a policy. With --out, write a log of them that fit reads.

    Args:
        policy: A table of state and action, such as the policy.csv of another command; file.py:name; or random.
        episodes: How many to play.
        max_episode_steps: Cut episodes at this length. By default it is the problem's time limit, or at least 1,000.
        otherwise: Another such policy, for the states that the first leaves out.
    """
    from ..api import simulating
    from . import output as show

    with output.guard(problem, "log"):
        limits = given(episodes=episodes, max_episode_steps=max_episode_steps, otherwise=otherwise)
        log = simulating.simulate(setup.load(problem, **states.options()), policy, seed=seed, **limits)

    def summary() -> dict[str, Any]:
        about = {"problem": log.name, "episodes": log["episode"][-1] + 1, "steps": len(log["episode"])}
        return about | {"episodes_cut": log["truncated"].sum(), "cut_at": log.cut_at, "columns": list(log)}

    show.finish(log, output, summary, lambda: show.print_view(log, 10))
    return 0
