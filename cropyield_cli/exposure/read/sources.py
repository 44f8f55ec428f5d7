"""A source's files by member, variable and date. Site files and grids look alike from here on."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from cropyield_cli.datasets.grids.calendars import date_of
from cropyield_cli.datasets.grids.catalogue import DAY, Grid, GridFile
from cropyield_cli.exposure.kernels import Indices
from cropyield_cli.exposure.read.hdf5 import SITE_AXES
from cropyield_cli.exposure.read.storage import StoredFile
from cropyield_cli.exposure.weights.tiles import Shares
from cropyield_cli.study.files import fingerprint
from cropyield_cli.variables import CORE, RAIN

ABSENT = -1
SCANNED_AT_ONCE = 2**21


class Locations(NamedTuple):
    """For each of some dates: its file, its step, and how many dates from it on follow each other in that file."""

    file: list[int]
    step: list[int]
    run: list[int]


@dataclass(frozen=True)
class Series:
    """Where one variable's days are: for each date, in order, a file and a step within it."""

    files: tuple[GridFile, ...]
    dates: Indices
    file: Indices
    step: Indices

    @classmethod
    def of(cls, files: Iterable[GridFile]) -> Self:
        """Of two files that hold one date, the first counts."""
        files = tuple(files)
        return cls._of(
            files, [np.array(it.dates, np.int64) for it in files], [np.arange(len(it.dates)) for it in files]
        )

    @classmethod
    def _of(cls, files: tuple[GridFile, ...], times: list[Indices], steps: list[Indices]) -> Self:
        dates, chosen = np.unique(np.concatenate(times), return_index=True)
        file = np.repeat(np.arange(len(files)), list(map(len, times)))
        return cls(files, dates, file[chosen], np.concatenate(steps)[chosen])

    @cached_property
    def hours(self) -> Self | None:
        """The steps of the files that have several a day, with moments in place of dates."""
        clocks = [it.clock for it in self.files if it.clock]
        files = tuple(it for it in self.files if it.clock)
        return self._of(files, [it.moments for it in clocks], [it.places for it in clocks]) if files else None

    def locate(self, dates: Indices) -> tuple[Indices, Indices]:
        """The file, or ABSENT, and the step of each date."""
        if not self.files:
            return np.full(len(dates), ABSENT), np.zeros(len(dates), np.int64)
        places = np.searchsorted(self.dates, dates).clip(max=len(self.dates) - 1)
        return np.where(self.dates[places] == dates, self.file[places], ABSENT), self.step[places]

    def locations(self, dates: Indices) -> Locations:
        file, step = self.locate(dates)
        breaks = (np.diff(file) != 0) | ((np.diff(step) != 1) & (file[1:] != ABSENT))
        ends, days = np.append(np.flatnonzero(breaks) + 1, len(dates)), np.arange(len(dates))
        return Locations(file.tolist(), step.tolist(), (ends[np.searchsorted(ends, days, "right")] - days).tolist())

    def only(self, dates: Indices) -> Self:
        """`dates` are in order."""
        file, step = self.locate(dates)
        held = file != ABSENT
        neighbours = [place for place, it in enumerate(self.files) if it.clock and _has_hours_of(it, dates[held])]
        used = np.union1d(file[held], neighbours).astype(np.int64)
        return type(self)(
            tuple(self.files[it] for it in used), dates[held], np.searchsorted(used, file[held]), step[held]
        )


def _has_hours_of(file: GridFile, dates: Indices) -> bool:
    """Whether any of these local days may reach into the file, in whatever time zone."""
    assert file.clock
    ends = [moment for first, _, count in file.clock.runs for moment in (first, first + count * file.clock.step)]
    first, last = date_of(min(ends) - DAY, file.calendar), date_of(max(ends) + DAY * 2 // 3, file.calendar)
    return bool(np.searchsorted(dates, first) < np.searchsorted(dates, last, "right"))


NO_DAYS = Series((), *np.empty((3, 0), np.int64))


@dataclass(frozen=True)
class Feed:
    """Variables that are read together, cell by cell."""

    folder: Path
    series: dict[str, Series]
    grids: dict[int, Grid]
    """Empty for sites."""
    weights: dict[int, Path]
    """The file of each grid's shares."""

    @property
    def files(self) -> list[GridFile]:
        return [file for series in self.series.values() for file in series.files]

    @property
    def grid(self) -> int:
        """The grid whose cells are worked on; those of other files are matched to them."""
        return self.files[0].grid

    def only(self, dates: Indices) -> Self:
        return replace(self, series={variable: series.only(dates) for variable, series in self.series.items()})


@dataclass(frozen=True)
class Run:
    """One unbroken history of daily weather: the observed one, or a climate model's."""

    source: str
    calendar: str
    feed: Feed
    separate_rain: Feed | None
    """Rain that lies on other cells than the temperatures."""
    first: int
    last: int

    @property
    def further(self) -> tuple[str, ...]:
        return tuple(variable for variable in self.feed.series if variable not in CORE)

    @property
    def wet(self) -> bool:
        return self.separate_rain is not None or RAIN in self.feed.series

    def only(self, dates: Indices) -> Self:
        dates = np.unique(dates)
        return replace(
            self, feed=self.feed.only(dates), separate_rain=self.separate_rain and self.separate_rain.only(dates)
        )

    def fingerprints(self) -> list[Any]:
        """All that the numbers rest on, of the files that are held."""
        feeds = [feed for feed in (self.feed, self.separate_rain) if feed and feed.files]
        files = [it.to_json() | {"dates": it.dates[:1], "grid": 0} for feed in feeds for it in feed.files]
        return [self.wet, files, [feed.weights[feed.grid].name for feed in feeds]]


def first_with_data(folder: Path, file: GridFile, steps: Indices, rows: int, columns: int) -> int | None:
    """The first of the steps on which any cell has data. A glance at the middle of the grid usually settles it."""

    def with_data(some: Indices, rows: slice, columns: slice) -> Indices:
        values = StoredFile(folder, file).values((slice(some.min(), some.max() + 1), rows, columns))
        return some[~np.isnan(values[some - some.min()]).all(axis=(1, 2))]

    if len(with_data(steps[:1], slice(rows // 2, rows // 2 + 1), slice(columns // 2, columns // 2 + 1))):
        return int(steps[0])
    for some in np.array_split(steps, min(-(-len(steps) * rows * columns // SCANNED_AT_ONCE), len(steps))):
        if len(found := with_data(some, slice(0, rows), slice(0, columns))):
            return int(found[0])
    return None


def without_padding(folder: Path, series: Series, grids: dict[int, Grid]) -> Series:
    """A file for the year under way may hold its later days already, without values."""
    file, in_last = series.files[series.file[-1]], np.flatnonzero(series.file == series.file[-1])
    if file.clock:  # ingest has trimmed it
        return series
    grid = grids[file.grid]
    step = first_with_data(folder, file, series.step[in_last[::-1]], len(grid.lat), len(grid.lon))
    return series if step is None else series.only(series.dates[series.dates <= file.dates[step]])


def read_sites(path: Path, folder: Path, regions: list[str]) -> tuple[dict[str, Series], Shares]:
    """Each variable, from its first day with data to its last."""
    import h5py

    places = {region: place for place, region in enumerate(regions)}
    with h5py.File(path, "r", locking=False) as stored:
        dates = np.char.replace(stored["time"][:].astype("datetime64[D]").astype(str), "-", "").astype(np.int64)
        files = [_as_grid_file(path, folder, name, it, dates.tolist()) for name, it in stored.items() if it.ndim == 2]
        region = np.array([places[it] for it in stored["region"].asstr()[:]], np.int32)
        weight, lat = stored["weight"][:].astype(np.float32), stored["lat"][:].astype(np.float32)
    series, steps = {}, np.arange(len(dates))
    for file in sorted(files, key=lambda it: CORE.index(it.name) if it.name in CORE else len(CORE)):
        first, last = (first_with_data(folder, file, order, 1, len(region)) for order in (steps, steps[::-1]))
        series[file.name] = (
            NO_DAYS if first is None or last is None else Series.of([file]).only(dates[first : last + 1])
        )
    sites = np.arange(len(region), dtype=np.int32)
    return series, Shares(region, np.zeros_like(sites), sites, weight, lat)[np.argsort(region, kind="stable")]


def _as_grid_file(path: Path, folder: Path, name: str, array: Any, dates: list[int]) -> GridFile:
    relative = os.path.relpath(path.resolve(), folder)
    file = GridFile(relative, fingerprint(path), "netcdf", name, name, SITE_AXES, array.dtype.name, dates)
    if "scale_factor" not in array.attrs:
        return file
    return replace(file, scale=array.attrs["scale_factor"].item(), missing=[array.attrs["_FillValue"].item()])
