"""Fits the default model: the response to weather, in a few passes, and then the technology beside it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from cropyield_cli.models.default.cells import Cells
from cropyield_cli.models.default.design import SEVERE, DefaultDesign, anomalies, region_means
from cropyield_cli.models.default.explain import explain
from cropyield_cli.models.default.prior import SlopePrior
from cropyield_cli.models.default.recipe import RECIPE, TINY, Kind
from cropyield_cli.models.default.ridge import Within, bounded_slopes, choose_strength, mixed
from cropyield_cli.models.default.technology import PartialPooling, Technology
from cropyield_cli.models.default.uncertainty import ShapedShocks, draw_parameters, form_error
from cropyield_cli.models.linear import Moments, independent_columns
from cropyield_cli.models.panel import Floats, Integers, Mask, Panel, sums_by
from cropyield_cli.models.posterior import DEGREES, Fit, FitOptions, Posterior, Timeline
from cropyield_cli.study.families.default import DefaultModel


def fit_default(panel: Panel, settings: DefaultModel, options: FitOptions) -> Fit:
    timeline, pooling = _timeline(panel, settings, options.last_year), PartialPooling.of(panel)
    design, scales, left_out = _screened_design(panel, settings, timeline)
    yield_unit = 1.0 if settings.response == "log" else float(np.abs(panel.response).mean()) or 1.0
    cells = Cells.of(panel, design, scales)
    learnt = WeatherResponse.learn(panel, design, cells, timeline, pooling, yield_unit)
    design, slopes = learnt.design, learnt.jackknife()

    effects = cells.effects(slopes)
    technology = Technology.fit(panel, timeline, pooling, slopes, effects, learnt.precision)

    effect = effects[0, panel.year_index, panel.weather.region]
    errors = np.vstack([learnt.shrinking_error(), form_error(design, anomalies(panel, effect))])
    draws = draw_parameters(options, technology, errors, cells.region_means(panel))
    posterior = Posterior(design, technology.timeline, technology.estimate, draws)
    noise = ShapedShocks.learn(panel, cells, effect, technology.left_out_residuals, posterior, settings.response)
    facts = {"recipe": settings.recipe, "technology_step_sd": technology.step_sd}
    facts |= {"penalty": learnt.strength / len(panel)} if design.weather else {}
    tables = explain(panel, posterior, design) if options.final and design.weather else {}
    return Fit(posterior, noise, left_out, facts, tables=tables)


def _timeline(panel: Panel, settings: DefaultModel, last_year: int) -> Timeline:
    """A trend for each region and, beside any trend, a lasting effect for each year that may be asked for."""
    degree = DEGREES[settings.trend]
    years = np.arange(panel.years[0], max(last_year, panel.years[-1]) + 1)[: None if degree else 0]
    return Timeline(float(panel.years.mean()), degree, np.arange(len(panel.places)), years, effects_last=bool(degree))


def _screened_design(
    panel: Panel, settings: DefaultModel, timeline: Timeline
) -> tuple[DefaultDesign, Floats, dict[str, str]]:
    """The design without what cannot be estimated; the (quantity,) scales of the rest; and why each was left out."""
    names = [] if settings.without_weather else [*(it.name for it in RECIPE.quantities), *settings.terms.predictors]
    left_out = _idle_covariates(panel, settings.terms.covariates, timeline)
    design = DefaultDesign.of(panel, names, [it for it in settings.terms.covariates if it not in left_out])
    if not names:
        return design, np.zeros(0), left_out
    values = design.values(panel.weather)
    departures = anomalies(panel, values)
    by_year = sums_by(panel.year_index, np.einsum("qpr,qpr->qr", departures, departures)).T / values[0].size
    floors = np.array([it.least_spread for it in design.quantities])
    # One odd year, such as the first of a water balance, is not variation to learn from.
    spread = np.sqrt(np.sort(by_year, axis=0)[:-1].sum(axis=0))
    varies = spread > RECIPE.hardly_varies * floors + 1e-5 * np.abs(values).max(axis=(1, 2))  # and beyond rounding
    why = "too nearly constant for its effect on yield to be estimated"
    left_out |= {name: why for name, kept in zip(names, varies, strict=True) if not kept}
    scales = np.maximum(np.sqrt(by_year.sum(axis=0)), floors) / [it.prior for it in design.quantities]
    return replace(design, weather=[name for name in names if name not in left_out]), scales[varies], left_out


def _idle_covariates(panel: Panel, names: Sequence[str], timeline: Timeline) -> dict[str, str]:
    if not names:
        return {}
    values = np.column_stack([panel.weather.covariates[it] for it in names])
    moments = Moments.of(panel, values, replace(timeline, years=timeline.years[:0]))
    kept = independent_columns(moments.whole.products[0, :-1, :-1], np.full(len(names), float(len(panel))))
    why = "constant, or collinear with earlier covariates, region effects or trends"
    return {name: why for name, varies in zip(names, kept, strict=True) if not varies}


@dataclass(frozen=True)
class WeatherResponse:
    """The penalised regression of the response on the terms, each over its scale."""

    design: DefaultDesign
    scales: Floats
    within: Within
    strength: float
    penalty: Floats
    """(term, term)"""
    slopes: Floats
    plausible: Floats
    """(direction, term) a root of the covariance of slopes that could be true, however weak the evidence for them."""
    precision: Floats
    """(year, region) of each row's noise."""

    @classmethod
    def learn(
        cls,
        panel: Panel,
        design: DefaultDesign,
        cells: Cells,
        timeline: Timeline,
        pooling: PartialPooling,
        yield_unit: float,
    ) -> Self:
        """The first pass chooses the penalty; each later one refines the weights, gains, prior and severe losses."""
        basis = timeline.basis(panel.years)
        by_area, chosen = panel.by_year_and_region(_area_precision(panel.area)), panel.by_year_and_region(panel.weight)
        within, harmful = Within(cells.values, basis, _normalised(by_area * chosen)), _harmful(design)

        prior = replace(SlopePrior.of(design, panel, yield_unit), shock=within.shock_variance * within.shared_weight)
        response_sd = within.sd(within.detrended(cells.values[..., -1:])[..., 0])
        strength, missed = choose_strength(within, prior.penalty, harmful) if design.weather else (1.0, 0.0)
        prior = replace(prior, shock=min(prior.shock, missed * within.shared_weight))
        slopes = bounded_slopes(within.total, prior.penalty(strength), harmful)

        for _ in range(RECIPE.passes):
            parts = _parts(design, cells.values, slopes)
            detrended = np.moveaxis(within.detrended(parts), 2, 0).astype(float, order="C")
            precision = _precision(by_area, detrended[-1])
            if design.weather:
                loss = -np.einsum("yrk,rk->yr", parts[..., :-1], 1 / np.array(design.gains, np.float32))
                design = _with_gains(design, cells, detrended[:-1], detrended[-1], pooling, precision)
                design = _with_severe_losses(design, cells, panel, slopes, loss)
            sharing = max(1, RECIPE.sharing_rows * len(panel) / len(basis))
            severe = sharing / precision[by_area > 0].mean() / RECIPE.severe_sd**2
            penalty = replace(prior, severe=severe).emphasising(slopes).penalty(strength)
            within = Within(cells.values, basis, _normalised(precision * chosen))
            slopes = bounded_slopes(within.total, penalty, harmful, slopes)

        effect_sd = within.sd(within.detrended(mixed(cells.values, np.append(slopes, 0)[:, None]))[..., 0])
        plausible = prior.plausible(np.hypot(RECIPE.plausible[0] * response_sd, RECIPE.plausible[1] * effect_sd))
        return cls(design, cells.scale, within, strength, penalty, slopes, plausible, precision)

    def jackknife(self) -> Floats:
        """(1 + year, term) slopes in the terms' own units: from all years, and then without each in turn."""
        harmful = _harmful(self.design)
        others = (bounded_slopes(it, self.penalty, harmful, self.slopes) for it in self.within.without_each_year())
        return np.array([self.slopes, *others]) / self.scales

    def shrinking_error(self) -> Floats:
        """(direction, term) a root of the covariance of what shrinking takes from plausible slopes, (X'X + P)⁻¹ P b."""
        taken = np.linalg.solve(self.within.total[:-1, :-1] + self.penalty, self.penalty @ self.plausible.T)
        return taken.T / self.scales


def _harmful(design: DefaultDesign) -> Mask:
    by_period = np.broadcast_to(np.array([it.harmful for it in design.quantities], bool)[:, None], design.shape)
    return np.pad(by_period.ravel(), (0, len(design.names) - design.period_terms))


def _kinds(design: DefaultDesign) -> Integers:
    return np.broadcast_to(np.array([it.kind for it in design.quantities], int)[:, None], design.shape).ravel()


def _parts(design: DefaultDesign, cells: Floats, slopes: Floats) -> Floats:
    """(year, region, kind + 1) the effects of the terms by period, and then the residuals."""
    count, mixes = design.period_terms, np.zeros((cells.shape[2], len(Kind) + 1))
    mixes[np.arange(count), _kinds(design)], mixes[:, -1] = slopes[:count], np.append(-slopes, 1)
    return mixed(cells, mixes)


def _normalised(weights: Floats) -> Floats:
    return weights / weights[weights > 0].mean()


def _area_precision(area: Floats) -> Floats:
    typical = np.median(area[area > 0]) if area.any() else 1
    return np.clip(area / typical, 1 / RECIPE.area_range, RECIPE.area_range) ** RECIPE.area_power


def _precision(by_area: Floats, residuals: Floats) -> Floats:
    """(year, region) the inverse variance that Student's t gives each row, so that outliers count for less."""
    squares, rows = by_area * residuals.astype(float) ** 2 + TINY, by_area > 0
    weights = by_area / (RECIPE.tail_freedom + squares / squares[rows].mean())
    return weights / ((weights * residuals**2)[rows].mean() + TINY)


def _with_gains(
    design: DefaultDesign, cells: Cells, effects: Floats, residuals: Floats, pooling: PartialPooling, precision: Floats
) -> DefaultDesign:
    """Learns how strongly each region responds, to all kinds together and then to each, and rescales the `cells`.

    `effects` are (kind, year, region), and detrended as the `residuals` are.
    """
    count, before, kinds = design.period_terms, np.array(design.gains), _kinds(design)
    observed, effects = effects.sum(axis=0) + residuals, effects / before.T[:, None]

    def departures(effect: Floats, gains: Floats) -> Floats:
        left, weighted = observed - np.einsum("kyr,rk->yr", effects, gains), precision * effect
        return pooling.departures(weighted * effect, weighted * left, RECIPE.gain_noise)

    gains: Floats = np.ones(before.shape, order="F")
    gains += departures(effects.sum(axis=0), gains)[:, None]
    for kind in np.unique(kinds):
        gains[:, kind] += departures(effects[kind], gains)
    gains = gains.clip(*RECIPE.gain_range)
    factors = np.ones(cells.values.shape[1:], np.float32)
    factors[:, :count] = (gains / before)[:, kinds]
    np.multiply(cells.values, factors, out=cells.values)
    return replace(design, gains=gains.tolist())


def _with_severe_losses(
    design: DefaultDesign, cells: Cells, panel: Panel, slopes: Floats, loss: Floats
) -> DefaultDesign:
    """Learns where each region's losses become severe, and writes the excess into the `cells`.

    `loss` is (year, region), before gains.
    """
    rows, gains = (panel.year_index, panel.weather.region), np.array(design.gains)
    loss = loss[rows].astype(float)
    usual = region_means(panel.weather, loss, len(panel.places))
    start = usual + RECIPE.severe_from * (loss - usual[panel.weather.region]).std()
    excess = np.maximum(loss - start[panel.weather.region], 0)
    cells.values[*rows, design.names.index(SEVERE)] = excess * gains[panel.weather.region, Kind.STRESS]
    limits = {**design.limits, SEVERE: float(excess.max())}
    return replace(
        design,
        loss_slopes=(-slopes / cells.scale)[: design.period_terms].tolist(),
        loss_start=start.tolist(),
        limits=limits,
    )
