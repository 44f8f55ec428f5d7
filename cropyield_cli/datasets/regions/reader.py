"""Reads the `regions` section's file, and keeps the regions that the study asks for."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import shapely

from cropyield_cli.datasets.regions import shapes as outlines
from cropyield_cli.datasets.regions.ids import ID_NAMES, PLACE_NAMES, RegionSet, read_ids
from cropyield_cli.datasets.tables import Table, open_table
from cropyield_cli.datasets.tables.files import PARQUET, WORKBOOKS
from cropyield_cli.datasets.tables.table import RowFilter
from cropyield_cli.errors import UserError, listing
from cropyield_cli.findings import Findings
from cropyield_cli.study.files import find_files, resolve
from cropyield_cli.study.tables import Box, Regions

TABLES = (".csv", ".tsv", ".txt", ".gz", *PARQUET, *WORKBOOKS)
POSITION_NAMES = {
    "lon": ("lon", "longitude", "long", "lng", "intptlong", "x"),
    "lat": ("lat", "latitude", "intptlat", "y"),
    "geometry": ("geometry", "wkt", "geom"),
}
ONE_GROUP = "all"


def read_regions(settings: Regions, folder: Path) -> tuple[RegionSet, pd.DataFrame]:
    """The regions, and the findings about them."""
    path, findings = _one_path(settings, folder), Findings()
    is_table = path.suffix.lower() in TABLES
    table, shapes, crs = _read_table(path, settings, findings) if is_table else outlines.read_layer(path, settings)
    id_names = _id_headings(table, settings)
    rows = _attributes(table, id_names, settings).assign(shape=shapes)
    findings.count("no id", ((rows["region"] == "") & rows["shape"].notna()).sum(), warn=True)
    totals = rows["region"].str.fullmatch(r"(?i)(grand )?totals?") & is_table & (len(rows) > 1)
    findings.rows("a row of totals, not a region", rows[totals], warn=True)
    rows = rows[(rows["region"] != "") & ~totals]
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


def _one_path(settings: Regions, folder: Path) -> Path:
    """A folder is handed to GDAL as it is, being an unzipped shapefile or a geodatabase."""
    if (path := resolve(folder, settings.path)).exists():
        return path
    files = find_files(folder, [settings.path])
    if len(files) > 1:
        raise UserError(f"regions.path: '{settings.path}' matches {listing(it.name for it in files)}. Name one file.")
    return files[0]


def _read_table(path: Path, settings: Regions, findings: Findings) -> tuple[Table, outlines.Shapes, str | None]:
    usual = [name for names in POSITION_NAMES.values() for name in names]
    table = open_table(path, [*settings.id, *settings.columns.values(), *usual], settings, findings)
    found = table.roles(POSITION_NAMES, settings.columns, (), "regions.columns")
    if "geometry" in found and "lon" not in settings.columns:
        column = found["geometry"]
        metadata = pq.read_schema(path).metadata if path.suffix.lower() in PARQUET else None
        shapes = outlines.parse_shapes(table.read([column]).arrow[column].to_numpy(), path)
        return table, shapes, outlines.geoparquet_crs(column, metadata)
    found = table.roles(POSITION_NAMES, settings.columns, ["lon", "lat"], "regions.columns")
    cells = table.read([found["lon"], found["lat"]])
    x, y = cells.numbers(found["lon"]), cells.numbers(found["lat"])
    points = shapely.points(np.nan_to_num(x), np.nan_to_num(y))
    points[np.isnan(x + y)] = None
    return table, points, None


def _id_headings(table: Table, settings: Regions) -> list[str]:
    if settings.id:
        return [table.column(it, "regions.id") for it in settings.id]
    if usual := table.find(*ID_NAMES, *PLACE_NAMES):
        return [usual]
    raise UserError(f"{table.path}: say which column holds the ids, as `regions.id`: {listing(table.names, most=20)}.")


def _attributes(table: Table, id_names: list[str], settings: Regions) -> pd.DataFrame:
    name = table.column(settings.name, "regions.name") if settings.name else table.find("name", *PLACE_NAMES[:2])
    group = settings.group and table.column(settings.group, "regions.group")
    keep = RowFilter(settings.keep, "regions.keep")
    labels = [it for it in (*id_names[:-1], group, *keep.headings(table)) if it and table.path.suffix.lower() in TABLES]
    cells = table.read(filter(None, [*id_names, name, group, *keep.headings(table)]), labels)
    rows = pd.DataFrame({"region": read_ids(cells, id_names), "kept": keep.chosen(table, cells)})
    keep.check()
    names = read_ids(cells, [name]) if name else rows["region"]
    groups = read_ids(cells, [group]) if group else ONE_GROUP
    return rows.assign(name=names.mask(names == "", rows["region"]), group=groups)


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
    return (east_of & west_of if box.west <= box.east else east_of | west_of) & rows["lat"].between(
        box.south, box.north
    )
