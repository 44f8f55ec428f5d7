"""Equal-area maps of one value for each region."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from cropyield_cli.geometry import EARTH_RADIUS_KM, positions_km
from cropyield_cli.report.drawing.canvas import LINE, WIDTH, Canvas, as_text, wrapped
from cropyield_cli.report.drawing.charts import GAP, grid_shape
from cropyield_cli.report.drawing.pens import Pen

NO_DATA = "#bdbdbd"
LOSSES = ("#7a0622", "#b2182b", "#d6604d", "#ee9677", "#f9c6ab", "#fbe9df")
GAINS = ("#e3edf3", "#bbdaea", "#87beda", "#4393c3", "#2166ac", "#0f437b")
SCALE = LOSSES + GAINS
"""After Brewer's red to blue."""
GRID = 1500
"""Outlines are drawn in whole units, of which the map's longer side has this many."""
TALLEST = 300
BAR_WIDTH, BAR_HEIGHT = 390, 7


@dataclass(frozen=True)
class Map:
    ids: pd.Index
    shapes: NDArray[np.object_]
    """The SVG path of each region."""
    borders: str
    """Of the groups."""
    width: float
    height: float
    from_points: bool

    @classmethod
    def of(cls, regions: pd.DataFrame, needed: pd.DataFrame) -> Self:
        """Without regions far from those `needed`, which they would shrink. A point is drawn as the area nearest it."""
        within = (regions[it].between(needed[it].min(), needed[it].max()) for it in ("lon", "lat"))
        regions = regions[np.logical_and(*within)]
        points = regions[["lon", "lat"]].to_numpy()
        middle = positions_km(*points.T).mean(axis=0)
        if from_points := bool(regions["geometry"].isna().any()):
            shapes = _nearest_areas(equal_area(points, middle))
        else:
            shapes = shapely.transform(shapely.from_wkb(regions["geometry"]), lambda it: equal_area(it, middle))
        west, south, east, north = shapely.total_bounds(shapes)
        scale = GRID / max(east - west, north - south)
        shapes = shapely.transform(shapes, lambda it: (it - (west, north)) * (scale, -scale))
        shapes = shapely.simplify(shapes, 1)
        # Widened a little, or the slivers between neighbours would be drawn as borders.
        widened = shapely.buffer(shapely.make_valid(shapes), 1, join_style="bevel")
        borders = [shapely.union_all(widened[it]) for it in regions.groupby("group").indices.values()]
        outline = "".join(_paths(shapely.simplify(borders, 1)))
        return cls(regions.index, _paths(shapes), outline, (east - west) * scale, (north - south) * scale, from_points)

    def draw(self, canvas: Canvas, colours: NDArray[np.str_], place: str, scale: float, outlined: bool) -> None:
        canvas.elements.append(f'<g transform="{place}">')
        for colour in np.unique(colours):
            edge = "white" if outlined else colour  # its own colour closes the hairline gaps between neighbours
            canvas.path("".join(self.shapes[colours == colour]), colour, Pen(edge, round(0.3 / scale, 2)))
        canvas.path(self.borders, "none", Pen("#444444", round((0.6 if outlined else 0.3) / scale, 2)))
        canvas.elements.append("</g>")


def maps(
    layout: Map,
    values: Mapping[str, pd.Series],
    label: str,
    most_columns: int = 4,
    links: pd.DataFrame | None = None,
    spanning: pd.Series | None = None,
) -> Canvas:
    """One map for each series of values by region, on one scale about zero, `spanning` these values or others.

    `links` has, by region, the `text` to show under the pointer and the `anchor` that a click leads to.
    """
    rows, columns = grid_shape(len(values), most_columns)
    room = WIDTH / columns
    scale = min((room - 3 * GAP) / layout.width, TALLEST / layout.height)
    titles = [wrapped(title, room - 2 * GAP) for title in values]
    heading = LINE * max(map(len, titles)) + 2 * GAP
    canvas = Canvas(rows * (heading + scale * layout.height + GAP))
    edges = class_edges(pd.concat(values.values()) if spanning is None else spanning)
    for at, (title, series) in enumerate(zip(titles, values.values(), strict=True)):
        middle, top = room * (at % columns + 0.5), canvas.height / rows * (at // columns)
        canvas.lines(middle, top + heading / 2, title)
        own = series.reindex(layout.ids).to_numpy(float)
        colours = np.where(np.isnan(own), NO_DATA, np.array(SCALE)[np.searchsorted(edges, own, side="right")])
        place = f"translate({middle - scale * layout.width / 2:.1f} {top + heading:.1f}) scale({scale:.5f})"
        layout.draw(canvas, colours, place, scale, outlined=links is not None)
        if links is not None:
            canvas.links += f'<g class="regions" transform="{place}">{_links(layout, links)}</g>'
    _draw_scale(canvas, edges, label)
    return canvas


def class_edges(values: pd.Series) -> NDArray[np.float64]:
    """Round steps about zero, which span all but the largest fiftieth of the values. The outer classes are open."""
    sizes, each_side = values.abs().dropna(), len(SCALE) // 2 - 1
    least = (sizes.quantile(0.98) / (each_side + 1) if len(sizes) else 0) or 1
    steps = 10 ** np.floor(np.log10(least)) * np.array([1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10])
    return steps[steps >= least * (1 - 1e-9)][0] * np.arange(-each_side, each_side + 1)


def equal_area(degrees: NDArray[np.float64], middle: NDArray[np.float64]) -> NDArray[np.float64]:
    """(point, 2) km east and north in Lambert's azimuthal projection, about a position in space."""
    lon, lat = np.degrees([np.arctan2(middle[1], middle[0]), np.arctan2(middle[2], np.hypot(*middle[:2]))])
    east_north_up = positions_km([lon + 90, lon, lon], [0, lat + 90, lat]) / EARTH_RADIUS_KM
    local = positions_km(*degrees.T) @ east_north_up.T
    return local[:, :2] * np.sqrt(2 / np.maximum(1 + local[:, 2:] / EARTH_RADIUS_KM, 1e-9))


def _draw_scale(canvas: Canvas, edges: NDArray[np.float64], label: str) -> None:
    left, top, step = (WIDTH - BAR_WIDTH) / 2, canvas.height + GAP, BAR_WIDTH / len(SCALE)
    for at, colour in enumerate(SCALE):
        canvas.path(f"M{left + at * step:.1f} {top:.1f}h{step}v{BAR_HEIGHT}h-{step}z", colour, None)
    for at, edge in enumerate(edges, 1):
        canvas.text(left + at * step, top + BAR_HEIGHT + LINE * 0.6, f"{edge:z,.6g}".replace("-", "−"))
    canvas.text(WIDTH / 2, top + BAR_HEIGHT + LINE * 1.7, label)
    canvas.height = top + BAR_HEIGHT + 2.5 * LINE


def _links(layout: Map, links: pd.DataFrame) -> str:
    rows = links.reindex(layout.ids)
    return "".join(
        f'<a href="#{anchor}" tabindex="-1"><title>{as_text(text)}</title><path d="{shape}"/></a>'
        for anchor, text, shape in zip(rows["anchor"], rows["text"], layout.shapes, strict=True)
    )


def _nearest_areas(points: np.ndarray) -> np.ndarray:
    distinct, which = np.unique(points, axis=0, return_inverse=True)
    sites = shapely.points(distinct)
    if len(sites) == 1:
        return shapely.buffer(sites, 10)[which]
    _, gaps = shapely.STRtree(sites).query_nearest(sites, return_distance=True, exclusive=True, all_matches=False)
    discs = shapely.buffer(sites, np.clip(1.2 * gaps, 1.3 * np.median(gaps), 2.5 * np.median(gaps)), quad_segs=4)
    extent = shapely.box(*shapely.total_bounds(discs))
    cells = shapely.get_parts(shapely.voronoi_polygons(shapely.multipoints(distinct), extend_to=extent, ordered=True))
    return shapely.intersection(cells, discs)[which]


def _paths(shapes: np.ndarray) -> NDArray[np.object_]:
    """Holes must wind against their outlines to be left unfilled."""
    parts, owners = shapely.get_parts(shapely.normalize(shapes), return_index=True)
    rings, part_of_ring = shapely.get_rings(parts, return_index=True)
    corners = np.rint(shapely.get_coordinates(rings)).astype(int)
    ends = np.cumsum(shapely.get_num_coordinates(rings)).tolist()
    steps, paths = np.diff(corners, axis=0).ravel().tolist(), np.full(len(shapes), "", object)
    for owner, start, end in zip(owners[part_of_ring], [0, *ends], ends, strict=False):
        moves = " ".join(map(str, steps[2 * start : 2 * end - 4])).replace(" -", "-")
        paths[owner] += f"M{corners[start, 0]} {corners[start, 1]}l{moves}z"
    return paths
