"""The linear core: cross-products kept by year, from which any reweighting of the years is fitted without the rows.

Region effects are a diagonal block and group trends a block-diagonal one, so both are swept out in closed form.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from cropyield_cli.models.panel import Floats, Integers, Mask, Panel, sums_by
from cropyield_cli.models.posterior import Parameters, Timeline
from cropyield_cli.threads import cached_property

SINGULAR = 1e-11
"""A column is collinear when earlier ones leave less than this share of its sum of squares."""
BATCH_VALUES = 500_000
MANY_UNITS = 200
"""Beyond which a loop over them is the slower way."""


@dataclass(frozen=True)
class Moments:
    """Weighted sums of the columns [year effects | terms | response], with the terms centred and scaled."""

    timeline: Timeline
    years: Integers
    centre: Floats
    """(term + 1,) of the terms and the response."""
    scale: Floats
    """(term,)"""
    contrasts: Floats
    """(year, contrast): the year effects are those that no trend could stand for."""
    products: Floats
    """(year, column, column)"""
    cells: Floats
    """(year, column, region) the values themselves. The region comes last, where long loops are quickest."""
    weights: Floats
    """(year, region), with a mean of 1 over the rows."""
    within: "Moments | None" = None
    """With an effect for each group and year: the same columns less those effects, from which the slopes come."""
    absorbed: int = 0
    """How many such effects were taken out of these columns."""

    @classmethod
    def of(cls, panel: Panel, terms: Floats, timeline: Timeline, group_years: bool = False) -> "Moments":
        columns = np.vstack([terms.T, panel.response])
        centre = columns.mean(axis=1)
        columns -= centre[:, None]
        spread = np.sqrt(np.vecdot(columns[:-1], columns[:-1]) / len(panel))
        scale = np.where(spread > 1e-12 * np.abs(centre[:-1]), spread, np.inf)  # a constant term becomes zeros
        columns[:-1] /= scale[:, None]
        contrasts = np.zeros((len(panel.years), 0))
        if len(timeline.years):
            contrasts = np.linalg.qr(timeline.basis(panel.years), mode="complete")[0][:, 1 + timeline.degree :]
            columns = np.vstack([contrasts.T[:, panel.year_index], columns])
        cells, weights = _gridded(panel, columns), _gridded(panel, panel.weight[None] / panel.weight.mean())[:, 0]

        def summed(timeline: Timeline, cells: Floats) -> Moments:
            products = cells * weights[:, None] @ cells.mT
            return cls(timeline, panel.years, centre, scale, contrasts, products, cells, weights)

        if not group_years:
            return summed(timeline, cells)
        effects, count = _group_year_effects(cells, weights, panel.places.group)
        within = summed(replace(timeline, degree=0), cells - effects.take(panel.places.group, axis=-1))
        return replace(summed(timeline, cells), within=replace(within, absorbed=count))

    @cached_property
    def sums(self) -> Floats:
        """(year, region, column) each cell times its weight."""
        return (self.cells * self.weights[:, None]).mT

    def swept_cells(self) -> Floats:
        """(year, term + 1, region) the standardised terms and the response, less all the effects and trends."""
        if self.within:
            return self.within.swept_cells()
        whole, effects = self.whole, self.contrasts.shape[1]
        trends = (whole.trend_root.mT @ whole.trend_cross)[0].transpose(1, 2, 0).take(self.timeline.unit, axis=-1)
        levels = whole.means[0] - (whole.time_means[0, :, None] * trends).sum(axis=0)
        swept = np.tensordot(-self.timeline.basis(self.years), np.concatenate([levels[None], trends]), 1)
        swept += self.cells
        if not effects:
            return swept
        return swept[:, effects:] - (whole.effect_cross.mT @ whole.effect_root)[0] @ swept[:, :effects]

    def by_unit(self, values: Floats) -> Floats:
        """Sums (draw, region, ...) values into the units that share a trend."""
        return np.moveaxis(sums_by(self.timeline.unit, np.moveaxis(values, 1, -1)), -1, 1)

    @cached_property
    def unit_sums(self) -> Floats:
        return self.by_unit(self.sums)

    @cached_property
    def unit_weights(self) -> Floats:
        return self.by_unit(self.weights)

    @cached_property
    def whole(self) -> "Swept":
        """Every year counted once."""
        return self.sweep(np.ones((1, len(self.years))))

    @cached_property
    def without_each_year(self) -> list["Swept"]:
        """The jackknife's fits, in batches."""
        return list(self.sweeps(1 - np.eye(len(self.years))))

    @property
    def jackknife_products(self) -> Floats:
        """(1 + year, term + 1, term + 1) for all the years, then without each."""
        own = self.within or self
        return np.concatenate([swept.products for swept in (own.whole, *own.without_each_year)])

    @cached_property
    def degrees_of_freedom(self) -> int:
        """The rows, less all that is swept out."""
        if self.within:
            return self.within.degrees_of_freedom
        swept_out = np.count_nonzero(self.whole.per_weight) + np.count_nonzero(self.whole.trend_pivots)
        return int(np.count_nonzero(self.weights) - swept_out - self.contrasts.shape[1] - self.absorbed)

    def sweeps(self, year_weights: Floats) -> Iterator["Swept"]:
        """`sweep`, in batches that fit the processor's cache."""
        size = max(1, BATCH_VALUES // self.cells[0].size)
        return (self.sweep(year_weights[start : start + size]) for start in range(0, len(year_weights), size))

    def sweep(self, year_weights: Floats) -> "Swept":
        """Sweeps out regions, trends and year effects under each row of (draw, year) weights."""
        powers, unit = self.timeline.powers(self.years), self.timeline.unit
        per_weight, time_sums, time_means = centred_in_time(year_weights, self.weights, powers)
        means = np.tensordot(year_weights, self.sums.mT, 1)
        root = np.sqrt(per_weight)[:, None]
        means *= root  # halfway to the means, where the product is symmetric and so half the work
        products = np.tensordot(year_weights, self.products, 1) - means @ means.mT
        means *= root

        timed = year_weights[:, None, :] * powers.T
        raw = np.moveaxis(np.tensordot(timed[:, :, None] * powers.T, self.unit_weights, 1), -1, 1)
        time_products = raw - _products_by(unit, time_sums, time_means)
        with_time = np.moveaxis(np.tensordot(timed, self.unit_sums, 1), 1, 2) - _products_by(unit, time_sums, means)
        trend_root = inverse_root(time_products, np.diagonal(raw, axis1=-2, axis2=-1))
        trend_cross = trend_root @ with_time
        flat = trend_cross.reshape(len(products), -1, products.shape[-1])
        products -= flat.mT @ flat

        effects = self.contrasts.shape[1]
        # The slight ridge gives a year that has no weight an effect of zero.
        ridge = np.eye(effects) * 1e-9 * self.weights.sum() / len(self.years)
        effect_root = np.linalg.inv(np.linalg.cholesky(products[:, :effects, :effects] + ridge))
        effect_cross = effect_root @ products[:, :effects, effects:]
        products = products[:, effects:, effects:] - effect_cross.mT @ effect_cross
        if self.within:
            products = self.within.sweep(year_weights).products
        return Swept(self, products, per_weight, means, time_means, trend_root, trend_cross, effect_root, effect_cross)


@dataclass(frozen=True)
class Swept:
    """The first axis of each array is the weighting of the years."""

    moments: Moments
    products: Floats
    """(draw, term + 1, term + 1) of the standardised terms and, last, the response: all that the slopes depend on."""
    per_weight: Floats
    means: Floats
    """(draw, column, region)"""
    time_means: Floats
    """(draw, power, region)"""
    trend_root: Floats
    trend_cross: Floats
    effect_root: Floats
    effect_cross: Floats

    @property
    def trend_pivots(self) -> Floats:
        return np.diagonal(self.trend_root, axis1=-2, axis2=-1)

    def least_squares(self, ridge: float = 0.0) -> Floats:
        """(draw, term) standardised slopes. The ridge is for each row's worth of weight."""
        gram = self.products[:, :-1, :-1] + ridge * self.moments.weights.sum() * np.eye(len(self.moments.scale))
        return np.linalg.solve(gram, self.products[:, :-1, -1:])[..., 0]

    def parameters(
        self, slopes: Floats, sigma: Floats | None = None, rng: np.random.Generator | None = None
    ) -> Parameters:
        """Completes (draw, term) standardised slopes with what was swept out, in real units.

        With (draw,) `sigma`, those are drawn given the slopes under independent errors; without, they are fitted.
        """
        moments = self.moments

        def noisy(fitted: Floats, spread: Floats | float = 1.0) -> Floats:
            if sigma is None or rng is None:
                return fitted
            noise = rng.standard_normal(fitted.shape)
            noise *= sigma.reshape(-1, *[1] * (fitted.ndim - 1))
            noise *= spread
            return np.add(fitted, noise, out=noise)

        residual = np.column_stack([-slopes, np.ones(len(slopes))])
        effects = _times(self.effect_root.mT, noisy(_times(self.effect_cross, residual)))
        residual = np.column_stack([-effects, residual])
        trend = _times(self.trend_root.mT, noisy(_times(self.trend_cross, residual[:, None])))
        level = noisy(_times(self.means.mT, residual), np.sqrt(self.per_weight))
        for power in range(moments.timeline.degree):
            level -= self.time_means[:, power] * trend[..., power].take(moments.timeline.unit, axis=1)
        real_slopes = slopes / moments.scale
        level += (moments.centre[-1] - real_slopes @ moments.centre[:-1])[:, None]
        level += np.where(self.per_weight > 0, 0, np.nan)
        year_effects = (effects @ moments.contrasts.T)[:, : len(moments.timeline.years)]
        return Parameters(real_slopes, level, trend, year_effects)


def centred_in_time(year_weights: Floats, weights: Floats, powers: Floats) -> tuple[Floats, Floats, Floats]:
    """What parts a trend from each region's level, under (draw, year) reweightings of (year, region) weights.

    One over the (draw, region) total weight; and the (draw, power, region) sums and means of the powers of time.
    """
    per_weight = reciprocal(year_weights @ weights)
    sums = np.tensordot(year_weights[:, None] * powers.T, weights, 1)
    return per_weight, sums, sums * per_weight[:, None]


def reciprocal(totals: Floats) -> Floats:
    """Zero where there is nothing."""
    return np.divide(1, totals, out=np.zeros_like(totals), where=totals > 0)


def _products_by(unit: Integers, left: Floats, right: Floats) -> Floats:
    """(draw, unit, a, b) cross-products over each unit's regions, of (draw, a, region) and (draw, b, region)."""
    if unit.max() >= MANY_UNITS:
        return np.moveaxis(sums_by(unit, left[:, :, None] * right[:, None]), -1, 1)
    if (np.diff(unit) < 0).any():
        left, right = (it.take(np.argsort(unit), axis=-1) for it in (left, right))
    ends = pairwise([0, *np.cumsum(np.bincount(unit))])
    return np.stack([left[..., start:end] @ right[..., start:end].mT for start, end in ends], axis=1)


def _gridded(panel: Panel, columns: Floats) -> Floats:
    """(column, row) values laid out as (year, column, region), with zeros where there is no row."""
    cells = np.zeros((len(panel.years), len(columns), len(panel.places)))
    first = panel.year_index * (len(columns) * len(panel.places)) + panel.weather.region
    for at, values in enumerate(columns):
        cells.reshape(-1)[at * len(panel.places) :][first] = values
    return cells


def _group_year_effects(cells: Floats, weights: Floats, group: Integers) -> tuple[Floats, int]:
    """(year, column, group) effects fitted beside region effects to (year, column, region) cells, and their rank.

    Regions lie within groups, so each group has its own small system, with the region effects eliminated.
    """
    shares = weights * reciprocal(weights.sum(axis=0))
    centred = sums_by(group, (cells - np.einsum("tr,tcr->cr", shares, cells)) * weights[:, None])
    yearly = sums_by(group, weights).T
    systems = yearly[..., None] * np.eye(len(cells)) - _products_by(group, weights[None], shares[None])[0]
    values, vectors = np.linalg.eigh(systems)
    kept = values > SINGULAR * yearly.max(axis=1, keepdims=True)
    inverses = vectors / np.where(kept, values, np.inf)[:, None] @ vectors.mT
    return np.moveaxis(inverses @ np.moveaxis(centred, -1, 0), 0, -1), int(kept.sum())


def independent_columns(products: Floats, sizes: Floats) -> Mask:
    """Which columns, taken in order, add something to the earlier ones. `sizes` are their raw sums of squares."""
    return np.diagonal(inverse_root(products, sizes)) > 0


def inverse_root(products: Floats, sizes: Floats) -> Floats:
    """The inverse of each lower Cholesky factor, with a row of zeros for a collinear column."""
    root = np.zeros_like(products)
    for column in range(products.shape[-1]):
        explained = _times(root, products[..., column])
        left = products[..., column, column] - (explained**2).sum(axis=-1)
        pivot = np.where(left > SINGULAR * sizes[..., column], left, np.inf) ** -0.5
        row = -_times(root.mT, explained)
        row[..., column] = 1
        root[..., column, :] = row * pivot[..., None]
    return root


def _times(matrices: Floats, vectors: Floats) -> Floats:
    """Each matrix times its vector; or, as one product, a single matrix times many."""
    if len(matrices) == 1 and matrices.ndim == 3 and vectors.ndim == 2:
        return vectors @ matrices[0].T
    return (matrices @ vectors[..., None])[..., 0]
