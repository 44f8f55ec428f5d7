"""Rows of a table, whose columns are turned into text, numbers or dates. Each distinct cell is parsed once."""

import calendar
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cropyield_cli.datasets.tables.notation import (
    Dates,
    dates_from_parts,
    fold,
    parse_dates,
    parse_numbers,
    parse_year,
    positions,
    stem,
    tidy,
)
from cropyield_cli.errors import UserError

MONTHS = {name: number for names in (calendar.month_name, calendar.month_abbr) for number, name in enumerate(names)}
del MONTHS[""]


@dataclass
class Notation:
    """How a file writes numbers and dates, as far as that is known."""

    decimal: str | None = None
    date_format: str | None = None
    missing: Sequence[str] = ()
    trace: Sequence[str] = ()
    year_label: str | None = None
    seen_formats: dict[str, str | None] = field(default_factory=dict)
    """By column: what earlier rows have settled holds for later ones."""


def second_header(path: Path, text: str, heading: str) -> UserError:
    return UserError(
        f"{path} has a second header, with '{text}' below '{heading}'. "
        "Put each table on a sheet or in a file of its own."
    )


@dataclass(frozen=True)
class Cells:
    path: Path
    arrow: pa.Table
    notation: Notation

    def __len__(self) -> int:
        return self.arrow.num_rows

    def where(self, chosen: NDArray[np.bool_]) -> "Cells":
        return self if chosen.all() else replace(self, arrow=self.arrow.filter(chosen))

    def without_header(self, again: NDArray[np.bool_], columns: Iterable[str]) -> "Cells":
        """Less the rows that are a header `again`. One in another order or unit is refused: the first would be used."""
        if not again.any():
            return self
        for heading in columns:
            for text in self.where(again).text(heading).categories:
                if text and fold(text) not in (fold(heading), fold(stem(heading))):
                    raise second_header(self.path, text, heading)
        return self.where(~again)

    def text(self, column: str) -> pd.Categorical:
        """Tidied text; an empty cell is the empty string."""
        distinct, codes = self._distinct(column)
        places, labels = pd.factorize(np.array([tidy(it) for it in distinct.to_pylist()], dtype=object))
        places = pd.Categorical.from_codes(places, labels)  # in as few bits as they need
        return pd.Categorical.from_codes(places.codes.take(codes), dtype=places.dtype, validate=False)

    def strings(self, column: str, spell: Callable[[str], str] = str) -> pd.Series:
        """The same text, for joining and comparing; `spell` rewrites each distinct label."""
        labels = self.text(column)
        return pd.Series(pd.Index([spell(it) for it in labels.categories.tolist()], dtype=str).take(labels.codes))

    def positions(self, column: str, known: Sequence[str]) -> NDArray[np.intp]:
        """The place of each row's label in `known`, or -1."""
        labels = self.text(column)
        return positions(labels.categories, known)[labels.codes]

    def among(self, column: str, wanted: Iterable[str]) -> NDArray[np.bool_]:
        """The rows whose label is one of those wanted, however it is spelt."""
        folded = {fold(it) for it in wanted}
        return self.satisfy(column, lambda label: fold(label) in folded)

    def satisfy(self, column: str, test: Callable[[str], Any]) -> NDArray[np.bool_]:
        labels = self.text(column)
        return np.array([bool(test(it)) for it in labels.categories.tolist()], dtype=bool)[labels.codes]

    def numbers(self, column: str, marks: Mapping[str, float] | None = None) -> NDArray[np.float64]:
        """NaN where there is no value. `marks` are words that stand for values, in any case: `{"trace": 0}`.

        The study's codes for no value apply to every column, and those for a trace where `marks` has `trace`.
        """
        marks, notation = marks or {}, self.notation
        codes = dict.fromkeys(notation.missing, np.nan)
        if "trace" in marks:
            codes |= dict.fromkeys(notation.trace, marks["trace"])
        values = self.counts(column, {**marks, **codes})
        for code, meaning in codes.items():
            if re.fullmatch(r"-?\d+([.,]\d+)?", code):  # -1 is also -1.0, and -99.9 in single precision
                values = np.where(np.isclose(values, float(code.replace(",", ".")), rtol=1e-7, atol=0), meaning, values)
        return values

    def counts(self, column: str, marks: Mapping[str, float] | None = None) -> NDArray[np.float64]:
        """Numbers to which the study's codes do not apply, such as days of the year."""
        values = self._plain_numbers(self.arrow[column])
        if values is None:
            distinct, codes = self._distinct(column)
            values = parse_numbers(distinct, self.notation.decimal, marks or {}, self._name(column))[codes]
        if np.isinf(values).any():
            raise UserError(f"{self._name(column)} holds an infinite value. Fix it, or leave the cell empty.")
        return values

    def years(self, column: str) -> NDArray[np.float64]:
        """Harvest years; NaN for cells such as `Total`."""
        labels, where = self.text(column), self._name(column)
        years = [parse_year(it, self.notation.year_label, where) for it in labels.categories.tolist()]
        return np.array(years, dtype=float)[labels.codes]

    def months(self, column: str) -> NDArray[np.float64]:
        """From numbers or English names."""
        months = self.counts(column, MONTHS)
        if (wrong := ~np.isin(months, range(1, 13)) & ~np.isnan(months)).any():
            raise UserError(f"{self._name(column)}: {months[wrong][0]:g} is not a month. Use 1 to 12.")
        return months

    def dates(self, column: str) -> Dates:
        """Calendar days as written, whatever the time of day or zone. NaT for cells without a digit."""
        cells = self.arrow[column]
        if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
            local = pc.local_timestamp(cells) if getattr(cells.type, "tz", None) else cells
            return local.cast(pa.date32()).to_numpy()
        if pa.types.is_string(cells.type) and not self.notation.seen_formats.get(column):
            with suppress(pa.ArrowInvalid):
                return cells.cast(pa.date32()).to_numpy()
        seen = self.notation.seen_formats
        spelling = self.notation.date_format or seen.get(column)
        if pa.types.is_integer(cells.type) and not cells.null_count and not spelling:  # such as 20011231
            codes, numbers = pd.factorize(cells.to_numpy())
            dates = dates_from_parts(numbers // 1e4, numbers // 1e2 % 100, numbers % 1e2)
            if ((numbers >= 1e7) & (numbers < 1e8) & ~np.isnat(dates)).all():
                return dates[codes]
        labels = self.text(column)
        dates, seen[column] = parse_dates(labels.categories.tolist(), spelling, self._name(column))
        return dates[labels.codes]

    def _name(self, column: str) -> str:
        return f"{self.path}, column '{column}'"

    def _plain_numbers(self, cells: pa.ChunkedArray) -> NDArray[np.float64] | None:
        is_number = pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type)
        if is_number or (pa.types.is_string(cells.type) and self.notation.decimal == "."):
            with suppress(pa.ArrowInvalid):
                return cells.cast(pa.float64(), safe=False).to_numpy()
        return None

    def _distinct(self, column: str) -> tuple[pa.Array, NDArray[np.intp]]:
        """The distinct cells that occur, as text, and each row's place among them."""
        cells = self.arrow[column] if len(self) else pa.chunked_array([[]], pa.string())
        encoded = (cells if pa.types.is_dictionary(cells.type) else cells.dictionary_encode()).combine_chunks()
        distinct = pa.concat_arrays([encoded.dictionary.cast(pa.string()).fill_null(""), pa.array([""])])
        indices = (
            encoded.indices.cast(pa.int32()).fill_null(len(distinct) - 1) if encoded.null_count else encoded.indices
        )
        codes, occurs = indices.to_numpy().astype(np.intp), np.zeros(len(distinct), dtype=bool)
        occurs[codes] = True
        is_numbered = occurs[: np.count_nonzero(occurs)].all()
        return distinct.filter(occurs), codes if is_numbered else (occurs.cumsum() - 1).take(codes)
