"""The two backups of the chapter, and the small searches around them. Every method uses these."""

from ..runtime.marks import inlined
from ..runtime.primitives import if_so, unsigned, word
from ..runtime.types import Floats, Indices


@inlined
def sample_backup(old: float, step_size: float, reward: float, gamma: float, next_value: float) -> float:
    """Move `old` towards what one transition says that it is worth."""
    return old + step_size * (reward + gamma * next_value - old)


@inlined
def expected_backup(
    reward: float, gamma: float, weights: Floats, successors: Indices, begin: int, end: int, values: Floats
) -> float:
    """The expected reward, plus the discounted values of outcomes `begin` to `end` by their weights."""
    total = 0.0
    for outcome in range(unsigned(begin), unsigned(end)):
        total += weights[outcome] * values[successors[outcome]]
    return reward + gamma * total


@inlined
def largest(numbers: Floats, begin: int, end: int) -> float:
    best: float = numbers[begin]
    for index in range(unsigned(begin + 1), unsigned(end)):
        best = max(best, numbers[index])
    return best


@inlined
def first_past(weights: Floats, begin: int, end: int, point: float) -> int:
    """The index from `begin` to `end` at which the running sum of `weights` passes `point`."""
    chosen = begin
    for index in range(unsigned(begin), unsigned(end - 1)):
        point -= weights[index]
        chosen += point >= 0
        if end - index > 4 and point < 0:  # near the end, going on is cheaper than a mispredicted exit
            break
    return unsigned(chosen)


@inlined
def first_above(running_sum: Floats, begin: int, end: int, point: float) -> int:
    """As `first_past`, from the running sum itself. It is a binary search with no branch on the numbers."""
    low, count = word(begin), word(end - begin)
    while count > 1:
        half = count >> 1
        low, count = low + if_so(running_sum[low + half - word(1)] <= point, half), count - half
    return unsigned(low)


@inlined
def bisect(running_sum: Floats, count: int, share: float) -> int:
    """The weight that `share` of the total falls on, from a running sum of `count` weights that starts at 0."""
    return first_above(running_sum, 1, count + 1, share * running_sum[count]) - 1
