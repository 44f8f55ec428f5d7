"""A fit's `draws.nc`: ArviZ's layout, with all else that is needed to predict from it."""

import json
import math
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any, cast

import numpy as np
import xarray as xr

from cropyield_cli.models.families import restore_design
from cropyield_cli.models.panel import Floats, Places
from cropyield_cli.models.posterior import Parameters, Posterior, Timeline
from cropyield_cli.store.draft import Draft

VARIABLES = {
    "slopes": ("coefficient", ("term",)),
    "level": ("region_effect", ("region",)),
    "trend": ("trend", ("unit", "power")),
    "year_effects": ("year_effect", ("year",)),
}


def in_chains(draws: Mapping[str, tuple[tuple[str, ...], Floats]], coordinates: Mapping[str, Any]) -> xr.Dataset:
    """Independent draws, given with their further dimensions, dealt into the several chains that ArviZ expects."""
    count = len(next(iter(draws.values()))[1])
    chains = math.gcd(count, 4)
    variables = {
        name: (("chain", "draw", *dimensions), values.reshape(chains, count // chains, *values.shape[1:]))
        for name, (dimensions, values) in draws.items()
        if values.size
    }
    used = {dimension for dimensions, _ in variables.values() for dimension in dimensions}
    every = {"chain": range(chains), "draw": range(count // chains), **coordinates}
    return xr.Dataset(variables, {name: np.asarray(values) for name, values in every.items() if name in used})


def write_groups(draft: Draft, artifact: str, units: Mapping[str, str], **groups: xr.Dataset) -> None:
    root = xr.Dataset(attrs=draft.stamp(units))
    xr.DataTree.from_dict({"/": root, **groups}).to_netcdf(draft.path(artifact), engine="netcdf4")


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

    saved_design = json.dumps({"kind": type(design).__name__, "fields": asdict(cast(Any, design))})
    write_groups(
        draft,
        artifact,
        {"coefficient": f"{unit} per unit of the term", "region_effect": unit, "trend": f"{unit} per decade^power"},
        posterior=in_chains(named(posterior.draws) | {name: ((), it) for name, it in scalars.items()}, coordinates),
        estimate=in_chains(named(posterior.estimate), coordinates),
        constant_data=xr.Dataset(
            {"trend_unit": ("region", timeline.unit)},
            {"region": np.asarray(places.ids)},
            {
                "design": saved_design,
                "trend_origin": timeline.origin,
                "trend_degree": timeline.degree,
                "effects_last": int(timeline.effects_last),
            },
        ),
    )


def read_posterior(path: Path) -> Posterior:
    with xr.open_datatree(path, engine="netcdf4") as tree:
        constants = tree["constant_data"]
        years = tree["posterior"]["year"].to_numpy() if "year" in tree["posterior"].dims else np.zeros(0, int)
        origin, degree = float(constants.attrs["trend_origin"]), int(constants.attrs["trend_degree"])
        timeline = Timeline(
            origin, degree, constants["trend_unit"].to_numpy(), years, bool(constants.attrs["effects_last"])
        )
        estimate, draws = (_parameters(cast(xr.DataTree, tree[it]), timeline) for it in ("estimate", "posterior"))
        return Posterior(restore_design(**json.loads(constants.attrs["design"])), timeline, estimate, draws)


def _parameters(group: xr.DataTree, timeline: Timeline) -> Parameters:
    count = group.sizes["chain"] * group.sizes["draw"]
    # NetCDF has no empty variables, so a model without terms, trends or year effects has none stored.
    arrays = {
        "slopes": np.zeros((count, 0)),
        "trend": np.zeros((count, timeline.unit.max() + 1, 0)),
        "year_effects": np.zeros((count, 0)),
    }
    for field, (name, _) in VARIABLES.items():
        if name in group.data_vars:
            arrays[field] = np.concatenate(group[name].to_numpy())
    return Parameters(**arrays)
