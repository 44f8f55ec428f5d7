"""Pieces to tables, with a count of what was missing, filled and swapped."""

from collections.abc import Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass, field
from itertools import groupby, islice
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from cropyield_cli import features
from cropyield_cli.artifacts import exposure as artifacts
from cropyield_cli.artifacts.exposure import BinsFile, Columns, TableFile, arrow_array
from cropyield_cli.datasets.grids.calendars import text
from cropyield_cli.datasets.plausible import MOST_SWAPPED
from cropyield_cli.errors import UserError
from cropyield_cli.exposure.columns import Rows, Stack, by_piece
from cropyield_cli.exposure.kernels import Reals
from cropyield_cli.exposure.measures import SEEN, SWAPPED, WEIGHT
from cropyield_cli.exposure.periods import SWAPPED_DAYS
from cropyield_cli.exposure.pieces import SAMPLED, PieceSpec
from cropyield_cli.exposure.points import KeptYears
from cropyield_cli.exposure.schedule import PieceSource
from cropyield_cli.exposure.seasons import MOST_LACKING
from cropyield_cli.exposure.tables import TablePlan
from cropyield_cli.store.draft import Draft
from cropyield_cli.store.job import Job
from cropyield_cli.study.study import Study
from cropyield_cli.threads import in_order

LARGE_SEASONS = 200_000
"""An ensemble with more, over all its members, regions and years, is stored with fewer digits."""
STACK_VALUES = 2**20
"""Of the pieces that become columns together: enough to hide Python's overhead, and few enough for the cache."""
Entry = tuple[str, int, PieceSpec]
"""A member, a year as the table shows it, and its piece."""


@dataclass
class Tally:
    """What was seen while a table was written."""

    rows: int = 0
    missing: int = 0
    filled_days: int = 0
    swapped_days: int = 0
    histogram: Any = 0.0
    """Days in each bin, summed over whole seasons; then the number of those."""
    periods_held: Any = 0
    """By region, how many periods are not missing."""
    covered: Any = 0.0
    """By region, the sum over those periods of the share of it that had data."""
    incomplete: list[tuple[int, NDArray[np.bool_]]] = field(default_factory=list)
    """Each year, with the regions that lack a period."""
    no_onset: list[tuple[int, NDArray[np.bool_]]] = field(default_factory=list)
    """Each year, with the regions whose season did not start, though its time is over."""
    forced_onset: list[tuple[int, NDArray[np.bool_]]] = field(default_factory=list)
    """Each year, with the regions whose season starts on its best attempt at an onset."""
    impossible: list[tuple[int, int]] = field(default_factory=list)
    """Each year, with the number of values that were taken as missing because they cannot be."""

    def note(self, years: Sequence[int], stack: Stack, columns: Columns) -> None:
        held = ~np.isnan(sum(columns[name] for name in stack.measures.held))
        missing, is_over = stack.kept & ~held, stack.ahead == 0
        held &= stack.kept
        self.rows += int(np.count_nonzero(stack.kept))
        self.missing += int(np.count_nonzero(missing & is_over))
        self.filled_days += int(columns["filled_days"].sum())
        self.swapped_days += int(columns["swapped_days"].sum())
        self.periods_held += held.sum(axis=(0, 1), dtype=np.int32)
        self.covered += (columns["coverage"] * held).sum(axis=(0, 1))
        self.incomplete += zip(years, missing.any(axis=1), strict=True)
        self.no_onset += zip(years, (stack.kept & is_over & (stack.days == 0)).any(axis=1), strict=True)
        self.forced_onset += zip(years, (it.forced for it in stack.pieces), strict=True)
        self.impossible += zip(years, (int(it.impossible) for it in stack.pieces), strict=True)

    def include(self, other: "Tally") -> None:
        for name, value in vars(other).items():
            setattr(self, name, getattr(self, name) + value)

    def counts(self) -> dict[str, int]:
        return {"missing_months": self.missing, "filled_days": self.filled_days, "swapped_days": self.swapped_days}

    def __str__(self) -> str:
        return (
            f"{self.missing:,} of {self.rows:,} periods are missing; {self.filled_days:,} days were filled, "
            f"and {self.swapped_days:,} had tmin and tmax swapped"
        )


def write_table(job: Job, draft: Draft, table: TablePlan, regions: list[str], kept_years: KeptYears) -> Tally:
    """Batches of pieces are computed and arranged on threads, while the earlier ones are written."""
    first, tally, members, batches = table.specs[0], Tally(), list(table.members), _batches(table)
    measures, periods = first.measures, first.season.periods.labels
    weather_years = {member: [it.year for it in years.values()] for member, years in table.members.items()}
    units = {name: features.column(name).unit for name in measures.columns if name != SEEN}
    stamp = draft.stamp(units, **artifacts.period_facts(periods), weather_years=weather_years, **table.facts)
    layout = artifacts.TableAxes(
        members, regions, sorted({year for it in table.members.values() for year in it}), periods
    )
    is_large_ensemble = len(members) > 1 and not table.observed and len(table.specs) * len(regions) > LARGE_SEASONS
    source, workers = PieceSource(job, kept_years), -(-job.workers // len(batches))

    def prepare(batch: list[Entry]) -> tuple[pa.Table, Tally]:
        specs, own = [spec for _, _, spec in batch], Tally()
        usual = _usual_days(job.study, source, table, specs)
        pieces, rows = source.of(specs, workers), Rows(len(batch), first.season.periods.order, len(regions))
        size = max(STACK_VALUES // (measures.size * len(periods) * len(regions)), 1)
        for start in range(0, len(batch), size):
            names, years, some = zip(*batch[start : start + size], strict=True)
            stack = Stack(some, list(islice(pieces, size)))
            _check_swaps(stack, names, regions)
            columns = stack.columns(usual)
            own.note(years, stack, columns)
            keys = {"member": by_piece([members.index(it) for it in names]), "year": by_piece(years)}
            rows.add(keys | columns, stack.kept)
            for at, piece in enumerate(stack.pieces):
                own.histogram += bins.add(names[at], years[at], stack.hours(at)) if bins else piece.histogram
        return file.arranged(rows.in_order()), own

    with (
        closing(TableFile(draft.path(table.artifact), stamp, layout, rounded=is_large_ensemble)) as file,
        closing(BinsFile(draft, table.artifact, layout, measures.edges)) if measures.edges else nullcontext() as bins,
    ):
        for rows, own in in_order(prepare, batches, job.workers):
            file.add(rows)
            tally.include(own)
    return tally


def _batches(table: TablePlan) -> list[list[Entry]]:
    """A table is stored member by member, and one of completed seasons year by year."""
    entries = [(member, year, spec) for member, years in table.members.items() for year, spec in years.items()]
    if table.observed:
        return [list(own) for _, own in groupby(sorted(entries, key=itemgetter(1)), key=itemgetter(1))]
    return [list(own) for _, own in groupby(entries, key=itemgetter(0))]


def write_histogram(draft: Draft, table: TablePlan, tally: Tally) -> None:
    edges = table.specs[0].measures.edges
    hours = 24 * tally.histogram[:-1] / max(tally.histogram[-1], 1)
    columns = {"bin": arrow_array(np.array([-np.inf, *(edges or SAMPLED.edges)])), "hours": arrow_array(hours)}
    facts = tally.counts() | {"sampled": not edges}
    draft.table(
        artifacts.beside(table.artifact, "histogram.parquet"), pa.table(columns), {"bin": "degC", "hours": "h"}, **facts
    )


def _usual_days(study: Study, source: PieceSource, table: TablePlan, specs: list[PieceSpec]) -> Reals | None:
    """(row, period, region) the mean day of the seasons that are over, if these pieces' gaps are to be filled with it.

    A forecast must not learn from its own year or a later one, even through the gaps of the years that it is fitted to.
    """
    first = specs[0]
    if not study.weather[first.run.source].fill:
        return None
    before = first.year if table.observed else study.validation.first_forecast(study.years)
    known = [it for it in table.observed.values() or specs if it.has_ended and it.year < (before or it.year + 1)]
    known = known or specs
    totals = sum((piece.totals for piece in source.of(known)), np.zeros(1))
    with np.errstate(invalid="ignore"):
        return np.concatenate([totals[rows] / totals[rows.start] for rows in known[0].measures.groups.values()])


def _check_swaps(stack: Stack, members: Sequence[str], regions: list[str]) -> None:
    swaps, pairs = (stack.totals[row].sum(axis=(1, 2)) for row in (SWAPPED, WEIGHT))
    for at in np.flatnonzero(swaps > np.maximum(MOST_SWAPPED * pairs, MOST_LACKING)).tolist():
        spec, piece, member = stack.specs[at], stack.pieces[at], members[at]
        region = piece.totals[SWAPPED].max(axis=0).argmax()
        date = spec.long_window.dates[spec.window.lead + piece.first_swap[region]]
        raise UserError(
            f"weather.{spec.run.source}{member and f' ({member})'}: tmin is above tmax in {swaps[at] / pairs[at]:.0%} "
            f"of the values of {spec.year} ({piece.tallies[SWAPPED_DAYS].sum():,.0f} days of regions), as in region "
            f"{regions[region]} from {text(int(date))}. Check which files hold which."
        )
