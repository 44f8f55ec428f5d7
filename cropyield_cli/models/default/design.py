"""The default model's terms: weather by period, with slopes that follow each region's climate."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from cropyield_cli import features
from cropyield_cli.models.default.recipe import RECIPE, Kind, Quantity
from cropyield_cli.models.panel import Floats, Integers, Panel, Weather, means_by
from cropyield_cli.threads import cached_property

MONTH = 30.4
HOT = "dd_29"
"""`hot_and_dry` is this column times the soil's dryness."""
WARMTH = {"season_temperature": "°C", "season_temperature^2": "°C²"}
SEVERE = "severe_loss"


@dataclass(frozen=True)
class DefaultDesign:
    """The terms are, in order: (climate, quantity, period), those of `WARMTH`, `SEVERE`, and the covariates.

    Each quantity is a departure from what is usual over all regions, times the region's gain for its kind.
    """

    periods: Sequence[str]
    lined_up: bool
    """The periods are equal parts of each row's own season, which are cut from the weather's months."""
    covariates: Sequence[str] = ()
    weather: Sequence[str] = ()
    """The names of the recipe's quantities that are used, and of the predictors."""
    usual: Mapping[str, Sequence[float]] = field(default_factory=dict)
    """By quantity, the (period,) mean of a day."""
    limits: Mapping[str, float] = field(default_factory=dict)
    """The largest fitted value of each term that changes its course beyond it."""
    temperature: Sequence[float] = ()
    """(region,) °C, the mean season."""
    climates: Sequence[float] = (0.0,)
    """°C: the coolest and the warmest of those, or one value where they are alike."""
    gains: Sequence[Sequence[float]] = ()
    """(region, kind)"""
    loss_slopes: Sequence[float] = ()
    """(term by period,) of the index of a season's loss, whose excess over `loss_start` is severe."""
    loss_start: Sequence[float] = ()
    """(region,)"""
    adapted_to: Sequence[float] = ()
    """(region,) °C: the climate whose slopes the region takes for departures from its `pivots`."""
    pivots: Sequence[Sequence[float]] = ()
    """(region, quantity × period)"""

    @classmethod
    def of(cls, panel: Panel, quantities: Sequence[str], covariates: Sequence[str]) -> Self:
        """Learns what is usual. The gains start at 1, and no loss is severe."""
        weather, parts = panel.weather, _parts_to_line_up(panel.weather)
        periods = [str(part + 1) for part in range(parts)] or list(weather.periods)
        design = cls(periods, bool(parts), list(covariates), list(quantities))
        if not quantities:
            return design
        *totals, all_days = design.sums(weather, *design.roots, "days").sum(axis=2, dtype=float)
        usual = {name: (it / np.maximum(all_days, 1)).tolist() for name, it in zip(design.roots, totals, strict=True)}
        temperature = region_means(weather, weather.feature("temperature").astype(float), len(panel.places))
        span = [float(temperature.min()), float(temperature.max())]
        design = replace(
            design,
            usual=usual,
            temperature=temperature.tolist(),
            climates=span if np.ptp(span) >= RECIPE.alike_climates else [float(temperature.mean())],
            gains=np.ones((len(panel.places), len(Kind))).tolist(),
        )
        squares = [it for it in quantities if it != _root(it)]
        squared = dict(zip(squares, design.departures(weather, *map(_root, squares)), strict=True))
        squared["season_temperature^2"] = design.warmth(weather)
        return replace(design, limits={name: float(np.abs(it).max()) for name, it in squared.items()})

    @cached_property
    def quantities(self) -> list[Quantity]:
        known = {it.name: it for it in RECIPE.quantities}
        predictor = Quantity("", "unit day", Kind.PREDICTOR, False, 0, RECIPE.predictor_prior)
        return [known.get(name, predictor._replace(name=name)) for name in self.weather]

    @property
    def roots(self) -> list[str]:
        """The quantities, with the root of each square in its place."""
        return list(dict.fromkeys(map(_root, self.weather)))

    @property
    def shape(self) -> tuple[int, int, int]:
        """Of the terms by period."""
        return len(self.climates), len(self.weather), len(self.periods)

    @property
    def period_terms(self) -> int:
        return len(self.climates) * len(self.weather) * len(self.periods)

    @property
    def season_terms(self) -> dict[str, str]:
        """Their units, by name."""
        return (WARMTH if "temperature" in self.weather else {}) | ({SEVERE: "unit of loss"} if self.weather else {})

    @cached_property
    def names(self) -> list[str]:
        ends = [":cool", ":warm"] if len(self.climates) > 1 else [""]
        parts = [name.partition("^") for name in self.weather]
        by_period = [f"{it}_{at}{to}{power}{end}" for end in ends for it, to, power in parts for at in self.periods]
        return [*by_period, *self.season_terms, *self.covariates]

    @property
    def units(self) -> list[str]:
        by_period = [it.unit for _ in self.climates for it in self.quantities for _ in self.periods]
        return [*by_period, *self.season_terms.values(), *["unit"] * len(self.covariates)]

    @property
    def features(self) -> list[str]:
        columns = [HOT if it == "hot_and_dry" else it for it in self.roots]
        return columns if self.lined_up else [f"{name}_{period}" for name in columns for period in self.periods]

    def matrix(self, weather: Weather) -> Floats:
        """(row, term) in single precision. Rows lie along the fast axis, so that each step is one long loop."""
        terms = np.empty((len(self.names), len(weather)), np.float32)
        for at, name in enumerate(self.covariates, len(terms) - len(self.covariates)):
            terms[at] = weather.covariates[name]
        if not self.weather:
            return terms.T
        region, count = weather.region, self.period_terms
        values, gains, warmth = self.values(weather), self._by_region["gains"][:, region], self.warmth(weather)
        kinds = np.array([it.kind for it in self.quantities])
        usual = self._by_region["temperature"][region]
        # Warmth's slopes follow the season itself: their change with climate is the bend of one and the same curve.
        reach = self.limits["season_temperature^2"]
        actual = np.clip(usual + warmth, self.climates[0] - reach, self.climates[-1] + reach)
        shares = self._shares(np.where(kinds[:, None] == Kind.WARMTH, actual, usual))
        by_period = terms[:count].reshape(*self.shape, len(weather))
        np.multiply(values, (shares * gains[kinds])[:, :, None], out=by_period)
        if self.adapted_to:
            moved = self._shares(self._by_region["adapted_to"][region]) - self._shares(usual)
            pivots = self._by_region["pivots"][:, region].reshape(values.shape)
            adapting = gains[kinds] * (kinds[:, None] == Kind.STRESS)
            by_period += (values - pivots) * (moved[:, None] * adapting)[:, :, None]
        if "temperature" in self.weather:
            terms[count], terms[count + 1] = warmth, _square(warmth, reach)
        severe = self._severe_loss(values, shares, region) if self.loss_slopes else 0
        terms[count + len(self.season_terms) - 1] = severe * gains[Kind.STRESS]
        return terms.T

    def values(self, weather: Weather) -> Floats:
        """(quantity, period, row)"""
        values = self.departures(weather, *map(_root, self.weather))
        for at, name in enumerate(self.weather):
            if name != _root(name):
                values[at] = _square(values[at], self.limits[name])
        return values

    def departures(self, weather: Weather, *names: str) -> Floats:
        """(name, period, row) sums, less those of as many usual days."""
        sums = self.sums(weather, *names, "days")
        for name, own in zip(names, sums[:-1], strict=True):
            own -= np.array(self.usual[name], np.float32)[:, None] * sums[-1]
        return sums[:-1]

    def sums(self, weather: Weather, *names: str) -> Floats:
        """(name, period, row) quantities, summed over each period's days."""
        sums, days = np.empty((len(names), len(weather.periods), len(weather)), np.float32), weather.column("days")
        for name, own in zip(names, sums, strict=True):
            if name == "hot_and_dry":
                own.T[:] = weather.column(HOT) * (1 - weather.column("soil_water"))
            elif features.column(name).summed:
                own.T[:] = weather.column(name)
            else:
                own.T[:] = np.where(days > 0, weather.column(name), 0) * days
        return _in_parts(weather, sums, len(self.periods)) if self.lined_up else sums

    def warmth(self, weather: Weather) -> Floats:
        """(row,) °C by which the season was warmer than its region's usual one."""
        return weather.feature("temperature") - self._by_region["temperature"][weather.region]

    def _severe_loss(self, values: Floats, shares: Floats, region: Integers) -> Floats:
        """(row,) how far the loss, before gains, passes the region's threshold; up to the worst that was fitted."""
        by_quantity = self._by_region["loss_slopes"].reshape(self.shape).swapaxes(0, 1) @ values
        excess = (shares.swapaxes(0, 1) * by_quantity).sum(axis=(0, 1)) - self._by_region["loss_start"][region]
        return np.clip(excess, 0, self.limits[SEVERE])

    def adapted(self, baseline: Weather, future: Weather) -> Self:
        """Each region takes the stress slopes of the fitted regions that are as warm as it will be, or the warmest."""
        if len(self.climates) == 1:
            return self
        regions = len(self.temperature)
        before, after = (region_means(it, self.warmth(it), regions) for it in (baseline, future))
        pivots = region_means(baseline, self.values(baseline).reshape(-1, len(baseline)), regions).T
        adapted_to = np.clip(after - before + self.temperature, self.climates[0], self.climates[-1])
        return replace(self, adapted_to=adapted_to.tolist(), pivots=pivots.tolist())

    def _shares(self, temperature: Floats) -> Floats:
        """(climate, ...), adding up to 1."""
        if len(self.climates) == 1:
            return np.ones((1, *temperature.shape), np.float32)
        warm = (temperature - self.climates[0]) / (self.climates[1] - self.climates[0])
        return np.array([1 - warm, warm], np.float32)

    @cached_property
    def _by_region(self) -> dict[str, Floats]:
        """The saved lists as arrays, with the region last."""
        names = ("temperature", "gains", "loss_slopes", "loss_start", "adapted_to", "pivots")
        return {name: np.array(getattr(self, name), np.float32).T for name in names}


def _root(name: str) -> str:
    return name.removesuffix("^2")


def _square(values: Floats, limit: float) -> Floats:
    """x², going on in a straight line beyond ± `limit`."""
    within = np.clip(values, -limit, limit)
    return within * (2 * values - within)


def _parts_to_line_up(weather: Weather) -> int:
    """How many parts of about a month a season has, if calendar months are not the same stage everywhere; else 0."""
    if weather.period_column != "month" or np.ptp(_starts(weather)) <= RECIPE.alike_starts:
        return 0
    return max(1, round(weather.feature("days").mean() / MONTH))


def _starts(weather: Weather) -> Floats:
    return np.where(weather.column("days") > 0, weather.by_period["first_day"], np.inf).min(axis=1)


def _in_parts(weather: Weather, sums: Floats, parts: int) -> Floats:
    """(name, part, row) from (name, month, row) sums, each of which is taken to be spread evenly over its days."""
    days, first = (weather.by_period[it].T.astype(np.float32, order="C") for it in ("days", "first_day"))
    ends = _starts(weather) + days.sum(axis=0) * np.linspace(0, 1, parts + 1)[:, None]
    passed = ((ends.astype(np.float32)[:, None] - first) / np.maximum(days, 1)).clip(0, 1)
    return np.einsum("pmr,nmr->npr", np.diff(passed, axis=0), sums)


def region_means(weather: Weather, values: Floats, regions: int) -> Floats:
    """(..., region) means of (..., row) values. A region without rows takes the mean of all."""
    means = means_by(weather.region, values, regions, absent=0)
    rows = np.bincount(weather.region, minlength=regions)
    return np.where(rows > 0, means, (means @ rows)[..., None] / len(weather))


def anomalies(panel: Panel, values: Floats) -> Floats:
    """(..., row) values less their region's mean."""
    usual = (
        means_by(panel.weather.region, values, len(panel.places)).astype(values.dtype).take(panel.weather.region, -1)
    )
    return np.subtract(values, usual, out=usual)
