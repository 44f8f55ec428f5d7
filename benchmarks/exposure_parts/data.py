"""Simulated national weather and regions for the exposure benchmark, made once and kept."""

import shutil
from collections.abc import Callable
from pathlib import Path

import netCDF4

from benchmarks.harness import scratch
from cropyield_cli.simulate.regions import simulate_regions, write_regions
from tests.simulate.country import coastline, national_field
from tests.simulate.grid_layouts import write_maca, write_metdata

REGIONS = 3100
METDATA_YEARS = (2001, 2003)
LONG_YEARS = (2001, 2010)
MACA_YEARS = (2021, 2022)


def once(name: str, write: Callable[[Path], object]) -> Path:
    folder = scratch(f"exposure/{name}")
    if not (folder / "done").exists():
        write(folder)
        (folder / "done").touch()
    return folder


def regions() -> Path:
    name = "regions.geojson"
    return once("regions", lambda folder: write_regions(folder / name, simulate_regions(REGIONS, coastline()))) / name


def metdata() -> Path:
    first, last = METDATA_YEARS
    return once("metdata", lambda folder: write_metdata(folder, national_field(), range(first, last + 1)))


def later_metdata() -> Path:
    """The first three years' files under later dates. A leap year then lacks its last day, which no season needs."""

    def write(folder: Path) -> None:
        for year in range(METDATA_YEARS[1] + 1, LONG_YEARS[1] + 1):
            for source in metdata().glob(f"*_{METDATA_YEARS[0] + year % 3}.nc"):
                copy = shutil.copy(source, folder / f"{source.stem[:-4]}{year}.nc")
                with netCDF4.Dataset(copy, "a") as file:
                    file["day"][:] = file["day"][:] - file["day"][0]
                    file["day"].units = f"days since {year}-01-01"

    return once("later-metdata", write)


def maca() -> Path:
    first, last = MACA_YEARS
    return once("maca", lambda folder: write_maca(folder, national_field(), range(first, last + 1)))
