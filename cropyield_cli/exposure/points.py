"""Pieces of a run whose regions are one place each, as in a table of regions' days.

There is no mean over cells to take, so a year is read whole and summed straight to its periods.
"""

from collections.abc import Callable, Collection
from functools import partial
from typing import Self

import numpy as np

from cropyield_cli.exposure.completion import bridged
from cropyield_cli.exposure.engine import tiles_of
from cropyield_cli.exposure.kernels import Days, Indices
from cropyield_cli.exposure.measures import SWAPPED
from cropyield_cli.exposure.periods import SeasonDays
from cropyield_cli.exposure.pieces import Piece, PieceSpec, sampled_histogram
from cropyield_cli.exposure.point_sums import PointSums
from cropyield_cli.exposure.read.reader import TileReader
from cropyield_cli.exposure.read.sources import Run
from cropyield_cli.exposure.seasons import Window
from cropyield_cli.exposure.weights.tiles import Shares, Tile
from cropyield_cli.variables import TEMPERATURES

KEPT_BYTES = 300e6
Reading = tuple[Days, int]
"""Every region's weather, and how many values were impossible."""


class KeptYears:
    """Years of the observed sources, which scenarios and completions use many times. Further ones are read again."""

    def __init__(self, sources: Collection[str] = ()) -> None:
        self._sources, self._room = sources, KEPT_BYTES
        self._years: dict[tuple[int, bytes], tuple[Run, Reading]] = {}
        """Holding the run keeps its `id` from being used again."""

    def get(self, run: Run, dates: Indices, read: Callable[[], Reading]) -> Reading:
        if (key := (id(run), dates.tobytes())) in self._years:
            return self._years[key][1]
        year = read()
        if run.source in self._sources and self._room > 0:
            self._years[key] = run, year
            self._room -= sum(values.nbytes for values in year[0].values())
        return year


class Points:
    """Computes the pieces of one run, season and set of measures, and remembers what they have in common."""

    def __init__(self, spec: PieceSpec, tiles: list[Tile], kept: KeptYears) -> None:
        self._run, self._season, self._measures = spec.run, spec.season, spec.measures
        self._regions, self._kept = np.arange(spec.regions), kept
        sites = Shares(*map(np.concatenate, zip(*(vars(tile.shares).values() for tile in tiles), strict=True)))
        sites = sites[np.argsort(sites.region)]
        self._sites = sites[np.searchsorted(sites.region, self._regions).clip(max=len(sites.region) - 1)]
        self._has_site = self._sites.region == self._regions
        self._probed = np.concatenate([tile.shares.region[tile.probes] for tile in tiles])
        self._known_days: dict[tuple[int, int], SeasonDays] = {}
        self._seen: dict[tuple[int, int, int], PointSums] = {}

    @classmethod
    def of(cls, spec: PieceSpec, kept: KeptYears) -> Self | None:
        """None unless each region is one place, with all its weather."""
        if spec.run.feed.grids or spec.run.separate_rain or spec.forecast or not (tiles := tiles_of(spec.run.feed)):
            return None
        are_points = all(it.is_of_points for it in tiles)
        return cls(spec, tiles, kept) if are_points else None

    def piece(self, spec: PieceSpec, overran: bool = False) -> Piece:
        window = spec.long_window if overran else spec.window
        weather, impossible = self._read(window.spare if window.years_back else window.dates)
        if window.years_back:
            assert not spec.transforms
            sums = self._seen_part(window).copy()
            weather = self._completed(window, weather, slice(sums.day, None))
        else:
            sums = self._empty_sums(window)
        for transform in spec.transforms:
            weather = transform.apply(weather, window.dates, self._regions)
        days = self._days(weather, window)
        if days.stop.max() > window.days and not overran:
            return self.piece(spec, overran=True)
        sums.add(weather, self._measures, window, days.begin, days.end)

        swapped, held = sums.totals[SWAPPED], self._measures.covered_by
        complete = sums.totals[held[0]] if held[0] == held[1] else sums.complete
        first_swap = np.where(swapped > 0, days.begin, window.days).min(axis=0) if swapped.any() else days.first
        probed = self._probed if spec.probed else ()
        probes = {it: np.array([weather[name][window.lead :, it] for name in TEMPERATURES]) for it in probed}
        return Piece(
            **vars(days),
            totals=sums.totals,
            tallies=np.array([complete, complete, swapped]),
            first_swap=first_swap,
            histogram=sampled_histogram(probes, days) if spec.probed else np.empty(0),
            impossible=impossible,
            overran=overran,
        )

    def _read(self, dates: Indices) -> Reading:
        def read() -> Reading:
            reader, weather = TileReader(self._run.feed, self._sites), Days()
            for name, series in self._run.feed.series.items():
                weather[name] = reader.read(name, series.locations(dates), slice(0, len(dates)))
                weather[name][:, ~self._has_site] = np.nan
            return weather, reader.impossible

        return self._kept.get(self._run, dates, read)

    def _days(self, weather: Days, window: Window) -> SeasonDays:
        if self._season.timing.follows_weather:
            return self._season.days(partial(_cut, weather, slice(window.lead, None)), self._regions, window)
        if (key := (window.year, window.days)) not in self._known_days:
            self._known_days[key] = self._season.days(lambda: weather, self._regions, window)
        return self._known_days[key]

    def _empty_sums(self, window: Window) -> PointSums:
        soil_starts = self._season.timing.opens(self._regions, window) - window.lead
        return PointSums.empty(self._measures, len(self._season.periods.labels), self._sites.lat, soil_starts)

    def _seen_part(self, window: Window) -> PointSums:
        """The days that every completion of a year shares: up to the date, or to a gap. An onset needs all its days."""
        if (key := (window.year, window.days, window.seen_until)) not in self._seen:
            sums, own = self._empty_sums(window), self._read(window.dates)[0]
            if not self._season.timing.follows_weather:
                held = [own[name] for name, series in self._run.feed.series.items() if series.files]
                gaps = np.isnan(sum(held)) @ self._has_site
                shared = slice(0, np.append(gaps | (window.dates > window.seen_until), True).argmax())
                days = self._days(own, window)
                sums.add(self._completed(window, own, shared), self._measures, window, days.begin, days.end)
            self._seen[key] = sums
        return self._seen[key]

    def _completed(self, window: Window, spare: Days, days: slice) -> Days:
        is_past, spare = window.dates[days] <= window.seen_until, _cut(spare, days)
        spliced = spare
        if seen := np.count_nonzero(is_past):
            own = _cut(self._read(window.dates)[0], days)
            spliced = {name: np.concatenate([own[name][:seen], values[seen:]]) for name, values in spare.items()}
        return bridged(spliced, spare.copy, is_past, self._measures)


def _cut(weather: Days, days: slice) -> Days:
    return {name: values[days] for name, values in weather.items()}
