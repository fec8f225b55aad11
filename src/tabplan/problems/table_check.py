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
from ..mdp.policy import best_by_state
from ..mdp.problem import MDP
from ..mdp.space import owners
from ..mdp.validation import start_distribution
from ..runtime.errors import InputError, cause
from ..runtime.types import NONE, Floats, Indices, Label

_STEPS_FOR_EACH_PAIR, _LEAST_STEPS, _MOST_STEPS = 30, 5_000, 60_000
_RESETS = 2_000
_PLANS, _SWEEPS, _GAMMA = 40, 50, 0.95
_FALSE_ALARM = 1e-9  # the chance that a true table fails any one test


class Disagreement(Exception):
    """It says where the table is wrong."""


def checked_table(table: MDP, world: Environment, declared_start: Any) -> MDP:
    """The table with the environment's start, and a note of how far it was checked."""
    start, start_note = _start(table, world, declared_start)
    steps = int(np.clip(_STEPS_FOR_EACH_PAIR * table.space.pairs, _LEAST_STEPS, _MOST_STEPS))
    counts = _Walk(table := table.with_start(start), world, steps).counts
    _check_frequencies(table, counts)
    tried = np.count_nonzero(np.add.reduceat(counts, table.table.first_outcome[:-1].astype(np.intp)))
    note = f"Its own table agrees with {steps:,} steps of a copy, which tried {tried:,} of {table.space.pairs:,} pairs."
    return dataclasses.replace(table, notes=(note, *start_note))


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
    """`counts` has how often each outcome came. Outcomes that cannot be told apart count as the first of them."""

    def __init__(self, mdp: MDP, world: Environment, steps: int) -> None:
        self._mdp, self._labeller = mdp, world.labeller
        self.counts, self._tries = np.zeros(len(mdp.table.successor), np.int64), np.zeros(mdp.space.pairs)
        self._onward: Any = np.zeros(mdp.space.pairs)  # what the untried pairs beyond each are worth
        self._values = np.zeros(len(mdp.states) + 1)
        self._pair, self._outcomes = NONE, functools.cache(self._listed_outcomes)
        try:
            for done, step in zip(range(steps), transitions(world, self._choose, 0, 0)):
                self._count(step)
                if done % (steps // _PLANS) == 0:
                    self._plan()
        except InputError as error:
            raise Disagreement(f"its table cannot be checked: {error}") from error

    def _choose(self, observation: Any, open_actions: Sequence[Label]) -> Any:
        """Any that the table has, since a solver knows of no mask."""
        space = self._mdp.space
        if not (pairs := space.pairs_of(space.states.index(self._labeller(observation)))):
            raise Disagreement(f"its table has no action in state {observation!r}, where an episode went on")
        self._pair = max(pairs, key=lambda pair: _bonus(self._tries.item(pair)) + self._onward.item(pair))
        self._tries[self._pair] += 1
        return space.actions[space.pair_action.item(self._pair)]

    def _plan(self) -> None:
        mdp, table, bonus = self._mdp, self._mdp.table, _bonus(self._tries)
        pair = owners(table.first_outcome)
        for _ in range(max(min(_SWEEPS, 2_000_000 // len(pair)), 1)):
            self._onward = _GAMMA * np.bincount(pair, table.probability * self._values[table.successor])
            self._values[:-1] = best_by_state(table.first_pair, np.maximum(bonus, self._onward))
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


def _bonus(tries: Any) -> Any:
    return 1 / (1 + tries)


def _check_frequencies(mdp: MDP, counts: Indices) -> None:
    """Each outcome is tested by itself, and then all that have the same chance together, which sees smaller errors."""
    table, pair = mdp.table, owners(mdp.table.first_outcome)
    alike = np.column_stack([pair, table.successor, mdp.outcome_reward])
    _, rows, group = np.unique(alike, axis=0, return_index=True, return_inverse=True)
    chances, seen = np.bincount(group.ravel(), table.probability), np.bincount(group.ravel(), counts)
    tries = np.bincount(pair, counts)[pair[rows]]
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
