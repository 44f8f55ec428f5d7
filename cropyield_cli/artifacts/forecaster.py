"""A fit's `noise.nc`: what it needs, beyond the posterior, to simulate single years in a later step."""

import json
from dataclasses import fields, is_dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import netCDF4
import numpy as np

from cropyield_cli.artifacts.draws import write_variables
from cropyield_cli.artifacts.fits import FitWriter, SavedFit
from cropyield_cli.errors import UserError
from cropyield_cli.models.posterior import Fit
from cropyield_cli.threads import NETCDF_LOCK

FILE = "noise.nc"
MODELS = "cropyield_cli.models."
"""Only records of this package are rebuilt, so that, unlike a pickle, the file cannot run code of its own."""


def write_forecaster(files: FitWriter, fit: Fit) -> None:
    arrays: dict[str, Any] = {}
    tree = json.dumps(_plain((fit.noise, fit.forecaster), arrays))
    with NETCDF_LOCK, netCDF4.Dataset(files.draft.path(files.artifact(FILE)), "w") as file:
        file.setncatts(files.draft.stamp() | {"tree": tree})
        write_variables(file, {name: ((f"{name}_item",), values) for name, values in arrays.items()})


def read_fit(saved: SavedFit) -> Fit:
    with NETCDF_LOCK, netCDF4.Dataset(saved.path(FILE)) as file:
        file.set_auto_mask(False)
        tree, arrays = json.loads(file.tree), {name: it[:] for name, it in file.variables.items()}
    noise, forecaster = _rebuilt(tree, arrays, saved.path(FILE))
    return Fit(saved.posterior(), noise, forecaster=forecaster)


def _plain(value: Any, arrays: dict[str, Any]) -> Any:
    """A tree of dataclasses as JSON data, in which each container is a (kind, content) pair; arrays are set aside."""
    if isinstance(value, np.ndarray):
        arrays[name := f"array_{len(arrays)}"] = value.ravel().view(np.uint8) if value.dtype == bool else value.ravel()
        return "array", [name, value.dtype.str, value.shape]
    if is_dataclass(value):
        kind = f"{type(value).__module__}:{type(value).__name__}"
        return kind, {it.name: _plain(getattr(value, it.name), arrays) for it in fields(value)}
    if isinstance(value, dict):
        return "dict", {key: _plain(item, arrays) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return "tuple" if isinstance(value, tuple) else "list", [_plain(item, arrays) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _rebuilt(node: Any, arrays: Any, path: Path) -> Any:
    if not isinstance(node, list):
        return node
    kind, content = node
    if kind == "array":
        name, dtype, shape = content
        return arrays[name].astype(dtype).reshape(shape)
    if kind in ("tuple", "list"):
        return (tuple if kind == "tuple" else list)(_rebuilt(item, arrays, path) for item in content)
    parts = {key: _rebuilt(item, arrays, path) for key, item in content.items()}
    if kind == "dict":
        return parts
    record: Any = resolve_name(kind) if kind.startswith(MODELS) else None
    if not (isinstance(record, type) and is_dataclass(record) and record.__module__.startswith(MODELS)):
        raise UserError(f"{path} names '{kind}', which is not part of a model. Fit again with --force.")
    return record(**parts)
