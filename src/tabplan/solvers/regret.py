"""What the optimal policy would have earned in an agent's place. Regret is how far the agent falls short of that."""

from typing import Any

import numpy as np

from ..mdp.costs import oriented
from ..mdp.problem import MDP
from ..mdp.space import owners
from ..runtime.types import ENDLESS, Floats, Indices
from .evaluation import optimum_of
from .graph import reached_chain
from .totals import UndefinedValueError

_NEGLIGIBLE = 1e-12  # of probability
_MOST_WORK, _WORK_OF_A_STEP = 3e8, 2_000  # in outcomes followed


def optimal_totals(mdp: MDP, budgets: Indices, by_episodes: bool, cut_at: int) -> Floats:
    """The expected reward, undiscounted, in each of these rising numbers of steps or episodes; or NaN if not known.

    In so many steps, the policy earns an episode's expected reward over its expected length for each.
    """
    if by_episodes:
        episode = _sums(mdp, np.array([cut_at or ENDLESS]))[0]
        return np.asarray(budgets * oriented(mdp, episode))
    totals = np.zeros(len(budgets))
    for first_step, world in mdp.stages():
        steps = budgets.clip(first_step, world.change[0] if world.change else ENDLESS) - first_step
        if steps.any():
            rewards, lengths = _sums(world, steps.clip(1, cut_at or ENDLESS))
            totals += np.where(steps > 0, steps * rewards / lengths, 0.0)
    return np.asarray(oriented(mdp, totals))


def counts_episodes(mdp: MDP, by_episodes: bool) -> bool:
    """A world changes at some step, so there the steps count even under a budget of episodes."""
    return by_episodes and not mdp.change


def regret(mdp: MDP, optimal_total: Floats, total: Floats) -> Floats:
    """Both are in the user's terms. With costs too, a larger regret is worse."""
    return np.asarray(oriented(mdp, optimal_total - total))


def _sums(mdp: MDP, horizons: Indices) -> Floats:
    """The expected reward and length of one episode under the optimal policy, if it is cut at each rising horizon."""
    starts, weights = mdp.live_starts
    try:
        chain = reached_chain(mdp.table, optimum_of(mdp)[1], starts)[0]
    except UndefinedValueError:
        return np.full((2, len(horizons)), np.nan)
    source, states = owners(chain.first_outcome), chain.states()
    alive: Any = np.zeros(states)
    alive[: len(starts)] = np.diff(weights) / weights[-1]
    so_far, (began, earlier) = [np.zeros(2)], (0, alive)
    for step in range(1, min(int(_MOST_WORK / (len(source) + _WORK_OF_A_STEP)), horizons[-1]) + 1):
        so_far.append(so_far[-1] + (alive @ chain.reward, alive.sum()))
        alive = np.bincount(chain.successor, alive[source] * chain.probability, states + 1)[:states]
        if alive.sum() < _NEGLIGIBLE:
            return np.array(so_far).T.take(horizons, 1, mode="clip")
        # Once the distribution repeats, so does all that follows. A repeat is looked for as in Brent's algorithm.
        if np.abs(alive - earlier).sum() < _NEGLIGIBLE * alive.sum():
            cycles, each = np.maximum(horizons - began, 0) // (step - began), so_far[step] - so_far[began]
            sums = np.array(so_far)[horizons - cycles * (step - began)] + np.outer(cycles, each)
            return np.where((horizons == ENDLESS) & (each[0] != 0), np.nan, sums.T)
        if step & step - 1 == 0:
            began, earlier = step, alive
    return np.array([*so_far, (np.nan, np.nan)]).T.take(horizons, 1, mode="clip")
