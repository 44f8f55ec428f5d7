"""Small grids made by hand, and the catalogue that ingest makes of them."""

import json
from dataclasses import replace

import netCDF4
import numpy as np
import pandas as pd

from cropyield_cli.artifacts.zips import Zips
from cropyield_cli.datasets.grids.catalogue import Catalogue
from cropyield_cli.datasets.grids.cells import nearest_cell
from cropyield_cli.datasets.grids.values import read_stored, unpack
from tests.running import run_study, write_study


def sine_day(tmin, tmax, threshold):
    """Mean temperature and degree days above a threshold, which together depend on both extremes."""
    curve = np.add(tmin, tmax) / 2 + np.multiply.outer(
        np.sin(np.arange(2000) / 1000 * np.pi), np.subtract(tmax, tmin) / 2
    )
    return [curve.mean(), np.maximum(curve - threshold, 0).mean(axis=0).sum()]


def write_grid(
    path,
    name="tasmax",
    values=300.0,
    time=range(3),
    lat=(41.5, 40.5),
    lon=(-94.5, -93.5, -92.5),
    order=("time", "lat", "lon"),
    since="days since 2004-01-01",
    calendar="standard",
    format="NETCDF4",
    dtype="f4",
    **attributes,
):
    """`values` are stored as they are, and are (time, lat, lon) whatever the `order`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    axes = {"time": list(time), "lat": lat, "lon": lon}
    with netCDF4.Dataset(path, "w", format=format) as file:
        for axis, coordinates in axes.items():
            file.createDimension(axis, len(coordinates))
            file.createVariable(axis, "f8", axis)[:] = coordinates
        file["time"].setncatts({"units": since, "calendar": calendar})
        variable = file.createVariable(name, dtype, order, fill_value=attributes.pop("_FillValue", None))
        cube = np.broadcast_to(values, [len(it) for it in axes.values()])
        variable[:] = cube.transpose([list(axes).index(axis) for axis in order])
        variable.setncatts({key: value for key, value in ({"units": "K"} | attributes).items() if value is not None})
    return path


class Ingested:
    """A study of one gridded source and one region at a point, run through ingest."""

    def __init__(self, folder, dataset, path, years=(2004, 2004), at=(-93.6, 41.4), **settings):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "regions.csv").write_text(f"id,lon,lat\nhere,{at[0]},{at[1]}\n")
        source = {"dataset": dataset, "path": [str(it) for it in np.atleast_1d(path)]} | settings
        regions = {"path": "regions.csv", "id": "id"}
        output = run_study(write_study(folder, years=list(years), regions=regions, weather={"w": source}), "ingest")
        self.folder = folder
        self.catalogue = Catalogue.from_json(json.loads((output / "ingest/weather/w.json").read_text()))
        self.files = self.catalogue.files
        self.excluded = pd.read_parquet(output / "ingest/excluded.parquet")

    def file(self, variable, date=None, member=None):
        (file,) = (
            it
            for it in self.files
            if it.variable == variable and (not date or date in it.dates) and member in (None, it.member)
        )
        return file

    def cube(self, file):
        """In °C or mm."""
        return unpack(read_stored(self.folder, file, *[slice(None)] * 3), file)

    def series(self, file, lat, lon):
        row, column = nearest_cell(self.catalogue.grids[file.grid], lon, lat)
        if file.zipped:
            copies = Zips(self.folder, self.folder / "unpacked", "").unpacked(file.path, file.fingerprint)
            file = replace(file, copy=copies[file.zipped])
        stored = read_stored(self.folder, file, slice(None), slice(row, row + 1), slice(column, column + 1))
        return unpack(stored, file)[:, 0, 0]

    def value(self, variable, date, lat, lon, member=None):
        file = self.file(variable, date, member)
        return self.series(file, lat, lon)[file.dates.index(date)]
