"""A small simulated grid: its files, and the true season totals of the regions under it."""

from datetime import date
from itertools import product
from pathlib import Path

import netCDF4
import numpy as np
import shapely

from cropyield_cli.datasets.grids.calendars import days_of
from cropyield_cli.simulate.field import Field
from cropyield_cli.simulate.regions import SimulatedRegions
from cropyield_cli.simulate.yields import Array, in_season, season_totals
from cropyield_cli.variables import CORE, RAIN, TMAX, TMIN

SIMULATED = "Simulated by cropyield; not real weather"
METDATA = {
    TMIN: ("tmmn", "air_temperature", "K", 210.0),
    TMAX: ("tmmx", "air_temperature", "K", 220.0),
    RAIN: ("pr", "precipitation_amount", "mm", 0.0),
}
"""Each variable's code, name and unit, and the value from which its stored tenths are counted."""


def write_grid(folder: Path, field: Field, years: range) -> None:
    """Yearly files with METDATA's names and packing, as `tmmx_2012.nc`. The field must have no sea."""
    folder.mkdir(parents=True)
    for year, (variable, (code, name, unit, offset)) in product(years, METDATA.items()):
        dates = days_of([year])
        axes = {
            "day": ((date(year, 1, 1) - date(1900, 1, 1)).days + np.arange(len(dates)), "days since 1900-01-01"),
            "lat": (field.lat, "degrees_north"),
            "lon": (field.lon, "degrees_east"),
        }
        with netCDF4.Dataset(folder / f"{code}_{year}.nc", "w") as file:
            file.title = SIMULATED
            for axis, (values, axis_unit) in axes.items():
                file.createDimension(axis, len(values))
                file.createVariable(axis, "f8", (axis,))[:] = values
                file[axis].units = axis_unit
            stored = file.createVariable(name, "u2", tuple(axes))  # compressing would add half a second to the demo
            stored[:] = np.rint(10 * field.values(variable, dates) + 10 * (273.15 * (unit == "K") - offset))
            stored.setncatts({"units": unit, "long_name": code, "scale_factor": 0.1, "add_offset": offset})


def regional_totals(field: Field, regions: SimulatedRegions, years: range) -> Array:
    """(year, climate, region, 3): totals of each cell, averaged by area. The field must be small and have no sea."""
    shares, totals = _area_shares(field, regions), []
    for year in years:
        dates = in_season(days_of([year]))
        totals.append(shares @ season_totals(*(field.values(it, dates).reshape(len(dates), -1) for it in CORE)))
    return np.array(totals)


def _area_shares(field: Field, regions: SimulatedRegions) -> Array:
    """(region, cell)"""
    lon, lat = (it.ravel() for it in np.meshgrid(field.lon, field.lat))
    half = (field.lon[1] - field.lon[0]) / 2
    cells = shapely.box(lon - half, lat - half, lon + half, lat + half)
    region, cell = shapely.STRtree(cells).query(regions.shapes)
    areas = np.zeros((len(regions.ids), len(cells)))
    areas[region, cell] = shapely.area(shapely.intersection(regions.shapes[region], cells[cell]))
    areas *= np.cos(np.radians(lat))
    return areas / areas.sum(axis=1, keepdims=True)
