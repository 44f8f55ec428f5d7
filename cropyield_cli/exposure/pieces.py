"""A piece is one source, member and year: the unit of work, of caching and of distribution."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cropyield_cli import __version__
from cropyield_cli.exposure import kernels
from cropyield_cli.exposure.completion import ForecastMember
from cropyield_cli.exposure.engine import Pass, YearSums
from cropyield_cli.exposure.measures import WATER, Measures
from cropyield_cli.exposure.periods import PeriodSums, SeasonDays, SeasonPlan
from cropyield_cli.exposure.read.sources import Run
from cropyield_cli.exposure.seasons import Window
from cropyield_cli.exposure.tile_sums import Probes, Variant
from cropyield_cli.exposure.transforms import Transform
from cropyield_cli.store.steps import digest
from cropyield_cli.study.exposure import DEFAULT_BINS

SAMPLED = Measures(edges=range(DEFAULT_BINS[0], DEFAULT_BINS[1] + 1))
"""The bins of the histogram in a study that asks for none."""


@dataclass(frozen=True, eq=False)
class PieceSpec:
    """All that a piece's numbers rest on."""

    run: Run
    year: int
    season: SeasonPlan
    measures: Measures
    regions: int
    folder: Path
    transforms: tuple[Transform, ...] = ()
    shift_days: int = 0
    seen_until: int = 0
    years_back: int = 0
    """These three are as in `Window`."""
    forecast: ForecastMember | None = None
    probed: bool = False
    """The piece is to hold a sampled histogram."""

    @cached_property
    def window(self) -> Window:
        return self._window(overrun=False)

    @cached_property
    def long_window(self) -> Window:
        """With the days that a late onset needs."""
        return self._window(overrun=True)

    @cached_property
    def paths(self) -> tuple[Path, Path]:
        """Where the piece is kept: if every season ended within the plain window, and if one ran past it."""
        return self._path(self.window), self._path(self.long_window)

    @property
    def has_days(self) -> bool:
        """Whether the run holds any day of the window."""
        return bool(self.run.feed.only(self.window.dates[self.window.lead :]).files)

    @property
    def has_ended(self) -> bool:
        return bool(self.window.dates[-1] <= self.run.last and self.has_days)

    @property
    def is_within_data(self) -> bool:
        return bool(self.run.first <= self.window.dates[self.window.lead] and self.has_ended)

    def _window(self, overrun: bool) -> Window:
        window = self.season.timing.window(self.year, self.run.calendar, WATER in self.measures.groups, overrun)
        return replace(window, shift=self.shift_days, seen_until=self.seen_until, years_back=self.years_back)

    def _path(self, window: Window) -> Path:
        days = [hashlib.sha256(window.read.tobytes()).hexdigest(), min(self.run.last, int(window.dates[-1]))]
        settings = repr((window, self.season, self.measures, self.regions, self.probed))
        files = [self.run.only(window.touched).fingerprints()]
        files += self.forecast.key(window.dates) if self.forecast else []
        return self.folder / f"{digest([__version__, settings, days, files, [it.key for it in self.transforms]])}.npz"


@dataclass(frozen=True)
class Piece(PeriodSums):
    """Every region's year."""

    histogram: NDArray[np.float64]
    """Days in each bin, summed over the probes whose season is all there, then the number of those; or empty."""
    impossible: int
    """How many values were taken as missing because they cannot be."""
    overran: bool
    """Whether a season ran past the plain window."""


def of_tiles(specs: Sequence[PieceSpec], workers: int) -> list[Piece]:
    """The specs are of one run and one set of measures, and those for the same days stand together."""
    results, pieces = _measure(specs, [spec.window for spec in specs], workers, None), []
    for spec, year in zip(specs, results, strict=True):
        late = np.flatnonzero(year.sums.stop > spec.window.days)
        histogram = sampled_histogram(year.probes, year.sums) if spec.probed else np.empty(0)
        if len(late):
            (again,) = _measure([spec], [spec.long_window], workers, tuple(late.tolist()))
            year.sums.take_in(again.sums, late, late)
        pieces.append(
            Piece(**vars(year.sums), histogram=histogram, impossible=year.impossible, overran=bool(len(late)))
        )
    return pieces


def narrowed(specs: Sequence[PieceSpec]) -> list[PieceSpec]:
    """The specs, holding no more of the run than they read: small enough to send to a worker."""
    run = specs[0].run.only(np.concatenate([spec.long_window.touched for spec in specs]))
    return [replace(spec, run=run) for spec in specs]


def _measure(
    specs: Sequence[PieceSpec], windows: Sequence[Window], workers: int, only: tuple[int, ...] | None
) -> list[YearSums]:
    pairs = zip(specs, windows, strict=True)
    variants = [Variant(window, it.season, it.transforms, it.probed, it.forecast) for it, window in pairs]
    run = specs[0].run.only(np.concatenate([it.touched for it in windows]))
    return Pass(run, specs[0].measures, specs[0].regions, workers, only).measure(variants)


def sampled_histogram(probes: Probes, sums: SeasonDays) -> NDArray[np.float64]:
    seasons = [
        (days[:, sums.first[it] : sums.stop[it]], sums.stop[it] - sums.first[it]) for it, days in sorted(probes.items())
    ]
    whole = [days for days, length in seasons if days.shape[1] == length > 0 and not np.isnan(days).any()]
    in_bins = np.zeros((SAMPLED.bins.stop, 1, 1), np.float32)
    if whole:
        # All their days pass as the entries of one region on one day.
        tmin, tmax = np.ascontiguousarray(np.concatenate(whole, axis=1)[:, None])
        entries, none = (np.ones(tmin.size, np.float32), np.array([0, tmin.size])), np.empty(0, np.float32)
        kernels.add_heat(tmin, tmax, *entries, none, none, SAMPLED.edges.start, in_bins, kernels.new_scratch())
    return np.append(in_bins[SAMPLED.bins].astype(np.float64), len(whole))
