"""The perishable inventory through `from_events` and `from_function`: whole processes, with building and solving."""

import collections
import os
import sys
import tempfile

import numpy as np
from timing import HERE, header, in_fresh_process, row

import tabplan as tp


def keeps_three(state, order, demand):
    old = max(state.old - demand, 0)
    middle = max(min(state.middle, state.old + state.middle - demand), 0)
    left = state.old + state.middle + state.fresh - demand
    fresh = max(min(state.fresh, left), 0)
    return (order, state.arriving, fresh, middle), 3 * order + 5 * max(-left, 0) + 7 * old + fresh + middle


def remaining(stock, older, demand):
    """Of one day's stock, where all that is older is sold first."""
    return max(min(stock, stock + older - demand), 0)


def keeps_four(state, order, demand):
    arriving, fresh, second, third, old = state
    kept = (
        remaining(fresh, second + third + old, demand),
        remaining(second, third + old, demand),
        remaining(third, old, demand),
    )
    short = max(demand - fresh - second - third - old, 0)
    return (order, arriving, *kept), 3 * order + 5 * short + 7 * max(old - demand, 0) + sum(kept)


def keeps_five(state, order, demand):
    arriving, fresh, second, third, fourth, old = state
    kept = (
        remaining(fresh, second + third + fourth + old, demand),
        remaining(second, third + fourth + old, demand),
        remaining(third, fourth + old, demand),
        remaining(fourth, old, demand),
    )
    short = max(demand - fresh - second - third - fourth - old, 0)
    return (order, arriving, *kept), 3 * order + 5 * short + 7 * max(old - demand, 0) + sum(kept)


DAYS = {
    3: (keeps_three, "arriving fresh middle old"),
    4: (keeps_four, "arriving fresh second third old"),
    5: (keeps_five, "arriving fresh second third fourth old"),
}


def demands():
    """A gamma distribution of shape 4, rounded, by its closed form: importing SciPy would blur the times."""
    edges = np.arange(40) + 0.5
    below = 1 - np.exp(-edges) * (1 + edges + edges**2 / 2 + edges**3 / 6)
    return dict(enumerate(np.diff([0, *below, 1]).tolist()))


def from_events(days):
    transition, names = DAYS[days]
    mdp = tp.MDP.from_events(
        dict.fromkeys(names.split(), range(11)), range(11), demands(), transition, 0.99, minimize=True
    )
    assert not any("compiled" in note for note in mdp.notes), mdp.notes
    return mdp


def from_function(days):
    (transition, names), chances = DAYS[days], demands().items()
    State = collections.namedtuple("State", names)

    def outcomes(state, order):
        state = State._make(state)
        return [(chance, *transition(state, order, demand)) for demand, chance in chances]

    return tp.MDP.from_function((0,) * (days + 1), range(11), outcomes, 0.99, minimize=True)


def measure(builder, days, cache):
    code = f"import bench_events as b; s = b.tp.solve(b.{builder}({days})); assert s.converged; print(s.start_value)"
    seconds, megabytes, (cost,) = in_fresh_process(code, cwd=HERE, env=os.environ | {"NUMBA_CACHE_DIR": cache})
    return seconds, megabytes, float(cost)


def main(largest_listed=4):
    header("Days", "States", "First run, s", "Later, s", "MB", "from_function, s", "Its MB", "Cost")
    for days in DAYS:
        with tempfile.TemporaryDirectory() as cache:
            first, (later, megabytes, cost) = (
                measure("from_events", days, cache)[0],
                measure("from_events", days, cache),
            )
            theirs = measure("from_function", days, cache) if days <= largest_listed else (np.nan, np.nan, cost)
        assert abs(theirs[2] - cost) < 2e-6
        row(days, f"{11 ** (days + 1):,}", first, later, round(megabytes), theirs[0], f"{theirs[1]:.0f}", f"{cost:.6f}")


if __name__ == "__main__":
    main(int(sys.argv[1]))
