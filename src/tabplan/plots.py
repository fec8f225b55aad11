"""The pieces that tabplan's own pictures are made of, for figures of your own."""

from .report.curves import draw_band, draw_comparison
from .report.maps import draw_arrows, draw_map, map_figure, policy_figure, updates_figure
from .report.style import COLOURS, new_figure

__all__ = [
    "COLOURS",
    "draw_arrows",
    "draw_band",
    "draw_comparison",
    "draw_map",
    "map_figure",
    "new_figure",
    "policy_figure",
    "updates_figure",
]
