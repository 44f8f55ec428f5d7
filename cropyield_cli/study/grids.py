"""Settings for gridded weather."""

from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from cropyield_cli.study.base import Texts
from cropyield_cli.study.source import WeatherSource, known_keys

VARIABLES = ["tmin", "tmax", "precip"]


class GridWeather(WeatherSource):
    dataset: Literal["cf", "metdata", "topowx", "prism", "maca", "nex-gddp"]
    members: Texts | None = None
    """The climate models to use or to fetch; by default, all that the files hold."""
    variables: dict[str, str] = {}
    """The NetCDF variable that holds tmin, tmax or precip, where its name and attributes do not say."""
    shift_days: Annotated[int, Field(ge=-3, le=3)] = 0
    """Added to every date."""

    @field_validator("variables")
    @classmethod
    def _known_variables(cls, given: dict[str, str]) -> dict[str, str]:
        return known_keys(given, VARIABLES)

    @field_validator("units")
    @classmethod
    def _known_quantities(cls, given: dict[str, str]) -> dict[str, str]:
        return known_keys(given, ["temperature", *VARIABLES])

    @model_validator(mode="after")
    def _settings_apply(self) -> Self:
        if self.dataset == "prism" and (self.variables or self.units):
            raise ValueError("PRISM's variables and units are fixed; remove `variables` and `units`")
        return self
