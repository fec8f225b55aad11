"""The rollout algorithm: try each action, follow a base policy, and average the returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from ..runtime.kernels import kernel_with
from ..runtime.types import Floats, Indices
from ..simulators.contract import Binding
from .guidance import Search, roll_out, steps_in_time
from .planner import Advice, Planner, Root, RootStatistics, Searcher, simulation_work


@dataclass(frozen=True, kw_only=True, repr=False)
class Rollout(Planner):
    """Improve on a base policy by simulating it after each action.

    Every action meets the same random numbers, so that their differences are less noisy than their values.
    `policy` is a dict, a function of the state, or a result with a policy. Where it has no action, one is drawn.
    In a built-in game, "decisive" takes a win and blocks a loss.
    """

    policy: Any = None

    def advice(self) -> Advice:
        return Advice(policy=self.policy)

    def searcher(self, binding: Binding) -> Searcher:
        return _RolloutSearcher(self.steps(binding.discount))


class _Work(NamedTuple):
    root: int
    mover: int
    offset: int
    horizon: int
    visits: Indices  # by the root's actions, as are the next two
    means: Floats
    squares: Floats  # the sum of squared deviations


@kernel_with(simulation_work)
def _roll(search: Search, work: _Work, done: int, until: int) -> int:
    rng, players, (root, mover, offset, horizon, visits, means, squares) = search.rng, search.players, work
    while done < until and not search.clock.is_up():
        choice = done % len(visits)
        rng.seek(offset + done // len(visits), 0)
        state, gain, count = search.simulator.step(root, search.open_choices[choice], rng.random())
        search.clock.tick()
        reward, steps = players.payoff(gain, mover, mover), steps_in_time(search, horizon) - 1
        if not roll_out(search, state, players.next_after(mover), count, steps)[1] and done:
            break  # a rollout that was cut short counts only if there is nothing else
        earned = reward + search.discount * search.returns[0]["value"][mover]
        visits[choice] += 1
        deviation = earned - means[choice]
        means[choice] += deviation / visits[choice]
        squares[choice] += deviation * (earned - means[choice])
        done += 1
    return done


@dataclass
class _RolloutSearcher(Searcher):
    horizon: int
    kernel = _roll

    def begin(self, root: Root, simulations: int, seconds: float) -> _Work:
        count = len(root.open_choices)
        by_action = np.zeros(count, np.int64), np.zeros(count), np.zeros(count)
        return _Work(root.state, max(root.player, 0), root.offset, self.horizon, *by_action)

    def statistics(self, searches: Sequence[tuple[Self, _Work, int]], open_choices: Indices) -> RootStatistics:
        ((_, work, done),) = searches
        visits, means = work.visits, np.where(work.visits > 0, work.means, np.nan)
        errors = np.sqrt(work.squares / np.where(visits > 1, visits * (visits - 1.0), np.nan))
        return RootStatistics(int(np.nanargmax(means)), means, visits, done, errors)
