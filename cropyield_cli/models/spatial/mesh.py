"""PICAR's spatial patterns: a triangular mesh, its Moran eigenvectors, and the choice of mesh and rank."""

from dataclasses import dataclass
from functools import lru_cache
from threading import Lock
from typing import Self

import numpy as np
import pandas as pd
import shapely
from scipy.linalg import eigh
from scipy.sparse import csr_array
from scipy.sparse.linalg import LinearOperator, eigsh
from scipy.spatial import Delaunay

from cropyield_cli.errors import UserError
from cropyield_cli.geometry import EARTH_RADIUS_KM, farthest_points, nearest, positions_km
from cropyield_cli.models.linear import inverse_root
from cropyield_cli.models.panel import Floats, Integers, Places
from cropyield_cli.models.spatial.equations import Reduced
from cropyield_cli.models.spatial.hierarchy import FixedPart
from cropyield_cli.study.families.spatial import PicarModel

SAME_PLACE_KM = 0.001
LEAST_SPACING = 1e-3
"""Of the regions' extent; it bounds the ring's vertices when the regions lie in tight clusters."""
LANCZOS_SHARE = 0.08
"""Below this share of the eigenvectors, iterating on the sparse operator beats factoring the dense one."""


def flattened(positions: Floats) -> Floats:
    """(point, 2) km east and north, in the azimuthal equidistant projection about the points' centre."""
    x, y, z = positions.mean(axis=0)
    lon, lat = np.degrees([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))])
    east, north, up = positions_km([lon + 90, lon, lon], [0, lat + 90, lat]) @ positions.T
    bearing = np.arctan2(north, east)
    distance = EARTH_RADIUS_KM * np.arctan2(np.hypot(east, north), up)
    return distance[:, None] * np.column_stack([np.cos(bearing), np.sin(bearing)])


def spread_out(points: Floats, count: int) -> Floats:
    """Up to `count` distinct points: the most central, then each time the farthest from those already taken."""
    distinct = np.unique(points, axis=0)
    return distinct[farthest_points(distinct, count, int((distinct**2).sum(axis=1).argmin()), SAME_PLACE_KM)]


@dataclass(frozen=True)
class Mesh:
    triangulation: Delaunay

    @classmethod
    def around(cls, points: Floats, count: int) -> Self:
        """Vertices at `count` of the points, within a ring that encloses them all, even if they lie on a line."""
        inner = spread_out(points, count)
        extent = max(np.ptp(points, axis=0).max(), 1)
        gaps = np.linalg.norm(inner - inner[nearest(inner, inner, 2)[:, -1]], axis=1)
        spacing = max(np.median(gaps) or extent, LEAST_SPACING * extent)
        # Sparser than the inner vertices, so that the leading patterns lie among the regions.
        ring = shapely.multipoints(points).convex_hull.buffer(2 * spacing).exterior
        steps = np.linspace(0, 1, int(np.ceil(ring.length / (2 * spacing))), endpoint=False)
        outer = shapely.get_coordinates(shapely.line_interpolate_point(ring, steps, normalized=True))
        return cls(Delaunay(np.concatenate([inner, outer])))

    def __len__(self) -> int:
        return self.triangulation.npoints

    def adjacency(self) -> csr_array:
        starts, neighbours = self.triangulation.vertex_neighbor_vertices
        return csr_array((np.ones(len(neighbours), np.float32), neighbours, starts), shape=(len(self), len(self)))

    def moran_basis(self, rank: int) -> Floats:
        """(vertex, pattern) up to `rank` leading eigenvectors, if their eigenvalues are positive; smoothest first."""
        adjacency, size, rank = self.adjacency(), len(self), min(rank, len(self))

        def moran(vectors: Floats) -> Floats:
            summed = adjacency @ (vectors - vectors.mean(axis=0))
            return summed - summed.mean(axis=0)

        if rank < LANCZOS_SHARE * size:
            operator = LinearOperator((size, size), moran, dtype=float)
            values, vectors = eigsh(operator, rank, which="LA", v0=np.cos(np.arange(size)), tol=1e-10)
        else:
            values, vectors = eigh(moran(np.eye(size, dtype=np.float32)), subset_by_index=(size - rank, size - 1))
        leading = np.argsort(-values, kind="stable")
        return vectors[:, leading[values[leading] > 1e-4]]

    def projector(self, points: Floats) -> csr_array:
        """(point, vertex) barycentric weights on the corners of each point's triangle."""
        triangle = self.triangulation.find_simplex(points, tol=1e-9)
        transform = self.triangulation.transform[triangle]
        first_two = np.einsum("pij,pj->pi", transform[:, :2], points - transform[:, 2])
        weights = np.column_stack([first_two, 1 - first_two.sum(axis=1)])
        corners, starts = self.triangulation.simplices[triangle], np.arange(0, weights.size + 1, 3)
        return csr_array((weights.ravel(), corners.ravel(), starts), shape=(len(points), len(self)))


DENSITIES = (1, 0.7, 0.5, 0.35, 0.25, 0.18)
"""Inner vertices for each region."""
RANKS = 30
TOP_VERTICES = 2000
TOP_RANK = 300
_building = Lock()


@dataclass(frozen=True)
class BasisChoice:
    basis: Floats
    """(region, pattern)"""
    mesh: int
    table: pd.DataFrame
    """Every combination that was tried."""


def choose_basis(fixed: FixedPart, places: Places, settings: PicarModel) -> BasisChoice:
    distinct = min(len(np.unique(places.positions, axis=0)), settings.mesh or TOP_VERTICES)
    meshes = [distinct] if settings.mesh else sorted({int(np.ceil(distinct * share)) for share in DENSITIES})
    with _building:  # folds run side by side, and would each build the same bases
        bases = {mesh: _basis(places.positions.tobytes(), mesh, settings.rank or TOP_RANK) for mesh in meshes}
    most = max(basis.shape[1] for basis in bases.values())
    if settings.rank and settings.rank > most:
        raise UserError(
            f"`rank` is {settings.rank}, but a mesh on {distinct:,} of the {len(places):,} regions has only {most} "
            "smooth patterns. Lower `rank`, or leave it and `mesh` out to have them chosen."
        )
    scores = [
        pd.DataFrame({"mesh": mesh} | _criteria(fixed, basis, _ranks(basis.shape[1], settings.rank)))
        for mesh, basis in bases.items()
        if basis.shape[1] >= (settings.rank or 0)
    ]
    table = pd.concat(scores, ignore_index=True)
    best = table[settings.select].idxmin()
    mesh, rank = (int(table[name][best]) for name in ("mesh", "rank"))
    return BasisChoice(bases[mesh][:, :rank], mesh, table.assign(chosen=table.index == best))


@lru_cache(maxsize=2 * len(DENSITIES))
def _basis(positions: bytes, vertices: int, rank: int) -> Floats:
    """(region, pattern). It depends on the places alone, so every fold and model shares it."""
    points = flattened(np.frombuffer(positions).reshape(-1, 3))
    mesh = Mesh.around(points, vertices)
    return mesh.projector(points) @ mesh.moran_basis(rank).astype(float)


def _ranks(available: int, given: int | None) -> Integers:
    return np.array([given]) if given else np.unique(np.ceil(available * np.arange(1, RANKS + 1) / RANKS).astype(int))


def _criteria(fixed: FixedPart, basis: Floats, ranks: Integers) -> dict[str, Floats | Integers]:
    """The patterns are nested, so one factorisation gives the residuals at every rank."""
    sums = fixed.sums(basis)
    reduced = Reduced.of(sums)
    root = inverse_root(reduced.products[:-1, :-1], np.diagonal(sums.products)[:-1])
    columns = len(root) - basis.shape[1] + ranks
    explained = np.append(0, np.cumsum((root @ reduced.products[:-1, -1]) ** 2))[columns]
    parameters = np.append(0, np.cumsum(np.diagonal(root) > 0))[columns] + len(reduced.group_pivots) + 1
    squares = np.maximum(reduced.products[-1, -1] - explained, np.finfo(float).eps)
    weights = fixed.moments.weights[fixed.moments.weights > 0]
    deviance = len(weights) * (np.log(2 * np.pi * squares / len(weights)) + 1) - np.log(weights).sum()
    return {"rank": ranks, "aic": deviance + 2 * parameters, "bic": deviance + np.log(len(weights)) * parameters}
