"""Tables in spreadsheets: the right sheet, with its cells as they are shown."""

import contextlib
import functools
import itertools
import re
import zipfile
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import pyarrow as pa

from ..runtime.errors import InputError, unknown
from .cells import Sheet
from .header import TITLE_ROWS, Header

_UNSAVED_FORMULA = re.compile(rb'<c r="([A-Z]+)(\d+)"(?![^>]*t="str")[^>]*><f[^>]*>[^<]*</f>(?:<v ?/>|<v></v>)?</c>')


def read_workbook(path: Path, header: Header, name: str | None) -> Sheet:
    from python_calamine import CalamineError, CalamineWorkbook, CellError

    try:
        with CalamineWorkbook.from_path(path) as book:
            sheet = _sheet(book, path, header, name)
            rows: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True) or [[]]
            top = max(range(min(len(rows), TITLE_ROWS)), key=lambda index: header.score(rows[index]))
            body = rows[top + 1 :]
            layout = header.layout(rows[top], str(path), lambda place: (row[place] for row in body))
            places = layout.places
            if any(row[place] == "" for row in rows[top + 1 :] for place in places.values()):
                _unmerge(rows, book.get_sheet_by_name(sheet.name, load_merged_cells=True).merged_cell_ranges or [], top)
                _refuse_unsaved_formulas(path, sheet.name, rows, places, top)
    except CalamineError as error:
        raise InputError(f"{path} cannot be read as a workbook: {error}") from None

    def text(cell: Any, column: str, row: int) -> str:
        if isinstance(cell, CellError):
            raise InputError(f"{path}, row {row}: the {column} is the error {cell.value}.")
        if not isinstance(cell, float):
            return str(cell)
        # With an exponent, 1.234 cannot be taken for a thousand and more.
        return str(int(cell)) if cell.is_integer() else f"{cell:.17e}" if column in layout.numeric else str(cell)

    columns: dict[int, Any] = {place: [row[place] for row in body] for place in layout.others}
    for column, place in places.items():
        cells = [text(row[place], column, number) for number, row in enumerate(rows[top + 1 :], top + 2)]
        columns[place] = pa.array(cells, pa.string())
    return Sheet(str(path), layout, columns, top + 2)


def _sheet(book: Any, path: Path, header: Header, name: str | None) -> Any:
    """The sheet of that name, or else the one that has the columns. A hidden one counts only if no other has them."""
    if name is not None and str(name) not in book.sheet_names:
        raise unknown(f"sheet of {path}:", name, book.sheet_names)
    found = {}
    for about in book.sheets_metadata:
        if name is None or about.name == str(name):
            sheet = book.get_sheet_by_name(about.name, load_merged_cells=False)
            score = max(map(header.score, sheet.to_python(nrows=TITLE_ROWS)), default=0)
            found[sheet] = score, about.visible == type(about.visible).Visible
    best = [sheet for sheet, rank in found.items() if rank == max(found.values())]
    if not best:
        raise InputError(f"{path} has no sheet.")
    if len(best) > 1 and found[best[0]][0] == len(header.required):
        names = [sheet.name for sheet in best]
        raise InputError(f"{path}: the sheets {names} all have the columns. Name one with --sheet (in Python, sheet=).")
    return best[0]


def _unmerge(rows: list[list[Any]], ranges: Any, top: int) -> None:
    """Cells that are merged downwards, below the header, all show the first one's value.

    A row with no cell of its own is only the lower half of a tall one.
    """
    is_filled = [any(cell != "" for cell in row) for row in rows]
    for (first, column), (last, _) in ranges:
        if top < first < len(rows) and column < len(rows[first]):
            for row in itertools.compress(rows[first : last + 1], is_filled[first : last + 1]):
                row[column] = rows[first][column]


def _refuse_unsaved_formulas(path: Path, sheet: str, rows: list[list[Any]], places: dict[str, int], top: int) -> None:
    """A script may write a formula without its value. Calamine gives that as an empty cell, which passes for false."""
    found = _UNSAVED_FORMULA.findall(_sheet_xml(path, sheet))
    columns = {place: column for column, place in places.items()}
    for letters, digits in found:
        place, row = functools.reduce(lambda total, letter: 26 * total + letter - 64, letters, 0) - 1, int(digits)
        if place in columns and top + 1 < row <= len(rows) and rows[row - 1][place] == "":
            raise InputError(
                f"{path}, row {row}: the {columns[place]} is a formula with no saved value. "
                "Open the workbook in a spreadsheet, and save it."
            )


def _sheet_xml(path: Path, name: str) -> bytes:
    """Nothing, unless the workbook is laid out as scripts write one."""
    with contextlib.suppress(zipfile.BadZipFile, KeyError, ElementTree.ParseError), zipfile.ZipFile(path) as archive:
        book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        numbers = {sheet.get("name"): number for number, sheet in enumerate(book.iterfind(".//{*}sheet"), 1)}
        return archive.read(f"xl/worksheets/sheet{numbers[name]}.xml")
    return b""
