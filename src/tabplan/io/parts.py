"""Labels that are made from a table's cells: from several columns, and from numbers that are cut into bins."""

from collections.abc import Mapping

import numpy as np

from ..mdp.bins import BinnedLabels, Cuts
from ..mdp.labels import Labels
from ..runtime.grouping import groups, inverse
from ..runtime.types import Floats, Indices, Label
from .cells import Encoded, Sheet


def join_parts(sheet: Sheet, column: str, binned: Mapping[str, Encoded]) -> None:
    """Make one column of tuples. A row in which any part is empty is empty."""
    parts = [binned[name] if name in binned else sheet.encoded(name) for name in sheet.parts[column]]
    if len(parts) == 1:
        sheet.recode(column, parts[0])
        return
    codes, labels = np.zeros(len(sheet), np.int32), [tuple[Label, ...]()]
    for more, cells in parts:
        codes, keys = groups(codes.astype(np.int64) * len(cells) + more, len(labels) * len(cells))
        labels = [(*labels[key // len(cells)], cells[key % len(cells)]) for key in keys.tolist()]
    sheet.recode(column, Encoded(codes, ["" if "" in label else label for label in labels]))


def cut(numbers: Floats, cuts: Cuts) -> Encoded:
    """NaN is an empty cell."""
    codes = cuts.positions(numbers).astype(np.int32)
    codes[np.isnan(numbers)] = len(cuts.labels)
    return Encoded(codes, [*cuts.labels, ""])


def in_order_of_bins(labels: Labels, cuts: list[Cuts | None]) -> tuple[Labels, Indices]:
    """The same labels, which also take raw values; and the new position of each, with -1 for -1."""
    tuples = [label if len(cuts) > 1 else (label,) for label in labels]
    keys = []
    for part, own in enumerate(cuts):
        ranks = {} if own is None else {label: rank for rank, label in enumerate(own.labels)}
        keys.append([ranks.setdefault(label[part], len(ranks)) for label in tuples])
    order = np.lexsort(keys[::-1])
    return BinnedLabels(labels.kind, labels.take(order), cuts), np.append(inverse(order), -1).astype(np.int32)
