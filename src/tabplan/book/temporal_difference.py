"""Example 6.6, Figure 6.5 and Figure 7.2: the methods that Dyna is compared with."""

from typing import Any

import numpy as np

import tabplan as tp
from tabplan import plots

from .findings import Findings, claim, curves


def example_6_6(seed: int) -> Findings:
    """On the cliff, Q-learning finds the shortest path, and SARSA earns more while it explores."""
    agents = {"SARSA": tp.Sarsa(alpha=0.5), "Q-learning": tp.QLearning(alpha=0.5)}
    cliff = tp.compare("cliff", agents, runs=100, episodes=500, seed=seed, points=1)
    late = {name: cliff.samples(name, "episode_return")[:, -200:].mean() for name in agents}
    optimal = np.mean(cliff.samples("Q-learning", "policy_value")[:, -1] == -13)
    claims = [
        claim("late return of SARSA", "about -25", late["SARSA"], -32, -20),
        claim("late return of Q-learning", "about -50", late["Q-learning"], -56, -42),
        claim("share of Q-learning's runs that end on the shortest path", "it learns that path", optimal, 0.95),
    ]

    def draw() -> Any:
        figure, (axis,) = plots.new_figure()
        plots.draw_comparison(axis, cliff, "episode_return")
        axis.set(ylim=(-100, 0), title="The cliff: means of 100 runs, with 95% bands")
        axis.legend(frameon=False)
        return figure

    return Findings(claims, curves(cliff, "episode_return"), draw)


def figure_6_5(seed: int) -> Findings:
    """Maximisation bias leads Q-learning the wrong way, and Double Q-learning far less."""
    agents = {"Q-learning": tp.QLearning(alpha=0.1), "Double Q-learning": tp.DoubleQ(alpha=0.1)}
    runs = tp.compare("maximisation-bias", agents, runs=2_000, episodes=300, seed=seed, points=0)
    # An episode that goes left takes two steps, and one that goes right takes one.
    left = {name: 100 * (runs.samples(name, "episode_steps").mean(axis=0) - 1) for name in agents}
    plain, double = left.values()
    claims = [
        claim("peak % left, Q-learning", "over 90", plain.max(), 85, 100),
        claim("late % left, Q-learning", "about 5 more than the optimal 5", plain[-20:].mean(), 8, 15),
        claim("peak % left, Double Q-learning", "about 50, at the start", double.max(), 45, 56),
        claim("late % left, Double Q-learning", "near the optimal 5", double[-20:].mean(), 5, 9),
    ]
    episodes = np.arange(1, 301)

    def draw() -> Any:
        figure, (axis,) = plots.new_figure()
        for colour, (name, shares) in zip(plots.COLOURS, left.items()):
            axis.plot(episodes, shares, color=colour, label=name)
        axis.axhline(5, color="black", linestyle=":", label="optimal")
        axis.set(xlabel="episode", ylabel="% of moves from A that go left", ylim=(0, 100))
        axis.set_title("Maximisation bias: means of 2,000 runs")
        axis.legend(frameon=False)
        return figure

    return Findings(claims, {"episode": episodes, "q_learning": plain, "double_q": double}, draw)


def random_walk() -> tp.MDP:
    """Example 7.1. With one action, n-step SARSA is n-step TD."""

    def outcomes(state: int, action: str) -> list[Any]:
        return [(0.5, after, (after == 20) - (after == 0), after in (0, 20)) for after in (state - 1, state + 1)]

    return tp.MDP.from_function(10, ["step"], outcomes, 1)


def walk_error(walk: tp.MDP, agent: tp.Dyna, seeds: range) -> float:
    """The RMS error over the 19 states, averaged over the first 10 episodes."""
    labels, errors = np.array(list(walk.states)), []
    is_inner = (labels > 0) & (labels < 20)
    truth = labels[is_inner] / 10 - 1
    for seed in seeds:
        learner = agent.start(walk, seed=seed)
        errors += [tp.learn(walk, learner, episodes=1).values[is_inner] - truth for _ in range(10)]
    return float(np.sqrt(np.square(errors).mean(axis=1)).mean())


def figure_7_2(seed: int) -> Findings:
    """An n between 1 and the whole episode learns a random walk's values soonest."""
    walk, lengths, alphas = random_walk(), [2**power for power in range(10)], [0.025, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 1]
    with tp.jit("always"):
        agents = [[tp.Sarsa(n_steps=n, alpha=float(alpha)) for alpha in alphas] for n in lengths]
        errors = np.array([[walk_error(walk, agent, range(seed, seed + 100)) for agent in row] for row in agents])
    best = errors.min(axis=1)
    claims = [
        claim("the best n", "4", lengths[best.argmin()], 4, 4),
        claim("its least error", "about 0.27", best.min(), 0.25, 0.29),
        claim("the least error at n = 1", "about 0.35", best[0], 0.32, 0.37),
        claim("the least error at n = 512", "about 0.5", best[-1], 0.46, 0.53),
    ]

    def draw() -> Any:
        figure, (axis,) = plots.new_figure()
        for index, (n, row) in enumerate(zip(lengths, errors)):
            look = {"color": plots.COLOURS[index % len(plots.COLOURS)], "linestyle": "--" if n > 128 else "-"}
            axis.plot([0, *alphas], [np.sqrt(0.3), *row], label=f"n = {n}", **look)
        axis.set(xlabel="alpha", ylabel="RMS error over the first 10 episodes", ylim=(0.25, 0.55), xlim=(0, 1))
        axis.set_title("n-step TD on the 19-state random walk: means of 100 runs")
        axis.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
        return figure

    data = {"n": np.repeat(lengths, len(alphas)), "alpha": np.tile(alphas, len(lengths)), "rms_error": errors.ravel()}
    return Findings(claims, data, draw)
