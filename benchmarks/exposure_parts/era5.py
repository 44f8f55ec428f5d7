"""A simulated year of hourly ERA5 over an area the size of Europe, as the Climate Data Store and aggfly store it."""

from pathlib import Path

import numpy as np
import pandas as pd
import shapely
import xarray as xr

from benchmarks.exposure_parts.data import once
from cropyield_cli.simulate.field import Field
from cropyield_cli.simulate.grid import SIMULATED
from cropyield_cli.simulate.regions import simulate_regions, write_regions
from tests.simulate.country import coastline

YEAR, REGIONS = 2001, 1500
FIELD = Field(np.arange(-11, 41.1, 0.25), np.arange(71, 34.9, -0.25))
AXES = ("valid_time", "latitude", "longitude")
ZARR_CHUNKS = {
    "maps": {"valid_time": 24, "latitude": FIELD.lat.size, "longitude": FIELD.lon.size},
    "series": {"latitude": 87, "longitude": 87, "valid_time": 8760},  # what aggfly's `dataset_to_zarr` chooses
}


def regions() -> Path:
    land = shapely.transform(coastline(), lambda it: (it - (-95.9, 37.2)) * (0.9, 1.48) + (15, 53))
    name = "regions.geojson"
    return once("era5-regions", lambda it: write_regions(it / name, simulate_regions(REGIONS, land))) / name


def _month(month: int) -> xr.Dataset:
    """Each day's heat follows the sun, and its rain falls in showers. Values have the 16 bits of ERA5's GRIB."""
    days = pd.date_range(f"{YEAR}-{month}", periods=pd.Period(f"{YEAR}-{month}").days_in_month)
    dates, rng = [int(it) for it in days.strftime("%Y%m%d")], np.random.default_rng(month)
    tmin, tmax, rain = (FIELD.values(it, dates)[:, None] for it in ("tmin", "tmax", "precip"))
    sun = np.cos(2 * np.pi * (np.arange(24)[:, None, None] + FIELD.lon / 15 - 15) / 24).astype("f4")
    kelvin = 273.15 + (tmin + tmax) / 2 + sun * (tmax - tmin) / 2
    metres = rain / 1000 * rng.dirichlet(np.full(24, 0.3), len(days)).astype("f4")[..., None, None]
    hours = pd.date_range(days[0], periods=24 * len(days), freq="h")

    def packed(values: np.ndarray, step: float, units: str, kind: str) -> tuple:
        values = (np.rint(values / step) * step).reshape(len(hours), *values.shape[2:])
        return AXES, values, {"units": units, "GRIB_stepType": kind}

    data = {"t2m": packed(kelvin, 2**-9, "K", "instant"), "tp": packed(metres, 2**-21, "m", "accum")}
    return xr.Dataset(data, dict(zip(AXES, (hours, FIELD.lat, FIELD.lon), strict=True)), {"title": SIMULATED})


def netcdf() -> Path:
    """A file for each month and variable, in the NetCDF library's own chunks."""

    def write(folder: Path) -> None:
        for month in range(1, 13):
            for name, values in (data := _month(month)).items():
                time = {"units": "seconds since 1970-01-01"}
                encoding = {values.name: {"zlib": True, "complevel": 1}, "valid_time": time}
                data[[name]].to_netcdf(folder / f"{name}_{month:02}.nc", encoding=encoding)

    return once("era5-netcdf", write)


def zarr(layout: str) -> Path:
    def write(folder: Path) -> None:
        chunks = ZARR_CHUNKS[layout]
        for name in ("t2m", "tp"):
            data = xr.concat([xr.load_dataset(it) for it in sorted(netcdf().glob(f"{name}_*.nc"))], "valid_time")
            encoding = {name: {"chunks": tuple(chunks.values())}}
            data.drop_encoding().transpose(*chunks).to_zarr(folder / f"{name}.zarr", mode="w", encoding=encoding)

    return once(f"era5-zarr-{layout}", write)
