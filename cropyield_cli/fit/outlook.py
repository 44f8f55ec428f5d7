"""The outlook: forecasts for the years whose harvest is not in yet, from a saved fit."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from cropyield_cli.artifacts import exposure
from cropyield_cli.artifacts.fits import FitWriter, SavedFit
from cropyield_cli.artifacts.forecaster import read_fit
from cropyield_cli.artifacts.outlooks import write_outlook
from cropyield_cli.artifacts.records import Records, with_given_areas
from cropyield_cli.artifacts.shares import MOST, NEARLY_ALL, area_share, checked_share, regions_of
from cropyield_cli.errors import listing
from cropyield_cli.fit.forecast import CompletedSeason, Forecast, Harvest
from cropyield_cli.fit.inputs import Sources, generator, in_precision_of
from cropyield_cli.fit.predictors import read_predictors
from cropyield_cli.models.panel import Floats, Mask
from cropyield_cli.models.totals import GROUPS, WHOLE, EachRow, Total
from cropyield_cli.models.uncertainty import interval
from cropyield_cli.progress import log
from cropyield_cli.store.draft import Draft
from cropyield_cli.store.job import Job
from cropyield_cli.study.families import family_of
from cropyield_cli.variables import RAIN

POOR_HARVEST = 0.9
"""Of the trend."""
RECENT_YEARS = 5


def make_outlook(sources: Sources, model: str, draft: Draft) -> None:
    job, records = sources.job, with_given_areas(sources.records, sources.job.store)
    own_regions = regions_of(records, job.study.models[model])
    tables: list[dict[str, pd.DataFrame]] = []
    warnings: list[str] = []
    for harvest, dated in _open_harvests(sources, model, records, own_regions):
        forecasts = [harvest.forecast(season, forecast_generator(job, harvest.year)) for season in dated]
        if forecasts[-1].regions.any():
            tables.append(_tables(harvest, dated, forecasts, own_regions))
            warnings += _caveats(harvest, forecasts[-1], tables[-1]["outlook_totals"]["used_share"].item(), own_regions)
        else:
            warnings.append(f"there is no outlook for {harvest.year}: no region has all the data that the model uses")
    for warning in warnings:
        log.warning("outlook: %s: %s", model, warning)
    write_outlook(FitWriter(draft, model, records, job.study.models[model].response), tables, warnings)


def forecast_generator(job: Job, year: int) -> np.random.Generator:
    """The same for every day of a season, so that a forecast moves only with the weather."""
    return generator(job, "outlook", year)


def completions(job: Job, model: str, records: Records, artifact: str) -> exposure.Completions | None:
    """None if exposure had no season to complete."""
    path, bins = job.store.path(artifact), job.study.needs_of(model).bins
    single = family_of(job.study.models[model]).single_precision
    return exposure.Completions(path, records.places, job.study, bins=bins, single=single) if path.exists() else None


def _open_harvests(
    sources: Sources, model: str, records: Records, own_regions: Mask
) -> Iterator[tuple[Harvest, list[CompletedSeason]]]:
    """Each year whose yields are still to come, with its season as seen from some earlier days and, last, from now."""
    job, observed = sources.job, sources.observed(model)
    settings, needs, source = job.study.models[model], job.study.needs_of(model), job.study.weather_of(model)
    now, earlier = (
        completions(job, model, records, exposure.outlook(source)),
        exposure.earlier_outlooks(job.store, source),
    )
    whole = observed.is_complete(needs.features or ["temperature", RAIN])
    years = _open_years(records, sorted({*np.unique(observed.year[whole]).tolist(), *(now.dates if now else ())}))
    if not years or not family_of(settings).validated:
        return
    fit, predictors = read_fit(SavedFit(job.store, model)), read_predictors(job, model, records.places, observed)
    observed = in_precision_of(settings, observed)
    for year in years:
        area, history = records.area_in(year) * own_regions, observed.take(whole & (observed.year < year))
        tables = (completions(job, model, records, artifact) for artifact in earlier)
        dated = [CompletedSeason.read(table, year, replayed=True) for table in tables if table and year in table.dates]
        if now and year in now.dates:
            dated.append(CompletedSeason.read(now, year, replayed=False))
        else:
            dated.append(CompletedSeason.whole(observed.take(observed.year == year)))
        yield Harvest(year, fit, settings.response, needs, records, area, history, predictors), dated


def _open_years(records: Records, years: list[int]) -> list[int]:
    """Those whose yields are still to come: all after the last yield, and its own year while that lacks many.

    Agencies withhold some regions in every year, so a year waits only for far more than usual, or, once a later
    season has begun, for most of its area.
    """
    yields = records.yields
    known, year_of = np.unique(yields["year"], return_inverse=True)
    reported = np.bincount(year_of, records.latest_area()[yields["region"]])
    recent, last = reported[-1 - RECENT_YEARS :], known[-1]
    *usually, lacking = 1 - recent / recent.max()
    tolerated = MOST if max(years, default=last) > last else min(MOST, 1 - NEARLY_ALL + 3 * max(usually, default=0))
    return [year for year in years if year > last or (year == last and lacking > tolerated)]


def _tables(
    harvest: Harvest, dated: list[CompletedSeason], forecasts: list[Forecast], own_regions: Mask
) -> dict[str, pd.DataFrame]:
    records, reported = harvest.records, harvest.records.mean_in("yield", harvest.year, harvest.year)
    forecast = forecasts[-1].knowing(reported).within(own_regions)
    total = Total.of(records.places, harvest.area * forecast.regions)
    rows = _columns(harvest, forecast, EachRow(forecast.regions), reported, harvest.area)
    totals = _columns(harvest, forecast, total, reported, total.area)
    totals["regions"] = Total.of(records.places, forecast.regions * 1.0).area.astype(int)
    totals["used_share"] = [
        area_share(records, forecast.regions, wanted) if (wanted & forecast.regions).any() else np.nan
        for wanted in [*(own_regions & (records.places.group == at) for at in range(total.groups)), own_regions]
    ]
    groups = totals[GROUPS].assign(group=records.places.groups)
    tables = {
        "outlook": rows.assign(region=records.places.ids)[forecast.regions],
        "outlook_groups": groups[groups["predicted"].notna()],
        "outlook_totals": totals[WHOLE],
        "outlook_dates": pd.concat(_on_date(harvest, *pair) for pair in zip(dated, forecasts, strict=True)),
        "outlook_drivers": harvest.drivers(dated[-1]),
    }
    return {
        name: pd.DataFrame({"year": harvest.year, "as_of": dated[-1].as_of} | dict(it)) for name, it in tables.items()
    }


def _columns(harvest: Harvest, forecast: Forecast, total: Total, reported: Floats, area: Floats) -> pd.DataFrame:
    """One row for each of the total's."""
    records, year = harvest.records, harvest.year
    predicted, draws = total.mean(forecast.predicted), total.mean(forecast.draws)
    lower, upper = interval(draws)
    size = area * records.production[0]
    below_trend = total.change_pct(forecast.draws, harvest.trend)
    columns = {
        "predicted": predicted,
        "lower": lower,
        "upper": upper,
        **{name: total.mean(values) for name, values in forecast.shares.items()},
        "reported_share": total.mean(np.isfinite(reported) * 1.0),
        "area": area if records.has_area else np.nan,
        "production": size * predicted,
        "production_lower": size * lower,
        "production_upper": size * upper,
        "from_last_year_pct": total.change_pct(forecast.predicted, records.mean_in("yield", year - 1, year - 1)),
        "from_five_year_mean_pct": total.change_pct(
            forecast.predicted, records.mean_in("yield", year - RECENT_YEARS, year - 1)
        ),
        "from_trend_pct": total.change_pct(forecast.predicted, harvest.trend),
        "poor_harvest_probability": np.where(
            np.isnan(below_trend[0]), np.nan, (below_trend < 100 * (POOR_HARVEST - 1)).mean(axis=0)
        ),
    }
    return pd.DataFrame(columns).astype(float)


def _on_date(harvest: Harvest, season: CompletedSeason, forecast: Forecast) -> pd.DataFrame:
    """The total from the weather alone, as it stood on one day."""
    total = Total.of(harvest.records.places, harvest.area * forecast.regions)
    lower, upper = interval(total.mean(forecast.draws)[:, WHOLE])
    columns = {"predicted": forecast.predicted, "observed_share": forecast.shares["observed_share"]}
    means = {name: total.mean(values)[WHOLE] for name, values in columns.items()}
    return pd.DataFrame({"as_of": season.as_of, "lower": lower, "upper": upper} | means)


def _caveats(harvest: Harvest, forecast: Forecast, used_share: float, own_regions: Mask) -> Iterator[str]:
    records, year = harvest.records, harvest.year
    ids, awaited = np.array(records.places.ids), np.isnan(records.mean_in("yield", year, year))
    lost = awaited & own_regions & ~(forecast.regions & (records.latest_area() > 0))
    cause = f"no complete weather, fitted level or area for {listing(ids[lost], most=4)}"
    if warning := checked_share(used_share, f"the outlook for {year}", "the harvested area", cause):
        yield warning
    if (new := (records.area_in(year) > 0) & np.isnan(records.latest("yield"))).any():
        share = records.area_in(year)[new].sum() / records.area_in(year).sum()
        yield f"totals leave out {listing(ids[new], most=4)}, with {share:.0%} of this year's area and no past yield"
    for name in harvest.needs.covariates:
        if (stale := awaited & forecast.regions & np.isnan(records.mean_in(name, year, year))).any():
            yield (
                f"{listing(ids[stale], most=4)} have no {name} for {year}, so the last value reported stands in. "
                "To give it, add rows with an empty yield"
            )
