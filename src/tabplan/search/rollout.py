"""The rollout algorithm: try each action, follow a base policy, and average the returns."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..runtime.kernels import kernel_with
from ..runtime.types import Floats, Indices
from .guidance import Search, roll_out
from .planner import Planner, RootStatistics, Searcher, simulation_work


@dataclass(frozen=True, kw_only=True, repr=False)
class Rollout(Planner):
    """Improve on a base policy by simulating it after each action.

    Every action meets the same random numbers, so that their differences are less noisy than their values.
    `policy` is a dict, a function of the state, or a result with a policy. Where it has no action, one is drawn.
    """

    policy: Any = None

    def guides(self) -> tuple[Any, Any]:
        return self.policy, None

    def searcher(self, discount: float) -> Searcher:
        return _RolloutSearcher(self.steps(discount))


class _Work(NamedTuple):
    root: int
    horizon: int
    seed: Indices  # (1,) that of the round under way
    visits: Indices  # by the root's actions, as are the next two
    means: Floats
    squares: Floats  # the sum of squared deviations


@kernel_with(simulation_work)
def _roll(search: Search, work: _Work, first: int, until: int) -> int:
    rng, (root, horizon, seed, visits, means, squares) = search.rng, work
    if first == 0:
        rng.bits()
    for done in range(first, until):
        choice = done % len(visits)
        if choice == 0:
            seed[0] = rng.bits()
        rng.state[0] = seed[0]
        search.simulator.reseed(rng)
        state, reward, count = search.simulator.step(root, search.open_choices[choice], rng.random())
        earned = reward + search.discount * roll_out(search, state, count, horizon - 1)[0]
        in_time = search.clock.tick()
        if in_time or done == 0:  # a rollout that was cut short counts only if there is nothing else
            visits[choice] += 1
            deviation = earned - means[choice]
            means[choice] += deviation / visits[choice]
            squares[choice] += deviation * (earned - means[choice])
        if not in_time:
            return done
    return until


@dataclass
class _RolloutSearcher(Searcher):
    horizon: int
    kernel = _roll

    def begin(self, root: int, count: int, simulations: int) -> _Work:
        by_action = np.zeros(count, np.int64), np.zeros(count), np.zeros(count)
        return _Work(root, self.horizon, np.zeros(1, np.uint64), *by_action)

    def statistics(self, work: _Work, done: int) -> RootStatistics:
        visits, means = work.visits, np.where(work.visits > 0, work.means, np.nan)
        errors = np.sqrt(work.squares / np.where(visits > 1, visits * (visits - 1.0), np.nan))
        return RootStatistics(int(np.nanargmax(means)), means, visits, int(visits.sum()), errors)
