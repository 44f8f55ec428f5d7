"""Settings of the families fitted by least squares."""

from typing import Annotated, Any, Literal, Self

from pydantic import Discriminator, Field, Tag, field_validator, model_validator

from cropyield_cli.study.base import OneOrMany, Section
from cropyield_cli.study.families.common import PanelModel
from cropyield_cli.study.families.terms import Terms

Cluster = Literal["region", "group", "year"]


class Conley(Section):
    km: Annotated[float, Field(gt=0)]
    kernel: Literal["uniform", "bartlett"] = "uniform"


class RobustErrors(Section):
    cluster: Annotated[tuple[Cluster, ...], Field(min_length=1, max_length=2), OneOrMany] | None = None
    conley: Conley | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if (self.cluster is None) == (self.conley is None):
            raise ValueError("give either `cluster` or `conley`, as in {cluster: [group, year]} or {conley: {km: 500}}")
        if self.cluster and len(set(self.cluster)) < len(self.cluster):
            raise ValueError(f"`cluster` names {self.cluster[0]} twice; name it once")
        return self


class TrendModel(PanelModel):
    family: Literal["trend"]

    @field_validator("terms")
    @classmethod
    def _no_weather(cls, terms: Terms) -> Terms:
        if terms != Terms(covariates=terms.covariates):
            raise ValueError("`family: trend` has no weather terms; keep only `covariates`, or use `family: ols`")
        return terms


def _form(errors: Any) -> str:
    return "section" if isinstance(errors, dict | RobustErrors) else "word"


AnyErrors = Annotated[
    Annotated[Literal["year-shocks", "independent"], Tag("word")] | Annotated[RobustErrors, Tag("section")],
    Discriminator(_form),
]


class OlsModel(PanelModel):
    family: Literal["ols"]
    errors: AnyErrors = "year-shocks"  # type: ignore[assignment]
