"""A step of each baseline through `tp.learn`, beside SARSA as it is usually written; and what recording costs."""

import numpy as np
from timing import best_of, header, row

import tabplan as tp


class TextbookSarsa:
    def __init__(self, n_states, n_actions, gamma, rng):
        self.q, self.gamma, self.rng, self.waiting = np.zeros((n_states, n_actions)), gamma, rng, None

    def act(self, state):
        values = self.q[state]
        action = self.rng.integers(len(values)) if self.rng.random() < 0.1 else values.argmax()
        self.learn(values[action])
        return action

    def observe(self, state, action, reward, next_state, terminated):
        self.waiting = state, action, reward
        if terminated:
            self.learn(0.0)

    def learn(self, later):
        if self.waiting:
            (state, action, reward), self.waiting = self.waiting, None
            self.q[state, action] += 0.1 * (reward + self.gamma * later - self.q[state, action])


AGENTS = [
    (tp.QLearning(), 1_000_000),
    (tp.Sarsa(), 1_000_000),
    (tp.ExpectedSarsa(), 1_000_000),
    (tp.DoubleQ(), 1_000_000),
    (tp.Sarsa(n_steps=8), 1_000_000),
    (tp.Sarsa(trace=0.9), 1_000_000),
    (tp.MonteCarlo(), 1_000_000),
    (tp.RMax(), 100_000),
    (tp.MBIE(), 100_000),
    (tp.PosteriorSampling(), 5_000),
    (TextbookSarsa, 100_000),
]


def nanoseconds(problem, agent, steps, **options):
    tp.learn(problem, agent, steps=100, **options)
    return f"{best_of(lambda: tp.learn(problem, agent, steps=steps, **options), 2)[0] / steps * 1e9:,.0f}"


def main():
    problems = [tp.load("four-rooms"), tp.load("gym:Taxi-v4")]
    header("Nanoseconds a step", "Steps", "Four rooms", "Taxi")
    for agent, steps in AGENTS:
        name = "SARSA as a plain Python class" if isinstance(agent, type) else f"`{agent}`"
        row(name, f"{steps:,}", *(nanoseconds(problem, agent, steps) for problem in problems))
    for record in False, True:
        times = (nanoseconds(problem, "dyna-q", 100_000, record=record) for problem in problems)
        row(f"`DynaQ()`, with `record={record}`", "100,000", *times)
