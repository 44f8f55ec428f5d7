"""One tile's completions of a year: cut at several dates, and each carried on by several other years.

The days that were seen are summed once. Each other year is then read once for all dates, from the earliest on.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from cropyield_cli.exposure.completion import RegionMeans, bridged
from cropyield_cli.exposure.kernels import Days
from cropyield_cli.exposure.measures import Measures
from cropyield_cli.exposure.read.reader import TileReader
from cropyield_cli.exposure.read.sources import Run
from cropyield_cli.exposure.tile_sums import ReadPlan, TilePart, TileSums, Variant, batches_of
from cropyield_cli.exposure.weights.tiles import Tile

Void = dict[str, NDArray[np.bool_]]
"""By variable, the entries that had no data on any day, such as those at sea."""


@dataclass(frozen=True)
class _Member:
    """Another year, and perhaps a forecast, with the variants that they complete."""

    spare: ReadPlan
    forecast: ReadPlan
    cuts: list[int]
    """For each variant, the number of days that were seen."""


class CompletedYear:
    """Variants that differ only in their date and member. Those of one member stand together."""

    def __init__(self, run: Run, measures: Measures, variants: Sequence[Variant], means_of: RegionMeans) -> None:
        self._feed, self._measures, self._variant = run.feed, measures, variants[0]
        dates, self._members = variants[0].window.dates, []
        for _, group in groupby(variants, lambda it: (it.window.years_back, id(it.forecast))):
            alike = list(group)
            cuts = np.searchsorted(dates, [it.window.seen_until for it in alike], "right").tolist()
            later, forecast = dates * (np.arange(len(dates)) >= min(cuts)), alike[0].forecast
            foretold = forecast.means(later, means_of) if forecast else {}
            spare = ReadPlan.of(run, alike[0].window.spare, means_of)
            self._members.append(_Member(spare, ReadPlan({}, foretold), cuts))
        self._cuts = {cut for it in self._members for cut in it.cuts}
        self._own = ReadPlan.of(run, dates[: max(*self._cuts, 1)], means_of)

    def parts(self, tile: Tile, reader: TileReader, read_ahead: bool) -> Iterator[TilePart]:
        shared, void = self._seen_days(tile, reader)
        spare_reader = TileReader(self._feed, tile.shares)
        for member in self._members:
            impossible = spare_reader.impossible
            cuts = [0] * len(member.cuts) if self._fills(void, member, tile, spare_reader) else member.cuts
            each = [shared[cut].copy() for cut in cuts]
            self._carry_on(each, member, tile, reader, spare_reader)
            yield from (sums.part({}, spare_reader.impossible - impossible) for sums in each)

    def _batches(self, tile: Tile, *edges: int) -> list[slice]:
        """Each is wholly before or after every cut."""
        inner = (it for it in (self._variant.window.lead, *self._cuts) if min(edges) < it < max(edges))
        return batches_of(tile, *edges, *inner)

    def _seen_days(self, tile: Tile, reader: TileReader) -> tuple[dict[int, TileSums], Void]:
        """By cut, the sums that need no other year: up to the cut, or to the first gap outside the void."""
        sums, void = TileSums(tile, self._measures, self._variant), Void()
        shared = {0: sums.copy()}
        for weather in self._own.read(tile, reader, self._batches(tile, 0, max(self._cuts))):
            void = void or {name: np.isnan(values[0]) for name, values in weather.items()}
            if any((np.isnan(values) != void[name]).any() for name, values in weather.items()):
                break
            sums.add(self._bridged(weather, weather, is_past=True))
            if sums.day in self._cuts:
                shared[sums.day] = sums.copy()
        return dict.fromkeys(self._cuts, sums) | shared, {name: it for name, it in void.items() if it.any()}

    def _fills(self, void: Void, member: _Member, tile: Tile, reader: TileReader) -> bool:
        """Whether the other year has data in the void before a cut, so that the shared sums do not hold for it."""
        days = member.spare.read(tile, reader, self._batches(tile, 0, max(member.cuts)) if void else [])
        return any(not np.isnan(weather[name][:, it]).all() for weather in days for name, it in void.items())

    def _carry_on(
        self, each: list[TileSums], member: _Member, tile: Tile, reader: TileReader, spare_reader: TileReader
    ) -> None:
        batches = self._batches(tile, *(it.day for it in each), len(self._variant.window.dates))
        streams = (plan.read(tile, spare_reader, batches) for plan in (member.spare, member.forecast))
        pairs = list(zip(each, member.cuts, strict=True))
        for days, spare, foretold in zip(batches, *streams, strict=True):
            due = [(sums, days.start < cut) for sums, cut in pairs if sums.day == days.start]
            weather = {}
            if any(is_past for _, is_past in due):
                weather[True] = self._bridged(next(self._own.read(tile, reader, [days])), spare, is_past=True)
            if not all(is_past for _, is_past in due):
                known = {name: np.where(np.isnan(it), spare.get(name, it), it) for name, it in foretold.items()}
                weather[False] = self._bridged(spare | known, spare, is_past=False)
            for sums, is_past in due:
                sums.add(weather[is_past])

    def _bridged(self, weather: Days, spare: Days, is_past: bool) -> Days:
        days = len(next(iter(weather.values())))
        return bridged(weather, spare.copy, np.full(days, is_past), self._measures)
