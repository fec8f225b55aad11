"""`fit`: a policy from a log."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ..io.header import Renamed
from ..io.logs import read_log
from ..io.recorded import Reading
from ..offline.fitting import fit_log
from ..offline.judging import Judgement
from ..offline.result import FittedPolicy
from ..offline.rules import read_rule
from ..report import maps
from ..report.tables import Coded, Columns
from ..report.views import Tables, View, policy_table, problem_lines
from ..runtime.errors import check_count, check_flag, counted
from ..runtime.types import Label
from .policies import given_policy
from .shown import Shown
from .simulating import Simulation


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LogEvaluation(Judgement, Shown):
    """What a log says of a proposed rule. `unsupported` is the share of its future that the log cannot speak to."""

    fitted: "Fit"

    def view(self) -> View:
        lines = [*_headlines(self.fitted, self, "rule"), *self.notes]
        tables: Tables = {
            "estimates": lambda: _estimates_table(self.fitted, self),
            "changes": lambda: _changes_table(self),
        }
        return View(
            f"A rule, judged by {self.fitted.mdp.name}", lines, tables, {}, ["changes"] * bool(self.changes), True
        )

    def __repr__(self) -> str:
        return f"<LogEvaluation: estimate {self.estimate}, 90% interval {self.interval}, gain {self.gain}>"


class Fit(FittedPolicy, Shown):
    """A policy for the states that were acted from. `estimate` is None where the log is too thin; `notes` say why."""

    def evaluate(self, policy: Any, *, otherwise: Any = None) -> LogEvaluation:
        """What the log says that another policy would earn, and gain over the logged behaviour.

        `policy` takes the forms that `tabplan.evaluate` does. Where the state is cut into bins, a function is given
        raw values. The keys of a dict or a table may be ranges, such as "under 5" and "5 and over". In the states that
        it leaves out, the policy `otherwise` acts, or else the logged behaviour.
        """
        given = (given_policy(own, self.log.headers) for own in (policy, otherwise))
        found = self.judge.judge(read_rule(self.judge.model.evidence, *given))
        return LogEvaluation(**vars(replace(found, notes=[*found.notes, *self.about_log])), fitted=self)

    def view(self) -> View:
        mdp, policy = self.mdp, self.policy
        states, (unseen_states, unseen_actions) = np.flatnonzero(policy.has_entry), self.unseen_indices()
        lines = [*_headlines(self, self, "policy"), *self.notes]
        if len(unseen_states):
            forced = int(np.count_nonzero(mdp.space.action_counts == 1))
            lines.append(
                f"Never seen: {counted(len(unseen_states), 'pair')}. With no choice: {counted(forced, 'state')}."
            )
        lines.append(
            "Margin is an action's lead over the next best, and stability the chance that it is the best. "
            "At stake is the reward that knowing a pair exactly would be expected to gain."
        )
        support = {
            "tries": self.tries[policy.pairs[states]],
            "margin": self.margins[states],
            "stability": self.stability[states],
        }
        tables: Tables = {
            "policy": lambda: {**policy_table(policy, self.values), **support},
            "changes": lambda: _changes_table(self),
            "unseen": lambda: {"state": Coded(mdp.states, unseen_states), "action": Coded(mdp.actions, unseen_actions)},
            "more_data": lambda: {
                "state": [str(need.state) for need in self.needs],
                "action": [str(need.action) for need in self.needs],
                "tries": [need.tries for need in self.needs],
                "at_stake": [need.at_stake for need in self.needs],
            },
        }
        shown = [
            *["changes"] * bool(self.changes),
            "policy",
            *["more_data"] * bool(self.needs),
            *["unseen"] * bool(len(unseen_states)),
        ]
        return View(
            f"A policy from {mdp.name}",
            lines,
            tables,
            {"policy": partial(maps.policy_figure, mdp, self.values, policy)},
            shown,
            True,
        )


def _headlines(fitted: FittedPolicy, found: Judgement, whose: str) -> list[str]:
    lines = [problem_lines(fitted.mdp)[0], f"{counted(len(fitted.log.reward), 'transition')}.", found.verdict]
    for subject, value, interval in [
        (whose, found.estimate, found.interval),
        ("logged behaviour", fitted.behaviour_estimate, fitted.behaviour_interval),
    ]:
        if interval:
            verb, (low, high) = "cost" if fitted.mdp.minimize else "earn", interval
            lines.append(f"The {subject} should {verb} {value:.6g} (90% interval: {low:.6g} to {high:.6g}).")
    return lines


def _estimates_table(fitted: FittedPolicy, found: Judgement) -> Columns:
    values = found.estimate, fitted.behaviour_estimate, found.gain
    intervals = [own or (None, None) for own in (found.interval, fitted.behaviour_interval, found.gain_interval)]
    low, high = np.array(intervals, float).T
    return {"of": ["rule", "logged behaviour", "gain"], "estimate": np.array(values, float), "low": low, "high": high}


def _changes_table(found: Judgement) -> Columns:
    return {
        "state": [str(change.state) for change in found.changes],
        "usual": [str(change.usual) for change in found.changes],
        "action": [str(change.action) for change in found.changes],
        "gain": [change.gain for change in found.changes],
    }


def fit(
    log: Any,
    gamma: float | None = None,
    *,
    start: Any = None,
    columns: Renamed | None = None,
    bins: Any = None,
    sheet: str | None = None,
    terminal: Iterable[Label] = (),
    complete: bool | None = None,
    autoreset: bool | None = None,
    minimize: bool | None = None,
    resamples: int | None = None,
    seed: int | None = 0,
) -> Fit:
    """A policy from a log (a path or a data frame), what it will earn, and its gain over the logged behaviour.

    Estimates have 90% intervals. They are from `start`, or else the starts of the log's episodes, or else its first
    state. With `minimize`, which a `cost` column implies, the log's numbers are costs, and so are all estimates.

    `columns` maps our names to the log's, as in {"state": ["stock", "sky"], "episode": "shop"}, and `sheet` picks one
    of a workbook's. With no column of next states, a row's is the state of the next row of its episode. `bins` cuts
    numeric columns by a count, by edges or by a `Bins`, as in {"stock": 10}; the policy then takes raw values.

    For a log with no `terminated` column, `terminal` lists states that end an episode, and `complete` says that the
    last row of each episode ends it. `autoreset` drops the reset rows of a vector environment.
    `resamples` is how many draws give each choice's stability: 100, or fewer for a large model.
    """
    autoreset = None if autoreset is None else check_flag("autoreset", autoreset)
    complete = None if complete is None else check_flag("complete", complete)
    if gamma is None and isinstance(log, Simulation):
        gamma = log.gamma
    rows = read_log(log, Reading(columns, sheet, terminal, minimize, bins, autoreset, complete))
    return Fit(**vars(fit_log(rows, gamma, start, resamples, seed if seed is None else check_count("seed", seed))))
