"""A source's files by member, variable and date. Site files and grids look alike from here on."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray

from cropyield_cli.datasets.grids.catalogue import Grid, GridFile, Variable
from cropyield_cli.exposure.chunks import SITE_AXES, read_box
from cropyield_cli.exposure.kernels import Indices
from cropyield_cli.exposure.tiles import Shares
from cropyield_cli.study.files import fingerprint

CORE = ("tmin", "tmax", "precip")
ABSENT = -1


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
        lengths = [len(file.dates) for file in files]
        dates, chosen = np.unique(np.concatenate([file.dates for file in files]), return_index=True)
        steps = np.concatenate([np.arange(length) for length in lengths])
        return cls(files, dates, np.repeat(np.arange(len(files)), lengths)[chosen], steps[chosen])

    def locate(self, dates: Indices) -> tuple[Indices, Indices]:
        """The file, or ABSENT, and the step of each date."""
        if not self.files:
            return np.full(len(dates), ABSENT), np.zeros(len(dates), np.int64)
        places = np.searchsorted(self.dates, dates).clip(max=len(self.dates) - 1)
        return np.where(self.dates[places] == dates, self.file[places], ABSENT), self.step[places]

    def only(self, dates: Indices) -> Self:
        """`dates` are in order."""
        file, step = self.locate(dates)
        held = file != ABSENT
        used, renumbered = np.unique(file[held], return_inverse=True)
        return type(self)(tuple(self.files[it] for it in used), dates[held], renumbered, step[held])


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

    def span(self) -> tuple[int, int]:
        """The first and last dates on which all of the core variables have data."""
        held = [series.dates for variable, series in self.series.items() if variable in CORE]
        return max(int(dates[0]) for dates in held), min(int(dates[-1]) for dates in held)


@dataclass(frozen=True)
class Run:
    """One unbroken history of daily weather: the observed one, or a climate model's."""

    source: str
    calendar: str
    feed: Feed
    lent_rain: Feed | None
    """Rain that lies on other cells than the temperatures."""
    first: int
    last: int

    @property
    def further(self) -> tuple[str, ...]:
        return tuple(variable for variable in self.feed.series if variable not in CORE)

    @property
    def wet(self) -> bool:
        return self.lent_rain is not None or "precip" in self.feed.series

    def only(self, dates: Indices) -> Self:
        dates = np.unique(dates)
        return replace(self, feed=self.feed.only(dates), lent_rain=self.lent_rain and self.lent_rain.only(dates))

    def fingerprints(self) -> list[Any]:
        """All that the numbers rest on, of the files that are held."""
        feeds = [feed for feed in (self.feed, self.lent_rain) if feed and feed.files]
        files = [
            (it.path, it.fingerprint, it.name, it.variable, it.scale, it.offset, it.missing, it.dates[0])
            for feed in feeds
            for it in feed.files
        ]
        return [self.wet, files, [feed.weights[feed.grid].name for feed in feeds]]


def read_sites(path: Path, folder: Path, regions: list[str]) -> tuple[dict[str, Series], Shares]:
    """The variables of a site file that hold any data, each from its first day with data to its last."""
    import h5py

    with h5py.File(path, "r", locking=False) as stored:
        days = stored["time"][:].astype("datetime64[D]")
        names = [name for name, it in stored.items() if it.ndim == 2]
        place = {region: place for place, region in enumerate(regions)}
        region = np.array([place[it] for it in stored["region"].asstr()[:]], np.int32)
        weight, lat = stored["weight"][:].astype(np.float32), stored["lat"][:].astype(np.float32)
    sites = np.arange(len(region), dtype=np.int32)
    dates = np.char.replace(days.astype(str), "-", "").astype(np.int64)
    series = {}
    for name in sorted(names, key=lambda name: CORE.index(name) if name in CORE else len(CORE)):
        file = GridFile(
            os.path.relpath(path.resolve(), folder), fingerprint(path), "netcdf", name, cast(Variable, name), "", "", 0,
            SITE_AXES, "float32", 1.0, 0.0, [], "standard", dates.tolist(),
        )  # fmt: skip
        steps = np.arange(len(dates))
        first, last = (_first_with_data(folder, file, order, len(sites)) for order in (steps, steps[::-1]))
        if first is not None and last is not None:
            series[name] = Series.of([file]).only(dates[first : last + 1])
    shares = Shares(region, np.zeros_like(sites), sites, weight, lat)
    return series, shares[np.argsort(region, kind="stable")]


def _first_with_data(folder: Path, file: GridFile, steps: NDArray[np.int64], sites: int) -> int | None:
    for some in np.array_split(steps, -(-len(steps) // 64)):
        values = read_box(folder, file, (slice(some.min(), some.max() + 1), slice(0, 1), slice(0, sites)))
        if len(found := some[~np.isnan(values).all(axis=(1, 2))[some - some.min()]]):
            return int(found[0])
    return None
