"""From station records to daily weather at each region's sites."""

from collections.abc import Collection
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cropyield_cli.artifacts import ingested
from cropyield_cli.artifacts.daily import DailyWeather, daily_artifacts, write_daily
from cropyield_cli.datasets.stations.places import read_locations
from cropyield_cli.datasets.stations.readers import READERS
from cropyield_cli.errors import UserError, listing
from cropyield_cli.findings import Findings
from cropyield_cli.geometry import Sites, place_sites
from cropyield_cli.ingest.stations.gather import StationGatherer, Stations
from cropyield_cli.ingest.stations.interpolate import (
    Neighbours,
    StationNetwork,
    estimate,
    link_stations,
    site_neighbours,
)
from cropyield_cli.ingest.stations.leave_out import COLUMNS, leave_out
from cropyield_cli.ingest.stations.quality import clean
from cropyield_cli.ingest.table_days import check_size, days_in, days_to_write
from cropyield_cli.ingest.weather_faults import months_of
from cropyield_cli.store.draft import Draft
from cropyield_cli.store.job import Job
from cropyield_cli.store.steps import Step
from cropyield_cli.study.files import find_files, matches
from cropyield_cli.study.study import Study
from cropyield_cli.study.weather import GHCN_LIST, StationWeather
from cropyield_cli.threads import in_order
from cropyield_cli.variables import TEMPERATURES, VARIABLES


def ingest_stations(job: Job, step: Step, regions: pd.DataFrame, draft: Draft) -> pd.DataFrame:
    source, key = job.study.weather[step.weather], f"weather.{step.weather}"
    assert isinstance(source, StationWeather)
    sites, limit, findings = place_sites(regions), source.max_distance_km, Findings()
    if job.study.regions and job.study.regions.weights:
        findings.count("`regions.weights` applies to grids only; station weather is weighted by area", warn=True)
    stations = _read(job, step.weather, source, sites, findings)
    check_size(len(stations.dates), len(sites.region), len(stations.values), key)
    clean(stations, source.accept, key, findings)
    values, scores = {}, []
    for variable in [it for it in VARIABLES if it in stations.values and not np.isnan(stations.values[it]).all()]:
        network = link_stations(
            variable, stations.values.pop(variable), months_of(stations.dates), stations.places, limit
        )
        neighbours = site_neighbours(sites, network.positions, limit)
        values[variable] = _at_sites(network, neighbours, job.workers)
        _note_reach(sites, neighbours, variable, limit, findings)
        if score := leave_out(network, limit):
            scores.append({"variable": variable, "units": VARIABLES[variable].unit} | score)
    _check_variables(values, job.study, step.weather)
    held = np.any([~np.isnan(it).all(axis=1) for it in values.values()], axis=0)
    span = days_in(job.study, step.weather) if step.weather in job.study.observed_weather() else None
    days = days_to_write(stations.dates, held, span)
    values = {variable: it[days] for variable, it in values.items()}
    (artifact,) = daily_artifacts(draft, step.weather)
    write_daily(draft, artifact, DailyWeather(stations.dates[days], sites.region, sites.weight, sites.lat, values))
    table = pd.DataFrame(scores, columns=["variable", "units", *COLUMNS])
    draft.table(ingested.leave_out(step.weather), table, {"median_km": "km"})
    return findings.table()


def _read(job: Job, name: str, source: StationWeather, sites: Sites, findings: Findings) -> Stations:
    files, key = find_files(job.folder, source.path), f"weather.{name}"
    lists = _location_files(job.folder, source, files)
    locations = {station: place for path in lists for station, place in read_locations(path, source, findings).items()}
    gatherer = StationGatherer(
        days_in(job.study, name),
        locations,
        lambda place: sites.nearest_km(place) <= source.max_distance_km,
        findings,
    )
    records = [it for it in files if it not in lists and it.name != GHCN_LIST] or files
    for readings in READERS[source.dataset](records, source, findings):
        gatherer.add(readings)
    stations = gatherer.stations(key, source.accept)
    dates = stations.dates
    for years in job.study.required_years(name):
        within = (dates >= np.datetime64(f"{years[0]}")) & (dates < np.datetime64(f"{years[1] + 1}"))
        if all(np.isnan(it[:, within]).all() for it in stations.values.values()):
            raise UserError(f"{key}: {_why_nothing(gatherer, source, sites, years)}")
    for station in gatherer.unplaced:
        findings.count("station has no location; left out", item=station, warn="List it under `locations`.")
    far = sorted(gatherer.far)
    findings.count(f"stations over {source.max_distance_km:g} km from every region", len(far), listing(far))
    return stations


def _location_files(folder: Path, source: StationWeather, records: list[Path]) -> list[Path]:
    if source.locations:
        return find_files(folder, [source.locations])
    beside = [path for pattern in source.location_patterns() for path in matches(folder, pattern)]
    return [*beside, *(it for it in records if it.name == GHCN_LIST)]


def _why_nothing(gatherer: StationGatherer, source: StationWeather, sites: Sites, years: tuple[int, int]) -> str:
    if gatherer.names or not (gatherer.far or gatherer.unplaced):
        return (
            f"{listing(source.path)} has no weather near the regions for {years[0]} to {years[1]}. "
            "Fix `years` or `path`."
        )
    if gatherer.unplaced:
        return (
            f"no location is known for {listing(map(repr, gatherer.unplaced))}. Under `locations`, give a table with "
            f"the columns station, lon and lat that lists them, or for GHCN the file {GHCN_LIST}."
        )
    km, name = min((sites.nearest_km(place), name) for name, place in gatherer.far.items())
    return (
        f"no station lies within {source.max_distance_km:g} km of a region; the nearest, {name}, is {km:,.0f} km away. "
        "Check the signs and order of longitude and latitude, or raise `max_distance_km`."
    )


def _at_sites(network: StationNetwork, neighbours: list[Neighbours], workers: int) -> NDArray[np.float32]:
    values = np.empty((len(network.month), len(neighbours)), np.float32)
    for site, series in enumerate(in_order(partial(estimate, network), neighbours, workers)):
        values[:, site] = series
    return values


def _note_reach(sites: Sites, neighbours: list[Neighbours], variable: str, limit: float, findings: Findings) -> None:
    nearest, advice = np.array([near.km.min(initial=np.inf) for near in neighbours]), "See `max_distance_km`."
    for members in sites.by_region():
        region, beyond = str(sites.region[members[0]]), sites.weight[members] @ (nearest[members] > limit)
        if np.isinf(nearest[members[0]]):
            findings.count(f"no station within {limit:g} km; left missing", item=variable, region=region, warn=advice)
        elif beyond:
            reason = f"part of the region is over {limit:g} km from every station; it takes the nearest ones' weather"
            findings.count(reason, item=f"{variable}, {beyond:.0%} of the area", region=region, warn=advice)


def _check_variables(values: Collection[str], study: Study, name: str) -> None:
    pair = TEMPERATURES if any(it in values for it in TEMPERATURES) else ()
    if absent := [it for it in dict.fromkeys([*study.variables_of(name), *pair]) if it not in values]:
        raise UserError(
            f"weather.{name}: no station near the regions has {' or '.join(absent)} in those years. Add the files "
            "to `path`, or name the column under `columns`; `precip_from` takes rain from another source."
        )
