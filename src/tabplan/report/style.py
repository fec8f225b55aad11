"""One look for every picture. Figures are made without pyplot, so they need no screen and leak no state."""

import math
import re
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999"]
DASHES = ["-", "--", "-.", ":"]
_TRIANGLES = {"v": "\u25bc", "^": "\u25b2"}


def new_figure(width: float = 6.4, height: float = 4.0, rows: int = 1, columns: int = 1) -> tuple["Figure", Any]:
    """A figure, and a flat array of its axes."""
    from .figure import SelfShowingFigure  # only now: Matplotlib takes longer to import than most jobs take to run

    figure = SelfShowingFigure((width, height), dpi=130, layout="constrained")
    axes = figure.subplots(rows, columns, squeeze=False).ravel()
    for axis in axes:
        axis.spines[["top", "right"]].set_visible(False)
    return figure, axes


def in_own_terms(title: str, minimize: bool) -> str:
    """A title that speaks of costs, where the problem does."""
    return re.sub("reward|return|value", "cost", title) if minimize else title


def mark_infinite(axis: Any, x: Any, y: Any, offset: int = 0, **look: Any) -> str:
    """Put a triangle at the edge for each infinite `y`, which Matplotlib would drop. Return a key to them.

    Each `offset` moves them a little inwards, so that those of several curves can all be seen.
    """
    found, inset = [], 0.02 + 0.035 * (offset % 8)
    for name, value, marker, height in ("\u2212\u221e", -math.inf, "v", inset), ("+\u221e", math.inf, "^", 1 - inset):
        if (here := y == value).any():
            axis.plot(x[here], [height] * here.sum(), marker, transform=axis.get_xaxis_transform(), **look)
            found.append(f"{_TRIANGLES[marker]} {name}")
    return ", ".join(found)


def shortened(text: str, longest: int) -> str:
    return text if len(text) <= longest else text[: longest - 1] + "\u2026"


def literal(label: object, longest: int = 60) -> str:
    """A user's label, safe from being typeset as mathematics, or hidden from a legend."""
    text = shortened(str(label), longest)
    return (" " if text.startswith("_") else "") + text.replace("$", r"\$")


def pen(index: int) -> dict[str, str]:
    return {"color": COLOURS[index % len(COLOURS)], "linestyle": DASHES[index // len(COLOURS) % len(DASHES)]}
