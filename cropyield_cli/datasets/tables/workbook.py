"""Spreadsheets. The table is on the sheet with the best header, and goes on over any other with the same header."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook

from cropyield_cli.datasets.tables.cells import Notation
from cropyield_cli.datasets.tables.header import SAMPLE_ROWS, find_header
from cropyield_cli.datasets.tables.names import fold, tidy
from cropyield_cli.datasets.tables.numbers import decimal_mark
from cropyield_cli.datasets.tables.table import Table
from cropyield_cli.errors import UserError

SHEET = "sheet"
"""A column that every workbook gains, so that `keep` can choose sheets."""


def open_workbook(path: Path, expected: Sequence[str], notation: Notation) -> Table:
    try:
        with (
            path.open("rb") as file,
            CalamineWorkbook.from_filelike(file) as book,
        ):
            sheets = {name: _rows(book, name, merges=path.suffix.lower() != ".ods") for name in book.sheet_names}
    except CalamineError as error:
        raise UserError(f"{path} is not a whole workbook ({error}). Save it again, as .xlsx or CSV.") from None
    typed_as_text = [it for rows in sheets.values() for row in rows[:SAMPLE_ROWS] for it in row if isinstance(it, str)]
    decimal = notation.decimal = notation.decimal or decimal_mark(typed_as_text) or "."
    texts = {name: [[_text(cell, decimal) for cell in row] for row in rows] for name, rows in sheets.items() if rows}
    if not texts:
        raise UserError(f"{path} is empty. Check that the file is complete.")
    headers = {name: find_header(rows, expected) for name, rows in texts.items()}
    best = max(headers, key=lambda name: headers[name][0])
    names = [tidy(it) for it in texts[best][headers[best][1]]]
    parts = [_part(name, texts[name][row:], names) for name, (_, row) in headers.items()]
    return Table.of(path, pa.concat_tables(part for part in parts if part is not None), notation)


def _rows(book: CalamineWorkbook, name: str, merges: bool) -> list[list[Any]]:
    """A label that is merged down over several rows stands in each."""
    sheet = book.get_sheet_by_name(name, load_merged_cells=merges)
    rows = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if merges else ():
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _text(cell: Any, decimal: str) -> str:
    """True numbers are written like those that were typed as text, so that one column can hold both."""
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() else repr(cell).replace(".", decimal)
    return str(cell)


def _part(sheet: str, rows: list[list[str]], names: list[str]) -> pa.Table | None:
    """A sheet's rows, if it has the columns `names` in any order."""
    own, wanted = [fold(it) for it in rows[0]], [fold(it) for it in names]
    if sorted(filter(None, own)) != sorted(filter(None, wanted)):
        return None
    body = [row for row in rows[1:] if any(row)]
    named = {place: name for place, name in enumerate(names) if wanted[place]}
    places = named if own == wanted else [own.index(wanted[place]) for place in named]
    columns = [pa.array([row[place] or None for row in body], pa.string()) for place in places]
    table = pa.table(columns, names=list(named.values()))
    return table if SHEET in wanted else table.append_column(SHEET, pa.array([sheet] * len(body), pa.string()))
