"""Tables saved as text, perhaps compressed. Arrow parses them; we tell it the separator and where the rows start."""

import bz2
import codecs
import csv
import gzip
import io
import lzma
import re
import zipfile
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import chain, filterfalse, islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from cropyield_cli.datasets.tables.header import SAMPLE_ROWS
from cropyield_cli.datasets.tables.notation import decimal_mark
from cropyield_cli.datasets.tables.table import SavedFile, Table
from cropyield_cli.errors import UserError

SEPARATORS = ",;\t|"
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "cp1252"]
SAMPLE_BYTES = 1 << 20
_NOTE = re.compile(r"""["\s]*([#*†]|\(?\d\)|(sources?|notes?|notas?|fonte|fuente|quelle)\b)""", re.IGNORECASE)


def members_of(archive: zipfile.ZipFile) -> list[str]:
    """Its files, without the hidden ones that a Mac or an open spreadsheet adds."""
    return [it for it in archive.namelist() if not re.search(r"/$|(^|/)(__MACOSX/|\.[^./]|~\$)", it)]


def open_bytes(path: Path, member: str | None = None) -> Any:
    """A file's contents, unpacked; of a zip, those of the named member or the only one."""
    file: Any = path
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            members = [member] if member else members_of(archive)
            if len(members) != 1:
                raise UserError(f"{path} holds {len(members)} files. Unpack it, and name those to read.")
            try:
                file, path = archive.open(members[0]), Path(members[0])
            except RuntimeError as error:  # a password, or a compression that Python lacks
                raise UserError(f"{path} cannot be unpacked ({error}). Unpack it, and name its files.") from None
    openers: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
    if opener := openers.get(path.suffix.lower()):
        return opener(file, "rb")
    return path.open("rb") if file is path else file


def encoding_of(text: bytes) -> str:
    import chardet

    return chardet.detect(text, include_encodings=ENCODINGS, max_bytes=len(text))["encoding"] or "latin-1"


def open_delimited(saved: SavedFile) -> Table:
    text, encoding = _sample(saved)
    absent = [it for it in SEPARATORS if it not in text]  # which all give the same rows
    samples = {it: _rows(text, it) for it in SEPARATORS if it not in absent[1:]}
    headers = {it: saved.header([row for row, _ in rows]) for it, rows in samples.items()}
    separator = max(headers, key=lambda it: headers[it].score())
    header, rows = headers[separator], samples[separator]
    if not any(header.names):
        raise UserError(f"{saved.path} has no header{' in the rows given as `header`' if saved.stated.header else ''}.")
    body = [row for row, _ in rows[header.end :] if any(cell.strip() for cell in row)]
    names = _names(header.names, body)
    shown = decimal_mark([cell for row in body for cell in row]) or ("." if separator == "," else None)
    reading = {"skip_rows": rows[header.end - 1][1], "encoding": encoding.removesuffix("-sig")}
    parsing = {"delimiter": separator, "newlines_in_values": '"' in text}  # looking for them slows the parser

    def pieces(columns: list[str]) -> Iterator[pa.Table]:
        if body:
            yield from _pieces(saved, reading, parsing, names, columns)

    return Table(saved.path, names, pieces, saved.notation(shown), known=header.known)


def _sample(saved: SavedFile) -> tuple[str, str]:
    """The start of a file as text, and its encoding, which shows only where the file first leaves ASCII."""
    with saved.open() as file:
        head = file.read(SAMPLE_BYTES)
        telling = filterfalse(bytes.isascii, chain([head], iter(partial(file.read, SAMPLE_BYTES), b"")))
        encoding = saved.stated.encoding or next(map(encoding_of, telling), "utf-8").lower()
    text = codecs.getincrementaldecoder(encoding)().decode(head, final=len(head) < SAMPLE_BYTES)
    if "\0" in text[:1000]:
        raise UserError(f"{saved.path} is not a table that can be read. Save it as CSV (UTF-8), Parquet or .xlsx.")
    if not text.strip():
        raise UserError(f"{saved.path} is empty. Check that the file is complete.")
    return text, encoding


def _rows(text: str, separator: str) -> list[tuple[list[str], int]]:
    """The first rows, each with the number of the line that it ends on."""
    lines = islice(io.StringIO(text, newline=""), SAMPLE_ROWS)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return [(row, reader.line_num) for row in reader]


def _names(names: list[str], body: list[list[str]]) -> list[str]:
    """Either the header or the rows may end in spare separators."""
    width = Counter(map(len, body)).most_common(1)[0][0] if body else len(names)
    if any(names[width:]) or any(cell.strip() for row in body for cell in row[len(names) :]):
        return names
    return (names + [""] * width)[:width]


def _pieces(
    saved: SavedFile, reading: dict[str, Any], parsing: dict[str, Any], names: list[str], columns: list[str]
) -> Iterator[pa.Table]:
    path, separator, ragged = saved.path, parsing["delimiter"], []
    places = [str(place) for place in range(len(names))]  # headings may be empty or repeated
    wanted = [places[names.index(it)] for it in columns]

    def judge(row: arrow_csv.InvalidRow) -> str:
        """Blank lines and notes hold no record. One with as many numbers as words may have been meant as one."""
        if row.text.partition(separator)[2].strip(separator + ' "') and not _NOTE.match(row.text):
            ragged.append(row)
            return "error"
        if text := row.text.strip(separator + ' "\t\x1a'):
            suspect = len(re.findall(r"\d[\d.]*", text)) >= max(1, len(re.findall(r"[^\W\d]+", text)))
            reason = "row not read, as it lacks cells" if suspect else "a note, not a record"
            saved.findings.count(reason, item=f"{path.name}: {text[:60]}", warn=suspect)
        return "skip"

    lines = arrow_csv.ReadOptions(use_threads=False, column_names=places, **reading)
    fields = arrow_csv.ParseOptions(invalid_row_handler=judge, **parsing)
    converting = arrow_csv.ConvertOptions(
        include_columns=list(dict.fromkeys([*wanted, places[-1]])),
        column_types={places[-1]: pa.binary()} | dict.fromkeys(wanted, pa.string()),
        strings_can_be_null=True,
        null_values=[""],
    )
    try:
        with saved.open() as file, arrow_csv.open_csv(file, lines, fields, converting) as reader:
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
