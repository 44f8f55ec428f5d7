"""Files of shapes: those that GDAL reads, and the columns of well-known text or binary in a table."""

import json
import warnings
import zipfile
from itertools import filterfalse
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import shapely
from numpy.typing import NDArray

from cropyield_cli.datasets.tables import Table
from cropyield_cli.datasets.tables.delimited import encoding_of, members_of
from cropyield_cli.datasets.tables.files import refusing_damage
from cropyield_cli.errors import UserError, listing, suggestion
from cropyield_cli.study.tables import Regions

Shapes = NDArray[Any]


def read_layer(path: Path, settings: Regions) -> tuple[Table, Shapes, str | None]:
    """The attributes, shapes and projection of a file that GDAL reads."""
    import pyogrio
    from pyogrio.errors import DataLayerError, DataSourceError

    layer = settings.layer
    try:
        layers = {name: source for source in _sources(path) for name, kind in pyogrio.list_layers(source) if kind}
        if layer is None and len(layers) != 1:
            choice = f"Choose one with `regions.layer`: {listing(layers, most=20)}." if layers else "Check the path."
            raise UserError(f"{path} has {len(layers)} layers of shapes. {choice}")
        layer = layer or next(iter(layers))
        if layer not in layers:
            raise UserError(f"{path} has no layer '{layer}' (regions.layer). {suggestion(layer, layers)}")
        with warnings.catch_warnings(action="ignore"):  # GDAL remarks on rings that are repaired later
            facts, _, outlines, values = pyogrio.raw.read(
                layers[layer], layer=layer, encoding=settings.encoding, datetime_as_string=True
            )
    except (DataSourceError, DataLayerError) as error:
        cause = str(error).partition(";")[0]
        raise UserError(f"{path} cannot be read as regions: {cause} Check that it has all its parts.") from None
    except UnicodeError:
        raise UserError(f"{path}: its names cannot be decoded. State `regions.encoding`, such as latin-1.") from None
    columns = [[name, *map(_text, cells)] for name, cells in zip(facts["fields"], values, strict=True)]
    if not settings.encoding:
        columns = [_decoded_again(it) for it in columns]
    table = pa.table({name: pa.array(cells, pa.string()) for name, *cells in columns})
    return Table.of(path, table), parse_shapes(outlines, path), facts["crs"]


def _decoded_again(texts: list[str]) -> list[str]:
    """GDAL takes a shapefile that states no encoding for Latin-1, which keeps its bytes as they are."""
    whole = "\n".join(filterfalse(str.isascii, texts))
    if not whole or max(whole) > "\xff":
        return texts
    encoding = encoding_of(whole.encode("latin-1"))
    return [it.encode("latin-1").decode(encoding, errors="replace") for it in texts]


def _text(cell: Any) -> str:
    return "" if cell is None or (isinstance(cell, np.floating) and np.isnan(cell)) else str(cell)


def _sources(path: Path) -> list[str]:
    """GDAL does not look into a zip's folders by itself."""
    if path.suffix.lower() != ".zip":
        return [str(path)]
    with refusing_damage(path), zipfile.ZipFile(path) as archive:
        members = members_of(archive)
    layers = [it for it in members if it.lower().endswith((".shp", ".gpkg", "json", ".kml", ".fgb"))]
    return [f"/vsizip/{path}/{it}" for it in layers] or [str(path)]


def parse_shapes(cells: NDArray[Any], path: Path) -> Shapes:
    """From well-known binary or text."""
    parse = shapely.from_wkb if any(isinstance(it, bytes) for it in cells) else shapely.from_wkt
    try:
        return shapely.force_2d(parse(cells))
    except (shapely.errors.GEOSException, TypeError) as error:
        raise UserError(f"{path} holds a shape that cannot be read ({error}). Save it again from a GIS.") from None


def geoparquet_crs(column: str, metadata: dict[bytes, bytes] | None) -> str | None:
    crs = json.loads((metadata or {}).get(b"geo", "{}")).get("columns", {}).get(column, {}).get("crs")
    return json.dumps(crs) if isinstance(crs, dict) else crs
