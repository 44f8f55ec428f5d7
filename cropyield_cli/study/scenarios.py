"""Settings for the scenarios: the other weathers that the fitted models are carried into."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from cropyield_cli.study.base import Keep, Paths, Section, Year, Years, keys_among
from cropyield_cli.study.tables import DatedTable, SavedTable
from cropyield_cli.variables import RAIN, TEMPERATURES

KINDS = ("warming", "changes", "weather", "detrend", "values")
CHANGED = (*TEMPERATURES, "temperature", RAIN)


class Changes(DatedTable):
    """Monthly climate-model series, from which change factors are made."""

    path: Paths
    columns: Annotated[dict[str, str], keys_among("member", "region", "date", "year", "month", *CHANGED)] = {}
    units: Annotated[dict[str, str], keys_among(*CHANGED)] = {}
    keep: Keep = {}
    baseline: Years | None = None
    """The model years that stand for the observed ones; by default the study's own."""


class Detrend(Section):
    """The observed weather without each region's trend in each month's temperatures."""

    since: Year | None = None
    """The year whose climate is kept; by default the study's first."""


class WarmingLevel(SavedTable):
    """A table of the year in which each climate model reaches a level of global warming, as in the IPCC Atlas."""

    path: str
    column: str
    columns: Annotated[dict[str, str], keys_among("member")] = {}


class Scenario(Section):
    warming: Annotated[float, Field(ge=-15, le=15)] | None = None
    changes: Changes | None = None
    weather: str | None = None
    detrend: Detrend | None = None
    values: dict[str, float] | None = None
    """Stated seasonal values of a network's weather nodes."""
    years: Years | None = None
    warming_level: WarmingLevel | None = None
    """In place of `years`: each member's own twenty years."""
    experiment: str | None = None
    """The future run to use, such as rcp85, where the source holds several."""
    adjust: Literal["quantile-delta", "none"] = "quantile-delta"
    """How the daily runs of `weather` are fitted to the observations."""
    precip_pct: Annotated[float, Field(ge=-100, le=400)] | None = None
    """A further change in every day's rain."""
    shift_days: Annotated[int, Field(ge=-90, le=90)] | None = None
    """Moves the season: earlier if negative."""
    adapt: bool = False
    """Slopes that vary with climate follow the new climate."""
    season: Literal["historical", "shifting"] = "historical"
    member_weights: dict[str, Annotated[float, Field(ge=0)]] | None = None
    technology_year: Year | None = None

    @property
    def is_ensemble(self) -> bool:
        """Whether its members are climate models."""
        return self.changes is not None or self.weather is not None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        kinds = sum(getattr(self, kind) is not None for kind in KINDS)
        modifies = self.precip_pct is not None or self.shift_days is not None
        if kinds > 1 or not (kinds or modifies):
            raise ValueError(f"give exactly one of {', '.join(KINDS)}")
        if self.values is not None and (modifies or self.adapt):
            raise ValueError("`precip_pct`, `shift_days` and `adapt` do not apply to stated `values`; remove them")
        return self

    @model_validator(mode="after")
    def _keys_apply(self) -> Self:
        if self.is_ensemble and not (self.years or self.warming_level):
            raise ValueError("add the future period, as in `years: [2069, 2098]`, or a `warming_level`")
        if self.years and self.warming_level:
            raise ValueError("`warming_level` gives each member its own years; remove it, or `years`")
        if not self.is_ensemble and (self.years or self.warming_level or self.member_weights):
            raise ValueError(
                "`years`, `warming_level` and `member_weights` apply only with `changes` or `weather`; remove them"
            )
        if not self.weather and (self.experiment or self.adjust == "none"):
            raise ValueError("`experiment` and `adjust` apply only with `weather`; remove them")
        return self
