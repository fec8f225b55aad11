"""How good the default planner's choices are, beside UCT's: by simulations, and in equal time."""

import sys
from concurrent.futures import ProcessPoolExecutor

from timing import HERE, header, row

import tabplan as tp

sys.path.append(str(HERE.parent / "tests"))
from decision_families import HELD_OUT, OTHERS, SEVEN

WORLDS, UCT = SEVEN | OTHERS | HELD_OUT, tp.MCTS(method="uct")
DECISIONS, TIMED_DECISIONS, SECONDS = 600, 300, 0.005


def regret(world, problem, planner=None, decisions=DECISIONS, **budget):
    is_tagged = isinstance(problem, tp.Simulator) and hasattr(problem.step, "py_func")

    def choose(state, seed, budget=budget):
        return tp.decide(problem, planner, state=(state, 0.0) if is_tagged else state, seed=seed, **budget).action

    choose(0, 0, {"simulations": 1})
    return f"{world.regret(choose, decisions):.1%}"


def by_simulations(name):
    """A compiled step gives the same choices as a plain one, sooner. The plain one counts its calls."""
    world = WORLDS[name]()
    step, calls = world.compiled_step(), []
    for planner in None, UCT:
        regret(world, world.python_step(), planner, 60, simulations=1000)
        calls.append(f"{world.steps / 60:,.0f}")
    ours = [regret(world, step, simulations=count) for count in (100, 1000, 10_000)]
    later_draw = regret(world, world.compiled_step(wasted_draws=1), simulations=1000)
    return name, *ours, later_draw, regret(world, step, UCT, simulations=1000), *calls


def main():
    header("World", "100", "1,000", "10,000", "1,000, by a later draw", "UCT, 1,000", "Calls", "UCT's calls")
    with ProcessPoolExecutor(2) as workers:
        for cells in workers.map(by_simulations, WORLDS):
            row(*cells)

    header("World, in 5 ms, with UCT's after it", "Table", "Compiled step", "States that never repeat")
    for name, make in WORLDS.items():
        world, cells = make(), []
        for problem in world.table(), world.compiled_step(), world.compiled_step(never_repeats=True):
            both = [(None, SECONDS), (UCT, SECONDS)]
            cells.append(" / ".join(regret(world, problem, each, TIMED_DECISIONS, seconds=time) for each, time in both))
        row(name, *cells)
