"""A simulated field in each producer's NetCDF layout, under the producer's file names."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from cropyield_cli.datasets.grids.calendars import days_of
from cropyield_cli.simulate.field import Field
from cropyield_cli.simulate.grid import METDATA
from cropyield_cli.variables import CORE
from tests.simulate.netcdf import Layout, write_netcdf

CMIP_NAMES = {"tmin": "tasmin", "tmax": "tasmax", "precip": "pr"}


def write_metdata(folder: Path, field: Field, years: Iterable[int]) -> list[Path]:
    """Yearly files, as `tmmx_2012.nc`."""
    paths = []
    for year in years:
        for variable, (code, name, units, offset) in METDATA.items():
            names = {"long_name": code, "standard_name": code, "dimensions": "lon lat time"}
            packing = {"scale_factor": 0.1, "add_offset": offset, "missing_value": np.uint16(32767)}
            layout = Layout(name, units, "u2", 32767, (61, 98, 231), names | packing, time_name="day")
            paths.append(write_netcdf(folder / f"{code}_{year}.nc", field, variable, days_of([year]), layout))
    return paths


def write_topowx(folder: Path, field: Field, years: Iterable[int]) -> list[Path]:
    """Yearly files of temperature alone, as `tmax_2012.nc`."""
    paths = []
    for year in years:
        for variable in ("tmin", "tmax"):
            layout = Layout(
                variable,
                "C",
                "i2",
                -32767,
                (1, 325, 700),
                {"standard_name": "air_temperature", "scale_factor": np.float32(0.01)},
                time_units="days since 1948-1-1 0:0:0",
                time_of_day=0.5,
                calendar="standard",
            )
            paths.append(write_netcdf(folder / f"{variable}_{year}.nc", field, variable, days_of([year]), layout))
    return paths


def write_maca(
    folder: Path, field: Field, years: Iterable[int], model: str = "CanESM2", experiment: str = "rcp85"
) -> list[Path]:
    """One model's run, in blocks of up to five years."""
    stored = {
        "tmin": ("air_temperature", "K", "Daily Minimum Near-Surface Air Temperature", "minimum"),
        "tmax": ("air_temperature", "K", "Daily Maximum Near-Surface Air Temperature", "maximum"),
        "precip": ("precipitation", "mm", "Precipitation", "sum"),
    }
    run = f"{model}_{'r6i1p1' if model == 'CCSM4' else 'r1i1p1'}_{experiment}"
    every_year, paths = list(years), []
    for block in (every_year[start : start + 5] for start in range(0, len(every_year), 5)):
        for variable, (name, units, long_name, method) in stored.items():
            attributes = {"long_name": long_name, "cell_methods": f"time: {method}(interval: 24 hours)"}
            layout = Layout(
                name,
                units,
                "f4",
                -9999,
                (162, 51, 123),
                attributes,
                time_dtype="f4",
                south_first=True,
                east_of_greenwich=True,
            )
            path = folder / f"macav2metdata_{CMIP_NAMES[variable]}_{run}_{block[0]}_{block[-1]}_CONUS_daily.nc"
            paths.append(write_netcdf(path, field, variable, days_of(block), layout))
    return paths


def write_nex_gddp(
    folder: Path,
    field: Field,
    years: Iterable[int],
    model: str = "ACCESS-CM2",
    experiment: str = "ssp585",
    calendar: str = "proleptic_gregorian",
) -> list[Path]:
    """One model's run, in yearly files."""
    paths = []
    for year in years:
        for variable, name in CMIP_NAMES.items():
            layout = Layout(
                name,
                "kg m-2 s-1" if variable == "precip" else "K",
                "f4",
                1e20,
                (1, 600, 1440),
                time_units="days since 1850-01-01",
                time_of_day=0.5,
                calendar=calendar,
                south_first=True,
                east_of_greenwich=True,
                file_attributes={"cmip6_source_id": model, "scenario": experiment, "variant_label": "r1i1p1f1"},
            )
            path = folder / f"{name}_day_{model}_{experiment}_r1i1p1f1_gn_{year}.nc"
            paths.append(write_netcdf(path, field, variable, days_of([year], calendar), layout))
    return paths


def write_cf(folder: Path, field: Field, years: Iterable[int], calendar: str = "standard") -> list[Path]:
    """A plain file for each variable, holding every year."""
    dates, paths = days_of(years, calendar), []
    for variable in CORE:
        name, units = CMIP_NAMES[variable], "mm" if variable == "precip" else "degC"
        layout = Layout(name, units, "f4", np.nan, (30, 100, 100), time_dtype="i4", calendar=calendar)
        paths.append(write_netcdf(folder / f"{name}.nc", field, variable, dates, layout))
    return paths
