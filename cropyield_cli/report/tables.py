"""A table as cells of text, as CSV and as LaTeX. In each, what came from a user's file stays text."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pandas as pd

from cropyield_cli.report.blocks import Table

MOST_ROWS = 300
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}", "\n": " ", "\r": " "}
    | {"−": "$-$", "°": r"\textdegree{}", "²": r"\textsuperscript{2}", "×": r"$\times$", "–": "--"}
)


@dataclass(frozen=True)
class Cells:
    headings: list[str]
    numeric: list[bool]
    rows: list[list[str]]

    @classmethod
    def of(cls, table: Table) -> Self:
        shown = {
            name: it for name, it in table.columns.items() if name in table.rows and table.rows[name].notna().any()
        }
        formats = [form for _, form in shown.values()]
        rows = table.rows[list(shown)].itertuples(index=False)
        cells = [[_cell(value, form) for value, form in zip(row, formats, strict=True)] for row in rows]
        return cls([heading for heading, _ in shown.values()], [bool(form) for form in formats], cells)


def _cell(value: Any, form: str) -> str:
    if isinstance(value, list):
        return " to ".join(f"{end:g}" for end in value)
    if pd.isna(value):
        return "–"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return format(value, form).replace("-", "−") if form else str(value)


def write_csv(path: Path, rows: pd.DataFrame) -> None:
    """The byte-order mark is for Excel, which garbles accents without it."""
    safe = rows.rename(columns=_not_a_formula)
    for column in safe.select_dtypes(exclude=["number", "bool"]):
        safe[column] = safe[column].map(_not_a_formula)
    safe.to_csv(path, index=False, encoding="utf-8-sig")


def _not_a_formula(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(FORMULA_STARTS) else value


def as_latex(caption: str, cells: Cells) -> str:
    """Needs the booktabs package."""
    heading, *rows = (" & ".join(it.translate(LATEX) for it in row) + r" \\" for row in (cells.headings, *cells.rows))
    alignment = "".join("r" if numeric else "l" for numeric in cells.numeric)
    opening = [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{caption.translate(LATEX)}}}",
        rf"\begin{{tabular}}{{{alignment}}}",
    ]
    body = [r"\toprule", heading, r"\midrule", *rows, r"\bottomrule"]
    return "\n".join([*opening, *body, r"\end{tabular}", r"\end{table}", ""])
