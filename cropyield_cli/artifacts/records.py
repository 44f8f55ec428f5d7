"""The regions and yields that ingest wrote."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from cropyield_cli.models.panel import Floats, Places, Weather
from cropyield_cli.store.draft import read_stamp
from cropyield_cli.store.store import Store


@dataclass(frozen=True)
class Records:
    places: Places
    yields: pd.DataFrame
    """In order of region and year, with `region` as an index into the places."""
    unit: str

    @property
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

    def areas(self) -> Floats:
        """Each yield's area, or else the region's last report of it, or its next."""
        if not self.has_area:
            return np.ones(len(self.yields))
        by_region = self.yields.groupby("region")["area"]
        return by_region.ffill().fillna(by_region.bfill()).fillna(0).to_numpy(float)

    def latest(self, column: str) -> Floats:
        """(region,) the last value reported."""
        return self._latest[column].to_numpy(float)

    @cached_property
    def _latest(self) -> pd.DataFrame:
        return self.yields.select_dtypes("number").groupby("region").last().reindex(range(len(self.places)))

    def with_latest_covariates(self, weather: Weather) -> Weather:
        """For seasons without yields, each region keeps its last irrigated share, fertiliser use and so on."""
        return replace(weather, covariates={name: self.latest(name)[weather.region] for name in self._latest})

    def latest_area(self) -> Floats:
        """(region,) weights for years without yields; zero for a region that never had any."""
        if self.has_area:
            return np.nan_to_num(self.latest("area"))
        return np.isfinite(self.latest("yield")).astype(float)


def read_records(store: Store) -> Records:
    regions = pd.read_parquet(store.path("ingest/regions.parquet"), columns=["region", "group", "lon", "lat"])
    group, groups = pd.factorize(regions["group"].fillna(""), sort=True)
    places = Places(
        tuple(regions["region"]), tuple(groups), group, regions["lon"].to_numpy(), regions["lat"].to_numpy()
    )
    path = store.path("ingest/yields.parquet")
    yields = pd.read_parquet(path)
    yields["region"] = pd.Index(places.ids).get_indexer(yields["region"])
    unit = read_stamp(path)["units"].get("yield") or "yield units"
    return Records(places, yields.sort_values(["region", "year"], ignore_index=True), unit)
