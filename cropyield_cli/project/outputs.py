"""Pools the members of one projection, and writes its artifacts."""

from collections.abc import Sequence
from dataclasses import dataclass

import netCDF4
import numpy as np
import pandas as pd

from cropyield_cli.artifacts.draws import write_draws
from cropyield_cli.artifacts.records import Records
from cropyield_cli.models.intervals import weighted_interval
from cropyield_cli.models.panel import Floats, Integers, Response
from cropyield_cli.project.changes import Change, variance_parts
from cropyield_cli.store.draft import Draft

PERCENT = dict.fromkeys(("change_pct", "lower_pct", "upper_pct"), "%")


@dataclass(frozen=True)
class Member:
    name: str
    weight: float
    change: Change
    extrapolated: Floats
    """(region,)"""
    missing_share: float
    """Of the future's seasons."""
    season_shift: Floats
    """(region,) days; NaN for a fixed season."""
    own_baseline: bool
    """Compared with its own historical run, not with observed weather."""


def write_projection(
    draft: Draft, folder: str, members: Sequence[Member], records: Records, response: Response, technology_year: int
) -> None:
    weights = np.array([member.weight for member in members])
    changes, area = [member.change for member in members], records.latest_area()
    regions = _by_region(members, weights, records)
    regions["log_change"] = _pool([it.predictor_change for it in changes], weights) if response == "log" else np.nan
    totals = np.array([change.total for change in changes])
    years = np.unique(np.concatenate([change.years for change in changes]))
    by_year, mean_yield = (_on_years(changes, years, name) for name in ("by_year", "mean_yield"))
    known = regions["baseline"].notna().to_numpy()
    summary = _percentages(totals[..., None], weights) | {
        "log_change": regions["log_change"].mean(),
        "floored_share": _pool([it.floored for it in changes], weights),
        "losing_share": (regions["change_pct"][known] < 0).mean(),
        "extrapolated_share": _pool(regions["extrapolated"], area * known),
        "missing_share": _pool([it.missing_share for it in members], weights),
        "season_shift_days": _pool(regions["season_shift_days"], area * known),
        "technology_year": technology_year,
        "members": len(members),
    }
    yields = _summary(mean_yield, weights, ("projected", "lower", "upper"))
    parts = variance_parts(by_year[:, 1:], weights)
    tables = {
        "summary": pd.DataFrame(summary),
        "regions": regions[known],
        "years": pd.DataFrame({"year": years} | yields | _percentages(by_year, weights)),
        "members": pd.DataFrame(
            {"member": [it.name for it in members], "weight": weights / weights.sum(), "change_pct": totals[:, 0]}
        ).assign(own_baseline=[it.own_baseline for it in members]),
        "variance": pd.DataFrame({"source": list(parts), "variance": list(parts.values())}).assign(
            share=lambda table: table["variance"] / (table["variance"].sum() or 1)
        ),
    }
    units = PERCENT | dict.fromkeys(("baseline", "projected", "lower", "upper"), records.unit) | {"variance": "%²"}
    for name, table in tables.items():
        own_units = {column: unit for column, unit in units.items() if column in table}
        draft.table(
            f"{folder}/{name}.parquet", table, own_units, weighting=records.weighting, technology_year=technology_year
        )
    draws = {
        "change_pct": (("member",), totals[:, 1:].T),
        "yearly_change_pct": (("member", "year"), by_year[:, 1:].swapaxes(0, 1).astype(np.float32)),
    }
    with netCDF4.Dataset(draft.path(f"{folder}/draws.nc"), "w") as file:
        file.setncatts(draft.stamp(dict.fromkeys(draws, "%")))
        write_draws(file.createGroup("posterior"), draws, {"member": [it.name for it in members], "year": years})


def _by_region(members: Sequence[Member], weights: Floats, records: Records) -> pd.DataFrame:
    changes = [member.change for member in members]
    return pd.DataFrame(
        {
            "region": records.places.ids,
            "baseline": _pool([it.baseline for it in changes], weights),
            "projected": _pool([it.projected for it in changes], weights),
            **_percentages(np.array([it.by_region for it in changes]), weights),
            "extrapolated": _pool([it.extrapolated for it in members], weights),
            "season_shift_days": _pool([it.season_shift for it in members], weights),
        }
    )


def _percentages(values: Floats, weights: Floats) -> dict[str, Floats]:
    return _summary(values, weights, tuple(PERCENT))


def _summary(values: Floats, weights: Floats, names: Sequence[str]) -> dict[str, Floats]:
    """The mean estimate of (member, draw, item) values, and the interval over members and draws."""
    draws, each = values[:, 1:].reshape(-1, values.shape[2]), np.repeat(weights, values.shape[1] - 1)
    lower, upper = weighted_interval(draws, each)
    for item in np.flatnonzero(np.isnan(lower)):  # some member lacks it
        if (held := np.isfinite(draws[:, item])).any():
            lower[item], upper[item] = weighted_interval(draws[held, item], each[held])
    return dict(zip(names, (_pool(values[:, 0], weights), lower.astype(float), upper.astype(float)), strict=True))


def _pool(values: Sequence[Floats] | Sequence[float] | Floats, weights: Floats) -> Floats:
    """The weighted mean along the first axis, over the values that exist."""
    array = np.asarray(values, float)
    total = weights @ np.isfinite(array)
    return weights @ np.nan_to_num(array) / np.where(total > 0, total, np.nan)


def _on_years(changes: Sequence[Change], years: Integers, field: str) -> Floats:
    """(member, draw, year), with NaN where a member lacks a year."""
    values = np.full((len(changes), len(changes[0].total), len(years)), np.nan)
    for member, change in zip(values, changes, strict=True):
        member[:, np.searchsorted(years, change.years)] = getattr(change, field)
    return values
