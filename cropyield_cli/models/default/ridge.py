"""Penalised least squares within regions, on cross-products kept by year, with slopes that may not be positive.

Data are `cells` of (year, region, column), with the response last, and (year, region) weights that are zero where there
is no row. Single precision is ample for them, and halves the time.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.linalg.lapack import dposv, dpotrf, dpotrs

from cropyield_cli.models.default.recipe import RECIPE
from cropyield_cli.models.panel import Floats, Integers, Mask
from cropyield_cli.threads import cached_property

BLOCK_PIVOTS = 12
BATCH_VALUES = 200_000
"""Cells are worked on some years at a time, which stay in the processor's cache."""


@dataclass(frozen=True)
class Within:
    """The regression of cells from which each region's own level and trend are taken out."""

    cells: Floats
    basis: Floats
    """(year, function) of time: 1, and the trend's powers."""
    weights: Floats

    def detrended(self, values: Floats) -> Floats:
        """(year, region, any) values, less their trends. Those without weight are detrended too, by the others."""
        return values - self._along(self._trends_of(values))

    def residuals(self, slopes: Floats) -> Floats:
        """(year, region, fit) for (fit, term) slopes."""
        return self.detrended(mixed(self.cells, np.vstack([-slopes.T, np.ones(len(slopes))])))

    def sd(self, values: Floats) -> float:
        """The weighted root mean square of (year, region) values."""
        return float(np.sqrt(np.average(values**2, weights=self.weights)))

    @property
    def shock_variance(self) -> float:
        """The variance of the response's yearly means."""
        return float((self._year_means[:, -1] ** 2).sum()) / max(len(self.basis) - self.basis.shape[1], 1)

    @property
    def shared_weight(self) -> float:
        """The weight that a year gives to a column that is alike in all its regions."""
        return float(np.mean(self._kept_share**2 * self.weights.sum(axis=1)))

    @cached_property
    def total(self) -> Floats:
        """(column, column) products, by generalised least squares."""
        batches = (self._whitened(years, self._trends, self.weights) for years in self._batches)
        return sum((_products(it) for it in batches), np.zeros(self.cells.shape[2:] * 2))

    def without(self, years: Integers) -> Floats:
        """The other years' products, once levels and trends are fitted to them alone.

        Leaving rows out of a regression takes e' (I − H)⁻¹ e from its products, where e are their residuals and H is
        their block of the hat matrix (Belsley, Kuh and Welsch 1980).
        """
        trends, products = self._refitted
        timed = np.sqrt(self.weights[years].T)[..., None] * self.basis[years]
        root = np.linalg.inv(np.linalg.cholesky(np.eye(len(years)) - timed @ self._inverses @ timed.mT))
        return products - _products(
            root.astype(np.float32) @ self._whitened(years, trends, self.weights).swapaxes(0, 1)
        )

    def without_each_year(self) -> Iterator[Floats]:
        """The same for single years, whose H is one number for each region."""
        trends, products = self._refitted
        leverage = self.weights * np.tensordot(self._squares, self._inverses, ((1, 2), (1, 2)))
        for years in self._batches:
            whitened = self._whitened(years, trends, self.weights / (1 - leverage))
            yield from (products - it for it in whitened.mT @ whitened)

    @cached_property
    def _squares(self) -> Floats:
        return self.basis[:, :, None] * self.basis[:, None]

    @cached_property
    def _ridge(self) -> Floats:
        return np.diag([1e-4] + [RECIPE.trend_ridge] * (self.basis.shape[1] - 1))

    @cached_property
    def _inverses(self) -> Floats:
        """(region, function, function) of each region's products of the basis."""
        return np.linalg.inv(np.tensordot(self.weights.T, self._squares, 1) + self._ridge)

    @cached_property
    def _fitting(self) -> Floats:
        """(region, function, year) from a region's values to its level and trend."""
        return (np.tensordot(self._inverses, self.basis.T, 1) * self.weights.T[:, None]).astype(np.float32)

    def _trends_of(self, values: Floats) -> Floats:
        """(function, region, any)"""
        return np.ascontiguousarray((self._fitting @ values.swapaxes(0, 1)).swapaxes(0, 1))

    @cached_property
    def _trends(self) -> Floats:
        return self._trends_of(self.cells)

    def _along(self, trends: Floats, years: Integers | slice = slice(None)) -> Floats:
        """(year, region, any) the values of trends."""
        return (self.basis[years].astype(np.float32) @ trends.reshape(len(trends), -1)).reshape(-1, *trends.shape[1:])

    @cached_property
    def _year_means(self) -> Floats:
        """(year, column) of the detrended cells."""
        shares = (self.weights / self.weights.sum(axis=1, keepdims=True)).astype(np.float32)
        return (shares[:, None] @ self.cells)[:, 0] - np.einsum("yf,fyc->yc", self.basis, shares @ self._trends)

    @cached_property
    def _kept_share(self) -> Floats:
        """(year,) of the year's mean, which is discounted since its regions share a shock: 1 / √(1 + n σ²ₛ / σ²)."""
        rows = self.weights.sum(axis=1)
        return (1 + RECIPE.shock_variance * rows / rows.mean()) ** -0.5

    @cached_property
    def _discounts(self) -> Floats:
        """(year, column)"""
        return ((1 - self._kept_share)[:, None] * self._year_means).astype(np.float32)

    @property
    def _batches(self) -> list[slice]:
        size = max(1, BATCH_VALUES // self.cells[0].size)
        return [slice(start, start + size) for start in range(0, len(self.cells), size)]

    def _whitened(self, years: Integers | slice, trends: Floats, weights: Floats) -> Floats:
        whitened = self._along(trends, years)
        np.subtract(self.cells[years], whitened, out=whitened)
        whitened -= self._discounts[years, None]
        whitened *= np.sqrt(weights[years], dtype=np.float32)[..., None]
        return whitened

    @cached_property
    def _refitted(self) -> tuple[Floats, Floats]:
        """The trends, fitted again to what the discounts and the ridge leave; and the products that then remain."""
        timed = (self.basis.T[:, None] * self.weights.T).astype(np.float32)
        left = np.diag(self._ridge).astype(np.float32)[:, None, None] * self._trends - timed @ self._discounts
        further = (self._inverses.astype(np.float32) @ left.swapaxes(0, 1)).swapaxes(0, 1)
        return self._trends + further, self.total - np.tensordot(left, further, ((0, 1), (0, 1)))


def mixed(cells: Floats, mixes: Floats) -> Floats:
    """(year, region, mix) sums of the columns, by (column, mix) factors."""
    return (cells.reshape(-1, len(mixes)) @ mixes.astype(np.float32)).reshape(*cells.shape[:2], -1)


def _products(cells: Floats) -> Floats:
    rows = cells.reshape(-1, cells.shape[-1])
    return rows.T @ rows


_identity = cache(np.eye)


def bounded_slopes(products: Floats, penalty: Floats, harmful: Mask, start: Floats | None = None) -> Floats:
    """Minimises |y − X b|² + b' penalty b with b ≤ 0 where `harmful`, from the products of [X y].

    Block principal pivoting (Júdice and Pires 1994), from the bounds that hold at `start`. Where swapping all the wrong
    terms at once does not settle, Murty's rule swaps the last one alone, which always ends. Few bounds hold, so the
    system is factored once, and each pivot solves only for their Lagrange multipliers.
    """
    side = products[:-1, -1]
    if not len(side):
        return side
    factor, failed = dpotrf((products[:-1, :-1] + penalty).T, lower=True, clean=False, overwrite_a=True)
    unbounded, slack = dpotrs(factor, side, lower=True)[0], 1e-9 * np.abs(side).max()
    bound = harmful & (unbounded > 0 if start is None else start >= 0)
    inverse, known = np.empty(factor.shape), np.zeros(len(side), bool)  # only the rows that a bound has needed
    for pivots in range(0 if failed else BLOCK_PIVOTS + len(side) ** 2):
        held = bound.nonzero()[0]
        if len(new := held[~known[held]]):
            inverse[new], known[new] = dpotrs(factor, _identity(len(side))[new].T, lower=True)[0].T, True
        rows = inverse[held]
        multipliers = dposv(rows.take(held, 1), unbounded[held])[1] if len(held) else np.zeros(0)
        slopes = unbounded - multipliers @ rows
        wrong = harmful & (slopes > 0)
        slopes[held], wrong[held] = 0, multipliers < -slack
        if not len(swapped := wrong.nonzero()[0]):
            return slopes
        bound[swapped if pivots < BLOCK_PIVOTS else swapped[-1]] ^= True
    raise ArithmeticError("the bounded least squares has no solution")


def choose_strength(within: Within, penalty_at: Callable[[float], Floats], harmful: Mask) -> tuple[float, float]:
    """The strength of the penalty that best predicts runs of years that are held out.

    Each reweighting of the held-out years votes for its best, which is steadier than taking the one minimum. Also gives
    the mean square by which the votes' fits miss a year's mean.
    """
    years = len(within.weights)
    strengths = np.geomspace(*RECIPE.strengths)[::-1] * (within.weights.sum() / years + RECIPE.penalty_rows)
    errors, means = np.empty((2, years, len(strengths)))
    penalties = [penalty_at(it) for it in strengths]
    blocks = np.array_split(np.arange(years), min(years, RECIPE.blocks))
    paths: list[list[Floats]] = []
    for products in map(within.without, blocks):
        path: list[Floats] = []
        for at, penalty in enumerate(penalties):  # each starts from the nearest that is solved
            path.append(
                bounded_slopes(products, penalty, harmful, paths[-1][at] if paths else path[-1] if at else None)
            )
        paths.append(path)
    residuals = np.split(within.residuals(np.concatenate(paths)), len(blocks), axis=2)
    for block, own in zip(blocks, residuals, strict=True):
        others = within.weights.copy()
        others[block] = 0
        missed = Within(own, within.basis, others).detrended(own)[block]
        scored = (within.weights[block] * others.any(axis=0))[:, None]
        errors[block] = (scored @ missed**2)[:, 0]
        means[block] = (scored @ missed)[:, 0] / within.weights[block].sum(axis=1, keepdims=True)
    votes = (_reweightings(years) @ errors).argmin(axis=1)
    return float(np.exp(np.log(strengths)[votes].mean())), float((means**2).mean(axis=0)[votes].mean())


@cache
def _reweightings(years: int) -> Floats:
    """(vote, year), the same for every study: estimates do not follow the seed."""
    return np.random.default_rng(0).dirichlet(np.ones(years), RECIPE.votes)
