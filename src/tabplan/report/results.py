"""Drawing, saving and showing the view of any result."""

import io
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

from ..io.folders import replacing_results
from ..runtime.errors import InputError, choose
from . import page, views
from .tables import by_variable, write_tables

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def plot(view: views.View, name: str | None = None) -> "Figure":
    pictures = view.pictures
    if not pictures:
        raise InputError("this result has no picture.")
    return choose("picture", name or next(iter(pictures)), pictures)()


def html(view: views.View) -> str:
    return _body(view, _rendered(view), "h3", 20)


def save(view: views.View, folder: Path, format: str = "csv") -> list[Path]:
    suffix = choose("format", format, {"csv": ".csv", "parquet": ".parquet"})
    with replacing_results(folder, view.beside_runs, view.kept_files) as scratch:
        write_tables(view.tables, scratch, suffix)
        for name, png in (pictures := _rendered(view)).items():
            (scratch / f"{name}.png").write_bytes(png)
        for name, write in view.more_files.items():
            write(scratch / name)
        if view.has_page:
            (scratch / "report.html").write_text(page.document(view.title, _body(view, pictures, "h1", 500)), "utf-8")
        return [folder / file.name for file in sorted(scratch.iterdir())]


def _rendered(view: views.View) -> dict[str, bytes]:
    pictures = {}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # a label in a script that the font lacks
        for name, draw in view.pictures.items():
            draw().savefig(png := io.BytesIO(), format="png", pil_kwargs={"compress_level": 3})
            pictures[name] = png.getvalue()
    return pictures


def _body(view: views.View, pictures: dict[str, bytes], heading: str, most_rows: int) -> str:
    parts = [page.paragraph(view.title, heading), *map(page.paragraph, view.lines)]
    parts += [page.picture(png, name.replace("_", " ")) for name, png in pictures.items()]
    for name in view.shown_tables:
        parts += [
            page.paragraph(name.replace("_", " ").capitalize(), "h3"),
            page.table(by_variable(view.tables[name]()), most_rows),
        ]
    return "\n".join(parts)
