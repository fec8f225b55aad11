"""A policy's exact values: one linear system, by the means that suits its shape."""

from typing import Any

import numpy as np

from ..core.space import owners
from ..core.table import Table
from ..core.types import Floats

_DENSE_STATES = 150
_CHEAP_BAND = 3e7  # states x bandwidth^2, about the operations of a banded solve
_KRYLOV_STEPS = 150


class LinearSolver:
    """Solves one policy after another, and remembers what did not work."""

    def __init__(self) -> None:
        self._krylov_stalls = False

    def values(self, chain: Table, guess: Floats) -> Floats:
        """The values of a chain that surely ends or is discounted, with the end's. NaN if it is singular."""
        states = len(chain.reward)
        inner = chain.successor < states
        rows, columns = (
            owners(chain.first_outcome)[inner].astype(np.int64),
            chain.successor[inner].astype(np.int64),
        )
        weights = -chain.gamma * chain.probability[inner]
        try:
            with np.errstate(all="ignore"):
                return np.append(self._solve(rows, columns, weights, chain.reward, guess[:-1]), 0.0)
        except (np.linalg.LinAlgError, RuntimeError):
            return np.full(states + 1, np.nan)

    def _solve(self, rows: Any, columns: Any, weights: Floats, reward: Floats, guess: Floats) -> Any:
        states = len(reward)
        if states <= _DENSE_STATES or len(weights) > states**2 / 20:
            dense = np.bincount(rows * states + columns, weights, states**2).reshape(states, states)
            return np.linalg.solve(np.eye(states) + dense, reward)

        from scipy import linalg, sparse
        from scipy.sparse.linalg import bicgstab, splu

        below, above = int((rows - columns).max(initial=0)), int((columns - rows).max(initial=0))
        if states * (below + above) * below <= _CHEAP_BAND and states * (below + above) <= 10 * len(weights):
            places = (above + rows - columns) * states + columns
            band = (
                np.bincount(places, weights, (below + above + 1) * states).reshape(-1, states).astype(float)
            )
            band[above] += 1
            return linalg.solve_banded((below, above), band, reward, overwrite_ab=True, check_finite=False)

        system = sparse.csr_array((weights, (rows, columns)), (states, states)) + sparse.eye_array(states)
        if not self._krylov_stalls and states > 2_000:
            # Elimination fills in without limit where a chain mixes fast, and just there Krylov methods shine.
            residual = reward - system @ guess
            if (size := np.abs(residual).max()) == 0:
                return guess
            step = bicgstab(system, residual / size, rtol=1e-9, maxiter=_KRYLOV_STEPS)[0] * size
            if np.abs(residual - system @ step).max() < 1e-3 * size:
                return guess + step
            self._krylov_stalls = True
        factors = splu(system.tocsc(), diag_pivot_thresh=0.0, relax=1, panel_size=4)
        values = factors.solve(reward)
        return values + factors.solve(reward - system @ values)
