"""Dynamics that are computed when they are needed: those too large to store, and those that depend on the period."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np

from ..runtime.threads import cores
from ..runtime.types import INDEX, Floats, Indices
from .limits import MAX_OUTCOMES, check_size
from .merging import Block, Lister
from .table import Table
from .validation import Checked

T = TypeVar("T")


def listed(lister: Lister, pairs: Indices | None = None, threads: int = 1, with_rewards: bool = True) -> Checked:
    """The dynamics of these pairs, or of all."""
    count, states = lister.space.pairs if pairs is None else len(pairs), len(lister.space.states)
    room = min(count * min(lister.events.widest, 2 * states), lister.events.count(lister.space.pairs), MAX_OUTCOMES)
    # Memory that is never written to is never used.
    probability, landing, outcome_reward = np.empty(room), np.empty(room, INDEX), np.empty(room * with_rewards)
    first_outcome, reward = np.zeros(count + 1, INDEX), np.empty(count)
    used, reward_noise, endings = 0, 0.0, []
    for span, block, noise in lister.over(pairs, lambda *found: found, threads):
        check_size(outcomes=(new := slice(used, used + len(block.landing))).stop)
        first_outcome[1:][span], reward[span] = block.first_outcome[1:] + INDEX(used), block.reward
        probability[new], landing[new] = block.probability, block.landing
        if with_rewards:
            np.divide(block.weighted_reward, block.probability, out=outcome_reward[new])
        if block.terminated.any():
            endings.append((new, block.terminated.copy()))
        used, reward_noise = new.stop, max(reward_noise, noise)
    columns: list[Indices] = [probability, landing, outcome_reward]
    for column in columns:
        column.resize(min(used, len(column)), refcheck=False)
    successor = landing.copy() if endings else landing
    for new, terminated in endings:
        successor[new][terminated] = states
    by_outcome = outcome_reward if with_rewards else None
    return Checked(first_outcome, probability, successor, reward, by_outcome, landing, reward_noise)


class Unstored(NamedTuple):
    """What is kept of dynamics that are too large to store. Every outcome has been checked once."""

    lister: Lister
    reward: Floats  # (pairs,) expected
    reward_noise: float
    outcomes: int
    can_end: bool
    is_negated: bool = False

    @classmethod
    def of(cls, lister: Lister) -> "Unstored":
        reward = np.empty(lister.space.pairs)

        def survey(span: slice, block: Block, noise: float) -> tuple[float, int, bool]:
            reward[span] = block.reward
            return noise, len(block.landing), bool(block.terminated.any())

        noises, counts, endings = zip(*lister.over(None, survey, cores()))
        return cls(lister, reward, max(noises), sum(counts), any(endings))

    def negated(self) -> "Unstored":
        return self._replace(reward=0.0 - self.reward, is_negated=not self.is_negated)

    def listed(self, pairs: Indices) -> Checked:
        dynamics = listed(self.lister, pairs)
        return dynamics.negated() if self.is_negated else dynamics


class UnstoredTable(NamedTuple):
    """As a `Table`, whose outcomes exist only for some pairs at a time."""

    first_pair: Indices
    reward: Floats
    gamma: float
    dynamics: Unstored

    @property
    def widest(self) -> int:
        """The most terms that go into a backup."""
        return self.dynamics.lister.events.widest

    def select(self, pairs: Indices, first_pair: Indices) -> Table:
        first_outcome, probability, successor = listed(self.dynamics.lister, pairs, cores(), with_rewards=False)[:3]
        return Table(first_pair, first_outcome, probability, successor, self.reward[pairs], self.gamma)

    def over(self, pairs: Indices | None, work: Callable[[slice, Table], T], threads: int) -> Iterator[T]:
        """`work` on a table for each block of these pairs, or of all. Such a table has pairs, but no states."""

        def on_table(span: slice, block: Block, _: float) -> T:
            successor, reward = (
                block.successor(len(self.first_pair) - 1),
                self.reward[span if pairs is None else pairs[span]],
            )
            return work(
                span, Table(self.first_pair[:1], block.first_outcome, block.probability, successor, reward, self.gamma)
            )

        return self.dynamics.lister.over(pairs, on_table, threads)


AnyTable: TypeAlias = Table | UnstoredTable


class ByPeriod(NamedTuple):
    """Dynamics that depend on the period. Each period's are built when they are asked for."""

    build: Callable[[int], tuple[Checked | Unstored, tuple[str, ...]]]  # with notes for the user
    first: tuple[Checked | Unstored, tuple[str, ...]]
    periods: int | None  # how many there are, if they are listed
    is_negated: bool = False

    def negated(self) -> "ByPeriod":
        return self._replace(is_negated=not self.is_negated)

    def at(self, period: int) -> tuple[Checked | Unstored, tuple[str, ...]]:
        dynamics, notes = self.build(period) if period else self.first
        return dynamics.negated() if self.is_negated else dynamics, notes
