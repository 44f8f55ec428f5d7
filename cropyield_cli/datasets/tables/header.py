"""A table's header: which of the first rows it takes, and the heading that those rows give each column."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise, zip_longest
from typing import NamedTuple

from cropyield_cli.datasets.tables.notation import NO_VALUE, fold, split_year, stem, tidy

MOST_TITLE_ROWS = 60
MOST_HEADER_ROWS = 4
SAMPLE_ROWS = 300
"""The rows from which a file's header, separator and decimal mark are learnt."""
UNNAMED = "column 1"
"""The heading of a first column that has none."""
Row = Sequence[str]


class Header(NamedTuple):
    names: list[str]
    end: int
    """The number of rows above the first record."""
    known: frozenset[str]
    """The expected names that it holds, folded. A run of years counts as `year`."""

    def score(self) -> tuple[int, int]:
        return len(self.known), _words(self.names)


def find_header(rows: Sequence[Row], expected: Iterable[str], stated: Sequence[int] = ()) -> Header:
    """The `stated` rows, counted from 1; or else the first with the most expected names, then the most words."""
    wanted = {fold(it) for it in expected} - {""}
    if stated:
        places = [number - 1 for number in sorted(stated) if number <= len(rows)]
        places += [it for last in places[-1:] for it in _with_adjoining(rows, last) if it > last]
    else:
        scores = [(len(_known(row, wanted)), _words(row)) for row in rows[: MOST_TITLE_ROWS + 1]]
        places = _with_adjoining(rows, scores.index(max(scores))) if scores else []
    names = _joined([[tidy(cell) for cell in rows[place]] for place in places], wanted)
    if any(names) and not names[0]:
        names[0] = UNNAMED
    return Header(names, max(places, default=-1) + 1, _known(names, wanted))


def _words(row: Row) -> int:
    return sum(bool(re.match(r"\W*[^\W\d]", cell)) for cell in row[:500])


def _known(row: Row, wanted: set[str]) -> frozenset[str]:
    cells = [cell for cell in row[:500] if len(cell) < 100]
    names = {fold(it) for cell in cells if _words([cell]) for it in (cell, stem(cell))}
    return frozenset(wanted & (names | ({"year"} if _has_years(cells) else set())))


def _has_years(row: Row) -> bool:
    """Several years and no other number: a record of 1950 and 2010 kg/ha is rare."""
    return not _has_values(row) and len({found[0] for cell in row if (found := split_year(cell))}) > 1


def _has_values(row: Row) -> bool:
    return any(_is_number(cell) and not split_year(cell) for cell in row)


def _is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"[\W_]*\d[\d\W_T]*", cell))


def _with_adjoining(rows: Sequence[Row], main: int) -> list[int]:
    """A header goes on over rows that hold no record and repeat its first cell, or leave that empty."""
    margin = min((at for row in rows[main:] for at, cell in enumerate(row[:20]) if cell.strip()), default=0)
    rows = [row[margin:] for row in rows[: main + MOST_HEADER_ROWS]]
    first = last = main
    while last + 1 < len(rows) and _continues(rows[main], rows[last + 1]):
        last += 1
    # A row above may as well be a title, so it counts only where the headings are incomplete without it.
    named = [fold(it) for it in rows[main] if it.strip()]
    incomplete = len(set(named)) < len(named) or (named and not rows[main][0].strip())
    if incomplete and main and sum(bool(it.strip()) for it in rows[main - 1]) > 1 and ":" not in rows[main - 1][0]:
        first -= not _has_values(rows[main - 1])
    return list(range(first, last + 1))


def _continues(header: Row, row: Row) -> bool:
    written = [cell for cell in row if cell.strip().lower() not in NO_VALUE]
    if not (written and header) or (row[0] in written and fold(row[0]) not in (fold(header[0]), "unit", "units")):
        return False
    spans = len({fold(it) for it in header} - {""}) < len(row)
    return (spans and _has_years(written)) or not any(_is_number(it) or len(it) > 100 for it in written)


def _joined(rows: list[list[str]], wanted: set[str]) -> list[str]:
    """One heading for each column, as in `Yield (2018) (t/ha)`. A cell spans the empty ones to its right."""
    if len(rows) < 2:
        return rows[0] if rows else []
    columns = [["" if it.lower() in NO_VALUE else it for it in cells] for cells in zip_longest(*rows, fillvalue="")]
    for left, column in pairwise(columns):
        for level in range(len(rows) - 1):
            if column[level]:
                break
            if any(column[level + 1 :]) and any(left[level + 1 :]):
                column[level] = left[level]
    headings = []
    for column in columns:
        first, *rest = sorted(dict.fromkeys(filter(None, column)), key=lambda it: fold(stem(it)) not in wanted) or [""]
        headings.append(" ".join([first, *(it if it[0] in "([" else f"({it})" for it in rest)]))
    return headings
