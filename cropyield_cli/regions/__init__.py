"""The study's regions: those of its file that it keeps, each with one valid outline or point."""

from pathlib import Path

import numpy as np
import pandas as pd
import shapely

from cropyield_cli.datasets.regions.ids import RegionSet
from cropyield_cli.datasets.regions.reader import path_of_regions, read_rows
from cropyield_cli.errors import UserError, listing
from cropyield_cli.findings import Findings
from cropyield_cli.regions import outlines
from cropyield_cli.study.tables import Box, Regions


def read_regions(settings: Regions, folder: Path) -> tuple[RegionSet, pd.DataFrame]:
    """The regions, and the findings about them."""
    path, findings = path_of_regions(settings, folder), Findings()
    rows, id_names, crs = read_rows(path, settings, findings)
    every_id = set(rows["region"])
    findings.count("not chosen by keep", (~rows["kept"]).sum())
    rows = _with_usable_shapes(rows[rows["kept"]], settings.crs or crs, path, findings)
    rows = _one_row_each(rows, settings.dissolve, path, findings)
    rows["lon"], rows["lat"] = outlines.centres(rows["shape"].to_numpy())
    if settings.within:
        inside = _inside(rows, settings.within)
        findings.count("outside the box given as within", (~inside).sum())
        rows = rows[inside]
    if rows.empty:
        raise UserError(f"{path}: no region with an id and a location is left. Check `regions.within` and the file.")
    if len(ungrouped := rows["region"][rows["group"] == ""]):
        raise UserError(f"{path}: '{settings.group}' (regions.group) is empty for {listing(ungrouped)}. Fill it in.")
    shapes = rows["shape"].to_numpy()
    rows = rows.assign(geometry=shapely.to_wkb(np.where(shapely.get_dimensions(shapes) == 2, shapes, None)))
    rows = rows[["region", "name", "group", "lon", "lat", "geometry"]].sort_values("region", ignore_index=True)
    return RegionSet(rows, sorted(every_id - set(rows["region"])), id_names), findings.table()


def _with_usable_shapes(rows: pd.DataFrame, crs: str | None, path: Path, findings: Findings) -> pd.DataFrame:
    shapes = rows["shape"].to_numpy(copy=True)
    if (lines := shapely.get_dimensions(shapes) == 1).any():
        raise UserError(f"{path}: lines are not regions ({listing(rows['region'][lines])}). Give polygons or points.")
    shapes = outlines.in_degrees(shapes, crs, path)
    across = outlines.cross_date_line(shapes)
    invalid = ~shapely.is_valid(shapes) & shapely.is_geometry(shapes) & ~across
    mixed = shapely.get_type_id(shapes) == shapely.GeometryType.GEOMETRYCOLLECTION
    for place in np.flatnonzero(invalid | mixed | across):
        shapes[place] = outlines.ground(shapes[place])
    absent = shapely.is_missing(shapes) | shapely.is_empty(shapes)
    findings.rows("invalid outline, repaired", rows[invalid & ~absent])
    findings.rows("outline cut at the date line", rows[across])
    findings.rows("no location, so left out", rows[absent], warn=True)
    return rows.assign(shape=shapes)[~absent]


def _one_row_each(rows: pd.DataFrame, dissolve: bool, path: Path, findings: Findings) -> pd.DataFrame:
    shared = rows[rows["region"].duplicated(keep=False)]
    first = rows.drop_duplicates("region").set_index("region", drop=False)
    for region, parts in shared.groupby("region"):
        if parts["group"].nunique() > 1 or (parts["shape"].nunique() > 1 and not dissolve):
            raise UserError(
                f"{path}: {len(parts)} different rows have the id '{region}'. Give `regions.id` a column, or several, "
                "that tell them apart; or set `regions.dissolve: true` if they are parts of one region in one group."
            )
        first.loc[region, "shape"] = shapely.union_all(parts["shape"].to_numpy())
    findings.rows("several rows, joined", shared)
    return first.reset_index(drop=True)


def _inside(rows: pd.DataFrame, box: Box) -> pd.Series:
    east_of, west_of = rows["lon"] >= box.west, rows["lon"] <= box.east
    between = east_of & west_of if box.west <= box.east else east_of | west_of
    return between & rows["lat"].between(box.south, box.north)
