"""A policy's exact values: one linear system, by the means that suits its shape."""

from typing import Any

import numpy as np

from ..mdp.space import owners
from ..mdp.table import Table
from ..runtime.kernels import kernel, kernel_with
from ..runtime.primitives import signed, unsigned
from ..runtime.threads import one_blas_thread
from ..runtime.types import Floats, Indices

_KRYLOV_STEPS = 150


@kernel
def _plan_elimination(chain: Table, first_fill: Indices, most_work: int) -> bool:
    """Lay out the rows of the upper factor, and say whether computing them stays within `most_work`."""
    states, reach, work = len(chain.reward), 0, 0
    for state in range(states):
        lowest = state
        for outcome in range(chain.first_outcome[state], chain.first_outcome[state + 1]):
            successor = signed(chain.successor[outcome])
            lowest = min(lowest, successor)
            if reach < successor < states:
                reach = successor
        first_fill[state + 1] = first_fill[state] + max(reach - state, 0)
        work += first_fill[state] - first_fill[lowest] + state - lowest + 4 * max(reach - state, 0)
        if work > most_work:
            return False
    return True


@kernel_with(work=lambda chain, _, fill, *__: len(chain.successor) + len(fill) * (4 + len(fill) / len(chain.reward)))
def _eliminate(chain: Table, first_fill: Indices, fill: Floats, row: Floats, values: Floats) -> None:
    """Gaussian elimination in the order of the states. A chain's system needs no pivoting."""
    states = len(chain.reward)
    for state in range(states):
        lowest, constant = state, chain.reward[state]
        for outcome in range(chain.first_outcome[state], chain.first_outcome[state + 1]):
            row[chain.successor[outcome]] += chain.gamma * chain.probability[outcome]
            lowest = min(lowest, signed(chain.successor[outcome]))
        for earlier in range(unsigned(lowest), unsigned(state)):
            weight, row[earlier] = row[earlier], 0.0
            constant += weight * values[earlier]
            begin = unsigned(first_fill[earlier])
            for offset in range(unsigned(first_fill[earlier + 1] - first_fill[earlier])):
                row[earlier + unsigned(1) + offset] += weight * fill[begin + offset]
        scale, row[state] = 1 / (1 - row[state]) if row[state] != 1 else np.inf, 0.0
        values[state] = constant * scale
        for offset in range(first_fill[state + 1] - first_fill[state]):
            fill[first_fill[state] + offset], row[state + 1 + offset] = row[state + 1 + offset] * scale, 0.0
    for state in range(states - 1, -1, -1):
        total = values[state]
        for offset in range(first_fill[state + 1] - first_fill[state]):
            total += fill[first_fill[state] + offset] * values[state + 1 + offset]
        values[state] = total


def by_elimination(chain: Table, most_work: int) -> Floats | None:
    """The values, if the chain moves mostly between states with nearby numbers, or mostly downwards."""
    first_fill = np.zeros(len(chain.reward) + 1, np.int64)
    if not _plan_elimination(chain, first_fill, most_work):
        return None
    values = np.zeros(len(first_fill))
    _eliminate(chain, first_fill, np.empty(first_fill[-1]), np.zeros(len(first_fill)), values)
    return values


class LinearSolver:
    """Solves one policy after another, and remembers what did not work."""

    def __init__(self, mixes_slowly: bool = False) -> None:
        self._krylov_stalls = mixes_slowly

    def copy(self) -> "LinearSolver":
        """One for another thread, which starts from what this one knows."""
        return LinearSolver(self._krylov_stalls)

    def values(self, chain: Table, guess: Floats) -> Floats:
        """The values of a chain that surely ends or is discounted, with the end's. Not finite if it is singular."""
        if (values := by_elimination(chain, 100 * len(chain.successor) + 10**7)) is not None:
            return values
        states = len(chain.reward)
        inner = chain.successor < states
        rows, columns = owners(chain.first_outcome)[inner].astype(np.int64), chain.successor[inner].astype(np.int64)
        weights = -chain.gamma * chain.probability[inner]
        try:
            with np.errstate(all="ignore"):
                return np.append(self._solve(rows, columns, weights, chain.reward, guess[:-1]), 0.0)
        except (np.linalg.LinAlgError, RuntimeError):
            return np.full(states + 1, np.nan)

    def _solve(self, rows: Any, columns: Any, weights: Floats, reward: Floats, guess: Floats) -> Any:
        states = len(reward)
        if len(weights) > states**2 / 20:
            dense = np.bincount(rows * states + columns, weights, states**2).reshape(states, states)
            with one_blas_thread():
                return np.linalg.solve(np.eye(states) + dense, reward)

        from scipy import sparse

        system = sparse.csr_array((weights, (rows, columns)), (states, states)) + sparse.eye_array(states)
        return self.solve_sparse(system, reward, guess)

    def solve_sparse(self, system: Any, reward: Floats, guess: Floats, precision: float = 1e-9) -> Any:
        """`system` is the identity less a chain's discounted matrix, or its transpose."""
        from scipy.sparse import linalg as linalg  # loads the BLAS that is to be limited

        with one_blas_thread():
            return self._by_krylov_or_factors(system, reward, guess, precision)

    def _by_krylov_or_factors(self, system: Any, reward: Floats, guess: Floats, precision: float) -> Any:
        from scipy.sparse import linalg

        if not self._krylov_stalls and (states := len(reward)) > 300:
            # Elimination fills in without limit where a chain mixes fast, and there Krylov methods converge fast.
            residual = reward - system @ guess
            if (size := np.abs(residual).max()) == 0:
                return guess
            # From zero, it breaks down at once where few states have a reward.
            anywhere = np.random.default_rng(0).random(states) / states
            step = (
                linalg.bicgstab(system, residual / size, x0=anywhere, rtol=precision, maxiter=_KRYLOV_STEPS)[0] * size
            )
            if np.abs(residual - system @ step).max() < 1e-3 * size:
                return guess + step
            self._krylov_stalls = True
        factors = linalg.splu(system.tocsc(), diag_pivot_thresh=0.0, relax=1, panel_size=4)
        values = factors.solve(reward)
        return values + factors.solve(reward - system @ values)
