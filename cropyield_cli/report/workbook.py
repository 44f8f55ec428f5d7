"""Tables as the sheets of a spreadsheet, in which text stays text."""

from collections.abc import Mapping, Sequence
from io import BytesIO
from typing import Any

import pandas as pd
from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.styles import Alignment, Font
from openpyxl.utils import get_column_letter

from cropyield_cli.report.tables import TableBlock
from cropyield_cli.report.wording import plain

NUMBER_FORMATS = {".0%": "0%", "+z.1f": "+0.0;-0.0;0.0", ".1f": "0.0", ",.0f": "#,##0", ",.1f": "#,##0.0", "d": "0"}
"""By the format in the page. Cells keep their full precision."""
COLUMN_WIDTH, NOTE_WIDTH = 15, 110


def workbook(tables: Mapping[str, TableBlock], notes: Sequence[str]) -> bytes:
    """A sheet for each table, and a last one of notes."""
    book = Workbook(write_only=True)
    for title, table in tables.items():
        (headings, forms, columns), sheet = zip(*table.values(), strict=True), book.create_sheet(title)
        sheet.freeze_panes = "A2"
        for column in range(len(headings)):
            sheet.column_dimensions[get_column_letter(column + 1)].width = COLUMN_WIDTH
        sheet.append([_prose(sheet, heading, bold=True) for heading in headings])
        for row in zip(*(it.tolist() for it in columns), strict=True):
            sheet.append([_cell(sheet, value, form) for value, form in zip(row, forms, strict=True)])
    sheet = book.create_sheet("Notes")
    sheet.column_dimensions["A"].width = NOTE_WIDTH
    for note in notes:
        sheet.append([_prose(sheet, plain(note))])
    book.save(file := BytesIO())
    return file.getvalue()


def _cell(sheet: Any, value: Any, form: str) -> Any:
    if pd.isna(value):
        return None
    cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("", value) if isinstance(value, str) else value)
    if isinstance(value, str):
        cell.data_type, cell.number_format, cell.quotePrefix = "s", "@", True  # "=1+1" would be stored as a formula
    else:
        cell.number_format = NUMBER_FORMATS.get(form, "#,##0.00")
    return cell


def _prose(sheet: Any, text: str, bold: bool = False) -> Any:
    cell = _cell(sheet, text, "")
    cell.font, cell.alignment = Font(bold=bold), Alignment(wrap_text=True, vertical="top")
    cell.number_format = "General"  # Excel shows long text in a text cell as ####
    return cell
