"""Pieces to artifacts, with a count of what was missing, filled and swapped."""

from contextlib import closing, nullcontext
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from cropyield_cli.datasets.grids.calendars import text
from cropyield_cli.datasets.plausible import MOST_SWAPPED
from cropyield_cli.errors import UserError
from cropyield_cli.exposure import gaps
from cropyield_cli.exposure.bins import BinsFile
from cropyield_cli.exposure.columns import Columns, columns_of, units_of
from cropyield_cli.exposure.histogram import SAMPLED
from cropyield_cli.exposure.kernels import Reals
from cropyield_cli.exposure.measures import HEAT, RAIN, SWAPPED, WEIGHT
from cropyield_cli.exposure.months import SWAPPED_DAYS
from cropyield_cli.exposure.parquet import TableFile, arrow_array
from cropyield_cli.exposure.pieces import Piece, Request
from cropyield_cli.exposure.seasons import MOST_LACKING
from cropyield_cli.exposure.tables import Table, Years
from cropyield_cli.exposure.work import pieces_of
from cropyield_cli.store.draft import Draft
from cropyield_cli.store.job import Job


@dataclass
class Findings:
    """What was seen while a table was written."""

    rows: int = 0
    missing: int = 0
    filled_days: int = 0
    swapped_days: int = 0
    unfinished: set[int] = field(default_factory=set)
    """Years with days of a season after the end of the data."""
    with_data: set[int] = field(default_factory=set)
    """Regions that have a month which is not missing."""
    histogram: Any = 0.0
    """Days in each bin, summed over whole seasons; then the number of those."""

    def note(self, year: int, piece: Piece, columns: Columns, histogram: NDArray[np.float64], wet: bool) -> None:
        missing = np.isnan(columns[HEAT] + (columns[RAIN] if wet else 0))
        self.rows += len(missing)
        self.histogram += histogram
        self.missing += int(missing.sum())
        self.filled_days += int(columns["filled_days"].sum())
        self.swapped_days += int(columns["swapped_days"].sum())
        self.unfinished |= {year} if piece.ahead.any() else set()
        self.with_data.update(np.flatnonzero(np.bincount(piece.region[~missing])).tolist())

    def counts(self) -> dict[str, int]:
        return {"missing_months": self.missing, "filled_days": self.filled_days, "swapped_days": self.swapped_days}

    def __str__(self) -> str:
        return (
            f"{self.missing:,} of {self.rows:,} months are missing; {self.filled_days:,} days were filled, "
            f"and {self.swapped_days:,} had tmin and tmax swapped"
        )


def write_table(job: Job, draft: Draft, table: Table, regions: list[str]) -> Findings:
    first, findings = table.requests[0], Findings()
    measures = first.measures

    def climate_of(years: Years) -> Reals | None:
        if not (years and job.study.weather[first.run.source].fill):
            return None
        return gaps.climate_of(pieces_of(list(years.values()), job), measures, len(regions))

    weather_years = {member: [it.year for it in years.values()] for member, years in table.members.items()}
    stamp = draft.stamp(units_of(measures), months=first.timing.months(), weather_years=weather_years)
    observed_climate = climate_of(table.past)
    with (
        closing(TableFile(draft.path(f"{table.name}.parquet"), stamp, regions)) as file,
        closing(BinsFile(draft, table, regions)) if measures.edges else nullcontext() as bins,
    ):
        for member, years in table.members.items():
            climate, rows = observed_climate if table.past else climate_of(years), []
            for (year, request), piece in zip(years.items(), pieces_of(list(years.values()), job), strict=True):
                _check_swaps(request, piece, member, regions)
                filled = gaps.fill(piece, measures, climate, completed=bool(table.past))
                rows.append(columns_of(request, year, piece, filled))
                in_bins = bins.add(member, year, piece, filled.totals[measures.bins]) if bins else piece.histogram
                findings.note(year, piece, rows[-1], in_bins, request.run.wet)
            file.add(member, rows)
    return findings


def write_histogram(draft: Draft, table: Table, findings: Findings) -> None:
    edges = table.requests[0].measures.edges
    hours = 24 * findings.histogram[:-1] / max(findings.histogram[-1], 1)
    columns = {"bin": arrow_array(np.array([-np.inf, *(edges or SAMPLED.edges)])), "hours": arrow_array(hours)}
    facts = findings.counts() | {"sampled": not edges}
    draft.table(f"{table.name}.histogram.parquet", pa.table(columns), {"bin": "degC", "hours": "h"}, **facts)


def _check_swaps(request: Request, piece: Piece, member: str, regions: list[str]) -> None:
    swapped, pairs = piece.totals[SWAPPED].sum(), piece.totals[WEIGHT].sum()
    if swapped > max(MOST_SWAPPED * pairs, MOST_LACKING):
        region = piece.region[piece.totals[SWAPPED].argmax()]
        raise UserError(
            f"weather.{request.run.source}{member and f' ({member})'}: tmin is above tmax in {swapped / pairs:.0%} of "
            f"the values of {request.year} ({piece.tallies[SWAPPED_DAYS].sum():,.0f} days of regions), as in region "
            f"{regions[region]} on {text(int(piece.first_swap[region]))}. Check which files hold which."
        )
