"""Logs from worlds whose truth is known."""

import numpy as np

import tabplan as tp


def random_world(seed, samples):
    """Ten states, three actions, mean rewards from 0 to 1, noise of sd 1, and so many samples of each pair."""
    rng = np.random.default_rng(seed)
    P, R = rng.dirichlet(np.ones(10), (10, 3)), rng.random((10, 3))
    state, action = np.divmod(np.arange(30).repeat(samples), 3)
    next_state = (rng.random((len(state), 1)) > P[state, action].cumsum(axis=1)).sum(axis=1)
    log = {"state": state, "action": action, "reward": rng.normal(R[state, action]), "next_state": next_state}
    return tp.MDP.from_arrays(P, R, 0.9), log


def behaviour(mdp, epsilon):
    """(states, actions): the optimal policy, with a share of random actions."""
    chances = np.full((len(mdp.states), len(mdp.actions)), epsilon / len(mdp.actions))
    chances[np.arange(len(chances)), tp.solve(mdp).policy.action_indices] += 1 - epsilon
    return chances


def episodes(mdp, chances, count, seed):
    """Whole episodes, cut at the problem's limit, all stepped at once."""
    rng, table, limit = np.random.default_rng(seed), mdp.table, mdp.max_episode_steps or 200
    episode, state, steps = np.arange(count), rng.choice(len(mdp.start), count, p=mdp.start), []
    running_sum = table.probability.cumsum()
    for _ in range(limit):
        action = (rng.random((len(state), 1)) > chances[state].cumsum(axis=1)).sum(axis=1)
        outcome = np.searchsorted(running_sum, table.first_pair[state] + action + rng.random(len(state)))
        after, ended = mdp.dynamics.landing[outcome].astype(int), table.successor[outcome] == len(mdp.start)
        steps.append((episode, state, action, mdp.outcome_reward[outcome], after, ended))
        episode, state = episode[~ended], after[~ended]
    return dict(
        zip(["episode", "state", "action", "reward", "next_state", "terminated"], map(np.concatenate, zip(*steps)))
    )


def score(worlds_and_logs):
    """Means over the logs, of the fit and of plainly solving its model."""
    rows = []
    for world, log, chances in worlds_and_logs:
        fitted = tp.fit(log, world.gamma)
        plain = tp.solve(fitted.mdp)
        mdp = world.with_start({state: chance for state, chance in zip(fitted.mdp.states, fitted.mdp.start) if chance})
        truth, plain_truth = (
            tp.evaluate(mdp, dict(p), otherwise="random").start_value for p in (fitted.policy, plain.policy)
        )
        low, high = fitted.interval or (np.nan, np.nan)
        logged_low, logged_high = fitted.behaviour_interval or (np.nan, np.nan)
        logged = tp.evaluate(mdp, chances).start_value
        rows.append(
            {
                "estimated": fitted.estimate is not None,
                "bias": np.nan if fitted.estimate is None else fitted.estimate - truth,
                "plain_bias": plain.start_value - plain_truth,
                "covered": np.nan if np.isnan(low) else low <= truth <= high,
                "width": high - low,
                "gain": truth - plain_truth,
                "worse_than_logged": truth < logged,
                "behaviour_covered": np.nan if np.isnan(logged_low) else logged_low <= logged <= logged_high,
            }
        )
    columns = {name: np.array([row[name] for row in rows], float) for name in rows[0]}
    means = {
        name: column[~np.isnan(column)].sum() / max((~np.isnan(column)).sum(), 1) for name, column in columns.items()
    }
    return means | {
        f"{name}_error": np.nanstd(np.append(columns[name], 0)) / len(rows) ** 0.5
        for name in ("gain", "bias", "plain_bias")
    }


def random_logs(samples, count=200):
    return ((*random_world(seed, samples), "random") for seed in range(count))


def gym_logs(name, epsilon, size, count=100, gamma=0.95):
    mdp = tp.load(f"gym:{name}", gamma=gamma)
    chances = behaviour(mdp, epsilon)
    return ((mdp, episodes(mdp, chances, size, seed), chances) for seed in range(count))
