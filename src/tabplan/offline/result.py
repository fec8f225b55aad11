"""A policy that was fitted to a log, with all that is known of it."""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..io.logs import Log
from ..mdp.costs import oriented
from ..mdp.policy import ActionValues, Policy
from ..mdp.problem import MDP
from ..runtime.errors import InputError
from ..runtime.types import NONE, Floats, Indices, Label
from ..solvers.sweeps import action_values
from .advice import Need
from .judging import Judge, Judgement


class Choice(NamedTuple):
    """The recommendation for one state."""

    action: Any
    tries: int
    margin: float  # over the next best action that was seen, after caution; NaN if none was
    stability: float  # the share of resamples in which it is the best action


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FittedPolicy(Judgement):
    log: Log
    mdp: MDP  # the fitted model. Entering an unknown state ends the episode with `unknown_value`
    policy: Policy
    values: Floats  # of the policy in that model, which overestimates them; NaN in unknown states
    behaviour_estimate: float | None
    behaviour_interval: tuple[float, float] | None
    plain_estimate: float  # what solving the fitted model claims
    unknown_states: list[Any]  # entered, but never acted from
    unknown_value: float
    needs: list[Need]
    about_log: list[str]  # the notes that hold for any policy
    tries: Indices  # (pairs,)
    margins: Floats  # (states,)
    stability: Floats  # (states,)
    judge: Judge

    @property
    def model(self) -> MDP:
        return self.mdp

    @property
    def bins(self) -> dict[str, list[float]]:
        """The edges of the bins, by header, as `fit` takes them."""
        return self.log.edges

    @functools.cached_property
    def q(self) -> ActionValues:
        values = np.append(np.nan_to_num(oriented(self.mdp, self.values)), 0)
        return ActionValues(self.mdp.space, action_values(self.mdp.table, values), self.mdp.minimize)

    @functools.cached_property
    def unseen(self) -> list[tuple[Any, Any]]:
        """The (state, action) pairs that were never tried, leaving out states in which episodes end."""
        space, (states, actions) = self.mdp.space, self.unseen_indices()
        return list(zip(space.states.take(states), space.actions.take(actions)))

    def unseen_indices(self, most: int = 1_000_000) -> tuple[Indices, Indices]:
        """The first `most` of them, as positions."""
        space, width = self.mdp.space, len(self.mdp.actions)
        is_live = space.action_counts > 0
        is_live[space.states.indices(self.unknown_states)] = True
        states = np.flatnonzero(is_live)[: (most + space.pairs) // width + 1]
        keys = (states[:, None] * width + np.arange(width)).ravel()
        keys = keys[~np.isin(keys, space.pair_state.astype(np.int64) * width + space.pair_action)][:most]
        return keys // width, keys % width

    def choice(self, state: Label) -> Choice:
        if (pair := self.policy.pairs[index := self.mdp.states.index(state)]) == NONE:
            raise InputError(f"state {state!r} was never acted from, so the log has no action for it.")
        action = self.mdp.actions[self.mdp.space.pair_action[pair]]
        return Choice(action, int(self.tries[pair]), float(self.margins[index]), float(self.stability[index]))

    def __repr__(self) -> str:
        return f"<Fit of {self.log.name}: estimate {self.estimate}, 90% interval {self.interval}>"
