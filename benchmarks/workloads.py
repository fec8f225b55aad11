"""Models as users hold them: a sparse P of shape (S*A, S), rewards (S, A), and a discount."""

import numpy as np
from scipy import sparse, stats


def assemble(chances, successors, rewards, gamma):
    """`successors` is (S*A, outcomes)."""
    rows, width = successors.shape
    data = np.broadcast_to(chances, successors.shape).flatten()
    begins = np.arange(0, rows * width + 1, width, dtype=np.int32)
    P = sparse.csr_matrix((data, successors.ravel().astype(np.int32), begins), (rows, len(rewards)))
    P.sum_duplicates()
    return P, rewards, gamma


def random(states=100_000, actions=8, successors=10, gamma=0.99):
    rng = np.random.default_rng(0)
    chances = rng.random((states * actions, successors))
    chances /= chances.sum(axis=1, keepdims=True)
    return assemble(
        chances, rng.integers(states, size=chances.shape, dtype=np.int32), rng.random((states, actions)), gamma
    )


def grid(size=300, gamma=0.99, numbering="forwards"):
    """Moves slip 0.8/0.1/0.1, at -1 a step, until an absorbing corner."""
    states = np.arange(size * size)
    rows, columns = np.divmod(states, size)
    moves = [(-1, 0), (0, 1), (1, 0), (0, -1)]
    after = np.stack(
        [np.clip(rows + down, 0, size - 1) * size + np.clip(columns + right, 0, size - 1) for down, right in moves], 1
    )
    after[0] = 0
    rewards = np.where(states[:, None] > 0, -np.ones(4), 0.0)
    order = {"forwards": states, "reversed": states[::-1], "shuffled": np.random.default_rng(0).permutation(states)}[
        numbering
    ]
    successors = np.argsort(order)[after[order][:, [[a, (a + 1) % 4, (a + 3) % 4] for a in range(4)]]]
    return assemble([0.8, 0.1, 0.1], successors.reshape(-1, 3), rewards[order], gamma)


def inventory(levels=2000, orders=50, demand=20, gamma=0.99):
    wanted = np.arange(2 * demand + 1)
    chances = stats.poisson.pmf(wanted, demand)
    chances[-1] += 1 - chances.sum()
    order = np.arange(orders)
    stock = np.minimum(np.arange(levels)[:, None] + order, levels - 1)
    left = np.maximum(stock[:, :, None] - wanted, 0)
    rewards = (4 * (stock[:, :, None] - left) - 0.05 * left) @ chances - 2 * order - 10 * (order > 0)
    return assemble(chances, left.reshape(levels * orders, -1), rewards, gamma)


def chain(states=200_000, gamma=0.999):
    """A long river, with a small reward at one end and a large one at the other."""
    successors = np.clip(np.arange(states).repeat(2)[:, None] + [-1, 0, 1], 0, states - 1)
    rewards = np.zeros((states, 2))
    rewards[0, 0], rewards[-1, 1] = 0.005, 1
    return assemble(np.tile([[0.8, 0.1, 0.1], [0.1, 0.5, 0.4]], (states, 1)), successors, rewards, gamma)


def dense(states=1000, actions=10, gamma=0.99):
    rng = np.random.default_rng(0)
    P = rng.random((states, actions, states))
    return P / P.sum(axis=2, keepdims=True), rng.random((states, actions)), gamma


def from_mdp(mdp):
    """One of ours, with an absorbing state for the end, and short action sets padded with their last action."""
    table, counts = mdp.table, mdp.space.action_counts.astype(int)
    live, pairs = np.flatnonzero(counts), len(table.reward)
    successors = np.searchsorted(live, np.append(table.successor, len(counts))).astype(np.int32)
    begins = np.append(table.first_outcome, len(successors)).astype(np.int32)
    P = sparse.csr_matrix((np.append(table.probability, 1), successors, begins), (pairs + 1, len(live) + 1))
    chosen = table.first_pair[live, None] + np.minimum(np.arange(counts.max()), counts[live, None] - 1)
    chosen = np.vstack([chosen, np.full(counts.max(), pairs)])
    P = P[chosen.ravel()]
    P.sum_duplicates()
    return P, np.append(table.reward, 0)[chosen], mdp.gamma
