"""Models from operations research, in the form of those in workloads.py."""

import itertools

import numpy as np
from scipy import stats
from workloads import assemble


def _model(chances, successors, rewards, gamma):
    """`successors` is (states, actions, outcomes), and the chances broadcast to that."""
    width = successors.shape[-1]
    chances = np.broadcast_to(chances, successors.shape).reshape(-1, width)
    P, rewards, gamma = assemble(chances, successors.reshape(-1, width), rewards, gamma)
    P.eliminate_zeros()
    return P, np.ascontiguousarray(np.broadcast_to(rewards, successors.shape[:2]), float), gamma


def _spread(places, chances, count):
    """Each place between two levels becomes a lottery over them."""
    places = places.clip(0, count - 1)
    below = np.minimum(places.astype(int), count - 2)
    share = places - below
    return np.concatenate([chances * (1 - share), chances * share], -1), np.concatenate([below, below + 1], -1)


def epidemic(imported=0.02, people=10_000):
    """A state is the number who are well. Choose hygiene and distancing (Gargiani and others, 2024)."""
    well, (hygiene, distancing) = np.arange(people + 1)[:, None], np.indices((5, 4)).reshape(2, -1)
    ill_share, contacts = 1 - well / people, (0.25 - 0.04 * hygiene) * (20 - 4 * distancing)
    risk = -np.expm1(-(ill_share + imported) * contacts)
    infected = np.rint(well * risk).astype(int)[..., None] + np.arange(-50, 50)
    chances = stats.binom.pmf(infected, well[..., None], risk[..., None])
    costs = 120 * ill_share**2 + 1.5 * hygiene**1.5 + 3 * distancing**1.5
    return _model(chances / chances.sum(-1, keepdims=True), people - infected.clip(0, people), -costs, 0.99)


def tandem(room=200):
    """Two queues in a row, each of which can be served faster at a price."""
    (first, second), fast = np.indices((room, room)).reshape(2, -1), np.indices((2, 2)).reshape(2, -1)
    state, passes = first * room + second, (first > 0) & (second < room - 1)
    after = np.stack([state + room * (first < room - 1), state + (1 - room) * passes, state - (second > 0), state], -1)
    rates = np.stack([np.full(4, 0.28), *(0.22 + 0.14 * fast)], -1)
    chances = np.column_stack([rates, np.maximum(1 - rates.sum(-1), 0)])
    costs = (0.1 * first + 0.15 * second)[:, None] + 3 * fast.sum(0)
    return _model(chances, after[:, None].repeat(4, 1), -costs, 0.9995)


def machine_repair(levels=30):
    """Three machines wear at their own rates, and one crew can renew one of them."""
    wear = np.indices((levels,) * 3).reshape(3, -1).T
    renewed = wear[:, None] * (1 - np.eye(4, 3, -1, dtype=int))
    steps, rates = np.array(list(itertools.product([0, 1], repeat=3))), np.array([0.1, 0.2, 0.35])
    after = np.minimum(renewed[:, :, None] + steps, levels - 1) @ levels ** np.arange(2, -1, -1)
    costs = ((wear / levels) ** 2 @ [8, 5, 3])[:, None] + [0, 60, 45, 30]
    return _model(np.where(steps, rates, 1 - rates).prod(1), after, -costs, 0.995)


def savings(levels=1000, shares=100):
    """Save a share of wealth and income. Income follows a chain of seven levels, and utility is logarithmic."""
    wealth, level = np.indices((levels, 7)).reshape(2, -1)
    cash, saved = 1.03 * wealth / 25 + np.exp((level - 3) / 4), np.linspace(0, 0.99, shares)
    moves = stats.norm.pdf(np.arange(7), 3 + 0.9 * (np.arange(7)[:, None] - 3), 0.7)
    places = np.broadcast_to((25 * cash[:, None] * saved)[..., None], (len(cash), shares, 7))
    chances, after = _spread(places, (moves / moves.sum(1, keepdims=True))[level][:, None], levels)
    return _model(chances, after * 7 + np.tile(np.arange(7), 2), np.log(cash[:, None] * (1 - saved)), 0.96)


def admission(servers=200):
    """Two classes of call share the servers, and either may be turned away."""
    counts = np.array([(a, b) for a in range(servers + 1) for b in range(servers + 1 - a)])
    number = np.zeros((servers + 2, servers + 2), int)
    number[tuple(counts.T)] = np.arange(len(counts))
    admits = np.indices((2, 2)).reshape(2, -1).T * (counts.sum(1) < servers)[:, None, None]
    arrivals, leaving = admits * [0.2, 0.3], (counts * [0.3, 0.5] / servers)[:, None].repeat(4, 1)
    rates = np.concatenate([arrivals, leaving], -1)
    after = counts[:, None] + [[1, 0], [0, 1], [-1, 0], [0, -1], [0, 0]]
    chances = np.concatenate([rates, np.maximum(1 - rates.sum(-1, keepdims=True), 0)], -1)
    return _model(chances, number[after[..., 0], after[..., 1]][:, None].repeat(4, 1), arrivals @ [10, 3], 0.9999)


def stopping(levels=4000):
    """When to sell, as the logarithm of a price reverts to its mean in five regimes of volatility."""
    level, regime = np.indices((levels, 5)).reshape(2, -1)
    shocks, weights = np.polynomial.hermite_e.hermegauss(7)
    places = (level + 0.01 * (levels / 2 - level))[:, None] + 12 * (1 + regime[:, None]) * shocks
    chances, after = _spread(places, weights / weights.sum(), levels)
    regimes = (regime[:, None] + [-1, 0, 1]).clip(0, 4)
    waiting = (after[..., None] * 5 + regimes[:, None]).reshape(len(level), -1)
    successors = np.full((len(level) + 1, 2, waiting.shape[1]), len(level))
    successors[:-1, 0] = waiting
    chances = (chances[..., None] * [0.05, 0.9, 0.05]).reshape(len(level), -1)
    rewards = np.vstack([np.column_stack([np.full(len(level), -0.01), 100 * np.exp(2 * level / levels - 1)]), [0, 0]])
    return _model(np.vstack([chances, chances[0]])[:, None], successors, rewards, 0.999)


def fishery(levels=5000, efforts=50):
    """Harvest a share of a stock that grows by Ricker's curve, with noise. It can die out."""
    stock, effort = np.arange(levels)[:, None] / levels * 2, np.linspace(0, 0.9, efforts)
    shocks, weights = np.polynomial.hermite_e.hermegauss(15)
    left = stock * (1 - effort)
    places = (left * np.exp(0.8 * (1 - left)))[..., None] * np.exp(0.2 * shocks) * levels / 2
    return _model(*_spread(places, weights / weights.sum(), levels), 10 * stock * effort - 2 * effort**2, 0.97)
