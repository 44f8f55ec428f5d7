"""Pieces to artifacts, a few years at a time."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from cropyield_cli.datasets.grids.calendars import text
from cropyield_cli.datasets.plausible import MOST_SWAPPED
from cropyield_cli.errors import UserError
from cropyield_cli.exposure import gaps
from cropyield_cli.exposure.bins import BinsFile
from cropyield_cli.exposure.histogram import SAMPLED
from cropyield_cli.exposure.measures import HEAT, RAIN, SWAPPED, WATER, WATER_UNITS, WEIGHT, Measures
from cropyield_cli.exposure.months import COVERAGE, SWAPPED_DAYS
from cropyield_cli.exposure.pieces import Piece, Request
from cropyield_cli.exposure.seasons import MOST_LACKING, Fixed
from cropyield_cli.exposure.tables import Table, Years
from cropyield_cli.exposure.work import pieces_of
from cropyield_cli.store.draft import Draft
from cropyield_cli.store.job import Job

Columns = dict[str, NDArray[Any]]
FURTHER_UNITS = {"sunshine": "h", "humidity": "percent", "wind": "m/s"}
ROWS_IN_A_GROUP = 2**20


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

    def note(self, year: int, piece: Piece, columns: Columns, wet: bool) -> None:
        missing = np.isnan(columns[HEAT] + (columns[RAIN] if wet else 0))
        self.rows += len(missing)
        self.missing += int(missing.sum())
        self.filled_days += int(columns["filled_days"].sum())
        self.swapped_days += int(columns["swapped_days"].sum())
        self.unfinished |= {year} if piece.ahead.any() else set()
        self.with_data.update(np.flatnonzero(np.bincount(piece.region[~missing])).tolist())

    def counts(self) -> dict[str, int]:
        return {"missing_months": self.missing, "filled_days": self.filled_days, "swapped_days": self.swapped_days}


def write_table(job: Job, draft: Draft, table: Table, regions: list[str]) -> Findings:
    first, findings = table.requests[0], Findings()
    stamp = draft.stamp(_units(first.measures), months=first.timing.months())
    with ExitStack() as stack:
        bins = stack.enter_context(BinsFile(draft, table, regions)) if first.measures.edges else None
        writer = None
        for member, years in table.members.items():
            for rows in _in_order(list(_years(job, table, member, years, regions, bins, findings)), len(regions)):
                arrow = _arrow(rows, member, regions)
                if writer is None:
                    writer = stack.enter_context(_writer(draft, table, arrow.schema.with_metadata(stamp)))
                writer.write_table(arrow)
    return findings


def write_histogram(draft: Draft, table: Table, findings: Findings) -> None:
    edges = table.requests[0].measures.edges
    hours = 24 * findings.histogram[:-1] / max(findings.histogram[-1], 1)
    columns = {"bin": _array(np.array([-np.inf, *(edges or SAMPLED.edges)])), "hours": _array(hours)}
    facts = findings.counts() | {"sampled": not edges}
    draft.table(f"{table.name}.histogram.parquet", pa.table(columns), {"bin": "degC", "hours": "h"}, **facts)


def _years(
    job: Job, table: Table, member: str, years: Years, regions: list[str], bins: BinsFile | None, findings: Findings
) -> Iterator[Columns]:
    requests = list(years.values())
    measures, climate = requests[0].measures, None
    if job.study.weather[requests[0].run.source].fill:
        climate = gaps.climate_of(pieces_of(list((table.past or years).values()), job), measures, len(regions))
    for (year, request), piece in zip(years.items(), pieces_of(requests, job), strict=True):
        _check_swaps(request, piece, member, regions)
        filled = gaps.fill(piece, measures, climate, completed=bool(table.past))
        columns = _columns(request, year, piece, filled)
        findings.note(year, piece, columns, request.run.wet)
        findings.histogram += bins.add(member, year, piece, filled.totals[measures.bins]) if bins else piece.histogram
        yield columns


def _check_swaps(request: Request, piece: Piece, member: str, regions: list[str]) -> None:
    swapped, pairs = piece.totals[SWAPPED].sum(), piece.totals[WEIGHT].sum()
    if swapped > max(MOST_SWAPPED * pairs, MOST_LACKING):
        region = piece.region[piece.totals[SWAPPED].argmax()]
        raise UserError(
            f"weather.{request.run.source}{member and f' ({member})'}: tmin is above tmax in {swapped / pairs:.0%} of "
            f"the values of {request.year} ({piece.tallies[SWAPPED_DAYS].sum():,.0f} days of regions), as in region "
            f"{regions[region]} on {text(int(piece.first_swap[region]))}. Check which files hold which."
        )


def _columns(request: Request, year: int, piece: Piece, filled: gaps.Filled) -> Columns:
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


def _in_order(years: list[Columns], regions: int) -> Iterator[Columns]:
    """One member's rows by region, year and month, in groups of whole regions."""
    groups = -(-sum(len(year["region"]) for year in years) // ROWS_IN_A_GROUP)
    for some in np.array_split(np.arange(regions), min(groups, regions)):
        spans = [slice(*np.searchsorted(year["region"], [some[0], some[-1] + 1])) for year in years]
        joined = {
            name: np.concatenate([it[name][span] for it, span in zip(years, spans, strict=True)]) for name in years[0]
        }
        order = np.argsort(joined["region"], kind="stable")
        yield {name: values.take(order) for name, values in joined.items()}


def _array(values: NDArray[Any]) -> pa.Array:
    """Unlike `pa.array`, this does not import pandas."""
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, pa.py_buffer(values)])


def _labels(codes: NDArray[Any], names: list[str]) -> pa.Array:
    encoded = [name.encode() for name in names]
    ends = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    texts = pa.StringArray.from_buffers(len(names), pa.py_buffer(ends), pa.py_buffer(b"".join(encoded)))
    return pa.DictionaryArray.from_arrays(_array(codes.astype(np.int32)), texts)


def _arrow(rows: Columns, member: str, regions: list[str]) -> pa.Table:
    columns = {"member": _labels(np.zeros(len(rows["region"])), [member])} if member else {}
    columns |= {name: _labels(it, regions) if name == "region" else _array(it) for name, it in rows.items()}
    return pa.Table.from_arrays(list(columns.values()), list(columns))


def _writer(draft: Draft, table: Table, schema: pa.Schema) -> pq.ParquetWriter:
    """Measured values do not compress. Without Arrow's own schema, labels are read back as plain text."""
    repeating = [it.name for it in schema if it.type != pa.float32() or it.name in ("coverage", "start_day")]
    writer = pq.ParquetWriter(
        draft.path(f"{table.name}.parquet"),
        schema,
        use_dictionary=repeating,
        compression=dict.fromkeys(repeating, "snappy"),
        write_statistics=["member", "year"],
        store_schema=False,
    )
    writer.add_key_value_metadata(schema.metadata)
    return writer


def _units(measures: Measures) -> dict[str, str]:
    units = dict.fromkeys(measures.degree_days, "degC day") | {RAIN: "mm", HEAT: "degC"}
    units |= WATER_UNITS if WATER in measures.groups else {}
    return units | {name: FURTHER_UNITS.get(name, "") for name in measures.further}
