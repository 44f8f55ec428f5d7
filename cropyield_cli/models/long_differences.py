"""The `long-differences` family: the change in each region's mean yield between two periods, on that of its weather.

    Δy(i) = effect(group of i) + Δx(i)·β + error(i)

Farmers have had decades to adjust to such a change, and no time to adjust to one hot year. The model is fitted as a
panel of the two periods' means, with region effects and a trend for each group, which gives the same slopes.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from cropyield_cli.errors import UserError
from cropyield_cli.models.linear import Moments
from cropyield_cli.models.panel import Floats, Panel, means_by, sums_by
from cropyield_cli.models.posterior import Fit, FitOptions, Posterior, Timeline, fitted_rows
from cropyield_cli.models.regression import asked_design, explained_share, residual_squares
from cropyield_cli.models.robust_errors import FEW_CLUSTERS, RobustCovariance, Sandwich, row_scores
from cropyield_cli.models.screening import hardly_varying
from cropyield_cli.models.terms import Products
from cropyield_cli.study.families.least_squares import LongDifferencesModel, RobustErrors


@dataclass(frozen=True)
class Differences:
    means: Panel
    """The early period's mean for each region with yields in both, and then the late period's."""
    design: Products
    terms: Floats
    """(row, term)"""
    moments: Moments
    left_out_terms: dict[str, str]
    covariance: RobustCovariance

    @classmethod
    def of(cls, panel: Panel, settings: LongDifferencesModel, options: FitOptions) -> Self:
        design = asked_design(settings.terms, panel.weather, options)
        means, terms = _period_means(panel, design.matrix(panel.weather), settings.periods)
        regions, groups = len(means) // 2, len(np.unique(panel.places.group[means.weather.region]))
        if regions < groups + len(design.names) + 2:
            raise UserError(
                f"{regions:,} regions have yields in both `periods`, which is too few for {len(design.names)} terms "
                f"and {groups} groups. Lengthen the periods, or use `family: ols`."
            )
        lasting = RobustErrors(cluster=("group" if groups >= FEW_CLUSTERS else "region",))
        errors = settings.errors if isinstance(settings.errors, RobustErrors) else lasting
        timeline, by_group = Timeline.of(means, settings.trend), "group" in (errors.cluster or ())
        moments = Moments.of(means, terms, timeline)
        unit = "group" if by_group and groups > 2 else "region"
        products = _jackknife_products(moments, unit)
        if left_out := hardly_varying(panel, design, products, moments.scale, settings.response, unit):
            terms = terms[:, [name not in left_out for name in design.names]]
            design = design.only([name for name in design.names if name not in left_out])
            moments = Moments.of(means, terms, timeline)
        scores = row_scores(moments, moments.swept_cells()).sum(axis=0, keepdims=True)
        freedom = regions - len(design.names) - (1 if by_group else groups)  # effects nested in clusters cost none
        covariance = RobustCovariance.of_scores(scores, moments, panel.places, errors, freedom, design.names)
        if settings.errors == "year-shocks":
            shocks = _shock_scores(panel, design, moments, settings)
            covariance = _with_shocks(
                covariance, shocks, sums_by(panel.places.group, shocks) if by_group else shocks, moments
            )
        return cls(means, design, terms, moments, left_out, covariance)

    def changes(self) -> tuple[Panel, Floats]:
        """One row for each region, dated at the end of the late period; and the (row, term) changes."""
        late = self.means.take(self.means.year_index == 1)
        response, terms = (it[len(late) :] - it[: len(late)] for it in (self.means.response, self.terms))
        return replace(late, response=response), terms


def fit(panel: Panel, settings: LongDifferencesModel, options: FitOptions) -> Fit:
    found = Differences.of(panel, settings, options)
    design, covariance, whole = found.design, found.covariance, found.moments.whole
    slopes = whole.least_squares() / covariance.scale
    drawn = slopes + covariance.deviations(options.rng, options.draws) / covariance.scale
    # A projection needs each region's level: the yearly rows give it, beside these slopes.
    timeline = Timeline.of(panel, settings.trend)
    yearly = Moments.of(panel, design.matrix(panel.weather), timeline)
    posterior = Posterior(design, timeline, *(yearly.whole.parameters(it * yearly.scale) for it in (slopes, drawn)))
    changed, changes = found.changes()
    # Each period's residual is half of the difference's.
    facts = {"rows": len(changed), "regions": len(changed)} | explained_share(changed, 2 * residual_squares(whole)[0])
    return Fit(
        posterior,
        None,
        found.left_out_terms,
        covariance.facts() | facts,
        covariance.warnings(),
        covariance.columns(slopes[0]),
        tables={"panel": fitted_rows(changed, design.names, changes)},
    )


def _shock_scores(panel: Panel, design: Products, moments: Moments, settings: LongDifferencesModel) -> Floats:
    """(year, term, region) the scores that each year's residuals would give, were they the differences' errors.

    Means of n₁ and n₂ years differ by a variance of σ² (1/n₁ + 1/n₂), and a region's n residuals estimate σ².
    """
    yearly = Moments.of(panel, design.matrix(panel.weather), Timeline.of(panel, settings.trend))
    seen = yearly.weights > 0
    residuals = seen * (np.append(-yearly.whole.least_squares(), 1) @ yearly.swept_cells())
    counts = [seen[(first <= yearly.years) & (yearly.years <= last)].sum(axis=0) for first, last in settings.periods]
    share = (1 / np.maximum(counts, 1)).sum(axis=0) / np.maximum(seen.sum(axis=0) - 1, 1)
    return (residuals * np.sqrt(share))[:, None] * (moments.swept_cells()[1, :-1] * moments.weights[1])


def _with_shocks(clustered: RobustCovariance, shocks: Floats, by_cluster: Floats, moments: Moments) -> RobustCovariance:
    """The years' shocks, correlated across any distance, plus what the clusters hold beyond their part of those.

    One cross-section cannot show how far its errors are correlated, but the years behind it can.
    """
    gram, root, by_year = moments.whole.products[0, :-1, :-1], clustered.sandwich.root, shocks.sum(axis=-1)
    lasting = Sandwich.of(gram, gram @ root.T @ root @ gram - (by_cluster @ by_cluster.mT).sum(axis=0)).root @ gram
    sandwich = Sandwich.of(gram, by_year.T @ by_year + lasting.T @ lasting)
    return replace(clustered, sandwich=sandwich, clusters=min(clustered.clusters, len(shocks)))


def _period_means(panel: Panel, terms: Floats, periods: tuple[tuple[int, int], ...]) -> tuple[Panel, Floats]:
    year, region = panel.weather.year, panel.weather.region
    inside = [(first <= year) & (year <= last) for first, last in periods]
    both = np.flatnonzero(np.all([np.bincount(region[it], minlength=len(panel.places)) for it in inside], axis=0))
    if not len(both):
        raise UserError(
            f"no region has yields and weather in both `periods`; the yields run from {year.min()} to {year.max()}."
        )
    columns = np.vstack([terms.T, panel.response, panel.weight])
    early, late = (means_by(region[it], columns[:, it], len(panel.places))[:, both] for it in inside)
    any_row = np.zeros(len(panel.places), int)
    any_row[region] = np.arange(len(panel))
    rows, values = panel.take(np.tile(any_row[both], 2)), np.hstack([early, late])
    weather = replace(rows.weather, year=np.repeat([last for _, last in periods], len(both)))
    weight = np.tile((early[-1] + late[-1]) / 2, 2)
    return replace(rows, weather=weather, response=values[-2], weight=weight), values[:-2].T


def _jackknife_products(moments: Moments, unit: str) -> Floats:
    """(1 + unit, term + 1, term + 1) of all the regions, then without each group or region."""
    swept, seen = moments.swept_cells(), moments.weights[0] > 0
    own = np.einsum("tar,tbr->abr", swept * moments.weights[:, None], swept)[..., seen]
    if unit == "group":
        own = sums_by(np.unique(moments.timeline.unit[seen], return_inverse=True)[1], own)
    whole = moments.whole.products
    return np.concatenate([whole, whole - np.moveaxis(own, -1, 0)])
