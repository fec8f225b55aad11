"""A living agent: its parts, its place in the world, and the user's labels around them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..mdp.choices import regular
from ..mdp.costs import oriented
from ..mdp.environment import Environment
from ..mdp.labels import labelled
from ..mdp.limits import LARGEST_REWARD
from ..mdp.policy import ActionValues, Policy
from ..mdp.problem import MDP, Problem
from ..mdp.space import Space
from ..problems.loader import load_listed
from ..runtime.chunks import budgets
from ..runtime.errors import InputError, check_count, check_number
from ..runtime.jit import CompileError, Kernel
from ..runtime.memory import sparse_copy
from ..runtime.rng import streams
from ..runtime.settings import Frozen
from ..runtime.types import ENDLESS, NONE, Flags, Floats, Indices, Label, Records
from . import learned, loop
from .agent import Agent
from .discount import next_review
from .masking import Masking
from .parts import explain
from .world import SteppedWorld, TableWorld, bridge


@dataclass(frozen=True, kw_only=True, repr=False)
class Settings(Frozen):
    """What every agent's settings can do. They hold nothing learned, so one serves any number of runs."""

    planning_steps: int = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "planning_steps", check_count("planning_steps", self.planning_steps))

    @property
    def learns_directly(self) -> bool:
        return True

    def assemble(self, problem: Problem) -> Agent:
        """Fresh parts for one run."""
        raise NotImplementedError

    def planning_discount(self, learner: "Learner") -> float:
        """The discount to plan with from now on, on a problem that has none."""
        return learner.parts.gamma

    def report(self, learner: "Learner") -> tuple[Floats, Indices]:
        """The action values that the agent stands by, and the pair that it would choose in each state."""
        q = sparse_copy(getattr(learner.parts.update, "reported", learner.parts.values).q)
        return q, learned.greedy_policy(learner.problem, learner.parts, q)

    def start(
        self,
        problem: Any = None,
        *,
        seed: int | None = 0,
        gamma: float | None = None,
        minimize: bool | None = None,
        states: int | Sequence[Label] | None = None,
        actions: int | Sequence[Label] | None = None,
        track_updates: bool = False,
    ) -> "Learner":
        """A `Learner` that knows nothing yet, for a problem or for bare `states` and `actions`.

        With `minimize`, what it is told as rewards are costs, and so are its values.
        """
        if problem is None:
            if states is None or actions is None:
                raise InputError("start needs a problem, or both states= and actions=.")
            problem = Problem(space=Space.full(labelled("state", states), labelled("action", actions)))
        return Learner(self, load_listed(problem, gamma=gamma, minimize=minimize), seed, track_updates)


class Learner:
    """An agent with all that it has learned. Use it step by step, or hand it to `learn` to go on."""

    def __init__(self, settings: Settings, problem: Problem, seed: int | None, track_updates: bool) -> None:
        self.settings, self.problem = settings, problem
        self.parts = settings.assemble(problem)
        world_rng, acting_rng, planning_rng = streams(seed, 3)
        self.life = loop.Life(
            settings.planning_steps,
            settings.learns_directly,
            world_rng,
            acting_rng,
            planning_rng,
            progress=np.zeros(1, loop.PROGRESS),
            log=np.zeros(1024, loop.EPISODE),
            updates=np.zeros(problem.space.pairs if track_updates else 0, np.int64),
        )
        self.life.progress["state"] = NONE
        self.masking = Masking()
        self._code: dict[Any, Callable[..., Any]] = {}
        self._bridge: Callable[[int, int], int] | None = None
        self._stepped_reward = np.zeros(1)
        self.between_episodes = True
        self.reviewed_at = 0  # the count of steps at which the discount was last reviewed
        self._report: tuple[tuple[int, int], Floats, Indices] | None = None
        self._model: tuple[int, MDP] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_code": {}, "_bridge": None}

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
        return space.actions[space.pair_action[self._call(loop.act_once, index, self.life.acting_rng)]]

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
        if not isinstance(reward, float | int) or not abs(reward) <= LARGEST_REWARD:
            reward = check_number(f"the reward for {space.describe(pair)}", reward, -LARGEST_REWARD, LARGEST_REWARD)
        if isinstance(terminated, str) or isinstance(truncated, str):
            raise InputError(f"terminated and truncated must be true or false, not {terminated!r} and {truncated!r}.")
        if self.parts.values.q[pair] == -np.inf and pair not in self.masking.shelved:
            raise InputError(f"{space.describe(pair)} is ruled out by the action mask.")
        if self.between_episodes:
            self.parts.seen.began(space.pair_state[pair])
        self.between_episodes = bool(terminated or truncated)
        self._make_room()
        if self.problem.gamma == 1:
            self._review_discount(self.real_steps)
        self._call(loop.observe_once, self.life.direct, pair, successor, oriented(self.problem, float(reward)))

    def plan(self, updates: int | None = None) -> int:
        """Make up to `updates` planning updates, by default `planning_steps`. Return how many were made."""
        wanted = self.life.planning_steps if updates is None else check_count("updates", updates)
        done = 0
        for budget in budgets():
            if self.problem.gamma == 1 and self.real_steps == 0:  # it only plans, so updates are its clock
                budget = min(budget, self._review_discount(self.planning_updates) - self.planning_updates)
            made: int = self._call(
                loop.plan_once, self.life.planning_rng, min(budget, wanted - done), self.life.updates
            )
            self.life.progress[0]["updates"] += made
            done += made
            if made < budget:
                break
        return done

    def warm_start(self, log: Any) -> None:
        """Learn from a log before going on: a path, a data frame, or a `Fit`."""
        from ..io.logs import Log, read_log

        log = log.log if isinstance(getattr(log, "log", None), Log) else read_log(log)
        pairs, successors, starts = log.numbered_as(self.problem.space)
        for start in starts.tolist():
            self.parts.seen.began(start)
        # Shuffled, since a log that is sorted would look like a world that changes.
        rows = np.random.default_rng(0).permutation(len(pairs))
        # In a problem of costs, a log's numbers are costs, whatever their column is called.
        rewards, done = log.reward if log.minimize else oriented(self.problem, log.reward), 0
        while done < len(rows):
            self._make_room()
            some = rows[done : min(done + 5_000, self._review_discount(done))]
            done += self._call(loop.replay, self.life, pairs[some], successors[some], rewards[some])
        self._report = self._model = None

    def live(self, steps: int = ENDLESS, episodes: int = ENDLESS, cut_at: int = 0) -> Iterator[Records]:
        """Run the loop until either total is reached, yielding the episodes that ended in each short chunk."""
        now, chunks = self.life.progress[0], budgets()
        while True:
            world, changes_at = self._world()
            self._make_room()
            # Planning that is still owed comes before a review, so that chunks change no result.
            review_at = self._review_discount(self.real_steps, is_idle=now["owed"] == 0)
            try:
                until = min(steps, changes_at, review_at)
                reached = self._call(loop.live, world, self.life, until, episodes, cut_at, next(chunks))
            except BaseException:
                if isinstance(world, SteppedWorld):  # it may have moved without our hearing of it
                    now["state"] = NONE
                raise
            yield self.take_episodes()
            if reached and (self.real_steps >= steps or now["episodes"] >= episodes):
                return

    def take_episodes(self) -> Records:
        """The episodes that have ended since this was last asked."""
        now = self.life.progress[0]
        ended, now["logged"] = self.life.log[: now["logged"]].copy(), 0
        if self.problem.minimize:
            ended["return"] = oriented(self.problem, ended["return"])
        return ended

    def move_to(self, problem: Problem) -> None:
        """Go on in another problem that has the same states and actions."""
        if problem is not self.problem:
            if not (self._is_loaded_for(problem) or problem.space.matches(self.problem.space)):
                raise InputError(f"the agent's states and actions are not those of {problem.name}.")
            if problem.gamma != self.problem.gamma:
                raise InputError(f"the agent learned with gamma {self.problem.gamma}, not {problem.gamma}.")
            if problem.minimize != self.problem.minimize:
                raise InputError(f"the agent learned with minimize={self.problem.minimize}, unlike {problem.name}.")
            if not isinstance(problem, MDP):
                self.life.progress["state"] = NONE
            self.problem, self._bridge, self._model = problem, None, None

    def _is_loaded_for(self, problem: Problem) -> bool:
        """An agent that was loaded has no world, and knows labels such as enums only by their text."""
        return type(self.problem) is Problem and self.problem.space.is_written_as(problem.space)

    @property
    def real_steps(self) -> int:
        return int(self.parts.seen.steps())

    @property
    def planning_updates(self) -> int:
        return int(self.life.progress[0]["updates"])

    @property
    def total_reward(self) -> float:
        """Over all of its real steps in a world. It is a cost, if the problem minimises."""
        return oriented(self.problem, float(self.life.progress[0]["total_reward"]))

    @property
    def updates_by_state(self) -> Floats:
        """How many planning updates each state has had. It needs `track_updates`."""
        if len(self.life.updates) == 0:
            raise InputError("updates were not tracked. Start with track_updates=True.")
        return np.bincount(self.problem.space.pair_state, self.life.updates, len(self.problem.states)).astype(float)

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
        if self._model is None or self._model[0] != self.real_steps:
            self._model = self.real_steps, learned.learned_mdp(self.problem, self.parts)[0]
        return self._model[1]

    def save(self, path: str | Path) -> None:
        """Write everything to one file, from which `load_agent` goes on exactly."""
        from .saving import save_agent

        save_agent(self, Path(path))

    def _reported(self) -> tuple[Floats, Indices]:
        moment = self.real_steps, self.planning_updates
        if self._report is None or self._report[0] != moment:
            self._report = moment, *self.settings.report(self)
        return self._report[1:]

    def _call(self, kernel: Kernel[..., Any], *args: Any) -> Any:
        key = kernel, type(args[0]) if args else None
        if key not in self._code:
            try:
                self._code[key] = kernel.specialised(self.parts, *args)
            except (CompileError, RuntimeError) as error:
                raise explain(error) from error
        try:
            return self._code[key](self.parts, *args)
        except IndexError as error:
            if np.isnan(q := self.parts.values.q).any():
                pair = self.problem.space.describe(int(np.isnan(q).argmax()))
                raise InputError(f"the update rule or the model gave {pair} a value of NaN.") from error
            raise InputError(
                f"a part used a bad index on {self.problem.name}: {error}. Size its arrays from the Space, "
                "where the end of an episode counts as one more state."
            ) from error

    def _make_room(self) -> None:
        while self.parts.model.is_full():
            self.parts = self.parts._replace(model=self.parts.model.grown())

    def _review_discount(self, done: int, is_idle: bool = True) -> int:
        """Review the discount, if that is due after `done` steps. Return the count at which it is next due."""
        if self.problem.gamma < 1:
            return ENDLESS
        if done != next_review(done) or not is_idle:
            return next_review(done)
        is_due, self.reviewed_at = done != self.reviewed_at, done
        if is_due and (gamma := self.settings.planning_discount(self)) != self.parts.gamma:
            self.parts = self.parts._replace(gamma=gamma)
            if not self.life.direct:  # its queue holds the errors under the old discount
                self._call(loop.announce_all)
        return next_review(done + 1)

    def _world(self) -> tuple[Any, int]:
        """The world in force, and the real step at which it changes."""
        if isinstance(self.problem, MDP):
            mdp = self.problem.at(self.real_steps)
            return TableWorld.of(mdp), mdp.change[0] if mdp.change else ENDLESS
        if not isinstance(self.problem, Environment):
            raise InputError("this agent has no world of its own: use act, observe and plan.")
        self._bridge = self._bridge or bridge(self.problem, self._stepped_reward, self._apply_mask)
        return SteppedWorld(id(self._bridge), self._stepped_reward), ENDLESS

    def _flat_mask(self, mask: Any) -> Flags:
        if isinstance(self.problem, Environment):
            return self.problem.stepper.flat_mask(mask)
        if (flags := regular(mask)).dtype.kind not in "biuf" or flags.ndim != 1:
            raise InputError(f"action_mask needs a 0 or a 1 for each action, and is {mask!r}.")
        return flags.astype(bool)

    def _apply_mask(self, state: int, mask: Flags) -> None:
        if self.masking.apply(self.problem.space, self.parts, state, mask):
            self._report = self._model = None
            if not self.life.direct and self.parts.seen.replayable[state]:  # it updates only what it has queued
                self._call(loop.announce, state)
