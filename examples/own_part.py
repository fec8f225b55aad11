"""A search control of your own: replay the path just taken, backwards.

python examples/own_part.py
tabplan learn dyna-maze --agent examples/own_part.py:agent --episodes 5
"""

from typing import NamedTuple

import numpy as np

import tabplan as tp


@tp.part
class Backwards(NamedTuple):
    path: np.ndarray  # a ring of the latest real pairs
    cursor: np.ndarray  # how far back this round of planning has come

    def observed(self, agent, pair):
        self.path[agent.seen.steps() % len(self.path)] = pair
        self.cursor[0] = 0

    def choose(self, agent, rng):
        self.cursor[0] += 1
        if self.cursor[0] >= min(agent.seen.steps(), len(self.path)):
            return tp.NONE
        return self.path[(agent.seen.steps() - self.cursor[0]) % len(self.path)]


search = Backwards(path=np.zeros(1000, int), cursor=np.zeros(1, int))
agent = tp.Dyna(search=search, planning_steps=50)

if __name__ == "__main__":
    tp.check_part(search)
    for name, settings in {"backwards": agent, "random pairs": tp.DynaQ(planning_steps=50)}.items():
        steps = [tp.learn("dyna-maze", settings, episodes=5, seed=seed).episodes["steps"] for seed in range(30)]
        print(f"{name:>12}: mean steps in episodes 1 to 5:", np.mean(steps, axis=0).round())
