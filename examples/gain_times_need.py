"""Replay the pair with the highest gain times need (Mattar and Daw, 2018), one step at a time.

Gain is how much a backup would improve the choice in its state. Need is how often the agent expects to be there.
"""

from typing import NamedTuple

import numpy as np

import tabplan as tp


@tp.part
class GainTimesNeed(NamedTuple):
    need: np.ndarray  # by state: discounted visits from where the agent stands

    def observed(self, agent, pair):
        """Bring the need up to date with a few sweeps. The end of an episode leads back to the start."""
        values, end = agent.values, len(self.need) - 1
        for _ in range(3):
            for state in range(end + 1):
                arriving = 1.0 if state == values.pair_state[pair] else 0.0
                arriving += self.need[end] if state == agent.seen.starts[0] else 0.0
                link = agent.model.first_predecessor(state)
                while link:
                    source, probability, link = agent.model.predecessor(link)
                    taken = self.need[values.pair_state[source]] * self.chance(values, source)
                    arriving += agent.gamma * probability * taken
                self.need[state] = arriving

    def chance(self, values, pair):
        """Of taking `pair`, for an epsilon-greedy agent."""
        state = values.pair_state[pair]
        begin, end, ties = values.first_pair[state], values.first_pair[state + 1], 0
        for other in range(begin, end):
            ties += values.q[other] == values.best[state]
        return 0.1 / (end - begin) + 0.9 * (values.q[pair] == values.best[state]) / ties

    def gain(self, agent, pair):
        """What the new best action earns over the old policy, both by the new values."""
        values, state = agent.values, agent.values.pair_state[pair]
        target = agent.update.target(agent, pair)
        best, old_policy = target, 0.0
        for other in range(values.first_pair[state], values.first_pair[state + 1]):
            value = target if other == pair else values.q[other]
            best, old_policy = max(best, value), old_policy + self.chance(values, other) * value
        return best - old_policy + 1e-10 if abs(target - values.q[pair]) > 1e-9 * agent.seen.reward_scale() else 0.0

    def choose(self, agent, rng):
        chosen, highest = tp.NONE, 0.0
        for index in range(agent.seen.pair_count()):
            pair = agent.seen.recall(index)
            worth = self.gain(agent, pair) * (self.need[agent.values.pair_state[pair]] + 1e-10)
            if worth > highest:
                chosen, highest = pair, worth
        return chosen


agent = tp.Dyna(search=lambda space: GainTimesNeed(np.zeros(len(space.states) + 1)), update="expected")
