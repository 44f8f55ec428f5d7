"""What ingest learns about a gridded source, so that exposure can read its files where they lie."""

from dataclasses import dataclass
from typing import Any, Literal, Self

Variable = Literal["tmin", "tmax", "precip"]
Calendar = Literal["standard", "julian", "noleap", "all_leap", "360_day"]
HISTORICAL = "historical"


@dataclass(frozen=True)
class Grid:
    """Cell centres in degrees, in the order and longitude range of the files."""

    lon: list[float]
    lat: list[float]


@dataclass(frozen=True)
class GridFile:
    """One variable in one file. A stored value is `stored * scale + offset` in °C or mm a day."""

    path: str
    """From the study's folder."""
    fingerprint: str
    format: Literal["netcdf", "bil", "geotiff"]
    name: str
    """The NetCDF variable, or the raster's name inside its zip; empty for a bare raster."""
    variable: Variable
    member: str
    """The climate model; empty for observations."""
    experiment: str
    """`historical`, `rcp85` and so on; empty for observations."""
    grid: int
    """Its place in the catalogue's grids."""
    axes: list[str]
    """`time`, `lat` and `lon` in stored order. Any other axis has length 1 and is given as `other`."""
    dtype: str
    """How the stored bytes are to be taken, which may differ from the file's own type in being unsigned."""
    scale: float
    offset: float
    missing: list[float]
    """Stored values that mean no data, as NaN always does."""
    calendar: Calendar
    dates: list[int]
    """YYYYMMDD for each step of the time axis."""


@dataclass(frozen=True)
class Catalogue:
    dataset: str
    grids: list[Grid]
    files: list[GridFile]

    def to_json(self) -> dict[str, Any]:
        return {"dataset": self.dataset, "grids": list(map(vars, self.grids)), "files": list(map(vars, self.files))}

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> Self:
        grids = [Grid(**grid) for grid in content["grids"]]
        return cls(content["dataset"], grids, [GridFile(**file) for file in content["files"]])
