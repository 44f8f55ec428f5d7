"""A table: the rows that are saved, the columns that are shown, and its cells as text."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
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
            if rows[names[0]].abs().median() >= size:
                columns = {it: (self.columns[it][0], self.columns[it][1].replace(".0f", ".1f")) for it in names}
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
    return [cell(value, form) for value in values.tolist()]


def cell(value: Any, form: str) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, list):
        return " to ".join(f"{end:g}" for end in value)
    if value is None or value is pd.NA or value != value:
        return "–"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return format(value, form).replace("-", "−").removesuffix(".") if form else str(value)


def write_csv(path: Path, rows: pd.DataFrame) -> None:
    """The byte-order mark is for Excel, which garbles accents without it."""
    texts = (rows[name] for name, kind in rows.dtypes.items() if kind.kind == "O")
    unsafe = {it.name: it.map(_not_a_formula) for it in texts if any(map(_is_formula, it.tolist()))}
    rows.assign(**unsafe).to_csv(path, index=False, header=list(map(_not_a_formula, rows)), encoding="utf-8-sig")


def _is_formula(value: Any) -> bool:
    return isinstance(value, str) and value.lstrip(" ").startswith(FORMULA_STARTS)


def _not_a_formula(value: Any) -> Any:
    return f"'{value}" if _is_formula(value) else value
