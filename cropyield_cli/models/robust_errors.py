"""`errors: {cluster: ...}` and `{conley: ...}` for a regression, with fixest's small-sample corrections."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from cropyield_cli.errors import UserError, listing
from cropyield_cli.models.intervals import TAILS
from cropyield_cli.models.panel import Floats, Integers, Panel
from cropyield_cli.models.regression import Regression
from cropyield_cli.models.sandwich import Sandwich, clustered_meat, conley_meat
from cropyield_cli.study.families.least_squares import Cluster, RobustErrors

FEW_CLUSTERS = 10


@dataclass(frozen=True)
class RobustCovariance:
    regression: Regression
    sandwich: Sandwich
    """Of the standardised slopes."""
    clusters: int
    """The fewest in any way of clustering; years, for Conley's."""

    @classmethod
    def of(cls, regression: Regression, errors: RobustErrors) -> Self:
        panel, scores = regression.panel, _scores(regression)
        ways: tuple[Cluster, ...] = errors.cluster or ("year",)
        labels = [_labels(panel, way) for way in ways]
        count, scarcest = min((len(np.unique(it)), way) for it, way in zip(labels, ways, strict=True))
        if count < 2:
            raise UserError(
                f"`errors.cluster` needs more than one {scarcest}, and the yields have one. Cluster by `year`, "
                "or name a column of the regions in `regions.group`."
            )
        if conley := errors.conley:
            cells = panel.by_year_and_region(scores)
            meat = conley_meat(cells, panel.places.positions, conley.km, conley.kernel == "bartlett")
        else:
            meat = clustered_meat(scores, labels)
        correction = count / (count - 1) * (len(panel) - 1) / _residual_freedom(regression, ways)
        return cls(regression, Sandwich.of(regression.moments.whole.products[0, :-1, :-1], meat * correction), count)

    @property
    def freedom(self) -> int:
        return self.clusters - 1

    def columns(self, estimate: Floats) -> dict[str, Floats]:
        """Exact values for the coefficient table."""
        return student_columns(estimate, self.sandwich.sd / self.regression.moments.scale, self.freedom)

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
            found.append(f"errors from only {self.clusters} clusters are unreliable; prefer `errors: year-shocks`")
        if count := self.sandwich.negative_eigenvalues:
            found.append(f"the covariance has {count} negative eigenvalues, which were set to zero for the draws")
        if terms := self._negative_terms():
            found.append(f"the variance of {listing(terms)} is negative; its `sd` is from the repaired covariance")
        return tuple(found)

    def _negative_terms(self) -> list[str]:
        return [self.regression.design.names[at] for at in np.flatnonzero(self.sandwich.variances < 0)]


def student_columns(estimate: Floats, sd: Floats, freedom: int) -> dict[str, Floats]:
    from scipy.special import stdtrit

    reach = sd * stdtrit(freedom, TAILS[1])
    return {"sd": sd, "lower": estimate - reach, "upper": estimate + reach}


def _scores(regression: Regression) -> Floats:
    """(row, term) each swept, standardised term times the row's weight and residual."""
    panel, whole = regression.panel, regression.moments.whole
    count = regression.terms.shape[1]
    # A unit slope, with all else refitted, moves the fitted values by the swept term.
    slopes = np.vstack([whole.least_squares(), np.zeros(count), np.eye(count)])
    fitted = whole.parameters(slopes).predict(regression.moments.timeline, regression.terms, panel.weather)
    return ((fitted[2:] - fitted[1]) * (panel.response - fitted[0]) * panel.weight / panel.weight.mean()).T


def _labels(panel: Panel, way: Cluster) -> Integers:
    region = panel.weather.region
    return {"region": region, "group": panel.places.group[region], "year": panel.year_index}[way]


def _residual_freedom(regression: Regression, ways: tuple[Cluster, ...]) -> int:
    """Effects that are nested in the clusters cost none."""
    moments = regression.moments
    nested = len(np.unique(regression.panel.weather.region)) - 1 if {"region", "group"} & set(ways) else 0
    if "year" in ways and len(moments.timeline.years):
        nested += len(moments.years) - 1
    return regression.freedom + nested
