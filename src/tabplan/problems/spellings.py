"""Labels that are spelt differently and look the same.

Labels stay as typed. But a tool may write one label in two ways, as pandas does with 1 and 1.0 where a column has gaps.
"""

import unicodedata
import warnings

import numpy as np

from ..core.errors import some_of
from ..core.types import Indices, Label


def _text(label: Label) -> str:
    text = str(np.float32(label) if isinstance(label, float) and abs(label) < 1e38 else label)
    return unicodedata.normalize("NFC", text)


def unify(labels: list[Label], acted: int, columns_meet: bool, source: str) -> tuple[list[Label], Indices | None]:
    """The distinct labels, and where each given one is among them, or None if they all are distinct.

    Those from `acted` on stand only as next states. `columns_meet` is whether any next state is one of the others.
    Look-alikes that may be meant to differ are kept apart, with a warning.
    """
    texts = list(map(_text, labels))
    looks = [unicodedata.normalize("NFKC", text).casefold().removesuffix(".0") for text in texts]
    if len(set(looks)) == len(labels):
        return labels, None
    first_with_look: dict[str, int] = {}
    first_with_text: dict[str, int] = {}
    same, doubts = np.arange(len(labels)), []
    for index, (label, text, look) in enumerate(zip(labels, texts, looks)):
        like, twin = first_with_look.setdefault(look, index), first_with_text.setdefault(text.removesuffix(".0"), index)
        are_words = isinstance(label, str) and isinstance(labels[twin], str)
        is_respelt = twin < acted <= index and not (are_words and columns_meet)
        if twin != index and (is_respelt or (are_words and text == texts[twin])):
            same[index] = same[twin]
        elif like != index:
            doubts.append((labels[like], label))
    if doubts:
        warnings.warn(f"{source}: these labels look alike, and are kept apart: {some_of(doubts, 3)}.", stacklevel=2)
    kept, positions = np.unique(same, return_inverse=True)
    return [labels[index] for index in kept.tolist()], positions.astype(np.int32)
