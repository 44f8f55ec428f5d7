"""A network's `network.nc`: all that is needed to infer from stated values of its nodes."""

from dataclasses import dataclass
from pathlib import Path

import netCDF4
import numpy as np

from cropyield_cli.artifacts.fits import FitWriter
from cropyield_cli.models.network.series import Normals
from cropyield_cli.models.panel import Floats
from cropyield_cli.models.posterior import Parameters, Timeline
from cropyield_cli.threads import NETCDF_LOCK

FILE = "network.nc"


@dataclass(frozen=True)
class SavedNetwork:
    nodes: list[str]
    """In the network's own order: this year's variables, the outcome first, and then each earlier year's."""
    covariance: Floats
    """(draw, node, node) of the standardised anomalies. Draw 0 is the estimate."""
    normals: Normals
    lowest: Floats
    """(variable,) among the fitted rows."""
    highest: Floats


def write_network(files: FitWriter, saved: SavedNetwork) -> None:
    normals, timeline, lines = saved.normals, saved.normals.timeline, saved.normals.lines
    polynomial = np.concatenate([lines.level[..., None], lines.trend[:, timeline.unit]], axis=2)
    variables = {
        "covariance": (("draw", "node", "other_node"), saved.covariance),
        "normal": (("region", "power", "variable"), np.moveaxis(polynomial, 0, 2)),
        "normal_spread": (("power", "other_power"), normals.spread),
        "trend_years": (("end", "region"), np.array([timeline.earliest, timeline.latest])[:, timeline.unit]),
        "scale": ("variable", normals.scale),
        "lowest": ("variable", saved.lowest),
        "highest": ("variable", saved.highest),
    }
    names, regions = saved.nodes[: len(normals.scale)], files.records.places.ids
    labels = {"node": saved.nodes, "other_node": saved.nodes, "region": regions, "variable": names}
    stamp = files.draft.stamp({"covariance": "1", "normal": "the variable's unit per decade^power"})
    with NETCDF_LOCK, netCDF4.Dataset(files.draft.path(files.artifact(FILE)), "w") as file:
        file.setncatts(stamp | {"trend_origin": timeline.origin})
        for name, (dimensions, values) in ({it: (it, np.array(labels[it])) for it in labels} | variables).items():
            for dimension, size in zip(np.atleast_1d(dimensions), values.shape, strict=True):
                if dimension not in file.dimensions:
                    file.createDimension(dimension, size)
            file.createVariable(name, values.dtype, dimensions)[:] = values


def read_network(path: Path) -> SavedNetwork:
    with NETCDF_LOCK, netCDF4.Dataset(path) as file:
        file.set_auto_mask(False)
        polynomial, (earliest, latest) = np.moveaxis(file["normal"][:], 2, 0), file["trend_years"][:]
        (variables, regions, powers), origin = polynomial.shape, float(file.trend_origin)
        timeline = Timeline(origin, powers - 1, np.arange(regions), np.zeros(0, int), earliest=earliest, latest=latest)
        lines = Parameters(np.zeros((variables, 0)), polynomial[..., 0], polynomial[..., 1:], np.zeros((variables, 0)))
        normals = Normals(timeline, lines, file["scale"][:], file["normal_spread"][:])
        return SavedNetwork(
            list(file["node"][:]), file["covariance"][:], normals, file["lowest"][:], file["highest"][:]
        )
