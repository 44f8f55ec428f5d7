"""Simulated regions: irregular polygons that tile an outline."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely
from numpy.typing import NDArray

Box = tuple[float, float, float, float]
"""West, south, east, north."""
REGIONS_PER_GROUP = 64


@dataclass(frozen=True)
class SimulatedRegions:
    ids: list[str]
    """Five digits in order, like a county's code; the first two are the group's."""
    shapes: NDArray[np.object_]

    @property
    def groups(self) -> list[str]:
        return [region[:-3] for region in self.ids]

    @property
    def centres(self) -> NDArray[np.float64]:
        """(region, 2) longitude and latitude."""
        return shapely.get_coordinates(shapely.centroid(self.shapes))


def simulate_regions(
    count: int, outline: Box | shapely.Polygon, seed: int = 0, groups: int | None = None
) -> SimulatedRegions:
    """The land nearest to each of `count` random points, with winding borders. Groups run from west to east."""
    land = shapely.box(*outline) if isinstance(outline, tuple) else outline
    points = _scatter(count, land, np.random.default_rng([seed, 1]))
    cells = shapely.get_parts(shapely.voronoi_polygons(shapely.multipoints(points), extend_to=land.buffer(1)))
    width = np.sqrt(land.area / count)
    winding = shapely.transform(
        shapely.segmentize(cells, width / 6), lambda xy: xy + 0.02 * width * np.sin(11 * xy[:, ::-1] / width)
    )
    shapes = shapely.intersection(shapely.make_valid(winding), land) if count > 1 else np.array([land])
    shapes = shapes[np.argsort(shapely.get_x(shapely.centroid(shapes)))]
    members = np.array_split(shapes, min(count, groups or min(89, -(-count // REGIONS_PER_GROUP))))
    return SimulatedRegions(
        [f"{10 + g}{n + 1:03}" for g, group in enumerate(members) for n in range(len(group))], shapes
    )


def _scatter(count: int, land: shapely.Polygon, rng: np.random.Generator) -> NDArray[np.float64]:
    west, south, east, north = land.bounds
    candidates = rng.uniform((west, south), (east, north), (10 * count + 100, 2))
    return candidates[shapely.contains_xy(land, *candidates.T)][:count]


def write_regions(
    path: Path, regions: SimulatedRegions, id_column: str = "region", group_column: str = "group"
) -> Path:
    """As GeoJSON."""
    features = [
        {
            "type": "Feature",
            "properties": {id_column: region, group_column: group, "name": f"Simulated {region}"},
            "geometry": shape.__geo_interface__,
        }
        for region, group, shape in zip(regions.ids, regions.groups, regions.shapes, strict=True)
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}), encoding="utf-8")
    return path
