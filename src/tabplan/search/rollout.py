"""The rollout algorithm: try each action, follow a base policy, and average the returns."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..runtime.jit import kernel
from ..runtime.types import Floats, Indices
from .advice import Search, roll_out
from .planner import Planner, RootStatistics, Searcher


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


@kernel
def _roll(
    search: Search, root: int, horizon: int, simulations: int, visits: Indices, means: Floats, squares: Floats
) -> None:
    rng, seed = search.rng, search.rng.bits()
    for done in range(simulations):
        choice = done % len(visits)
        if choice == 0:
            seed = rng.bits()
        rng.state[0] = seed
        search.simulator.reseed(rng)
        state, reward, count = search.simulator.step(root, search.open_choices[choice], rng.random())
        earned = reward + search.discount * roll_out(search, state, count, horizon - 1)[0]
        in_time = search.clock.tick()
        if in_time or done == 0:  # a rollout that was cut short counts only if there is nothing else
            visits[choice] += 1
            surprise = earned - means[choice]
            means[choice] += surprise / visits[choice]
            squares[choice] += surprise * (earned - means[choice])
        if not in_time:
            return


@dataclass
class _RolloutSearcher(Searcher):
    horizon: int

    def search(self, search: Search, root: int, simulations: int) -> RootStatistics:
        count = len(search.open_choices)
        visits, means, squares = np.zeros(count, np.int64), np.zeros(count), np.zeros(count)
        _roll(search, root, self.horizon, simulations, visits, means, squares)
        means[visits == 0] = np.nan
        errors = np.sqrt(squares / np.where(visits > 1, visits * (visits - 1.0), np.nan))
        return RootStatistics(int(np.nanargmax(means)), means, visits, int(visits.sum()), errors)
