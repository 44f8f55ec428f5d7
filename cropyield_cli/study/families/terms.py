"""Settings for the weather terms of a panel model."""

from typing import Annotated, Literal

from pydantic import Field

from cropyield_cli.study.base import Section, Texts

SEARCH_REACH = 6
MAX_TERMS = 400


class Terms(Section):
    by: Literal["season", "month"] = "season"
    interactions: bool = False
    heat: Literal["degree-days", "bins", "spline", "chebyshev"] = "degree-days"
    threshold: Literal["search"] | None = None
    only: Annotated[Texts, Field(max_length=MAX_TERMS)] | None = None
    covariates: Annotated[Texts, Field(max_length=50)] = ()

    def candidate_thresholds(self, thresholds: tuple[float, ...]) -> tuple[float, ...]:
        """Whole degrees on either side of the study's top threshold, if the heat threshold is searched for."""
        if self.threshold != "search":
            return ()
        steps = range(-SEARCH_REACH, SEARCH_REACH + 1)
        return tuple(thresholds[-1] + step for step in steps if thresholds[-1] + step > thresholds[0])
