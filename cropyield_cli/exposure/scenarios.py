"""A scenario as a pair of weathers: an alternative, and the baseline that it is compared with."""

import zlib
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from cropyield_cli.artifacts import exposure as artifacts
from cropyield_cli.artifacts import ingested
from cropyield_cli.artifacts.exposure import OBSERVED, Baseline
from cropyield_cli.datasets.grids.calendars import month_of
from cropyield_cli.errors import UserError
from cropyield_cli.exposure import cache
from cropyield_cli.exposure.bias import Training, bias_table, run_tasks
from cropyield_cli.exposure.climate_models import SAME_YEARS, ClimateModels, WeatherPair, bias_folder
from cropyield_cli.exposure.engine import Pass
from cropyield_cli.exposure.kernels import Indices
from cropyield_cli.exposure.measures import Measures
from cropyield_cli.exposure.onsets import HeldOnset, Onset
from cropyield_cli.exposure.periods import SeasonPlan
from cropyield_cli.exposure.quantile_mapping import Floats
from cropyield_cli.exposure.read.sources import Run
from cropyield_cli.exposure.seasons import YEAR
from cropyield_cli.exposure.tables import Planner, TablePlan, Years
from cropyield_cli.exposure.transforms import Change
from cropyield_cli.findings import Findings, announce
from cropyield_cli.store.draft import Draft, read_table
from cropyield_cli.store.job import Job
from cropyield_cli.store.steps import Step
from cropyield_cli.study.scenarios import Scenario
from cropyield_cli.study.study import required
from cropyield_cli.variables import CORE, RAIN, TEMPERATURES

LEAST_TREND_YEARS = 10
LARGE_BIAS = dict.fromkeys(TEMPERATURES, 1.0) | {RAIN: 0.2}
"""°C, and a share of the rain: more than a run that fits the observations would have."""


@dataclass(frozen=True)
class ScenarioTable(TablePlan):
    """The alternative's table, with what is to be written beside it."""

    findings: Findings = field(default_factory=Findings)
    trainings: dict[str, list[Training]] = field(default_factory=dict)


def holds_season(job: Job, step: Step) -> bool:
    """Whether a step takes its season from the observed table, which must then be made first."""
    is_onset = required(job.study.exposure, "exposure").season.is_onset
    return is_onset and bool(step.scenario) and job.study.scenarios[step.scenario].season == "historical"


def scenario_tables(planner: Planner) -> list[TablePlan]:
    """The alternative's table, then the baseline's where that is not the observed one."""
    study, step, findings = planner.job.study, planner.step, Findings()
    scenario, source = study.scenarios[step.scenario], _observed_source(planner)
    season, held = planner.season(source), holds_season(planner.job, step)
    season = _held(planner, season, source) if held else season
    if scenario.shift_days and isinstance(season.timing, Onset) and not held:
        raise UserError(
            f"scenarios.{step.scenario}: `season: shifting` finds the start anew; remove it, or `shift_days`."
        )
    observed = planner.observed_years(source, season) if source else {}
    pair = _pair(planner, season, observed, findings)
    history = pair.history or ({OBSERVED: observed} if held else {})
    baseline = replace(pair.baseline, table=artifacts.history(step.scenario, step.weather) if history else None)
    members = {member: _modified(years, scenario) for member, years in pair.alternative.items()}
    artifact, facts = artifacts.scenario(step.scenario, step.weather), {"baseline": vars(baseline)}
    alternative = ScenarioTable(artifact, members, facts, findings=findings, trainings=pair.trainings)
    return [alternative, *([TablePlan(baseline.table, history)] if baseline.table else [])]


def write_beside(planner: Planner, draft: Draft, table: TablePlan) -> None:
    """Writes a scenario's biases and findings, and drops the mappings of scenarios that the study no longer has."""
    assert isinstance(table, ScenarioTable)
    job, label = planner.job, planner.step.scenario
    scenario = job.study.scenarios[label]
    if table.trainings:
        adjusts = scenario.adjust != "none"
        biases = bias_table(table.trainings, _season_days(planner), adjusts)
        draft.table(artifacts.beside(table.artifact, "bias.parquet"), biases, adjusted=adjusts)
        for member, name, _, observed, _, adjusted in biases.itertuples(index=False):
            if abs(adjusted - observed) > LARGE_BIAS.get(name, np.inf) * (observed if name == RAIN else 1):
                item = f"{member} {name} {adjusted:.1f} against {observed:.1f}".removeprefix(f"{OBSERVED} ")
                advice = True if adjusts else "A bias does not cancel against the history; remove `adjust: none`."
                table.findings.count("a history far from the observed climate", item=item, warn=advice)
    if (scenario.weather or scenario.detrend) and len(findings := table.findings.table()):  # or pandas is not needed
        announce(f"scenarios.{label}", findings)
        draft.table(artifacts.beside(table.artifact, "excluded.parquet"), findings)
    runs = {bias_folder(job, name) for name, it in job.study.scenarios.items() if it.weather}
    cache.keep_only(bias_folder(job, label).parent, runs)


def _observed_source(planner: Planner) -> str | None:
    study = planner.job.study
    is_run = study.scenarios[planner.step.scenario].weather
    return next(iter(study.observed_weather()), None) if is_run else planner.step.weather


def _pair(planner: Planner, season: SeasonPlan, observed: Years, findings: Findings) -> WeatherPair:
    study = planner.job.study
    scenario = study.scenarios[planner.step.scenario]
    every_year = Baseline("observed", "the observed weather of {} to {}".format(*study.years))
    if scenario.weather:
        with_data = {year: spec for year, spec in observed.items() if spec.has_days}
        return ClimateModels(planner, season, with_data, findings).pair(every_year)
    if scenario.changes:
        text = "the observed weather to which each climate model's changes are applied"
        return WeatherPair(_changed(planner, observed), Baseline("weather-years", text))
    if scenario.detrend:
        detrended = _detrended(planner, observed, scenario.detrend.since or study.years[0], findings)
        return WeatherPair({OBSERVED: detrended}, SAME_YEARS)
    warmed = (Change.uniform(scenario.warming or 0.0),)
    return WeatherPair({OBSERVED: {year: replace(it, transforms=warmed) for year, it in observed.items()}}, every_year)


def _modified(years: Years, scenario: Scenario) -> Years:
    """With the scenario's further change of rain, and its shift of the season."""
    rain = (Change.uniform(rain_factor=1 + scenario.precip_pct / 100),) if scenario.precip_pct else ()
    shift = scenario.shift_days or 0
    return {year: replace(it, transforms=(*it.transforms, *rain), shift_days=shift) for year, it in years.items()}


def _mean_seasons(planner: Planner, source: str) -> Floats:
    """(2, region) the mean first day of the observed seasons and the day after their last, as `first_day` counts."""
    periods = read_table(planner.job.store.path(artifacts.observed(source)), ["region", "year", "first_day", "days"])
    periods = periods[periods["days"] > 0].assign(stop=lambda it: it["first_day"] + it["days"])
    seasons = periods.groupby(["region", "year"]).agg({"first_day": "min", "stop": "max"})
    # Halves round to an even day of the year.
    return (seasons.groupby("region").mean() + 1).round().reindex(planner.runs.weights.regions).to_numpy().T - 1


def _season_days(planner: Planner) -> Floats:
    """(month, region) the days of each region's mean observed season."""
    first, stop = np.nan_to_num(_mean_seasons(planner, required(_observed_source(planner), "weather")))
    # Days from 1 January of an ordinary harvest year, to the start of each month of it and its neighbours.
    starts = (np.arange("2001-01", "2004-02", dtype="datetime64[M]") - np.datetime64("2002-01-01")).astype(int)
    return np.diff(np.clip(starts[:, None], first, stop), axis=0).reshape(3, 12, -1).sum(axis=0)


def _held(planner: Planner, season: SeasonPlan, source: str | None) -> SeasonPlan:
    """The season that starts on each region's mean observed day."""
    if source is None:
        raise UserError(
            f"scenarios.{planner.step.scenario}: `season: historical` needs observed weather, and the study has none. "
            "Add a source, or say `season: shifting`."
        )
    onset, means = season.timing, tuple(None if np.isnan(it) else int(it) for it in _mean_seasons(planner, source)[0])
    assert isinstance(onset, Onset)
    return replace(season, timing=HeldOnset(onset.opening, onset.days, onset.trailing, means, onset))


def _changed(planner: Planner, observed: Years) -> dict[str, Years]:
    """Each future year takes an observed one in turn, from an offset that differs by member."""
    job, step = planner.job, planner.step
    past = [year for year, spec in observed.items() if spec.is_within_data]
    if not past:
        raise UserError(f"weather.{step.weather} has no whole season in `years` for change factors to act on.")
    changes = _read_changes(job.store.path(ingested.changes(step.scenario)), planner.runs.weights.regions)
    offsets = _offsets(list(changes), len(past))
    return {
        member: {
            year: replace(observed[past[(year + offsets[member]) % len(past)]], transforms=(change,))
            for year, change in years.items()
        }
        for member, years in changes.items()
    }


def _read_changes(path: Path, regions: list[str]) -> dict[str, dict[int, Change]]:
    """By member and future year."""
    import pandas as pd

    table = read_table(path)
    member, members = pd.factorize(table["member"])
    year, years = pd.factorize(table["year"], sort=True)
    by_region = table["region"].notna().any()
    region = pd.Index(regions).get_indexer(table["region"]) if by_region else 0
    factors = np.full((len(members), len(years), 3, 12, len(regions) if by_region else 1), np.nan, np.float32)
    factors[member, year, :, table["month"] - 1, region] = table[list(CORE)]
    return {
        str(name): {int(when): Change(it) for when, it in zip(years, own, strict=True) if not np.isnan(it).all()}
        for name, own in zip(members, factors, strict=True)
    }


def _offsets(members: list[str], years: int) -> dict[str, int]:
    """From the names, so that adding a member seldom moves another; distinct while there are years enough."""
    offsets, free = {}, set[int]()
    for member in members:
        free = free or set(range(years))
        wanted = zlib.crc32(member.encode())
        offsets[member] = min(((offset - wanted) % years, offset) for offset in free)[1]
        free.remove(offsets[member])
    return offsets


def _detrended(planner: Planner, observed: Years, since: int, findings: Findings) -> Years:
    """The years from `since` on, each less the trend since then in each region's monthly tmin and tmax."""
    years = {year: spec for year, spec in observed.items() if year >= since and spec.has_days}
    if since not in observed or len(years) < LEAST_TREND_YEARS:
        raise UserError(
            f"scenarios.{planner.step.scenario}.detrend.since: {since} must be one of the study's `years`, and leave "
            f"{LEAST_TREND_YEARS} or more with weather for a trend; it leaves {len(years)}."
        )
    first = next(iter(years.values()))
    feed = replace(first.run.feed, series={it: first.run.feed.series[it] for it in TEMPERATURES})
    run = replace(first.run, feed=feed, separate_rain=None)
    dates = np.unique(np.concatenate([spec.long_window.dates for spec in years.values()]))
    by_year = np.split(dates, np.flatnonzero(np.diff(dates // YEAR)) + 1)
    tasks = [(run.only(it), it, first.regions) for it in by_year]
    sums = dict(sorted(run_tasks(planner.job, "trends", _monthly_sums, tasks)))
    slopes, counts = monthly_trends(np.array(list(sums)), *np.stack(list(sums.values()), axis=1))
    for region in np.flatnonzero(((counts > 0) & np.isnan(slopes)).any(axis=(0, 1))):
        reason = "a month with too few years for a trend; left as observed"
        findings.count(reason, region=planner.runs.weights.regions[region], warn=True)
    slopes, same_rain = np.nan_to_num(slopes), np.ones_like(slopes[:1])
    changes = {year: Change(np.concatenate([slopes * (since - year), same_rain], dtype=np.float32)) for year in years}
    return {year: replace(spec, transforms=(changes[year],)) for year, spec in years.items()}


def _monthly_sums(task: tuple[Run, Indices, int]) -> tuple[int, Floats]:
    """A calendar year, and (2, variable, month, region): the days that have a temperature, and their sum."""
    run, dates, regions = task
    means = Pass(run, Measures(), regions, 1).region_means(run.feed, dates)
    daily, in_month = np.stack([means[it][1] for it in TEMPERATURES]), np.eye(12)[:, month_of(dates)]
    return int(dates[0] // YEAR), np.stack([in_month @ np.isfinite(daily), in_month @ np.nan_to_num(daily)])


def monthly_trends(years: Indices, days: Floats, sums: Floats) -> tuple[Floats, Floats]:
    """Least-squares slopes of (year, ...) monthly means, a year, and the years behind each; NaN if those are few.

    A month counts if it has four fifths of the most days that it has in any year.
    """
    counted = (days > 0) & (days >= 0.8 * days.max(axis=0))
    count, time = counted.sum(axis=0), np.expand_dims(years, tuple(range(1, days.ndim)))
    centred = counted * (time - (counted * time).sum(axis=0) / count.clip(min=1))
    slopes = (centred * sums / days.clip(min=1)).sum(axis=0) / (centred**2).sum(axis=0).clip(min=1e-9)
    return np.where(count >= LEAST_TREND_YEARS / 2, slopes, np.nan), count
