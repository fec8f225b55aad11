"""`decide` for one state, and a `Controller` for one state after another."""

import dataclasses
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..mdp.problem import MDP
from ..mdp.roles import HasModel
from ..problems.loader import GymLike, load
from ..report import trees
from ..report.tables import Coded
from ..report.views import COSTS, View
from ..runtime.errors import counted, some_of
from ..runtime.rng import Rng
from ..runtime.tiering import Workload, current_workload
from ..runtime.types import Label
from ..search.controller import OnlinePlanner, planner_of, warming_up
from ..search.planner import Planner, SearchResult
from ..simulators.contract import Binding
from .shown import Shown


class Decision(SearchResult, Shown):
    """The best action that was found in `state`. Those that are `untried` have the value NaN."""

    def __repr__(self) -> str:
        shown = {field.name: getattr(self, field.name) for field in dataclasses.fields(self) if field.repr}
        empty = {name for name in ("standard_errors", "depth", "untried", "proven") if not shown[name]}
        return f"Decision({', '.join(f'{name}={value!r}' for name, value in shown.items() if name not in empty)})"

    def __str__(self) -> str:
        return "\n".join([repr(self), *self._about_untried()])

    def view(self) -> View:
        actions = list(self.values)
        columns: dict[str, Any] = {
            "action": Coded(actions, np.arange(len(actions))),
            "value": list(self.values.values()),
        }
        if self.standard_errors:
            columns["standard_error"] = list(self.standard_errors.values())
        columns["visits"] = list(self.visits.values())
        if self.proofs:
            columns["proven"] = [self.proofs.get(action, "") for action in actions]
        depth = "" if self.depth is None else f", to depth {self.depth}"
        state = f"\n{text.rstrip()}\n" if "\n" in (text := str(self.state)) else f" {text}, "
        line = f"In state{state}take {self.action}: {counted(self.simulations, 'simulation')}{depth}."
        line += f" It is a proven {self.proven}." * bool(self.proven) + COSTS * self.minimize
        lines = [line, *self._about_untried()]
        return View(
            "Decision", lines, {"actions": lambda: columns}, {"tree": partial(trees.tree_figure, self)}, ["actions"]
        )

    def _about_untried(self) -> list[str]:
        count, some = f"{len(self.untried):,} of the {len(self.values):,} actions", some_of(self.untried, 8)
        return [f"{count} went untried, so this is only the best of the rest. Untried: {some}."] * bool(self.untried)


class Controller(OnlinePlanner):
    """A planner as a policy: `controller(state)` is an action. MCTS keeps what it learns from call to call.

    `problem` is anything that `load` takes, a `Simulator`, or a result with a learned model: a `Run`, a `Learner`
    or a `Fit`. Each decision takes `simulations` or `seconds`, whichever runs out first. With `seconds`, the search is
    compiled when the controller is made.
    With `minimize`, the problem's rewards are taken as costs, and so are values, a planner's `leaf` among them.
    `resample(copy, rng)` draws anew, in a copy of an environment, what its observation does not show.
    """

    def __init__(
        self,
        problem: Any,
        planner: Planner | str | None = None,
        *,
        simulations: int | None = None,
        seconds: float | None = None,
        seed: int | None = 0,
        gamma: float | None = None,
        minimize: bool | None = None,
        resample: Callable[[Any, np.random.Generator], Any] | None = None,
    ) -> None:
        is_live = isinstance(problem, GymLike) or str(problem).lower().startswith("gym:") if resample else False
        loaded = load(
            problem.model if isinstance(problem, HasModel) else problem,
            gamma,
            minimize,
            **{"stepped": True} if is_live else {},
        )
        if isinstance(loaded, MDP) and loaded.live:  # only its copies know where it stands
            loaded = loaded.live.with_gamma(loaded.own_gamma).with_minimize(loaded.minimize)
        self._live = problem if isinstance(problem, GymLike) and isinstance(loaded, MDP) else None
        super().__init__(loaded, planner_of(planner), simulations, seconds, seed, resample)
        if seconds and not current_workload().must_not_wait:
            self.compile()

    def __call__(self, state: Label) -> Any:
        return self._decide(state, None, time.perf_counter(), draw=False).action

    def decide(self, state: Label = None, action_mask: Any = None) -> Decision:
        """Search from `state`. By default that is the likeliest start, or where a live environment stands."""
        return Decision(**vars(self._decide(state, action_mask, time.perf_counter(), draw=True)))

    def _state_or_start(self, state: Label, binding: Binding, rng: Rng) -> Any:
        if state is None and self._live is not None:  # Gymnasium's tabular environments keep it there, once reset
            state = vars(self._live.unwrapped).get("s")
        return super()._state_or_start(state, binding, rng)


def decide(
    problem: Any,
    planner: Planner | str | None = None,
    *,
    state: Label = None,
    simulations: int | None = None,
    seconds: float | None = None,
    seed: int | None = 0,
    gamma: float | None = None,
    minimize: bool | None = None,
    action_mask: Any = None,
    resample: Callable[[Any, np.random.Generator], Any] | None = None,
) -> Decision:
    """The best action in `state` that `planner` (by default `MCTS()`) finds within `simulations` or `seconds`.

    Nothing compiles inside a deadline. To search at full speed there, call this once with `simulations=1` first.
    An environment is searched on copies, from where it stands: `state` is then its latest observation.
    `action_mask`, such as that of its `info`, marks the actions that may be taken now.
    `resample(copy, rng)` draws anew, in a copy of an environment, what its observation does not show.
    """
    began = time.perf_counter()
    with warming_up(simulations), Workload(must_not_wait=seconds is not None):
        options: Any = {"seed": seed, "gamma": gamma, "minimize": minimize, "resample": resample}
        controller = Controller(problem, planner, simulations=simulations, seconds=seconds, **options)
        decision = Decision(**vars(controller._decide(state, action_mask, began, draw=True)))
    controller._release()
    return decision
