"""Chooses PICAR's mesh and rank by an information criterion of the least-squares fit."""

from dataclasses import dataclass
from functools import lru_cache
from threading import Lock

import numpy as np
import pandas as pd

from cropyield_cli.errors import UserError
from cropyield_cli.models.linear import inverse_root
from cropyield_cli.models.panel import Floats, Integers, Places
from cropyield_cli.models.spatial.equations import Reduced
from cropyield_cli.models.spatial.hierarchy import FixedPart
from cropyield_cli.models.spatial.mesh import Mesh, flattened
from cropyield_cli.study.families.spatial import PicarModel

DENSITIES = (1, 0.7, 0.5, 0.35, 0.25, 0.18)
"""Inner vertices for each region."""
RANKS = 30
TOP_VERTICES = 2000
TOP_RANK = 300
_building = Lock()


@dataclass(frozen=True)
class Choice:
    basis: Floats
    """(region, pattern)"""
    mesh: int
    table: pd.DataFrame
    """Every combination that was tried."""


def choose_basis(fixed: FixedPart, places: Places, settings: PicarModel) -> Choice:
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
    return Choice(bases[mesh][:, :rank], mesh, table.assign(chosen=table.index == best))


@lru_cache(maxsize=2 * len(DENSITIES))
def _basis(positions: bytes, vertices: int, rank: int) -> Floats:
    """(region, pattern). It depends on the places alone, so every fold and model shares it."""
    points = flattened(np.frombuffer(positions).reshape(-1, 3))
    mesh = Mesh.around(points, vertices)
    return mesh.projector(points) @ mesh.moran_basis(rank)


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
