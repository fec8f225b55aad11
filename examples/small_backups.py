"""Prioritized sweeping with small backups (van Seijen and Sutton, 2013).

The queue holds states whose values have changed. Taking one off corrects each predecessor by that change alone,
so a backup costs the same however many successors its pair has.
"""

from typing import NamedTuple

import numpy as np

import tabplan as tp


@tp.part
class ChangedStates(NamedTuple):
    queue: tp.Heap
    told: np.ndarray  # by state: the value that its predecessors know of
    owed: np.ndarray  # by pair: the correction that it has yet to get
    is_waiting: np.ndarray  # by pair
    waiting: np.ndarray  # a stack of those pairs, with its height in place 0

    def choose(self, agent, rng):
        while self.waiting[0] == 0:
            state = self.queue.pop()
            if state == tp.NONE:
                return tp.NONE
            self.pass_on(agent, state)
        pair = self.waiting[self.waiting[0]]
        self.waiting[0] -= 1
        self.is_waiting[pair] = False
        return pair

    def pass_on(self, agent, state):
        change = agent.values.best[state] - self.told[state]
        self.told[state] = agent.values.best[state]
        link = agent.model.first_predecessor(state)
        while link:
            pair, probability, link = agent.model.predecessor(link)
            self.owed[pair] += agent.gamma * probability * change
            if not self.is_waiting[pair]:
                self.waiting[0] += 1
                self.waiting[self.waiting[0]], self.is_waiting[pair] = pair, True

    def observed(self, agent, pair):
        self.updated(agent, pair)

    def updated(self, agent, pair):
        self.owed[pair] = 0.0
        state = agent.values.pair_state[pair]
        change = abs(agent.values.best[state] - self.told[state])
        if change > 1e-9 * agent.seen.reward_scale():
            self.queue.push(state, change)


@tp.part
class SmallBackup(NamedTuple):
    def direct(self, agent, pair, successor, reward):
        return agent.model.expected(pair, agent.gamma, agent.search.told)

    def backup(self, agent, pair, rng):
        return agent.values.q[pair] + agent.search.owed[pair]


def changed_states(space):
    states, pairs = len(space.states), space.pairs
    by_pair = np.zeros(pairs), np.zeros(pairs, bool), np.zeros(pairs + 1, int)
    return ChangedStates(tp.Heap.empty(states), np.zeros(states + 1), *by_pair)


agent = tp.Dyna(search=changed_states, update=SmallBackup())
