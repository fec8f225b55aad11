"""Driving the loop's kernels from Python: in chunks, in the world in force, with the discount reviewed between them."""

import contextlib
import weakref
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ..mdp.costs import oriented
from ..mdp.environment import Environment, live_world
from ..mdp.found import FoundStates
from ..mdp.hashing import shaped_like
from ..mdp.problem import MDP, Problem
from ..problems.steppers import simulator_in
from ..runtime.chunks import budgets
from ..runtime.errors import InputError, check_count
from ..runtime.faults import CompileError, place_of
from ..runtime.kernels import Kernel, Specialisation
from ..runtime.marks import is_compiled
from ..runtime.rng import BufferedRng, streams
from ..runtime.tiering import Workload, mode, preferring
from ..runtime.types import ENDLESS, NONE, Flags, Floats, Indices, Records
from . import loop
from .bridge import Bridge, PythonBridge
from .discount import next_review
from .growing_agent import GrowingAgent
from .masking import Masking
from .parts import explain_refusal, explain_slip
from .search_control import Prioritized
from .trackers import EVENT, Recorder, update_counts
from .world import TableWorld

if TYPE_CHECKING:
    from .settings import Settings


_FEW_UPDATES = 1_000  # that one call can make with no look at the clock
_LONGEST_FIRST_EPISODE = 10_000_000  # in a world that is stepped, where only episodes are counted
MAX_EVENTS = 20_000_000
_EVENTS_AT_A_TIME = 16_384


class Runner(GrowingAgent):
    """An agent and its place in the world. States and pairs are numbers here."""

    needs_labels_at_once = False  # of the states that are found. A compiled world gives them only between calls

    def __init__(
        self,
        settings: "Settings",
        problem: Problem,
        seed: int | None,
        track_updates: bool,
        found: FoundStates | None = None,
    ) -> None:
        super().__init__(settings, problem, track_updates, found)
        world_rng, acting_rng, planning_rng = streams(seed, 3)
        self.loop = loop.LoopState(
            settings.planning_steps,
            settings.learns_directly,
            world_rng,
            acting_rng,
            BufferedRng.at(int(planning_rng.state[0])),
            progress=np.zeros(1, loop.PROGRESS),
            log=np.zeros(1024, loop.EPISODE),
        )
        self.loop.progress["state"] = NONE
        self.masking = Masking()
        self.between_episodes = True  # in the user's own loop
        self.reviewed_at = 0  # the count of steps at which the discount was last reviewed
        self._code: dict[Any, Specialisation] = {}
        self._bridge: Bridge | None = None
        self._position: Any = None  # as a bridge would give it, while there is none
        self._events: list[Records] = []  # of the recording under way
        self._event_count = 0
        self._outside_changes = 0  # to what the agent knows, other than by steps and updates

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_code": {}, "_bridge": None, "_position": self.position}

    @property
    def position(self) -> Any:
        """The state of a simulator in the episode under way, or None."""
        if (state := int(self.loop.progress[0]["state"])) < 0:
            return None
        return self._bridge.position(state) if self._bridge else self._position

    @position.setter
    def position(self, position: Any) -> None:
        self._bridge, self._position = None, position

    @property
    def real_steps(self) -> int:
        return self.parts.seen.steps()

    @property
    def planning_updates(self) -> int:
        return int(self.loop.progress[0]["updates"])

    @property
    def episodes(self) -> int:
        return int(self.loop.progress[0]["episodes"])

    @property
    def updates_by_pair(self) -> Indices:
        """Empty, unless updates are tracked."""
        return update_counts(self.parts.tracker)

    @contextlib.contextmanager
    def recording(self) -> Iterator[list[Records]]:
        """Within this block, `run` adds its events to the list that is given."""
        code, self._code, self._events = self._code, {}, [np.zeros(0, EVENT)]
        recorder = Recorder(self.parts.tracker, np.zeros(_EVENTS_AT_A_TIME + 2, EVENT), np.zeros(1, np.int64))
        self.parts, self._event_count = self.parts._replace(tracker=recorder), 0
        try:
            yield self._events
        finally:
            self._events.append(recorder.taken())
            self.parts, self._code, self._events = self.parts._replace(tracker=self.parts.tracker.inner), code, []

    def run(self, steps: int = ENDLESS, episodes: int = ENDLESS, cut_at: int = 0) -> Iterator[Records]:
        """Run the loop until either total is reached, yielding the episodes that ended in each short chunk."""
        now = self.loop.progress[0]
        for budget in self._budgets(loop.run):
            self._make_room_for_states()
            self._make_room_for_outcomes()
            world, changes_at = self._world()
            # Planning that is still owed comes before a review, so that chunks change no result.
            until = min(steps, changes_at, self._review_discount(self.real_steps, is_idle=now["owed"] == 0))
            if isinstance(recorder := self.parts.tracker, Recorder):
                budget = min(budget, _EVENTS_AT_A_TIME)
                self._keep_events(recorder.taken())
            try:
                with self._running():
                    reached = self._call(loop.run, world, self.loop, until, episodes, cut_at, budget)
            except BaseException:
                self._leave_stepped_episode()  # the world may have moved without our hearing of it
                raise
            may_never_stop = self._bridge and steps >= ENDLESS and not (cut_at or self.episodes)
            if may_never_stop and now["episode_steps"] > _LONGEST_FIRST_EPISODE:
                raise InputError(
                    f"no episode of {self.problem.name} has ended in {_LONGEST_FIRST_EPISODE:,} steps. "
                    "Give steps, or set max_episode_steps."
                )
            yield self.take_episodes()
            if reached and (self.real_steps >= steps or now["episodes"] >= episodes):
                return

    def drawn_seed(self) -> int:
        """For a part that needs a stream of its own. It follows from the run's seed, and shifts no other stream."""
        return int(streams(int(self.loop.acting_rng.state[0]), 1)[0].state[0])

    def compile(self) -> None:
        """Get the machine code of `run` now."""
        world = self._world()[0]
        with preferring("always"), self._running():
            self._call(loop.run, world, self.loop, 0, 0, 0, 0)

    def plan(self, updates: int | None = None) -> int:
        """Make up to `updates` planning updates, by default `planning_steps`. Return how many were made."""
        wanted = self.loop.planning_steps if updates is None else check_count("updates", updates)
        if wanted <= _FEW_UPDATES and self._problem.gamma < 1:
            return self._plan(wanted)
        done = 0
        with Workload() as workload:
            for budget in self._budgets(loop.plan_once):
                if self._problem.gamma == 1 and self.real_steps == 0:  # it only plans, so updates are its clock
                    budget = min(budget, self._review_discount(self.planning_updates) - self.planning_updates)
                done += (made := self._plan(min(budget, wanted - done)))
                if made < budget:
                    break
                workload.share = done / wanted
        return done

    def _plan(self, budget: int) -> int:
        return int(self._call(loop.plan_once, self.loop.planning_rng, budget, self.loop.progress))

    def take_episodes(self) -> Records:
        """The episodes that have ended since this was last asked."""
        now = self.loop.progress[0]
        ended, now["logged"] = self.loop.log[: now["logged"]].copy(), 0
        if self.problem.minimize:
            ended["return"] = oriented(self.problem, ended["return"])
        return ended

    def move_to(self, problem: Problem) -> None:
        """Go on in another problem, which `resumed_problem` has checked."""
        if problem is self.problem:
            return
        if self.found is not None:
            self.found.adopt(problem.space)
        self._problem, self._listed_at, self.position = problem, NONE, self.position
        self._outside_changes += 1
        self._code.pop(loop.run, None)  # its world may be of another kind
        if self.position is None or simulator_in(problem) is None:
            self._leave_stepped_episode()

    def rescore(self, pairs: Indices | None = None) -> None:
        """Tell the search control that the errors of these pairs have changed, or by default of all that are known."""
        seen = self.parts.seen
        self._call(loop.rescore, seen.pairs[: seen.pair_count()] if pairs is None else pairs)

    def _observe(self, pair: int, successor: int, reward: float, is_over: bool) -> None:
        if self._problem.gamma == 1:
            self._review_discount(self.real_steps)
        while not self._call(
            loop.observe_once, self.loop.direct, pair, successor, reward, self.between_episodes, is_over
        ):
            self._make_room_for_outcomes()
        self.between_episodes = is_over
        self.loop.progress[0]["total_reward"] += reward
        self.loop.progress[0]["episodes"] += is_over

    def _learn_from_log(self, pairs: Indices, successors: Indices, rewards: Floats) -> None:
        done = 0
        self._outside_changes += 1
        with Workload() as workload:
            for size in budgets(first=4, most=5_000):
                if done == len(pairs):
                    return
                self._make_room_for_outcomes()
                rows = slice(done, min(done + size, self._review_discount(done)))
                done += self._call(loop.learn_from_log, self.loop, pairs[rows], successors[rows], rewards[rows])
                workload.share = done / len(pairs)

    @property
    def _keeps_errors(self) -> bool:
        return isinstance(self.parts.search, Prioritized)

    def _keep_events(self, events: Records) -> None:
        self._events.append(events)
        self._event_count += len(events)
        if self._event_count > MAX_EVENTS:
            raise InputError(
                f"after {self.real_steps:,} real steps, the record is past its limit of {MAX_EVENTS:,} transitions "
                "and updates. Record a shorter run, or one part of it at a time."
            )

    def _budgets(self, kernel: Kernel[..., Any]) -> Iterator[int]:
        """Small ones for as long as the kernel is interpreted."""
        small = budgets(first=32)
        while not (kernel in self._code and self._code[kernel].is_compiled):
            yield next(small)
        yield from budgets()

    def _call(self, kernel: Kernel[..., Any], *arguments: Any) -> Any:
        if (code := self._code.get(kernel)) is None:
            code = self._code[kernel] = kernel.specialised(self.parts, *arguments)
        try:
            return code(self.parts, *arguments)
        except CompileError as error:
            raise explain_refusal(error) from error
        except (AttributeError, NameError, TypeError) as error:
            if mode() == "never":  # someone is debugging
                raise
            raise explain_slip(error) from error
        except IndexError as error:
            if np.isnan(q := self.parts.values.q).any():
                pair = self.problem.space.describe(int(np.isnan(q).argmax()))
                raise InputError(f"the update rule or the model gave {pair} a value of NaN.") from error
            raise InputError(
                f"{place_of(error)}a part used a bad index on {self.problem.name}: {error}. Size its arrays from the "
                "Space, where the end of an episode counts as one more state."
            ) from error

    def _leave_stepped_episode(self) -> None:
        if live_world(self._problem) and self.loop.progress[0]["state"] != NONE:
            self.loop.progress["state"] = loop.ABANDONED

    def _review_discount(self, done: int, is_idle: bool = True) -> int:
        """Review the discount, if that is due after `done` steps. Return the count at which it is next due."""
        if self._problem.gamma < 1:
            return ENDLESS
        if done != next_review(done) or not is_idle:
            return next_review(done)
        is_due, self.reviewed_at = done != self.reviewed_at, done
        if is_due and (gamma := self.settings.planning_discount(self.problem, self.parts)) != self.parts.gamma:
            self.parts = self.parts._replace(gamma=gamma)
            if self._keeps_errors:  # they are those under the old discount
                self.rescore()
        return next_review(done + 1)

    def _world(self) -> tuple[Any, int]:
        """The world in force, and the real step at which it changes."""
        if (live := live_world(self.problem)) is None and isinstance(self.problem, MDP):
            mdp = self.problem.at(self.real_steps)
            return TableWorld.of(mdp), mdp.change[0] if mdp.change else ENDLESS
        if live is None:
            raise InputError("this agent has no world of its own: use act, observe and plan.")
        self._bridge = self._bridge or self._bridge_to(live)
        return self._bridge.world(self.room), ENDLESS

    def _bridge_to(self, live: Environment) -> Bridge:
        simulator, found = simulator_in(live), self.found
        # With no cycle of references, a finished run frees its memory at once.
        bridge: Bridge = PythonBridge(
            live, oriented(self._problem, 1.0), found, partial(Runner._apply_mask, weakref.proxy(self))
        )
        if simulator is None or found is None:
            return bridge
        if is_compiled(simulator.step) and not (found.finding.labeller.merges or self.needs_labels_at_once):
            from .compiled_world import compiled_bridge  # it imports Numba, which is slow

            bridge = compiled_bridge(simulator, found, self.parts) or bridge
        if (position := self.position) is not None:
            position = shaped_like(simulator.first_state(np.random.default_rng(0)), position)
            if found.number(found.finding.labeller(position)) == self.loop.progress[0]["state"]:
                found.meet(position)  # an agent from a file gets the objects of its actions back
                bridge.go_on_from(position)
            else:
                self._leave_stepped_episode()
        return bridge

    def _running(self) -> contextlib.AbstractContextManager[None]:
        return self._bridge.running() if self._bridge else contextlib.nullcontext()

    def _apply_mask(self, state: int, mask: Flags) -> None:
        if self.masking.apply(self.problem.space, self.parts, state, mask):
            self._outside_changes += 1
            begin, count = int(self.room.first_pair[state]), int(self.parts.seen.replayable[state])
            if count and self._keeps_errors:  # it updates only what it has queued
                self.rescore(self.parts.seen.by_state[begin : begin + count])
