"""The planners through `tp.decide`: their speed, their deadlines, and their play in games."""

import time

import numba
import numpy as np
import pyspiel
from timing import baseline_rate, best_of, header, row

import tabplan as tp


def open_spiel(name, simulations, seed=0):
    game = pyspiel.load_game(name.replace("-", "_"))
    rollouts = pyspiel.RandomRolloutEvaluator(1, seed)
    return game, pyspiel.MCTSBot(game, rollouts, 2.0, simulations, 10_000, True, seed, False)


def match(name, players_for, games):
    """The first player's wins, draws and losses, moving first in every other game. Also each player's seconds."""
    results, seconds = [], [0.0, 0.0]
    for seed in range(games):
        state, players = pyspiel.load_game(name.replace("-", "_")).new_initial_state(), players_for(seed)
        while not state.is_terminal():
            mover, began = (state.current_player() + seed) % 2, time.perf_counter()
            action = players[mover](state)
            seconds[mover] += time.perf_counter() - began
            state.apply_action(action)
        results.append(state.returns()[seed % 2])
    score = "/".join(str(results.count(result)) for result in (1, 0, -1))
    return f"{score}: {(np.mean(results) + 1) / 2:.0%}", seconds


def ours(name, seed, planner=None, **budget):
    return lambda state: tp.decide(name, planner, state="".join(map(str, state.history())), seed=seed, **budget).action


def against_open_spiel(name, simulations):
    tp.decide(name, simulations=1)
    ratios = []
    for count in simulations, 100_000:
        game, bot = open_spiel(name, count)
        theirs = best_of(lambda bot=bot, game=game: bot.step(game.new_initial_state()), 9)[0]
        ratios.append(theirs / best_of(lambda count=count: tp.decide(name, simulations=count), 9)[0])
    score, (our_seconds, their_seconds) = match(
        name, lambda seed: [ours(name, seed, simulations=simulations), open_spiel(name, simulations, seed)[1].step], 600
    )
    row(name, f"{simulations:,}", score, *ratios, their_seconds / our_seconds)


def with_two_threads():
    drift = numba.njit(lambda place, push, rng: (place + push + rng.normal(0, 0.3), -abs(place), False))
    one, two = tp.MCTS(), tp.MCTS(threads=2)
    problems = {"Connect Four": "connect-four", "Dyna maze": tp.load("dyna-maze", slip=0.2)}
    for title, problem in (problems | {"A compiled step": tp.Simulator(drift, [-1, 0, 1], 0.9, start=3.0)}).items():
        tp.decide(problem, simulations=1)
        counts = [[tp.decide(problem, each, seconds=0.05).simulations for each in (one, two)] for _ in range(21)]
        row(f"Two threads over one, in 50 ms: {title}", np.divide(*np.median(counts, 0)[::-1]))
    score, _ = match(
        "connect-four", lambda seed: [ours("connect-four", seed, each, seconds=0.01) for each in (two, one)], 300
    )
    row("Two threads against one on Connect Four, at 10 ms a move", score)


def overshoot(planner, step_seconds=0.004):
    """The most that a deadline of 50 ms is overshot by, in steps."""
    slow = tp.Simulator(lambda s, a, rng: time.sleep(step_seconds) or (s + rng.random(), 0, False), range(4), start=0)
    tp.decide(slow, planner.replace(horizon=1), simulations=1)
    return max(tp.decide(slow, planner, seconds=0.05, seed=seed).seconds - 0.05 for seed in range(30)) / step_seconds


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
    header("Game", "Simulations", "Won/drawn/lost", "Speed ratio", "At 100,000", "Over whole games")
    against_open_spiel("connect-four", 1000)
    against_open_spiel("tic-tac-toe", 100)

    header("Measure", "Result")
    with_two_threads()
    row("Overshoot with steps of 4 ms, in steps", max(map(overshoot, [tp.MCTS(), tp.Rollout(), tp.HeuristicSearch()])))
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
