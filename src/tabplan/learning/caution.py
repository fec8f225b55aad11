"""A cautious choice among many actions, against maximisation bias.

The best of many noisy estimates is likely to be a lucky one, and a policy made of those can be worse than chance.
So where some state has many actions, the policy is that of a pessimistic model: each pair's probabilities are tilted
towards its worse outcomes, until its value has fallen by sqrt(ln(actions)) standard errors.
"""

import numpy as np

from ..mdp.policy import greedy
from ..mdp.problem import MDP, Problem
from ..mdp.space import offsets, owners
from ..mdp.table import Table
from ..runtime.types import NONE, Floats, Indices
from ..solvers.tables import keep_pairs
from .agent import Agent
from .learned import learned_mdp, solve_model

MANY_ACTIONS = 8
_TIED = 3.0  # standard errors
_ROUNDS = 2  # the tilt depends on the values, and they on the tilt
# An outcome keeps this much of its chance, and there is always some discount. Otherwise a policy could take 1e18 steps
# to end, which no solver can tell from for ever.
_LEAST_SHARE, _LARGEST_DISCOUNT = 0.01, 1 - 1e-5


def cautious_policy(problem: Problem, agent: Agent, q: Floats, chosen: Indices, among_ties: bool) -> Indices:
    """`chosen`, unless some state has `MANY_ACTIONS` and some chance in it. The model must be one of counts.

    With `among_ties`, only actions that `q` cannot tell from the best are open, so the policy is still that of `q`.
    """
    if len(problem.actions) < MANY_ACTIONS or agent.model.summaries.random_pairs[0] == 0:
        return chosen
    model, pairs = learned_mdp(problem, agent)
    table, state, widths = model.table, model.space.pair_state, model.space.action_counts
    evidence = Evidence(model, agent.model.history["count"][pairs])
    if not (evidence.has_varied & (widths >= MANY_ACTIONS)).any():
        return chosen
    values = np.append(greedy(table.first_pair, q[pairs])[0], 0.0)
    is_open = np.ones(len(pairs), bool)
    if among_ties:
        is_open = (q[pairs] + _TIED * evidence.standard_errors(values) > values[state]) | (pairs == chosen[state])
    for _ in range(_ROUNDS):
        pessimistic, kept = keep_pairs(evidence.tilted(values, np.sqrt(np.log(widths[state]))), is_open)
        answer = solve_model(pessimistic, agent)[0]
        values = answer.values
    return np.where(answer.policy == NONE, chosen, pairs[kept][answer.policy])


class Evidence:
    """How sure a model of counts is of each pair, which has had so many `tries`."""

    def __init__(self, model: MDP, tries: Floats) -> None:
        self.table = table = model.table._replace(gamma=min(model.gamma, _LARGEST_DISCOUNT))
        self.rewards, self.tries, self.state = model.outcome_reward, tries, model.space.pair_state
        self.has_varied = np.bincount(self.state, np.diff(table.first_outcome) > 1, table.states()) > 0  # by state
        self.pair = owners(table.first_outcome)  # of each outcome

    def _moments(self, values: Floats) -> tuple[Floats, Floats, Floats]:
        """Each outcome's target, its distance from its pair's mean, and each pair's variance."""
        table, pair = self.table, self.pair
        targets = self.rewards + table.gamma * values[table.successor]
        deviations = targets - np.bincount(pair, table.probability * targets)[pair]
        return targets, deviations, np.asarray(np.bincount(pair, table.probability * deviations**2), float)

    def standard_errors(self, values: Floats) -> Floats:
        """The mean variance of the state's pairs counts as two more tries, since a few wins in a row show none."""
        variances, state = self._moments(values)[2], self.state
        pooled = np.bincount(state, variances)[state] / np.bincount(state)[state]
        return np.asarray(np.sqrt((variances + 2 * pooled / self.tries) / self.tries))

    def tilted(self, values: Floats, errors: Floats) -> Table:
        """Each pair also gets the worst outcome of its state, with a chance of 1 / (1 + tries^2)."""
        table, pair, (targets, deviations, variances) = self.table, self.pair, self._moments(values)
        spread = np.sqrt(variances * self.tries)[pair]
        tilt = errors[pair] * np.divide(deviations, spread, out=np.zeros(len(pair)), where=spread > 0)
        chances = table.probability * np.maximum(1 - tilt, _LEAST_SHARE)
        unseen = self.has_varied[self.state] / (1 + self.tries**2)
        chances *= ((1 - unseen) / np.bincount(pair, chances))[pair]

        worst = greedy(table.first_outcome[table.first_pair], -targets)[1][self.state]
        places = table.first_outcome[1:].astype(np.int64)[added := unseen > 0]
        rows = np.insert(np.arange(len(pair)), places, worst[added])
        chances, first_outcome = np.insert(chances, places, unseen[added]), offsets(np.bincount(pair) + added)
        reward = np.add.reduceat(chances * self.rewards[rows], first_outcome[:-1].astype(np.intp))
        return table._replace(
            first_outcome=first_outcome, probability=chances, successor=table.successor[rows], reward=reward
        )
