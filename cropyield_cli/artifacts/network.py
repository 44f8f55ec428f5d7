"""A network's `network.nc`: all that is needed to infer from stated values of its nodes."""

from dataclasses import dataclass
from pathlib import Path

import xarray as xr

from cropyield_cli.models.network.normals import Normals
from cropyield_cli.models.panel import Floats, Places
from cropyield_cli.store.draft import Draft
from cropyield_cli.study.families.network import NetworkModel


@dataclass(frozen=True)
class SavedNetwork:
    covariance: Floats
    """(draw, node, node) of the standardised anomalies. Draw 0 is the fitted network; the rest are resamples."""
    normals: Normals
    lowest: Floats
    """(variable,) among the fitted rows."""
    highest: Floats


def write_network(draft: Draft, artifact: str, saved: SavedNetwork, model: NetworkModel, places: Places) -> None:
    normals = saved.normals
    variables = {
        "covariance": (("draw", "node", "other_node"), saved.covariance),
        "normal": (("region", "power", "variable"), normals.polynomial, {"origin": normals.middle}),
        "normal_spread": (("power", "other_power"), normals.spread),
        "scale": ("variable", normals.scale),
        "lowest": ("variable", saved.lowest),
        "highest": ("variable", saved.highest),
    }
    labels = {"node": model.nodes, "other_node": model.nodes, "region": list(places.ids), "variable": list(model.names)}
    stamp = draft.stamp({"covariance": "1", "normal": "the variable's unit per decade^power"})
    xr.Dataset(variables, labels, stamp).to_netcdf(draft.path(artifact), engine="netcdf4")


def read_network(path: Path) -> SavedNetwork:
    file = xr.load_dataset(path, engine="netcdf4")
    arrays = {name: values.to_numpy() for name, values in file.items()}
    normals = Normals(arrays["normal"], float(file["normal"].attrs["origin"]), arrays["scale"], arrays["normal_spread"])
    return SavedNetwork(arrays["covariance"], normals, arrays["lowest"], arrays["highest"])
