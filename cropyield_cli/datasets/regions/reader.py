"""Reads the file that the `regions` section names: a table of points or shapes, or a GIS layer."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import shapely

from cropyield_cli.datasets.regions import layers
from cropyield_cli.datasets.regions.ids import ID_NAMES, PLACE_NAMES, read_ids
from cropyield_cli.datasets.tables import Table, open_table
from cropyield_cli.datasets.tables.files import PARQUET, WORKBOOKS
from cropyield_cli.datasets.tables.table import RowFilter
from cropyield_cli.errors import UserError, listing
from cropyield_cli.findings import Findings
from cropyield_cli.study.files import find_files, resolve
from cropyield_cli.study.tables import Regions

TABLES = (".csv", ".tsv", ".txt", ".gz", *PARQUET, *WORKBOOKS)
POSITION_NAMES = {
    "lon": ("lon", "longitude", "long", "lng", "intptlong", "x"),
    "lat": ("lat", "latitude", "intptlat", "y"),
    "geometry": ("geometry", "wkt", "geom"),
}
ONE_GROUP = "all"


def read_rows(path: Path, settings: Regions, findings: Findings) -> tuple[pd.DataFrame, list[str], str | None]:
    """Each `region`, `name`, `group` and `shape`, and whether it is `kept`; the ids' headings; and the projection."""
    is_table = path.suffix.lower() in TABLES
    table, shapes, crs = _read_table(path, settings, findings) if is_table else layers.read_layer(path, settings)
    id_names = _id_headings(table, settings)
    rows = _attributes(table, id_names, settings).assign(shape=shapes)
    findings.count("no id", ((rows["region"] == "") & rows["shape"].notna()).sum(), warn=True)
    totals = rows["region"].str.fullmatch(r"(?i)(grand )?totals?") & is_table & (len(rows) > 1)
    findings.rows("a row of totals, not a region", rows[totals], warn=True)
    return rows[(rows["region"] != "") & ~totals], id_names, crs


def path_of_regions(settings: Regions, folder: Path) -> Path:
    """A folder is handed to GDAL as it is, being an unzipped shapefile or a geodatabase."""
    if (path := resolve(folder, settings.path)).exists():
        return path
    files = find_files(folder, [settings.path])
    if len(files) > 1:
        raise UserError(f"regions.path: '{settings.path}' matches {listing(it.name for it in files)}. Name one file.")
    return files[0]


def _read_table(path: Path, settings: Regions, findings: Findings) -> tuple[Table, layers.Shapes, str | None]:
    usual = [name for names in POSITION_NAMES.values() for name in names]
    table = open_table(path, [*settings.id, *settings.columns.values(), *usual], settings, findings)
    found = table.roles(POSITION_NAMES, settings.columns, (), "regions.columns")
    if "geometry" in found and "lon" not in settings.columns:
        column = found["geometry"]
        metadata = pq.read_schema(path).metadata if path.suffix.lower() in PARQUET else None
        shapes = layers.parse_shapes(table.read([column]).arrow[column].to_numpy(), path)
        return table, shapes, layers.geoparquet_crs(column, metadata)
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
