"""A saved table whose header has been found: its columns by name, and its rows, whole, in chunks or chosen."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import product
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cropyield_cli.datasets.tables.cells import Cells, Notation
from cropyield_cli.datasets.tables.header import Header, Row, find_header
from cropyield_cli.datasets.tables.notation import fold, stem
from cropyield_cli.datasets.units import split_heading
from cropyield_cli.errors import UserError, listing, suggestion
from cropyield_cli.findings import Findings
from cropyield_cli.study.tables import TableFormat

CHUNK_ROWS = 500_000
AS_ABOVE = ("", '"', "''", ",,", "”", "〃", "-do-", "do.", "ditto", "Ditto", "idem", "Idem")
"""What stands below a label that is written once."""


@dataclass(frozen=True)
class SavedFile:
    """A file or an archive's member, with what the study and its reader know of it."""

    path: Path
    open: Callable[[], IO[bytes]]
    expected: Sequence[str]
    stated: TableFormat
    findings: Findings

    def header(self, rows: Sequence[Row]) -> Header:
        return find_header(rows, self.expected, self.stated.header)

    def known(self, names: Row) -> frozenset[str]:
        return find_header([names], self.expected).known

    def notation(self, decimal: str | None) -> Notation:
        """What the study states goes before the decimal mark that the file shows."""
        stated = self.stated
        date_format = getattr(stated, "date_format", None)
        return Notation(stated.decimal or decimal, date_format, stated.missing, stated.trace, stated.year_label)


@dataclass(frozen=True, eq=False)
class Table:
    path: Path
    names: list[str]
    pieces: Callable[[list[str]], Iterable[pa.Table]]
    """Reads the named columns, in one or more pieces."""
    notation: Notation
    sheet: str = ""
    """Its name within a workbook or an archive."""
    known: frozenset[str] = frozenset()
    """The expected names that its header holds, folded."""

    @classmethod
    def of(cls, path: Path, arrow: pa.Table, notation: Notation | None = None) -> "Table":
        """A table that is already in memory."""
        names = arrow.column_names
        return cls(path, names, lambda some: [arrow.select(list(map(names.index, some)))], notation or Notation("."))

    def find(self, *names: str, loosely: bool = True) -> str | None:
        """The heading of the first of these names that the table has, however it is spelt.

        Failing that, and `loosely`, the one heading that adds something in brackets to a name.
        """
        for name in names:
            found = [it for it in self.names if it == name] or [it for it in self.names if fold(it) == fold(name)]
            if len(found) > 1:
                raise UserError(f"{self.path} has {len(found)} columns named '{name}'. Rename or remove one.")
            if found and name:
                return found[0]
        stems = ([it for it in self.names if name and fold(stem(it)) == fold(name)] for name in names if loosely)
        return next((found[0] for found in stems if len(found) == 1), None)

    def column(self, name: str, setting: str) -> str:
        """The heading of a column that the study's `setting` names."""
        if heading := self.find(name):
            return heading
        headings = [it for it in self.names if it]
        raise UserError(f"{self.path} has no column '{name}' ({setting}). {suggestion(name, headings)}")

    def roles(
        self, usual: Mapping[str, Sequence[str]], given: Mapping[str, str], required: Iterable[str], setting: str
    ) -> dict[str, str]:
        """The heading for each role: as `given` under the study's `setting`, or else by its `usual` names."""
        found = {role: self.column(name, f"{setting}.{role}") for role, name in given.items()}
        for role, names in usual.items():
            if role not in found and (heading := self._usual(role, names, found.values(), setting)):
                found[role] = heading
        for role in required:
            if role not in found:
                raise self.lacks(role, setting)
        return found

    def lacks(self, role: str, setting: str) -> UserError:
        return UserError(
            f"{self.path} has no column for {role}. Name it, as in `{setting}: {{{role}: NAME}}`, or give the row of "
            f"the headings as `header`. Its columns are: {listing(filter(None, self.names), most=20)}."
        )

    def _usual(self, role: str, names: Sequence[str], taken: Iterable[str], setting: str) -> str | None:
        free = [it for it in self.names if it not in set(taken)]
        bare = {it: split_heading(role, it)[0] for it in free}
        barest = {it: split_heading(role, stem(it).strip())[0] for it in free}  # `prcp_mm` above a row of units
        for shorten, name in product((bare.__getitem__, stem, barest.__getitem__), names):
            found = [it for it in free if fold(name) in (fold(it), fold(shorten(it)))]
            if len(found) > 1:
                raise UserError(f"{self.path}: {role} may be any of {listing(found)}. Name one in `{setting}`.")
            if found:
                return found[0]
        return None

    def read(self, columns: Iterable[str], labels: Iterable[str] = ()) -> Cells:
        """Every row of the columns with these headings. `labels` are as for `chunks`."""
        return self._cells(list(self._pieces(columns, labels)))

    def chunks(self, columns: Iterable[str], labels: Iterable[str] = ()) -> Iterator[Cells]:
        """The same rows in bounded memory. In the columns of `labels`, one written once stands for the rows below."""
        held: list[pa.Table] = []
        for piece in self._pieces(columns, labels):
            if sum(map(len, held)) >= CHUNK_ROWS:
                yield self._cells(held)
                held = []
            held.append(piece)
        yield self._cells(held)

    def _pieces(self, columns: Iterable[str], labels: Iterable[str]) -> Iterable[pa.Table]:
        headings = list(dict.fromkeys(self.column(it, "needed here") for it in columns))
        return _filled_down(self.pieces(headings), [it for it in dict.fromkeys(labels) if it in headings])

    def _cells(self, pieces: list[pa.Table]) -> Cells:
        if not sum(map(len, pieces)):
            raise UserError(f"{self.path} has a header and no rows. Check that the file is complete.")
        return Cells(self.path, pa.concat_tables(pieces), self.notation)


def _filled_down(pieces: Iterable[pa.Table], labels: list[str]) -> Iterator[pa.Table]:
    """Fills the gaps of those columns whose first rows show that a label is written only where it changes."""
    above: dict[str, pa.Array] | None = None
    for piece in pieces:
        if above is None:
            start = piece[:5000]
            gapped = [it for it in labels if _blanks_as_null(start[it]).null_count]
            start = start.filter(_is_record(start)) if gapped else start
            above = {it: pa.nulls(1, pa.string()) for it in gapped if _is_written_once(start[it])}
        is_record = _is_record(piece) if above else None
        for name, last in above.items():
            filled = pc.fill_null_forward(pa.concat_arrays([last, _blanks_as_null(piece[name])]))
            piece = piece.set_column(piece.column_names.index(name), name, pc.if_else(is_record, filled[1:], None))
            above[name] = filled[-1:]
        yield piece


def _blanks_as_null(column: pa.ChunkedArray) -> pa.Array:
    text = column.cast(pa.string()).combine_chunks()
    return pc.if_else(pc.is_in(pc.utf8_trim_whitespace(text), pa.array(AS_ABOVE)), None, text)


def _is_record(piece: pa.Table) -> pa.Array:
    """False for blank rows, which take no label."""
    return reduce(pc.or_, (_blanks_as_null(it).is_valid() for it in piece.columns))


def _is_written_once(column: pa.ChunkedArray) -> bool:
    """The first row has a label, and most labels have a gap below them. A stray gap is not filled."""
    written = _blanks_as_null(column).is_valid().to_numpy(zero_copy_only=False)
    return bool(written[:1].all() and 2 * (written[:-1] & ~written[1:]).sum() > written[:-1].sum())


class RowFilter:
    def __init__(
        self, keep: Mapping[str, Sequence[str]], setting: str, aliases: Callable[[str], Sequence[str]] = lambda _: ()
    ) -> None:
        """`aliases` gives the other names by which a producer heads the same column."""
        self._keep, self._setting, self._aliases = keep, setting, aliases
        self._labels: dict[str, set[str]] = {name: set() for name in keep}
        self.kept = self.left_out = 0

    def headings(self, table: Table) -> list[str]:
        return [table.find(name, *self._aliases(name)) or table.column(name, self._setting) for name in self._keep]

    def chosen(self, table: Table, cells: Cells) -> NDArray[np.bool_]:
        chosen = np.ones(len(cells), dtype=bool)
        for name, heading in zip(self._keep, self.headings(table), strict=True):
            self._labels[name].update(cells.text(heading).categories)
            chosen &= cells.among(heading, self._keep[name])
        self.kept += int(np.count_nonzero(chosen))
        self.left_out += int(np.count_nonzero(~chosen))
        return chosen

    def check(self) -> None:
        """After the last row: a label that never occurred is a slip, which would shrink the sample in silence."""
        for name, labels in self._labels.items():
            folded = {fold(it) for it in labels}
            for wanted in self._keep[name]:
                if fold(wanted) not in folded:
                    choices = sorted(labels - {""})
                    raise UserError(f"{self._setting}.{name}: no row has '{wanted}'. {suggestion(wanted, choices)}")
        if self._keep and not self.kept:
            raise UserError(f"{self._setting}: no row meets all its conditions at once. Remove or widen one.")
