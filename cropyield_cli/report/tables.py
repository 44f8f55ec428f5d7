"""A table: the rows that are saved, the columns that are shown, and its cells as text."""

import csv
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
MISSING = "–"
Columns = Mapping[Any, tuple[str, str]]
"""By name, a heading and a format. Text has no format; `s` is for figures that are already written out."""


class ShownColumn(NamedTuple):
    heading: str
    numeric: bool
    cells: list[str]


@dataclass(frozen=True)
class TableBlock:
    name: str
    caption: str
    rows: pd.DataFrame
    """Saved whole as CSV."""
    columns: Columns
    """Those to show, if they exist and hold anything."""
    folded: bool = False
    """Closed until the reader opens it."""
    shown: pd.DataFrame | None = None
    """The rows to show, if not those saved."""
    directory: bool = False
    """Shown whole, in a box that scrolls, with the anchor `<name>-<row>` on each row."""
    rule: int | None = None
    """The row above which a line is drawn."""

    def values(self) -> list[tuple[str, str, pd.Series]]:
        """Each column's heading, format and values."""
        rows = self.rows if self.shown is None else self.shown
        columns = ((*it, rows[name]) for name, it in self.columns.items() if name in rows)
        return [it for it in columns if it[2].count()]

    def cells(self) -> list[ShownColumn]:
        return [ShownColumn(heading, bool(form), formatted(it, form)) for heading, form, it in self.values()]

    def in_large_units(self) -> "TableBlock":
        """With production shown in thousands or millions, where it runs to many digits."""
        rows = self.rows if self.shown is None else self.shown
        names = [name for name in self.columns if name.startswith("production")]
        for size, word in ((1e6, "million"), (1e3, "thousand")):
            if (typical := rows[names[0]].abs().median() / size) >= 10:
                digits = ".1f" if typical < 1000 else ".0f"
                columns = {it: (self.columns[it][0], self.columns[it][1].replace(".0f", digits)) for it in names}
                columns[names[0]] = columns[names[0]][0].replace("(", f"({word} ", 1), columns[names[0]][1]
                scaled = rows.assign(**{name: rows[name] / size for name in names})
                return replace(self, shown=scaled, columns={**self.columns, **columns})
        return self


def labels(*names: str) -> dict[str, tuple[str, str]]:
    """Columns of text that are headed by their own names."""
    return {name: (name.capitalize(), "") for name in names}


def written(headings: list[str], texts: int) -> Columns:
    """The columns, by number, of rows that are already written out: so many of text, and then figures."""
    return {at: (heading, "s" * (at >= texts)) for at, heading in enumerate(headings)}


def stacked(tables: Mapping[str, pd.DataFrame], label: str = "model") -> pd.DataFrame:
    """One table of several, with their names in a first column."""
    rows = pd.concat(tables.values(), ignore_index=True)
    rows.insert(0, label, pd.Index(list(tables)).repeat([len(it) for it in tables.values()]))
    return rows


def formatted(values: pd.Series, form: str) -> list[str]:
    if isinstance(values.dtype, pd.StringDtype):
        return values.to_numpy(object, na_value=MISSING).tolist()
    return [cell(value, form) for value in values.tolist()]


def cell(value: Any, form: str) -> str:
    match value:
        case float() | int() if form and value == value:
            return format(value, form).replace("-", "−").removesuffix(".")
        case bool():
            return "yes" if value else "no"
        case list():
            return " to ".join(f"{end:g}" for end in value)
    return MISSING if pd.isna(value) else str(value)


def write_csv(path: Path, rows: pd.DataFrame) -> None:
    """The byte-order mark is for Excel, which garbles accents without it."""
    columns = []
    for name, column in rows.items():
        values = (column.astype(str) if column.dtype.kind == "M" else column).to_numpy(object, na_value=None).tolist()
        columns.append([_not_a_formula(name), *(map(_not_a_formula, values) if column.dtype.kind == "O" else values)])
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(zip(*columns, strict=True))


def _not_a_formula(value: Any) -> Any:
    """A bare carriage return would not be quoted, and would start a new row."""
    if not isinstance(value, str):
        return value
    return "'" * value.lstrip(" ").startswith(FORMULA_STARTS) + value.replace("\r\n", "\n").replace("\r", "\n")
