"""What every panel family returns: draws of a linear predictor, and the noise around it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any, Protocol, Self

import numpy as np

from cropyield_cli.models.panel import Floats, Integers, Panel, Weather
from cropyield_cli.study.families.common import Trend

if TYPE_CHECKING:
    import pandas as pd

DEGREES = {"none": 0, "linear": 1, "quadratic": 2}


class Design(Protocol):
    """Turns weather into terms. A frozen dataclass of plain data: all that it learnt is saved with the fit."""

    @property
    def names(self) -> Sequence[str]: ...

    @property
    def units(self) -> Sequence[str]:
        """What each coefficient is per."""
        ...

    @property
    def features(self) -> Sequence[str]:
        """Those that the terms are made of, on which extrapolation is judged."""
        ...

    def matrix(self, weather: Weather) -> Floats:
        """(row, term)"""
        ...


@dataclass(frozen=True)
class Timeline:
    """How the predictor moves with the years, weather aside."""

    origin: float
    degree: int
    unit: Integers
    """(region,) which trend each region follows."""
    years: Integers
    """The years that have an effect of their own. Any other year's is zero."""
    effects_last: bool = False
    """The year effects are a wandering technology, not passing shocks: later years keep the last one."""
    earliest: Floats | float = -np.inf
    latest: Floats | float = np.inf
    """(unit,) the years outside which a trend stays level."""
    local: Floats | None = None
    """(year, region) how far each region is from its own trend in each of `years`, in every draw alike."""

    @classmethod
    def of(cls, panel: Panel, trend: Trend, year_effects: bool = False) -> Self:
        """A trend for each group, centred on the panel's years."""
        group, own_effects = panel.places.group, panel.years[: None if year_effects else 0]
        return cls(float(panel.years.mean()), DEGREES[trend], group, own_effects, False, *_trend_limits(panel))

    def powers(self, years: Integers | Floats) -> Floats:
        """(year, degree) powers of the decades since the origin."""
        return ((np.asarray(years, float) - self.origin) / 10)[..., None] ** np.arange(1, self.degree + 1)

    def basis(self, years: Integers) -> Floats:
        """(year, 1 + degree) a level, and the powers."""
        return np.column_stack([np.ones(len(years)), self.powers(years)])


def _trend_limits(panel: Panel) -> tuple[Floats, Floats]:
    """A curve through a few years runs wild beyond them, so a group seen for under half the time keeps to those."""
    first, last = np.full((2, panel.places.group.max() + 1), [[np.inf], [-np.inf]])
    group, year = panel.places.group[panel.weather.region], panel.weather.year.astype(float)
    np.minimum.at(first, group, year)
    np.maximum.at(last, group, year)
    brief = (first <= last) & (last - first < np.ptp(panel.years) / 2)
    return np.where(brief, first, -np.inf), np.where(brief, last, np.inf)


@dataclass(frozen=True)
class Parameters:
    """The first axis of each array is the draw."""

    slopes: Floats
    """(draw, term)"""
    level: Floats
    """(draw, region); NaN for a region of which the model can say nothing."""
    trend: Floats
    """(draw, unit, degree)"""
    year_effects: Floats
    """(draw, year of the timeline)"""

    def __len__(self) -> int:
        return len(self.slopes)

    @classmethod
    def combine(cls, join: Callable[[list[Floats]], Floats], parts: Iterable[Self]) -> Self:
        """Applies `join` to each field of the parts in turn."""
        listed = list(parts)
        return cls(*(join([getattr(part, it.name) for part in listed]) for it in fields(cls)))

    @classmethod
    def stack(cls, parts: Iterable[Self]) -> Self:
        return cls.combine(np.concatenate, parts)

    def take(self, draws: Integers | slice) -> Self:
        return self.combine(lambda arrays: arrays[0][draws], [self])

    def mean(self) -> Self:
        return self.combine(lambda arrays: arrays[0].mean(axis=0, keepdims=True), [self])

    def technology(self, timeline: Timeline, year: int) -> Floats:
        """(draw, region) the predictor in a year, less the terms and the year's passing shock."""
        regions = np.arange(self.level.shape[1])
        lasting = self if timeline.effects_last else replace(self, year_effects=0 * self.year_effects)
        return lasting.without_weather(timeline, regions, np.full(len(regions), year))

    def without_weather(
        self, timeline: Timeline, region: Integers, year: Integers, draw: Integers | None = None
    ) -> Floats:
        """(draw, row) the predictor less the terms; or (row,), given a (row,) `draw` for each."""

        def picked(values: Floats, index: Integers) -> Floats:
            return values.take(index, axis=1) if draw is None else values[draw, index]

        unit, predictor = timeline.unit[region], picked(self.level, region)
        first, last = (it if np.ndim(it) == 0 else np.take(it, unit) for it in (timeline.earliest, timeline.latest))
        decades = (np.minimum(np.maximum(year, first), last) - timeline.origin) / 10
        for power in range(timeline.degree):
            predictor += picked(self.trend[..., power], unit) * decades ** (power + 1)
        if len(timeline.years):
            nearest = np.searchsorted((timeline.years[1:] + timeline.years[:-1]) / 2, year)
            applies = timeline.effects_last | (timeline.years[nearest] == year)
            predictor += picked(self.year_effects, nearest) * applies
            if timeline.local is not None:
                predictor += timeline.local[nearest, region]
        return predictor

    def predict(self, timeline: Timeline, terms: Floats, weather: Weather) -> Floats:
        """(draw, row) for rows whose terms are given."""
        return self.effects(terms) + self.without_weather(timeline, weather.region, weather.year)

    def effects(self, terms: Floats) -> Floats:
        """(draw, row) of (row, term) terms, in their precision."""
        return self.slopes.astype(terms.dtype, copy=False) @ terms.T


@dataclass(frozen=True)
class Posterior:
    design: Design
    timeline: Timeline
    estimate: Parameters
    """One draw: the point estimate."""
    draws: Parameters

    def expected(self, weather: Weather) -> Floats:
        """(row,) the predictor at the point estimate."""
        return self.estimate.predict(self.timeline, self.design.matrix(weather), weather)[0]

    def drawn(self, weather: Weather) -> Floats:
        """(draw, row)"""
        return self.draws.predict(self.timeline, self.design.matrix(weather), weather)


class Noise(Protocol):
    @property
    def narrowing(self) -> float:
        """The factor for the parameters' error beside this noise."""
        ...

    def draw(self, rng: np.random.Generator, count: int, weather: Weather, effect: Floats) -> Floats:
        """(draw, row) what the predictor misses in one year's rows, with a median of zero.

        The terms' `effect` is (row,), or anything that broadcasts with the result. A row's draws lie together in
        memory, where they are quickest to sort.
        """
        ...


class Forecaster(Protocol):
    """Predicts single years for a family whose forecast is not its linear predictor. See `Fit` for the methods."""

    def expected(self, weather: Weather) -> Floats: ...

    def simulate(self, rng: np.random.Generator, count: int, weather: Weather) -> Floats: ...


@dataclass(frozen=True)
class FitOptions:
    """How a family is to fit, beyond the settings that the study gives it."""

    rng: np.random.Generator
    draws: int
    final: bool
    """The fit to all years. A fold's fit is only used to predict, and can skip tables and diagnostics."""
    last_year: int
    """The last year that may be asked for."""
    seasons: Weather | None = None
    """Every complete season, with a yield or not."""
    workers: int = 1


@dataclass(frozen=True)
class Fit:
    posterior: Posterior
    noise: Noise | None
    """None beside a `forecaster`, and for a family that does not predict single years."""
    left_out_terms: dict[str, str] = field(default_factory=dict)
    """Each term that could not be estimated, and why."""
    facts: dict[str, Any] = field(default_factory=dict)
    """Plain data for `fit.json`: what was chosen, and diagnostics."""
    warnings: tuple[str, ...] = ()
    by_term: dict[str, Floats] = field(default_factory=dict)
    """Further columns of the coefficient table, or exact values for `sd`, `lower` and `upper`."""
    scalars: dict[str, Floats] = field(default_factory=dict)
    """(draw,) further parameters, such as variances."""
    tables: dict[str, "pd.DataFrame"] = field(default_factory=dict)
    forecaster: Forecaster | None = None

    def expected(self, weather: Weather) -> Floats:
        """(row,) the response at the point estimate; NaN where the model can say nothing."""
        return (self.forecaster or self.posterior).expected(weather)

    def simulate(self, rng: np.random.Generator, count: int, weather: Weather) -> Floats:
        """(draw, row) the response in one year's rows, with the parameters' error and the noise."""
        if self.forecaster:
            return self.forecaster.simulate(rng, count, weather)
        assert self.noise
        posterior, terms = self.posterior, self.posterior.design.matrix(weather)
        drawn = posterior.draws.take(slice(count)).predict(posterior.timeline, terms, weather)
        if self.noise.narrowing < 1:
            middle = posterior.estimate.predict(posterior.timeline, terms, weather)
            drawn = middle + self.noise.narrowing * (drawn - middle)
        simulated = self.noise.draw(rng, count, weather, posterior.estimate.effects(terms)[0])
        simulated += in_turn(drawn, count)
        return simulated


def in_turn(draws: Floats, count: int) -> Floats:
    """(count, row) from fewer (draw, row) draws, each used in turn; laid out as a `Noise` is."""
    return np.tile(draws.T.astype(np.float32, order="C"), -(-count // len(draws)))[:, :count].T


def fitted_rows(panel: Panel, names: Sequence[str], terms: Floats) -> "pd.DataFrame":
    """The rows as they are fitted, for anyone to check. A term with the name of another column gains `_term`."""
    import pandas as pd

    places, region = panel.places, panel.weather.region
    keys = {
        "region": pd.Index(places.ids).take(region),
        "group": pd.Index(places.groups).take(places.group[region]),
        "year": panel.weather.year,
        "response": panel.response,
        "weight": panel.weight,
    }
    labels = [f"{name}_term" if name in keys else name for name in names]
    return pd.DataFrame(keys | dict(zip(labels, terms.T, strict=True)))
