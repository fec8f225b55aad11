"""What every result can do: draw, save and show itself."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..report import results
from ..report.tables import to_frame
from ..report.views import View
from ..runtime.errors import choose

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Shown(ABC):
    @abstractmethod
    def view(self) -> View:
        """The lines, tables and pictures that the terminal, the files and the HTML are all made from."""

    def plot(self, name: str | None = None) -> "Figure":
        """A Matplotlib figure: the main one, or the one that `save` writes under that name."""
        return results.plot(self.view(), name)

    def to_frame(self, name: str | None = None) -> Any:
        """A pandas data frame: the main table, or the one that `save` writes under that name."""
        view = self.view()
        return to_frame(choose("table", name or [*view.shown_tables, *view.tables][0], view.tables)())

    def save(self, folder: str | Path, format: str = "csv") -> list[Path]:
        """Write this result's tables, as "csv" or "parquet", and its pictures. Return the files."""
        return results.save(self.view(), Path(folder), format)

    def _repr_html_(self) -> str:
        return results.html(self.view())
