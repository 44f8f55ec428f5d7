"""The true season totals of regions under a simulated grid."""

import numpy as np
import shapely

from cropyield_cli.datasets.grids.calendars import days_of
from cropyield_cli.simulate.field import Field
from cropyield_cli.simulate.regions import SimulatedRegions
from cropyield_cli.simulate.yields import Array, in_season, season_totals
from cropyield_cli.variables import CORE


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
