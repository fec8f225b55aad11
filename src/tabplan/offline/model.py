"""The model that some of a log's rows give, and the Markov chains of policies in it."""

from typing import Any, NamedTuple

import numpy as np

from ..mdp.space import members
from ..runtime.types import Floats
from ..solvers.linear import LinearSolver
from .evidence import Evidence, Pattern, Tally

_LARGEST_DISCOUNT = 1 - 1e-9  # so that a policy which never ends has values too
_MOST_DENSE_STATES = 250
_PRECISION = 1e-7  # of a residual, beside the guess's
_TRACE = 1e-9


class Moments(NamedTuple):
    """Of a row's target: its reward plus the discounted value of its next state."""

    means: Floats  # (pairs,)
    gaps: Floats  # (outcomes,) from the pair's mean


class Model:
    """Entering an unknown state earns `unknown_value`."""

    def __init__(self, evidence: Evidence, tally: Tally, unknown_value: float, solver: LinearSolver) -> None:
        self.evidence, self.unknown_value, self.solver = evidence, unknown_value, solver
        self.gamma, pair = min(evidence.mdp.gamma, _LARGEST_DISCOUNT), evidence.outcome_pair
        # A pair with none of these rows keeps a trace of the others, so that every state has some way on.
        counts, is_empty = tally.counts.copy(), (tries := evidence.by_pair(tally.counts)) == 0
        traces = members(evidence.mdp.table.first_outcome, np.flatnonzero(is_empty))[0]
        counts[traces] = _TRACE * evidence.tally.counts[traces]
        self.tally, self.tries = tally._replace(counts=counts), np.where(is_empty, _TRACE * evidence.tries, tries)
        self.rows = evidence.by_state(self.tries)
        self.probability = counts / self.tries[pair]
        self._mean_deviation = evidence.by_pair(tally.deviations) / self.tries
        self.reward = evidence.by_pair(self.probability * evidence.mdp.outcome_reward) + self._mean_deviation
        self.into_unknown = evidence.by_pair(self.probability * evidence.into_unknown)
        self.any_successor = np.bincount(evidence.successor, counts, len(evidence.acting) + 2) / counts.sum()

    def targets(self, values: Floats) -> Floats:
        """(outcomes,)"""
        later = self.gamma * np.append(values, (0.0, self.unknown_value))
        return np.asarray(self.evidence.mdp.outcome_reward + later[self.evidence.successor])

    def backups(self, values: Floats) -> Floats:
        """(pairs,)"""
        return self.evidence.by_pair(self.probability * self.targets(values)) + self._mean_deviation

    def levels(self, by_pair: Floats) -> Floats:
        """(states,) the mean over each state's rows."""
        return self.evidence.by_state(self.tries * by_pair) / self.rows

    def moments(self, values: Floats) -> Moments:
        targets = self.targets(values)
        means = self.evidence.by_pair(self.probability * targets) + self._mean_deviation
        return Moments(means, targets - means[self.evidence.outcome_pair])

    def scatter(self, first: Moments, second: Moments) -> Floats:
        """(pairs,) the sum over rows of the product of two targets, each less its pair's mean."""
        counts, deviations, squares = self.tally
        products = counts * first.gaps
        products += deviations
        products *= second.gaps
        products += deviations * first.gaps
        products += squares
        return self.evidence.by_pair(products)


class Chain:
    """A policy that takes each pair with these `shares`. Where they fall short of 1, it earns the unknown value.

    With the chance `leak`, a state's step is that of any row of the log. Otherwise a state that was seen twice, and
    led back to itself both times, would hold the policy for ever.
    """

    def __init__(self, model: Model, shares: Floats, leak: Floats) -> None:
        evidence = model.evidence
        unknown = model.unknown_value * (1 - leak) * evidence.shortfall(shares)
        self._solver, shares = model.solver, shares * (1 - leak)[evidence.pair_state]
        pattern, chances = evidence.pattern, shares[evidence.outcome_pair]
        chances *= model.probability
        entries: Any = -model.gamma * np.bincount(pattern.of_outcome, chances, len(pattern.column))
        # The leak goes through one more state, so that the matrix stays sparse.
        entries[pattern.last_row] = -model.gamma * model.any_successor[:-1]
        entries[pattern.last_column] = np.append(-leak, 0.0)
        entries[pattern.diagonal] += 1
        self._system = _matrix(pattern, entries)
        rewards = model.reward + model.gamma * model.unknown_value * model.into_unknown
        self._rewards = np.append(
            evidence.by_state(shares * rewards) + unknown, model.tries @ rewards / model.tries.sum()
        )

    def values(self, guess: Floats, penalties: Floats | float = 0.0) -> Floats:
        rewards = self._rewards.copy()
        rewards[:-1] -= penalties
        return self._solve(self._system, rewards, guess)

    def visits(self, start: Floats) -> Floats:
        """The expected discounted visits to each state."""
        return np.maximum(self._solve(self._system.T, np.append(start, 0.0), start), 0)

    def _solve(self, system: Any, constants: Floats, guess: Floats) -> Floats:
        if isinstance(system, np.ndarray):
            return np.asarray(np.linalg.solve(system, constants)[:-1], float)
        return np.asarray(self._solver.solve_sparse(system, constants, np.append(guess, guess.mean()), _PRECISION)[:-1])


def _matrix(pattern: Pattern, entries: Floats) -> Any:
    """A small one is dense, and needs neither SciPy nor compiled code."""
    if (size := len(pattern.diagonal)) <= _MOST_DENSE_STATES:
        return np.bincount(pattern.place, entries, size**2).reshape(size, size)
    from scipy import sparse

    matrix = sparse.csr_array((entries, pattern.column.copy(), pattern.first_entry.copy()), (size, size))
    matrix.eliminate_zeros()
    return matrix
