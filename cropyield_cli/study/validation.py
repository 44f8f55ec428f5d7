"""Settings for testing models on held-out years."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from cropyield_cli.study.base import Section, Year, Years

SCHEMES = ("folds", "holdout", "rolling", "hottest")
FEWEST_YEARS = 5
"""That any model may learn from."""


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
