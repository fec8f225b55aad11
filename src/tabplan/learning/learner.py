"""An agent as its user sees it: by labels, step by step."""

import dataclasses
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from ..mdp.choices import regular
from ..mdp.costs import oriented
from ..mdp.environment import Environment
from ..mdp.labels import labelled, several
from ..mdp.limits import LARGEST_REWARD
from ..mdp.policy import ActionValues, Policy
from ..mdp.problem import MDP, Problem
from ..mdp.space import Space
from ..runtime.errors import InputError, check_number
from ..runtime.types import Flags, Floats, Indices, Label
from . import loop
from .agent_files import SavedAgent, write_agent
from .learned import learned_mdp
from .runner import Runner
from .snapshots import restore, snapshot


class Learner(Runner):
    """An agent with all that it has learned. Use it step by step, or hand it to `learn` to go on."""

    _report: tuple[Any, Floats, Indices] | None = None
    _model: tuple[Any, MDP] | None = None

    def __repr__(self) -> str:
        return f"<{self.settings!r} on {self.problem.name}, after {self.real_steps:,} real steps>"

    def act(self, state: Label, action_mask: Any = None) -> Any:
        """The action to try in `state`. An `action_mask` marks those of its actions that are open."""
        space = self.problem.space
        index = space.states.index(state)
        if space.action_counts[index] == 0:
            raise InputError(f"state {state!r} ends the episode, and has no actions.")
        if action_mask is not None:
            self._apply_mask(index, self._flat_mask(action_mask))
        return space.actions[space.pair_action[self._call(loop.act_once, index, self.loop.acting_rng)]]

    def observe(
        self,
        state: Label,
        action: Label,
        reward: float,
        next_state: Label,
        terminated: bool = False,
        truncated: bool = False,
    ) -> None:
        """Learn from one real transition. An episode that was only cut off has not `terminated`."""
        space = self.problem.space
        pair, successor = space.pair(state, action), len(space.states)
        if not terminated and space.action_counts[index := space.states.index(next_state)]:
            successor = index
        if not isinstance(reward, (float, int)) or not abs(reward) <= LARGEST_REWARD:
            reward = check_number(f"the reward for {space.describe(pair)}", reward, -LARGEST_REWARD, LARGEST_REWARD)
        if isinstance(terminated, str) or isinstance(truncated, str):
            raise InputError(f"terminated and truncated must be true or false, not {terminated!r} and {truncated!r}.")
        if self.parts.values.q[pair] == -np.inf and pair not in self.masking.closed_values:
            raise InputError(f"{space.describe(pair)} is ruled out by the action mask.")
        self._observe(pair, successor, oriented(self.problem, float(reward)), bool(terminated or truncated))

    def warm_start(self, log: Any) -> None:
        """Learn from a log before going on: a path, a data frame, or a `Fit`."""
        from ..io.logs import HasLog, Log, read_log  # it imports PyArrow, which is slow
        from ..io.recorded import Reading

        log = log.log if isinstance(log, HasLog) and isinstance(log.log, Log) else read_log(log, Reading(bins=False))
        pairs, successors, starts = log.numbered_as(self.problem.space)
        for start in starts.tolist():
            self.parts.seen.began(start)
        # Shuffled, since a log that is sorted would look like a world that changes.
        rows = np.random.default_rng(0).permutation(len(pairs))
        # In a problem of costs, a log's numbers are costs, whatever their column is called.
        rewards = log.reward if log.minimize else oriented(self.problem, log.reward)
        self._learn_from_log(pairs[rows], successors[rows], rewards[rows])

    def add_states(self, states: Iterable[Label]) -> None:
        """Make room for states that were found on the way, in an agent that was started with `states` and `actions`.

        All that it has learned is copied, so add many at a time. Arrays in a part of your own cannot grow.
        """
        space = self.problem.space
        if type(self.problem) is not Problem or space.pairs != len(space.states) * len(space.actions):
            raise InputError(f"{self.problem.name} lists its own states. Use start(states=..., actions=...).")
        larger = Space.full(labelled("state", [*space.states, *several(states)]), space.actions)
        grown = Learner(
            self.settings, dataclasses.replace(self.problem, space=larger), 0, len(self.updates_by_pair) > 0
        )
        try:
            restore(grown, snapshot(self))
        except InputError as error:
            raise InputError(f"{error} Only built-in parts can grow, so list all the states in start.") from None
        self.__dict__ = grown.__dict__

    def save(self, path: str | Path) -> None:
        """Write everything to one file, from which `load_agent` goes on exactly."""
        write_agent(Path(path), SavedAgent.of(self))

    @property
    def total_reward(self) -> float:
        """Over all of its real steps. It is a cost, if the problem minimises."""
        return oriented(self.problem, float(self.loop.progress[0]["total_reward"]))

    @property
    def updates_by_state(self) -> Floats:
        """How many planning updates each state has had. It needs `track_updates`."""
        if len(self.updates_by_pair) == 0:
            raise InputError("updates were not tracked. Start with track_updates=True.")
        return np.bincount(self.problem.space.pair_state, self.updates_by_pair, len(self.problem.states)).astype(float)

    @property
    def q(self) -> ActionValues:
        return ActionValues(self.problem.space, self._reported()[0], self.problem.minimize)

    @property
    def values(self) -> Floats:
        return self.q.best()

    @property
    def policy(self) -> Policy:
        return Policy(self.problem.space, self.chosen_pairs())

    def chosen_pairs(self) -> Indices:
        """(states,) the policy, as pairs."""
        return self._reported()[1]

    @property
    def model(self) -> MDP:
        """The learned model, as an MDP of the pairs that have been tried."""
        moment = self.real_steps, self._outside_changes
        if self._model is None or self._model[0] != moment:
            self._model = moment, learned_mdp(self.problem, self.parts)[0]
        return self._model[1]

    def _reported(self) -> tuple[Floats, Indices]:
        moment = self.real_steps, self.planning_updates, self._outside_changes
        if self._report is None or self._report[0] != moment:
            self._report = moment, *self._report_now()
        return self._report[1:]

    def _report_now(self) -> tuple[Floats, Indices]:
        return self.settings.report(self.problem, self.parts)

    def _flat_mask(self, mask: Any) -> Flags:
        if isinstance(self.problem, Environment):
            return self.problem.stepper.flat_mask(mask)
        if (flags := regular(mask)).dtype.kind not in "biuf" or flags.ndim != 1:
            raise InputError(f"action_mask needs a 0 or a 1 for each action, and is {mask!r}.")
        return flags.astype(bool)
