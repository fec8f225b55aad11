"""Optimal values by trying every policy, in exact fractions."""

import itertools
import math
from fractions import Fraction

UNDEFINED = "undefined"


def solve_linear(matrix, right):
    rows = [[*row, value] for row, value in zip(matrix, right)]
    for column in range(len(rows)):
        pivot = next(index for index in range(column, len(rows)) if rows[index][column])
        rows[column], rows[pivot] = rows[pivot], rows[column]
        rows[column] = [entry / rows[column][column] for entry in rows[column]]
        for index, row in enumerate(rows):
            if index != column:
                rows[index] = [entry - row[column] * lead for entry, lead in zip(row, rows[column])]
    return [row[-1] for row in rows]


def policy_values(outcomes, policy, gamma):
    """By state: a fraction, plus or minus infinity, or UNDEFINED."""
    states = list(outcomes)
    reward = {s: sum(p * r for p, _, r, _ in outcomes[s][policy[s]]) for s in states}
    chance = {(s, t): Fraction(0) for s in states for t in states}
    for s in states:
        for p, t, _, ended in outcomes[s][policy[s]]:
            chance[s, t] += 0 if ended else gamma * p
    reach = {s: {s} for s in states}
    for _ in states:
        reach = {s: reach[s] | {t for u in reach[s] for t in states if chance[u, t]} for s in states}

    fate = {}  # of each state that recurs for ever
    for s in states:
        if all(s in reach[t] and sum(chance[t, u] for u in states) == 1 for t in reach[s]):
            group = sorted(reach[s])
            balance = [[chance[u, t] - (u == t) for u in group] for t in group[1:]]
            shares = solve_linear([[Fraction(1)] * len(group), *balance], [1] + [0] * len(balance))
            gain = sum(share * reward[t] for share, t in zip(shares, group))
            fate[s] = math.copysign(math.inf, gain) if gain else UNDEFINED if any(map(reward.get, group)) else 0
    values = {}
    for s in states:
        if fates := {fate[t] for t in reach[s] if fate.get(t)}:
            values[s] = fates.pop() if len(fates) == 1 else UNDEFINED
        elif s in fate:
            values[s] = Fraction(0)
    rest = [s for s in states if s not in values]
    solved = solve_linear([[(s == t) - chance[s, t] for t in rest] for s in rest], [reward[s] for s in rest])
    return values | dict(zip(rest, solved))


def optimal_values(outcomes, gamma):
    """The best of the defined values by state, and whether any policy's value is undefined."""
    every = [
        policy_values(outcomes, dict(zip(outcomes, choice)), gamma) for choice in itertools.product(*outcomes.values())
    ]
    best = {s: max((values[s] for values in every if values[s] != UNDEFINED), default=UNDEFINED) for s in outcomes}
    return best, any(UNDEFINED in values.values() for values in every)


def average_rewards(outcomes, policy):
    """By state: the long-run reward of a step, as the limit of (1 - gamma) times the value. Ended episodes earn 0."""
    gap = Fraction(1, 10**40)
    return {state: round(gap * value, 20) for state, value in policy_values(outcomes, policy, 1 - gap).items()}
