"""Small simulated studies, written as a user's files and run through the real stages."""

import json

import netCDF4
import numpy as np
import pandas as pd
import shapely

from cropyield_cli.datasets.grids.calendars import days_of, moment
from tests.running import run_study, write_study

NAMES = {"tmin": "tasmin", "tmax": "tasmax", "precip": "pr"}
JULY = {"start": "07-01", "end": "07-31"}
GROWING = {"start": "04-01", "end": "10-31"}


def write_grid(folder, lon, lat, weather, dates=None, calendar="standard", axes=("time", "lat", "lon"), **options):
    """A file for each variable; values are broadcast to (time, lat, lon). Options are `createVariable`'s."""
    dates = dates or days_of([2001], calendar)
    folder.mkdir(parents=True, exist_ok=True)
    form, units = options.pop("format", "NETCDF4"), options.pop("units", "degC")
    packing, dtype = options.pop("packing", {}), options.pop("dtype", "f4")
    for variable, values in weather.items():
        with netCDF4.Dataset(folder / f"{NAMES[variable]}_{dates[0]}.nc", "w", format=form) as file:
            time = netCDF4.date2num([moment(date, calendar) for date in dates], "days since 1990-01-01", calendar)
            for name, coordinate in {"time": time, "lat": lat, "lon": lon}.items():
                file.createDimension(name, len(coordinate))
                file.createVariable(name, "f8", (name,))[:] = coordinate
            file["time"].setncatts({"units": "days since 1990-01-01", "calendar": calendar})
            stored = file.createVariable(NAMES[variable], dtype, axes, fill_value=-9999, **options)
            stored.setncatts({"units": "mm" if variable == "precip" else units} | packing)
            cube = np.broadcast_to(values, (len(dates), len(lat), len(lon))).astype(float)
            cube = cube.transpose([("time", "lat", "lon").index(axis) for axis in axes])
            stored[:] = np.ma.array(np.nan_to_num(cube), mask=np.isnan(cube))
    return {"dataset": "cf", "path": f"{folder.name}/*.nc"}


def write_table(folder, dates, weather, regions=("a",)):
    """Values are broadcast to (day, region)."""
    folder.mkdir(parents=True, exist_ok=True)
    table = pd.DataFrame({"region": np.tile(regions, len(dates)), "date": np.repeat(dates, len(regions))})
    for variable, values in weather.items():
        table[variable] = np.broadcast_to(values, (len(dates), len(regions))).astype(float).ravel()
    table.to_parquet(folder / "daily.parquet")
    return {"dataset": "table", "path": "daily.parquet", "units": {"temperature": "C", "precip": "mm"}}


def steady(temperature, precip=1.0):
    return {"tmin": temperature, "tmax": temperature, "precip": precip}


def random_weather(dates, cells, seed=0):
    """With seasons, in tenths of a degree and of a millimetre."""
    rng = np.random.default_rng(seed)
    shape = (len(dates), *cells)
    summer = np.cos(2 * np.pi * (dates.day_of_year.to_numpy() - 200) / 365).reshape(-1, *[1] * len(cells))
    tmin = 5 + 13 * summer + rng.normal(0, 4, shape) + rng.normal(0, 2, cells)
    weather = {"tmin": tmin, "tmax": tmin + rng.uniform(0, 18, shape), "precip": rng.gamma(0.3, 11, shape)}
    return {variable: values.round(1) for variable, values in weather.items()}


def numbers(dates):
    return [int(date) for date in dates.strftime("%Y%m%d")]


def study(folder, weather, regions, season=JULY, years=(2001, 2001), crop=None, exposure=None, **sections):
    """`regions` are shapes or (west, south, east, north) by name; `weather` is one source, or sources by name."""
    folder.mkdir(parents=True, exist_ok=True)
    shapes = {name: shapely.box(*it) if isinstance(it, tuple) else it for name, it in regions.items()}
    features = [
        {"type": "Feature", "properties": {"id": k}, "geometry": it.__geo_interface__} for k, it in shapes.items()
    ]
    (folder / "regions.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return write_study(
        folder,
        years=list(years),
        regions={"path": "regions.geojson", "id": "id"} | ({"weights": crop} if crop else {}),
        weather={"observed": weather} if "dataset" in weather else weather,
        exposure={"season": season} | (exposure or {}),
        **sections,
    )


def exposure(study_file, name="observed", **options):
    return pd.read_parquet(run_study(study_file, "exposure", **options) / f"exposure/{name}.parquet")
