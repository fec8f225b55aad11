"""Dyna as the book writes it, in dicts and lists. It shares nothing with the package but the order of its draws."""

import math
from collections import Counter, defaultdict

import numpy as np


class SplitMix:
    def __init__(self, state):
        self.state = int(state)

    def bits(self):
        z = self.state = (self.state + 0x9E3779B97F4A7C15) % 2**64
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        return (z ^ z >> 27) * 0x94D049BB133111EB % 2**64

    def random(self):
        return (self.bits() >> 11) / 2**53

    def one_of(self, items):
        return items[(self.bits() >> 32) * len(items) >> 32]

    def weighted(self, items, weights):
        point = self.random() * sum(weights)
        return next((item for item, total in zip(items, np.cumsum(weights)) if point < total), items[-1])


class Twin:
    def __init__(self, outcomes, gamma, seed, settings):
        self.outcomes, self.gamma, self.settings = outcomes, gamma, settings
        self.world, self.acting, self.planning = map(
            SplitMix, np.random.SeedSequence(seed).generate_state(3, np.uint64)
        )
        self.q = defaultdict(lambda: settings.initial_value)
        self.plain = defaultdict(lambda: settings.initial_value)
        self.model, self.last_tried, self.queue = {}, defaultdict(int), {}
        self.state, self.steps, self.largest_reward = None, 0, 0.0

    def best(self, q, state):
        return 0.0 if state is None else max(q[state, action] for action in self.outcomes[state])

    def bonus(self, pair, where):
        return self.settings.kappa * math.sqrt(self.steps - self.last_tried[pair]) * (self.settings.bonus == where)

    def step(self):
        """One real step. Returns its pair."""
        if self.state is None:
            self.world.random()
            self.state = next(iter(self.outcomes))
        pairs = [(self.state, action) for action in self.outcomes[self.state]]
        if self.acting.random() >= self.settings.epsilon:
            scores = [self.q[pair] + self.bonus(pair, "acting") for pair in pairs]
            pairs = [pair for pair, score in zip(pairs, scores) if score == max(scores)]
        pair = self.acting.one_of(pairs)
        possible = self.outcomes[pair[0]][pair[1]]
        _, next_state, reward, ended = self.world.weighted(possible, [outcome[0] for outcome in possible])
        self.state = None if ended else next_state
        self.latest = self.state, reward
        self.steps += 1
        self.last_tried[pair], self.largest_reward = self.steps, max(self.largest_reward, abs(reward))
        if self.settings.kappa and self.settings.bonus == "planning":
            for action in self.outcomes[pair[0]]:
                self.model.setdefault((pair[0], action), Counter())
        if self.settings.model == "last" or pair not in self.model:
            self.model[pair] = Counter()
        self.model[pair][self.state, reward] += 1
        if self.settings.search == "prioritized":
            self.score(pair)
        else:
            self.update(pair, (self.state, reward), 0.0)
        return pair

    def plan(self, among_ties):
        """One planning update. Returns whether there was one to make."""
        if self.settings.search == "prioritized":
            if not self.queue:
                return False
            tied = [pair for pair, priority in self.queue.items() if priority > max(self.queue.values()) - 1e-12]
            del self.queue[pair := among_ties if among_ties in tied else tied[0]]
        elif self.settings.search == "states":
            state = self.planning.one_of(list(dict.fromkeys(state for state, _ in self.model)))
            pair = self.planning.one_of([pair for pair in self.model if pair[0] == state])
        else:
            pair = self.planning.one_of(list(self.model))
        seen = self.model[pair]
        outcome = next(iter(seen), (pair[0], 0.0))
        if len(seen) > 1 and self.settings.update == "sample":
            outcome = self.planning.weighted(list(seen), list(seen.values()))
        self.update(pair, outcome, self.bonus(pair, "planning"))
        if self.settings.search == "prioritized":
            for other, outcomes in self.model.items():
                if other == pair or any(state == pair[0] for state, _ in outcomes):
                    self.score(other)
        return True

    def expected(self, pair):
        seen = self.model[pair]
        return sum(n * (r + self.gamma * self.best(self.q, state)) for (state, r), n in seen.items()) / seen.total()

    def score(self, pair):
        priority = abs(self.expected(pair) - self.q[pair])
        if priority > self.settings.threshold * self.largest_reward:
            self.queue[pair] = max(priority, self.queue.get(pair, 0))

    def update(self, pair, outcome, bonus):
        seen, alpha = self.model[pair], self.settings.alpha
        if self.settings.update == "expected":
            self.q[pair] += (alpha or 1) * (self.expected(pair) - self.q[pair])
            return
        alpha = alpha or (1 if len(seen) <= 1 else seen.total() ** -0.6)
        for q, extra in [(self.q, bonus), (self.plain, 0.0)][: 2 if seen else 1]:
            q[pair] += alpha * (outcome[1] + extra + self.gamma * self.best(q, outcome[0]) - q[pair])
