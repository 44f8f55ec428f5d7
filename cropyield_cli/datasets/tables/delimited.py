"""Tables saved as text, perhaps compressed. Arrow parses them; we tell it the separator and where the rows start."""

import bz2
import csv
import gzip
import io
import lzma
import math
import zipfile
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import charset_normalizer
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from cropyield_cli.datasets.tables.cells import Notation
from cropyield_cli.datasets.tables.header import SAMPLE_ROWS, find_header
from cropyield_cli.datasets.tables.names import tidy
from cropyield_cli.datasets.tables.numbers import decimal_mark
from cropyield_cli.datasets.tables.table import Table
from cropyield_cli.errors import UserError

SEPARATORS = ",;\t|"
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
SAMPLE_BYTES = 1 << 20


def open_bytes(path: Path) -> Any:
    """A file's contents, unpacked. Of a zip's members the largest is the table; the others are its legends."""
    suffix = path.suffix.lower()
    if suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            return archive.open(max(archive.infolist(), key=lambda member: member.file_size))
    openers: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
    return openers.get(suffix, open)(path, "rb")


def open_delimited(path: Path, expected: Sequence[str], notation: Notation) -> Table:
    text, encoding = _sample(path)
    samples = {it: _rows(text, it) for it in SEPARATORS}
    headers = {it: find_header([row for row, _ in rows], expected) for it, rows in samples.items()}
    separator = max(headers, key=lambda it: headers[it][0])
    (header, skip), *below = samples[separator][headers[separator][1] :]
    body = [row for row, _ in below if any(cell.strip() for cell in row)]
    names = _names(header, body)
    shown = decimal_mark([cell for row in body for cell in row])
    notation.decimal = notation.decimal or shown or ("." if separator == "," else None)

    reading = {"skip_rows": skip, "encoding": encoding}
    parsing = {"delimiter": separator, "newlines_in_values": '"' in text}  # looking for them slows the parser

    def pieces(columns: list[str]) -> Iterator[pa.Table]:
        if body:
            yield from _pieces(path, reading, parsing, names, columns)

    return Table(path, names, pieces, notation)


def _sample(path: Path) -> tuple[str, str]:
    with open_bytes(path) as file:
        head = file.read(SAMPLE_BYTES)
    whole_lines = head if len(head) < SAMPLE_BYTES else head[: max(head.rfind(b"\n"), head.rfind(b"\r"))]
    readings = charset_normalizer.from_bytes(whole_lines, cp_isolation=ENCODINGS, threshold=math.inf)
    text = min(readings, key=lambda it: ENCODINGS.index(it.encoding), default=None)
    if text is None or "\0" in str(text)[:1000]:
        raise UserError(f"{path} is not a table that can be read. Save it as CSV (UTF-8), Parquet or .xlsx.")
    if not str(text).strip():
        raise UserError(f"{path} is empty. Check that the file is complete.")
    return str(text), text.encoding


def _rows(text: str, separator: str) -> list[tuple[list[str], int]]:
    """The first rows, each with the number of the line that it ends on."""
    lines = islice(io.StringIO(text, newline=""), SAMPLE_ROWS)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return [(row, reader.line_num) for row in reader]


def _names(header: list[str], body: list[list[str]]) -> list[str]:
    """Either the header or the rows may end in spare separators."""
    names = [tidy(it) for it in header]
    width = len(body[0]) if body else len(names)
    if any(names[width:]) or any(cell.strip() for row in body for cell in row[len(names) :]):
        return names
    return (names + [""] * width)[:width]


def _pieces(
    path: Path, reading: dict[str, Any], parsing: dict[str, Any], names: list[str], columns: list[str]
) -> Iterator[pa.Table]:
    separator, ragged = parsing["delimiter"], []
    places = [str(place) for place in range(len(names))]  # headings may be empty or repeated
    wanted = [places[names.index(it)] for it in columns]

    def judge(row: arrow_csv.InvalidRow) -> str:
        """Blank lines and footnotes hold no record."""
        if not row.text.partition(separator)[2].strip(separator + ' "') or row.text.startswith("#"):
            return "skip"
        ragged.append(row)
        return "error"

    lines = arrow_csv.ReadOptions(use_threads=False, column_names=places, **reading)
    fields = arrow_csv.ParseOptions(invalid_row_handler=judge, **parsing)
    converting = arrow_csv.ConvertOptions(
        include_columns=list(dict.fromkeys([*wanted, places[-1]])),
        column_types={places[-1]: pa.binary()} | dict.fromkeys(wanted, pa.string()),
        strings_can_be_null=True,
        null_values=[""],
    )
    try:
        with open_bytes(path) as file, arrow_csv.open_csv(file, lines, fields, converting) as reader:
            for batch in reader:
                _check_quotes(batch[places[-1]], separator, len(names), path)
                yield pa.Table.from_batches([batch]).select(wanted).rename_columns(columns)
    except pa.ArrowInvalid:
        if not ragged:
            raise
        row = ragged[0]
        raise UserError(
            f"{path}, row {row.number}: {row.actual_columns} cells where the header has {row.expected_columns}: "
            f"{row.text[:120]!r}. Put quotes around cells that hold {separator!r}, or complete the row."
        ) from None


def _check_quotes(last_column: pa.Array, separator: str, width: int, path: Path) -> None:
    """A quote left open swallows the rows below it. In any other column it would leave its own row short."""
    contents = last_column.buffers()[2]
    if contents is not None and b"\n" in contents.to_pybytes():
        whole_row = rf"\n([^\n{separator}]*[{separator}]){{{min(width - 1, 50)}}}"
        if len(swallowed := last_column.filter(pc.match_substring_regex(last_column, whole_row))):
            raise UserError(f"{path}: the quote before {swallowed[0].as_py()[:40]!r} is never closed. Close it.")
