"""Checks of what every estimate assumes: that the state holds all that matters, and that the world did not change.

Each asks whether some context helps to predict a row's outcome, given its pair. The rows before it predict a row
twice, with the context and without. If the context is of no use, what it adds to the prediction is unrelated to the
error that was made without it, and their products add up to a martingale. Scaled by their own size, they need no
assumption about the noise, so that a rare event raises no false alarm.
"""

import numpy as np

from ..runtime.grouping import groups, inverse
from ..runtime.types import NONE, Floats, Indices
from .model import Model

_ALARM = 3.7  # standard errors. There are 15 tests, and a log that is sound should fail one a few times in a thousand
_SIGNS = 3
_PRIOR_ROWS = 4


def broken_assumptions(model: Model, values: Floats) -> list[str]:
    evidence, log = model.evidence, model.evidence.log
    rows, previous, by_time = log.timeline
    outcome = evidence.outcome[rows]
    pair, successor = evidence.outcome_pair[outcome], evidence.successor[outcome]
    # Random signs tell next states apart, even those that are worth the same.
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (_SIGNS, len(values) + 2))
    later = np.append(values, (0.0, model.unknown_value))
    seen = np.vstack([_scaled(log.reward[rows]), _scaled(later[successor]), signs[:, successor]])

    notes, follow = [], np.flatnonzero(previous != NONE)
    before = {"state": log.state[previous[follow]], "action": log.action[previous[follow]]}
    if found := _predictive(seen[:, follow], pair[follow], before):
        finer = "finer bins" if log.edges else "more columns"
        notes.append(
            f"The previous {' and the previous '.join(found)} still predict{'s' * (len(found) == 1)} what follows an "
            f"action, so the state leaves out something that matters. Estimates may be off by more than their "
            f"intervals. A state with {finer} may mend that."
        )
    if _predictive(seen, pair, {"half": np.arange(len(rows)) >= len(rows) / 2}):
        sure = "" if by_time else "if its rows are in order of time, "
        notes.append(
            f"The early and late rows of the log disagree on what follows an action, so {sure}the world has changed. "
            "Estimates are for a blend of the two. Try a fit of the late rows alone."
        )
    return notes


def _scaled(numbers: Floats) -> Floats:
    return np.asarray((numbers - numbers[0]) / (np.ptp(numbers) or 1.0))


def _predictive(seen: Floats, pair: Indices, contexts: dict[str, Indices]) -> list[str]:
    """The contexts that predict what was `seen`: in a way of their own for each pair, or in one way for all."""
    if len(pair) == 0:
        return []
    expected, known = _so_far(seen, pair)
    errors = (seen - expected) * (known > 0)
    usual = _so_far(errors[:2], np.zeros_like(pair))[0]

    # Until a rare event comes, errors are small and alike. So half of their size is taken from all of the pair's rows.
    sizes = (errors**2 + np.array([np.bincount(pair, row) for row in errors**2])[:, pair] / np.bincount(pair)[pair]) / 2

    def predicts(context: Indices) -> bool:
        in_pair = _helps(*_so_far(seen, pair * (int(context.max()) + 1) + context), expected, errors, sizes)
        return in_pair or _helps(*_so_far(errors[:2], context), usual, errors[:2], sizes[:2])

    return [name for name, context in contexts.items() if predicts(context.astype(np.int64))]


def _helps(with_context: Floats, rows: Indices, without: Floats, errors: Floats, sizes: Floats) -> bool:
    """Whether it helps with the reward, with the next state's value, or with the signs taken together."""
    added = (with_context - without) * (rows / (rows + _PRIOR_ROWS))
    totals, variances = (np.einsum("ij,ij->i", *factors) for factors in ((added, errors), (added**2, sizes)))
    # Where there are few next states, the signs all say the same, so their errors add up in full.
    totals, spreads = (np.append(each[:2], each[2:].sum()) for each in (totals, np.sqrt(variances)))
    return bool((totals > _ALARM * spreads + 1e-9).any())


def _so_far(seen: Floats, keys: Indices) -> tuple[Floats, Indices]:
    """For each row, the mean of the earlier rows with its key, and their number."""
    group, distinct = groups(keys, int(keys.max()) + 1)
    order = np.argsort(group.astype(np.min_scalar_type(len(distinct))), kind="stable")  # short keys sort fastest
    sums = np.zeros((len(seen), len(keys) + 1))
    np.cumsum(seen.take(order, 1), 1, out=sums[:, 1:])
    sizes, place = np.bincount(group), inverse(order)
    first = (np.cumsum(sizes) - sizes)[group]
    return (sums.take(place, 1) - sums.take(first, 1)) / np.maximum(place - first, 1), place - first
