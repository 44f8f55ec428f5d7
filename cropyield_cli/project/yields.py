"""The yields that a fit expects in many seasons under every draw, made and summed a few regions at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from cropyield_cli.models.panel import Floats, Integers, Mask, Response, Weather
from cropyield_cli.models.totals import ratio

TERMS_AT_ONCE, YIELDS_AT_ONCE = 2**21, 2**19
"""Few enough values to stay in the processor's cache, and enough to hide Python's own time."""
MOST_LOG_YIELD = 40
"""Far beyond any yield, and yet safe in single precision. Only a trend carried for generations reaches it."""
ROUNDING = 1e-6
"""The relative size of what single precision cannot hold."""

Terms = Callable[[Weather], Floats]
"""Gives the (row, term) values of some seasons."""


class Seasons:
    """A weather in order of region, of which only the seasons that have some features count. Nothing is copied."""

    def __init__(self, weather: Weather, features: Sequence[str] = ()) -> None:
        self.weather, self.complete = weather, np.ones(len(weather), bool)
        for missing in weather.lacks(features).values():
            self.complete &= ~missing
        held = np.bincount(weather.year, self.complete) > 0
        self.years = np.flatnonzero(held)
        self.cell = weather.region * len(self.years) + np.cumsum(held)[weather.year] - 1
        """(row,) each one's place in a (region, year) array."""

    def region_means(self, values: Floats | Mask, regions: int) -> Floats:
        """(region,) of (row,) values."""
        sums = np.bincount(self.weather.region, np.where(self.complete, values, 0), regions)
        return ratio(sums, np.bincount(self.weather.region, self.complete, regions))

    def first_of(self, regions: Mask) -> Weather:
        """The place and year of one season of each of the regions, without its weather."""
        rows = np.flatnonzero(self.complete)
        first = rows[np.searchsorted(self.weather.region[rows], np.flatnonzero(regions))]
        return replace(self.weather, by_period={}, hours=None).take(first)


@dataclass(frozen=True)
class Sample:
    """Single years under single draws, from which poor years are simulated."""

    year: Integers
    """(case,) places among the years."""
    draw: Integers
    """(case,)"""
    yields: Floats
    """(region, case)"""

    @classmethod
    def empty(cls, cases: int, turns: Integers, regions: int, draws: int) -> Self:
        """Each year comes as often as its (year,) `turns` say, with the draws after the estimate in rotation."""
        years, case = np.repeat(np.arange(len(turns)), turns), np.arange(cases if turns.any() else 0)
        yields = np.empty((regions, len(case)), np.float32)
        return cls(years[case * len(years) // max(cases, 1)], 1 + case % max(draws - 1, 1), yields)


@dataclass(frozen=True)
class Expected:
    """The yields of one weather, summed up. A region without any season has zeros."""

    years: Integers
    present: Mask
    """(region, year) seasons that have weather, in regions that the model knows."""
    by_region: Floats
    """(region, draw) the mean yield over years."""
    by_year: Floats
    """(year, draw) the sum over regions of area times yield."""
    effect: Floats
    """(region, year) of the terms, at the point estimate."""
    terms: Floats
    """(region, term) means over years."""
    floored: float
    """The share of yields that would have been negative."""
    sample: Sample


@dataclass(frozen=True)
class LinearPredictor:
    """A fit at one technology year. Draw 0 is the point estimate."""

    slopes: Floats
    """(term, draw)"""
    basis: Floats | None
    """(design's term, term), if the terms are mixtures of the design's."""
    rest: Floats
    """(region, draw) the response less the terms."""
    known: Mask
    """(region,) those of which the model can say something."""
    response: Response
    cases: int
    """The size of each sample."""

    @classmethod
    def of(cls, slopes: Floats, rest: Floats, response: Response, cases: int = 0) -> Self:
        """From (draw, term) slopes and the (draw, region) rest, which is NaN for a region that is not known."""
        if response == "log":  # one factor for all of a draw's yields changes none of its percentages
            highest = np.nanmax(rest, axis=1, keepdims=True)
            rest = rest - highest + np.clip(highest, -MOST_LOG_YIELD, MOST_LOG_YIELD)
        mixed, basis = _fewest_terms(slopes.astype(float))
        return cls(mixed.T, basis, np.nan_to_num(rest.T.copy()), np.isfinite(rest[0]), response, cases)

    def expected(
        self, seasons: Seasons, terms_of: Terms, area: Floats, picks: Sequence[Sequence[int]] | None = None
    ) -> list[Expected]:
        """Sums over all the years, or over each of several `picks` of them, in which a year may come twice."""
        (regions, draws), years = self.rest.shape, seasons.years
        turns = np.array([np.equal.outer(years, it).sum(axis=1) for it in picks or [years.tolist()]])
        present, effect = np.empty((regions, len(years)), bool), np.empty((regions, len(years)), np.float32)
        by_region = [np.empty((regions, draws), np.float32) for _ in turns]
        samples = [Sample.empty(self.cases, it, regions, draws) for it in turns]
        by_year, terms, floored = np.zeros((len(years), draws)), np.empty((len(turns), regions, len(self.slopes))), 0
        weights = area.astype(np.float32)
        for block in self._blocks(seasons, terms_of):
            counts = block.present[:, None] * turns.astype(np.float32)
            shares = counts / counts.sum(axis=2, keepdims=True).clip(min=1)
            present[block.regions] = block.present
            effect[block.regions] = block.anomalies @ self.slopes[:, 0].astype(np.float32) + block.offset[0]
            terms[:, block.regions] = (shares @ block.anomalies).swapaxes(0, 1) + block.typical
            for some, yields, negative in self._yields(block):
                at = slice(block.regions.start + some.start, block.regions.start + some.stop)
                means, cells = shares[some] @ yields, yields.reshape(len(yields), -1)
                by_year += (weights[at] @ cells).reshape(by_year.shape)
                floored += negative
                for pick, sample in enumerate(samples):
                    by_region[pick][at] = means[:, pick]
                    sample.yields[at] = cells.take(sample.year * draws + sample.draw, axis=1)
        share = floored / max(1, present.sum() * draws)
        return [
            Expected(years, present & (own > 0), means, by_year, effect, mean_terms, share, sample)
            for own, means, mean_terms, sample in zip(turns, by_region, terms, samples, strict=True)
        ]

    def _blocks(self, seasons: Seasons, terms_of: Terms) -> Iterator["_Block"]:
        width, years = len(self.slopes if self.basis is None else self.basis), len(seasons.years)
        for regions in runs(len(self.rest), TERMS_AT_ONCE // max(years * max(width, 8), 1)):
            rows = slice(*np.searchsorted(seasons.weather.region, [regions.start, regions.stop]))
            weather, cell = seasons.weather.take(rows), seasons.cell[rows] - regions.start * years
            typical, values = _in_single_precision(terms_of(weather) if len(weather) else np.empty((0, width)))
            if self.basis is not None:
                typical, values = typical @ self.basis, values @ self.basis
            usable = np.isfinite(values @ np.ones(len(typical), np.float32))
            usable &= seasons.complete[rows] & self.known[weather.region]
            source = np.full((regions.stop - regions.start, years), -1)
            source.flat[cell[usable]] = np.flatnonzero(usable)
            anomalies = np.concatenate([values, np.zeros((1, len(typical)), np.float32)]).take(source, axis=0)
            yield _Block(regions, source >= 0, typical, anomalies, typical @ self.slopes)

    def _yields(self, block: "_Block") -> Iterator[tuple[slice, Floats, int]]:
        """Runs of a block's regions, their (region, year, draw) yields, and how many of those were floored at zero.

        An absent season's yield is zero. Each run overwrites the last.
        """
        (regions, years, terms), draws = block.anomalies.shape, self.rest.shape[1]
        slopes, size = self.slopes.astype(np.float32, order="C"), max(YIELDS_AT_ONCE // max(years * draws, 1), 1)
        buffer, zero = np.empty((min(size, regions), years, draws), np.float32), np.zeros((years, draws), np.float32)
        for some in runs(regions, size):
            values, rows, floored = buffer[: some.stop - some.start], (some.stop - some.start) * years, 0
            np.matmul(block.anomalies[some].reshape(rows, terms), slopes, out=values.reshape(rows, draws))
            values += (self.rest[block.regions][some] + block.offset).astype(np.float32)[:, None]
            values[~block.present[some]] = -np.inf if self.response == "log" else 0
            if self.response == "log":
                np.exp(values, out=values)
            elif floored := int(np.count_nonzero(values < 0)):
                np.maximum(values, zero, out=values)  # several times quicker than against a scalar
            yield some, values, floored


@dataclass(frozen=True)
class _Block:
    """The terms of a run of regions."""

    regions: slice
    present: Mask
    """(region, year)"""
    typical: Floats
    """(term,) in one of the block's seasons."""
    anomalies: Floats
    """(region, year, term) less `typical`; zero where not present."""
    offset: Floats
    """(draw,) the effect of `typical`."""


def _fewest_terms(slopes: Floats) -> tuple[Floats, Floats | None]:
    """(draw, term) slopes as the slopes of fewer mixtures of the terms, with their basis, where that saves work.

    Draws that are made from one refit for each year span hardly more directions than there are years.
    """
    (draws, terms), size = slopes.shape, np.sqrt(np.mean(slopes**2, axis=0))
    scaled = slopes / np.where(size > 0, size, 1)
    squares, directions = np.linalg.eigh(scaled.T @ scaled)
    directions = directions[:, squares > ROUNDING**2 * squares.max(initial=0)]
    if not 0 < directions.shape[1] * (terms + draws) < terms * draws:
        return slopes, None
    return scaled @ directions, (size[:, None] * directions).astype(np.float32)


def runs(count: int, size: int) -> Iterator[slice]:
    """Slices of about this size that cover a count."""
    size = max(size, 1)
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


def _in_single_precision(terms: Floats) -> tuple[Floats, Floats]:
    """One season's (term,) values, and all less those. Once that is taken out, single precision is ample."""
    if terms.dtype == np.float32 or not len(terms):
        return np.zeros(terms.shape[1]), terms.astype(np.float32, copy=False)
    typical = np.nan_to_num(terms[np.isfinite(terms.sum(axis=1)).argmax()])
    return typical, np.subtract(terms, typical, out=np.empty_like(terms, np.float32), casting="same_kind")
