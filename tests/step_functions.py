"""Problems that can only be stepped, and the same ones as tables."""

import gymnasium as gym

import tabplan as tp

MOVES = ((1, 0), (-1, 0), (0, 1), (0, -1))


def grid_step(side, spacing=1):
    """A slippery square with a prize in its far corner. Its cells lie `spacing` apart."""
    edge = (side - 1) * spacing

    def step(cell, action, rng):
        if rng.random() < 0.1:
            action = int(rng.random() * 4)
        x = min(max(cell[0] + MOVES[action][0] * spacing, 0), edge)
        y = min(max(cell[1] + MOVES[action][1] * spacing, 0), edge)
        return (x, y), -1.0, x == edge and y == edge

    return step


def grid(side, spacing=1, compile=lambda step: step, **options):
    return tp.Simulator(compile(grid_step(side, spacing)), range(4), **{"start": (0, 0)} | options)


def grid_table(side, spacing=1):
    edge = (side - 1) * spacing

    def outcomes(cell, action):
        for taken, move in enumerate(MOVES):
            after = tuple(min(max(at + by * spacing, 0), edge) for at, by in zip(cell, move))
            yield 0.025 + 0.9 * (taken == action), after, -1.0, after == (edge, edge)

    return tp.MDP.from_function((0, 0), range(4), outcomes)


def bet(capital, stake, rng):
    """The gambler's problem with a goal of 16, whose actions depend on the state."""
    capital += stake if rng.random() < 0.4 else -stake
    return capital, 1.0 * (capital == 16), capital == 0 or capital == 16


def stakes(capital):
    return range(1, min(capital, 16 - capital) + 1)


def door_key(size=5):
    from minigrid.wrappers import FullyObsWrapper

    return FullyObsWrapper(gym.make(f"MiniGrid-DoorKey-{size}x{size}-v0"))
