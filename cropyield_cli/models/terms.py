"""The terms of the papers' models: products of features, curves of temperature, and slopes that vary."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from math import prod
from typing import Any, Self, TypedDict, cast

import numpy as np

from cropyield_cli import features
from cropyield_cli.errors import UserError, suggestion
from cropyield_cli.models.panel import Floats, Weather, means_by
from cropyield_cli.study.families.terms import MAX_TERMS, Terms, factors
from cropyield_cli.threads import cached_property

LEAST_CLIMATE = 1e-3
"""As a share of the mean over all regions: a region without heat still needs a logarithm."""
TAIL = 0.001
"""The share of the time at each end that is too rare to have a shape of its own."""
BIN_WIDTH = 3
KNOT_SHARES = (0.01, 0.25, 0.5, 0.75, 0.9, 0.99)
"""Closer together in the warm tail, where the response bends."""
CHEBYSHEV_DEGREE = 8


class Variation(TypedDict):
    """A term times something that is centred on the fitted rows, so that the term's slope varies with it."""

    term: str
    by: str
    """`climate`, the log of the region's mean of the term; `year`, in decades; or a covariate."""
    centre: float
    limits: list[float]
    """The least and the greatest among the fitted rows."""
    climate: list[float]
    """(region,)"""


@dataclass(frozen=True)
class Products:
    """Each term is a product of variables, and is named for them: `edd_07:precip_07^2`."""

    terms: Sequence[str]
    covariates: Sequence[str] = ()
    threshold: float | None = None
    """Between `gdd` and `edd`, where it is not the study's top one."""
    basis: Mapping[str, Mapping[str, Sequence[float]]] = field(default_factory=dict)
    """By period ("" for the season, "_07" for July) and heat variable, the weight of a day in each bin."""
    periods: Sequence[str] = ()
    varying: Mapping[str, Variation] = field(default_factory=dict)
    """Named for the term and what it varies with: `edd_climate`."""
    year: int | None = None
    """At which slopes that vary with the year are held, in place of each row's own."""

    @classmethod
    def offered(cls, settings: Terms, weather: Weather) -> Self:
        """The terms that the settings ask for; with `only`, the papers' and any other that the weather can make."""
        parts = [f"_{period}" for period in weather.periods]
        periods = ["", *parts] if settings.only else [""] if settings.by == "season" else parts
        basis = {} if settings.heat == "degree-days" else _bases(settings.heat, periods, weather)
        heat = {period: list(basis.get(period, ("gdd", "edd"))) for period in periods}
        terms = _names(heat, settings.interactions or bool(settings.only))
        if settings.only:
            further = [name + period for name in weather.columns for period in periods]
            known = {*terms, *further}
            further += [it for it in settings.only if all(part in known or weather.has(part) for part in factors(it))]
            terms += [it for it in further if it not in settings.covariates]
        terms += [name + part for name in settings.predictors for part in parts]
        return cls(list(dict.fromkeys(terms)), settings.covariates, basis=basis, periods=weather.periods)

    @classmethod
    def of(cls, settings: Terms, weather: Weather, threshold: float | None = None) -> Self:
        """A predictor has a term for each period, unless `only` picks among them."""
        design = replace(cls.offered(settings, weather), threshold=threshold)
        if threshold is not None and threshold <= weather.thresholds[0]:
            raise UserError(
                f"`terms.threshold` is {threshold:g} °C, but heat must begin above the lowest of "
                f"`exposure.thresholds`, {weather.thresholds[0]:g} °C. Raise the one, or lower the other."
            )
        if settings.only:
            picked = {settings.predictor_in(name) for term in settings.only for name in factors(term)}
            whole = [f"{it}_{period}" for it in settings.predictors if it not in picked for period in weather.periods]
            design = design.only([*settings.only, *whole, *settings.covariates])
        design = replace(design, varying=design._variations(settings.vary, weather))
        if taken := {*design.terms, *design.varying} & set(design.covariates):
            raise UserError(f"the covariate '{taken.pop()}' has the name of a weather term. Rename its column.")
        if (count := len(design.terms) + len(design.varying)) > MAX_TERMS:
            raise UserError(
                f"`terms` makes {count} terms, and the limit is {MAX_TERMS}. "
                "Do without `interactions` or `by: month`, or list the terms in `only`."
            )
        return design

    @property
    def names(self) -> list[str]:
        return [*self.terms, *self.varying, *self.covariates]

    @property
    def units(self) -> list[str]:
        per = {"climate": "log climate", "year": "decade"}
        varying = [f"{self._term_unit(it['term'])} × {per.get(it['by'], 'unit')}" for it in self.varying.values()]
        return [*map(self._term_unit, self.terms), *varying, *["unit"] * len(self.covariates)]

    @property
    def features(self) -> list[str]:
        """A curve of temperature is judged by its period's degree days, and heat at the model's own threshold."""
        names = []
        for factor in (factor for term in self._products for factor in factors(term)):
            if factor in self._curves:
                names += [heat + self._curves[factor][0] for heat in ("gdd", "edd")]
            elif self.threshold is not None and factor.partition("_")[0] == "edd":
                names.append(f"dd_{self.threshold:g}{factor.removeprefix('edd')}")
            else:
                names.append(factor)
        return list(dict.fromkeys(names))

    def only(self, names: Sequence[str]) -> Self:
        terms, covariates = ([name for name in kind if name in names] for kind in (self.terms, self.covariates))
        varying = {name: it for name, it in self.varying.items() if name in names}
        return replace(self, terms=terms, covariates=covariates, varying=varying)

    def matrix(self, weather: Weather) -> Floats:
        products = self._evaluated(self._products, weather)
        columns = [products[term] for term in self.terms]
        columns += [products[it["term"]] * (self._modifier(it, weather) - it["centre"]) for it in self.varying.values()]
        columns += [weather.covariates[name] for name in self.covariates]
        return np.array(columns, float).reshape(len(columns), len(weather)).T

    def at_year(self, year: int) -> Self:
        """With the slopes of one year, or of the nearest that was fitted."""
        return replace(self, year=year)

    def adapted(self, baseline: Weather, future: Weather) -> Self:
        """With the slopes of each region's new climate, as far as the fitted regions' climates reach."""
        varying = dict(self.varying)
        for name, it in self.varying.items():
            if it["by"] == "climate":
                climate = np.array(it["climate"])
                before, after = (
                    _region_means(self._evaluated([it["term"]], seasons)[it["term"]], seasons, len(climate))
                    for seasons in (baseline, future)
                )
                moved = np.clip(np.exp(climate) + np.nan_to_num(after - before), *np.exp(it["limits"]))
                varying[name] = it | {"climate": np.log(moved).tolist()}
        return replace(self, varying=varying)

    @property
    def _products(self) -> list[str]:
        return list(dict.fromkeys([*self.terms, *(it["term"] for it in self.varying.values())]))

    def _evaluated(self, terms: Sequence[str], weather: Weather) -> dict[str, Any]:
        """(row,) each term's values."""
        if self.threshold is not None:
            weather = replace(weather, thresholds=(weather.thresholds[0], self.threshold))
        days = {period: _hours_in(period, weather) / 24 for period in self.basis}
        values: dict[str, Any] = {name: days[period] @ weights for name, (period, weights) in self._curves.items()}
        wanted = {name for term in terms for name in factors(term)}
        values |= {name: weather.feature(name) for name in wanted - values.keys()}
        return {term: prod(values[name] for name in factors(term)) for term in terms}

    def _variations(self, vary: Mapping[str, Sequence[str]], weather: Weather) -> dict[str, Variation]:
        """A key such as `edd` stands for that term or, in a model without it, for each period's."""
        varying = {}
        for key, modifiers in vary.items():
            by_period = [term for term in self.terms if term in [f"{key}_{period}" for period in self.periods]]
            terms = [key] if key in self.terms or not by_period else by_period
            check_names("terms.vary", terms, self.terms)
            for term, values in self._evaluated(terms, weather).items():
                for by in modifiers:
                    climate = _log_climate(term, values, weather) if by == "climate" else []
                    raw = Variation(term=term, by=by, centre=0, limits=[], climate=climate)
                    seen = self._modifier(raw, weather)
                    varying[f"{term}_{by}"] = raw | {
                        "centre": float(seen.mean()),
                        "limits": [float(seen.min()), float(seen.max())],
                    }
        return varying

    def _modifier(self, variation: Variation, weather: Weather) -> Floats:
        """(row,) not yet centred. A region that was not fitted has the mean climate."""
        if variation["by"] == "climate":
            climate = np.append(variation["climate"], variation["centre"])
            return climate[np.minimum(weather.region, len(climate) - 1)]
        if variation["by"] != "year":
            return weather.covariates[variation["by"]]
        if self.year is None:
            return weather.year / 10
        first, last = variation["limits"]
        return np.full(len(weather), min(max(self.year / 10, first), last))

    @cached_property
    def _curves(self) -> dict[str, tuple[str, Sequence[float]]]:
        """Each variable of the basis, with its period and its weights."""
        return {name + period: (period, it) for period, own in self.basis.items() for name, it in own.items()}

    def _term_unit(self, term: str) -> str:
        return " ".join(map(self._unit, factors(term))).replace("degC", "°C").replace("mm mm", "mm²")

    def _unit(self, factor: str) -> str:
        return (
            "day" if factor in self._curves else features.column(features.split(factor, self.periods)[0]).unit or "unit"
        )


def check_names(key: str, names: Iterable[str], valid: Sequence[str]) -> None:
    for name in names:
        if name not in valid:
            raise UserError(f"`{key}` names '{name}', which is not a term. {suggestion(name, valid)}")


def _region_means(values: Floats, weather: Weather, regions: int) -> Floats:
    """(region,) NaN for one without seasons."""
    known = np.isfinite(values)
    return means_by(weather.region[known], values[known], regions)[:regions]


def _log_climate(term: str, values: Floats, weather: Weather) -> list[float]:
    means = _region_means(values, weather, weather.region.max() + 1)
    if np.nanmin(means) < 0:
        raise UserError(
            f"`terms.vary`: `climate` is the logarithm of a region's mean {term}, and some of those are negative. "
            "Let a term that cannot be negative vary, such as `gdd` or `edd`."
        )
    logs = np.log(np.maximum(means, LEAST_CLIMATE * (values.mean() or 1)))
    return np.nan_to_num(logs, nan=logs[weather.region].mean()).tolist()


def _names(heat: Mapping[str, Sequence[str]], interactions: bool) -> list[str]:
    """From each period's heat variables; in the paper's order, by kind of term and then by period."""
    kinds = dict.fromkeys(name for names in heat.values() for name in names)
    rains = ("precip{0}", "precip{0}^2")

    def of_heat(kind: str, ending: str) -> list[str]:
        return [kind + period + ending.format(period) for period, names in heat.items() if kind in names]

    names = [name for kind in kinds for name in of_heat(kind, "")]
    names += [rain.format(period) for rain in rains for period in heat]
    if interactions:
        names += [name for kind in kinds for rain in rains for name in of_heat(kind, f":{rain}")]
    return names


def _bases(kind: str, periods: Sequence[str], weather: Weather) -> dict[str, dict[str, list[float]]]:
    edges = cast(Floats, weather.bins)
    bases = {period: heat_basis(kind, edges, _hours_in(period, weather).sum(axis=0, dtype=float)) for period in periods}
    return {period: {name: it.tolist() for name, it in columns.items()} for period, columns in bases.items()}


def _hours_in(period: str, weather: Weather) -> Floats:
    """(row, bin)"""
    hours = cast(Floats, weather.hours)
    return hours[:, weather.periods.index(period[1:])].astype(float) if period else hours.sum(axis=1, dtype=float)


def heat_basis(kind: str, lower_edges: Floats, hours: Floats) -> dict[str, Floats]:
    """A flexible response to temperature: each heat variable is the time in the 1 °C bins times (bin,) weights.

    They are fitted to the (bin,) hours observed, and all are zero at the median temperature.
    """
    middles = np.append(lower_edges[1] - 1, lower_edges[1:]) + 0.5
    columns = {"bins": _steps, "spline": _natural_spline, "chebyshev": _chebyshev}[kind](middles, hours)
    median = middles == _quantiles(middles, hours, (0.5,))
    return {name: column - column[median] for name, column in columns.items()}


def _steps(middles: Floats, hours: Floats) -> dict[str, Floats]:
    """The step that holds the median is left out, since the steps add up to the length of the season."""
    coldest, median, hottest = _quantiles(middles, hours, (TAIL, 0.5, 1 - TAIL))
    cuts = [int(edge) for edge in middles - 0.5 if edge % BIN_WIDTH == 0 and coldest < edge < hottest]
    return {
        _step_name(low, high): ((low < middles) & (middles < high)).astype(float)
        for low, high in pairwise([-np.inf, *cuts, np.inf])
        if not low < median < high
    }


def _step_name(low: float, high: float) -> str:
    if np.isinf(low):
        return f"days_below_{high}"
    return f"days_above_{low}" if np.isinf(high) else f"days_{low}_to_{high}"


def _natural_spline(middles: Floats, hours: Floats) -> dict[str, Floats]:
    """Cubic between the knots, and straight beyond them."""
    knots = np.unique(_quantiles(middles, hours, KNOT_SHARES))
    cubes = np.maximum(middles - knots[:, None], 0) ** 3
    scaled = (cubes[:-1] - cubes[-1]) / (knots[-1] - knots[:-1, None])
    bends = (scaled[:-1] - scaled[-1:]) / np.ptp(knots)
    return {f"spline{order}": column for order, column in enumerate([middles, *bends], 1)}


def _chebyshev(middles: Floats, hours: Floats) -> dict[str, Floats]:
    """Level beyond the observed range, where a polynomial would run wild."""
    position = np.interp(middles, _quantiles(middles, hours, (TAIL, 1 - TAIL)), [-1, 1])
    columns = np.polynomial.chebyshev.chebvander(position, CHEBYSHEV_DEGREE).T[1:]
    return {f"chebyshev{order}": column for order, column in enumerate(columns, 1)}


def _quantiles(middles: Floats, hours: Floats, shares: tuple[float, ...]) -> Floats:
    return middles[np.searchsorted(np.cumsum(hours), np.multiply(shares, hours.sum()))]
