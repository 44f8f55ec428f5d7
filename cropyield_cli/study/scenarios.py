"""Settings for the futures that the fitted models are carried into."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from cropyield_cli.study.base import Section, Year, Years
from cropyield_cli.study.records import Changes

KINDS = ("warming", "changes", "weather", "values")


class Scenario(Section):
    warming: Annotated[float, Field(ge=-15, le=15)] | None = None
    changes: Changes | None = None
    weather: str | None = None
    values: dict[str, float] | None = None
    """Stated seasonal values of a network's weather nodes."""
    years: Years | None = None
    experiment: str | None = None
    """The future run to use, such as rcp85, where the source holds several."""
    season: Literal["historical", "shifting"] = "historical"
    member_weights: dict[str, Annotated[float, Field(ge=0)]] | None = None
    technology_year: Year | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(getattr(self, kind) is not None for kind in KINDS) != 1:
            raise ValueError(f"give exactly one of {', '.join(KINDS)}")
        is_ensemble = self.changes is not None or self.weather is not None
        if is_ensemble and self.years is None:
            raise ValueError("add the future period, as in `years: [2069, 2098]`")
        if not is_ensemble and (self.years or self.member_weights):
            raise ValueError("`years` and `member_weights` apply only with `changes` or `weather`; remove them")
        if self.experiment and not self.weather:
            raise ValueError("`experiment` applies only with `weather`; remove it")
        return self
