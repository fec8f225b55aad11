"""The kernels of RTDP (Barto, Bradtke and Singh, 1995) and labelled RTDP (Bonet and Geffner, 2003)."""

from typing import NamedTuple

import numpy as np

from ..mdp.backup import bisect
from ..mdp.table import Table
from ..runtime.kernels import kernel_with
from ..runtime.marks import part
from ..runtime.primitives import call_python, signed
from ..runtime.rng import Rng
from ..runtime.types import NONE, Flags, Floats, Indices


@part
class Trials(NamedTuple):
    """Values that are never below the truth, over a table that may still be growing."""

    table: Table
    row: Indices  # (states,) each state's place in the table, or NONE until it is expanded
    expand: int  # a Python function that expands a state; 0 where all are
    end: int  # the successor that ends an episode
    starts: Indices
    start_weights: Floats  # as a running sum from 0
    values: Floats
    policy: Indices  # NONE until a state's first update. It is kept through ties
    updates: Indices
    solved: Flags
    marked: Flags  # scratch, all false between calls
    met: Indices  # scratch
    path: Indices  # scratch, as long as the longest trial
    margin: float = 0.0  # what an action must be better by, to replace the policy's

    def is_open(self, state: int) -> bool:
        """Whether `state` has a row, which it gets now if there is room."""
        if self.row[state] == NONE:
            call_python(self.expand, state, 0)
        return bool(self.row[state] != NONE)

    def update(self, state: int, rng: Rng) -> int:
        """Back up `state`, and return a best pair, with ties broken at random; or NONE if it leads nowhere."""
        begin, end = self.table.first_pair[self.row[state]], self.table.first_pair[self.row[state] + 1]
        chosen, best, current, ties = NONE, -np.inf if begin < end else 0.0, -np.inf, 0
        for pair in range(begin, end):
            value = self.table.backup(pair, self.values)
            current = value if signed(pair) == self.policy[state] else current
            wins, ties = rng.wins_at_random(value, best, ties)
            if wins:
                chosen, best = signed(pair), value
        if self.policy[state] == NONE or best - current > self.margin + 1e-15 * abs(best):
            self.policy[state] = chosen
        elif current < best:
            chosen = self.policy[state]
        self.values[state] = min(best, self.values[state])
        self.updates[state] += 1
        return chosen if best > -np.inf else NONE

    def meet_successors(self, pair: int, count: int, pass_solved: bool) -> int:
        for outcome in range(self.table.first_outcome[pair], self.table.first_outcome[pair + 1]):
            state = self.table.successor[outcome]
            if not (state == self.end or self.marked[state] or (pass_solved and self.solved[state])):
                self.marked[state], self.met[count] = True, state
                count += 1
        return count

    def check_solved(self, state: int, residual: float, rng: Rng) -> int:
        """Label all that the policy reaches from `state`, if none of it changes by more than `residual`.

        Otherwise update it all again, backwards. Return the number of updates.
        """
        self.marked[state], self.met[0] = True, state
        head, count, settled = 0, 1, True
        while head < count:
            here, before = self.met[head], self.values[self.met[head]]
            head += 1
            if not self.is_open(here):
                settled = False
            elif self.update(here, rng) != NONE:
                if before - self.values[here] > residual:
                    settled = False
                else:
                    count = self.meet_successors(self.policy[here], count, True)
        for index in range(count - 1, -1, -1):
            here = self.met[index]
            self.marked[here], self.solved[here] = False, settled
            if not settled and self.row[here] != NONE:
                self.update(here, rng)
        return count if settled else 2 * count


@kernel_with(work=lambda trials, *others: others[-1] * (20 + len(trials.table.successor) / len(trials.values)))
def run_trials(trials: Trials, rng: Rng, labelled: bool, residual: float, budget: int) -> tuple[int, bool]:
    """Return the number of updates, and whether every start is labelled as solved."""
    done = 0
    while done < budget:
        state = trials.starts[bisect(trials.start_weights, len(trials.starts), rng.random())]
        for other in trials.starts:
            if not trials.solved[state]:
                break
            state = other
        if trials.solved[state]:
            return done, True
        length = 0
        while state != trials.end and not trials.solved[state] and length < len(trials.path) and done < budget:
            if not trials.is_open(state):
                return done, False
            trials.path[length] = state
            length, done, pair = length + 1, done + 1, trials.update(state, rng)
            # Later states matter less by the discount, so a trial may end by chance.
            if pair == NONE or rng.random() >= max(trials.table.gamma**0.25, 0.9):
                break
            state = signed(trials.table.successor[trials.table.draw(pair, rng)])
        while labelled and length and done < budget:
            length -= 1
            if not trials.solved[trials.path[length]]:
                done += trials.check_solved(trials.path[length], residual, rng)
                if not trials.solved[trials.path[length]]:
                    break
    return done, False


@kernel_with(work=lambda trials, policy: 4 * int(np.count_nonzero(trials.updates)))
def envelope(trials: Trials, policy: Indices) -> int:
    """List in `met` the states that `policy` can reach, and count them. Where it has no pair, it gets a greedy one."""
    head, count = 0, len(trials.starts)
    for index, start in enumerate(trials.starts):
        trials.marked[start], trials.met[index] = True, start
    while head < count:
        state = trials.met[head]
        head += 1
        if policy[state] == NONE and trials.row[state] != NONE:
            pair, value = trials.table.best(trials.row[state], trials.values)
            policy[state] = pair if value > -np.inf else signed(trials.table.first_pair[trials.row[state]])
        if policy[state] != NONE:
            count = trials.meet_successors(policy[state], count, False)
    for index in range(count):
        trials.marked[trials.met[index]] = False
    return count
