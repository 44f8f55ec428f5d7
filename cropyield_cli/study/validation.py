"""Settings for testing models on held-out years."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from cropyield_cli.study.base import OneOrMany, Section, Year, Years, span
from cropyield_cli.study.exposure import MonthAndDay

SCHEMES = ("folds", "holdout", "rolling", "hottest")
FEWEST_YEARS = 5
"""That any model may learn from."""
MOST_PAST_YEARS = 30
"""That complete a season under way."""


def _distinct_days(days: tuple[str, ...]) -> tuple[str, ...]:
    if "02-29" in days:
        raise ValueError("02-29 does not come every year; use 02-28 or 03-01")
    return tuple(dict.fromkeys(days))


class Rolling(Section):
    first: Year = Field(alias="from")
    horizon: Annotated[int, Field(ge=1, le=30)] = 1


class Validation(Section):
    folds: Annotated[int, Field(ge=2, le=200)] | None = None
    shuffle: bool = False
    holdout: Years | None = None
    rolling: Rolling | None = None
    hottest: Annotated[int, Field(ge=1, le=100)] | None = None
    benchmark: str | None = None
    as_of: Annotated[tuple[MonthAndDay, ...], Field(max_length=53), OneOrMany, AfterValidator(_distinct_days)] = ()
    """Days of the season from which each held-out year is also forecast."""

    def tested(self, years: tuple[int, int]) -> range:
        """Those of the study's years that may be held out."""
        first, last = self.holdout or (self.rolling.first if self.rolling else years[0], years[1])
        return span((max(first, years[0]), min(last, years[1])))

    def first_forecast(self, years: tuple[int, int]) -> int | None:
        """The first year of a backtest that may learn from no later one."""
        return self.tested(years).start if self.as_of and (self.rolling or self.holdout) else None

    @model_validator(mode="before")
    @classmethod
    def _ten_folds_by_default(cls, given: Any) -> Any:
        if isinstance(given, dict) and all(given.get(scheme) is None for scheme in SCHEMES):
            return given | {"folds": 10}
        return given

    @model_validator(mode="after")
    def _one_scheme(self) -> Self:
        if sum(getattr(self, scheme) is not None for scheme in SCHEMES) > 1:
            raise ValueError(f"give only one of {', '.join(SCHEMES)}")
        if self.shuffle and self.folds is None:
            raise ValueError("`shuffle` applies only with `folds`; remove it")
        return self


def with_default_scheme(given: Any, years: tuple[int, int] | None) -> Any:
    """A forecast sees nothing later, so `as_of` without a scheme rolls through the later half of the study."""
    if not (years and isinstance(given, dict) and given.get("as_of")) or any(given.get(it) for it in SCHEMES):
        return given
    return given | {"rolling": {"from": max((sum(years) + 1) // 2, years[0] + FEWEST_YEARS)}}
