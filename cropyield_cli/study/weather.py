"""Settings for the sources of daily weather: tables by region, stations and grids."""

from pathlib import PurePath
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from cropyield_cli.features import is_reserved
from cropyield_cli.study.base import Keep, Paths, Section, Texts, check_keys, keys_among
from cropyield_cli.study.tables import DATE_ROLES, DatedTable
from cropyield_cli.variables import CORE, VARIABLES

TABLE_KEYS = ("member", "region", *DATE_ROLES)
STATION_KEYS = ("station", *DATE_ROLES, "lon", "lat")
SITE_FILE_NAMES = ("time", "site", "weight", "lat")
MOST_VARIABLES = 30
GHCN_LIST = "ghcnd-stations.txt"
Units = Annotated[dict[str, str], keys_among("temperature", *VARIABLES)]


class WeatherSource(Section):
    path: Paths
    units: dict[str, str] = {}
    precip_from: str | None = None
    fill: Literal["climatology"] | None = None

    def patterns(self) -> tuple[str, ...]:
        """Every path that the source reads, so that a change to any of them is seen."""
        return self.path


class TableWeather(WeatherSource, DatedTable):
    """Daily weather that is already by region: observations, or climate models' runs."""

    dataset: Literal["table"]
    keep: Keep = {}
    accept: Texts = ()
    """Variables to take as they are, although they look stuck at one value or in another unit."""

    def variables(self) -> list[str]:
        """Those that every table may hold, then the further ones that `columns` names."""
        return list(dict.fromkeys([*CORE, *(it for it in self.columns if it not in TABLE_KEYS)]))

    @model_validator(mode="after")
    def _keys_apply(self) -> Self:
        if unread := next((it for it in self.units if it in VARIABLES and it not in self.variables()), None):
            raise ValueError(f"units: '{unread}' is read only if you name its column; add it to `columns`")
        check_keys(self.units, ["temperature", *self.variables()], "units: ")
        check_keys(self.accept, self.variables(), "accept: ")
        if len(self.variables()) > MOST_VARIABLES:
            raise ValueError(f"columns: a table may carry at most {MOST_VARIABLES} variables")
        for name in self.variables():
            if is_reserved(name) or name in SITE_FILE_NAMES or not name.isidentifier():
                raise ValueError(f"columns: '{name}' cannot name a variable; use another plain word")
        return self


class StationWeather(WeatherSource, DatedTable):
    """In the producers' layouts, `columns` gives a variable's element or parameter code."""

    dataset: Literal["stations", "ghana-stations", "ghcn", "nasa-power"]
    units: Units = {}
    locations: str | None = None
    max_distance_km: Annotated[float, Field(gt=0, le=2000)] = 150
    accept: Texts = ()
    """Variables to take as they are, although they look stuck at one value or in another unit."""

    @model_validator(mode="after")
    def _known_variables(self) -> Self:
        if self.columns and self.dataset == "ghcn":
            raise ValueError("`columns` does not apply to `ghcn`, whose elements are fixed; remove it")
        check_keys(self.columns, [*(STATION_KEYS if self.dataset == "stations" else ()), *VARIABLES], "columns: ")
        check_keys(self.accept, VARIABLES, "accept: ")
        return self

    def location_patterns(self) -> tuple[str, ...]:
        """GHCN's list of stations is found by itself if it lies beside the records."""
        if self.locations or self.dataset != "ghcn":
            return (self.locations,) if self.locations else ()
        return (str(PurePath(self.path[0]).parent / GHCN_LIST),)

    def patterns(self) -> tuple[str, ...]:
        return (*self.path, *self.location_patterns())


class GridWeather(WeatherSource):
    dataset: Literal[
        "cf", "metdata", "topowx", "prism", "daymet", "era5", "era5-land", "agera5", "chirps", "maca", "nex-gddp"
    ]
    units: Units = {}
    members: Texts | None = None
    """The climate models to use or to fetch; by default, all that the files hold."""
    variables: Annotated[dict[str, str], keys_among(*VARIABLES)] = {}
    """The file's name for a variable such as tmin, tmax or precip, where its name and attributes do not say."""
    shift_days: Annotated[int, Field(ge=-3, le=3)] = 0
    """Added to every date. For PRISM paired with another source through `precip_from`, the default is -1."""
    utc_offset: Annotated[float, Field(ge=-12, le=14)] | None = None
    """For hourly files, the hours that the day is ahead of UTC. By default, each cell's longitude decides."""

    @model_validator(mode="after")
    def _settings_apply(self) -> Self:
        if self.dataset == "prism" and (self.variables or self.units):
            raise ValueError("PRISM's variables and units are fixed; remove `variables` and `units`")
        return self


AnyWeather = TableWeather | StationWeather | GridWeather


def aligned(sources: dict[str, AnyWeather]) -> dict[str, AnyWeather]:
    """The sources, with PRISM moved back a day where it is paired with another and neither sets `shift_days`.

    PRISM's day ends at 12:00 UTC, so it holds the afternoon that other sources give to the date before.
    """

    def is_prism(name: str) -> bool:
        return sources[name].dataset == "prism"

    pairs = [(name, it.precip_from) for name, it in sources.items() if it.precip_from in sources and it.precip_from]
    left_to_us = [pair for pair in pairs if not any("shift_days" in sources[it].model_fields_set for it in pair)]
    moved = {name for pair in left_to_us for name in pair if is_prism(name) and not all(map(is_prism, pair))}
    moved |= {name for pair in left_to_us for name in pair if is_prism(name) and moved & set(pair)}
    return {name: it.model_copy(update={"shift_days": -1}) if name in moved else it for name, it in sources.items()}
