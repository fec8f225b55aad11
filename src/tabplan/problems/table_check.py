"""Whether an environment steps as its own table says. A copy of it is walked, towards the pairs tried least."""

import contextlib
import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..mdp.environment import Environment
from ..mdp.playing import Transition, transitions
from ..mdp.problem import MDP
from ..mdp.space import owners
from ..mdp.validation import start_distribution
from ..runtime.errors import InputError, cause
from ..runtime.types import NONE, Flags, Floats, Label

_STEPS_FOR_EACH_PAIR, _LEAST_STEPS, _MOST_STEPS = 30, 5_000, 100_000
_RESETS = 2_000
_LEAST_CHANCE = 0.01  # of an outcome that the walk goes on until it has seen
_STEPS_FOR_A_PLAN, _SWEEPS, _GAMMA = 200, 100, 0.99
_MOST_WORK = 300_000  # outcomes that one plan backs up
_FALSE_ALARM = 1e-9  # the chance that a true table fails any one test


class Disagreement(Exception):
    """It says where the table is wrong."""


def checked_table(table: MDP, world: Environment, declared_start: Any) -> MDP:
    """The table with the environment's start, and a note of how far it was checked."""
    start, start_note = _start(table, world, declared_start)
    walk = _Walk(table := table.with_start(start), world)
    _check_frequencies(table, walk)
    tried = f"{np.count_nonzero(walk.tries):,} of {table.space.pairs:,} pairs"
    note = f"Its own table agrees with {walk.tries.sum():,} steps of a copy, which tried {tried}."
    if unseen := np.count_nonzero(walk.unseen()):
        note += f" {unseen:,} outcomes in the states that they reached never came, so the table is not fully checked."
    return dataclasses.replace(table, notes=(note, *start_note), max_episode_steps=walk.time_limit())


def _start(table: MDP, world: Environment, declared: Any) -> tuple[Floats, list[str]]:
    try:
        firsts = [world.labeller(world.stepper.reset(None if done else 0)[0]) for done in range(_RESETS)]
    except Exception as error:
        raise Disagreement(f"its table cannot be checked, since its reset failed with {cause(error)}") from error
    counts = np.bincount(table.states.indices(firsts), minlength=len(table.states))
    with contextlib.suppress(InputError, TypeError, ValueError):
        chances = start_distribution(table.states, np.asarray(declared, float).tolist())
        if _surprise(counts, np.full(len(counts), _RESETS), chances).max() < -math.log(_FALSE_ALARM / len(counts)):
            return chances, []
    is_random = np.count_nonzero(counts) > 1
    return counts / _RESETS, [f"The chances of its starts are estimated from {_RESETS:,} resets."] * bool(is_random)


class _Walk:
    """It goes on until it has seen every likely outcome of every state that it has reached, or for `_MOST_STEPS`."""

    def __init__(self, mdp: MDP, world: Environment) -> None:
        self._mdp, self._labeller, table = mdp, world.labeller, mdp.table
        self.pair = owners(table.first_outcome)  # of each outcome
        # Outcomes that cannot be told apart count as the first of them.
        alike = np.column_stack([self.pair, table.successor, mdp.outcome_reward])
        _, firsts, group = np.unique(alike, axis=0, return_index=True, return_inverse=True)
        self.chances = np.bincount(firsts[group.ravel()], table.probability, len(self.pair))
        self.counts, self.tries = np.zeros(len(self.pair), np.int64), np.zeros(mdp.space.pairs, np.int64)
        self._bonus: Any = np.ones(mdp.space.pairs)  # for trying each pair
        self._onward: Any = np.zeros(mdp.space.pairs)  # what the bonuses beyond each are worth
        self._values, self._cut_lengths, self._longest = np.zeros(len(mdp.states) + 1), set[int](), 0
        self._pair, self._outcomes = NONE, functools.cache(self._listed_outcomes)
        try:
            self._go(world, max(_STEPS_FOR_EACH_PAIR * mdp.space.pairs, _LEAST_STEPS))
        except InputError as error:
            raise Disagreement(f"its table cannot be checked: {error}") from error

    def _go(self, world: Environment, least_steps: int) -> None:
        length = 0
        for done, step in zip(range(1, _MOST_STEPS + 1), transitions(world, self._choose, 0, 0)):
            self._count(step)
            self._longest = max(self._longest, length := length + 1)
            if step.truncated:
                self._cut_lengths.add(length)
            length *= not (step.terminated or step.truncated)
            if done % _STEPS_FOR_A_PLAN == 0:
                if done >= least_steps and not self.unseen().any():
                    return
                self._plan()

    def unseen(self) -> Flags:
        """(outcomes,) the likely ones that have yet to come, in the states that have been reached."""
        state = self._mdp.space.pair_state
        is_reached = np.bincount(state, self.tries)[state] > 0
        return np.asarray((self.counts == 0) & (self.chances >= _LEAST_CHANCE) & is_reached[self.pair])

    def time_limit(self) -> int:
        """Where an environment cuts its own episodes, always at one length. Otherwise 0."""
        return self._longest if self._cut_lengths == {self._longest} else 0

    def _choose(self, observation: Any, open_actions: Sequence[Label]) -> Any:
        """Any that the table has, since a solver knows of no mask."""
        space = self._mdp.space
        if not (pairs := space.pairs_of(space.states.index(self._labeller(observation)))):
            raise Disagreement(f"its table has no action in state {observation!r}, where an episode went on")
        self._pair = max(pairs, key=lambda pair: self._bonus.item(pair) + self._onward.item(pair))
        self.tries[self._pair] += 1
        self._bonus[self._pair] /= 2
        return space.actions[space.pair_action.item(self._pair)]

    def _plan(self) -> None:
        """A pair with an outcome yet to come is worth a long way, and any other a short one if it is little tried."""
        mdp, table = self._mdp, self._mdp.table
        firsts = table.first_pair[acting := np.flatnonzero(mdp.space.action_counts)].astype(np.intp)
        is_wanted = np.bincount(self.pair, (self.counts == 0) & (self.chances >= _LEAST_CHANCE)) > 0
        self._bonus = np.where(is_wanted, 1.0, 0.01) / np.sqrt(1 + self.tries)
        for _ in range(max(min(_SWEEPS, _MOST_WORK // len(self.pair)), 1)):
            self._onward = _GAMMA * np.bincount(self.pair, table.probability * self._values[table.successor])
            self._values[acting] = np.maximum.reduceat(np.maximum(self._bonus, self._onward), firsts)
            self._values[-1] = mdp.start @ self._values[:-1]

    def _listed_outcomes(self, pair: int) -> list[tuple[int, int, float]]:
        rows = range(*self._mdp.table.first_outcome[pair : pair + 2].tolist())
        return [(row, self._mdp.table.successor.item(row), self._mdp.outcome_reward.item(row)) for row in rows]

    def _count(self, step: Transition) -> None:
        mdp = self._mdp
        successor = len(mdp.states) if step.terminated else mdp.states.index(self._labeller(step.next_observation))
        for row, listed, reward in self._outcomes(self._pair):
            if listed == successor and math.isclose(reward, step.reward, rel_tol=1e-6, abs_tol=1e-9):
                self.counts[row] += 1
                return
        state = mdp.states[mdp.space.pair_state[self._pair]]
        ending = "ended the episode" if step.terminated else f"led to state {mdp.states[successor]!r}"
        raise Disagreement(
            f"its own table is wrong: {mdp.space.describe(self._pair)} {ending} with a reward of {step.reward:g}, "
            f"where P has only {[tuple(outcome) for outcome in mdp.outcomes(state, step.action)]!r:.300}"
        )


def _check_frequencies(mdp: MDP, walk: _Walk) -> None:
    """Each outcome is tested by itself, and then all that have the same chance together, which sees smaller errors."""
    table, pair, rows = mdp.table, walk.pair, np.flatnonzero(walk.chances)
    chances, seen, tries = walk.chances[rows], walk.counts[rows], walk.tries[pair[rows]]
    surprise, bar = _surprise(seen, tries, chances), -math.log(_FALSE_ALARM / len(rows) / 4)
    levels, level = np.unique(chances.round(9), return_inverse=True)
    together = _surprise(np.bincount(level, seen), np.bincount(level, tries), levels)
    if max(surprise.max(), together.max()) < bar:
        return
    worst = int((surprise if surprise.max() >= bar else np.where(level == together.argmax(), surprise, -1)).argmax())
    after = table.successor[rows[worst]]
    ending = "ended the episode" if after == len(mdp.states) else f"led to state {mdp.states[after]!r}"
    raise Disagreement(
        f"its own table is wrong: {mdp.space.describe(pair[rows[worst]])} {ending} in {seen[worst]:.0f} of "
        f"{tries[worst]:.0f} tries, where P gives that a chance of {chances[worst]:.3g}"
    )


def _surprise(successes: Any, tries: Any, chances: Any) -> Floats:
    """By Chernoff's bound, a count so far from its mean has a chance of at most exp(-surprise) on each side."""
    chances = np.clip(chances, 1e-12, 1 - 1e-12)

    def term(count: Any, expected: Any) -> Any:
        return count * np.log(np.maximum(count, 1) / np.maximum(expected, 1e-300))

    return np.asarray(term(successes, tries * chances) + term(tries - successes, tries * (1 - chances)))
