"""Settings for the small tables that are keyed by region: a crop calendar, a predictor, and this year's areas."""

from typing import Annotated, Any, ClassVar, Self

from pydantic import Field, model_validator

from cropyield_cli.study.base import Keep, Paths
from cropyield_cli.study.source import DatedTable, known_keys


class RegionalTable(DatedTable):
    roles: ClassVar[tuple[str, ...]]
    path: Paths
    keep: Keep = {}

    @model_validator(mode="before")
    @classmethod
    def _path_alone(cls, given: Any) -> Any:
        return {"path": given} if isinstance(given, str | list) else given

    @model_validator(mode="after")
    def _known_roles(self) -> Self:
        known_keys(self.columns, ["region", *self.roles], "columns: ")
        return self


class CalendarTable(RegionalTable):
    """The first and last day of each region's season, as dates or days of the year."""

    roles = ("start", "end")


class PredictorTable(RegionalTable):
    """A value by region and date, at any step, such as satellite greenness."""

    roles = ("date", "year", "month", "day", "day_of_year", "value")
    days: Annotated[int, Field(ge=1, le=366)] | None = None
    """How many days each value stands for, from its date: 1 if it is known on that date. By default, the dates tell."""


class AreaTable(RegionalTable):
    """The area of each region's crop in the season under way."""

    roles = ("year", "area")
    units: dict[str, str] = {}
    """By default, that of the heading, or else that of the yields' areas."""

    @model_validator(mode="after")
    def _known_units(self) -> Self:
        known_keys(self.units, ["area"], "units: ")
        return self
