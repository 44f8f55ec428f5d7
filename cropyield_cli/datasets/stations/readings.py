"""What every station reader gives: one variable's values as written, a row for each station and day."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cropyield_cli.datasets.tables.notation import Dates
from cropyield_cli.variables import RAIN

TRACED = (RAIN, "sunshine")
"""The variables of which a table may note a trace."""
TRACE_NOTE = "a trace of rain, taken as zero"
Place = tuple[float, float]
"""Longitude and latitude."""


@dataclass(frozen=True)
class Readings:
    path: Path
    variable: str
    unit: str | None
    station: pd.Categorical
    date: Dates
    value: NDArray[np.float64]
    """NaN where it is missing or not to be used."""
    notes: dict[str, NDArray[np.bool_]] = field(default_factory=dict)
    """The rows that the reader left out or changed, by reason."""
    places: dict[str, Place] = field(default_factory=dict)
    """Where the file itself says that its stations are."""
    covers: NDArray[np.float64] | None = None
    """If the values are totals that end on their date, the number of days in each; NaN where it is not known."""

    def where(self, chosen: NDArray[np.bool_]) -> Self:
        notes = {reason: rows[chosen] for reason, rows in self.notes.items()}
        covers = None if self.covers is None else self.covers[chosen]
        rows = {"station": self.station[chosen], "date": self.date[chosen], "value": self.value[chosen]}
        return replace(self, **rows, notes=notes, covers=covers)


def one_station(name: str, rows: int) -> pd.Categorical:
    return pd.Categorical.from_codes(np.zeros(rows, np.int8), [name])
