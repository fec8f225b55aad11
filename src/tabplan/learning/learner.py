"""An agent as its user sees it: by labels, step by step."""

import dataclasses
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from ..mdp.costs import oriented
from ..mdp.environment import Environment, live_world
from ..mdp.hashing import like_example
from ..mdp.labels import labelled, several
from ..mdp.limits import LARGEST_REWARD
from ..mdp.playing import own_copy
from ..mdp.policy import ActionValues, Policy
from ..mdp.problem import MDP, Problem
from ..mdp.space import Space
from ..problems.steppers import flags_of
from ..runtime.errors import InputError, check_number
from ..runtime.types import NONE, Flags, Floats, Indices, Label
from ..solvers.simulation import Trial
from . import loop
from .agent_files import SavedAgent, write_agent
from .growth import check_can_grow
from .learned import learned_mdp
from .runner import Runner

_TRIAL_STREAM = 0x4A55


class Learner(Runner):
    """An agent with all that it has learned. Use it step by step, or hand it to `learn` to go on."""

    _report: tuple[Any, Floats, Indices] | None = None
    _model: tuple[Any, MDP] | None = None

    def __repr__(self) -> str:
        return f"<{self.settings!r} on {self.problem.name}, after {self.real_steps:,} real steps>"

    def act(self, state: Any, action_mask: Any = None) -> Any:
        """The action to try in `state`, which is an observation. An `action_mask` marks the actions that are open."""
        index, space = self._number(state), self.problem.space
        if not space.pairs_of(index):
            raise InputError(f"state {state!r} ends the episode, and has no actions.")
        if action_mask is not None:
            live = live_world(self.problem)
            self._apply_mask(index, live.stepper.flat_mask(action_mask) if live else flags_of(action_mask))
        return space.actions[space.pair_action[self._call(loop.act_once, index, self.loop.acting_rng)]]

    def observe(
        self,
        state: Any,
        action: Label,
        reward: float,
        next_state: Any,
        terminated: bool = False,
        truncated: bool = False,
    ) -> None:
        """Learn from one real transition. An episode that was only cut off has not `terminated`."""
        index, after = self._number(state), NONE if terminated else self._number(next_state)
        space = self.problem.space
        pair, successor = (
            space.pair_in(index, action),
            after if after != NONE and space.pairs_of(after) else self.parts.end,
        )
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
        states = None if self.found is None else self._meet_all(log)
        pairs, successors, starts = log.numbered_as(self.problem.space, states, self.parts.end)
        for start in starts.tolist():
            self.parts.seen.began(start)
        # Shuffled, since a log that is sorted would look like a world that changes.
        rows = np.random.default_rng(0).permutation(len(pairs))
        # In a problem of costs, a log's numbers are costs, whatever their column is called.
        rewards = log.reward if log.minimize else oriented(self.problem, log.reward)
        self._learn_from_log(pairs[rows], successors[rows], rewards[rows])

    def add_states(self, states: Iterable[Label]) -> None:
        """List more states, in an agent that was started with `states` and `actions`.

        All that it has learned is copied, so add many at a time. One that was started with no `states` finds its own.
        """
        space = self.problem.space
        if space.finding:
            raise InputError("this agent finds its states on the way, and needs none added.")
        if type(self.problem) is not Problem or space.pairs != len(space.states) * len(space.actions):
            raise InputError(f"{self.problem.name} lists its own states. Use start(states=..., actions=...).")
        check_can_grow(self.settings.by_name(), self.parts, self.problem.name)
        larger = Space.full(labelled("state", [*space.states, *several(states)]), space.actions)
        self.parts, self._problem = self._grown(larger), dataclasses.replace(self._problem, space=larger)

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
        space = self.problem.space
        return np.bincount(space.pair_state, self.updates_by_pair[: space.pairs], len(space.states)).astype(float)

    @property
    def visited(self) -> Flags:
        """(states,) those that it has acted in."""
        return self.parts.seen.replayable[: len(self.problem.states)] > 0

    @property
    def q(self) -> ActionValues:
        return ActionValues(self.problem.space, self._reported()[0], self.problem.minimize)

    @property
    def values(self) -> Floats:
        return self.q.best()

    @property
    def policy(self) -> Policy:
        return Policy(self.problem.space, self.chosen_pairs())

    def trial(self, seed: int | None) -> Trial:
        """Of its policy, in a copy of its environment, on a random stream that no run learns from."""
        assert isinstance(self.problem, Environment)
        if (world := own_copy(self.problem)) is self.problem:
            self._leave_stepped_episode()
        return Trial(world, self.policy, None if seed is None else [seed, _TRIAL_STREAM])

    def chosen_pairs(self) -> Indices:
        """(states,) the policy, as pairs."""
        return self._reported()[1] if self.found is None else np.where(self.visited, self._reported()[1], NONE)

    @property
    def model(self) -> MDP:
        """The learned model, as an MDP of the pairs that have been tried."""
        moment = self.real_steps, self._outside_changes, len(self.problem.states)
        if self._model is None or self._model[0] != moment:
            self._model = moment, learned_mdp(self.problem, self.parts)[0]
        return self._model[1]

    def _reported(self) -> tuple[Floats, Indices]:
        moment = self.real_steps, self.planning_updates, self._outside_changes, len(self.problem.states)
        if self._report is None or self._report[0] != moment:
            self._report = moment, *self._report_now()
        return self._report[1:]

    def _report_now(self) -> tuple[Floats, Indices]:
        return self.settings.report(self.problem, self.parts)

    def _number(self, observation: Any) -> int:
        if self.found is None:
            return self._problem.states.index(observation)
        self._make_room_for_states()
        return self.found.meet(observation)

    def _meet_all(self, log: Any) -> Indices:
        """The number of each of a log's states, or NONE for one that only ends episodes."""
        assert self.found is not None
        example, numbers = self.found.example, np.full(len(log.states), NONE)
        if example is None and isinstance(self.problem, Environment):
            example = own_copy(self.problem).stepper.for_one_agent().reset(0)[0]
        for state in np.union1d(log.state, log.next_state[~log.terminated]).tolist():
            numbers[state] = self._number(like_example(log.states[state], example, log.name))
        return numbers
