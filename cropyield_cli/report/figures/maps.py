"""Equal-area maps of one value for each region."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import shapely
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PathCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.path import Path
from pyproj import Proj

from cropyield_cli.geometry import nearest, positions_km
from cropyield_cli.report.figures.style import DIVERGING, WIDTH, grid_shape, new_figure

NO_DATA = "#bdbdbd"
DETAIL = 600
"""Outlines are simplified to this fraction of the map's width."""


@dataclass(frozen=True)
class Map:
    ids: pd.Index
    shapes: list[Path]
    borders: list[Path]
    """Of the groups."""
    bounds: tuple[float, float, float, float]

    @classmethod
    def of(cls, regions: pd.DataFrame) -> Self:
        """Lambert's azimuthal projection about the regions' middle. A point is drawn as the area nearest to it."""
        x, y, z = positions_km(regions["lon"], regions["lat"]).mean(axis=0)
        project = Proj(
            proj="laea", lon_0=math.degrees(math.atan2(y, x)), lat_0=math.degrees(math.atan2(z, math.hypot(x, y)))
        )
        if regions["geometry"].notna().all():
            shapes = shapely.transform(
                shapely.from_wkb(regions["geometry"]), lambda it: np.column_stack(project(*it.T))
            )
        else:
            shapes = _nearest_areas(np.column_stack(project(regions["lon"].to_numpy(), regions["lat"].to_numpy())))
        west, south, east, north = shapely.total_bounds(shapes)
        tolerance = max(east - west, north - south) / DETAIL
        shapes = shapely.make_valid(shapely.simplify(shapes, tolerance / 2))
        groups = regions.reset_index().groupby("group").indices.values()
        borders = [shapely.union_all(shapely.buffer(shapes[it], tolerance / 2, quad_segs=1)) for it in groups]
        return cls(
            regions.index, _paths(shapes), _paths(shapely.simplify(borders, tolerance / 2)), (west, south, east, north)
        )

    def draw(self, axes: Axes, colours: np.ndarray) -> None:
        # Edges of the fill's own colour close the hairline gaps between neighbours.
        fills = PathCollection(self.shapes, facecolors=colours, edgecolors=colours, linewidths=0.2)
        borders = PathCollection(self.borders, facecolors="none", edgecolors="#444444", linewidths=0.3)
        for collection in (fills, borders):
            axes.add_collection(collection, autolim=False)
        west, south, east, north = self.bounds
        margin = 0.01 * (east - west)
        axes.set(xlim=(west - margin, east + margin), ylim=(south - margin, north + margin), aspect="equal")


def maps(layout: Map, values: Mapping[str, pd.Series], label: str, most_columns: int = 4) -> Figure:
    """One map for each series of values by region, on one scale that is centred on zero."""
    rows, columns = grid_shape(len(values), most_columns)
    west, south, east, north = layout.bounds
    height = np.clip(WIDTH / columns * (north - south) / (east - west), 0.8, 3.4)
    figure = new_figure(rows * (height + 0.25) + 0.65)
    sizes = pd.concat(values.values()).abs().dropna()
    limit = (sizes.quantile(0.99) if len(sizes) else 0) or 1
    scale = ScalarMappable(Normalize(-limit, limit), colormaps[DIVERGING].with_extremes(bad=NO_DATA))
    axes = list(figure.subplots(rows, columns, squeeze=False).flat)
    for panel in axes:
        panel.set_axis_off()
    for panel, (title, series) in zip(axes, values.items(), strict=False):
        layout.draw(panel, scale.to_rgba(np.ma.masked_invalid(series.reindex(layout.ids).to_numpy(float))))
        panel.set_title(title, loc="center")
    figure.colorbar(scale, ax=axes, location="bottom", shrink=0.5, aspect=35, extend="both", label=label, pad=0.02)
    return figure


def _nearest_areas(points: np.ndarray) -> np.ndarray:
    distinct, which = np.unique(points, axis=0, return_inverse=True)
    around = nearest(distinct, distinct, 4)[:, -1]
    if len(distinct) == 1:
        return shapely.buffer(shapely.points(points), 1e4)
    spacing = np.linalg.norm(distinct - distinct[around], axis=1)
    discs = shapely.buffer(shapely.points(distinct), 0.85 * np.minimum(spacing, 2 * np.median(spacing)), quad_segs=4)
    extent = shapely.box(*shapely.total_bounds(discs))
    cells = shapely.get_parts(shapely.voronoi_polygons(shapely.multipoints(distinct), extend_to=extent, ordered=True))
    return shapely.intersection(cells, discs)[which]


def _paths(shapes: np.ndarray) -> list[Path]:
    """Holes must wind against their outlines to be left unfilled."""
    parts, owners = shapely.get_parts(shapely.normalize(shapes), return_index=True)
    rings: list[list[Path]] = [[] for _ in shapes]
    for ring, part in zip(*shapely.get_rings(parts, return_index=True), strict=True):
        rings[owners[part]].append(Path(shapely.get_coordinates(ring), closed=True))
    return [Path.make_compound_path(*own) for own in rings]
