"""Worlds on which a planner is scored by its regret. Their exact action values come from NumPy alone.

Regret is what the planner's choices lose against the best action, as a share of what random choices lose. States are
drawn from play that is best four times in five, and random otherwise.
"""

import functools
import itertools
import math
from bisect import bisect

import numba
import numpy as np
from scipy import sparse, stats
from scipy.sparse.linalg import spsolve

import tabplan as tp


class World:
    """`rules(state)` gives, for each action, a list of (chance, next state, reward). A state with none is an end."""

    def __init__(self, starts, rules, gamma):
        self.gamma, self.starts, numbers = gamma, len(starts), {state: k for k, state in enumerate(starts)}
        labels, self.rows = list(starts), []
        for state in labels:
            self.rows.append([[outcome for outcome in outcomes if outcome[0] > 0] for outcomes in rules(state)])
            for outcomes in self.rows[-1]:
                for place, (chance, after, reward) in enumerate(outcomes):
                    if after not in numbers:
                        numbers[after] = len(labels)
                        labels.append(after)
                    outcomes[place] = float(chance), numbers[after], float(reward)
        self.counts = np.array(list(map(len, self.rows)))
        self.first = np.append(0, self.counts.cumsum())
        pairs = list(itertools.chain(*self.rows))
        self.first_outcome = np.cumsum([0, *map(len, pairs)])
        self.chance, self.after, self.reward = map(np.array, zip(*itertools.chain(*pairs)))
        self.P = sparse.csr_array((self.chance, self.after, self.first_outcome), (len(pairs), len(labels)), copy=True)
        self.owner = np.repeat(np.arange(len(labels)), self.counts)

    def _policy(self, weights):
        return sparse.csr_array((weights, (self.owner, np.arange(len(weights)))), self.P.shape[::-1])

    @functools.cached_property
    def q(self):
        """By policy iteration, from the random policy."""
        rewards = np.add.reduceat(self.chance * self.reward, self.first_outcome[:-1])
        weights, before = 1 / self.counts[self.owner], None
        while not np.array_equal(weights, before):
            policy = self._policy(weights)
            system = sparse.identity(len(self.rows)) - self.gamma * policy @ self.P
            q = rewards + self.gamma * self.P @ spsolve(sparse.csc_matrix(system), policy @ rewards)
            scores, before, weights = q + 1e-10 * weights, weights, np.zeros(len(q))
            weights[[a + scores[a:b].argmax() for a, b in itertools.pairwise(self.first) if a < b]] = 1
        self.best = weights
        return q

    def values(self, state):
        return self.q[self.first[state] : self.first[state + 1]]

    def states(self, count, seed=0):
        assert len(self.q)
        chain = min(self.gamma, 0.99) * self._policy(0.8 * self.best + 0.2 / self.counts[self.owner]) @ self.P
        system = sparse.csc_matrix(sparse.identity(len(self.rows)) - chain.T)
        weights = spsolve(system, 1.0 * (np.arange(len(self.rows)) < self.starts)).clip(0) * (self.counts > 0)
        return np.random.default_rng(seed).choice(len(weights), count, p=weights / weights.sum()).tolist()

    def regret(self, choose, decisions):
        """`choose(state, seed)` gives an action."""
        lost = at_random = 0.0
        for seed, state in enumerate(self.states(decisions)):
            values = self.values(state)
            lost += values.max() - values[choose(state, seed)]
            at_random += values.max() - values.mean()
        return lost / at_random

    def python_step(self):
        """A simulator that counts its `steps`."""
        cuts = [[np.cumsum([each[0] for each in outcomes])[:-1].tolist() for outcomes in row] for row in self.rows]
        results = [[[(to, reward, not self.rows[to]) for _, to, reward in each] for each in row] for row in self.rows]
        self.steps = 0

        def step(state, action, rng):
            self.steps += 1
            return results[state][action][bisect(cuts[state][action], rng.random())]

        return tp.Simulator(step, [list(range(count)) for count in self.counts].__getitem__, self.gamma)

    def compiled_step(self, never_repeats=False, wasted_draws=0):
        """Its states are (number, tag). The tag is 0, or a random number that changes nothing but the state."""
        first, counts, first_outcome, after, reward = (
            self.first,
            self.counts,
            self.first_outcome,
            self.after,
            self.reward,
        )
        chance = self.chance

        @numba.njit
        def step(state, action, rng):
            for _ in range(wasted_draws):  # so that the outcome does not rest on the draw that is evenly spread
                rng.random()
            pair, point = first[state[0]] + action, rng.random()
            outcome = first_outcome[pair]
            while outcome < first_outcome[pair + 1] - 1 and point >= chance[outcome]:
                point, outcome = point - chance[outcome], outcome + 1
            tag = rng.random() if never_repeats else 0.0
            return (after[outcome], tag), reward[outcome], counts[after[outcome]] == 0

        return tp.Simulator(step, lambda state: range(counts[state[0]]), self.gamma)

    def table(self):
        def outcomes(state, action):
            return [(chance, to, reward, not self.rows[to]) for chance, to, reward in self.rows[state][action]]

        live = dict.fromkeys(np.flatnonzero(self.counts).tolist(), 1 / np.count_nonzero(self.counts))
        return tp.MDP.from_function(live, lambda state: range(self.counts[state]), outcomes, self.gamma)


def lake(rows="SFFFFFFF FFFFFFFF FFFHFFFF FFFFFHFF FFFHFFFF FHHFFFHF FHFFHFHF FFFHFFFG", gamma=0.99, grip=1 / 3):
    rows, headings = rows.split(), [(0, -1), (1, 0), (0, 1), (-1, 0)]

    def slide(cell, heading, chance):
        row, column = (min(max(at + by, 0), len(rows) - 1) for at, by in zip(cell, headings[heading % 4]))
        return chance, (row, column), rows[row][column] == "G"

    def rules(cell):
        turns = {-1: (1 - grip) / 2, 0: grip, 1: (1 - grip) / 2}
        is_ice = rows[cell[0]][cell[1]] in "SF"
        return [
            [slide(cell, heading + turn, chance) for turn, chance in turns.items()] for heading in range(4 * is_ice)
        ]

    return World([(0, 0)], rules, gamma)


def sailing(size=8):
    """After Vanderbei. The wind shifts, and a leg costs more the nearer it points to the wind."""
    legs = [(0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1)]

    def rules(state):
        x, y, wind = state
        for leg, (east, north) in enumerate(legs if min(x, y) < size - 1 else []):
            angle = min((leg - wind) % 8, (wind - leg) % 8)
            if angle < 4 and 0 <= x + east < size and 0 <= y + north < size:
                cost, shifts = (1 + angle) * math.hypot(east, north), {-1: 0.3, 0: 0.4, 1: 0.3}
                yield [(chance, (x + east, y + north, (wind + shift) % 8), -cost) for shift, chance in shifts.items()]

    return World([(0, 0, wind) for wind in range(8)], rules, 0.98)


def inventory(levels=20, orders=10, mean=4):
    def rules(stock):
        for order in range(min(orders, levels - stock)):
            held, cost = stock + order, 2 * order + 3 * (order > 0)
            chances = [*stats.poisson.pmf(range(held), mean), stats.poisson.sf(held - 1, mean)]
            yield [(p, held - sold, 4 * sold - cost - 0.3 * (held - sold)) for sold, p in enumerate(chances)]

    return World([0], rules, 0.95)


def gambler(goal=32, heads=0.4):
    def rules(cash):
        stakes = range(1, min(cash, goal - cash) + 1)
        return [[(heads, cash + stake, cash + stake == goal), (1 - heads, cash - stake, 0)] for stake in stakes]

    return World([goal // 2], rules, 1.0)


def tangle(states=2000, actions=2, branches=3, ending=0.1, gamma=1.0):
    """A random task, in which a search seldom meets a state twice."""
    rng = np.random.default_rng(0)

    def rules(state):
        for reward in rng.normal(size=actions * (state != "end")):
            onward = [((1 - ending) / branches, to, reward) for to in rng.choice(states, branches, False).tolist()]
            yield [*onward, (ending, "end", reward)]

    return World(range(states), rules, gamma)


def bet(chance, rare, usual, delay=0):
    """A sure 1, or a bet that is settled after so many steps."""

    def rules(state):
        onward = [(1, state + 1, 0)] if state in range(delay) else [(chance, "won", rare), (1 - chance, "lost", usual)]
        return [[(1, "sure", 1 if state == 0 else 0)], onward] if state in range(delay + 1) else []

    return World([0], rules, 1.0)


def machine(wear=25):
    """Run a machine that wears out by chance, service it, or replace it."""

    def rules(age):
        breaks, run = 0.3 * (age / wear) ** 2, 10 - 0.3 * age
        ages = [((1 - breaks) * p, min(age + k, wear), run) for k, p in enumerate([0.3, 0.5, 0.2])]
        return [[*ages, (breaks, 0, -90)], [(0.7, max(age - 5, 0), -3), (0.3, age, -3)], [(1, 0, -25)]]

    return World([0], rules, 0.96)


def queues(room=9):
    """One server, and two queues whose customers cost 1 and 1.6 a step to keep waiting."""

    def rules(state):
        def after(queue, change):
            return tuple(min(max(length + change * (k == queue), 0), room) for k, length in enumerate(state))

        for served, rate in enumerate([0.55, 0.4]):
            events = [(0.25, after(0, 1)), (0.17, after(1, 1)), (rate, after(served, -1)), (0.58 - rate, state)]
            yield [(chance, to, -state[0] - 1.6 * state[1]) for chance, to in events]

    return World([(3, 3)], rules, 0.97)


def dice(goal=40, turns=4):
    """Pig for one: roll on or bank, to reach the goal within a few turns."""

    def rules(state):
        banked, held, turn = state
        if turn == turns or banked + held >= goal:
            return []
        rolls = [(1 / 6, (banked, held + face, turn), banked + held + face >= goal) for face in range(2, 7)]
        return [[(1 / 6, (banked, 0, turn + 1), 0), *rolls], [(1, (banked + held, 0, turn + 1), 0)]]

    return World([(0, 0, 0)], rules, 1.0)


def selling(days=12):
    """Take today's offer, or pay for another day."""

    def rules(state):
        day, offer = state
        offers = [
            (stats.binom.pmf(k, 8, 0.5), (day + 1, min(max(offer + k - 4, 0), 40)), 0.1 - day / 25) for k in range(9)
        ]
        return [[(1, (days, 0), max(offer, 18))], offers] if day < days else []

    return World([(0, offer) for offer in range(14, 24)], rules, 1.0)


def fishery(most=40):
    """Catch some of a stock that grows back by chance, and fastest when it is half full."""

    def rules(stock):
        for catch in range(0, min(stock, 12) + 1, 2) if stock else []:
            left = stock - catch
            births = stats.binom.pmf(range(left + 1), left, 0.5 * (1 - left / most))
            yield [(chance, min(left + born, most), math.sqrt(catch)) for born, chance in enumerate(births)]

    return World([20], rules, 0.95)


def seats(count=12, days=30):
    """Set a fare each day. The higher it is, the less likely a sale, and unsold seats are worth nothing."""

    def rules(state):
        left, day = state
        for fare in [2, 4, 6, 8, 10] if left and day < days else []:
            sells = math.exp(-fare / (4 + day / 8))
            yield [(sells, (left - 1, day + 1), fare), (1 - sells, (left, day + 1), 0)]

    return World([(count, 0)], rules, 1.0)


def ledge(length=10, height=4):
    """Walk along a drop, in gusts that blow towards it."""

    def rules(cell):
        def land(chance, east, north):
            x, y = min(max(cell[0] + east, 0), length), min(cell[1] + north, height)
            return (chance, "fallen", -40) if y < 0 else (chance, (x, y), -1)

        moves = [] if cell == "fallen" or cell == (length, 0) else [(1, 0), (-1, 0), (0, 1), (0, -1)]
        return [[land(0.85, east, north), land(0.15, east, north - 1)] for east, north in moves]

    return World([(0, 0)], rules, 0.98)


# The default planner was developed on these two groups, and on mazes and chains.
SEVEN = {
    "lake": lake,
    "sailing": sailing,
    "inventory": inventory,
    "gambler": gambler,
    "tangle": tangle,
    "rare gain": lambda: bet(0.05, 40, 0),
    "rare loss": lambda: bet(0.05, -40, 2),
}
OTHERS = {"queues": queues, "dice": dice, "selling": selling, "late rare gain": lambda: bet(0.01, 250, 0, delay=3)}

# No setting was chosen with these in view.
HELD_OUT = {
    "machine": machine,
    "lake, no discount": lambda: lake("SFFFFH FFHFFF FFFFHF HFFFFF FFHFFH FFFFFG", 1.0, 0.7),
    "fishery": fishery,
    "seats": seats,
    "ledge": ledge,
}
