"""The regions, yields and areas that ingest wrote."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from cropyield_cli.artifacts import ingested
from cropyield_cli.datasets.units import production
from cropyield_cli.models.panel import Floats, Integers, Places, Weather
from cropyield_cli.store.draft import read_stamp, read_table
from cropyield_cli.store.store import Store

KEY = ["region", "year"]


@dataclass(frozen=True)
class Records:
    places: Places
    yields: pd.DataFrame
    """In order of region and year, with `region` as an index into the places."""
    unit: str
    area_unit: str = ""
    pending: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=KEY, dtype=int))
    """The areas and covariates of seasons that have no yield yet, in the form of `yields`."""
    given_areas: pd.DataFrame | None = None
    """From `outlook.area`: they come before the yield table's."""

    @cached_property
    def has_area(self) -> bool:
        return bool((self.yields["area"] > 0).any())

    @property
    def weighting(self) -> str:
        if not self.has_area:
            return "equally, as the yields come without areas"
        reporting = np.isfinite(self.latest("yield"))
        lacking = np.count_nonzero(reporting & np.isnan(self.latest("area")))
        note = f" (no weight for the {lacking:,} of {reporting.sum():,} with yields that never report one)"
        return "by harvested area" + (note if lacking else "")

    @property
    def production(self) -> tuple[float, str]:
        """The factor from yield times area to production, and its unit: tonnes, where the units allow."""
        if not self.has_area:
            return np.nan, ""
        factor, unit = production(self.unit, self.area_unit)
        return factor, unit or f"{self.unit} × {self.area_unit or 'area units'}"

    def areas(self) -> Floats:
        """Each yield's area, or else the region's last report of it, or its next."""
        if not self.has_area:
            return np.ones(len(self.yields))
        by_region = self.yields.groupby("region")["area"]
        return by_region.ffill().fillna(by_region.bfill()).fillna(0).to_numpy(float)

    def latest(self, column: str) -> Floats:
        """(region,) the last value reported with a yield."""
        return self._latest[column].to_numpy(float)

    @cached_property
    def _latest(self) -> pd.DataFrame:
        return self._by_region(self.yields.select_dtypes("number").groupby("region").last())

    def latest_area(self) -> Floats:
        """(region,) weights for years without yields; zero for a region that never had any."""
        if self.has_area:
            return np.nan_to_num(self.latest("area"))
        return np.isfinite(self.latest("yield")).astype(float)

    def with_latest_covariates(self, weather: Weather, names: tuple[str, ...]) -> Weather:
        """In a scenario, each region keeps its last irrigated share, fertiliser use and so on."""
        return replace(weather, covariates={name: self.latest(name)[weather.region] for name in names})

    def mean_in(self, column: str, first: int, last: int) -> Floats:
        """(region,) the mean of the values reported for these years, with a yield or not."""
        rows = self._rows[self._rows["year"].between(first, last)]
        return self._by_region(rows.groupby("region")[column].mean()).to_numpy(float)

    def known_in(self, column: str, year: int) -> Floats:
        """(region,) the year's own value, or else the last one before it, or else the first."""
        region, years, values = (self._rows[name].to_numpy() for name in (*KEY, column))
        given, known = np.flatnonzero(pd.notna(values)), np.full(len(self.places), np.nan)
        for rows in (given[::-1], given[years[given] <= year]):  # the last value assigned stays
            known[region[rows]] = values[rows]
        return known

    def area_in(self, year: int) -> Floats:
        """(region,) as `latest_area`, for one year."""
        area = np.nan_to_num(self.known_in("area", year)) if self.has_area else self.latest_area()
        if self.given_areas is not None:
            given = self.given_areas[self.given_areas["year"] == year]
            area[given["region"]] = given["area"]
        return area

    def in_years(self, years: Integers) -> Self:
        yields, pending = (rows[rows["year"].isin(years)] for rows in (self.yields, self.pending))
        return replace(self, yields=yields, pending=pending)

    @cached_property
    def _rows(self) -> pd.DataFrame:
        return pd.concat([self.yields, self.pending]).sort_values(KEY) if len(self.pending) else self.yields

    def _by_region(self, values: pd.DataFrame | pd.Series) -> pd.DataFrame | pd.Series:
        return values.reindex(range(len(self.places)))


def read_records(store: Store) -> Records:
    regions = read_table(store.path(ingested.REGIONS), ["region", "group", "lon", "lat"])
    group, groups = pd.factorize(regions["group"].fillna(""), sort=True)
    places = Places(
        tuple(regions["region"]), tuple(groups), group, regions["lon"].to_numpy(), regions["lat"].to_numpy()
    )
    units = read_stamp(store.path(ingested.YIELDS))["units"]
    yields, pending = (_read_by_region(store, it, places) for it in (ingested.YIELDS, ingested.PENDING))
    unit, area_unit = units.get("yield") or "yield units", units.get("area") or ""
    return Records(places, yields.sort_values(KEY, ignore_index=True), unit, area_unit, pending)


def with_given_areas(records: Records, store: Store) -> Records:
    """With the areas of `outlook.area`, which also stand in for those of regions whose yields never gave one."""
    given = _read_by_region(store, ingested.AREA, records.places)
    if given.empty:
        return records
    yields = records.yields
    never = yields["area"].groupby(yields["region"]).transform("count") == 0
    yields = yields.assign(
        area=yields["area"].mask(never, yields["region"].map(given.groupby("region")["area"].last()))
    )
    unit = read_stamp(store.path(ingested.AREA))["units"].get("area") or records.area_unit
    return replace(records, yields=yields, area_unit=unit, given_areas=given)


def read_predictor(store: Store, name: str, places: Places) -> pd.DataFrame:
    return _read_by_region(store, ingested.predictor(name), places)


def _read_by_region(store: Store, artifact: str, places: Places) -> pd.DataFrame:
    """One of ingest's tables, with `region` as an index into the places; empty if the study has no such table."""
    path = store.path(artifact)
    table = read_table(path) if path.exists() else pd.DataFrame(columns=KEY, dtype=int)
    return table.assign(region=pd.Index(places.ids).get_indexer(table["region"]))
