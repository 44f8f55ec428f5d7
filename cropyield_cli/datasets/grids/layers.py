"""What a producer's module says of a file, before ingest has compared it with the others."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from cropyield_cli.datasets.grids.catalogue import Grid, GridFile
from cropyield_cli.study.grids import GridWeather


@dataclass(frozen=True)
class Candidate:
    """One of the files that a source's paths stand for."""

    folder: Path
    path: str
    """From the study's folder."""
    fingerprint: str
    key: str
    """The source's place in the study file, for messages."""
    settings: GridWeather

    @property
    def location(self) -> Path:
        return self.folder / self.path

    @property
    def name(self) -> str:
        return Path(self.path).name


@dataclass(frozen=True)
class Run:
    """The climate-model run that a file belongs to; empty for observations."""

    model: str = ""
    experiment: str = ""
    variant: str = ""
    """Such as r1i1p1."""


@dataclass(frozen=True)
class Layer:
    """One variable in one file."""

    file: GridFile
    """Its `grid` is not yet set."""
    grid: Grid
    unit: str
    """As the file or the study states it."""
    variant: str = ""
    release: float = 0
    """Of two files that hold the same days, the one with the higher release replaces the other."""


class NoDailyWeatherError(Exception):
    """A file that lies among the source's own but holds something else. It is listed and passed over."""


@lru_cache(maxsize=64)
def shared_grid(lon: tuple[float, ...], lat: tuple[float, ...]) -> Grid:
    """One object for all the files on a grid, which may be thousands."""
    return Grid(list(lon), list(lat))
