"""The columns of an exposure table."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cropyield_cli.exposure.gaps import Filled
from cropyield_cli.exposure.measures import HEAT, RAIN, WATER, WATER_UNITS, Measures
from cropyield_cli.exposure.months import COVERAGE, SWAPPED_DAYS
from cropyield_cli.exposure.pieces import Piece, Request
from cropyield_cli.exposure.seasons import Fixed

Columns = dict[str, NDArray[Any]]
"""Regions are given by their places in the study's list."""
FURTHER_UNITS = {"sunshine": "h", "humidity": "percent", "wind": "m/s"}


def columns_of(request: Request, year: int, piece: Piece, filled: Filled) -> Columns:
    days = piece.days.clip(min=1).astype(np.float32)
    columns: Columns = {
        "region": piece.region,
        "year": np.full(len(days), year, np.int32),
        "month": (piece.month + 1).astype(np.int32),
        "days": piece.days.astype(np.int32),
        # Weights add to 1 only to within rounding.
        "coverage": (piece.tallies[COVERAGE] / days).round(5),
    }
    for name, row in request.measures.columns.items():
        is_mean = name in request.measures.groups and name != RAIN
        columns[name] = filled.totals[row] / days if is_mean else filled.totals[row]
    columns |= {name: it.astype(np.int32) for name, it in filled.counts.items()}
    columns["swapped_days"] = piece.tallies[SWAPPED_DAYS].astype(np.int32)
    if not isinstance(request.timing, Fixed):
        columns["start_day"] = np.where(piece.start_day > 0, piece.start_day, np.nan).astype(np.float32)[piece.region]
    if request.years_back:
        ahead, whole = np.bincount(piece.region, piece.ahead), np.bincount(piece.region, days)
        columns["observed_share"] = (1 - ahead / whole).astype(np.float32)[piece.region]
    return columns


def units_of(measures: Measures) -> dict[str, str]:
    units = dict.fromkeys(measures.degree_days, "degC day") | {RAIN: "mm", HEAT: "degC"}
    units |= WATER_UNITS if WATER in measures.groups else {}
    return units | {name: FURTHER_UNITS.get(name, "") for name in measures.further}
