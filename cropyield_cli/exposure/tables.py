"""The tables of observed weather that a step makes, as the pieces that they are made of."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np

from cropyield_cli.artifacts import exposure as artifacts
from cropyield_cli.artifacts import ingested
from cropyield_cli.datasets.grids.calendars import number, text
from cropyield_cli.exposure.completion import ForecastMember
from cropyield_cli.exposure.hindcasts import SeasonalForecast
from cropyield_cli.exposure.measures import SEEN, measures_of
from cropyield_cli.exposure.onsets import Onset, RainOnset, TemperatureOnset
from cropyield_cli.exposure.periods import SeasonPlan, periods_of
from cropyield_cli.exposure.pieces import PieceSpec
from cropyield_cli.exposure.points import KeptYears
from cropyield_cli.exposure.read.runs import Runs
from cropyield_cli.exposure.read.sources import Run
from cropyield_cli.exposure.schedule import PieceSource, fill_cache
from cropyield_cli.exposure.seasons import NO_START, YEAR, FixedDates, Timing, as_number
from cropyield_cli.store.draft import read_table
from cropyield_cli.store.job import Job
from cropyield_cli.store.steps import Step, digest
from cropyield_cli.study.base import span
from cropyield_cli.study.exposure import LEAP_YEAR, SOUTHERN_WINTER, Exposure, RegionalSeason, on_day
from cropyield_cli.study.study import required
from cropyield_cli.study.validation import MOST_PAST_YEARS

SURVEYED_YEARS = 7
Years = dict[int, PieceSpec]
"""By the year that the table shows."""


@dataclass(frozen=True)
class TablePlan:
    """One Parquet file of exposure."""

    artifact: str
    members: dict[str, Years]
    """The observed table has one, without a name."""
    facts: Mapping[str, Any] = field(default_factory=dict)
    """For its stamp."""
    observed: Years = field(default_factory=dict)
    """In a table of completed seasons, the years that they are made from."""

    @property
    def specs(self) -> list[PieceSpec]:
        return [spec for years in self.members.values() for spec in years.values()]


def pieces_folder(job: Job, step_name: str) -> Path:
    return job.store.cache.resolve() / "exposure" / digest(step_name)


@dataclass(frozen=True)
class Planner:
    """Lays out one step's tables. Nothing is computed but the few years that settle an onset's harvest year."""

    job: Job
    runs: Runs
    step: Step
    kept_years: KeptYears

    @property
    def settings(self) -> Exposure:
        return required(self.job.study.exposure, "exposure")

    def observed_run(self, source: str) -> Run:
        """A source's weather, as far as the study may see it."""
        run, as_of = self.runs.observed(source), self.job.study.as_of
        if as_of is None or number(as_of) >= run.last:
            return run
        dates = np.concatenate(
            [it.dates for feed in (run.feed, run.separate_rain) if feed for it in feed.series.values()]
        )
        return replace(run.only(dates[dates <= number(as_of)]), last=number(as_of))

    def years(self, run: Run, season: SeasonPlan, years: Iterable[int]) -> Years:
        held = [name for feed in (run.feed, run.separate_rain) if feed for name, it in feed.series.items() if it.files]
        rest = (measures_of(self.job.study, held), len(self.runs.weights.regions))
        return {year: PieceSpec(run, year, season, *rest, pieces_folder(self.job, self.step.name)) for year in years}

    def observed_years(self, source: str, season: SeasonPlan | None = None) -> Years:
        return self.years(self.observed_run(source), season or self.season(source), span(self.job.study.years))

    def season(self, source: str | None) -> SeasonPlan:
        """The study's season. An onset takes its harvest year from the observed weather of `source`."""
        timing = self._timing()
        if isinstance(timing, Onset):
            timing = self._in_harvest_year(timing, source)
        return SeasonPlan(timing, periods_of(self.settings, timing))

    def observed(self) -> TablePlan:
        years = self.observed_years(self.step.weather)
        probed = {year: replace(spec, probed=not spec.measures.edges) for year, spec in years.items()}
        return TablePlan(artifacts.observed(self.step.weather), {"": probed})

    def outlooks(self, observed: TablePlan, incomplete: set[int]) -> list[TablePlan]:
        """The latest seasons that some region has not finished: as of the data's end, and of earlier dates."""
        years, study = observed.members[""], self.job.study
        last = observed.specs[0].run.last
        recent = [it for it in sorted(incomplete) if _has_begun(years[it]) and years[it].window.dates[-1] > last - YEAR]
        forecast = None
        if study.outlook.weather and recent:
            forecast = SeasonalForecast.of(self.runs.members(study.outlook.weather, None), years, recent[-1], self.job)
        tables = [self._completed(artifacts.outlook(self.step.weather), years, dict.fromkeys(recent, last), forecast)]
        for year in (it for it in recent[-1:] if years[it].window.dates[-1] > last):
            window = years[year].window
            firsts = [it for it in window.crop_dates.tolist() if it % 100 == 1]
            for day in [self._within(years[year], it) for it in study.validation.as_of] or firsts:
                if day < last:
                    tables.append(self._completed(artifacts.outlook(self.step.weather, text(day)), years, {year: day}))
        return [table for table in tables if table.members]

    def backtests(self) -> list[TablePlan]:
        """Each year that may be held out, as it was known on each date of `validation.as_of`."""
        validation, years = self.job.study.validation, self.observed_years(self.step.weather)
        tested = [year for year in _ended(years) if year in validation.tested(self.job.study.years)]
        tables = (
            self._completed(
                artifacts.backtest(self.step.weather, as_of),
                years,
                {year: self._within(years[year], as_of) for year in tested},
                any_years=validation.first_forecast(self.job.study.years) is None,
            )
            for as_of in validation.as_of
        )
        return [table for table in tables if table.members]

    def digest_of_past(self) -> str:
        """A hash of the observed table's finished years. While it stands, so do the backtests that rest on them."""
        table = read_table(self.job.store.path(artifacts.observed(self.step.weather)))
        ended = table["year"].isin(_ended(self.observed_years(self.step.weather)))
        return hashlib.sha256(table[ended].select_dtypes("floating").to_numpy().tobytes()).hexdigest()

    def _completed(
        self,
        artifact: str,
        years: Years,
        seen_until: dict[int, int],
        forecast: SeasonalForecast | None = None,
        any_years: bool = False,
    ) -> TablePlan:
        """Seasons cut at a date, and each completed by the nearest whole years: earlier ones, unless `any_years`."""
        whole, members = [year for year, spec in years.items() if spec.is_within_data], dict[str, Years]()
        measures = next(iter(years.values())).measures
        measures = replace(measures, further=(*measures.further, SEEN))
        for year, last in seen_until.items():
            cut = replace(years[year], measures=measures, seen_until=min(last, years[year].run.last), probed=False)
            others = [it for it in whole if it < year or (any_years and it > year)]
            nearest = sorted(others, key=lambda it: abs(it - year))[:MOST_PAST_YEARS]
            named: list[tuple[str, int, ForecastMember | None]] = [(str(it), it, None) for it in nearest]
            if forecast and nearest:
                named = [(name, other, it) for (name, it), other in zip(forecast.members.items(), cycle(nearest))]
            for name, other, member in named:
                members.setdefault(name, {})[year] = replace(cut, years_back=year - other, forecast=member)
        facts: dict[str, Any] = {"as_of": {str(year): text(last) for year, last in seen_until.items()}}
        facts |= {"hindcast_years": forecast.hindcast_years} if forecast else {}
        return TablePlan(artifact, dict(sorted(members.items())), facts, years)

    def _within(self, spec: PieceSpec, month_and_day: str) -> int:
        """The date in a harvest year's season: in the year before, if the season has begun by then."""
        earlier = number(on_day(spec.year - 1, month_and_day))
        return earlier if earlier >= spec.window.crop_dates[0] else number(on_day(spec.year, month_and_day))

    def _timing(self) -> Timing:
        season = self.settings.season
        if isinstance(season, RegionalSeason):
            dates = ingested.read_columns(self.job.store, ingested.CALENDAR, "start", "end")
            return FixedDates.of(np.array(dates["start"]), np.array(dates["end"]))
        if season.start and season.end:
            return FixedDates.of(np.array([as_number(season.start)]), np.array([as_number(season.end)]))
        if season.after:
            opening = [as_number(season.after)]
        else:
            lats = ingested.read_columns(self.job.store, ingested.REGIONS, "lat")["lat"]
            opening = [as_number(SOUTHERN_WINTER if lat < 0 else "01-01") for lat in lats]
        shared = (tuple(opening if len(set(opening)) > 1 else opening[:1]), season.length, season.window_days)
        if season.rain:
            return RainOnset(*shared, season.rain, season.dry_spell)
        return TemperatureOnset(*shared, season.onset or 0.0)

    def _in_harvest_year(self, timing: Onset, source: str | None) -> Onset:
        """Opens the search in the year before, for the regions whose seasons usually end after New Year."""
        opening, crossing = np.array(timing.opening), []
        for day in set(timing.opening) - {as_number("01-01")}:
            left = (date(LEAP_YEAR, 12, 31) - date(LEAP_YEAR, *divmod(day, 100))).days + 1
            if timing.days > left or (source and self._usually_ends_next_year(timing, source, opening == day)):
                crossing.append(day)
        return replace(timing, opening=tuple((opening - YEAR * np.isin(opening, crossing)).tolist()))

    def _usually_ends_next_year(self, timing: Onset, source: str, regions: np.ndarray) -> bool:
        years = self.observed_years(
            source, SeasonPlan(timing, periods_of(self.settings.model_copy(update={"periods": "months"}), timing))
        )
        folder = pieces_folder(self.job, f"exposure/{source}.survey")
        specs = [replace(it, folder=folder) for it in years.values() if it.has_days][:SURVEYED_YEARS]
        fill_cache(specs, self.job)
        ends = []
        for spec, piece in zip(specs, PieceSource(self.job).of(specs, self.job.workers), strict=True):
            ends += (piece.stop + spec.window.offset)[(piece.first != NO_START) & regions].tolist()
        return bool(ends and np.median(ends) > 365)


def _ended(years: Years) -> list[int]:
    return [year for year, spec in years.items() if spec.has_ended]


def _has_begun(spec: PieceSpec) -> bool:
    return bool(spec.run.last >= min(spec.year * YEAR + 101, spec.window.crop_dates[0]))
