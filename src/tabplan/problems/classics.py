"""Standard problems that have no map."""

import dataclasses
import itertools
from typing import Any

import numpy as np

from ..mdp.grid import Grid
from ..mdp.labels import labelled
from ..mdp.limits import check_size
from ..mdp.problem import MDP
from ..mdp.space import Space, offsets
from ..mdp.validation import check, start_distribution
from ..runtime.errors import check_count, check_number
from ..runtime.types import INDEX, Flags, Floats, Indices


def _regular(
    space: Space,
    probability: Floats,
    landing: Indices,
    reward: Floats,
    gamma: float | None,
    ends: Flags | None = None,
    start: Any = None,
) -> MDP:
    """An MDP whose pairs all have the same number of outcomes: `landing` is (pairs, that number)."""

    def flat(array: Any) -> Any:
        return np.broadcast_to(array, landing.shape).flatten()

    first_outcome = np.arange(0, landing.size + 1, landing.shape[1], dtype=INDEX)
    reward = flat(reward).astype(float) if reward.ndim == 2 else reward
    terminated = None if ends is None else flat(ends)
    dynamics = check(space, first_outcome, flat(probability), landing.ravel(), reward, terminated)
    return MDP(space=space, source=dynamics, start=start_distribution(space.states, start), own_gamma=gamma)


def _limited(states: Any, actions: Any, available: Flags) -> Space:
    action = np.nonzero(available)[1].astype(INDEX)
    return Space(labelled("state", states), labelled("action", actions), offsets(available.sum(axis=1)), action)


def _poisson(mean: float, most: int) -> Floats:
    """The chances of 0 to `most`, where the last takes the whole tail."""
    counts = np.arange(most + 1)
    chances = np.exp(counts * np.log(mean) - mean - np.cumsum(np.log(np.maximum(counts, 1))))
    chances[-1] = max(1 - chances[:-1].sum(), 0)
    return np.asarray(chances)


def random_task(states: int = 1000, branching: int = 3, actions: int = 2, ending: float = 0.1, seed: int = 0) -> MDP:
    """A random task of Figure 8.8: equally likely successors, and normal rewards."""
    states, actions = check_count("states", states, 1), check_count("actions", actions, 1)
    branching, ending = check_count("branching", branching, 1), check_number("ending", ending, 0, 1)
    check_size(states, states * actions, states * actions * (branching + 1))
    rng = np.random.default_rng(check_count("seed", seed))
    shape = states * actions, branching + 1
    probability = np.append(np.full(branching, (1 - ending) / branching), ending)
    landing, ends = rng.integers(states, size=shape, dtype=INDEX), np.arange(branching + 1) == branching
    space = Space.full(labelled("state", states), labelled("action", actions))
    return _regular(space, probability, landing, rng.normal(size=shape), 1.0 if ending else None, ends)


def riverswim(states: int = 6) -> MDP:
    """A small sure reward downstream, and a large one far up against the current."""
    space = Space.full(labelled("state", check_count("states", states, 2)), labelled("action", ["left", "right"]))
    landing = np.clip(space.pair_state[:, None] + np.array([-1, 0, 1]), 0, len(space.states) - 1)
    probability = np.tile([[1.0, 0.0, 0.0], [0.05, 0.6, 0.35]], (len(space.states), 1))
    probability[1], probability[-1] = [0.0, 0.4, 0.6], [0.4, 0.6, 0.0]
    reward = np.zeros(landing.shape)
    reward[0, 0], reward[-1, 1] = 0.005, 1.0
    return _regular(space, probability, landing, reward, None)


def gambler(heads: float = 0.4, goal: int = 100) -> MDP:
    """Stake part of a capital on coin flips, to reach a goal (Example 4.3)."""
    heads, goal = check_number("heads", heads, 0, 1), check_count("goal", goal, 2, 20_000)
    capital, stakes = np.arange(goal + 1), np.arange(goal // 2 + 1)
    most = np.minimum(capital, goal - capital)[:, None]
    space = _limited(goal + 1, len(stakes), (stakes <= most) & (most > 0))
    landing = space.pair_state[:, None] + space.pair_action[:, None] * np.array([1, -1])
    return _regular(space, np.array([heads, 1 - heads]), landing, landing == goal, 1.0, start=goal // 2)


def car_rental(cars: int = 20, moves: int = 5) -> MDP:
    """Jack's two lots, with cars moved between them overnight (Example 4.2)."""
    cars, moves = check_count("cars", cars, 1, 50), check_count("moves", moves, 0, 25)

    def day(requests: float, returns: float) -> tuple[Floats, Floats]:
        """By the morning's cars: the chances of each evening count, and the expected takings."""
        evening, takings = np.zeros((cars + 1, cars + 1)), np.zeros(cars + 1)
        for morning in range(cars + 1):
            for rented, chance in enumerate(_poisson(requests, morning)):
                evening[morning, morning - rented :] += chance * _poisson(returns, cars - morning + rented)
                takings[morning] += 10 * rented * chance
        return evening, takings

    lots = list(itertools.product(range(cars + 1), repeat=2))
    first, second = np.transpose(lots)
    shifts = np.arange(-moves, moves + 1)
    space = _limited(lots, shifts, (shifts <= first[:, None]) & (-shifts <= second[:, None]))
    moved = shifts[space.pair_action]
    here = np.minimum(first[space.pair_state] - moved, cars)
    there = np.minimum(second[space.pair_state] + moved, cars)
    (evening_here, takings_here), (evening_there, takings_there) = day(3, 3), day(4, 2)
    probability = (evening_here[here, :, None] * evening_there[there, None, :]).reshape(space.pairs, -1)
    landing = np.tile(np.arange(len(lots), dtype=INDEX), (space.pairs, 1))
    mdp = _regular(space, probability, landing, takings_here[here] + takings_there[there] - 2 * abs(moved), 0.9)
    blank = np.zeros((cars + 1, cars + 1), bool)
    axes = "cars at the first lot", "cars at the second lot"
    return dataclasses.replace(mdp, grid=Grid(blank, blank, np.arange(len(lots)), axes=axes))


def forest(states: int = 3, wait_reward: float = 4.0, cut_reward: float = 2.0, fire: float = 0.1) -> MDP:
    """Cut a forest or let it age, at the risk of fire, as in pymdptoolbox."""
    space = Space.full(labelled("state", check_count("states", states, 2)), labelled("action", ["wait", "cut"]))
    fire, oldest = check_number("fire", fire, 0, 1), len(space.states) - 1
    probability = np.tile([[1 - fire, fire], [0.0, 1.0]], (oldest + 1, 1))
    landing = np.minimum(space.pair_state[:, None] + 1, oldest) * np.array([1, 0])
    reward = np.tile([0.0, 1.0], oldest + 1)
    reward[1] = 0
    reward[-2:] = check_number("wait_reward", wait_reward), check_number("cut_reward", cut_reward)
    return _regular(space, probability, landing, reward, 0.9)


def inventory(
    levels: int = 60,
    orders: int = 30,
    demand: float = 8.0,
    price: float = 4.0,
    unit_cost: float = 2.0,
    order_cost: float = 10.0,
    holding_cost: float = 0.1,
) -> MDP:
    """Order stock against Poisson demand, which is capped at twice its mean. Unmet demand is lost."""
    levels, orders = check_count("levels", levels, 1), check_count("orders", orders, 1)
    most = int(np.ceil(2 * check_number("demand", demand, 0, 1e6, above=True)))
    check_size(levels, levels * orders, levels * orders * (most + 1))
    space = _limited(levels, orders, np.arange(levels)[:, None] + np.arange(orders) < levels)
    order = space.pair_action[:, None].astype(np.int32)
    stock = space.pair_state[:, None].astype(np.int32) + order
    left = np.maximum(stock - np.arange(most + 1, dtype=np.int32), 0)
    reward = check_number("price", price) * (stock - left) - check_number("holding_cost", holding_cost) * left
    reward -= check_number("unit_cost", unit_cost) * order + check_number("order_cost", order_cost) * (order > 0)
    return _regular(space, _poisson(demand, most), left, reward, None)
