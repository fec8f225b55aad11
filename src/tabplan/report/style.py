"""One look for every picture. Figures are made without pyplot, so they need no screen and leak no state."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999"]
DASHES = ["-", "--", "-.", ":"]


def new_figure(width: float = 6.4, height: float = 4.0, rows: int = 1, columns: int = 1) -> tuple["Figure", Any]:
    """A figure, and a flat array of its axes."""
    from matplotlib.figure import Figure  # only now: it takes longer to import than most jobs take to run

    figure = Figure((width, height), dpi=130, layout="constrained")
    axes = figure.subplots(rows, columns, squeeze=False).ravel()
    for axis in axes:
        axis.spines[["top", "right"]].set_visible(False)
    return figure, axes


def shortened(text: str, longest: int) -> str:
    return text if len(text) <= longest else text[: longest - 1] + "\u2026"


def literal(label: object, longest: int = 60) -> str:
    """A user's label, safe from being typeset as mathematics, or hidden from a legend."""
    text = shortened(str(label), longest)
    return (" " if text.startswith("_") else "") + text.replace("$", r"\$")


def pen(index: int) -> dict[str, str]:
    return {"color": COLOURS[index % len(COLOURS)], "linestyle": DASHES[index // len(COLOURS) % len(DASHES)]}
