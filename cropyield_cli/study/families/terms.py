"""Settings for the weather terms of a panel model."""

from collections.abc import Callable
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, ValidationError, WrapValidator, model_validator

from cropyield_cli.study.base import Celsius, Section, Texts

SEARCH_REACH = 6
MAX_TERMS = 400
MAX_COVARIATES = 50


def _distinct(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(names))


def factors(term: str) -> list[str]:
    """The features whose product a term is: `edd:precip^2` has edd, precip and precip again."""
    return [part.removesuffix("^2") for part in term.split(":") for _ in range(1 + part.endswith("^2"))]


def _search_or_degrees(given: object, validate: Callable[[object], object]) -> object:
    try:
        return validate(given)
    except ValidationError:
        raise ValueError(f"{given!r:.80} should be `search`, or a temperature in °C between -60 and 60") from None


Covariates = Annotated[Texts, Field(max_length=MAX_COVARIATES), AfterValidator(_distinct)]
TermNames = Annotated[Texts, Field(max_length=MAX_TERMS), AfterValidator(_distinct)]


class Terms(Section):
    by: Literal["season", "month", "period"] = "season"
    """`month` and `period` both give a term for each of `exposure.periods`."""
    interactions: bool = False
    heat: Literal["degree-days", "bins", "spline", "chebyshev"] = "degree-days"
    threshold: Annotated[Literal["search"] | Celsius, WrapValidator(_search_or_degrees)] | None = None
    only: TermNames | None = None
    covariates: Covariates = ()
    predictors: Covariates = ()
    vary: Annotated[dict[str, Covariates], Field(max_length=MAX_TERMS)] = {}
    """What each term's slope varies with: `climate`, `year` or a covariate."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.threshold is not None and self.heat != "degree-days":
            raise ValueError(f"`heat: {self.heat}` has no threshold; remove `threshold` or `heat`")
        if self.only == ():
            raise ValueError("`only` lists no terms; name some, or use `family: trend` for a model without weather")
        named = [name for term in self.only or ("edd",) for name in factors(term)]
        if self.threshold is not None and not any(name.startswith(("gdd", "edd")) for name in named):
            raise ValueError("no term in `only` depends on the heat threshold; add `edd`, or remove `threshold`")
        return self

    @property
    def all_covariates(self) -> tuple[str, ...]:
        """Those that are terms, and those that a slope varies with."""
        varying = (by for bys in self.vary.values() for by in bys if by not in ("climate", "year"))
        return _distinct((*self.covariates, *varying))

    def predictor_in(self, factor: str) -> str | None:
        """The predictor that a factor is, whole or by period."""
        return next((it for it in self.predictors if factor == it or factor.startswith(f"{it}_")), None)

    def features(self, thresholds: tuple[float, ...]) -> tuple[str, ...]:
        """The exposure that the terms are made of, given the study's thresholds."""
        named = [name for term in self.only or ("gdd", "edd", "precip") for name in factors(term)]
        heat = ["edd"] if self.heat != "degree-days" else [f"dd_{it:g}" for it in self.candidate_thresholds(thresholds)]
        return _distinct((*(name for name in named if not self.predictor_in(name)), *heat))

    def candidate_thresholds(self, thresholds: tuple[float, ...]) -> tuple[float, ...]:
        """The model's own heat threshold or, in a search, whole degrees on either side of the study's top one."""
        if self.threshold != "search":
            return () if self.threshold is None else (self.threshold,)
        steps = range(-SEARCH_REACH, SEARCH_REACH + 1)
        return tuple(thresholds[-1] + step for step in steps if thresholds[-1] + step > thresholds[0])
