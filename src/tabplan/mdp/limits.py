"""The limits on a problem, and the checks that every form of one shares."""

from ..runtime.errors import InputError

MAX_STATES = 50_000_000
MAX_PAIRS = 200_000_000
MAX_OUTCOMES = 500_000_000
MAX_EVENTS = 50_000_000_000  # of a model of events, over all its pairs
MAX_PYTHON_EVENTS = 500_000_000  # the same, where its transition is not compiled
MAX_DISTRIBUTION = 1_000_000  # events of one of SciPy's distributions, or of several together
MOST_STORED = 100_000_000  # outcomes of a model of events, unless the user chooses. They take 2 GB
MAX_PLAYERS = 32
LARGEST_REWARD = 1e100


def check_size(states: int = 0, pairs: int = 0, outcomes: int = 0) -> None:
    """Refuse a problem that is past a limit. Call this before allocating for it."""
    for kind, count, limit in [
        ("states", states, MAX_STATES),
        ("state-action pairs", pairs, MAX_PAIRS),
        ("outcomes", outcomes, MAX_OUTCOMES),
    ]:
        if count > limit:
            raise InputError(f"the problem has {count:,} {kind}, and the limit is {limit:,}.")


def check_ending(reward: object, terminated: object) -> None:
    """Any value is true or false to Python, which would hide two slips: text, and the reward in this place."""
    is_swapped = type(reward).__name__ == "bool" and (isinstance(terminated, float) or terminated not in (0, 1))
    if is_swapped or isinstance(terminated, str):
        raise ValueError(f"terminated must be true or false, not {terminated!r}")
