"""Dyna on shapes other than mazes: nanoseconds for each update through `tp.learn`, real steps included."""

import gymnasium
import numpy as np
from scipy import sparse
from timing import best_of, header, row

import tabplan as tp

SIZES = 12_000, 240_000, 4_000_000  # outcomes in all, so that neighbouring shapes touch about the same memory


def random_world(outcomes, actions=4, branching=3, uneven=False):
    rng, states = np.random.default_rng(0), outcomes // (actions * branching)
    counts = rng.integers(1, 2 * actions, states) if uneven else np.full(states, actions)
    state, action = np.repeat(np.arange(states), counts), np.concatenate([np.arange(count) for count in counts])
    # Strides keep a pair's successors distinct.
    successors = (rng.integers(states, size=(len(state), 1)) + np.arange(branching) * (states // branching)) % states
    chances = rng.dirichlet(np.full(branching, 2.0), len(state))
    P = sparse.csr_array(
        (chances.ravel(), successors.ravel(), np.arange(len(state) + 1) * branching), (len(state), states)
    )
    return tp.MDP.from_arrays(P, rng.random(len(state)) - 1, 0.95, pairs=(state, action))


def noisy_world(outcomes, rewards):
    """Three successors, each of which can come with so many rewards."""
    rng, states = np.random.default_rng(0), outcomes // (12 * rewards)
    successors, noise = (
        rng.integers(states, size=(states, 4, 3)).tolist(),
        rng.normal(-1, 1, (states, rewards)).tolist(),
    )

    def outcomes_of(state, action):
        return [(1 / (3 * rewards), after, reward) for after in successors[state][action] for reward in noise[after]]

    return tp.MDP.from_function(0, range(4), outcomes_of, 0.95)


def cost(problem, agent, steps=1_000_000):
    tp.learn(problem, agent, steps=10)
    seconds, run = best_of(lambda: tp.learn(problem, agent, steps=steps), 2)
    return 1e9 * seconds / (run.planning_updates + run.real_steps)


def own_loop():
    """Microseconds for each call, on a log of Taxi."""
    env, agent, rows = gymnasium.make("Taxi-v4"), tp.DynaQ().start(states=500, actions=6), []
    state = env.reset(seed=0)[0]
    for action in np.random.default_rng(0).integers(6, size=50_000).tolist():
        after, reward, terminated, truncated, _ = env.step(action)
        rows.append((state, action, reward, after, terminated, truncated))
        state = env.reset()[0] if terminated or truncated else after
    calls = lambda step: agent.observe(*step), lambda step: agent.act(step[0]), lambda step: agent.plan()
    return [best_of(lambda call=call: list(map(call, rows)))[0] / len(rows) * 1e6 for call in calls]


def main():
    header("Shape", *(f"{size:,} outcomes" for size in SIZES))
    for actions in 2, 4, 6, 25, 1000:
        row(f"{actions:,} actions", *(cost(random_world(size, actions), tp.DynaQ()) for size in SIZES))
    row("1 to 11 actions", *(cost(random_world(size, 6, uneven=True), tp.DynaQ()) for size in SIZES))
    for branching in 1, 3, 30, 1000:
        costs = (
            cost(random_world(size, 4, branching), tp.DynaQ()) if size >= 4 * branching**2 else "" for size in SIZES
        )
        row(f"outcomes a pair: {branching:,}", *costs)
    row("20 rewards for each successor", *(cost(noisy_world(size, 20), tp.DynaQ()) for size in SIZES[:2]), "")
    for search in "states", "sweeps", "trajectories", "prioritized":
        row(f"search={search}", *(cost(random_world(size), tp.Dyna(search=search), 300_000) for size in SIZES))
    for setting in (
        {"update": "expected"},
        {"model": "last"},
        {"model": "known"},
        {"kappa": 1e-3},
        {"acting": "softmax"},
    ):
        row(repr(tp.Dyna(**setting)), *(cost(random_world(size), tp.Dyna(**setting)) for size in SIZES))
    header("From a Python loop, microseconds", "observe", "act", "plan")
    row("", *own_loop())
