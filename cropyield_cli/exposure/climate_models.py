"""A scenario of daily runs: each member's years, the history that it is compared with, and its adjustment."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from cropyield_cli.artifacts.exposure import OBSERVED, Baseline
from cropyield_cli.datasets.grids.calendars import days_of, text
from cropyield_cli.datasets.grids.catalogue import HISTORICAL
from cropyield_cli.errors import UserError, listing
from cropyield_cli.exposure.bias import HISTORY, Adjustment, DailySample, Training, series_of, train_all
from cropyield_cli.exposure.kernels import Indices
from cropyield_cli.exposure.periods import SeasonPlan
from cropyield_cli.exposure.read.sources import ABSENT, Feed, Run, Series
from cropyield_cli.exposure.seasons import YEAR
from cropyield_cli.exposure.tables import Planner, Years
from cropyield_cli.findings import Findings
from cropyield_cli.store.job import Job
from cropyield_cli.store.steps import digest
from cropyield_cli.study.base import span
from cropyield_cli.study.scenarios import Scenario
from cropyield_cli.variables import CORE, VARIABLES, variable

YEARS_IN_A_PART = 30
"""A long future is ranked in parts of about this length, or its trend would pass for variability."""
SHORT_HISTORY = 10
SAME_YEARS = Baseline("observed", "the observed weather of the same years", paired=True)


@dataclass
class WeatherPair:
    """A scenario's two weathers, by member."""

    alternative: dict[str, Years]
    baseline: Baseline
    history: dict[str, Years] = field(default_factory=dict)
    """The baseline's years, if they are not those of the observed table."""
    trainings: dict[str, list[Training]] = field(default_factory=dict)


@dataclass(frozen=True)
class ClimateModels:
    """Lays out a `weather` scenario."""

    planner: Planner
    season: SeasonPlan
    observed: Years
    """The study's years that have observations."""
    findings: Findings

    @property
    def _scenario(self) -> Scenario:
        return self.planner.job.study.scenarios[self.planner.step.scenario]

    @property
    def _key(self) -> str:
        return f"scenarios.{self.planner.step.scenario}"

    @property
    def _folder(self) -> Path:
        return bias_folder(self.planner.job, self.planner.step.scenario)

    def pair(self, observed_baseline: Baseline) -> WeatherPair:
        planner, adjusts = self.planner, self._scenario.adjust != "none"
        runs = planner.runs.members(planner.step.weather, self._scenario.experiment)
        years = self._years_of(list(runs))
        first, last = planner.job.study.years
        are_own_years = all(first <= it[0] and it[1] <= last for it in years.values())
        future = {
            member: self._future(member, runs[member], own, are_own_years, adjusts) for member, own in years.items()
        }
        if are_own_years and not self._scenario.warming_level and not any(map(_has_historical_files, runs.values())):
            if adjusts and (named := [it for it in future if it != OBSERVED]):
                advice = "A climate model's bias counts as change here; say `adjust: none` if there is none."
                self.findings.count("the study's own years are compared as given", item=listing(named), warn=advice)
            return WeatherPair(future, SAME_YEARS)
        history = self._histories({member: runs[member] for member in future}, adjusts)
        if not history:
            return WeatherPair(future, observed_baseline)
        self._check_differs(future, history)
        pair = WeatherPair(future, Baseline("history", self._history_text(history, adjusts)), history)
        if self.observed:
            self._train(pair, adjusts)
        return pair

    def _years_of(self, members: list[str]) -> dict[str, tuple[int, int]]:
        if self._scenario.years:
            return dict.fromkeys(members, self._scenario.years)
        from cropyield_cli.datasets.warming_levels import years_by_member

        # A source without members goes by its own name.
        names = {self.planner.step.weather if it == OBSERVED else it: it for it in members}
        years = years_by_member(self._scenario, list(names), self.planner.job.folder, self._key, self.findings)
        return {names[name]: own for name, own in years.items()}

    def _future(self, member: str, run: Run, years: tuple[int, int], are_own_years: bool, adjusts: bool) -> Years:
        if run.calendar == "360_day" != self._calendar:
            self.findings.count("a 360-day calendar; a 31st repeats the 30th, and February is cut short", item=member)
        run = self._prepared(_experiment_first(run) if are_own_years else run, adjusts)
        future = self.planner.years(run, self.season, span(years))
        if absent := [year for year, spec in future.items() if not spec.has_days]:
            raise UserError(
                f"{self._key}.years: '{member}' in weather.{run.source} has no data for {listing(absent)}; "
                f"its files run from {text(run.first)} to {text(run.last)}. Add the files, or change `years`."
            )
        return future

    @property
    def _observed_run(self) -> Run | None:
        return next((it.run for it in self.observed.values()), None)

    @property
    def _calendar(self) -> str:
        return self._observed_run.calendar if self._observed_run else "360_day"

    def _prepared(self, run: Run, adjusts: bool) -> Run:
        """The run with seasons as long as the observed, and without further variables that cannot be adjusted."""
        if run.calendar == "360_day" != self._calendar:
            run = _on_calendar(run, self._calendar)
        if adjusts and self._observed_run:
            kept = {*CORE, *series_of(self._observed_run)}
            run = replace(run, feed=replace(run.feed, series={k: it for k, it in run.feed.series.items() if k in kept}))
        return run

    def _histories(self, runs: dict[str, Run], adjusts: bool) -> dict[str, Years]:
        """Each member's run over the observed years that it has; or none, if the observations are the baseline."""
        source, wanted = self.planner.step.weather, list(self.observed or span(self.planner.job.study.years))
        history = {}
        for member, run in runs.items():
            years = self.planner.years(self._prepared(run, adjusts), self.season, wanted)
            held = {year: spec for year, spec in years.items() if spec.has_days}
            # A future run that begins within the study's last years is no history, unless one is needed.
            if held and (adjusts or _has_historical_files(run) or 2 * len(held) >= len(wanted)):
                history[member] = held
        lacking = [member for member in runs if member not in history]
        if adjusts and (lacking or not self.observed):
            who = f"weather.{source}" + (f" ({listing(lacking)})" if lacking and lacking != [OBSERVED] else "")
            cause = f"no history within {wanted[0]} to {wanted[-1]}" if lacking else "no observed weather beside it"
            raise UserError(
                f"{self._key}: {who} has {cause}, so its bias cannot be measured, and would pass for climate change. "
                "Add the files; or, if the run already fits the observations, say `adjust: none`."
            )
        if history and lacking:
            raise UserError(
                f"weather.{source}: {listing(lacking)} have no historical run within `years`, while the others do, "
                "so their changes would not be comparable. Add the files, or leave them out of `members`."
            )
        for member, held in history.items():
            advice = "So few years make a noisy baseline; add more." if len(held) < SHORT_HISTORY else True
            absent = [year for year in wanted if year not in held]
            item = f"{source if member == OBSERVED else member} ({listing(absent, most=3)})"
            reason = "years that the history lacks, left out of the baseline"
            self.findings.count(reason, len(absent), item, warn=advice)
        return history

    def _check_differs(self, future: dict[str, Years], history: dict[str, Years]) -> None:
        for member, years in future.items():
            past = history[member]
            if years.keys() == past.keys() and all(it.paths == past[year].paths for year, it in years.items()):
                raise UserError(
                    f"{self._key}.years: these are the years of the history of '{member}', which is its baseline, so "
                    "nothing would change. Choose later years, or an `experiment` that covers these."
                )

    def _history_text(self, history: dict[str, Years], adjusts: bool) -> str:
        years = sorted({year for own in history.values() for year in own})
        whose = "each climate model's" if len(history) > 1 else "the climate model's"
        how = "adjusted to the observations" if adjusts else "not adjusted"
        return f"{whose} own history of {years[0]} to {years[-1]}, {how}"

    def _train(self, pair: WeatherPair, adjusts: bool) -> None:
        """Measures each member's bias, and gives its years the transform that removes it."""
        for member, future in pair.alternative.items():
            count = max(round(len(future) / YEARS_IN_A_PART), 1)
            parts = [{year: future[year] for year in it.tolist()} for it in np.array_split(list(future), count)]
            periods = [pair.history[member], *(parts if adjusts else ())]
            trainings = pair.trainings[member] = self._trainings(member, periods)
            paths = {it.observed.variable: it.path for it in trainings}
            for number, years in enumerate(periods if adjusts else ()):
                table = pair.history if number == HISTORY else pair.alternative
                table[member] |= {k: replace(it, transforms=(Adjustment(paths, number),)) for k, it in years.items()}
        train_all([it for own in pair.trainings.values() for it in own], self._folder, self.planner.job)

    def _trainings(self, member: str, periods: list[Years]) -> list[Training]:
        assert self._observed_run
        runs, regions = [next(iter(it.values())).run for it in periods], len(self.planner.runs.weights.regions)
        seen, past, dates = series_of(self._observed_run), series_of(runs[HISTORY]), [self._dates(it) for it in periods]
        trainings = []
        for name in series_of(runs[-1]):
            if not (name in VARIABLES and name in seen and name in past):
                self.findings.count("a variable that is not adjusted", item=f"{member} {name}", warn=name in seen)
                continue
            # On the days that both have, or the climate's trend between them would pass for bias.
            shared = np.intersect1d(np.intersect1d(seen[name].dates, past[name].dates), dates[HISTORY])
            if not len(shared) and self._scenario.adjust != "none":
                raise UserError(
                    f"{self._key}: the history of '{member}' has no {name} on any day that has observations of it, so "
                    "its bias cannot be measured. Add the files, or say `adjust: none` if it fits the observations."
                )
            own = [DailySample.of(run, name, it, regions) for run, it in zip(runs, [shared, *dates[1:]], strict=True)]
            observed = DailySample.of(self._observed_run, name, shared, regions)
            trainings.append(Training(observed, tuple(own), self._folder))
        for column in self.planner.job.study.needs().features:
            for name in (it for it in variable(column).refined_by if it in seen and it not in past):
                reason = f"{column} comes from temperatures alone, but in the observations also from {name}"
                self.findings.count(reason, item=member, warn=f"Add the runs' {name}.")
        return trainings

    def _dates(self, years: Years) -> Indices:
        """The days that the seasons read, shifted or not. 29 February is left out, as some calendars lack it."""
        shifts = {0, self._scenario.shift_days or 0}
        windows = [replace(it.long_window, shift=by) for it in years.values() for by in shifts]
        dates = np.unique(np.concatenate([it.dates for it in windows]))
        return dates[dates % YEAR != 229]


def bias_folder(job: Job, scenario: str) -> Path:
    return job.store.cache.resolve() / "bias" / digest(scenario)


def _has_historical_files(run: Run) -> bool:
    return any(file.experiment == HISTORICAL for file in run.feed.files)


def _with_series(run: Run, change: Callable[[Series], Series]) -> Run:
    def changed(feed: Feed) -> Feed:
        return replace(feed, series={name: change(it) if it.files else it for name, it in feed.series.items()})

    return replace(run, feed=changed(run.feed), separate_rain=run.separate_rain and changed(run.separate_rain))


def _experiment_first(run: Run) -> Run:
    """For an experiment of the same years as the history, such as one without human forcing."""
    if not _has_historical_files(run):
        return run
    return _with_series(run, lambda it: Series.of(sorted(it.files, key=lambda file: file.experiment == HISTORICAL)))


def _on_calendar(run: Run, calendar: str) -> Run:
    """A 360-day run with the months of another calendar: a 31st repeats the 30th, and February is cut short."""

    def stretched(series: Series) -> Series:
        dates = np.array(days_of(np.unique(series.dates // YEAR).tolist(), calendar))
        file, step = series.locate(dates - (dates % 100 == 31))
        return Series(series.files, dates[file != ABSENT], file[file != ABSENT], step[file != ABSENT])

    return replace(_with_series(run, stretched), calendar=calendar, last=run.last + (run.last % 100 == 30))
