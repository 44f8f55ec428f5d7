"""The same job through aggfly's numba engine, run by its own interpreter with the arguments of `plain_numpy`."""

import sys
from pathlib import Path

import aggfly
import numpy as np
import xarray as xr


def opened(folder: str, name: str, year: int) -> xr.DataArray:
    with xr.open_dataset(Path(folder) / f"{name}_{year}.nc", chunks={}) as file:
        data = next(it for it in file.data_vars.values() if it.ndim == 3)
    return data.sel(day=slice(f"{year}-04-01", f"{year}-10-31")).astype(np.float32).rename(day="time")


def dataset(data: xr.DataArray, regions: aggfly.GeoRegions) -> aggfly.Dataset:
    return aggfly.Dataset(data, xycoords=("lon", "lat"), lon_is_360=False, georegions=regions)


def main(task: str, path: str, folder: str, work: str, first: str, last: str) -> None:
    regions = aggfly.georegions_from_path(path, regionid="region")
    weights = aggfly.weights_from_objects(dataset(opened(folder, "pr", int(first)), regions), regions, project_dir=work)
    weights.calculate_weights()
    monthly = ("aggregate", {"calc": "sum", "groupby": "month"})
    heat = [("aggregate", {"calc": "sine_dd", "groupby": "date", "ddargs": [[10, 99, 0], [29, 99, 0]]}), monthly]
    for year in range(int(first), int(last) + 1) if task == "months" else ():
        # Its sine takes a day's extremes from the steps of one variable, so tmin and tmax alternate.
        tmin, tmax = (opened(folder, name, year) - 273.15 for name in ("tmmn", "tmmx"))
        both = np.stack([tmin.data, tmax.data], axis=1).reshape(-1, *tmin.shape[1:])
        times = tmin.time.values[0] + np.arange(len(both)) * np.timedelta64(12, "h")
        steps = xr.DataArray(both, {"time": times, "lat": tmin.lat, "lon": tmin.lon}, tmin.dims)
        for name, data, how in (("dd", steps, heat), ("precip", opened(folder, "pr", year), [monthly])):
            table = aggfly.aggregate_dataset(weights, dataset(data, regions), {name: how}, engine="numba")
            table.to_csv(Path(work) / f"{name}_{year}.csv")


if __name__ == "__main__":
    main(*sys.argv[1:])
