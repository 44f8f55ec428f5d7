"""What a producer's module says of a file, before ingest has compared it with the others."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from cropyield_cli.datasets.grids.catalogue import Grid, GridFile
from cropyield_cli.study.weather import GridWeather


@dataclass(frozen=True)
class Candidate:
    """One of the files, or Zarr stores, that a source's paths stand for."""

    folder: Path
    path: str
    """From the study's folder."""
    fingerprint: str
    key: str
    """The source's place in the study file, for messages."""
    settings: GridWeather
    wanted: tuple[str, ...]
    """The variables to look for."""
    zipped: str = ""
    copy: str = ""
    """Both as in `GridFile`."""

    @property
    def location(self) -> Path:
        return self.folder / (self.copy or self.path)

    @property
    def name(self) -> str:
        return Path(self.zipped or self.path).name

    @property
    def label(self) -> str:
        return f"{self.zipped} in {self.path}" if self.zipped else self.path


@dataclass(frozen=True)
class ModelRun:
    """The climate-model run that a file belongs to; empty for observations."""

    model: str = ""
    experiment: str = ""
    variant: str = ""
    """Such as r1i1p1."""
    partner: str = ""
    """In regional downscaling, the other of the global and the regional model."""
    grid_label: str = ""
    """Such as gr1, or CORDEX's domain."""


@dataclass(frozen=True)
class Layer:
    """One variable in one file."""

    file: GridFile
    """Its `member`, `experiment` and `grid` are not yet set, nor its `dates` if it has a clock."""
    grid: Grid
    unit: str
    """As the file or the study states it."""
    run: ModelRun = ModelRun()
    rank: float = 0
    """Of two files that hold one day, that of the higher rank is used."""
    version: str = ""
    """The producer's, such as 2.0. Files that differ before its first dot are different products."""


class NoDailyWeatherError(Exception):
    """A file that lies among the source's own but holds something else. It is listed and passed over."""


@lru_cache(maxsize=64)
def shared_grid(lon: tuple[float, ...], lat: tuple[float, ...], crs: str = "") -> Grid:
    """One object for all the files on a grid, which may be thousands."""
    return Grid(list(lon), list(lat), crs)
