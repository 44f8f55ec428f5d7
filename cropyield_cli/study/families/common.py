"""The settings that model families share."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from cropyield_cli.study.base import Section, Texts
from cropyield_cli.study.families.terms import Terms

MAX_DRAWS = 20_000
Trend = Literal["none", "linear", "quadratic"]
Draws = Annotated[int, Field(ge=100, le=MAX_DRAWS)]


@dataclass(frozen=True)
class Needs:
    """What a model needs of the exposure stage, and of the yield table, beyond what every study gets."""

    thresholds: tuple[float, ...] = ()
    bins: bool = False
    water_balance: bool = False
    covariates: Texts = ()


class Model(Section):
    weather: str | None = None
    response: Literal["log", "level"] = "log"

    def needs(self, thresholds: tuple[float, ...]) -> Needs:
        return Needs()


class PanelModel(Model):
    trend: Trend = "quadratic"
    terms: Terms = Terms()
    errors: Literal["year-shocks", "independent"] = "year-shocks"
    weights: Literal["none", "area"] = "none"
    year_effects: bool = False
    draws: Draws = 1000

    def needs(self, thresholds: tuple[float, ...]) -> Needs:
        return Needs(
            thresholds=self.terms.candidate_thresholds(thresholds),
            bins=self.terms.heat != "degree-days",
            covariates=self.terms.covariates,
        )
