"""HTML, for notebooks and for reports. Everything is escaped, and pictures are embedded."""

import base64
from html import escape

from .tables import Columns, cell_text, row_count, rows_of

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #222; max-width: 62rem; margin: 2rem auto; padding: 0 1rem }
.table { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .2rem .7rem; text-align: right; border-bottom: 1px solid #ddd }
th:first-child, td:first-child { text-align: left }
"""


def paragraph(text: str, tag: str = "p") -> str:
    return f"<{tag}>{escape(text)}</{tag}>"


def table(columns: Columns, most: int) -> str:
    head = "".join(paragraph(name.replace("_", " "), "th") for name in columns)
    rows = ("".join(paragraph(cell_text(cell), "td") for cell in row) for row in rows_of(columns, most))
    more = paragraph(f"The first {most:,} of {row_count(columns):,} rows.") if row_count(columns) > most else ""
    return f'<div class="table"><table><tr>{head}</tr><tr>{"</tr><tr>".join(rows)}</tr></table></div>{more}'


def picture(png: bytes, description: str) -> str:
    source = f"data:image/png;base64,{base64.b64encode(png).decode()}"
    return f'<img src="{source}" alt="{escape(description)}" style="max-width: 100%">'


def document(title: str, body: str) -> str:
    head = f'<meta charset="utf-8"><meta name="viewport" content="width=device-width">{paragraph(title, "title")}'
    return f'<!doctype html><html lang="en"><head>{head}<style>{_STYLE}</style></head><body>{body}</body></html>'
