"""SARSA as an update rule: a step is learned from once the next action is known."""

from typing import NamedTuple

import numpy as np

import tabplan as tp


@tp.part
class Sarsa(NamedTuple):
    alpha: float
    waiting: np.ndarray  # the pair of the latest step, or NONE, and the state that it led to
    reward: np.ndarray  # that step's

    def direct(self, agent, pair, successor, reward):
        self.waiting[0], self.waiting[1], self.reward[0] = pair, successor, reward
        return agent.values.q[pair]

    def on_action(self, agent, pair):
        self.learn(agent, agent.values.q[pair])

    def on_episode_end(self, agent, terminated):
        # An episode that was cut has no next action, so its last step counts on the best one.
        self.learn(agent, 0.0 if terminated else agent.values.best[self.waiting[1]])

    def learn(self, agent, next_value):
        pair, self.waiting[0] = self.waiting[0], tp.NONE
        if pair != tp.NONE:
            agent.values.q[pair] += self.alpha * (self.reward[0] + agent.gamma * next_value - agent.values.q[pair])

    def backup(self, agent, pair, rng):
        return agent.values.q[pair]


agent = tp.Dyna(update=Sarsa(0.5, np.full(2, tp.NONE), np.zeros(1)), planning_steps=0)

if __name__ == "__main__":
    for name, settings in {"SARSA": agent, "Q-learning": tp.QLearning(alpha=0.5)}.items():
        returns = tp.learn("gym:CliffWalking-v1", settings, episodes=500).episodes["return"]
        print(f"{name:>10}: mean return in the last 100 episodes on the cliff: {returns[-100:].mean():.0f}")
