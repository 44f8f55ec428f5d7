"""A piece is one source, member and year: the unit of work, of caching and of distribution."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cropyield_cli import __version__
from cropyield_cli.exposure.engine import Pass, Probes, Variant, Year
from cropyield_cli.exposure.histogram import sampled_histogram
from cropyield_cli.exposure.kernels import Indices, Reals
from cropyield_cli.exposure.measures import RAIN, WATER, Measures
from cropyield_cli.exposure.months import Months
from cropyield_cli.exposure.seasons import NO_START, Onset, Timing, Window
from cropyield_cli.exposure.sources import Run
from cropyield_cli.store.steps import digest


def uniform_change(warming: float = 0.0) -> Reals:
    return np.broadcast_to(np.array([warming, warming, 1], np.float32)[:, None, None], (3, 12, 1))


@dataclass(frozen=True, eq=False)
class Request:
    run: Run
    year: int
    timing: Timing
    measures: Measures
    regions: int
    change: Reals
    """As in `Variant`."""
    folder: Path
    years_back: int = 0
    """If not 0, the days after the end of the data are those of so many years before."""
    probed: bool = False
    """The piece is to hold a sampled histogram."""

    def window(self, overrun: bool = False) -> Window:
        window = self.timing.window(self.year, self.run.calendar, WATER in self.measures.groups, overrun)
        return window.completed(self.run.last, self.years_back) if self.years_back else window

    @cached_property
    def paths(self) -> tuple[Path, Path]:
        """Where the piece is kept: if every season ended within the plain window, and if one ran past it."""
        return self._path(self.window()), self._path(self.window(overrun=True))

    def _path(self, window: Window) -> Path:
        contents = hashlib.sha256(self.change.tobytes() + window.read.tobytes()).hexdigest()
        reached = min(self.run.last, int(window.dates[-1]))
        settings = repr((self.year, self.timing, self.measures, self.regions, self.probed))
        files = self.run.only(window.read).fingerprints()
        return self.folder / f"{digest([__version__, settings, contents, reached, files])}.npz"


@dataclass(frozen=True)
class Piece:
    """A row for each region and month of the season; one without days for a season that is missing."""

    region: Indices
    month: Indices
    """From 0."""
    days: Indices
    ahead: Indices
    """The days that lie after the end of the data."""
    totals: Reals
    tallies: Reals
    """Both as in `Months`, with rows for its last two axes."""
    start_day: Indices
    """By region; 0 where the season is missing."""
    first_swap: Indices
    """By region, a date."""
    histogram: NDArray[np.float64]
    """See `sampled_histogram`; empty unless it was asked for."""
    overran: NDArray[np.bool_]


def compute(requests: Sequence[Request], workers: int) -> list[Piece]:
    """The requests are of one run and one set of measures, and those for the same days stand together."""
    windows = [request.window() for request in requests]
    results = _measure(requests, windows, workers, None)
    pieces = []
    for request, window, (months, probes) in zip(requests, windows, results, strict=True):
        late = np.flatnonzero(months.stop > window.days)
        histogram = sampled_histogram(probes, months) if request.probed else np.empty(0)
        if len(late):
            window = request.window(overrun=True)
            ((again, _),) = _measure([request], [window], workers, tuple(late.tolist()))
            months.take_in(Months(*(values[..., late] for values in vars(again).values())), late)
        pieces.append(_piece(request, window, months, histogram, bool(len(late))))
    return pieces


def _measure(
    requests: Sequence[Request], windows: Sequence[Window], workers: int, only: tuple[int, ...] | None
) -> list[tuple[Months, Probes]]:
    first, years = requests[0], []
    for _, group in groupby(zip(requests, windows, strict=True), key=lambda pair: pair[1].read.tobytes()):
        alike = list(group)
        years.append(Year(alike[0][1], [Variant(request.timing, request.change) for request, _ in alike]))
    run = first.run.only(np.concatenate([year.window.read for year in years]))
    return Pass(run, first.measures, first.regions, workers, only).measure(years)


def _piece(request: Request, window: Window, months: Months, histogram: NDArray[np.float64], overran: bool) -> Piece:
    dates, before = window.dates[window.lead :], window.days_before
    started = months.first != NO_START
    first, stop = months.first * started, months.stop * started
    days = before[stop] - before[first]
    reached = np.searchsorted(dates, request.run.last, "right")
    ahead = before[stop] - before[np.clip(reached, first, stop)]
    kept = days > 0
    kept[~started, 0] = True
    if isinstance(request.timing, Onset):
        ahead[~started, 0] = reached < len(dates)  # the season may yet start
    rows = np.flatnonzero(kept)
    region, month = np.divmod(rows, 12)
    rain = months.totals[request.measures.groups[RAIN].start + 1]
    rain[:] = np.maximum(rain, 0) * request.change[2]  # climate models round a little below zero
    totals, tallies = (
        it.reshape(len(it), -1).take(month * request.regions + region, axis=1) for it in (months.totals, months.tallies)
    )
    return Piece(
        region=region,
        month=month,
        days=days.ravel()[rows],
        ahead=ahead.ravel()[rows],
        totals=totals,
        tallies=tallies,
        start_day=window.day_of_year[window.lead + first] * started,
        first_swap=dates[months.first_swap],
        histogram=histogram,
        overran=np.array(overran),
    )


def narrowed(requests: Sequence[Request]) -> list[Request]:
    """The requests, holding no more of the run than they read: small enough to send to a worker."""
    run = requests[0].run.only(np.concatenate([request.window(overrun=True).read for request in requests]))
    return [replace(request, run=run) for request in requests]
