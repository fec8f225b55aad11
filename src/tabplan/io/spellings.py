"""Labels that are spelt differently and look the same. They stay as typed, unless a tool has plainly respelt them."""

import re
import unicodedata
import warnings

import numpy as np

from ..mdp.labels import Labels
from ..runtime.errors import some_of
from ..runtime.types import Indices, Label


def _text(label: Label) -> str:
    if isinstance(label, tuple):
        return str(tuple(map(_text, label)))
    text = str(label)
    return text[:-2] if text.endswith(".0") and re.fullmatch(r"-?\d+\.0", text) else text


def match_columns(labels: list[Label], acted: int) -> Indices:
    """Each label's position, where those from `acted` on are a whole column of next states, with no state in it.

    That is what pandas makes of numbers once a column has a gap or a word: 1 becomes 1.0, or "1".
    """
    states = {_text(label): position for position, label in enumerate(labels[:acted])}
    later = [states.get(_text(label), position) for position, label in enumerate(labels[acted:], acted)]
    return np.array([*range(acted), *later])


def as_spelt(label: Label, labels: Labels) -> Label:
    """A label that the user names, as the table spells it."""
    return label if label in labels else next((known for known in labels if _text(known) == _text(label)), label)


def unify(labels: list[Label], same: Indices | None, source: str) -> tuple[list[Label], Indices | None]:
    """The distinct labels, and where each given one is among them, or None if they all are distinct.

    `same` says which are known to be one. So are the two Unicode forms of an accent. Other look-alikes get a warning.
    """
    looks = [unicodedata.normalize("NFKC", _text(label)).casefold() for label in labels]
    if len(set(looks)) == len(labels):
        return labels, None
    same, doubts = np.arange(len(labels)) if same is None else same, []
    first_with_look: dict[str, int] = {}
    first_composed: dict[Label, int] = {}
    for position, (label, look) in enumerate(zip(labels, looks)):
        if isinstance(label, str) and same[position] == position:
            same[position] = first_composed.setdefault(unicodedata.normalize("NFC", label), position)
        if (earlier := first_with_look.setdefault(look, position)) != position == same[position]:
            doubts.append((labels[earlier], label))
    if doubts:
        warnings.warn(f"{source}: these labels look alike, and are kept apart: {some_of(doubts, 3)}.", stacklevel=2)
    kept, positions = np.unique(same[same], return_inverse=True)
    return [labels[position] for position in kept.tolist()], positions.astype(np.int32)
