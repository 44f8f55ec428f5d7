"""A fit's `draws.nc`: ArviZ's layout, with all else that is needed to predict from it."""

import json
import math
from collections.abc import Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, cast

import netCDF4
import numpy as np

from cropyield_cli.models.families import restore_design
from cropyield_cli.models.panel import Floats, Places
from cropyield_cli.models.posterior import Parameters, Posterior, Timeline
from cropyield_cli.store.draft import Draft
from cropyield_cli.threads import NETCDF_LOCK

Draws = Mapping[str, tuple[tuple[str, ...], Floats]]
"""Each variable's dimensions after the draw, and its values."""
VARIABLES = {
    "slopes": ("coefficient", ("term",)),
    "level": ("region_effect", ("region",)),
    "trend": ("trend", ("unit", "power")),
    "year_effects": ("year_effect", ("year",)),
}


def write_draws(group: netCDF4.Group, draws: Draws, coordinates: Mapping[str, Any]) -> None:
    """Independent draws are dealt into the several chains that ArviZ expects. Empty variables are not stored."""
    count = len(next(iter(draws.values()))[1])
    chains = math.gcd(count, 4)
    every = {"chain": range(chains), "draw": range(count // chains), **coordinates}
    stored = {name: (("chain", "draw", *further), values) for name, (further, values) in draws.items() if values.size}
    used = dict.fromkeys(name for dimensions, _ in stored.values() for name in dimensions)
    variables = {name: (dimensions, it.reshape(chains, -1, *it.shape[1:])) for name, (dimensions, it) in stored.items()}
    write_variables(group, {name: ((name,), np.asarray(every[name])) for name in used} | variables)


def write_variables(group: netCDF4.Dataset, variables: Mapping[str, tuple[tuple[str, ...], np.ndarray]]) -> None:
    """Each with its dimensions. All are defined before any is filled, since every change between the two flushes."""
    made = []
    for name, (dimensions, values) in variables.items():
        for dimension, size in zip(dimensions, values.shape, strict=True):
            if dimension not in group.dimensions:
                group.createDimension(dimension, size)
        made.append((group.createVariable(name, values.dtype, dimensions), values))
    for variable, values in made:
        variable[:] = values


def write_posterior(
    draft: Draft, artifact: str, posterior: Posterior, places: Places, scalars: Mapping[str, Floats], unit: str
) -> None:
    design, timeline = posterior.design, posterior.timeline
    coordinates = {
        "term": design.names,
        "region": places.ids,
        "unit": places.groups if np.array_equal(timeline.unit, places.group) else places.ids,
        "power": range(1, timeline.degree + 1),
        "year": timeline.years,
    }

    def named(parameters: Parameters) -> dict[str, tuple[tuple[str, ...], Floats]]:
        return {name: (dimensions, getattr(parameters, field)) for field, (name, dimensions) in VARIABLES.items()}

    units = {"coefficient": f"{unit} per unit of the term", "region_effect": unit, "trend": f"{unit} per decade^power"}
    with NETCDF_LOCK, netCDF4.Dataset(draft.path(artifact), "w") as file:
        file.set_fill_off()
        file.setncatts(draft.stamp(units))
        # Nearly all of the file is by region, where single precision is far finer than the draws' own scatter.
        level, trend = (it.astype(np.float32) for it in (posterior.draws.level, posterior.draws.trend))
        draws = named(replace(posterior.draws, level=level, trend=trend)) | {
            name: ((), values) for name, values in scalars.items()
        }
        write_draws(file.createGroup("posterior"), draws, coordinates)
        write_draws(file.createGroup("estimate"), named(posterior.estimate), coordinates)
        constants = file.createGroup("constant_data")
        constants.design = json.dumps(
            {
                "kind": type(design).__name__,
                "fields": {it.name: getattr(design, it.name) for it in fields(cast(Any, design))},
            }
        )
        constants.trend_origin, constants.trend_degree = timeline.origin, timeline.degree
        constants.effects_last = int(timeline.effects_last)
        constants.trend_earliest, constants.trend_latest = timeline.earliest, timeline.latest
        fixed: dict[str, Any] = {
            "region": (("region",), np.asarray(places.ids)),
            "trend_unit": (("region",), timeline.unit.astype("i4")),
        }
        if timeline.local is not None:
            fixed |= {"year": (("year",), timeline.years), "local_swing": (("year", "region"), timeline.local)}
        write_variables(constants, fixed)


def read_posterior(path: Path) -> Posterior:
    with netCDF4.Dataset(path) as file:
        file.set_auto_mask(False)
        constants, posterior = file["constant_data"], file["posterior"]
        timeline = Timeline(
            float(constants.trend_origin),
            int(constants.trend_degree),
            constants["trend_unit"][:],
            posterior["year"][:] if "year" in posterior.variables else np.zeros(0, int),
            bool(constants.effects_last),
            constants.trend_earliest,
            constants.trend_latest,
            constants["local_swing"][:] if "local_swing" in constants.variables else None,
        )
        design = restore_design(**json.loads(constants.design))
        return Posterior(design, timeline, _parameters(file["estimate"], timeline), _parameters(posterior, timeline))


def _parameters(group: netCDF4.Group, timeline: Timeline) -> Parameters:
    count = len(group["chain"]) * len(group["draw"])
    empty = {"slopes": (count, 0), "trend": (count, timeline.unit.max() + 1, 0), "year_effects": (count, 0)}
    return Parameters(
        **{
            field: np.concatenate(group[name][:], dtype=float) if name in group.variables else np.zeros(empty[field])
            for field, (name, _) in VARIABLES.items()
        }
    )
