"""Lets results draw, save and show themselves. The work is `report`'s, and is imported only when asked for."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Shown:
    def plot(self, name: str | None = None) -> "Figure":
        """A Matplotlib figure: the main one, or the one that `save` writes under that name."""
        from ..report import results

        return results.plot(self, name)

    def save(self, folder: str | Path, format: str = "csv") -> list[Path]:
        """Write this result's tables, as "csv" or "parquet", and its pictures. Return the files."""
        from ..report import results

        return results.save(self, Path(folder), format)

    def _repr_html_(self) -> str:
        from ..report import results

        return results.html(self)
