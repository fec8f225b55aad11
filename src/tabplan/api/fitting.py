"""`fit`: a policy from a log."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np

from ..io.logs import read_log
from ..offline.fitting import fit_log
from ..offline.result import FittedPolicy
from ..report import maps
from ..report.tables import Coded
from ..report.views import Tables, View, policy_table, problem_lines
from ..runtime.errors import check_count, counted
from ..runtime.types import Label
from .shown import Shown


class Fit(FittedPolicy, Shown):
    """A policy for the states that were acted from. `estimate` is None where the log is too thin; `notes` say why."""

    def view(self) -> View:
        mdp, policy = self.mdp, self.policy
        states, (unseen_states, unseen_actions) = np.flatnonzero(policy.has_entry), self.unseen_indices()
        lines = [problem_lines(mdp)[0], f"{counted(len(self.log.reward), 'transition')}."]
        for whose, value, interval in [
            ("The policy", self.estimate, self.interval),
            ("The logged behaviour", self.behaviour_estimate, self.behaviour_interval),
        ]:
            if interval:
                verb = "cost" if mdp.minimize else "earn"
                lines.append(
                    f"{whose} should {verb} {value:.5g} (90% interval: {interval[0]:.5g} to {interval[1]:.5g})."
                )
        lines += self.notes
        if len(unseen_states):
            forced = int(np.count_nonzero(mdp.space.action_counts == 1))
            lines.append(
                f"Never seen: {counted(len(unseen_states), 'pair')}. With no choice: {counted(forced, 'state')}."
            )
        lines.append(
            "Margin is an action's lead over the next best, and stability the share of resamples that choose it too. "
            "At stake is the reward that knowing a pair exactly would be expected to gain."
        )
        support = {
            "tries": self.tries[policy.pairs[states]],
            "margin": self.margins[states],
            "stability": self.stability[states],
        }
        tables: Tables = {
            "policy": lambda: {**policy_table(policy, self.values), **support},
            "unseen": lambda: {"state": Coded(mdp.states, unseen_states), "action": Coded(mdp.actions, unseen_actions)},
            "more_data": lambda: {
                "state": [str(need.state) for need in self.needs],
                "action": [str(need.action) for need in self.needs],
                "tries": [need.tries for need in self.needs],
                "at_stake": [need.at_stake for need in self.needs],
            },
        }
        shown = ["policy", *["more_data"] * bool(self.needs), *["unseen"] * bool(len(unseen_states))]
        return View(
            f"A policy from {mdp.name}",
            lines,
            tables,
            {"policy": partial(maps.policy_figure, mdp, self.values, policy)},
            shown,
            True,
        )


def fit(
    log: Any,
    gamma: float | None = None,
    *,
    start: Any = None,
    columns: Mapping[str, str | None] | None = None,
    sheet: str | None = None,
    terminal: Iterable[Label] = (),
    minimize: bool | None = None,
    resamples: int | None = None,
    seed: int | None = 0,
) -> Fit:
    """A policy from a log (a path or a data frame), with an estimate and a 90% interval of what it will earn.

    The estimate is from `start`, or else the starts of the log's episodes, or else its first state. `columns`
    maps our names to the log's, as in {"state": "band"}, and `sheet` picks one of a workbook's. `terminal` lists
    states that end an episode, for a log with no `terminated` column. `resamples` is 100, or fewer for a large model.
    With `minimize`, which a `cost` column implies, the log's numbers are costs, and so are all estimates.
    """
    rows = read_log(log, columns, terminal, sheet, minimize)
    return Fit(**vars(fit_log(rows, gamma, start, resamples, seed if seed is None else check_count("seed", seed))))
