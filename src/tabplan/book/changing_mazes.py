"""Figures 8.4 and 8.5, and Exercise 8.4: mazes that change. The book gives no settings for them."""

from typing import Any

import tabplan as tp
from tabplan import plots

from .findings import Findings, claim, curves

SETUPS: dict[str, dict[str, Any]] = {
    "blocking-maze": {"steps": 3000, "change": 1000, "planning_steps": 10, "kappa": 1e-4},
    "shortcut-maze": {"steps": 6000, "change": 3000, "planning_steps": 50, "kappa": 1e-3},
}
PLAIN, PLUS, ACTING = "Dyna-Q", "Dyna-Q+", "bonus in acting only"
LONG_WAY = 1 / 16  # the most goals a step that the long way round allows


def _compare(maze: str, seed: int, names: list[str]) -> tp.Comparison:
    setup = SETUPS[maze]
    plain = tp.DynaQ(model="last", alpha=1.0, planning_steps=setup["planning_steps"])
    plus = plain.replace(kappa=setup["kappa"])
    agents = {PLAIN: plain, PLUS: plus, ACTING: plus.replace(bonus="acting")}
    return tp.compare(maze, {name: agents[name] for name in names}, runs=40, steps=setup["steps"], seed=seed, points=1)


def _late_slope(comparison: tp.Comparison, agent: str) -> float:
    """Goals a step, over the last fifth of a run."""
    rewards = comparison.samples(agent, "total_reward").mean(axis=0)
    return float(rewards[-1] - rewards[79]) / (0.2 * int(comparison.design["budget"]))


def _findings(claims: list[Any], *comparisons: tp.Comparison) -> Findings:
    def draw() -> Any:
        figure, axes = plots.new_figure(5.6 * len(comparisons), columns=len(comparisons))
        for axis, comparison in zip(axes, comparisons):
            plots.draw_comparison(axis, comparison, "total_reward")
            maze = comparison.design["problem"]
            axis.axvline(SETUPS[maze]["change"], color="grey", linestyle=":", label="the wall moves")
            axis.set_title(f"{maze}: means of 40 runs, with 95% bands")
            axis.legend(frameon=False)
        return figure

    tables = [curves(comparison, "total_reward") for comparison in comparisons]
    data = {"maze": [c.design["problem"] for c, table in zip(comparisons, tables) for _ in table["agent"]]}
    return Findings(claims, data | {key: [cell for table in tables for cell in table[key]] for key in tables[0]}, draw)


def _lead(comparison: tp.Comparison, agent: str, other: str) -> float:
    return comparison.difference(agent, other, "total_reward")[1]


def figure_8_4(seed: int) -> Findings:
    """The blocking maze: Dyna-Q+ finds the new way round."""
    blocking = _compare("blocking-maze", seed, [PLAIN, PLUS])
    claims = [
        claim("lead of Dyna-Q+, lower 95% bound", "about 150 against 98", _lead(blocking, PLUS, PLAIN), 0),
        claim("late goals a step, Dyna-Q+", "it recovers", _late_slope(blocking, PLUS), 0.75 * LONG_WAY),
    ]
    return _findings(claims, blocking)


def figure_8_5(seed: int) -> Findings:
    """The shortcut maze: only Dyna-Q+ finds the shortcut."""
    shortcut = _compare("shortcut-maze", seed, [PLAIN, PLUS])
    claims = [
        claim("lead of Dyna-Q+, lower 95% bound", "about 400 against 309", _lead(shortcut, PLUS, PLAIN), 0),
        claim("late goals a step, Dyna-Q+", "it takes the shortcut", _late_slope(shortcut, PLUS), LONG_WAY),
        claim("late goals a step, Dyna-Q", "it never does", _late_slope(shortcut, PLAIN), high=LONG_WAY),
    ]
    return _findings(claims, shortcut)


def exercise_8_4(seed: int) -> Findings:
    """The bonus in acting alone, against the bonus in planning."""
    blocking, shortcut = (_compare(maze, seed, [PLAIN, PLUS, ACTING]) for maze in SETUPS)
    question = "left to the reader"
    claims = [
        claim("blocking, lead of planning over acting, lower 95% bound", question, _lead(blocking, PLUS, ACTING), 0),
        claim(
            "shortcut, late goals a step with the bonus in acting",
            question,
            _late_slope(shortcut, ACTING),
            high=LONG_WAY,
        ),
    ]
    return _findings(claims, blocking, shortcut)
