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
        try:
            with np.errstate(all="ignore"):
                if len(chain.successor) <= states**2 / 20:
                    return np.append(self.solve_sparse(system_of(chain), chain.reward, guess[:-1]), 0.0)
                cells = owners(chain.first_outcome).astype(np.int64) * (states + 1) + chain.successor
                dense = np.bincount(cells, chain.probability, states * (states + 1)).reshape(states, -1)[:, :-1]
                with one_blas_thread():
                    return np.append(np.linalg.solve(np.eye(states) - chain.gamma * dense, chain.reward), 0.0)
        except (np.linalg.LinAlgError, RuntimeError):
            return np.full(states + 1, np.nan)

    def solve_sparse(self, system: Any, reward: Floats, guess: Floats, precision: float = 1e-9) -> Any:
        """`system` is the identity less a chain's discounted matrix, or its transpose."""
        if not self._krylov_stalls and len(reward) > 300:
            # Elimination fills in without limit where a chain mixes fast, and there Krylov methods converge fast.
            step, left = by_krylov(system, reward - system @ guess, precision, _KRYLOV_STEPS)
            if left < 1e-3:
                return guess + step
            self._krylov_stalls = True
        factors = factors_of(system)
        values = factors.solve(reward)
        return values + factors.solve(reward - system @ values)


def system_of(chain: Table) -> Any:
    """The identity less the chain's discounted matrix."""
    from scipy import sparse

    states, columns = len(chain.reward), (chain.successor.view(np.int32), chain.first_outcome.view(np.int32))
    matrix = sparse.csr_array((-chain.gamma * chain.probability, *columns), (states, states + 1))
    return matrix[:, :-1] + sparse.eye_array(states, format="csr")


def factors_of(system: Any) -> Any:
    """A chain's system needs no pivoting, so rows and columns can share an order that keeps the factors sparse."""
    from scipy.sparse import linalg  # loads the BLAS that is to be limited

    # Minimum degree is slow on a state that is linked to very many others, which COLAMD sets aside.
    system = system.tocsc()
    has_hub = max(np.diff(system.indptr).max(), np.bincount(system.indices).max()) ** 2 > 100 * system.shape[0]
    order: Any = {} if has_hub else {"permc_spec": "MMD_AT_PLUS_A", "options": {"SymmetricMode": True}}
    with one_blas_thread():
        return linalg.splu(system, diag_pivot_thresh=0.0, relax=1, panel_size=4, **order)


def by_krylov(system: Any, right: Floats, precision: float, steps: int, factors: Any = None) -> tuple[Floats, float]:
    """A solution by BiCGSTAB, and the share of `right` that it leaves. The `factors` of a like system speed it up."""
    from scipy.sparse import linalg

    if (size := np.abs(right).max()) == 0:
        return right, 0.0
    # From zero, it breaks down at once where few states have a reward.
    is_sparse = 2 * np.count_nonzero(np.diff(right)) < len(right)
    anywhere = np.random.default_rng(0).random(len(right)) / len(right) if is_sparse else None
    guide = factors and linalg.LinearOperator(system.shape, factors.solve, dtype=float)
    with one_blas_thread(), np.errstate(all="ignore"):
        found = linalg.bicgstab(system, right / size, x0=anywhere, rtol=precision, maxiter=steps, M=guide)[0] * size
        left = np.linalg.norm(right / size - system @ (found / size)) / np.linalg.norm(right / size)
    return found, float(left) if np.isfinite(left) else np.inf
