"""A figure that a notebook can show."""

import io

from matplotlib.figure import Figure


class SelfShowingFigure(Figure):
    """A notebook learns to show plain figures only once pyplot has been used, which ours never do."""

    def _repr_png_(self) -> bytes:
        self.savefig(png := io.BytesIO(), format="png")
        return png.getvalue()
