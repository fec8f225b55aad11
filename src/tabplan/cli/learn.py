"""`tabplan learn`"""

import warnings
from dataclasses import dataclass
from typing import Any

from cyclopts import Parameter

from ..core.errors import InputError
from .options import (
    INTERRUPTED,
    OUTPUT,
    PROBLEM,
    Count,
    OutputOptions,
    ProblemName,
    ProblemOptions,
    Seed,
    given,
)


@Parameter(name="*", group="Agent")
@dataclass(frozen=True, kw_only=True)
class AgentOptions:
    planning_steps: Count = None
    "The most planning updates after each real step."
    model: str | None = None
    "counts (frequencies; the default), last (the book's), or known."
    search: str | None = None
    "pairs, states, sweeps, trajectories or prioritized."
    update: str | None = None
    "sample or expected."
    acting: str | None = None
    "epsilon-greedy or softmax."
    alpha: float | None = None
    "A fixed step size. By default it follows the count."
    epsilon: float | None = None
    "The chance of a random action."
    temperature: float | None = None
    "The softmax's."
    initial_value: float | None = None
    "Where every value starts."
    kappa: float | None = None
    "The size of Dyna-Q+'s bonus."
    bonus: str | None = None
    "Where that bonus counts: planning or acting."
    threshold: float | None = None
    "The smallest error that prioritized sweeping queues, as a share of the largest reward."


AGENT = AgentOptions()


def learn(
    problem: ProblemName,
    /,
    *,
    agent: str | None = None,
    steps: Count = None,
    episodes: Count = None,
    max_episode_steps: Count = None,
    seed: Seed = 0,
    settings: AgentOptions = AGENT,
    setup: ProblemOptions = PROBLEM,
    output: OutputOptions = OUTPUT,
) -> int:
    """Learn a problem from experience, and say how good the policy is.

    Args:
        agent: auto (the default), q-learning, dyna-q, dyna-q+, prioritized-sweeping, or file.py:name.
        steps: Real steps. The default is 10,000, unless episodes are given.
        episodes: Stop after this many.
        max_episode_steps: Cut episodes at this length; 0 is never.
    """
    from ..dyna import run as learning
    from . import output as show

    with output.guard(), show.progress_bar("Learning") as progress, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "interrupted after")
        chosen = learning.settings_of(agent, **given(**vars(settings)))
        limits = given(steps=steps, episodes=episodes, max_episode_steps=max_episode_steps)
        run = learning.learn(setup.load(problem), chosen, seed=seed, progress=progress, **limits)
        scores, verdict = _judge(run)

    def summary() -> dict[str, Any]:
        counts = {
            "real_steps": run.real_steps,
            "planning_updates": run.planning_updates,
            "episodes": len(run.episodes),
        }
        about = {"problem": run.problem.name, "agent": repr(chosen), "gamma": run.problem.gamma, "seed": seed}
        more = {"total_reward": run.total_reward, "interrupted": run.interrupted, "notes": run.problem.notes}
        return about | counts | scores | more | {"policy": run.policy}

    grid = (run.world or run.problem).grid
    show.finish(run, output, summary, lambda: show.print_with_policy(run, grid, run.visited, [verdict]))
    return INTERRUPTED if run.interrupted else 0


def _judge(run: Any) -> tuple[dict[str, Any], str]:
    scores: dict[str, Any] = {"policy_value": None, "optimal_value": None}
    if run.world is None:
        return scores, f"No true value or optimum can be stated: {run.problem.why_no_table}."
    if run.interrupted:
        return scores, "Interrupted: this is what was learned so far, and it has not been evaluated."
    try:
        scores["policy_value"] = run.policy_value
        scores["optimal_value"] = run.optimal_value
    except InputError as error:
        return scores, f"No optimum can be stated: {error}"
    except KeyboardInterrupt:
        return scores, "Its evaluation was interrupted."
    return (
        scores,
        f"The policy is truly worth {run.policy_value + 0.0:.6g}. The optimum is {run.optimal_value + 0.0:.6g}.",
    )
