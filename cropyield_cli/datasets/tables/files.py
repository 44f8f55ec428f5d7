"""Opens a saved file by its kind, and makes one table of a workbook's sheets or an archive's members."""

import csv
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq
from python_calamine import CalamineError, CalamineWorkbook

from cropyield_cli.datasets.tables.delimited import members_of, open_bytes, open_delimited
from cropyield_cli.datasets.tables.header import SAMPLE_ROWS
from cropyield_cli.datasets.tables.notation import decimal_mark, fold, split_year
from cropyield_cli.datasets.tables.table import CHUNK_ROWS, SavedFile, Table
from cropyield_cli.errors import UserError
from cropyield_cli.findings import Findings
from cropyield_cli.study.tables import TableFormat

PARQUET = (".parquet", ".pq")
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
DOCUMENTS = (".pdf", ".doc", ".docx", ".htm", ".html", ".xml", ".md", ".png", ".jpg")
SHEET = "sheet"
"""A column that every workbook and archive gains, so that `keep` can choose among its tables."""
CHOOSE_SHEETS = f"Name those to read, as in `keep: {{{SHEET}: [NAME]}}`."
MOST_MEMBERS = 5000
_DAMAGE = (
    *(pa.ArrowInvalid, pa.ArrowNotImplementedError, OSError, EOFError),
    *(csv.Error, zipfile.BadZipFile, zlib.error, lzma.LZMAError),
)


def open_table(
    path: Path, expected: Iterable[str] = (), stated: TableFormat | None = None, findings: Findings | None = None
) -> Table:
    """A file as one table. `expected` are names that its header may hold, which tell the header from titles."""
    findings = Findings() if findings is None else findings
    sheets = open_sheets(path, expected, stated, findings)
    return sheets[0] if len(sheets) == 1 else _stacked(path, sheets, findings)


def open_sheets(path: Path, expected: Iterable[str], stated: TableFormat | None, findings: Findings) -> list[Table]:
    """The table with the best header, and those like it, in the file's order. Any other becomes a finding."""
    saved = SavedFile(path, partial(open_bytes, path), list(expected), stated or TableFormat(), findings)
    with refusing_damage(path):
        tables = list(_in_archive(saved) if path.suffix.lower() == ".zip" else _in_file(saved))
    keep = getattr(stated, "keep", {})
    named = {fold(label) for column in keep if fold(column) == SHEET for label in keep[column]}
    chosen = [it for it in tables if fold(it.sheet) in named] or tables
    best = max(chosen, key=lambda it: (len(it.known), len(it.names)))
    used = [it for it in chosen if named or _alike(it, best)]
    for table in tables:
        if table not in chosen:
            findings.count("sheet not chosen by keep", item=f"{path.name}: {table.sheet}")
        elif table not in used:
            findings.count(
                "sheet not read, as its columns differ", item=f"{path.name}: {table.sheet}", warn=CHOOSE_SHEETS
            )
    return [_guarded(it, apart=len(used) > 1) for it in used]


@contextmanager
def refusing_damage(path: Path) -> Iterator[None]:
    """Turns what the libraries raise for a damaged file into a message."""
    try:
        yield
    except (UnicodeError, *_DAMAGE) as error:
        undecoded = isinstance(error, UnicodeError) or "UTF8" in str(error)
        remedy = "State its `encoding`, such as latin-1" if undecoded else "Check that it is complete, or save it again"
        raise UserError(f"{path} cannot be read: {str(error).rstrip('.')}. {remedy}.") from None


def _in_file(saved: SavedFile) -> Iterable[Table]:
    suffix = saved.path.suffix.lower()
    if suffix in WORKBOOKS:
        return list(_open_workbook(saved))
    return [_open_parquet(saved) if suffix in PARQUET else open_delimited(saved)]


def _in_archive(saved: SavedFile) -> Iterator[Table]:
    with zipfile.ZipFile(saved.path) as archive:
        members = members_of(archive)
        documents = [it for it in members if it.lower().endswith(DOCUMENTS) or not archive.getinfo(it).file_size]
    if not 0 < len(members) - len(documents) <= MOST_MEMBERS:
        raise UserError(f"{saved.path} must hold 1 to {MOST_MEMBERS:,} tables. Unpack it, and name those to read.")
    for member in members:
        if member in documents:
            saved.findings.count("not a table", item=f"{saved.path.name}: {member}")
            continue
        path = Path(f"{saved.path}/{member}")
        for table in _in_file(replace(saved, path=path, open=partial(open_bytes, saved.path, member))):
            yield replace(table, sheet=f"{member} {table.sheet}".strip())


def _open_parquet(saved: SavedFile) -> Table:
    # Arrow reads a path faster than a Python file.
    source: Callable[[], IO[bytes]] = partial(pa.OSFile, str(saved.path)) if saved.path.exists() else saved.open
    with source() as file:
        schema = pq.read_schema(file)
    texts = [it.name for it in schema if pa.types.is_string(it.type) or pa.types.is_large_string(it.type)]

    def pieces(columns: list[str]) -> Iterator[pa.Table]:
        with source() as file, pq.ParquetFile(file, read_dictionary=texts, pre_buffer=False) as parquet:
            for batch in parquet.iter_batches(CHUNK_ROWS, columns=columns, use_threads=False):
                yield pa.Table.from_batches([batch])

    return Table(saved.path, schema.names, pieces, saved.notation("."), known=saved.known(schema.names))


def _alike(table: Table, best: Table) -> bool:
    """Whether a sheet goes on with the best one: the same columns but for their years, or half of those that matter."""
    own, others = ({"year" if split_year(name) else fold(name) for name in it.names if name} for it in (table, best))
    return own == others or len(table.known & best.known) >= max(2, len(best.known) / 2)


def _guarded(table: Table, apart: bool) -> Table:
    """A sheet with its name as a column, and with damage further down refused. `apart` names it in messages."""
    labelled = bool(table.sheet) and SHEET not in map(fold, table.names)

    def pieces(columns: list[str]) -> Iterator[pa.Table]:
        added = labelled and SHEET in columns
        with refusing_damage(table.path):
            for piece in table.pieces([it for it in columns if not (added and it == SHEET)] or table.names[:1]):
                yield piece.append_column(SHEET, pa.repeat(table.sheet, len(piece))) if added else piece

    path = Path(f"{table.path} [{table.sheet}]") if apart and table.path.suffix.lower() in WORKBOOKS else table.path
    return replace(table, path=path, names=table.names + [SHEET] * labelled, pieces=pieces)


def _stacked(path: Path, sheets: list[Table], findings: Findings) -> Table:
    """The sheets one below another, with the columns of all."""
    names = {fold(name): name for sheet in reversed(sheets) for name in sheet.names if name}

    def pieces(columns: list[str]) -> Iterator[pa.Table]:
        for sheet in sheets:
            own = {name: heading for name in columns if (heading := sheet.find(name, loosely=False))}
            for name in [it for it in columns if it not in own]:
                findings.count("sheet lacks a column", item=f"{path.name}: {sheet.sheet}, '{name}'", warn=True)
            for piece in sheet.pieces(list(own.values()) or [SHEET]):
                cells = [piece[own[it]] if it in own else pa.nulls(len(piece)) for it in columns]
                yield pa.table([it.cast(pa.string()) for it in cells], names=columns)

    return Table(path, list(names.values()), pieces, sheets[0].notation)


def _open_workbook(saved: SavedFile) -> Iterator[Table]:
    try:
        with saved.open() as file, CalamineWorkbook.from_filelike(file) as book:
            sheets = {
                name: _sheet_rows(book, name, merges=saved.path.suffix.lower() != ".ods") for name in book.sheet_names
            }
    except CalamineError as error:
        raise UserError(f"{saved.path} is not a whole workbook ({error}). Save it again, as .xlsx or CSV.") from None
    if not any(sheets.values()):
        raise UserError(f"{saved.path} is empty. Check that the file is complete.")
    typed_as_text = [it for rows in sheets.values() for row in rows[:SAMPLE_ROWS] for it in row if isinstance(it, str)]
    decimal = saved.stated.decimal or decimal_mark(typed_as_text) or "."
    for name, rows in sheets.items():
        if texts := [[_text(cell, decimal) for cell in row] for row in rows]:
            header = saved.header(texts[:SAMPLE_ROWS])
            body = [row for row in texts[header.end :] if any(row)]
            columns = [pa.array([row[at] or None for row in body], pa.string()) for at in range(len(header.names))]
            table = Table.of(saved.path, pa.table(columns, names=header.names), saved.notation(decimal))
            yield replace(table, sheet=name, known=header.known)


def _sheet_rows(book: CalamineWorkbook, name: str, merges: bool) -> list[list[Any]]:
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
