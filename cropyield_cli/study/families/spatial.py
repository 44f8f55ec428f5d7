"""Settings of the hierarchical spatial families."""

from typing import Annotated, Literal

from pydantic import Field

from cropyield_cli.study.base import Section, Year
from cropyield_cli.study.families.common import PanelModel

MAX_VERTICES = 5000
MAX_RANK = 1000


class VariancePrior(Section):
    """An inverse gamma distribution. Without a rate, it takes one that scales with the response's variance."""

    shape: Annotated[float, Field(gt=0, le=1e6)] = 0.2
    rate: Annotated[float, Field(gt=0, le=1e12)] | None = None


class SpatialModel(PanelModel):
    variance_prior: VariancePrior = VariancePrior()
    year_zero: Year | None = None
    ess: Annotated[int, Field(ge=100, le=1_000_000)] = 10_000


class CountyInterceptsModel(SpatialModel):
    family: Literal["county-intercepts"]


class PicarModel(SpatialModel):
    family: Literal["picar"]
    select: Literal["aic", "bic"] = "bic"
    mesh: Annotated[int, Field(ge=1, le=MAX_VERTICES)] | None = None
    rank: Annotated[int, Field(ge=1, le=MAX_RANK)] | None = None
