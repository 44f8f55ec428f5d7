"""Panels for testing models without files: a simulated one, and the two on which the outside references were run."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

from cropyield_cli.models.panel import Panel, Places, Weather
from cropyield_cli.models.posterior import FitOptions
from cropyield_cli.study.load import load_study

TRUTH = {"gdd": 4e-4, "edd": -8e-3, "precip": 8e-4, "precip^2": -7e-7}
EASTERN_STATES = "AL AR DE GA IA IL IN KY LA MD MI MN MO MS NC NJ NY OH PA SC TN VA WI WV"


def fit_options(seed=0, draws=400, final=True, last_year=2020):
    return FitOptions(np.random.default_rng(seed), draws, final, last_year)


def simulated_panel(seed=0, regions=30, years=25, groups=3, months=(6, 7, 8), shock=0.05, noise=0.05, missing=0.1):
    """Log yields that follow TRUTH, with region effects, group trends and a shock that each year's regions share."""
    rng = np.random.default_rng(seed)
    lon, lat = rng.uniform(-95, -85, regions), rng.uniform(37, 44, regions)
    group = np.argsort(np.argsort(lon)) * groups // regions
    places = Places(tuple(f"{at:04}" for at in range(regions)), tuple("ABCDEFGHIJ"[:groups]), group, lon, lat)
    region, year = np.divmod(np.flatnonzero(rng.random(regions * years) >= missing), years)

    def anomaly():
        return rng.normal(size=(years, len(months)))[year] + 0.5 * rng.normal(size=(len(year), len(months)))

    warmth = anomaly() + (40 - lat[region, None]) / 4
    gdd, edd = 380 + 25 * warmth + 10 * anomaly(), 10 * np.exp(0.45 * warmth + 0.25 * anomaly())
    precip = 140 * np.exp(0.35 * anomaly())
    monthly = {"dd_10": gdd + edd, "dd_29": edd, "precip": precip, "days": 0 * gdd + 30, "filled_days": 0 * gdd}
    totals = np.column_stack([gdd.sum(1), edd.sum(1), precip.sum(1), precip.sum(1) ** 2])
    response = totals @ list(TRUTH.values()) + rng.normal(4.3, 0.1, regions)[region]
    response += rng.normal(0.015, 0.003, groups)[group[region]] * year
    response += shock * rng.normal(size=years)[year] + noise * rng.normal(size=len(year))
    weather = Weather(region, 1990 + year, tuple(f"{it:02}" for it in months), monthly, (10, 29))
    return Panel(places, weather, response, np.ones(len(year)), rng.uniform(1e3, 1e4, regions)[region])


@cache
def corn_belt_panel(reference):
    """Log yields in Iowa, Illinois and Indiana, 1981-2017, with April to October's weather."""
    table = pd.read_parquet(reference / "data/us/reference/county_monthly_degree_days.parquet")
    rows = _yields(reference, ["IA", "IL", "IN"], 2017)
    wide = table.pivot(index=["fips", "year"], columns="month").loc[pd.MultiIndex.from_frame(rows[["fips", "year"]])]
    months = tuple(range(4, 11))
    gdd, edd, precip = (wide[it][list(months)].to_numpy(float) for it in ("gdd_10_29", "dd_above_29", "prcp_mm"))
    return _panel(rows, months, {"dd_10": gdd + edd, "dd_29": edd, "precip": precip}, np.log(rows["yield_bu_acre"]))


@cache
def eastern_panel(reference):
    """Yields in 24 states, 1981-2018, with the whole onset season as one month."""
    table = pd.read_parquet(reference / "data/us/reference/county_season_roth_rule.parquet")
    rows = _yields(reference, EASTERN_STATES.split(), 2018).merge(table, on=["fips", "year"])
    names = {"dd_10": "dd_above_10", "dd_29": "dd_above_29", "precip": "prcp_mm"}
    return _panel(rows, (7,), {name: rows[[it]].to_numpy(float) for name, it in names.items()}, rows["yield_bu_acre"])


def robustness_models(reference):
    """The settings of the six models of a paper's robustness table, each with its panel: corn in the eastern US."""
    table = pd.read_parquet(reference / "data/us/reference/county_monthly_degree_days.parquet").query("month <= 8")
    seasons = table.groupby(["fips", "year"], as_index=False).sum()
    rows = _yields(reference, EASTERN_STATES.split(), 2018).query("yield_bu_acre > 0").merge(seasons)
    gdd, edd, precip = (rows[[it]].to_numpy(float) for it in ("gdd_10_29", "dd_above_29", "prcp_mm"))
    whole = _panel(rows, (7,), {"dd_10": gdd + edd, "dd_29": edd, "precip": precip}, np.log(rows["yield_bu_acre"]))
    weighted = replace(whole, weight=rows.groupby("fips")["harvested_acres"].transform("mean").to_numpy(float))
    models = load_study(reference / "studies/eastern-us-robustness.yaml").models
    panels = {
        "trends": whole,
        "state-years": weighted,
        "since-2000": whole.take(whole.weather.year >= 2000),
        "south": whole.take(rows["state"].isin(models["south"].keep["group"]).to_numpy()),
        "by-climate": whole,
        "long-run": weighted,
    }
    return {name: (models[name], panel) for name, panel in panels.items()}


def _yields(reference, states, last_year):
    yields = pd.read_parquet(reference / "data/us/yields/nass_county_corn.parquet").drop(columns="state")
    centroids = pd.read_csv(reference / "data/us/geo/county_centroids.csv", dtype={"fips": str})
    rows = yields.dropna(subset=["yield_bu_acre", "harvested_acres"]).merge(centroids, on="fips")
    return rows[rows["state"].isin(states) & rows["year"].between(1981, last_year)].sort_values(["fips", "year"])


def _panel(rows, months, monthly, response):
    region, ids = pd.factorize(rows["fips"], sort=True)
    first = rows.groupby("fips").first()
    group, groups = pd.factorize(first["state"], sort=True)
    places = Places(tuple(ids), tuple(groups), group, first["lon"].to_numpy(), first["lat"].to_numpy())
    weather = Weather(region, rows["year"].to_numpy(int), tuple(f"{it:02}" for it in months), monthly, (10, 29))
    return Panel(places, weather, response.to_numpy(float), np.ones(len(rows)), rows["harvested_acres"].to_numpy(float))
