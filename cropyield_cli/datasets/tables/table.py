"""A saved table whose header has been found: its columns by name, and its rows whole or in chunks."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from cropyield_cli.datasets.tables.cells import Cells, Notation
from cropyield_cli.datasets.tables.names import fold
from cropyield_cli.datasets.units import split_heading
from cropyield_cli.errors import UserError, listing, suggestion

CHUNK_ROWS = 500_000


@dataclass(frozen=True)
class Table:
    path: Path
    names: list[str]
    pieces: Callable[[list[str]], Iterable[pa.Table]]
    """Reads the named columns, in one or more pieces."""
    notation: Notation

    @classmethod
    def of(cls, path: Path, arrow: pa.Table, notation: Notation | None = None) -> "Table":
        """A table that is already in memory."""
        return cls(path, arrow.column_names, lambda names: [arrow.select(names)], notation or Notation("."))

    def find(self, *names: str) -> str | None:
        """The heading of the first of these names that the table has, however it is spelt."""
        for name in names:
            found = [it for it in self.names if it == name] or [it for it in self.names if fold(it) == fold(name)]
            if len(found) > 1:
                raise UserError(f"{self.path} has {len(found)} columns named '{name}'. Rename or remove one.")
            if found and name:
                return found[0]
        return None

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
                raise UserError(
                    f"{self.path} has no column for {role}. Name it, as in `{setting}: {{{role}: NAME}}`. "
                    f"Its columns are: {listing(filter(None, self.names), most=20)}."
                )
        return found

    def _usual(self, role: str, names: Sequence[str], taken: Iterable[str], setting: str) -> str | None:
        free = [it for it in self.names if it not in set(taken)]
        for name in names:
            found = [it for it in free if fold(name) in (fold(it), fold(split_heading(role, it)[0]))]
            if len(found) > 1:
                raise UserError(f"{self.path}: {role} may be any of {listing(found)}. Name one in `{setting}`.")
            if found:
                return found[0]
        return None

    def read(self, columns: Iterable[str]) -> Cells:
        """Every row of the columns with these headings."""
        return self._cells(list(self.pieces(self._distinct(columns))))

    def chunks(self, columns: Iterable[str]) -> Iterator[Cells]:
        """The same rows in bounded memory."""
        held: list[pa.Table] = []
        for piece in self.pieces(self._distinct(columns)):
            if sum(map(len, held)) >= CHUNK_ROWS:
                yield self._cells(held)
                held = []
            held.append(piece)
        yield self._cells(held)

    def _distinct(self, columns: Iterable[str]) -> list[str]:
        return list(dict.fromkeys(self.column(it, "needed here") for it in columns))

    def _cells(self, pieces: list[pa.Table]) -> Cells:
        if not sum(map(len, pieces)):
            raise UserError(f"{self.path} has a header and no rows. Check that the file is complete.")
        return Cells(self.path, pa.concat_tables(pieces), self.notation)
