"""Judging a policy by playing episodes, which needs no table."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ..mdp.choices import as_mapping
from ..mdp.choosers import SAME_STATE, PolicyChooser
from ..mdp.environment import live_world
from ..mdp.playing import Transition, transitions
from ..mdp.problem import Problem, time_limit
from ..problems.steppers import stepped
from ..runtime.errors import InputError, check_count
from ..runtime.types import Flags, Floats, Indices

MAX_SIMULATED_EPISODES = 10_000_000
_LEAST_CUT, _UNDISCOUNTED_CUT, _LONGEST_CUT = 1_000, 10_000, 100_000
_WEIGHT_LEFT = 1e-4  # of a reward at the cut


class Returns(NamedTuple):
    """Each array has an entry for each episode. Where the problem minimises, returns are costs."""

    discounted: Floats
    totals: Floats
    steps: Indices
    truncated: Flags


class Trial:
    """Episodes of one problem under one policy. The world and the policy's own draws each have a stream."""

    def __init__(self, problem: Any, policy: Any, seed: Any, cut_at: int | None = None, otherwise: Any = None) -> None:
        if isinstance(problem, Problem):
            policy, otherwise = (as_mapping(problem.space, each) for each in (policy, otherwise))
        self.world = live_world(problem) or stepped(problem)
        self.gamma, self.minimize = float(problem.gamma), bool(problem.minimize)
        self.cut_at = simulation_cut(problem, cut_at)
        self._seed, policy_seed = np.random.SeedSequence(seed).generate_state(2).tolist()
        self._steps, self.chooser = 0, PolicyChooser(policy, self.world, otherwise, np.random.default_rng(policy_seed))

    def steps(self, episodes: int, keep: Callable[[Any], Any] = lambda seen: seen) -> Iterator[Transition]:
        for step in transitions(self.world, self.chooser, self._seed, self.cut_at, keep):
            self._steps += 1
            yield step
            episodes -= step.terminated or step.truncated
            if episodes == 0:
                return

    def check_policy_was_used(self) -> None:
        """A table of other bins than the problem's, or of none, matches no state, and `otherwise` would hide that."""
        finding = self.world.space.finding
        needs_labels = finding and (finding.is_continuous or finding.labeller.merges) and self.chooser.is_a_dict
        if needs_labels and self.chooser.unanswered == self._steps:
            raise InputError(f"the policy has none of the states that its episodes went through. {SAME_STATE}")

    def returns(self, episodes: int) -> Returns:
        rows, gamma = [], self.gamma
        discounted, total, weight, steps = 0.0, 0.0, 1.0, 0
        for _, _, reward, _, terminated, truncated in self.steps(episodes):
            discounted, total, weight, steps = discounted + weight * reward, total + reward, weight * gamma, steps + 1
            if terminated or truncated:
                rows.append((discounted, total, steps, truncated))
                discounted, total, weight, steps = 0.0, 0.0, 1.0, 0
        return Returns._make(map(np.array, zip(*rows)))


def simulation_cut(problem: Any, wanted: int | None = None) -> int:
    """By default the problem's time limit, or else where the discount leaves next to nothing of later rewards.

    An environment that cuts its own episodes does so whatever is `wanted`.
    """
    live = live_world(problem)
    if limits := [limit for limit in (wanted or time_limit(problem), live and live.stepper.time_limit()) if limit]:
        return min(limits)
    if problem.gamma == 1:
        return _UNDISCOUNTED_CUT
    return int(np.clip(math.ceil(math.log(_WEIGHT_LEFT) / math.log(max(problem.gamma, 0.5))), _LEAST_CUT, _LONGEST_CUT))


def check_episodes(name: str, episodes: Any) -> int:
    return check_count(name, episodes, 1, MAX_SIMULATED_EPISODES)
