"""The planners through `tp.decide`, on one thread."""

import time

import numpy as np
import pyspiel
from timing import baseline_rate, best_of, header, row

import tabplan as tp


def open_spiel(name, simulations, seed=0, solve=False):
    game = pyspiel.load_game(name.replace("-", "_"))
    return game, pyspiel.MCTSBot(
        game, pyspiel.RandomRolloutEvaluator(1, seed), 2.0, simulations, 10_000, solve, seed, False
    )


def match(name, simulations, games, solve):
    """Our wins, draws and losses, moving first in every other game."""
    results = []
    for seed in range(games):
        game, bot = open_spiel(name, simulations, seed, solve)
        state, us = game.new_initial_state(), seed % 2
        while not state.is_terminal():
            moves = "".join(map(str, state.history()))
            ours = state.current_player() == us
            state.apply_action(
                tp.decide(name, state=moves, simulations=simulations, seed=seed).action if ours else bot.step(state)
            )
        results.append(state.returns()[us])
    return "/".join(str(results.count(result)) for result in (1, 0, -1))


def two_microseconds():
    """A step function that takes about that long, and the seconds that it does take."""

    def make(turns):
        def step(state, action, rng):
            for _ in range(turns):
                pass
            return (state + action + (rng.random() < 0.2)) % 1000, float(state == 500), False

        rng = np.random.default_rng(0)
        return step, best_of(lambda: [step(5, 1, rng) and None for _ in range(20_000)])[0] / 20_000

    return min(map(make, range(60, 400, 20)), key=lambda made: abs(made[1] - 2e-6))


def main():
    header("Game", "Ours, simulations a second", "OpenSpiel", "Ratio", "Won/drawn/lost", "Against its solver")
    for name, simulations in ("connect-four", 1000), ("tic-tac-toe", 100):
        tp.decide(name, simulations=1)
        ours = best_of(lambda name=name: tp.decide(name, simulations=100_000))[0]
        game, bot = open_spiel(name, 100_000)
        theirs = best_of(lambda bot=bot, game=game: bot.step(game.new_initial_state()))[0]
        scores = (match(name, simulations, 200, solve) for solve in (False, True))
        row(name, f"{1e5 / ours:,.0f}", f"{1e5 / theirs:,.0f}", theirs / ours, *scores)

    header("Measure", "Result")
    grid, planner = tp.load("open-grid", size=300), tp.MCTS(horizon=50)
    seconds = best_of(lambda: tp.decide(grid, planner, simulations=10_000), 5)[0]
    row(
        "300x300 table, horizon 50",
        f"{1e4 / seconds:,.0f} simulations a second: 1/{baseline_rate() * seconds / 1e4:.0f} of dyna.cpp",
    )
    step, alone = two_microseconds()
    simulator = tp.Simulator(step, [-1, 0, 1], start=0)
    seconds = best_of(lambda: tp.decide(simulator, planner, simulations=5_000))[0]
    row(f"Time inside a Python step of {alone * 1e6:.1f} microseconds", f"{alone * 250_000 / seconds:.0%}")
    for title, problem, planner in [
        ("MCTS, Python step", simulator, tp.MCTS(horizon=50)),
        ("MCTS, endless rollouts", simulator, tp.MCTS(horizon=10**12)),
        ("MCTS, Connect Four", "connect-four", tp.MCTS()),
        ("Rollout, table", grid, tp.Rollout()),
        ("Heuristic search, Python step", simulator, tp.HeuristicSearch()),
    ]:
        tp.decide(problem, planner.replace(horizon=1), simulations=1)
        taken = []
        for seed in range(100):
            began = time.perf_counter()
            tp.decide(problem, planner, seconds=0.05, seed=seed)
            taken.append(time.perf_counter() - began)
        row(
            f"50 ms deadline: {title}",
            f"{sum(t <= 0.055 for t in taken)} of 100 in time; longest {max(taken) * 1e3:.1f} ms",
        )
