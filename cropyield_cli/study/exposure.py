"""Settings for the growing season and for what is measured in it."""

from typing import Annotated

from pydantic import Field, field_validator

from cropyield_cli.study.base import Celsius, Section


class Season(Section):
    """Either `start` and `end`, or `onset`, `window` and `days`."""

    start: str | None = None
    end: str | None = None
    onset: Celsius | None = None
    window: Annotated[int, Field(ge=1, le=90)] = 21
    days: Annotated[int, Field(ge=1, le=365)] = 185


class Exposure(Section):
    season: Season
    thresholds: Annotated[tuple[Celsius, ...], Field(min_length=1, max_length=40)] = (10.0, 29.0)
    bins: tuple[int, int] | None = None
    water_balance: bool = False
    """Computed anyway where a model needs it."""

    @field_validator("thresholds")
    @classmethod
    def _sorted(cls, thresholds: tuple[float, ...]) -> tuple[float, ...]:
        return tuple(sorted(set(thresholds)))
