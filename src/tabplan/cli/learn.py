"""`tabplan learn`"""

import contextlib
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from ..io.files import check_writable
from ..io.folders import file_names
from ..runtime.errors import InputError, TooManyStatesError
from ..runtime.progress import progress_bar
from ..runtime.settings import given
from .options import (
    INTERRUPTED,
    OUTPUT,
    PROBLEM,
    STATES,
    VALUE_FILES,
    Count,
    OutputOptions,
    ProblemName,
    ProblemOptions,
    Seed,
    StateOptions,
    literal,
)

Rate = Annotated[str | None, Parameter(converter=lambda kind, tokens: literal(tokens[0].value))]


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
    "sample, expected, sarsa, expected-sarsa, double or monte-carlo."
    acting: str | None = None
    "epsilon-greedy or softmax."
    alpha: Rate = None
    "The step size, or a schedule such as 'ByCount(0.8)'. By default it follows the count."
    epsilon: Rate = None
    "The chance of a random action, or a schedule such as 'Linear(1, 0.1, steps=10000)'."
    n_steps: Count = None
    "How many real rewards a return takes in."
    trace: float | None = None
    "The lambda of eligibility traces."
    trace_kind: str | None = None
    "replacing or accumulating."
    cautious: Annotated[bool | None, Parameter(negative="--no-cautious")] = None
    "Whether a planner's policy guards against luck in states with many actions. By default it does."
    temperature: float | None = None
    "The softmax's."
    initial_value: float | None = None
    "Where every value starts."
    kappa: float | None = None
    "The size of Dyna-Q+'s bonus."
    bonus: str | None = None
    "Where that bonus counts: planning or acting."
    curiosity: float | None = None
    "The share of its steps that auto spends on pure exploration, at the least."
    threshold: float | None = None
    "The smallest error that planning acts on, as a share of the largest reward."
    known_after: Count = None
    "The tries after which r-max knows a pair."
    beta: float | None = None
    "The size of mbie's bonus, as a share of the largest reward."
    max_reward: float | None = None
    "The most that a step can earn, for r-max and mbie. By default it is read from the table."
    prior: float | None = None
    "The weight of posterior sampling's prior on next states."
    reward_scale: float | None = None
    "The standard deviation of its prior on rewards."
    period: Count = None
    "The most steps between its draws."


AGENT = AgentOptions()


def learn(
    problem: ProblemName,
    /,
    *,
    agent: str | None = None,
    steps: Count = None,
    episodes: Count = None,
    max_episode_steps: Count = None,
    evaluation_episodes: Count = None,
    seed: Seed = 0,
    warm_start: Path | None = None,
    save: Path | None = None,
    resume: Path | None = None,
    record: bool = False,
    settings: AgentOptions = AGENT,
    setup: ProblemOptions = PROBLEM,
    states: StateOptions = STATES,
    output: OutputOptions = OUTPUT,
) -> int:
    """Learn a problem from experience, and say how good the policy is.

    Args:
        agent: auto (the default), another from list, such as dyna-q or sarsa, or file.py:name.
        steps: Real steps. The default is 10,000, unless episodes are given.
        episodes: Stop after this many.
        max_episode_steps: Cut episodes at this length; 0 is never.
        evaluation_episodes: Where there is no table, play so many afterwards to estimate the policy's value.
        warm_start: A log to learn from first.
        save: A file to save the agent in, also after Ctrl-C or SIGTERM. Only a saved agent is written over.
        resume: A file that --save wrote. Its agent goes on exactly where it stopped.
        record: Write every real transition and planning update to the folder of --out.
    """
    from ..api import learning
    from ..api.resuming import listed_as_saved, load_agent
    from ..learning.agent_files import check_agent_path
    from ..learning.catalogue import settings_of
    from ..learning.dyna import Dyna
    from ..learning.python_agents import PythonLearner
    from ..mdp.problem import MDP
    from ..problems.loader import load_for_learning
    from ..solvers.evaluation import optimal_start_value
    from . import output as show

    files = "policy", "learning_curve", "learning_curve.png", *VALUE_FILES, *["transitions", "updates"] * record
    if record and not output.out:
        raise InputError("--record needs --out, a folder to write the record to.")
    with output.guard(problem, *files), progress_bar("Learning") as progress, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "interrupted after")
        options = setup.options() | states.options() | given(max_episode_steps=max_episode_steps)
        if resume:
            options = listed_as_saved(resume) | options
        world, changes = load_for_learning(problem, **options), given(**vars(settings))
        if save:
            check_writable(save.parent)
            check_agent_path(save)
            results = [output.out / name for name in ("", *file_names(files, output.format))] if output.out else []
            if save.resolve() in map(Path.resolve, results):
                raise InputError(f"--out writes to {save} too. Give --save another name.")
        if resume and (changes or (agent and ".py:" not in agent)):
            raise InputError("a resumed agent keeps the settings that it was saved with.")
        # Settings that only the textbook's agents have are a way of naming Dyna-Q.
        is_dyna = agent is None and changes.keys() - settings_of(None).names()
        chosen: Any = settings_of("dyna-q" if is_dyna else agent, **changes)
        if "temperature" in changes and not (isinstance(chosen, Dyna) and chosen.acting == "softmax"):
            show.complain("--temperature has no effect without --acting softmax.")
        if isinstance(world, MDP):
            with contextlib.suppress(InputError):
                optimal_start_value(world)  # now, before the agent takes its share of memory
        limits = given(
            steps=steps,
            episodes=episodes,
            warm_start=warm_start,
            record=record,
            evaluation_episodes=evaluation_episodes,
        )
        learner = load_agent(resume, world, chosen if agent else None) if resume else chosen.start(world, seed=seed)
        if save and isinstance(learner, PythonLearner):
            learner.save(save)  # it refuses, which is better now than after the run
        steps_before = learner.real_steps
        try:
            run = learning.learn(
                learner.problem,
                learner,
                seed=seed,
                gamma=setup.gamma,
                minimize=setup.minimize,
                progress=progress,
                **limits,
            )
        except (KeyboardInterrupt, TooManyStatesError):  # what has been learned is sound, and can be resumed
            if save and learner.real_steps > steps_before:
                learner.save(save)
            raise
        if save:
            _save(learner, save)
        scores, verdict = _judge(run)

    def summary() -> dict[str, Any]:
        counts = {"real_steps": run.real_steps, "planning_updates": run.planning_updates, "episodes": len(run.episodes)}
        about = {
            "problem": run.problem.name,
            "agent": repr(run.agent.settings),
            "gamma": run.problem.gamma,
            "minimize": run.problem.minimize,
            "seed": seed,
        }
        more = {"total_reward": run.total_reward, "interrupted": run.interrupted, "notes": run.problem.notes}
        return about | counts | scores | more | {"policy": run.policy}

    grid = (run.world or run.problem).grid
    show.finish(run, output, summary, lambda: show.print_with_policy(run, grid, run.visited, verdict))
    return INTERRUPTED if run.interrupted else 0


def _save(learner: Any, path: Path) -> None:
    try:
        learner.save(path)
    except KeyboardInterrupt:  # the work is done, and the first interruption must not lose it
        learner.save(path)
        raise


def _judge(run: Any) -> tuple[dict[str, Any], list[str]]:
    from ..report.views import time_limit_lines
    from .output import simulated_summary

    scores: dict[str, Any] = dict.fromkeys(["policy_value", "optimal_value", "time_limited_value", "regret"])
    if run.evaluation:
        return scores | {"policy_value": run.policy_value, "evaluation": simulated_summary(run.evaluation)}, []
    if run.world is None:
        hint = "--evaluation-episodes 100 estimates what the policy is worth."
        return scores, [f"No true value or optimum can be stated: {run.problem.why_no_table}.", hint]
    if run.interrupted:
        return scores, ["Interrupted: this is what was learned so far, and it has not been evaluated."]
    try:
        for name in scores:
            scores[name] = getattr(run, name)
    except InputError as error:
        return scores, [f"No optimum can be stated: {error}"]
    except KeyboardInterrupt:
        return scores, ["Its evaluation was interrupted."]
    lost = [] if run.regret is None else [f"Its regret while learning was {run.regret + 0.0:.6g}."]
    if run.policy_value is None:
        return scores, ["The agent has no policy to evaluate.", *lost]
    worth = "truly costs" if run.problem.minimize else "is truly worth"
    verdict = f"The policy {worth} {run.policy_value + 0.0:.6g}. The optimum is {run.optimal_value + 0.0:.6g}."
    return scores, [verdict, *time_limit_lines(run.world, run.time_limited_value, run.policy_value), *lost]
