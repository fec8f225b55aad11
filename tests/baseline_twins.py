"""The baselines as their sources write them, in dicts and lists. Each learns from episodes that it is handed.

An episode is a list of (state, action, reward, next_state), where the next state is None at an ending.
"""

from collections import Counter, defaultdict

import numpy as np


class Table:
    def __init__(self, actions, gamma, alpha, epsilon):
        self.actions, self.gamma, self.alpha, self.epsilon = actions, gamma, alpha, epsilon
        self.q = defaultdict(float)

    def best(self, state):
        return 0.0 if state is None else max(self.q[state, action] for action in self.actions[state])

    def mean(self, state):
        if state is None:
            return 0.0
        values = [self.q[state, action] for action in self.actions[state]]
        return (1 - self.epsilon) * max(values) + self.epsilon * np.mean(values)

    def after(self, episode, t, rule):
        """What follows step t. A cut has no next action, so SARSA takes the mean there."""
        if rule == "sarsa" and t + 1 < len(episode):
            return self.q[episode[t + 1][:2]]
        return self.best(episode[t][3]) if rule == "sample" else self.mean(episode[t][3])

    def n_step(self, episode, n, rule):
        """Sections 7.2 and 7.5."""
        for tau in range(len(episode)):
            last = min(tau + n, len(episode)) - 1
            G = episode[last][2] + self.gamma * self.after(episode, last, rule)
            for k in range(last, tau, -1):
                if rule == "sample" and self.q[episode[k][:2]] < self.best(episode[k][0]):
                    G = self.best(episode[k][0])
                G = episode[k - 1][2] + self.gamma * G
            self.q[episode[tau][:2]] += self.alpha * (G - self.q[episode[tau][:2]])

    def traces(self, episode, decay, rule, accumulates):
        """Section 12.7, and Watkins's Q(lambda)."""
        z = defaultdict(float)
        for t, (state, action, reward, _) in enumerate(episode):
            if rule == "sample" and self.q[state, action] < self.best(state):
                z.clear()
            delta = reward + self.gamma * self.after(episode, t, rule) - self.q[state, action]
            z[state, action] = z[state, action] * accumulates + 1
            for pair in z:
                self.q[pair] += self.alpha * delta * z[pair]
                z[pair] *= self.gamma * decay

    def monte_carlo(self, episodes):
        """Section 5.4."""
        returns = defaultdict(list)
        for episode in episodes:
            G = self.mean(episode[-1][3])
            for t in reversed(range(len(episode))):
                G, pair = self.gamma * G + episode[t][2], episode[t][:2]
                if pair not in [step[:2] for step in episode[:t]]:
                    returns[pair].append(G)
                    self.q[pair] = np.mean(returns[pair])


def double_q(steps, coins, targets, actions, gamma, alpha):
    """Section 6.7. A tie is broken at random, so each of the `targets` need only be one of those that are allowed."""
    tables = defaultdict(float), defaultdict(float)
    for (state, action, reward, after), coin, target in zip(steps, coins, targets):
        own, other = tables[coin], tables[1 - coin]
        later = [(0, 0)] if after is None else [(own[after, a], other[after, a]) for a in actions[after]]
        allowed = [reward + gamma * value for picked, value in later if picked == max(later)[0]]
        own[state, action] += alpha * (min(allowed, key=lambda each: abs(each - target)) - own[state, action])
    return defaultdict(float, {pair: (tables[0][pair] + tables[1][pair]) / 2 for pair in [*tables[0], *tables[1]]})


def optimistic_values(steps, actions, gamma, largest_reward, known_after=None, beta=0.0):
    """Value iteration on the model of R-max, or with no `known_after` on that of MBIE-EB."""
    seen, top = defaultdict(Counter), largest_reward / (1 - gamma)
    for state, action, reward, after in steps:
        if known_after is None or seen[state, action].total() < known_after:
            seen[state, action][reward, after] += 1
    q = {(state, action): top for state in actions for action in actions[state]}
    for _ in range(600):
        v = {None: 0.0} | {state: max(q[state, action] for action in actions[state]) for state in actions}
        for pair, outcomes in seen.items():
            if (n := outcomes.total()) >= (known_after or 1):
                q[pair] = sum(k * (r + gamma * v[after]) for (r, after), k in outcomes.items()) / n + beta / n**0.5
    return q
