"""`tabplan decide`"""

from typing import Any

from ..runtime.settings import given
from .options import OUTPUT, PROBLEM, Count, OutputOptions, ProblemName, ProblemOptions, Seed, literal


def decide(
    problem: ProblemName,
    /,
    *,
    state: str | None = None,
    planner: str = "mcts",
    simulations: Count = None,
    seconds: float | None = None,
    horizon: Count = None,
    exploration: float | None = None,
    threads: Count = None,
    episodes: Count = None,
    seed: Seed = 0,
    setup: ProblemOptions = PROBLEM,
    output: OutputOptions = OUTPUT,
) -> None:
    """Find the best action in one state, within a count of simulations or a deadline.

    Args:
        state: A label, X,Y on a map, or the moves so far in a game. By default the start.
        planner: mcts, uct, rollout or heuristic-search.
        simulations: The default is 10,000, unless seconds are given.
        seconds: A deadline for the search. Loading and compiling come before it.
        horizon: How many rewards count.
        exploration: The constant of MCTS, in units of the range of the returns.
        threads: How many searches MCTS runs side by side, on a table, a built-in game or a compiled step.
        episodes: Also play this many whole episodes with the planner.
    """
    from ..api.deciding import Controller
    from ..mdp.problem import MDP, Problem
    from ..problems.spiel import rules_of
    from ..search.controller import planner_of
    from . import output as show

    with output.guard(problem, "actions", "tree.png"):
        world = setup.load(problem)
        chosen = planner_of(planner).replace(**given(horizon=horizon, exploration=exploration, threads=threads))
        # A table and a game read their own labels. Other states are Python values.
        takes_text = isinstance(world, MDP) or (not isinstance(world, Problem) and isinstance(world.start, str))
        root = state if state is None or takes_text or rules_of(world) else literal(state, pairs=True)
        if seconds:
            Controller(world, chosen.replace(horizon=1), simulations=1).decide(root)
        controller = Controller(world, chosen, simulations=simulations, seconds=seconds, seed=seed)
        decision = controller.decide(root)
        returns = None if episodes is None else controller.play(episodes, root).tolist()

    def summary() -> dict[str, Any]:
        fields = ("values", "visits", "standard_errors", "simulations", "depth", "proven", "minimize")
        about = {"problem": world.name, "gamma": world.gamma, "planner": repr(chosen), "returns": returns}
        labels = {"state": show.label(decision.state), "action": show.label(decision.action)}
        labels["untried"] = list(map(show.label, decision.untried))
        return about | labels | show.fields_of(decision, *fields)

    def print_summary() -> None:
        show.say(
            *(show.problem_lines(world) if isinstance(world, MDP) else [f"{world.name}: discount {world.gamma:g}."])
        )
        show.print_view(decision)
        if returns:
            verb, mean = "paid" if world.minimize else "earned", sum(returns) / len(returns)
            show.say(f"\nIn {len(returns):,} episodes, the planner {verb} {mean:.6g} on average.")

    show.finish(decision, output, summary, print_summary)
