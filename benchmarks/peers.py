"""QuantEcon, Storm and SciPy, each in every mode that finishes, at the loosest setting that gives an error of 1e-6."""

import functools
import multiprocessing

import numpy as np
import quantecon
import stormpy
from scipy import sparse
from scipy.sparse.linalg import bicgstab
from stormpy.environments import MinMaxMethod
from timing import best_of

PATIENCE = 8  # seconds for one mode, with its search for a setting


def quantecon_model(P, R, gamma):
    if not sparse.issparse(P):
        return quantecon.markov.DiscreteDP(R, P, gamma)
    return quantecon.markov.DiscreteDP(R.ravel(), P, gamma, *np.divmod(np.arange(R.size), R.shape[1]))


def quantecon_solver(model, mode, precision):
    method, _, k = mode.partition(" k=")
    return lambda: model.solve(method, epsilon=precision, max_iter=10**6, k=int(k or 0)).v


def storm_model(P, R, gamma):
    """A discount becomes a chance of reaching a sink, and rewards become costs: Storm's fastest form."""
    (states, actions), P = R.shape, sparse.csr_matrix(P.reshape(R.size, -1))
    shift = max(R.max(), 0) if gamma < 1 else 0
    costs, sink = (shift - R).ravel(), states - 1
    if gamma < 1:
        P = sparse.hstack([gamma * P, np.full((R.size, 1), 1 - gamma)])
        P = sparse.vstack([P, sparse.csr_matrix(([1.0], ([0], [states])))], format="csr")
        costs, sink = np.append(costs, 0), states
    entries = P.tocoo()
    builder = stormpy.datastructures.SparseMatrixBuilder[float](*P.shape, P.nnz, True, True, sink + 1)
    builder.add_next_values(
        entries.row.tolist(), entries.col.tolist(), entries.data.tolist(), list(range(0, P.shape[0], actions))
    )
    labels = stormpy.models.StateLabeling(sink + 1)
    for name, state in ("init", 0), ("sink", sink):
        labels.add_label(name)
        labels.add_label_to_state(name, state)
    rewards = {"cost": stormpy.models.SparseRewardModel[float](optional_state_action_reward_vector=costs.tolist())}
    parts = stormpy.models.SparseModelComponents[float](builder.build(), labels, rewards)
    return stormpy.models.SparseMdp[float](parts), states, shift / (1 - gamma) if shift else 0


def storm_solver(model, mode, precision):
    mdp, states, offset = model
    environment, question = stormpy.Environment(), stormpy.parse_property('Rmin=? [F "sink"]')
    settings = environment.solver().min_max()
    settings.method, settings.relative_termination_criterion = getattr(MinMaxMethod, mode.upper()), False
    settings.precision = stormpy.Rational(precision)
    return lambda: (
        offset - np.array(stormpy.model_checking(mdp, question, environment=environment).get_value_vector()[:states])
    )


def scipy_model(P, R, gamma):
    return sparse.csr_array(P.reshape(R.size, -1)), R, gamma


def scipy_solver(model, mode, precision):
    """Policy iteration that leaves a thousandth of each residual to BiCGSTAB, which is madupite's method."""
    P, R, gamma = model
    rows, identity, enough = (
        np.arange(0, R.size, R.shape[1]),
        sparse.eye_array(len(R), format="csr"),
        precision * (1 - gamma),
    )

    def solve():
        values = np.zeros(len(R))
        while True:
            q = R + gamma * (P @ values).reshape(R.shape)
            if (residual := np.abs(q.max(axis=1) - values).max()) <= enough:
                return values
            chosen, leaves = rows + q.argmax(axis=1), max(residual / 1000, enough / 2)
            values, _ = bicgstab(identity - gamma * P[chosen], R.flat[chosen], values, rtol=0, atol=leaves)

    return solve


PEERS = {
    "QuantEcon": (quantecon_model, quantecon_solver, ["mpi k=10", "mpi k=30", "mpi k=100", "pi"]),
    "SciPy": (scipy_model, scipy_solver, ["BiCGSTAB"]),
    "Storm": (storm_model, storm_solver, ["topological", "value_iteration", "policy_iteration"]),
}


def storm_gain_model(P, R, _):
    """Its test for convergence needs costs above 0."""
    shift = R.max() + np.abs(R.max(axis=1)).mean() if R.max() >= 0 else 0
    return storm_model(P, R - shift, 1)[0], shift


def storm_gain_solver(model, mode, precision):
    """The least long-run average of the costs in a model that was built with no discount. Its precision is fixed."""
    question = stormpy.parse_property("Rmin=? [LRA]")
    return lambda: model[1] - np.array(stormpy.model_checking(model[0], question).get_value_vector())


ON_AVERAGE = {"Storm": (storm_gain_model, storm_gain_solver, ["value_iteration"])}


def _time_mode(solver, truth, allowed, results):
    for precision in 1e-5, 2e-6, 1e-7, 1e-8, 1e-9, 1e-10:
        seconds, values = best_of(solver(precision), 1)
        if np.abs(values - truth).max() <= allowed:
            results.put(seconds)
            results.put(min(seconds, best_of(solver(precision), 2)[0]))
            return


def timings(arrays, truth, peers=PEERS, allowed=1e-6):
    """(seconds to solve, seconds to build, mode) for each mode that was right in time."""
    found = []
    for name, (build, solver, modes) in peers.items():
        if name != "Storm" and arrays[2] == 1:
            continue
        building, model = best_of(functools.partial(build, *arrays), 1 if name == "Storm" else 3)
        for mode in modes:
            context = multiprocessing.get_context("fork")
            results = context.SimpleQueue()
            child = context.Process(
                target=_time_mode, args=(functools.partial(solver, model, mode), truth, allowed, results)
            )
            child.start()
            child.join(min(PATIENCE, 1 + 8 * min(found, default=[PATIENCE])[0]))
            child.kill()
            while not results.empty():
                found.append((results.get(), building, f"{name}, {mode.replace('_', ' ')}"))
    return found


def warm_up(arrays):
    """QuantEcon compiles on first use."""
    for method in "mpi", "pi":
        quantecon_model(*arrays).solve(method)
