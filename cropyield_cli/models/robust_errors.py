"""Covariances of least-squares slopes under correlated errors, clustered or Conley's, with fixest's corrections."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from cropyield_cli.errors import UserError, listing
from cropyield_cli.geometry import distances_km
from cropyield_cli.models.linear import Moments
from cropyield_cli.models.panel import Floats, Integers, Places, sums_by
from cropyield_cli.models.regression import Regression
from cropyield_cli.models.uncertainty import TAILS, student_scale
from cropyield_cli.study.families.least_squares import Cluster, RobustErrors

FEW_CLUSTERS = 10
ROUNDING = 1e-10
"""An eigenvalue this far below zero, relative to the largest, is only rounding."""
REGIONS_AT_ONCE = 256


@dataclass(frozen=True)
class Sandwich:
    variances: Floats
    """(term,) as the formula gives them; they can be negative."""
    root: Floats
    """(term, term) whose product `root.T @ root` is the covariance, after any repair."""
    negative_eigenvalues: int

    @classmethod
    def of(cls, gram: Floats, meat: Floats) -> Self:
        """Repairs in coordinates where the terms are orthonormal, so that their units cannot change the result."""
        whiten = np.linalg.inv(np.linalg.cholesky(gram))
        values, vectors = np.linalg.eigh(whiten @ meat @ whiten.T)
        directions = vectors.T @ whiten
        negative = int((values < -ROUNDING * np.abs(values).max(initial=0)).sum())
        return cls(values @ directions**2, np.sqrt(np.maximum(values, 0))[:, None] * directions, negative)

    @property
    def repaired_sd(self) -> Floats:
        return np.linalg.norm(self.root, axis=0)

    @property
    def sd(self) -> Floats:
        """The formula's, wherever it has one."""
        return np.where(self.variances > 0, np.sqrt(np.abs(self.variances)), self.repaired_sd)


def clustered_meat(scores: Floats, group: Integers, ways: Sequence[Cluster]) -> Floats:
    """From (year, term, region) scores. Two ways of clustering add up, less what both have counted."""

    def meat(*ways: Cluster) -> Floats:
        """Of the clusters in which all the ways agree."""
        sums = scores if "year" in ways else scores.sum(axis=0, keepdims=True)
        if "region" not in ways:
            sums = sums_by(group if "group" in ways else np.zeros_like(group), sums)
        return (sums @ sums.mT).sum(axis=0)

    return meat(*ways) if len(ways) == 1 else meat(ways[0]) + meat(ways[1]) - meat(*ways)


def conley_meat(scores: Floats, positions: Floats, km: float, tapered: bool) -> Floats:
    """From (year, term, region) scores: pairs of regions within `km` of each other, in the same year only."""
    meat, places = np.zeros((scores.shape[1], scores.shape[1])), np.asarray(positions, np.float64)
    for start in range(0, len(positions), REGIONS_AT_ONCE):
        block = slice(start, start + REGIONS_AT_ONCE)
        reach = distances_km(places[block], places) / km
        kernel = np.maximum(1 - reach, 0) if tapered else (reach <= 1).astype(float)
        meat += (scores[..., block] @ np.tensordot(scores, kernel.T, 1).mT).sum(axis=0)
    return meat


@dataclass(frozen=True)
class RobustCovariance:
    names: Sequence[str]
    scale: Floats
    """(term,) what each was divided by."""
    sandwich: Sandwich
    """Of the standardised slopes."""
    clusters: int
    """The fewest in any way of clustering; years, for Conley's."""

    @classmethod
    def of(cls, regression: Regression, errors: RobustErrors) -> Self:
        moments, freedom = regression.moments, _residual_freedom(regression, errors.cluster or ("year",))
        scores = row_scores(moments, moments.swept_cells())
        return cls.of_scores(scores, moments, regression.panel.places, errors, freedom, regression.design.names)

    @classmethod
    def of_scores(
        cls, scores: Floats, moments: Moments, places: Places, errors: RobustErrors, freedom: int, names: Sequence[str]
    ) -> Self:
        """With fixest's correction, G / (G − 1) · (N − 1) / `freedom`, for G clusters and N rows."""
        seen = moments.weights[: len(scores)] > 0
        regions, years = seen.any(axis=0), len(seen)
        counts = {"region": int(regions.sum()), "group": len(np.unique(places.group[regions])), "year": years}
        ways = errors.cluster or ("year" if years > 1 else "region",)
        count, scarcest = min((counts[way], way) for way in ways)
        if count < 2:
            other = "Cluster by `year`" if years > 1 else "Use `errors: {conley: {km: 500}}`"
            raise UserError(
                f"`errors.cluster` needs more than one {scarcest}, and the yields have one. {other}, "
                "or name a column of the regions in `regions.group`."
            )
        if conley := errors.conley:
            meat = conley_meat(scores, places.positions, conley.km, conley.kernel == "bartlett")
        else:
            meat = clustered_meat(scores, places.group, ways)
        correction = count / (count - 1) * (np.count_nonzero(seen) - 1) / freedom
        return cls(names, moments.scale, Sandwich.of(moments.whole.products[0, :-1, :-1], meat * correction), count)

    def deviations(self, rng: np.random.Generator, draws: int) -> Floats:
        """(draw, term) errors of the standardised slopes, as Student's t."""
        normal = rng.standard_normal((draws, len(self.names))) @ self.sandwich.root
        return student_scale(rng, draws, self.freedom)[:, None] * normal

    @property
    def freedom(self) -> int:
        return self.clusters - 1

    def columns(self, estimate: Floats) -> dict[str, Floats]:
        """Exact values for the coefficient table."""
        return student_columns(estimate, self.sandwich.sd / self.scale, self.freedom)

    def facts(self) -> dict[str, Any]:
        facts: dict[str, Any] = {"degrees_of_freedom": self.freedom}
        if self.sandwich.negative_eigenvalues:
            facts["covariance_repair"] = {
                "negative_eigenvalues": self.sandwich.negative_eigenvalues,
                "negative_variances": self._negative_terms(),
                "largest_sd_ratio": float(np.max(self.sandwich.repaired_sd / self.sandwich.sd)),
            }
        return facts

    def warnings(self) -> tuple[str, ...]:
        found = []
        if self.clusters < FEW_CLUSTERS:
            found.append(f"errors from only {self.clusters} clusters are unreliable")
        if count := self.sandwich.negative_eigenvalues:
            found.append(f"the covariance has {count} negative eigenvalues, which were set to zero for the draws")
        if terms := self._negative_terms():
            found.append(f"the variance of {listing(terms)} is negative; its `sd` is from the repaired covariance")
        return tuple(found)

    def _negative_terms(self) -> list[str]:
        return [name for name, variance in zip(self.names, self.sandwich.variances, strict=True) if variance < 0]


def student_columns(estimate: Floats, sd: Floats, freedom: int) -> dict[str, Floats]:
    from scipy.special import stdtrit

    reach = sd * stdtrit(freedom, TAILS[1])
    return {"sd": sd, "lower": estimate - reach, "upper": estimate + reach}


def row_scores(moments: Moments, swept: Floats) -> Floats:
    """(year, term, region) each of the `swept` terms times the row's weight and residual."""
    residuals = np.append(-moments.whole.least_squares(), 1) @ swept
    return swept[:, :-1] * (residuals * moments.weights)[:, None]


def _residual_freedom(regression: Regression, ways: tuple[Cluster, ...]) -> int:
    """Effects that are nested in the clusters cost none."""
    moments = regression.moments
    nested = int(moments.weights.any(axis=0).sum()) - 1 if {"region", "group"} & set(ways) else 0
    if moments.within and {"group", "year"} & set(ways):
        nested += moments.within.absorbed
    if "year" in ways and len(moments.timeline.years):
        nested += len(moments.years) - 1
    return regression.freedom + nested
